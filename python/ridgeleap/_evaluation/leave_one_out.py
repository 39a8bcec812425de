"""Leave-one-out, and many small folds, from one factorisation of all the rows.

The core gives every fold's held-out residuals in closed form, and names the folds for which that
would be inaccurate. Only those are refitted.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ridgeleap import _core
from ridgeleap._base.types import Floats, Indices
from ridgeleap._evaluation.evaluator import BATCH_VALUES, Evaluator, Report
from ridgeleap._evaluation.folds import Folds, Loop, on_blocks, target_scales
from ridgeleap._evaluation.metrics import HeldOutTargets, Metric
from ridgeleap._evaluation.target_batches import BatchedValidator
from ridgeleap._inputs.axes import Axes, Grid
from ridgeleap._inputs.blocks import BlockPlan, each_against_the_rest
from ridgeleap._inputs.dataset import Dataset
from ridgeleap._inputs.optimizers import Optimizer
from ridgeleap._inputs.splits import ShuffledFolds, Split, to_indices

# A bound on the rate limit may be low by a fold's part of the weight. Up to this part it will do.
_LOOSEST_RATE_BOUND = 0.1
# With fewer folds, refitting costs little more than the one factorisation and its eigenvectors.
_FEWEST_SMALL_FOLDS = 20
_TUNED_PENALTIES = 50  # about as many as a search tries when l2 is left out
_SUMS_PER_CONTOUR = 200  # real sums over the spectrum, for finite steps at one l2


class _Partition:
    """Fold f holds out order[bounds[f]:bounds[f + 1]], and trains on the rest of `order`."""

    def __init__(self, order: Indices, bounds: Indices) -> None:
        self.order, self.bounds = order, bounds
        self.held_out = order[: bounds[-1]]

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def rows(self, fold: int) -> Indices:
        return self.order[self.bounds[fold] : self.bounds[fold + 1]]

    def of_folds(self, folds: Sequence[int]) -> "_Partition":
        parts = [self.rows(fold) for fold in folds]
        return _Partition.of(parts, self.order)

    @staticmethod
    def of(parts: list[Indices], rows: Indices) -> "_Partition":
        """For disjoint parts of `rows`."""
        held_out = np.concatenate(parts)
        order = np.append(held_out, rows[~np.isin(rows, held_out)])
        return _Partition(order, np.cumsum([0, *map(len, parts)]))

    def refits(self, loop: Loop, data: Dataset, *, with_whole: bool = False) -> Folds:
        """`with_whole` also factors all the rows, for rate limits and the final fit."""
        bounds = np.union1d(self.bounds, len(self.order))
        splits = each_against_the_rest(range(len(self)), len(bounds) - 1)
        whole = [(0, len(bounds) - 1)] if with_whole else []
        return on_blocks(loop, data, BlockPlan(self.order, bounds, splits, whole))


def _rows_with_weight(data: Dataset) -> Indices:
    return np.arange(len(data)) if data.weights is None else np.flatnonzero(data.weights)


def leave_one_out(
    loop: Loop,
    data: Dataset,
    weighted: bool,
    axes: Axes,
    metric: Metric,
    per_target: bool,
    bar: Any,
) -> Evaluator:
    """`weighted` says whether a row's weight is also its weight in the mean loss."""
    if loop.solver(needs_spectrum=True) == "krylov":
        raise ValueError('X is too large on both sides for cv="loo"; give a number of folds')
    rows = _rows_with_weight(data)
    if len(rows) < 2:
        raise ValueError('X has 1 sample with weight, too few for cv="loo"; give more rows')
    partition = _Partition(rows, np.arange(len(rows) + 1))
    weights = data.weights[rows] / data.weight if weighted and data.weights is not None else None
    if loop.standardize:  # each fold scales the features its own way, which no identity follows
        folds = replace(
            partition.refits(loop, data, with_whole=True), fold_weights=weights, by_row=True
        )
        return Evaluator(folds, metric, per_target, bar)
    evaluator = _LeaveOut(loop, data, partition, axes, metric, per_target, bar)
    evaluator.folds = replace(evaluator.folds, fold_weights=weights, by_row=True)
    return evaluator


