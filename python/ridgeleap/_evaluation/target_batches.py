"""Thousands of targets, a batch at a time, so that memory does not grow with their number.

Each fold keeps a few vectors of features for every target that it models. A batch's own
cross-validator reads the features again, and but for the direct solver decomposes them again. So a
batch is never so small that this would outweigh the work on its targets.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ridgeleap import _core
from ridgeleap._base.types import Floats, Indices

_BATCH_VALUES = 1 << 25  # 256 MB
_VECTORS_PER_TARGET = 5  # in each fold: its covariances in four bases, and its held-out values
_FEWEST_PER_FEATURE = 3  # targets, whose products then cost more than a decomposition does


def target_batches(targets: int, side: int, folds: int) -> list[slice]:
    """Nearly equal ones, for folds that each decompose a matrix of this side."""
    size = _BATCH_VALUES // (_VECTORS_PER_TARGET * (folds + 1) * side)
    count = -(-targets // max(size, _FEWEST_PER_FEATURE * side))
    return [slice(targets * i // count, targets * (i + 1) // count) for i in range(count)]


@dataclass(slots=True)
class BatchedValidator:
    """Answers as a `_core.CrossValidator` of all the targets would."""

    batches: list[slice]
    validator_of: Callable[[slice], _core.CrossValidator]
    whole_of: Callable[[slice], _core.CrossValidator]  # without the folds, which refits can spare
    _held: tuple[slice, _core.CrossValidator] | None = None

    def _validator(self, batch: slice) -> _core.CrossValidator:
        if self._held is None or self._held[0] != batch:
            self._held = None  # before the next is made
            self._held = batch, self.validator_of(batch)
        return self._held[1]

    def _any(self) -> _core.CrossValidator:
        return self._validator(self.batches[0] if self._held is None else self._held[0])

    def _each(self, targets: Indices | None) -> Iterator[tuple[slice, Indices]]:
        """The batches that hold some of the targets, and those targets' places in them."""
        every = np.arange(self.batches[-1].stop) if targets is None else targets
        for batch in self.batches:
            own = every[slice(*np.searchsorted(every, [batch.start, batch.stop]))]
            if len(own):
                yield batch, own - batch.start

    def _for_refits(self) -> Iterator[tuple[slice, _core.CrossValidator]]:
        """The held batch first, whose fit on all rows is at hand, and then the others in turn."""
        remaining = list(self.batches)
        if self._held is not None:
            remaining.remove(self._held[0])
            yield self._held
            self._held = None
        for batch in remaining:
            yield batch, self.whole_of(batch)

    def __len__(self) -> int:
        return len(self._any())

    @property
    def whole(self) -> _core.Factorization:
        """Of one batch, which serves for what does not depend on the targets."""
        return self._any().whole

    def sketches(self, whole: bool) -> list[tuple[Floats, Floats, float, float]]:
        return [self.whole_of(batch).whole.sketch(whole) for batch in self.batches]

    def largest_eigenvalues(self, l2: Floats) -> Floats:
        return self._any().largest_eigenvalues(l2)

    def losses(
        self,
        grid: Any,
        loss: str,
        per_target: bool,
        targets: Indices | None = None,
        report: Callable[[int], None] | None = None,
        *,
        on_training_rows: bool = False,
    ) -> Floats:
        parts, counts = [], []
        for batch, own in self._each(targets):
            scored: Any = self._validator(batch)
            scored = scored.training_losses(grid) if on_training_rows else scored
            parts.append(scored.losses(grid, loss, per_target, own))
            counts.append(len(own))
            del scored  # before the next is made
        joined: Floats = (
            np.concatenate(parts, axis=-1) if per_target else np.average(parts, 0, counts)
        )
        return joined

    def predictions(
        self, settings: Floats, filters: Sequence[_core.SpectralFilter], own_targets: bool
    ) -> list[Floats]:
        by_batch = [
            self._validator(batch).predictions(*_own(batch, settings, filters, own_targets))
            for batch in self.batches
        ]
        return [np.concatenate(parts) for parts in zip(*by_batch, strict=True)]

    def refit(
        self, settings: Floats, filters: Sequence[_core.SpectralFilter], own_targets: bool
    ) -> tuple[Floats, Floats, Floats, bool]:
        count = self.batches[-1].stop
        coef, intercept, left = np.empty((0, 0)), np.empty(count), np.empty(len(settings))
        for batch, validator in self._for_refits():
            fit = validator.refit(*_own(batch, settings, filters, own_targets))
            del validator  # before the next is made
            coef = coef if len(coef) else np.empty((count, fit[0].shape[1]))
            coef[batch], intercept[batch], left[batch if own_targets else slice(1)], singular = fit
        return coef, intercept, left, singular


def _own(
    batch: slice, settings: Floats, filters: Sequence[_core.SpectralFilter], own_targets: bool
) -> tuple[Floats, Sequence[_core.SpectralFilter], bool]:
    return (settings[batch], filters[batch], True) if own_targets else (settings, filters, False)
