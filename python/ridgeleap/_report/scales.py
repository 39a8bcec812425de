"""Whether the units of X's and y's columns explain a poor result."""

import copy
from collections.abc import Iterator

import numpy as np

from ridgeleap._base.types import Floats
from ridgeleap._data.moments import Moments
from ridgeleap._evaluation.evaluator import Evaluator
from ridgeleap._evaluation.folds import Source
from ridgeleap._report.chosen import curve_grid
from ridgeleap._tuning.tune import Outcome

# Standardising columns whose root mean square and deviation are within this factor of 1 changes
# the number of steps too little to be the remedy for millions of them.
_NEAR_ONE = 3.0
# A variance below this fraction of the mean square is the rounding error of a constant column.
_CONSTANT = 1e-10
# Targets' variances are needed only to a factor of two or so, which this many rows give.
_SAMPLED_ROWS = 64
# A target with this many times less variance than another has next to no say in their mean loss.
_OUTWEIGHED = 100.0
# It counts as untrained if its own best setting would remove this fraction of its loss.
_UNTRAINED = 0.1
# Its own best is sought among this many of the grid's penalties, to keep the check cheap.
_PENALTIES_TRIED = 6


def is_well_scaled(source: Source) -> bool:
    """Whether X's columns are about as standardising would leave them."""
    for means, mean_squares in _column_moments(source):
        variances = mean_squares - means**2
        varies_enough = (variances > _NEAR_ONE**-2) | (variances <= _CONSTANT * mean_squares)
        if not np.all(varies_enough & (mean_squares < _NEAR_ONE**2)):
            return False
    return True


def _column_moments(source: Source) -> Iterator[tuple[Floats, Floats]]:
    """Means and mean squares. Dense columns come in blocks that double, to allow an early stop."""
    width = source.layout.n_features
    if isinstance(source, Moments):
        arrays = source.core.arrays()
        means = arrays["shift"][:width]
        yield means, means**2 + np.sum(arrays["factor"][:, :width] ** 2, axis=0)
    elif source.is_sparse:
        yield source.features.mean(axis=0), source.features.power(2).mean(axis=0)
    else:
        for power in range(width.bit_length()):
            block = source.features[:, 2**power - 1 : 2 ** (power + 1) - 1]
            squares = np.einsum("ij,ij->j", block, block, dtype=np.float64)
            yield block.mean(axis=0, dtype=np.float64), squares / len(block)


def untrained_target(evaluator: Evaluator, outcome: Outcome) -> int | None:
    """The target of least variance, if a setting shared with far larger ones serves it badly."""
    source = evaluator.loop.source
    if not evaluator.metric.in_units_of_y:
        return None
    if isinstance(source, Moments):
        variances = source.target_variances()
    else:
        sample = source.target_values(slice(None, None, max(1, len(source) // _SAMPLED_ROWS)))
        variances = (sample - sample[0]).var(axis=0)  # exactly zero for a constant
    smallest = np.where(variances > 0, variances, np.inf).argmin(axis=0, keepdims=True)
    if not 0 < _OUTWEIGHED * variances[smallest[0]] < variances.max():
        return None

    each = copy.copy(evaluator)
    each.per_target = each.keeps_targets = True
    grid = outcome.scored[0].grid
    rows = np.argsort(grid.l2)[:: max(1, len(grid.l2) // _PENALTIES_TRIED)]
    coarse = grid._replace(l2=grid.l2[rows], rates=grid.rates[rows], limits=grid.limits[rows])
    chosen = curve_grid(outcome.best, 0, outcome.best.settings[:, 2])
    own, shared = (each.losses(some, smallest).mean.min() for some in (coarse, chosen))
    return int(smallest[0]) if own < (1 - _UNTRAINED) * shared else None
