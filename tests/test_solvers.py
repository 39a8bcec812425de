"""Which solver and basis the data gets, and that each gives the same answer."""

import numpy as np
import pytest
import reference
import ridgeleap as rl
import scipy.sparse as sp
from helpers import INTERCEPTS, assert_same_fit, bag_of_words, correlated, forced_solver, traced
from numpy.testing import assert_allclose
from realistic import one_hot, spectra, text

GRID = {"l2": [0, 1e-3], "steps": np.inf, "cv": 3}


@pytest.mark.parametrize(
    ("make", "shape", "solver"),
    [
        (correlated, (40, 50), "direct"),
        (correlated, (40, 51), "wide"),
        (bag_of_words, (3000, 500), "direct"),
        (bag_of_words, (100, 5000), "wide"),
        (bag_of_words, (100, 100_000), "krylov"),
        (bag_of_words, (2500, 2500), "krylov"),
    ],
)
def test_the_decision_table(make, shape, solver):
    with traced() as ran:
        rl.Problem(*make(*shape))
    assert ran & {"direct", "wide", "krylov"} == {solver}


def test_a_sparse_kernel_is_the_dense_one():
    X, y = bag_of_words(90, 2000)
    X = sp.hstack([X, 1e7 + np.sin(y[:, None]) / 99], format="csr")
    with traced() as ran:
        found = rl.search(X[:60], y[:60], validation=(X[60:], y[60:]), l2=1e-3, steps=np.inf)
    with traced("sparse kernel"):
        expected = rl.search(X[:60], y[:60], validation=(X[60:], y[60:]), l2=1e-3, steps=np.inf)
    assert "sparse kernel" in ran
    assert_allclose(found.scores, expected.scores, rtol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_raw_columns_beside_wide_ones_need_no_qr(form):
    X, y = correlated(45, 150)
    X[:, :3] = np.random.default_rng(1).lognormal([7, 5, 3], 0.4, (45, 3))
    with traced() as ran:
        found = rl.search(form(X), y, **GRID)
    with forced_solver("direct"):
        expected = rl.search(X, y, **GRID)
    assert "wide: large features apart" in ran
    assert "wide: QR" not in ran
    assert_allclose(found.fold_scores, expected.fold_scores, rtol=1e-9)


@pytest.mark.parametrize(
    ("smallest", "basis"), [(1e-3, "wide: refined kernel basis"), (3e-5, "wide: QR")]
)
def test_only_a_grid_that_sees_small_eigenvalues_pays_for_a_slower_basis(smallest, basis):
    X, y = correlated(30, 90)
    U, values, Vt = np.linalg.svd(X, full_matrices=False)
    X = U * (values * np.geomspace(1, smallest, 30)) @ Vt
    with traced() as penalised:
        rl.search(X, y, **GRID | {"l2": 0.1})
    with traced() as unpenalised:
        result = rl.search(X, y, **GRID | {"l2": 0})
    assert basis in unpenalised - penalised
    assert_same_fit((result.coef, result.intercept), reference.closed_form(X, y, 0, 1, np.inf))


@pytest.mark.parametrize("options", [*INTERCEPTS, {"sample_weight": np.geomspace(1, 1e-3, 50)}])
@pytest.mark.parametrize("raw_columns", [0, 2])
def test_a_refined_kernel_basis_agrees_with_a_qr(raw_columns, options):
    X, y = spectra(np.random.default_rng(1), 50, 300)
    X[:, :raw_columns] = np.random.default_rng(0).lognormal(9, 1, (50, raw_columns))
    with traced() as ran:
        found = rl.search(X, y, **GRID, **options)
    with traced("wide: refined kernel basis"):
        expected = rl.search(X, y, **GRID, **options)
    assert "wide: refined kernel basis" in ran
    assert_allclose(found.fold_scores, expected.fold_scores, rtol=1e-9)
    assert_same_fit((found.coef, found.intercept), (expected.coef, expected.intercept))


@pytest.mark.parametrize(("width", "own_bases"), [(90, True), (3000, False)])
def test_folds_share_a_basis_only_where_kernels_are_the_larger_cost(width, own_bases):
    X, y = correlated(60, width)
    with traced("wide: dual basis") as ran:
        found = rl.search(X, y, **GRID)
    with traced("wide: dual basis", "wide: a basis for each fold"):
        assert_allclose(found.fold_scores, rl.search(X, y, **GRID).fold_scores, rtol=1e-9)
    assert ("wide: a basis for each fold" in ran) == own_bases


def test_few_sparse_rows_of_very_many_columns_can_be_left_out():
    X, y = bag_of_words(40, 400_000)
    used = X[:, np.unique(X.indices)].toarray()
    found, expected = (rl.search(Z, y, **GRID | {"cv": "loo"}).scores for Z in (X, used))
    assert_allclose(found, expected, rtol=1e-9)


def test_what_the_krylov_solver_cannot_reach_goes_to_a_dense_one():
    rng = np.random.default_rng(0)
    U, V = (np.linalg.qr(rng.standard_normal((size, 30)))[0] for size in (30, 200))
    used, y = U * np.geomspace(1, 1e-5, 30) @ V.T, rng.standard_normal(30)
    X = sp.hstack([used, sp.csr_array((30, 300_000))], format="csr")
    with traced() as ran:
        coef, intercept = rl.Problem(X, y).weights()
    assert "krylov: fallback" in ran
    assert_same_fit((coef[:200], intercept), reference.closed_form(used, y, 0, 1, np.inf))


WIDE_GRID = {"l2": [0, 1e-3, 0.1], "learning_rate": [0.01, 0.1], "steps": [0, 3, 400, np.inf]}
DUAL_OPTIONS = [
    *INTERCEPTS,
    {"standardize": True, "learning_rate": 0.005},
    {"sample_weight": np.arange(100) % 4},
    {"initial": (np.zeros(160), 2.5)},
    {"cv": "loo"},
    {"cv": [(np.r_[:80, :20], np.r_[70:100])]},
    {"metric": "mae"},
]


@pytest.mark.parametrize("options", DUAL_OPTIONS)
@pytest.mark.parametrize("shift", [0, 0.1])
@pytest.mark.parametrize("repeats", [0, 7])
def test_the_dual_basis_agrees_with_the_covariance(repeats, shift, options):
    X, y = correlated(100, 160)
    X[:repeats] = X[100 - repeats :]
    X = X - X.mean(axis=0) + shift
    grid = WIDE_GRID | ({"l2": [1e-3, 0.1]} if repeats else {}) | options
    with traced() as ran:
        found = rl.search(X, y, **grid)
    with forced_solver("direct"):
        expected = rl.search(X, y, **grid)
    assert "wide: dual basis" in ran
    assert_allclose(found.fold_scores, expected.fold_scores, rtol=1e-9, atol=1e-11)
    assert_same_fit((found.coef, found.intercept), (expected.coef, expected.intercept))


def test_a_damped_grid_on_repeated_rows_needs_only_the_dual_basis():
    X, y = correlated(100, 160)
    X[:7] = X[-7:]
    with traced() as damped:
        rl.search(X, y, l2=1e-3)
    with traced() as undamped:
        rl.search(X, y, l2=0, steps=np.inf)
    assert "wide: Cholesky basis" in undamped - damped


@pytest.mark.parametrize("options", INTERCEPTS)
def test_the_rounding_in_the_mean_of_centred_wide_data_gets_no_weight(options):
    X, y = correlated(80, 200)
    X, y = 1e6 * (X - X.mean(axis=0)), y + 1000
    with forced_solver("direct"):
        expected = rl.Problem(X, y, **options).weights()
    assert_same_fit(rl.Problem(X, y, **options).weights(), expected)


def assert_left_out_as_if_refitted(X, y, **options):
    grid = {"l2": 1e-2, "learning_rate": 0.05, "steps": [30, np.inf]} | options
    with traced() as ran:
        found = rl.search(X, y, **grid)
    with traced("leave-out"):
        expected = rl.search(X, y, **grid)
    assert "leave-out" in ran
    assert_allclose(found.fold_scores, expected.fold_scores, rtol=1e-9, atol=1e-13 * y.var())


def test_a_very_light_row_of_wide_data_is_left_out_as_accurately_as_any():
    X, y = correlated(40, 120)
    assert_left_out_as_if_refitted(X, y, cv="loo", sample_weight=np.geomspace(1e-20, 1, 40))


@pytest.mark.parametrize("cv", ["loo", 100])
def test_wide_rows_with_directions_near_rounding_are_left_out_accurately(cv):
    rng = np.random.default_rng(0)
    X, y = correlated(200, 8)
    X = X @ rng.standard_normal((8, 300)) + 1e-7 * rng.standard_normal((200, 300))
    assert_left_out_as_if_refitted(X / 30 + rng.standard_normal(300) / 9, y, cv=cv)


def test_a_held_out_outlier_does_not_spoil_its_folds_part_of_the_kernel():
    X, y = correlated(60, 160)
    X[0] *= 1e6
    grid = {"l2": 1e-3, "steps": np.inf, "cv": [(np.r_[10:60], np.r_[1:10])]}
    expected = rl.search(X[10:], y[10:], validation=(X[1:10], y[1:10]), l2=1e-3, steps=np.inf)
    assert_allclose(rl.search(X, y, **grid).scores, expected.scores, rtol=1e-9)


def searched_with_trace(X, y, *switched_off, **options):
    with traced(*switched_off) as ran:
        return rl.search(X, y, **options), ran


@pytest.mark.parametrize("options", [{}, {"steps": np.inf}, {"standardize": True}])
@pytest.mark.parametrize("make", [one_hot, text])
def test_tuning_by_products_is_as_good_as_by_the_spectrum(make, options):
    X, y = make(np.random.default_rng(3), 600, 700)
    found, ran = searched_with_trace(X, y, **options)
    expected, _ = searched_with_trace(X, y, "krylov: tuned searches", **options)
    assert "krylov: tuned searches" in ran
    assert found.best.score < 1.002 * expected.best.score
    problem = rl.Problem(X, y, standardize="standardize" in options)
    weights = problem.weights(found.best.l2, found.best.learning_rate, found.best.steps)
    assert_same_fit((found.coef, found.intercept), weights)


def test_an_array_of_mostly_zeros_is_tuned_as_its_sparse_form_is():
    X, y = one_hot(np.random.default_rng(3), 600, 700)
    found, expected = rl.search(np.asfortranarray(X.toarray()), y), rl.search(X, y)
    assert (found.best.l2, found.best.steps) == (expected.best.l2, expected.best.steps)
    assert_allclose(found.fold_scores, expected.fold_scores, rtol=1e-9)


def test_a_predictive_column_in_tiny_units_keeps_a_search_on_the_spectrum():
    X, y = bag_of_words(2500, 700, per_row=4)
    X = X.sign()
    hidden = np.random.default_rng(0).standard_normal(2500)
    y = y + 10 * y.std() * hidden
    _, without = searched_with_trace(X, y)
    found, ran = searched_with_trace(sp.hstack([X, 1e-6 * hidden[:, None]], format="csr"), y)
    assert "krylov" in without - ran
    assert found.best.score < 0.1 * y.var()


def test_a_space_that_grows_to_half_the_side_gives_way_to_a_dense_solver():
    X, _ = bag_of_words(900, 600)
    y = X @ np.random.default_rng(0).standard_normal(600)
    found, ran = searched_with_trace(X, y)
    expected, _ = searched_with_trace(X, y, "krylov: tuned searches")
    assert {"krylov: tuned searches", "krylov: fallback"} <= ran
    assert found.best.score < 1.002 * expected.best.score
