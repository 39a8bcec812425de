"""The dense linear algebra: each shortcut and fallback runs, and agrees with the other way."""

import numpy as np
import pytest
import reference
import ridgeleap as rl
from helpers import INTERCEPTS, assert_same_fit, correlated, halves, traced
from numpy.testing import assert_allclose, assert_array_equal
from ridgeleap import _core


def both_ways(shortcut, compute):
    with traced() as ran:
        found = compute()
    assert shortcut in ran
    with traced(shortcut) as ran:
        expected = compute()
    assert shortcut not in ran
    return found, expected


def converged(X, y, **options):
    return rl.Problem(X, y, **options).weights()


def indicators(n, levels, seed=0):
    return np.eye(levels)[np.random.default_rng(seed).permutation(n) % levels]


def one_hot_beside_raw_columns(n=900, levels=120):
    rng = np.random.default_rng(0)
    raw = [rng.lognormal(9, 0.4, n), rng.integers(1950, 2020, n), rng.poisson(5, n)]
    return np.column_stack([indicators(n, levels), np.zeros(n), *raw, indicators(n, 7, seed=1)])


def dead_dimensions(n=400, d=90):
    return correlated(n, d)[0] * np.where(np.arange(d) % 40 == 3, 1e-32, 1)


def raw_table(n=400, d=90):
    return correlated(n, d)[0] * 10 ** np.random.default_rng(1).uniform(-7, 7, d)


def smooth_curves(n=400, d=90):
    rng = np.random.default_rng(0)
    peaks = np.exp(-(((np.linspace(0, 1, d) - rng.random((25, 1))) / 0.1) ** 2))
    return rng.random((n, 25)) @ peaks + 1e-4 * rng.standard_normal((n, d))


def too_few_rows():
    return correlated(170, 200)[0] * np.geomspace(1, 1e-3, 200)


GRADED = [one_hot_beside_raw_columns, dead_dimensions, raw_table, smooth_curves, too_few_rows]


