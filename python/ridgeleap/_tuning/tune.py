"""The search itself.

1. Score a first grid for each optimiser, and the ridge path beside it (`ranges`).
2. Narrow the tuned axes around each output's lowest loss (`refine`).
3. Choose the fewest steps within the tolerance of that loss, or by another rule (`selection`).

Given axes are not narrowed, and nor is any axis for a metric that is piecewise constant.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ridgeleap._evaluation.evaluator import Evaluator
from ridgeleap._inputs.axes import DEFAULT_RATE_FRACTION
from ridgeleap._tuning.choice import L2, LOSS, Choices, Picks, lowest_of
from ridgeleap._tuning.objective import Objective, ScoredGrid, Surface
from ridgeleap._tuning.options import SearchOptions
from ridgeleap._tuning.ranges import Ranges, first_ranges
from ridgeleap._tuning.refine import Frontier
from ridgeleap._tuning.selection import (
    best_of,
    choose_on_grids,
    lowest_mse_among_ties,
    require_folds,
    thresholds,
    within_one_standard_error,
)

__all__ = ["Outcome", "ScoredGrid", "tune"]

_NEAR_CAP = 2  # a tuned l2 within this factor of instability counts as held back by it


@dataclass(slots=True)
class Outcome:
    """What the result is made from."""

    scored: list[ScoredGrid]  # the first grid of each optimiser; they share l2 and steps
    best: Choices
    lowest: Choices | None  # under select="1se", what select="best" would have chosen
    converged: Choices | None  # the best at steps=inf, to judge stopping and max_steps by
    by_optimizer: list[Choices]  # each one's best, if there are several
    l2_capped: bool  # the given rates are unstable at the larger l2 that might have won
    truncated: bool  # the ranges end where the loss had turned or flattened


class _Found(NamedTuple):
    """For a batch of outputs."""

    selected: Picks
    best: Picks
    converged: Picks | None
    by_optimizer: list[Picks]


def tune(evaluator: Evaluator, options: SearchOptions) -> Outcome:
    one_se = options.select == "1se"
    if one_se:
        require_folds(evaluator.folds.count)
    objective = Objective.of(evaluator, options)
    ranges = first_ranges(objective)
    if one_se:
        require_folds(len(ranges.scored[0].losses.folds))
    if options.metric.function is not None:
        _require_finite_scores(ranges.scored)
    found = [_search(batch, ranges, outputs) for outputs, batch in objective.batches()]

    def joined(parts: list[Picks]) -> Choices:
        return objective.choices(parts[0] if len(parts) == 1 else np.hstack(parts))

    converged = [each.converged for each in found if each.converged is not None]
    several = range(len(options.optimizers)) if len(options.optimizers) > 1 else ()
    return Outcome(
        ranges.scored,
        joined([each.selected for each in found]),
        joined([each.best for each in found]) if one_se else None,
        joined(converged) if converged else None,
        [joined([each.by_optimizer[i] for each in found]) for i in several],
        _is_l2_capped(objective, found),
        ranges.truncated,
    )


def _require_finite_scores(scored: list[ScoredGrid]) -> None:
    if np.min([own.losses.mean.min(axis=(0, 1, 2)) for own in scored], axis=0).max() == math.inf:
        raise ValueError(
            "metric returned no finite value for any stable setting; check that it suits this y"
        )


def _search(objective: Objective, ranges: Ranges, outputs: slice) -> _Found:
    axes, options, counts_rows = (
        objective.axes,
        objective.options,
        objective.options.metric.counts_rows,
    )
    first = [Surface(own.grid, own.losses.mean[..., outputs]) for own in ranges.scored]
    for number, (grid, losses) in enumerate(first):
        if objective.guards_against_dips(grid.optimizer):
            first[number] = Surface(grid, objective.losses(grid, np.arange(losses.shape[-1])))
    path = ranges.path and Surface(ranges.path.grid, ranges.path.losses[..., outputs])
    eligible = [*first, path] if path and axes.max_steps == math.inf else first

    ridge = converged = None
    if path is not None:
        ridge = Frontier(objective, path)
        if options.refine and not counts_rows:
            tuned = axes.rates is None or not options.optimizers[0].converges
            ridge.narrow_l2(np.array([DEFAULT_RATE_FRACTION]) if tuned else None)
        converged = objective.choose(ridge.candidates, ridge.candidates[LOSS].min(axis=0))

    frontiers = []
    if counts_rows or not (options.refine or axes.steps is None or _tunes_rate(objective)):
        by_optimizer, limits = choose_on_grids(objective, first)
    else:
        if ridge is not None and axes.steps is not None and len(first) == len(axes.steps) == 1:
            frontiers = [ridge]  # the first grid is the path
        else:
            frontiers = [_narrowed(objective, ranges, surface, converged) for surface in first]
        limits = thresholds(objective, [each.candidates[LOSS].min(axis=0) for each in frontiers])
        by_optimizer = [each.choose(limit) for each, limit in zip(frontiers, limits, strict=True)]

    if counts_rows:
        best = lowest_mse_among_ties(objective, eligible)
    else:
        best = best_of(objective, by_optimizer, limits)
    selected = best
    if options.select == "1se":
        frontiers = frontiers or [Frontier(objective, surface) for surface in eligible]
        lowest = lowest_of(np.concatenate([each.candidates for each in frontiers], axis=1))
        selected = within_one_standard_error(objective, eligible, lowest)
    if any(map(objective.guards_against_dips, options.optimizers)):
        for picks in {id(each): each for each in (selected, best, *by_optimizer)}.values():
            for some, loss, _ in objective.at_picks(picks):
                picks[LOSS, some] = loss  # in place of the worst over further steps
    return _Found(selected, best, converged, by_optimizer)


def _tunes_rate(objective: Objective) -> bool:
    """With no bound on the steps, the rate only decides how many are needed."""
    axes = objective.axes
    if axes.rates is not None:
        return False
    return bool((axes.max_steps if axes.steps is None else axes.steps.min()) < math.inf)


def _narrowed(
    objective: Objective, ranges: Ranges, first: Surface, converged: Picks | None
) -> Frontier:
    frontier, refine = Frontier(objective, first), objective.options.refine
    if refine and not ranges.few_penalties:
        frontier.narrow_l2()
    if converged is not None and (refine or ranges.few_penalties):
        frontier.approach(converged, ranges)
    if _tunes_rate(objective):
        frontier.narrow_rate()
    if objective.axes.steps is None:
        frontier.narrow_steps(converged)
    return frontier


def _is_l2_capped(objective: Objective, found: list[_Found]) -> bool:
    axes = objective.axes
    if axes.l2 is not None or axes.rates is None:
        return False
    l2 = _NEAR_CAP * max(float(each.best[L2].max()) for each in found)
    limits = [
        objective.evaluator.rate_limits(np.array([l2]), optimizer)[0]
        for optimizer in objective.options.optimizers
    ]
    return bool(axes.rates.min() >= max(limits))
