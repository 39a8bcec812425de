"""Folds from a validation set or from splits, with what metrics need to know of them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ridgeleap import _core
from ridgeleap._base.limits import require_few_refits
from ridgeleap._base.types import Floats, Indices, Intercept
from ridgeleap._data.labelled_moments import LabelledMoments
from ridgeleap._data.moments import Moments, merged
from ridgeleap._data.sources import read_source
from ridgeleap._evaluation.metrics import TargetScales
from ridgeleap._evaluation.target_batches import BatchedValidator, target_batches
from ridgeleap._inputs.blocks import BlockPlan, Runs, each_against_the_rest, plan_blocks
from ridgeleap._inputs.dataset import Dataset
from ridgeleap._inputs.splits import ShuffledFolds, Split

if TYPE_CHECKING:
    from ridgeleap._data.dask import DaskRows

Source = Dataset | Moments


@dataclass(slots=True)
class Loop:
    """The training rows, and the options that say which loop runs on them."""

    source: Source
    intercept: Intercept
    standardize: bool
    start: Floats | None = None  # as `read_start` gives it
    targets: slice | None = None  # the columns of y that the core is given; None for all
    tunes_l2: bool = False  # the folds will meet only the settings that the tuner finds it needs
    reductions: _core.SharedReductions | None = None  # of the folds, for all batches of targets
    _data: _core.Rows | _core.Moments | None = field(default=None, init=False)

    @property
    def data(self) -> _core.Rows | _core.Moments:
        """The source as the core reads it."""
        if self._data is None:
            self._data = core_data(self.source, self.targets)
        return self._data

    @property
    def rows(self) -> _core.Rows | None:
        return self.data if isinstance(self.data, _core.Rows) else None

    @property
    def from_zero(self) -> bool:
        return self.start is None or not self.start.any()

    def options(
        self, needs_spectrum: bool = False, scores_summaries: bool = False
    ) -> _core.SolverOptions:
        tuned = self.source.layout.n_targets if self.tunes_l2 else 0
        return _core.SolverOptions(
            self.intercept,
            self.standardize,
            needs_spectrum,
            scores_summaries,
            tuned,
            self.reductions,
        )

    def solver(self, **needs: bool) -> str:
        if isinstance(self.source, Moments):
            return "direct"
        one_target = self.source.layout.n_targets == 1
        rows = self.rows if one_target else self.source.rows(slice(1))  # y may need converting
        assert rows is not None
        return _core.choose_solver(rows, self.options(**needs))

    def side(self, solver: str) -> int:
        """Of the matrix that this solver decomposes, or of the vectors that it keeps."""
        n_features = self.source.layout.n_features
        if isinstance(self.source, Moments) or solver == "direct":
            return n_features
        return min(len(self.source), n_features)

    def of_targets(self, batch: slice) -> "Loop":
        start = None if self.start is None else self.start[batch]
        return replace(self, start=start, targets=batch)

    def factorize(self, **needs: bool) -> _core.Factorization:
        return _core.factorize(self.data, self.options(**needs))


@dataclass(slots=True)
class Folds:
    loop: Loop
    core: _core.CrossValidator | BatchedValidator
    solver: str
    count: int
    held_out: Callable[[], TargetScales]  # of all folds' held-out rows together
    rows: Dataset | None = None  # in which `test_rows` count; None where there are only moments
    test_rows: Callable[[int], Indices | slice] = lambda _: slice(None)
    training_rows: Callable[[int], Indices | slice] = lambda _: slice(None)
    fold_weights: Floats | None = None  # of each fold in the mean; None for equal ones
    by_row: bool = False  # each fold holds out one row


def core_data(source: Source, targets: slice | None) -> _core.Rows | _core.Moments:
    return source.core if isinstance(source, Moments) else source.rows(targets or slice(None))


def _in_batches(
    loop: Loop, solver: str, folds: int, validator_of: Callable[[Loop], _core.CrossValidator]
) -> _core.CrossValidator | BatchedValidator:
    targets = loop.source.layout.n_targets
    if targets == 1 or len(batches := target_batches(targets, loop.side(solver), folds)) == 1:
        return validator_of(loop)
    loop = replace(loop, reductions=_core.SharedReductions())

    def whole_of(batch: slice) -> _core.CrossValidator:
        own = loop.of_targets(batch)
        return _core.CrossValidator.on_holdout(own.factorize(), own.data, None, own.start)

    return BatchedValidator(batches, lambda batch: validator_of(loop.of_targets(batch)), whole_of)


def target_scales(source: Source, rows: Indices | slice = slice(None)) -> TargetScales:
    if isinstance(source, Moments):
        arrays, first = source.core.arrays(), source.layout.n_features
        means = arrays["shift"][first:] + arrays["remainder"][first:]
        return TargetScales(source.target_variances(), means)
    first_row = np.arange(len(source))[rows][:1]
    return TargetScales(source.target_variances(rows), source.target_values(first_row)[0])


def read_validation(validation: Any, training: Source) -> Source:
    if isinstance(validation, Moments):
        validation = (validation, None)
    if not isinstance(validation, (tuple, list)) or len(validation) not in (2, 3):
        raise TypeError("validation must be (X, y), (X, y, sample_weight) or a Moments")
    X, y, weights = (*validation, None)[:3]
    held_out = read_source(X, y, weights, "validation ")
    training.layout.require_like(held_out.layout, "validation ")
    return held_out


def holdout(
    loop: Loop, held_out: Source, whole: _core.Factorization | None = None, *, batched: bool = False
) -> Folds:
    """`whole` is the loop's factorisation, if that is at hand. `batched` allows target batches."""
    summarised = isinstance(held_out, Moments)
    solver = loop.solver(scores_summaries=summarised)
    if summarised and solver != loop.solver():
        whole = None

    def validator_of(own: Loop) -> _core.CrossValidator:
        fit = whole or own.factorize(scores_summaries=summarised)
        return _core.CrossValidator.on_holdout(
            fit, core_data(held_out, own.targets), own.rows, own.start
        )

    rows = held_out if isinstance(held_out, Dataset) else None
    batched = batched and rows is not None and isinstance(loop.source, Dataset)
    core = _in_batches(loop, solver, 1, validator_of) if batched else validator_of(loop)
    return Folds(loop, core, solver, 1, lambda: target_scales(held_out), rows)


