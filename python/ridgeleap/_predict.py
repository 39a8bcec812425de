"""Predictions for any kind of X."""

from typing import Any

import numpy as np

from ridgeleap._arrays import is_dask
from ridgeleap._bad_values import require_in_range
from ridgeleap._dataset import Layout, read_features
from ridgeleap._types import Data, Floats

_BLOCK_VALUES = 1 << 17


def predict(X: Data, coef: Floats, intercept: Any, layout: Layout) -> Any:
    if is_dask(X):
        from ridgeleap._dask import predict_lazily

        return predict_lazily(X, coef, intercept, layout)
    table = read_features(X, "X")
    values, names = table.values, table.names
    layout.require_features(values.shape[1], names, "X")
    with np.errstate(invalid="ignore", over="ignore"):
        if values.dtype == np.float64:
            predictions = values @ coef
        else:  # in blocks, or NumPy would convert all of X first
            predictions = np.empty((len(values), *coef.shape[1:]))
            step = max(1, _BLOCK_VALUES // values.shape[1])
            for top in range(0, len(values), step):
                predictions[top : top + step] = values[top : top + step].astype(np.float64) @ coef
        predictions += intercept
    if not np.isfinite(predictions).all():
        require_in_range(values, "X", names)
    return predictions