def small_folds(
    loop: Loop,
    data: Dataset,
    splits: ShuffledFolds | list[Split],
    axes: Axes,
    optimizers: Sequence[Optimizer],
    metric: Metric,
    per_target: bool,
    bar: Any,
) -> Evaluator | None:
    """None unless the splits allow the closed form, and it is cheaper than refitting."""
    count = splits.folds if isinstance(splits, ShuffledFolds) else len(splits)
    converged = axes.steps is not None and axes.steps.min() == math.inf
    if count < _FEWEST_SMALL_FOLDS or loop.standardize or metric.needs_rows:
        return None
    if not converged and not all(optimizer.core.is_bounded_on_disc for optimizer in optimizers):
        return None
    partition, solver = _as_partition(splits, data), loop.solver()
    if partition is None or solver == "krylov":
        return None
    sums = _TUNED_PENALTIES if axes.l2 is None else len(axes.l2)
    if not _core.leave_out_pays(
        partition.bounds.tolist(), loop.side(solver), sums * (1 if converged else _SUMS_PER_CONTOUR)
    ):
        return None

    # Training scores are those of the folds' own fits, which are made only if someone asks.
    evaluator = _LeaveOut(loop, data, partition, axes, metric, per_target, bar)
    on_all_rows: Any = evaluator.folds.core

    def refitted(_: slice) -> Any:
        return partition.refits(loop, data, with_whole=True).core

    one_batch = [slice(0, data.layout.n_targets)]
    evaluator.folds.core = BatchedValidator(one_batch, refitted, lambda _: on_all_rows)
    return evaluator


def _as_partition(splits: ShuffledFolds | list[Split], data: Dataset) -> _Partition | None:
    """None unless each split trains on all other rows, and no row is held out twice."""
    if isinstance(splits, ShuffledFolds):
        parts = splits.parts(0, len(data))
    elif all(split.train is None for split in splits):
        parts = [to_indices(split.test) for split in splits]
    else:
        return None
    if np.bincount(np.concatenate(parts)).max() > 1:
        return None
    if data.weights is not None:
        parts = [kept for part in parts if len(kept := part[data.weights[part] > 0])]
    return _Partition.of(parts, _rows_with_weight(data)) if len(parts) > 1 else None


