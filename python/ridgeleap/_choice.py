"""The choice of the best candidate."""

from typing import NamedTuple

import numpy as np

from ridgeleap._axes import Grid
from ridgeleap._types import Floats


class Choice(NamedTuple):
    """One entry per output in each field."""

    l2: Floats
    rate: Floats
    steps: Floats
    loss: Floats
    limit: Floats


def threshold_of(lowest: Floats, tolerance: float) -> Floats:
    return lowest + tolerance * np.abs(lowest)


def choose(grid: Grid, losses: Floats, threshold: Floats | None, tolerance: float = 0.0) -> Choice:
    """The fewest steps that come within the threshold, which by default is set by the tolerance.

    The lower loss breaks a tie. Where nothing comes within it, the lowest loss is chosen.
    """
    curves = losses.reshape(-1, *losses.shape[2:])
    by_step = curves.min(axis=0)
    lowest = by_step.min(axis=0)
    threshold = (
        threshold_of(lowest, tolerance) if threshold is None else np.maximum(threshold, lowest)
    )
    order = grid.steps.argsort(kind="stable")
    step = order[(by_step[order] <= threshold).argmax(axis=0)]
    outputs = np.arange(len(step))
    curve = curves[:, step, outputs].argmin(axis=0)
    penalty = curve // grid.rates.shape[1]
    return Choice(
        grid.l2[penalty],
        grid.rates.ravel()[curve],
        grid.steps[step],
        by_step[step, outputs],
        grid.limits[penalty],
    )


def choose_among(tried: list[tuple[Grid, Floats]], tolerance: float) -> Choice:
    """The same rule over several grids and their losses."""
    if len(tried) == 1:
        return choose(*tried[0], None, tolerance)
    threshold = threshold_of(lowest_of(tried), tolerance)
    table = np.array([choose(grid, losses, threshold) for grid, losses in tried])
    steps, loss = table[:, 2], table[:, 3]
    winner = np.lexsort((loss, steps, loss > threshold), axis=0)[0]
    return Choice(*table[winner, :, np.arange(len(winner))].T)


def lowest_of(tried: list[tuple[Grid, Floats]]) -> Floats:
    lowest: Floats = np.min(
        [losses.reshape(-1, losses.shape[-1]).min(axis=0) for _, losses in tried], axis=0
    )
    return lowest
