"""Folds as unions of blocks of rows, and targets in batches."""

import numpy as np
import pytest
import reference
import ridgeleap as rl
from helpers import correlated, small_grid, traced
from numpy.testing import assert_allclose, assert_array_equal
from ridgeleap._evaluation import target_batches
from ridgeleap._inputs.blocks import plan_blocks
from ridgeleap._inputs.splits import read_splits
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit

ROWS = np.arange(300)


def purged():
    for test in np.array_split(ROWS, 10):
        yield ROWS[(test[0] - 5 > ROWS) | (test[-1] + 5 < ROWS)], test


def resampled():
    rng = np.random.default_rng(0)
    return [(rng.integers(300, size=200), rng.integers(300, size=40)) for _ in range(3)]


# The splits, and how many times their blocks list each row.
SPLITS = {
    "expanding": (lambda: TimeSeriesSplit(80, test_size=3).split(ROWS), 1),
    "rolling": (lambda: TimeSeriesSplit(70, max_train_size=60, gap=4, test_size=3).split(ROWS), 1),
    "purged": (purged, 1),
    "many small": (lambda: KFold(75, shuffle=True, random_state=0).split(ROWS), 1),
    "repeated": (lambda: RepeatedKFold(n_splits=4, n_repeats=3, random_state=0).split(ROWS), 3),
    "overlapping": (lambda: ShuffleSplit(4, test_size=0.4, random_state=0).split(ROWS), 4),
    "resampled": (resampled, 3.4),
}


@pytest.mark.parametrize("name", SPLITS)
def test_blocks_make_up_the_splits_and_list_rows_as_few_times_as_they_can(name):
    make, reads = SPLITS[name]
    plan = plan_blocks(read_splits(make(), None, None, None, 300, 0), 300)
    for found, given in zip(plan.splits, make(), strict=True):
        for blocks, rows in zip(found, given, strict=True):
            assert_array_equal(np.sort(plan.rows(blocks)), np.sort(rows))
    assert_array_equal(np.sort(plan.rows(plan.whole)), ROWS)
    assert plan.bounds[-1] == 300 * reads


@pytest.mark.parametrize("graded", [False, True])
@pytest.mark.parametrize("name", SPLITS)
def test_each_fold_scores_as_if_fitted_alone(name, graded):
    X, y = correlated(300, 4)
    if graded:  # which needs the blocks' factors merged too
        X = np.column_stack([X * [1e3, 1, 1, 1e-2], np.eye(2)[ROWS % 2]])
    weights = np.where((ROWS > 20) & (ROWS < 40), 0, 1 + ROWS % 3)
    splits = [pair for pair in SPLITS[name][0]() if weights[pair[1]].any()]
    grid = small_grid(X, steps=[9, np.inf]) | {"l2": [0, 0.3]}
    found = rl.search(X, y, cv=splits, sample_weight=weights, **grid).fold_scores
    assert_allclose(found, reference.fold_scores(X, y, weights, splits, **grid), rtol=1e-9)


@pytest.mark.parametrize("label", [None, np.nan, np.datetime64("NaT")])
@pytest.mark.parametrize("others", ["a", 1.0])
@pytest.mark.parametrize("cv", [2, KFold(2)])
def test_a_missing_group_label_is_refused(cv, others, label):
    with pytest.raises(ValueError, match=r"groups has \w+ at row 9"):
        rl.search(*correlated(10, 2), cv=cv, groups=[others] * 9 + [label])


def test_masked_group_labels_are_refused():
    with pytest.raises(ValueError, match="groups has masked values"):
        rl.search(*correlated(10, 2), groups=np.ma.masked_equal(np.arange(10), 3))


@pytest.mark.parametrize("per_target", [False, True])
@pytest.mark.parametrize("held_out", [False, True])
@pytest.mark.parametrize("tuned", [False, True])
def test_targets_in_batches_give_what_they_give_together(tuned, held_out, per_target, monkeypatch):
    X, Y = correlated(60, 3, targets=20)
    options = {"per_target": per_target, "initial": (0.1, np.arange(20.0)), "metric": "r2"}
    options |= {"validation": correlated(30, 3, targets=20)} if held_out else {}
    options |= {"steps": np.inf} if tuned else small_grid(X)
    together = rl.search(X, Y, **options)
    monkeypatch.setattr(target_batches, "_BATCH_VALUES", 1)
    assert len(target_batches.target_batches(20, 3, 5)) == 3
    with traced() as ran:
        batched = rl.search(X, Y, **options)
    assert "shared reductions" in ran
    assert_allclose(batched.fold_scores, together.fold_scores, rtol=1e-9)
    assert_allclose(batched.train_scores, together.train_scores, rtol=1e-9)
    # Targets that are refined together share their trials, so a flat optimum may be met elsewhere.
    assert_allclose(batched.best.score, together.best.score, rtol=1e-5 if tuned else 1e-9)
    best = np.broadcast_arrays(
        batched.best.l2, batched.best.learning_rate, batched.best.steps, Y[0]
    )
    coef, intercept = rl.Problem(X, Y).weights(*best[:3], initial=options["initial"])
    assert_allclose(batched.coef, np.einsum("kdk->dk", coef), rtol=1e-9)
    assert_allclose(batched.intercept, intercept.diagonal(), rtol=1e-9)