class _LeaveOut(Evaluator):
    """The core of its folds has only the fit on all rows, for the refit and the sketch."""

    def __init__(
        self,
        loop: Loop,
        data: Dataset,
        partition: _Partition,
        axes: Axes,
        metric: Metric,
        per_target: bool,
        bar: Any,
    ) -> None:
        rows, whole = loop.rows, loop.factorize(needs_spectrum=True)
        assert rows is not None
        self._closed_form = _core.LeaveOut(
            whole, rows, partition.order, partition.bounds, loop.start
        )
        folds = Folds(
            loop,
            _core.CrossValidator.on_holdout(self._closed_form.whole, rows, rows, loop.start),
            loop.solver(needs_spectrum=True),
            len(partition),
            lambda: target_scales(data, partition.held_out),
            data,
            partition.rows,
        )
        super().__init__(folds, metric, per_target, bar)
        self._data, self._partition, self._rates = data, partition, axes.rates
        self._refitted: tuple[list[int], Folds] | None = None

    def rate_limits(self, l2: Floats, optimizer: Optimizer) -> Floats:
        """A safe bound, unless it is loose or a given rate lies too near it to tell."""
        slack = self._closed_form.largest_fold_weight
        if slack <= _LOOSEST_RATE_BOUND:
            safe = optimizer.rate_limits(self._closed_form.largest_eigenvalues(l2, exact=False))
            rates = np.empty((0, 1)) if self._rates is None else self._rates[:, None]
            if not np.any((rates >= safe) & (rates * (1 - slack) < safe)):
                return safe
        return optimizer.rate_limits(self._closed_form.largest_eigenvalues(l2, exact=True))

    def held_out_predictions(self, settings: Floats, optimizers: Sequence[Optimizer]) -> Floats:
        predictions = np.full(self._data.targets.shape, np.nan)
        outputs: dict[tuple[Optimizer, tuple[float, ...]], list[int]] = {}
        for output, setting in enumerate(settings.tolist()):
            outputs.setdefault((optimizers[output], tuple(setting)), []).append(output)
        for (optimizer, setting), own in outputs.items():
            l2, rate, steps = np.array(setting)[:, None]
            grid = Grid(l2, rate[None], self.rate_limits(l2, optimizer), steps, optimizer)
            targets = np.array(own) if self.per_target else np.arange(self.layout.n_targets)
            found = self._predictions(grid, targets)
            predictions[np.ix_(self._partition.held_out, targets)] = found[0].T
        return predictions

    def _refits(self, needed: list[int]) -> tuple[list[int], Folds]:
        """Of these folds and of all that needed one before, whose factorisations may be kept."""
        known = set() if self._refitted is None else set(self._refitted[0])
        if self._refitted is None or not known.issuperset(needed):
            folds = sorted(known.union(needed))
            self._refitted = folds, self._partition.of_folds(folds).refits(self.loop, self._data)
        return self._refitted

    def _raw(self, grid: Grid, targets: Indices | None, report: Report) -> Floats:
        targets = np.arange(self.layout.n_targets) if targets is None else targets
        loss = self.metric.core_loss
        if loss is None or self.metric.pools_rows:
            raw = self._from_predictions(grid, targets)
        else:
            query = grid.core(), loss, self.keeps_targets, targets, report
            raw, inaccurate = self._closed_form.losses(*query)
            if inaccurate:
                folds, refits = self._refits(inaccurate)
                raw[folds] = refits.core.losses(*query)
        raw[:, grid.rates >= grid.limits[:, None]] = np.inf
        return raw

    def _from_predictions(self, grid: Grid, targets: Indices) -> Floats:
        """As `_raw`, for a piece of the grid at a time. Under leave-one-out all rows are pooled."""
        rows, bounds = self._partition.held_out, self._partition.bounds
        edges = [0, len(rows)] if self.folds.by_row else bounds.tolist()
        groups = [slice(*ends) for ends in itertools.pairwise(edges)]
        truths = [HeldOutTargets.of(self._data, rows[group]) for group in groups]
        truths = [truth._replace(targets=truth.targets[:, targets]) for truth in truths]
        places = np.arange(len(targets))
        outputs = len(targets) if self.keeps_targets else 1
        raw = np.empty((len(groups), *grid.rates.shape, len(grid.steps), outputs))
        for l2, steps, piece in _pieces(grid, BATCH_VALUES // (len(rows) * len(targets))):
            predictions, stable = self._predictions(piece, targets), piece.settings()[1]
            for own, group, truth in zip(raw, groups, truths, strict=True):
                values = self.metric.of_predictions(truth, predictions[..., group], places)
                own[l2, :, steps][stable] = (
                    values if self.keeps_targets else values.mean(1)[:, None]
                )
        return raw

    def _predictions(self, grid: Grid, targets: Indices) -> Floats:
        """Stable settings × targets × held-out rows."""
        table, stable = grid.settings()
        on_grid, inaccurate = self._closed_form.predictions(grid.core(), targets)
        predictions: Floats = on_grid[stable]
        # From a residual, a start's constant predictions would vary by y's rounding, and so
        # correlate with it.
        if np.any(unmoved := table[:, 2] == 0):
            predictions[unmoved] = self._predictions_of_start(targets)
        if inaccurate:
            folds, refits = self._refits(inaccurate)
            by_fold = refits.core.predictions(table, [grid.optimizer.core], False)
            for fold, own in zip(folds, by_fold, strict=True):
                rows = slice(*self._partition.bounds[fold : fold + 2])
                predictions[..., rows] = own.reshape(len(table), -1, own.shape[1])[:, targets]
        return predictions

    def _predictions_of_start(self, targets: Indices) -> Floats | float:
        if self.loop.start is None:
            return 0.0
        start = self.loop.start[targets]
        predictions: Floats = self._data.features @ start[:, 1:].T + start[:, 0]
        return predictions[self._partition.held_out].T


def _pieces(grid: Grid, size: int) -> list[tuple[slice, slice, Grid]]:
    """Stretches of the l2 and step axes, and their grids of about `size` settings."""
    n_steps = max(1, size // grid.rates.shape[1])
    n_l2 = max(1, n_steps // len(grid.steps))
    return [
        (
            l2,
            steps,
            Grid(grid.l2[l2], grid.rates[l2], grid.limits[l2], grid.steps[steps], grid.optimizer),
        )
        for l2 in (slice(i, i + n_l2) for i in range(0, len(grid.l2), n_l2))
        for steps in (slice(i, i + n_steps) for i in range(0, len(grid.steps), n_steps))
    ]
