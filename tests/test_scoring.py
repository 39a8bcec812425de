"""Each way to score runs where it should, and agrees with the plain way."""

import numpy as np
import pytest
import reference
import ridgeleap as rl
from helpers import correlated, forced_solver, halves, traced
from numpy.testing import assert_allclose, assert_array_equal
from ridgeleap._data.sources import read_source
from ridgeleap._evaluation.folds import Loop, holdout, read_validation
from ridgeleap._evaluation.metrics import read_metric
from ridgeleap._inputs.axes import Grid
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.model_selection import KFold

FEW, SOME, DENSE = [1, 30], np.unique(np.geomspace(1, 1e6, 90).round()), range(3000)
# shortcut, metric, features, targets, per_target, steps
CASES = [
    ("through eigenvectors", "mse", 70, 1, False, FEW),
    ("through eigenvectors", "pearson", 70, 1, False, FEW),
    ("through eigenvectors", "mae", 70, 2, True, FEW),
    ("through eigenvectors", "accuracy", 20, 3, False, FEW),
    ("triangular form", "mse", 20, 1, False, SOME),
    ("triangular form", "pearson", 20, 2, True, SOME),
    ("QR kernel", "mse", 20, 1, False, SOME),
    ("filter form", "mse", 20, 3, True, SOME),
    ("filter form", "mae", 20, 1, False, SOME),
    ("pooled form", "mse", 20, 5, False, SOME),
    ("filter interpolation", "mse", 100, 1, False, SOME),
    ("step interpolation", "mse", 8, 2, True, DENSE),
    ("step interpolation", "pearson", 8, 2, False, DENSE),
    ("pooled targets", "mse", 4, 90, False, FEW),
    ("ridge path", "mse", 30, 150, True, [np.inf]),
    ("ridge path", "pearson", 30, 150, True, [np.inf]),
]


def indicators(Y):
    return np.where((Y - Y.mean(axis=0)).argmax(axis=1)[:, None] == range(Y.shape[1]), 1, -1)


@pytest.mark.parametrize(("shortcut", "metric", "width", "targets", "per_target", "steps"), CASES)
def test_a_shortcut_runs_and_changes_nothing(shortcut, metric, width, targets, per_target, steps):
    X, Y = correlated(450, width, targets=targets)
    train, held = halves(X, indicators(Y) if metric == "accuracy" else Y)
    rates = np.array([0.2, 0.9]) * reference.rate_limit(train[0], 0.3)
    grid = {"l2": np.geomspace(1e-3, 0.3, 12), "learning_rate": rates, "steps": steps}

    def scores(*switched_off):
        with traced("compression", *switched_off) as ran:
            result = rl.search(
                *train, validation=held, metric=metric, per_target=per_target, **grid
            )
        return result.scores, ran

    (found, ran), (expected, ran_without) = scores(), scores(shortcut)
    assert shortcut in ran - ran_without
    assert_allclose(found, expected, rtol=1e-10, atol=1e-10 * (metric == "pearson"))


@pytest.mark.parametrize("per_target", [False, True])
@pytest.mark.parametrize("loss", ["squared", "absolute", "correlation"])
def test_scattered_targets_score_as_they_do_among_all(loss, per_target):
    train, held = halves(*correlated(60, 5, targets=9))
    source = read_source(*train, None)
    loop = Loop(source, "free", False, np.cos(np.arange(54.0)).reshape(9, 6))
    folds = holdout(loop, read_validation(held, source)).core
    grid = Grid(np.array([0, 0.1]), np.full((2, 1), 0.1), np.ones(2), np.array([0, 7, np.inf]))
    some = np.array([1, 2, 5, 8])
    expected = folds.losses(grid.core(), loss, True)[..., some]
    expected = expected if per_target else expected.mean(axis=-1, keepdims=True)
    assert_allclose(folds.losses(grid.core(), loss, per_target, some), expected, rtol=1e-11)


def pearson(fit, X, Y, weights=None):
    matrices = [np.cov(p, y, aweights=weights) for p, y in zip((X @ fit[0]).T, Y.T, strict=True)]
    return [c[0, 1] / np.sqrt(c[0, 0] * c[1, 1]) if c[0, 0] > 0 else 0 for c in matrices]


