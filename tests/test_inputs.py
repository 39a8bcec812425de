"""Data as users hold it gives the clean array's result."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import ridgeleap as rl
import scipy.sparse as sp
from helpers import correlated
from numpy.testing import assert_allclose, assert_array_equal

GRID = {"l2": [0, 0.1], "learning_rate": 1e-4, "steps": [7, np.inf], "cv": 3}


def whole_numbers(n, d):
    rng = np.random.default_rng(0)
    return rng.integers(0, 6, (n, d)).astype(float), rng.integers(0, 9, n).astype(float)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)


def with_repeats_unsorted(X):
    n, d = X.shape
    values, columns = np.hstack([X, X])[:, ::-1] / 2, np.tile(np.arange(d)[::-1], 2 * n)
    return sp.csr_array((values.ravel(), columns, np.arange(n + 1) * 2 * d), shape=X.shape)


FORMS = {
    **{
        code: lambda X, code=code: X.astype(code)
        for code in ["f2", "f4", ">f8", "g", "i1", "u2", "i4", "u8", "O"]
    },
    **{
        form: lambda X, form=form: sp.coo_array(X).asformat(form)
        for form in ["csr", "csc", "coo", "lil", "dok", "bsr"]
    },
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
    "read-only": read_only,
    "unaligned": unaligned,
    "list": np.ndarray.tolist,
    "masked": np.ma.masked_invalid,
    "csr_matrix of ints": lambda X: sp.csr_matrix(X.astype(int)),
    "sparse repeats": with_repeats_unsorted,
    "pandas": pd.DataFrame,
    "pandas nullable": lambda X: pd.DataFrame(X).astype({0: "Int64", 1: "Float32", 2: "int8"}),
    "polars": lambda X: pl.DataFrame(X, orient="row").with_columns(pl.first().cast(pl.Int16)),
}


@pytest.mark.parametrize("shape", [(150, 11), (12, 31)])
@pytest.mark.parametrize("form", FORMS)
def test_forms_of_x(form, shape):
    X, y = whole_numbers(*shape)
    clean, held = rl.search(X, y, **GRID), rl.search(FORMS[form](X), y, **GRID)
    assert_allclose(held.scores, clean.scores, rtol=1e-10)
    assert_allclose(held.predict(FORMS[form](X)), clean.predict(X), rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize(
    "form", [list, pd.Series, pl.Series, np.float32, np.int8, unaligned, lambda y: y.repeat(2)[::2]]
)
def test_forms_of_y_and_weights(form):
    X, y = whole_numbers(40, 3)
    assert_array_equal(
        rl.search(X, form(y), sample_weight=form(y + 1), **GRID).scores,
        rl.search(X, y, sample_weight=y + 1, **GRID).scores,
    )


def test_booleans_beside_numbers():
    X, y = whole_numbers(40, 2)
    frame = pd.DataFrame({"size": X[:, 0], "flag": X[:, 1] > 2})
    assert_allclose(
        rl.search(frame, y, **GRID).scores,
        rl.search(frame.to_numpy(float), y, **GRID).scores,
        rtol=1e-12,
    )


def test_inputs_are_not_modified():
    X, y = whole_numbers(20, 4)
    sparse, weights, l2 = with_repeats_unsorted(X), y + 1, np.array([0.3, 0.0])
    arrays = [X, y, weights, l2, sparse.data, sparse.indices, sparse.indptr]
    before = [array.copy() for array in arrays]
    for features in (X, sparse):
        rl.search(features, y, sample_weight=weights, l2=l2).l2[:] = 9
    for array, copy in zip(arrays, before, strict=True):
        assert_array_equal(array, copy)


@pytest.mark.parametrize("library", [pd, pl])
def test_column_names_are_checked(library):
    X, y = whole_numbers(30, 2)
    frame = library.DataFrame({"age": X[:, 0], "dose": X[:, 1]})
    swapped, renamed = frame[["dose", "age"]], library.DataFrame({"age": X[:, 0], "bmi": X[:, 1]})
    result = rl.search(frame, y, **GRID)
    assert result.feature_names == ("age", "dose")
    assert_allclose(result.predict(X), result.predict(frame))
    for use in (
        result.predict,
        lambda other: rl.search(frame, y, validation=(other, y)),
        lambda other: rl.Moments(frame, y) + rl.Moments(other, y),
    ):
        with pytest.raises(ValueError, match="another order: column 0 is 'dose'"):
            use(swapped)
        with pytest.raises(ValueError, match=r"'dose'\] are missing and \['bmi'\] are new"):
            use(renamed)


def test_a_reordered_index_is_refused():
    X, y = whole_numbers(30, 2)
    with pytest.raises(ValueError, match="y's index is in another order"):
        rl.search(pd.DataFrame(X), pd.Series(y).sort_values())


def test_unrelated_indexes_pair_rows_by_position():
    X, y = whole_numbers(30, 2)
    nested = pd.Series(y, pd.MultiIndex.from_product([range(15), ["a", "b"]]))
    assert_array_equal(
        rl.search(pd.DataFrame(X), nested, **GRID).scores, rl.search(X, y, **GRID).scores
    )


@pytest.mark.parametrize("targets", [None, 1, 3])
@pytest.mark.parametrize("rows", [0, 1, 30_001])
@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.asfortranarray,
        np.float32,
        np.flipud,
        np.fliplr,
        lambda X: np.tile(X, 2)[:, :20],
    ],
)
def test_predictions_are_numpys(form, rows, targets):
    result = rl.search(*correlated(40, 20, targets=targets), l2=0.1, steps=np.inf)
    X = form(np.random.default_rng(0).random((rows, 20)))
    assert_allclose(result.predict(X), X @ result.coef + result.intercept, atol=1e-13)
    assert result.predict(X).flags.c_contiguous
    assert result.predict(X).shape == (rows, *result.coef.shape[1:])
