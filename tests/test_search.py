"""Explicit grids on a validation set, against the loop and the closed form."""

import math

import numpy as np
import pytest
import reference
import ridgeleap as rl
from exact import score_tolerance
from helpers import INTERCEPTS, assert_same_fit, correlated, halves, small_grid
from numpy.testing import assert_allclose, assert_array_equal


@pytest.mark.usefixtures("simd")
@pytest.mark.parametrize("options", INTERCEPTS)
@pytest.mark.parametrize("shape", [(9, 1), (40, 3), (90, 17), (420, 70), (24, 61)])
def test_scores_match_the_closed_form(shape, options):
    train, test = halves(*correlated(*shape))
    grid = small_grid(train[0])
    result = rl.search(*train, validation=test, **grid, **options)
    assert_allclose(result.scores, reference.grid_scores(train, test, **grid, **options), rtol=1e-9)


def test_scores_and_weights_match_the_loop_on_real_data(diabetes):
    train, test = halves(*diabetes)
    grid = {"l2": [0, 1e-3], "learning_rate": [0.3, 0.97], "steps": [1, 10, 333, 2000]}
    result = rl.search(*train, validation=test, **grid)
    assert_allclose(
        result.scores, reference.grid_scores(train, test, **grid, solver=reference.loop), rtol=1e-10
    )
    fit = reference.loop(*train, result.best.l2, result.best.learning_rate, result.best.steps)
    assert_same_fit((result.coef, result.intercept), fit)
    assert_allclose(result.predict(test[0]), test[0] @ fit[0] + fit[1])


@pytest.mark.parametrize("options", INTERCEPTS)
@pytest.mark.parametrize("shape", [(60, 6), (21, 50)])
def test_weights_targets_and_a_start_together(shape, options):
    X, Y = correlated(*shape, targets=3)
    rng = np.random.default_rng(1)
    train, test = ((*part, rng.random(len(part[0]))) for part in halves(X, Y))
    initial = (
        rng.standard_normal((shape[1], 3)),
        rng.standard_normal(3) * options.get("fit_intercept", 1),
    )
    grid = small_grid(X, steps=[0, 3, 50]) | options | {"initial": initial}
    expected = reference.grid_scores(train, test, **grid, solver=reference.loop)
    common = {"sample_weight": train[2], "validation": test, **grid}
    assert_allclose(rl.search(*train[:2], per_target=True, **common).scores, expected, rtol=1e-9)
    assert_allclose(rl.search(*train[:2], **common).scores, expected.mean(axis=-1), rtol=1e-9)


@pytest.mark.usefixtures("simd")
@pytest.mark.parametrize("noise", [0, 1])
def test_a_dense_step_axis_is_as_exact_as_single_steps(noise):
    train, test = halves(*correlated(150, 12, noise=noise))
    rates = np.array([0.1, 0.999]) * reference.rate_limit(train[0], 1e-3)
    common = {"validation": test, "l2": [0, 1e-3], "learning_rate": rates}
    dense = rl.search(*train, steps=range(6000), **common).scores
    picked = np.random.default_rng(0).choice(6000, 40)
    assert_allclose(
        dense[..., picked], rl.search(*train, steps=picked, **common).scores, rtol=1e-9, atol=1e-13
    )
    assert dense.min() >= 0


@pytest.mark.parametrize("start", [False, True])
def test_a_compressed_model_matches_the_closed_form(start):
    train, test = halves(*correlated(900, 300))
    l2, steps = np.geomspace(1e-6, 0.1, 30), [*np.geomspace(1, 1e5, 60).astype(int), np.inf]
    rates = np.linspace(0.05, 0.995, 8) * reference.rate_limit(train[0], 0.1)
    initial = (np.random.default_rng(0).standard_normal(300), 1.0) if start else None
    result = rl.search(
        *train, validation=test, l2=l2, learning_rate=rates, steps=steps, initial=initial
    )
    for i, j, k in [(0, 0, 59), (0, 7, 60), (29, 7, 30), (29, 7, 31), (12, 3, 45)]:
        fit = reference.closed_form(*train, l2[i], rates[j], steps[k], initial=initial)
        assert result.scores[i, j, k] == pytest.approx(reference.mse(fit, *test), rel=1e-9)


@pytest.mark.parametrize("steps", [[3, 40], [np.inf], range(1, 90)])
def test_many_targets_score_as_each_alone(steps):
    train, test = halves(*correlated(200, 20, targets=70))
    grid = small_grid(train[0], steps)
    apart = rl.search(*train, validation=test, per_target=True, **grid).scores
    for k in (0, 69):
        alone = rl.search(train[0], train[1][:, k], validation=(test[0], test[1][:, k]), **grid)
        assert_allclose(apart[..., k], alone.scores, rtol=1e-10)
    assert_allclose(
        rl.search(*train, validation=test, **grid).scores, apart.mean(axis=-1), rtol=1e-10
    )