def accuracy(fit, X, Y, weights=None):
    if Y.shape[1] == 1:
        return subset_accuracy(fit, X, Y, weights)
    return np.average((X @ fit[0] + fit[1]).argmax(axis=1) == Y.argmax(axis=1), weights=weights)


def subset_accuracy(fit, X, Y, weights=None):
    return np.average(((X @ fit[0] + fit[1] > 0) == (Y > 0)).all(axis=1), weights=weights)


def data_for(metric, rows, targets):
    X, Y = correlated(rows, 5, targets=targets)
    if metric is not pearson:
        Y = indicators(Y) if metric is accuracy and targets > 1 else np.sign(Y - Y.mean(axis=0))
    return X, Y, np.random.default_rng(0).uniform(0.5, 2, rows)


METRICS = [(pearson, 2), (accuracy, 1), (accuracy, 4), (subset_accuracy, 3)]
GRID = {"l2": [0, 0.1], "learning_rate": [0.01, 0.2], "steps": [0, 1, 25, np.inf]}


@pytest.mark.parametrize("solver", ["direct", "wide", "krylov"])
@pytest.mark.parametrize(("metric", "targets"), METRICS)
def test_named_metrics_on_weighted_folds(metric, targets, solver):
    X, Y, weights = data_for(metric, 60, targets)
    splits = list(KFold(3).split(X))
    with forced_solver(solver):
        result = rl.search(X, Y, sample_weight=weights, cv=splits, metric=metric.__name__, **GRID)
    expected = reference.fold_scores(X, Y, weights, splits, metric=metric, **GRID)
    expected = expected.mean(axis=-1) if metric is pearson else expected
    assert_allclose(result.fold_scores, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(("metric", "targets"), METRICS)
def test_leave_one_out_pools_the_predictions(metric, targets):
    X, Y, weights = data_for(metric, 24, targets)
    pooled = []
    for train, test in KFold(24).split(X):
        fit = reference.closed_form(X[train], Y[train], 0.1, 0.1, 25, sample_weight=weights[train])
        pooled.append(X[test] @ fit[0] + fit[1])
    grid = {"l2": 0.1, "learning_rate": 0.1, "steps": 25}
    result = rl.search(X, Y, sample_weight=weights, cv="loo", metric=metric.__name__, **grid)
    expected = metric((np.eye(targets), 0), np.vstack(pooled), Y, weights)
    assert result.best.score == pytest.approx(np.mean(expected), rel=1e-9)


def test_accuracy_on_more_rows_than_one_form_holds():
    X, Y, _ = data_for(accuracy, 50_000, 3)
    train, held = (X[:99], Y[:99]), (X[99:], Y[99:])
    expected = reference.grid_scores(train, held, metric=accuracy, **GRID)
    assert_allclose(rl.search(*train, validation=held, metric="accuracy", **GRID).scores, expected)


def test_pearson_needs_only_moments_and_is_zero_for_a_constant():
    train, (X, Y) = halves(*correlated(60, 5, targets=2))
    Y[:, 1] = 0.1

    def scores(validation):
        return rl.search(
            *train, validation=validation, metric="pearson", per_target=True, **GRID
        ).scores

    assert_allclose(scores(rl.Moments(X, Y)), scores((X, Y)), rtol=1e-9)
    assert_array_equal(scores((X, Y))[..., 1], 0)
    assert_array_equal(scores((X[[0] * len(X)], Y)), 0)
    assert_array_equal(scores((X[:1], Y[:1])), 0)


def test_a_scorer_is_refused_with_what_to_pass():
    with pytest.raises(TypeError, match=r"takes an estimator; give .* \(y_true, y_pred\)"):
        rl.search(*correlated(20, 2), metric=make_scorer(mean_absolute_error))


@pytest.mark.parametrize("y", [[0, 1, 1], [[1, 1], [1, -1], [-1, 1]]])
def test_accuracy_refuses_targets_that_are_not_indicators_of_one_class(y):
    with pytest.raises(ValueError, match=r"indicators of \+1 and -1"):
        read_metric("accuracy", None).require_targets(read_source(np.eye(3), y, None))
