"""The Krylov solver: deflation of large columns, groups of targets, and each optimiser."""

import numpy as np
import pytest
import ridgeleap as rl
import scipy.sparse as sp
from helpers import INTERCEPTS, assert_same_fit, bag_of_words, forced_solver, halves, traced
from numpy.testing import assert_allclose, assert_array_equal


def one_hot(levels):
    return sp.csr_array((np.ones(len(levels)), (np.arange(len(levels)), levels)))


def raw_columns(kind, n, rng):
    area, year = np.rint(rng.lognormal(7.3, 0.4, n)), rng.integers(1950, 2020, n)
    created = 1.7e9 + rng.integers(10**8, size=n)
    return np.column_stack(
        {
            "housing": [area, year, rng.poisson(5, n)],
            "timestamps": [created, created + rng.integers(10**5, size=n), area],
            "milliseconds": [1000 * created, year],
            "dependent": [area, year, area + year, area, 2020 - year],
            "dozens": [rng.lognormal(0, 0.5, n) * size for size in np.geomspace(0.1, 1e5, 36)],
        }[kind]
    )


def mixed_table(kind, wide, seed=0):
    """Indicators or words beside columns in raw units, all of which bear on the target."""
    rng = np.random.default_rng(seed)
    n = 240 if wide else 900
    small = bag_of_words(n, 700)[0] if wide else one_hot(rng.integers(120, size=n))
    raw = raw_columns(kind, n, rng)
    y = small @ rng.standard_normal(small.shape[1]) + 0.3 * rng.standard_normal(n)
    y += (raw - raw.mean(axis=0)) / raw.std(axis=0) @ rng.standard_normal(raw.shape[1])
    return sp.hstack([small, raw], format="csr"), y


def assert_as_direct(X, y, l2, **options):
    """Weights and held-out scores, from the first steps to the limit."""
    train, test = halves(X, y)
    with forced_solver("direct"):
        direct = rl.Problem(*train, **options)
    with forced_solver("krylov"), traced() as ran:
        problem = rl.Problem(*train, **options)
        limit = problem.max_learning_rate(l2)
        assert limit == pytest.approx(direct.max_learning_rate(l2), rel=1e-12)
        steps = [1, 50, *np.rint(np.array([1, 30, 1000]) / limit), np.inf]
        grid = {"l2": l2, "learning_rate": 0.9 * limit, "steps": np.unique(steps)}
        scores = problem.search(validation=test, **grid).scores
        for count in steps:
            setting = l2, 0.9 * limit, count
            assert_same_fit(problem.weights(*setting), direct.weights(*setting))
    assert_allclose(scores, direct.search(validation=test, **grid).scores, rtol=1e-9)
    return ran


@pytest.mark.parametrize("l2", [0, 1e-4])
@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("kind", ["housing", "timestamps", "milliseconds", "dependent", "dozens"])
def test_columns_in_raw_units(kind, wide, l2):
    assert "krylov: deflation" in assert_as_direct(*mixed_table(kind, wide), l2)


@pytest.mark.parametrize("options", [*INTERCEPTS[1:], {"standardize": True}])
@pytest.mark.parametrize("wide", [False, True])
def test_raw_units_under_each_kind_of_loop(wide, options):
    assert_as_direct(*mixed_table("housing", wide), 1e-3, **options)


def test_a_large_column_that_the_indicators_determine():
    rng = np.random.default_rng(0)
    levels = rng.integers(100, size=900)
    X = sp.hstack([one_hot(levels), 1950.0 + levels[:, None]], format="csr")
    assert_as_direct(X, np.sin(levels) + rng.standard_normal(900), 0)


@pytest.mark.parametrize("shape", [(1500, 400), (450, 900)])
def test_scales_that_fall_smoothly(shape):
    X, y = bag_of_words(*shape)
    X = sp.csr_array(X @ sp.diags_array(1 + 300 / np.arange(1, shape[1] + 1) ** 1.5))
    assert "krylov: deflation" in assert_as_direct(X, y, 1e-3)


@pytest.mark.parametrize("wide", [False, True])
def test_weighted_rows_and_a_start_with_weights_on_empty_columns(wide):
    X, y = mixed_table("dependent", wide)
    X = sp.hstack([X, sp.csr_array((len(y), 200))], format="csr")
    rng = np.random.default_rng(0)
    common = {
        "l2": [1e-3, 0.1],
        "learning_rate": 1e-8,
        "steps": [0, 10, 10**8, 10**10, np.inf],
        "cv": 2,
        "sample_weight": rng.random(len(y)),
        "initial": (rng.standard_normal(X.shape[1]) / 1e3, 1.0),
    }
    with forced_solver("direct"):
        expected = rl.search(X, y, **common)
    for switched_off in [(), ("krylov: empty columns",)]:
        with forced_solver("krylov"), traced(*switched_off) as ran:
            found = rl.search(X, y, **common)
        assert ("krylov: empty columns" in ran) != bool(switched_off)
        assert_allclose(found.scores, expected.scores, rtol=1e-9)
        assert_same_fit((found.coef, found.intercept), (expected.coef, expected.intercept))


