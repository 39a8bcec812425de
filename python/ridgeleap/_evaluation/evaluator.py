"""The loss of any grid on a search's folds, and the fit at the chosen settings."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ridgeleap._base.limits import require_small_grid
from ridgeleap._base.types import Floats, Indices
from ridgeleap._evaluation.folds import Folds
from ridgeleap._evaluation.metrics import HeldOutTargets, Metric
from ridgeleap._evaluation.target_batches import BatchedValidator
from ridgeleap._inputs.axes import Grid
from ridgeleap._inputs.optimizers import Optimizer

BATCH_VALUES = 1 << 21  # predictions held at once: 16 MB

Report = Callable[[int], None] | None  # takes the number of folds done


@dataclass(slots=True)
class Losses:
    mean: Floats  # l2 × rates × steps × outputs, with one output unless per target
    folds: Floats  # the same for each fold


class Sketch(NamedTuple):
    """The covariance's spectrum in outline, on all training rows."""

    variances: Floats  # the non-zero eigenvalues to a digit, or values at their scales; ascending
    explained: Floats  # K × variances: of each target's variance. No rows where it is not known
    squared_mean: float
    cheap_l2: float  # settings with a lower l2 + implicit l2 need a slower factorisation


class Refit(NamedTuple):
    coef: Floats  # a row per target
    intercept: Floats
    distance_left: Floats  # per setting, the share of the way to the loop's limit still to go
    singular: bool  # M is singular at l2 = 0