def targets_of(X, noise=0.5, count=()):
    """Every column counts, whatever its units."""
    rng = np.random.default_rng(2)
    scaled = (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    signal = scaled @ rng.standard_normal((X.shape[1], *count))
    return signal + 3 + noise * rng.standard_normal(signal.shape)


@pytest.mark.parametrize("options", INTERCEPTS)
@pytest.mark.parametrize("noise", [0.5, 0])
@pytest.mark.parametrize("make", GRADED)
def test_the_tiered_svd_agrees_with_lapack(make, noise, options):
    X = make()
    y = targets_of(X, noise)
    found, expected = both_ways("tiered SVD", lambda: converged(X, y, **options))
    assert_same_fit(found, expected)
    sizes = np.abs(X).max(axis=0)
    assert_same_fit((found[0] * sizes, found[1]), (expected[0] * sizes, expected[1]))
    assert_allclose(*both_ways("tiered SVD", lambda: rl.Problem(X, y).spectrum()), rtol=1e-9)


def test_a_few_raw_columns_are_deflated_by_iteration():
    X = one_hot_beside_raw_columns()
    assert_same_fit(*both_ways("tier by iteration", lambda: converged(X, targets_of(X))))


def test_indicators_and_constants_need_no_svd():
    X = np.column_stack([indicators(600, 70), np.zeros(600), np.ones(600), indicators(600, 9, 1)])
    y = targets_of(X)
    with traced() as ran:
        found = converged(X, y)
    assert "direct: SVD" not in ran
    assert_same_fit(found, reference.closed_form(X, y, 0, 1, np.inf))


@pytest.mark.parametrize(
    ("routine", "next_rung", "smallest"),
    [("dstedc", "dsteqr", 1), ("dgesdd", "dgesvd", 1e-3), ("dgejsv", "tiered SVD", 1e-12)],
)
def test_a_routine_that_may_not_converge_has_a_next_rung(routine, next_rung, smallest):
    X = np.column_stack([correlated(200, 30)[0] * np.geomspace(1, smallest, 30), np.zeros(200)])
    y = targets_of(X)
    assert_same_fit(*both_ways(routine, lambda: converged(X, y)))
    with traced(routine) as ran:
        converged(X, y)
    assert next_rung in ran


@pytest.mark.parametrize("width", [161, 233, 600])
@pytest.mark.usefixtures("simd")
def test_the_threaded_reduction_agrees_with_lapack(width):
    X, y = correlated(2 * width, width)
    assert_same_fit(*both_ways("threaded reduction", lambda: rl.Problem(X, y).weights(l2=0.01)))


def tridiagonals(n=403):
    rng, index = np.random.default_rng(0), np.arange(n)
    diagonal, off = rng.standard_normal((2, n))
    return {
        "indefinite": (diagonal, off),
        "second differences": (np.full(n, 2.0), np.full(n, -1.0)),
        "glued Wilkinson": (abs(index % 21 - 10.0), np.where(index % 21 == 20, 1e-12, 1)),
        "graded": (0.8**index, 0.4 * 0.8**index),
        "nearly the identity": (1 + 1e-16 * diagonal, 1e-15 * off),
        "split, and ending in zeros": (
            diagonal * (index < 150),
            off * (index % 50 < 49) * (index < 149),
        ),
        "zero": (np.zeros(n), np.zeros(n)),
    }


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
@pytest.mark.parametrize("name", tridiagonals())
@pytest.mark.usefixtures("simd")
def test_divide_and_conquer_is_as_accurate_as_lapack_promises(name, unit):
    diagonal, off = tridiagonals()[name]
    T = np.diag(diagonal) + np.diag(off[:-1], 1) + np.diag(off[:-1], -1)
    (values, vectors), (expected, _) = both_ways(
        "divide and conquer",
        lambda: _core.tridiagonal_eigenpairs(unit * diagonal, unit * off[:-1]),
    )
    allowed = 1e-14 * np.abs(expected).max()
    assert_allclose(values, expected, rtol=0, atol=allowed)
    assert_allclose(unit * vectors @ T, values[:, None] * vectors, rtol=0, atol=allowed)
    assert_allclose(vectors @ vectors.T, np.eye(len(T)), rtol=0, atol=1e-14)


@pytest.mark.parametrize("targets", [2, 3, 7, 11])
@pytest.mark.parametrize("shape", [(150, 37), (45, 131)])
def test_thin_products_agree_with_blas(shape, targets, simd):
    X, Y = correlated(*shape, targets=targets)
    with traced() as ran:
        found = rl.Problem(X, Y).weights(0.01, 0.1, 20)
    with traced("thin products"):
        assert_same_fit(found, rl.Problem(X, Y).weights(0.01, 0.1, 20))
    assert ("thin products" in ran) == (simd != "baseline")


@pytest.mark.parametrize("rank", [128, 401, 450])
def test_the_threaded_cholesky_agrees_with_lapack(rank):
    X, y = correlated(900, rank)
    X = X[:, np.random.default_rng(0).permutation(450) % rank]
    assert_same_fit(*both_ways("threaded Cholesky", lambda: converged(rl.Moments(X, y), None)))


@pytest.mark.parametrize("shape", [(300, 7), (7, 300)])
@pytest.mark.usefixtures("simd")
def test_the_cross_product_kernel_agrees_with_blas(shape):
    X, y = correlated(*shape)
    assert_same_fit(*both_ways("cross-product kernel", lambda: converged(X, y)))


@pytest.mark.parametrize("switched_off", [(), ("cross-product kernel",)])
@pytest.mark.parametrize("shape", [(1000, 490), (500, 1300)])
def test_cross_products_in_several_parts(shape, switched_off):
    train, test = halves(*correlated(*shape))
    with traced(*switched_off):
        score = rl.search(*train, validation=test, l2=0.01, steps=np.inf).best.score
    coef, intercept = reference.closed_form(*train, 0.01, 1, np.inf)
    assert_allclose(score, np.mean((test[0] @ coef + intercept - test[1]) ** 2), rtol=1e-9)


def test_large_factorisations_do_not_depend_on_the_threads():
    X = raw_table(1200, 560)
    y = targets_of(X)
    fits = []
    try:
        for threads in (1, 3):
            rl.set_threads(threads)
            fits.append(converged(X, y)[0])
    finally:
        rl.set_threads(None)
    assert_array_equal(*fits)


@pytest.mark.parametrize("per_target", [False, True])
@pytest.mark.parametrize("singular", [False, True])
def test_a_model_for_each_target(singular, per_target):
    X, Y = correlated(1500, 500, targets=3)
    if singular:
        X[:, :20], X[:, 20], X[:, 21] = indicators(1500, 20), 1, 1e-32 * X[:, 21]
    train, test = halves(X, Y)
    grid = {"l2": [0.01, 0.1], "learning_rate": [0.03, 0.1], "steps": [1, 10, 301, np.inf]}
    found, expected = both_ways(
        "a model for each target",
        lambda: rl.search(*train, validation=test, per_target=per_target, **grid),
    )
    assert_allclose(found.scores, expected.scores, rtol=1e-9)
    assert_same_fit((found.coef, found.intercept), (expected.coef, expected.intercept))


def test_a_factor_that_is_clearly_of_full_rank_needs_no_pivoting():
    X = smooth_curves()
    y = targets_of(X)
    assert_same_fit(*both_ways("rank without pivoting", lambda: converged(X, y)))


def sketch_of(X, Y):
    with traced() as ran:
        sketch = rl.Problem(X, Y)._fit.sketch()
    return sketch, ran


@pytest.mark.parametrize("width", [12, 300])
@pytest.mark.parametrize("unit", [1e-9, 1e-19, 1e-33])
def test_the_sketch_shows_tiny_columns_and_no_null_directions(unit, width):
    rng = np.random.default_rng(0)
    useful, useless = rng.standard_normal((2, 1500))
    X = np.column_stack([indicators(1500, width), unit * useful, 1e-3 * unit * useless])
    (variances, explained, _, cheap_l2), ran = sketch_of(X, 2 * useful + X[:, 0])
    assert "direct: accurate eigenvectors" not in ran
    assert len(variances) == width + 1
    assert_allclose(variances[:2], [1e-6 * unit**2, unit**2], rtol=0.5)
    assert_allclose(explained[0, :2], [0, 4], atol=1)
    assert 0 < cheap_l2 < variances[2]
    with traced() as ran:
        rl.Problem(X, 2 * useful + X[:, 0]).weights(l2=cheap_l2)
    assert "direct: accurate eigenvectors" not in ran


def test_the_sketch_without_eigenvectors_follows_the_exact_one():
    X, Y = correlated(900, 300, targets=2)
    X[:, :3] *= 1e3
    found, exact = both_ways("sketch without eigenvectors", lambda: rl.Problem(X, Y)._fit.sketch())
    assert np.abs(np.log2(found[0] / exact[0])).max() <= 1
    assert_allclose(found[1].sum(axis=1), exact[1].sum(axis=1), rtol=1e-2)
    assert_allclose(found[1][:, -3:].sum(axis=1), exact[1][:, -3:].sum(axis=1), rtol=0.05)


DISCS = [(-1e-5, 0, 1, 1.01), (-0.01, 0, 1, 2), (-64, 0.5, 1, 64), (0, 1e-3, 1, 1 + 1e-4)]


@pytest.mark.parametrize("tolerance", [1e-3, 1e-12])
@pytest.mark.parametrize("disc", DISCS)
def test_zolotarev_nodes_meet_their_bound_with_none_to_spare(disc, tolerance):
    left, smallest, largest, right = disc
    ends = [(s - left) / (right - s) for s in (smallest, largest)]
    nodes, u = _core.zolotarev_nodes(disc, tolerance), np.geomspace(*ends, 20_001)[:, None]
    error = np.abs(np.prod((u - nodes) / (u + nodes), axis=1))
    assert error.max() <= tolerance
    if ends[0] < 0.9 * ends[1]:  # only the best nodes give peaks of equal height
        peaks = [part.max() for part in np.split(error, np.searchsorted(u[:, 0], nodes))]
        assert_allclose(peaks, error.max(), rtol=1e-3)
        assert error.max() ** (1 - 1 / len(nodes)) > tolerance / 2


@pytest.mark.parametrize("steps", [1, 30, 10_000])
def test_a_rational_krylov_space_holds_the_residual_polynomial(steps):
    eigenvalues = np.append(0, np.geomspace(1e-8, 1, 600))
    start = np.random.default_rng(0).standard_normal((2, 601))
    rate, margin = 0.9, 1 / (2 * 0.9 * 10_000)
    values, vectors = _core.rational_krylov(eigenvalues, (-margin, 0, 1, 1 / rate + margin), start)
    assert len(values) < 200
    found = (start @ vectors.T * (1 - 2 * rate * values) ** steps) @ vectors
    assert_allclose(found, start * (1 - 2 * rate * eigenvalues) ** steps, atol=1e-10)
