"""Losses of a grid, from the core's residual norms, predictions or leave-one-out residuals."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ridgeleap import _core
from ridgeleap._axes import Grid
from ridgeleap._dataset import Dataset
from ridgeleap._folds import Folds, Truth
from ridgeleap._limits import require_few_values
from ridgeleap._metrics import Metric
from ridgeleap._routes import Route
from ridgeleap._types import Floats

_BATCH_VALUES = 1 << 21


class Losses(NamedTuple):
    mean: Floats  # l2 × rates × steps × outputs, with one output unless per target
    folds: Floats  # the same for each fold


def combine(
    raw: Floats,
    metric: Metric,
    divisors: Floats | None,
    per_target: bool,
    shares: Floats | None = None,
) -> Losses:
    """Average over folds, then apply the metric, then average over targets."""

    def finished(values: Floats) -> Floats:
        losses = metric.loss(values, divisors)
        return (
            losses if per_target or losses.shape[-1] == 1 else losses.mean(axis=-1, keepdims=True)
        )

    folds = finished(raw)
    if len(raw) == 1:
        return Losses(folds[0], folds)
    mean = raw.sum(axis=0) / len(raw) if shares is None else np.einsum("f,f...", shares, raw)
    return Losses(finished(mean), folds)


class Scorer:
    """Scores grids on folds, reusing their factorisations from one grid to the next."""

    def __init__(
        self,
        route: Route,
        start: Floats | None,
        folds: Folds,
        metric: Metric,
        per_target: bool,
        bar: Any = None,
    ) -> None:
        if folds.truth is None and not metric.is_squared:
            raise ValueError(
                f"metric={metric.name!r} needs the held-out rows in memory, not their moments or a "
                'Dask collection; use "mse", "rmse" or "r2", or pass validation=(X, y) as arrays'
            )
        self.route, self.start, self.folds = route, start, folds
        self.metric, self.per_target = metric, per_target
        self.core = _core.Validation(folds.cores, route.whole(), start)
        self._fold_count = len(folds.cores)
        self._targets = route.source.layout.n_targets
        self._divisors = metric.divisors(folds.held_out_variances, "held-out")
        self._bar = bar

    def limits(self, l2: Floats) -> Floats:
        """The rates below which every fold, and the fit on all rows, is stable."""
        return self.core.rate_limits(l2)

    def losses(self, grid: Grid, target: int | None = None) -> Losses:
        """For all targets, or for the one given."""
        apart = self.per_target or not self.metric.is_linear
        outputs = self._targets if apart and target is None else 1
        require_few_values(
            self._fold_count * grid.rates.size * len(grid.steps) * outputs,
            "the scores for l2 × learning_rate × steps × folds × targets",
            "use a coarser grid, or leave an axis out to have it tuned",
        )
        report = self._reporter(self._fold_count * len(grid.l2))
        raw = self._raw(grid, apart, target, report)
        if report:
            report(self._fold_count * len(grid.l2))
        divisors = (
            self._divisors if self._divisors is None or target is None else self._divisors[[target]]
        )
        return combine(raw, self.metric, divisors, self.per_target, self.folds.shares)

    def _reporter(self, tasks: int) -> Callable[[int], None] | None:
        if self._bar is None:
            return None
        before = self._bar.n
        self._bar.total = before + tasks
        return lambda done: self._bar.update(before + done - self._bar.n)

    def _raw(
        self, grid: Grid, apart: bool, target: int | None, report: Callable[[int], None] | None
    ) -> Floats:
        if self.metric.function is None:
            return self.core.losses(*grid, not self.metric.is_squared, apart, target, report)
        self.core.prepare(*grid)
        targets = range(self._targets) if target is None else [target]
        raw = np.full(
            (self._fold_count, *grid.rates.shape, len(grid.steps), len(targets) if apart else 1),
            np.inf,
        )
        for done, (fold, i) in enumerate(np.ndindex(raw.shape[:2])):
            stable = grid.rates[i] < grid.limits[i]
            table = np.stack(
                np.broadcast_arrays(grid.l2[i], grid.rates[i, stable, None], grid.steps), axis=-1
            ).reshape(-1, 3)
            values = self._called(fold, table, targets)
            raw[fold, i, stable] = (values if apart else values.mean(axis=1)).reshape(
                -1, *raw.shape[3:]
            )
            if report:
                report(done + 1)
        return raw

    def _called(self, fold: int, table: Floats, targets: range | list[int]) -> Floats:
        assert self.folds.truth is not None
        truth = self.folds.truth(fold)
        longest = max(len(truth.targets), self.route.source.layout.n_features)
        batch = max(1, _BATCH_VALUES // (longest * self._targets))
        values = np.empty((len(table), len(targets)))
        for top in range(0, len(table), batch):
            predictions = self.core.predictions(fold, table[top : top + batch])
            for column, k in enumerate(targets):
                values[top : top + batch, column] = self.metric.call(
                    truth, k, predictions[k :: self._targets]
                )
        return values


class ConvergedLeaveOneOut(Scorer):
    """Leave-one-out without refits, which is exact at steps=inf and only there."""

    def __init__(
        self,
        route: Route,
        start: Floats | None,
        data: Dataset,
        metric: Metric,
        per_target: bool,
        bar: Any,
    ) -> None:
        counted = None if data.weights is None else np.flatnonzero(data.weights)
        self._truth = Truth.of(data, slice(None) if counted is None else counted)
        shares = None if self._truth.weights is None else self._truth.weights / data.weight
        rows = route.rows(counted)
        folds = Folds(
            [_core.Fold(route.whole(), rows)], data.target_variances, lambda _: self._truth, shares
        )
        super().__init__(route, start, folds, metric, per_target, bar)
        self._fold_count = len(self._truth.targets)
        self._largest_share = 1 / self._fold_count if shares is None else shares.max()
        self._refits = _core.LeaveOneOut(route.whole(), rows, route.options, start)

    def limits(self, l2: Floats) -> Floats:
        """A bound: dropping a row raises M by at most the weight that the others gain."""
        return self.core.rate_limits(l2) * (1 - self._largest_share)

    def decides(self, l2: Floats, rates: Floats) -> bool:
        """Whether the bound tells every stable rate from every unstable one."""
        surely, possibly = self.limits(l2)[:, None], self.core.rate_limits(l2)[:, None]
        return not np.any((rates >= surely) & (rates < possibly))

    def _raw(
        self, grid: Grid, apart: bool, target: int | None, report: Callable[[int], None] | None
    ) -> Floats:
        count, targets = self._truth.targets.shape
        raw = np.empty((len(grid.l2), count, targets if apart else 1))
        batch = max(1, _BATCH_VALUES // (count * targets))
        for top in range(0, len(grid.l2), batch):
            residuals = self._refits.residuals(grid.l2[top : top + batch]).reshape(
                -1, count, targets
            )
            values = self._of_residuals(residuals)
            raw[top : top + batch] = (
                values if apart or targets == 1 else values.mean(axis=2, keepdims=True)
            )
        by_row = raw.swapaxes(0, 1)[:, :, None, None, slice(None) if target is None else [target]]
        stable = (grid.rates < grid.limits[:, None])[:, :, None, None]
        shape = (count, *grid.rates.shape, len(grid.steps), by_row.shape[-1])
        return (
            by_row
            if by_row.shape == shape and stable.all()
            else np.where(stable, np.broadcast_to(by_row, shape), np.inf)
        )

    def _of_residuals(self, residuals: Floats) -> Floats:
        if self.metric.function is None:
            return (np.square if self.metric.is_squared else np.abs)(residuals, out=residuals)
        for row, k in np.ndindex(self._truth.targets.shape):
            truth = Truth(self._truth.targets[[row]], None)
            residuals[:, row, k] = self.metric.call(
                truth, k, truth.targets[0, k] - residuals[:, row, [k]]
            )
        return residuals
