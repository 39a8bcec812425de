"""What all the estimators share: checked input, linear predictions and old pickles."""

import inspect
import numbers
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ridgeleap._base.types import Data, Floats
from ridgeleap._data.sources import predict
from ridgeleap._inputs.arrays import index_of, require_aligned, screened
from ridgeleap._inputs.dataset import Layout, read_features


class LinearEstimator(BaseEstimator):  # type: ignore[misc]
    coef_: Floats
    intercept_: Any

    def _training_data(
        self, X: Data, y: Data, sample_weight: Data, groups: Data = None
    ) -> tuple[Any, Any, Any, Any]:
        """The arguments of `fit`, checked. scikit-learn's own checks drop masks and indices."""
        given = {"X": X, "y": y, "sample_weight": sample_weight, "groups": groups}
        X, y, sample_weight, groups = (screened(value, name) for name, value in given.items())
        for name, value in ("y", y), ("sample_weight", sample_weight), ("groups", groups):
            require_aligned(index_of(value), index_of(X), name, "X")
        X = self._features(X, y=y, reset=True)
        if not (_is_plain(y, 1, 2) and np.isfinite(y).all()):
            y = check_array(y, accept_sparse="csr", ensure_2d=False, dtype=None, input_name="y")
        if isinstance(sample_weight, numbers.Real):  # one number stands for every row's weight
            sample_weight = np.full(y.shape[0], sample_weight)
        return X, y, sample_weight, groups

    def _features(self, X: Data, **validation: Any) -> Any:
        """An array or a CSR matrix, whose width and names are recorded or compared.

        NaN and infinity are found later, as the core reads the values, which saves a pass.
        """
        if _is_plain(X, 2):
            values = X
        elif isinstance(X, np.ndarray) or not nw.dependencies.is_into_dataframe(X):
            X = values = check_array(
                X, accept_sparse="csr", ensure_all_finite=False, estimator=self, input_name="X"
            )
        else:
            values = _frame_values(X)
        validate_data(self, X, skip_check_array=True, **validation)
        return values

    def _linear_predictions(self, X: Data) -> Any:
        check_is_fitted(self)
        X = self._features(screened(X, "X"), reset=False)
        layout = Layout(self.n_features_in_, (), None, None)
        return predict(X, self.coef_.T, self.intercept_, layout)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An estimator that was pickled before a parameter existed gets its default."""
        defaults = {
            name: parameter.default
            for owner in reversed(type(self).__mro__)
            if issubclass(owner, LinearEstimator)
            for name, parameter in inspect.signature(owner.__init__).parameters.items()
            if parameter.default is not parameter.empty
        }
        super().__setstate__(defaults | state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _is_plain(values: Data, *dimensions: int) -> bool:
    """Whether `check_array` would return it as it is, after longer than a small fit takes."""
    return (
        type(values) is np.ndarray
        and values.dtype.kind in "fiu"
        and values.ndim in dimensions
        and values.size > 0
    )


def _frame_values(frame: Data) -> Any:
    """scikit-learn converts frames slowly, and makes partly sparse ones dense.

    It is left those with categorical columns, whose values it takes for numbers.
    """
    try:
        return read_features(frame, "X").values
    except TypeError:
        if "category" not in map(str, getattr(frame, "dtypes", ())):
            raise
    return check_array(frame, ensure_all_finite=False, input_name="X")