def combine(
    raw: Floats,
    metric: Metric,
    divisors: Floats | None,
    per_target: bool,
    fold_weights: Floats | None = None,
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
    mean = (
        raw.sum(axis=0) / len(raw)
        if fold_weights is None
        else np.einsum("f,f...", fold_weights, raw)
    )
    return Losses(finished(mean), folds)


class Evaluator:
    """Scores grids on folds, which keep their factorisations from one grid to the next."""

    def __init__(self, folds: Folds, metric: Metric, per_target: bool, bar: Any = None) -> None:
        self.folds, self.loop, self.layout = folds, folds.loop, folds.loop.source.layout
        self.per_target, self._bar = per_target, bar
        self._use(metric)

    def _use(self, metric: Metric) -> None:
        if self.folds.rows is None and metric.needs_rows:
            raise ValueError(
                f"metric={metric.name!r} needs the held-out rows in memory, not their moments or a "
                'Dask collection; use "mse", "rmse", "r2" or "pearson", or pass '
                "validation=(X, y) as arrays"
            )
        if self.folds.rows is not None:
            metric.require_targets(self.folds.rows)
        self.metric = metric
        self._divisors = metric.divisors(self.folds.held_out)
        self.keeps_targets = self.per_target or not metric.is_linear  # in the raw losses

    def with_metric(self, metric: Metric) -> Self:
        """On the same folds and their factorisations."""
        other = copy.copy(self)
        other._use(metric)
        return other

    def sketch(self, whole: bool = True) -> Sketch:
        """Unless `whole`, it may lack directions that are too small for cross-products to show."""
        core = self.folds.core
        if not isinstance(core, BatchedValidator):
            return Sketch(*core.whole.sketch(whole))
        variances, explained, squared_means, cheap_l2 = zip(*core.sketches(whole), strict=True)
        alike = len({len(own) for own in variances}) == 1
        known = np.concatenate(explained) if alike else explained[0][:0]
        return Sketch(variances[0], known, squared_means[0], max(cheap_l2))

    @property
    def target_batches(self) -> list[slice]:
        """Targets that are held together. Moving on to another batch refactors every fold."""
        core = self.folds.core
        return (
            core.batches
            if isinstance(core, BatchedValidator)
            else [slice(0, self.layout.n_targets)]
        )

    def require_room(self, settings: int) -> None:
        outputs = self.layout.n_targets if self.keeps_targets else 1
        require_small_grid(self.folds.count * settings * outputs)

    def rate_limits(self, l2: Floats, optimizer: Optimizer) -> Floats:
        """Per l2, the rate below which every fold, and the fit on all rows, is stable."""
        return optimizer.rate_limits(self.folds.core.largest_eigenvalues(l2))

    def losses(self, grid: Grid, targets: Indices | None = None) -> Losses:
        """For all targets, or for some, in ascending order, which costs only their share."""
        if targets is None:
            self.require_room(grid.rates.size * len(grid.steps))
        report = self._reporter()
        raw = self._raw(grid, targets, report)
        if report:
            report(self.folds.count)
        divisors = self._divisors
        if divisors is not None and targets is not None:
            divisors = divisors[targets]
        fold_weights = self.folds.fold_weights if len(raw) == self.folds.count else None
        return combine(raw, self.metric, divisors, self.per_target, fold_weights)

    def mean_losses(self, grid: Grid, targets: Indices | None = None) -> Floats:
        """`losses(...).mean`, from a few penalties at a time where the folds' own are many."""
        chosen = self.layout.n_targets if targets is None else len(targets)
        per_l2 = self.folds.count * grid.rates.shape[1] * len(grid.steps)
        size = max(1, BATCH_VALUES // (per_l2 * (chosen if self.keeps_targets else 1)))
        if size >= len(grid.l2) or len(self.target_batches) > 1:
            return self.losses(grid, targets).mean
        pieces = (
            grid._replace(l2=grid.l2[some], rates=grid.rates[some], limits=grid.limits[some])
            for some in (slice(top, top + size) for top in range(0, len(grid.l2), size))
        )
        return np.concatenate([self.losses(piece, targets).mean for piece in pieces])

    def refit(self, settings: Floats, optimizers: Sequence[Optimizer]) -> Refit:
        """On all rows. There is a row of l2, rate and steps, and an optimiser, for each output."""
        filters = [optimizer.core for optimizer in optimizers]
        return Refit(*self.folds.core.refit(settings, filters, self.per_target))

    def held_out_predictions(self, settings: Floats, optimizers: Sequence[Optimizer]) -> Floats:
        """Shaped as the targets of `folds.rows`, for settings as in `refit`.

        A row that is held out several times gets the mean, and one that never is gets NaN.
        """
        assert self.folds.rows is not None
        filters = [optimizer.core for optimizer in optimizers]
        sums = np.zeros(self.folds.rows.targets.shape)
        every, times = np.arange(len(sums)), np.zeros((len(sums), 1))
        for fold, own in enumerate(self.folds.core.predictions(settings, filters, self.per_target)):
            rows = every[self.folds.test_rows(fold)]
            np.add.at(sums, rows, own.T)
            np.add.at(times, rows, 1)
        return sums / np.where(times > 0, times, np.nan)

    def _reporter(self) -> Report:
        if self._bar is None:
            return None
        before = self._bar.n
        self._bar.total = before + self.folds.count
        return lambda done: self._bar.update(before + done - self._bar.n)

    def _raw(self, grid: Grid, targets: Indices | None, report: Report) -> Floats:
        """Folds × l2 × rates × steps × outputs. Pooled predictions count as one fold."""
        metric, folds = self.metric, self.folds
        pooled = folds.by_row and metric.pools_rows
        if metric.core_loss is not None and not pooled:
            return folds.core.losses(
                grid.core(), metric.core_loss, self.keeps_targets, targets, report
            )
        if targets is None:
            targets = np.arange(self.layout.n_targets)
        groups = [range(folds.count)] if pooled else [range(f, f + 1) for f in range(folds.count)]
        table, stable = grid.settings()
        raw = np.full((len(groups), stable.size, len(targets) if self.keeps_targets else 1), np.inf)
        for number, group in enumerate(groups):
            values = np.concatenate(list(self._of_predictions(grid, table, group, targets)))
            raw[number, stable.ravel()] = values if self.keeps_targets else values.mean(1)[:, None]
            if report:
                report(group.stop)
        return raw.reshape(len(groups), *stable.shape, -1)

    def _of_predictions(
        self, grid: Grid, table: Floats, group: range, targets: Indices
    ) -> Iterator[Floats]:
        """The metric of some folds' predictions together, for a batch of settings at a time."""
        data, core = self.folds.rows, self.folds.core
        assert data is not None
        assert not isinstance(core, BatchedValidator)
        every = np.arange(len(data))
        rows = np.concatenate([every[self.folds.test_rows(fold)] for fold in group])
        truth = HeldOutTargets.of(data, rows)
        count = self.layout.n_targets
        batch = max(1, BATCH_VALUES // (max(len(rows), self.layout.n_features) * count))
        for top in range(0, max(len(table), 1), batch):
            some = table[top : top + batch]
            predictions = np.hstack([core.fold_predictions(grid.core(), f, some) for f in group])
            yield self.metric.of_predictions(
                truth, predictions.reshape(len(some), count, len(rows)), targets
            )
