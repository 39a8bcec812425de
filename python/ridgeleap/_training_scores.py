"""Scores on the training rows, computed only when someone asks."""

from collections.abc import Callable

import numpy as np

from ridgeleap import _core
from ridgeleap._axes import Grid
from ridgeleap._calls import InCore
from ridgeleap._dataset import Dataset
from ridgeleap._folds import Folds, Truth
from ridgeleap._scorers import Scorer, combine
from ridgeleap._types import Floats, Indices


def deferred_training_losses(scorer: Scorer, grid: Grid) -> Callable[[], Floats] | None:
    """None where the metric needs rows and there are only moments."""
    source = scorer.route.source
    if scorer.metric.is_squared:
        return _from_models(scorer, grid)
    return _from_rows(scorer, grid, source) if isinstance(source, Dataset) else None


def _from_models(scorer: Scorer, grid: Grid) -> Callable[[], Floats]:
    """Keeps small models alone, and so neither the data nor a Krylov basis."""
    models, metric, per_target = scorer.training_models(grid), scorer.metric, scorer.per_target
    apart, shares = scorer.apart, scorer.folds.training_shares
    divisors = (
        None
        if metric.name != "r2"
        else np.maximum(scorer.route.source.target_variances(), np.finfo(float).tiny)
    )

    def compute() -> Floats:
        with InCore():
            raw = models.losses(*grid, False, apart, None, None)
        return combine(raw, metric, divisors, per_target, shares).mean

    return compute


def _from_rows(scorer: Scorer, grid: Grid, data: Dataset) -> Callable[[], Floats]:
    """Keeps a view of the user's rows, and so checks that they have not changed."""
    before = _fingerprint(data)

    def compute() -> Floats:
        if _fingerprint(data) != before:
            raise ValueError(
                "X, y or sample_weight changed after the search, and this metric's train_scores "
                "need them; search again"
            )
        route, splits = scorer.route, scorer.folds.splits

        def rows(fold: int) -> Indices:
            return np.arange(len(data)) if splits is None else splits[fold].training_rows(len(data))

        cores = [
            _core.Fold(fold.fit, route.rows(rows(i))) for i, fold in enumerate(scorer.folds.cores)
        ]
        shares = scorer.folds.training_shares
        folds = Folds(cores, data.target_variances, lambda fold: Truth.of(data, rows(fold)), shares)
        with InCore():
            return (
                Scorer(route, scorer.start, folds, scorer.metric, scorer.per_target)
                .losses(grid)
                .mean
            )

    return compute


def _fingerprint(data: Dataset) -> list[bytes]:
    values = data.features.data[:, None] if data.is_sparse else data.features
    arrays = [values, data.targets] + ([] if data.weights is None else [data.weights[:, None]])
    return [
        np.einsum("ij,i->j", array, np.arange(1.0, len(array) + 1)).tobytes() for array in arrays
    ]
