"""Rules that choose on whole grids: the usual one, ties in accuracy, and one standard error."""

import math
from dataclasses import replace

import numpy as np

from ridgeleap._base.types import Floats, Indices
from ridgeleap._evaluation.metrics import read_metric
from ridgeleap._inputs.axes import Grid
from ridgeleap._tuning.choice import (
    L2,
    LOSS,
    OPTIMIZER,
    STEPS,
    LossScale,
    Picks,
    at_rows,
    with_fewest_steps,
)
from ridgeleap._tuning.lattices import L2_DIGITS, rounded
from ridgeleap._tuning.objective import CONVERGED, Objective, Surface, shared_calls
from ridgeleap._tuning.refine import first_good_step

_SAME_ACCURACY = 1e-12  # differences from the order of summation
_LARGER_L2 = 10 ** (np.arange(1, 8) / 16)[:, None]  # between neighbours on the lattice of l2


def thresholds(objective: Objective, lowest: list[Floats]) -> list[Floats]:
    """For each optimiser, given its lowest loss: the loss that counts as good enough.

    That is within the tolerance of the lowest of all, or of its own if it never gets there.
    """
    own = [objective.scale.threshold(loss, objective.options.tolerance) for loss in lowest]
    if len(own) == 1:
        return own
    shared = np.min(own, axis=0)
    return [np.where(a <= shared, shared, b) for a, b in zip(lowest, own, strict=True)]


def best_of(objective: Objective, picks: list[Picks], limits: list[Floats]) -> Picks:
    """Of several optimisers' picks, which were made at these thresholds."""
    if len(picks) == 1:
        return picks[0]
    return objective.choose(np.stack(picks, axis=1), np.min(limits, axis=0))


def _choose_for_one_output(objective: Objective, surface: Surface) -> Picks:
    """As below, with scalars. On a tiny problem the arrays' overhead is a tenth of the search."""
    grid, losses = surface
    by_step = np.minimum.reduce(losses.reshape(-1, len(grid.steps)))
    t = by_step.argmin()
    threshold = objective.scale.threshold(by_step.item(t), objective.options.tolerance)
    (good,) = (by_step <= threshold).nonzero()
    if len(good) > 1:
        t = good[np.lexsort((by_step[good], grid.steps[good]))[0]]
    i, j = divmod(int(losses[:, :, t].argmin()), losses.shape[1])
    number = objective.optimizers.index(grid.optimizer)
    fields = grid.l2[i], grid.rates[i, j], grid.steps[t], by_step[t], grid.limits[i], number
    return np.array(fields)[:, None]