def test_many_targets_go_in_groups_whose_bases_may_be_grown_again():
    X, y = mixed_table("housing", wide=True)
    Y = np.sin(np.outer(y, np.arange(1, 11)))

    def search(*switched_off):
        with forced_solver("krylov"), traced(*switched_off) as ran:
            return rl.search(X, Y, l2=[0.01, 1], steps=np.inf, cv=2, per_target=True), ran

    found, ran = search()
    assert {"krylov: groups of targets", "krylov: kept bases"} <= ran
    assert_array_equal(found.coef, search("krylov: kept bases")[0].coef)
    together = search("krylov: groups of targets")[0]
    assert_allclose(found.scores, together.scores, rtol=1e-9)
    assert_same_fit((found.coef, found.intercept), (together.coef, together.intercept))


@pytest.mark.parametrize(
    "shortcut",
    [
        "krylov: Lanczos vectors projected",
        "krylov: leading Lanczos vectors",
    ],
)
@pytest.mark.parametrize("shape", [(900, 400), (400, 900)])
def test_a_shortcut_changes_no_answer(shape, shortcut):
    train, test = halves(*bag_of_words(*shape))
    scores, fits = [], []
    for switched_off in [(), (shortcut,)]:
        with forced_solver("krylov"), traced(*switched_off) as ran:
            scores.append(rl.search(*train, validation=test, l2=1e-3, steps=np.inf).scores)
            fits.append(rl.Problem(*train).weights(1e-3, 0.1, 3))
        assert (shortcut in ran) != bool(switched_off)
    assert_allclose(*scores, rtol=1e-11)
    assert_same_fit(*fits, tolerance=1e-12)


def literal_loop(X, y, l2, rate, steps, momentum=0.0, nesterov=False, schedule=None):
    """The parameters after each step, with the intercept last."""
    A = sp.hstack([X, np.ones((len(y), 1))], format="csr")
    transposed, penalty = A.T.tocsr(), np.append(np.full(X.shape[1], l2), 0)
    theta = velocity = np.zeros(A.shape[1])
    for step in range(steps):
        gradient = 2 * (transposed @ (A @ theta - y) / len(y) + penalty * theta)
        velocity = momentum * velocity + gradient
        move = gradient + momentum * velocity if nesterov else velocity
        theta = theta - rate * (1 if schedule is None else schedule[step]) * move
        yield theta


@pytest.mark.parametrize("fraction", [0.05, 0.999])
@pytest.mark.parametrize("shape", [(2400, 900), (900, 2400)])
@pytest.mark.parametrize(
    "optimizer",
    [
        {"momentum": 0.9},
        {"momentum": 0.999},
        {"momentum": 0.99, "nesterov": True},
        {"schedule": np.linspace(1, 0.01, 600)},
        {"momentum": 0.95, "schedule": np.sin(np.linspace(0.1, 3, 600))},
    ],
)
def test_momentum_and_schedules_follow_the_loop(optimizer, shape, fraction):
    (X, y), (X_test, y_test) = halves(*bag_of_words(*shape))
    steps = np.array([3, 40, 150, 600])
    with forced_solver("krylov"):
        common = {"validation": (X_test, y_test), "l2": 1e-5, **optimizer}
        rate = fraction * rl.search(X, y, steps=1, **common).max_learning_rate.item()
        thetas = np.array(list(literal_loop(X, y, 1e-5, rate, 600, **optimizer)))[steps - 1]
        together = rl.search(X, y, learning_rate=rate, steps=steps, **common)
        for count, theta in zip(steps, thetas, strict=True):
            alone = rl.search(X, y, learning_rate=rate, steps=count, **common)
            assert_same_fit((alone.coef, alone.intercept), (theta[:-1], theta[-1]))
    residuals = X_test @ thetas[:, :-1].T + thetas[:, -1] - y_test[:, None]
    assert_allclose(together.scores.ravel(), np.mean(residuals**2, axis=0), rtol=1e-9)


def test_a_start_that_a_constant_feature_would_swamp_is_refused():
    X, y = bag_of_words(30, 60)
    X, start = sp.hstack([X, np.full((30, 1), 1e-20)]), np.append(np.ones(60), 1e20)
    with forced_solver("krylov"), pytest.raises(ValueError, match="constant features"):
        rl.Problem(X, y).weights(0.1, 0.1, 5, initial=(start, 0))