def test_axes_keep_their_order_and_repeats(diabetes):
    train, test = halves(*diabetes)
    grid = {"l2": [0.1, 0, 0.1], "learning_rate": [0.5, 0.1], "steps": [9, np.inf, 2, 9]}
    result = rl.search(*train, validation=test, **grid)
    assert_allclose(result.scores, reference.grid_scores(train, test, **grid), rtol=1e-9)
    assert_array_equal(result.l2, grid["l2"])
    assert_array_equal(result.learning_rate, [grid["learning_rate"]] * 3)
    assert_array_equal(result.steps, grid["steps"])


def test_unstable_rates_score_infinity_and_never_win(diabetes):
    train, test = halves(*diabetes)
    result = rl.search(
        *train, validation=test, l2=[0, 2], learning_rate=[0.4, 0.9, 1.1], steps=[0, 5]
    )
    unstable = [[False, False, True], [False, True, True]]
    assert_array_equal(np.isinf(result.scores), np.repeat(unstable, 2).reshape(2, 3, 2))
    assert result.best.learning_rate == 0.4
    with pytest.raises(ValueError, match=r"largest stable rate is just below 0\.99"):
        rl.search(*train, validation=test, l2=0, learning_rate=5, steps=5)


def test_the_best_has_the_fewest_steps_within_the_tolerance(diabetes):
    train, test = halves(*diabetes)
    common = {
        "validation": test,
        "l2": 1e-2,
        "learning_rate": 0.5,
        "steps": [*range(3000, 0, -1), np.inf],
    }
    for tolerance in (1e-9, 1e-2):
        result = rl.search(*train, tolerance=tolerance, **common)
        good = result.scores[0, 0] <= result.scores.min() * (1 + tolerance)
        assert result.best.steps == result.steps[good].min()
        assert type(result.best.steps) is int
    assert rl.search(*train, **common | {"steps": [1, np.inf]}).best.steps == math.inf


def test_outputs_follow_the_training_target(diabetes):
    (X, y), (X_val, y_val) = halves(*diabetes)
    flat = rl.search(X, y, validation=(X_val, y_val[:, None]), **small_grid(X))
    column = rl.search(X, y[:, None], validation=(X_val, y_val), **small_grid(X))
    assert (flat.coef.shape, np.shape(flat.intercept)) == ((10,), ())
    assert (column.coef.shape, column.intercept.shape) == ((10, 1), (1,))
    assert_array_equal(flat.scores, column.scores)


@pytest.mark.parametrize("fill", [0, 0.1])
@pytest.mark.parametrize("shape", [(1, 1), (6, 2), (2, 9)])
def test_constant_features(shape, fill):
    train, test = (np.full(shape, fill), np.arange(shape[0]) + 1.0), correlated(4, shape[1])
    grid = small_grid(train[0])
    assert_allclose(
        rl.search(*train, validation=test, **grid).scores,
        reference.grid_scores(train, test, **grid),
        rtol=1e-9,
    )


@pytest.mark.parametrize("seed", range(48))
def test_shortcuts_for_large_grids_match_small_ones(seed):
    """Large grids interpolate over modes, pool targets and compress; two settings do neither."""
    rng = np.random.default_rng(seed)
    n, d = rng.choice([90, 700]), rng.choice([30, 60, 180])
    X, Y = correlated(
        n, d, seed=seed, targets=rng.choice([1, 2, 9]), noise=rng.choice([0, 1e-3, 1])
    )
    X = X * 10 ** (rng.choice([0, 3]) * rng.random(d)) + rng.choice([0, 100])
    X[:, : rng.choice([1, 9])] = X[:, [0]]
    train, test = halves(X, Y + rng.choice([0, 1e4]))
    problem, l2 = rl.Problem(*train), np.geomspace(1e-8, 1, 12) * (np.arange(12) > 0)
    rates = np.geomspace(1e-3, rng.choice([0.3, 0.995]), 6) * problem.max_learning_rate(1)
    steps = [np.arange(3000), np.geomspace(1, 10.0 ** rng.choice([3, 12]), 50).round()][seed % 2]
    common = {
        "validation": test,
        "per_target": seed % 3 == 0,
        "initial": (rng.standard_normal(d), 1) if seed % 4 == 1 else None,
    }
    scores = problem.search(l2=l2, learning_rate=rates, steps=steps, **common).scores
    for i, j, k in [(0, 5, len(steps) - 1), *rng.integers(0, scores.shape[:3], (12, 3))]:
        alone = problem.search(l2=l2[i], learning_rate=rates[j], steps=steps[k], **common).scores[
            0, 0
        ]
        allowed = score_tolerance(alone.reshape(1, -1), np.array([1e-9]), test[1])
        assert np.all(
            np.abs(scores[i, j, k] - alone) <= (allowed if seed % 3 == 0 else allowed.mean()) / 2
        )


def test_negative_zero_is_zero():
    train, test = halves(*correlated(60, 4))
    found, expected = (
        rl.search(*train, validation=test, l2=[zero, 1], learning_rate=0.01, steps=[zero, 1, 5])
        for zero in (-0.0, 0.0)
    )
    assert_allclose(found.scores, expected.scores, rtol=1e-14)