def choose_on_grids(
    objective: Objective, surfaces: list[Surface]
) -> tuple[list[Picks], list[Floats]]:
    """Each grid's pick and threshold. Only the minimum for each step count reads all the losses."""
    if len(surfaces) == surfaces[0].losses.shape[-1] == 1 and objective.axes.l2 is not None:
        pick = _choose_for_one_output(objective, surfaces[0])
        return [pick], [pick[LOSS]]
    by_step = [np.minimum.reduce(losses, axis=(0, 1)) for _, losses in surfaces]
    limits = thresholds(objective, [np.minimum.reduce(own) for own in by_step])
    picks = []
    for (grid, losses), own, limit in zip(surfaces, by_step, limits, strict=True):
        t = with_fewest_steps(grid.steps[:, None], own, limit).argmin(axis=0)
        table = at_rows(losses, t).reshape(-1, len(t))
        if objective.axes.l2 is None:
            i = objective.best_l2(grid.l2[:, None], at_rows(losses, t).min(axis=1), objective.scale)
            table = np.where(np.arange(len(table))[:, None] // losses.shape[1] == i, table, np.inf)
        i, j = np.divmod(table.argmin(axis=0), losses.shape[1])
        picks.append(objective.entries(grid, i, j, grid.steps[t], np.minimum.reduce(table)))
    return picks, limits


def lowest_mse_among_ties(objective: Objective, surfaces: list[Surface]) -> Picks:
    """For a piecewise constant metric: of the best settings, the one that MSE would choose."""
    lowest = np.min([losses.min(axis=(0, 1, 2)) for _, losses in surfaces], axis=0)
    ceiling = objective.scale.threshold(lowest, objective.options.tolerance) + _SAME_ACCURACY
    evaluator = objective.evaluator.with_metric(read_metric("mse", None))
    by_mse, tied = replace(objective, evaluator=evaluator, scale=LossScale()), []
    for grid, losses in surfaces:
        good = losses <= ceiling
        i, t = (np.flatnonzero(good.any(axis=others)) for others in ((1, 2, 3), (0, 1, 3)))
        if len(i):
            part = Grid(grid.l2[i], grid.rates[i], grid.limits[i], grid.steps[t], grid.optimizer)
            mse = by_mse.losses(part, np.arange(len(lowest)))
            tied.append(
                (Surface(part, np.where(good[i][:, :, t], mse, np.inf)), losses[i][:, :, t])
            )
    picks, limits = choose_on_grids(by_mse, [surface for surface, _ in tied])
    best = best_of(by_mse, picks, limits).copy()
    for (surface, losses), pick in zip(tied, picks, strict=True):
        own = np.where(surface.losses == pick[LOSS], losses, np.inf).min(axis=(0, 1, 2))
        best[LOSS] = np.where((pick == best).all(axis=0), own, best[LOSS])
    return best


def require_folds(count: int) -> None:
    if count < 2:
        raise ValueError(
            'select="1se" needs a standard error over folds, but this search has one score for '
            "each setting, from a validation set, a single split or pooled leave-one-out "
            'predictions; give cv a number of folds, or use select="best"'
        )


def _effective_l2(objective: Objective, table: Floats) -> Floats:
    """l2 plus the penalty that stopping acts like."""
    l2, rate, steps = table[: STEPS + 1]
    implicit = np.where(steps == 0, math.inf, 0)
    for number, optimizer in enumerate(objective.optimizers):
        own = (table[OPTIMIZER] == number) & (steps > 0) & (steps < math.inf)
        implicit[own] = optimizer.core.implicit_l2(rate[own], steps[own])
    total: Floats = l2 + implicit
    return total


def _most_regularised(objective: Objective, surface: Surface, threshold: Floats) -> Picks:
    grid, losses = surface
    i, j, t = np.indices(losses.shape[:3]).reshape(3, -1)
    settings = objective.entries(grid, i, j, grid.steps[t], np.zeros(len(t)))
    order = np.argsort(-_effective_l2(objective, settings), kind="stable")
    losses = losses.reshape(len(t), -1)
    rows: Indices = order[(losses <= threshold)[order].argmax(axis=0)]
    picks = settings[:, rows]
    picks[LOSS] = at_rows(losses, rows)
    return picks


def within_one_standard_error(
    objective: Objective, surfaces: list[Surface], lowest: Picks
) -> Picks:
    """The most regularised setting whose loss is within a standard error of the lowest.

    It is sought on the grids, and then pushed further along whichever tuned axis regularises it.
    """
    threshold = lowest[LOSS].copy()
    for outputs, _, folds in objective.at_picks(lowest):
        threshold[outputs] += folds.std(axis=0, ddof=1) / math.sqrt(len(folds))
    found = [lowest, *(_most_regularised(objective, surface, threshold) for surface in surfaces)]
    table = np.stack(found, axis=1)
    strength = np.where(table[LOSS] <= threshold, _effective_l2(objective, table), -1)
    at = at_rows(table, strength.argmax(axis=0))

    outputs = np.flatnonzero((at[STEPS] == math.inf) & (at[L2] > 0) & objective.options.refine)
    for some, l2 in shared_calls(at[[OPTIMIZER]][:, outputs], at[L2, outputs] * _LARGER_L2):
        own = outputs[some]
        optimizer = objective.optimizers[int(at[OPTIMIZER, own[0]])]
        grid = objective.grid(optimizer, rounded(l2, L2_DIGITS), CONVERGED)
        surface = Surface(grid, objective.losses(grid, own))
        larger = _most_regularised(objective, surface, threshold[own])
        better = (larger[LOSS] <= threshold[own]) & (larger[L2] > at[L2, own])
        at[:, own[better]] = larger[:, better]
    return at if objective.axes.steps is not None else first_good_step(objective, at, threshold)