def _weighty_splits(splits: list[tuple[Runs, Runs]], weighty: Any) -> list[tuple[Runs, Runs]]:
    """The splits whose held-out rows count, given whether each block has any weight."""
    before = np.cumsum([0, *weighty]).tolist()

    def has_weight(runs: Runs) -> bool:
        return any(before[b] > before[a] for a, b in runs)

    for number, (train, test) in enumerate(splits):
        if has_weight(test) and not has_weight(train):
            raise ValueError(
                f"sample_weight is zero on every training row of cv's split {number}; give more "
                "rows a weight"
            )
    kept = [split for split in splits if has_weight(split[1])]
    if not kept:
        raise ValueError(
            "sample_weight is zero on every test row of cv; hold out rows that have weight"
        )
    return kept


def cross_validated(
    loop: Loop, data: Dataset, splits: ShuffledFolds | list[Split], *, batched: bool
) -> Folds:
    return on_blocks(loop, data, plan_blocks(splits, len(data)), batched=batched)


def on_blocks(loop: Loop, data: Dataset, plan: BlockPlan, *, batched: bool = False) -> Folds:
    splits = plan.splits
    if data.weights is not None:
        weights = data.weights if plan.order is None else data.weights[plan.order]
        splits = _weighty_splits(splits, np.maximum.reduceat(weights, plan.bounds[:-1]) > 0)
    solver = loop.solver()
    if solver != "krylov":
        require_few_refits(len(splits), loop.side(solver), data.layout.n_targets)

    def validator_of(own: Loop) -> _core.CrossValidator:
        assert own.rows is not None
        blocks = _core.RowBlocks.of_rows(own.rows, plan.order, plan.bounds)
        return _core.CrossValidator.on_blocks(blocks, splits, plan.whole, own.options(), own.start)

    return Folds(
        loop,
        _in_batches(loop, solver, len(splits), validator_of) if batched else validator_of(loop),
        solver,
        len(splits),
        lambda: target_scales(data, plan.rows([run for _, test in splits for run in test])),
        data,
        lambda fold: plan.rows(splits[fold][1]),
        lambda fold: plan.rows(splits[fold][0]),
    )


@dataclass(slots=True)
class SummarisedBlocks:
    """Blocks of a Dask collection, which its workers have reduced to moments in one pass."""

    parts: list[LabelledMoments]
    splits: list[tuple[Runs, Runs]]
    whole: Runs

    @staticmethod
    def of(rows: "DaskRows", given: ShuffledFolds | list[Split]) -> "SummarisedBlocks":
        if isinstance(given, ShuffledFolds):
            found = rows.moments_of_sets(given)
            splits = each_against_the_rest(range(given.folds), given.folds)
            whole = [(0, given.folds)]
        else:
            plan = plan_blocks(given, len(rows))
            blocks = range(len(plan.bounds) - 1)
            found = rows.moments_of_sets([np.sort(plan.rows([(b, b + 1)])) for b in blocks])
            splits, whole = plan.splits, plan.whole
        present = [part is not None for part in found]
        if not any(present):
            raise ValueError("sample_weight is all zero; give some row a positive weight")
        place = np.cumsum([0, *present]).tolist()

        def renumbered(runs: Runs) -> Runs:
            return [(place[a], place[b]) for a, b in runs if place[a] < place[b]]

        return SummarisedBlocks(
            [part for part in found if part is not None],
            [(renumbered(a), renumbered(b)) for a, b in _weighty_splits(splits, present)],
            renumbered(whole),
        )

    def union(self, runs: Runs) -> Moments:
        return merged([part for a, b in runs for part in self.parts[a:b]])

    def folds(self, loop: Loop) -> Folds:
        layout = loop.source.layout
        require_few_refits(len(self.splits), layout.n_features, layout.n_targets)
        blocks = _core.RowBlocks.of_moments([part.core for part in self.parts])
        core = _core.CrossValidator.on_blocks(
            blocks, self.splits, self.whole, loop.options(), loop.start
        )
        tested = [run for _, test in self.splits for run in test]
        return Folds(
            loop, core, "direct", len(self.splits), lambda: target_scales(self.union(tested))
        )
