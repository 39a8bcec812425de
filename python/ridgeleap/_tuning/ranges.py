"""The first grid: the axes that were given, and ranges for those that were left out.

There are two strategies for how little regularisation to search.

- From the spectrum, where a solver has decomposed the data. The ranges cover its eigenvalues. Those
  too small for the cross-products to resolve need a slower factorisation, and are covered only if
  they might win.
- Until flat, on the Krylov solver, whose work grows as regularisation falls. The ranges start at
  the scale of the typical column, and grow until the loss has turned or flattened.

Each l2 costs an eigenproblem per fold at finite steps, but only a diagonal solve at convergence.
So, unless the problem is small, a strategy is run on the ridge path: the losses at steps=inf. The
first grid then has only the penalties near either way to regularise: none, with stopping doing it
all, and the path's optimum.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from ridgeleap import _core
from ridgeleap._base.types import Floats
from ridgeleap._evaluation.evaluator import Sketch
from ridgeleap._evaluation.folds import target_scales
from ridgeleap._inputs.axes import DEFAULT_RATE_FRACTION, Grid
from ridgeleap._inputs.optimizers import GRADIENT_DESCENT
from ridgeleap._tuning.interpolation import interpolated_minima
from ridgeleap._tuning.lattices import (
    SATURATION_RATIO,
    fastest_rate,
    penalties,
    rounded,
    step_counts,
    step_lattice,
)
from ridgeleap._tuning.objective import CONVERGED, NO_STEPS, Objective, ScoredGrid, Surface

_L2_PER_DECADE = 2  # a smooth loss is then near a parabola between neighbours
_COUNTING_L2_PER_DECADE = 4  # a piecewise constant one is not interpolated or narrowed
_ROUGH_DIGITS = 2  # of a penalty that is only an estimate
_HALF_DECADE = math.sqrt(10)
_ABOVE_SPECTRUM = 10  # times the largest variance, where a penalty leaves everything 90% unfitted
_FLAT = 1e-4  # a relative gain at the edge of a range that is not worth a wider one
_MOST_EXTENSIONS = 12  # of two decades each
# How much worse than the best an estimated valley may be and still be scored: so many standard
# deviations, up to a fraction beyond which the estimate itself is too rough to go by.
_DEVIATIONS, _MOST_NOISE_MARGIN = 2, 0.3
_VAST_GAP = 1e-12  # a ratio of variances: columns a million times apart, with none between
_FOLD_ALLOWANCE = 1.25  # a fold's slow factorisation may start this much above that of all the rows
# A fold with fewer rows than 1.25 times the rank is nearly singular, even if the whole is not.
# Its cross-products then serve down to about this fraction of the largest variance.
_NEARLY_SQUARE, _SINGULAR_CHEAP_L2 = 1.25, 1e-5

# Krylov ranges. Once the error falls in proportion to l2, a half decade that gains `_KRYLOV_FLAT`
# leaves half as much to gain. One that gains `_KRYLOV_STEEP` is over a decade from flat.
_KRYLOV_FLAT, _KRYLOV_STEEP = 1e-3, 0.05
_CLOSE_RATIO = 1.25  # of two penalties whose losses differ by the slope, yet by more than rounding
_EXACT_FIT = 1e-9  # of the loss at the start; a gain below this means that y has no noise
_TRAINING_PAST_RIDGE = 8  # times 1/l2. The best time to stop is about 1 to 3 times that
_TYPICAL_QUANTILE = 0.05  # low, so that a minority of small columns sets the scale


@dataclass(slots=True)
class Ranges:
    scored: list[ScoredGrid]  # the first grid of each optimiser
    path: Surface | None  # at steps=inf, where that is of interest and can be had
    sketch: Sketch | None = None  # if an axis is tuned
    few_penalties: bool = False  # the first grid has only those that the path suggests
    truncated: bool = False  # a Krylov range ends where the loss had turned or flattened


def first_ranges(objective: Objective) -> Ranges:
    axes = objective.axes
    if axes.l2 is not None and axes.steps is not None:
        scored = objective.scored(objective.grids(axes.l2, axes.steps))
        return Ranges(scored, _converged_part(scored))
    sketch = objective.evaluator.sketch()
    if len(sketch.variances) == 0:  # every column is constant
        sketch = Sketch(np.array([sketch.squared_mean or 1.0]), np.empty((0, 1)), sketch[2], 0)
    sketch = sketch._replace(cheap_l2=_cheap_on_every_fold(objective, sketch))
    if axes.l2 is not None:
        return _at_given_penalties(objective, sketch, axes.l2)
    if not objective.is_thorough and (axes.steps is None or axes.steps.max() == math.inf):
        try:
            return _by_ridge_path(objective, sketch)
        except _core.KrylovLimit:
            if axes.max_steps == math.inf:
                raise
            # The capped runs may all be within the solver's limits though their limit is not.
            return Ranges(_whole_lattice(objective, sketch), None, sketch)
    if objective.is_thorough:
        sketch = _without_dead_directions(objective, sketch)
    scored = _whole_lattice(objective, sketch)
    return Ranges(scored, _path_beside(objective, sketch, scored), sketch)


def tuned_steps(
    objective: Objective,
    sketch: Sketch,
    grids: list[Grid],
    longest_time: float = math.inf,
    least_implicit_l2: float = 0,
) -> Floats:
    """The step axis for these grids: as given, or else as `step_counts` lays it out."""
    axes = objective.axes
    if axes.steps is not None:
        return axes.steps
    lattice = step_lattice(objective.is_thorough)
    counts = step_counts(grids, sketch, lattice, axes.max_steps, longest_time, least_implicit_l2)
    # A start that was given may be the best there is.
    return counts if objective.evaluator.loop.from_zero else np.append(0, counts)


def _scored_at(
    objective: Objective, sketch: Sketch, l2: Floats, *ends_of_steps: float
) -> list[ScoredGrid]:
    grids = objective.grids(l2, NO_STEPS)
    steps = tuned_steps(objective, sketch, grids, *ends_of_steps)
    return objective.scored([grid._replace(steps=steps) for grid in grids])


def _is_krylov(objective: Objective) -> bool:
    return objective.evaluator.folds.solver == "krylov"


def _profile(scored: list[ScoredGrid]) -> Floats:
    """The least loss at each l2, for each output."""
    profile: Floats = np.minimum.reduce([own.losses.mean.min(axis=(1, 2)) for own in scored])
    return profile


def _falls_towards(objective: Objective, profile: Floats, edge: int, inside: int) -> bool:
    """Whether some output has its least loss at the edge, and is not flat there."""
    lowest = profile.min(axis=0)
    steep = profile[inside] > objective.scale.threshold(lowest, _FLAT)
    return bool(((profile[edge] == lowest) & steep).any())


def _extended(
    objective: Objective,
    sketch: Sketch,
    score: Callable[[Floats], list[ScoredGrid]],
    low: float,
    with_zero: bool,
) -> list[ScoredGrid]:
    """Scores the penalties from `low` up, and more while the best is at an edge.

    Only a range that has l2=0 is extended downwards, since lower values then cost nothing extra.
    """
    counts_rows = objective.options.metric.counts_rows
    per_decade = _COUNTING_L2_PER_DECADE if counts_rows else _L2_PER_DECADE
    high = _ABOVE_SPECTRUM * sketch.variances[-1]
    for _ in range(_MOST_EXTENSIONS):
        l2 = penalties(sketch.variances, low, high, per_decade)
        scored = score(np.concatenate([[0], l2]) if with_zero else l2)
        profile = _profile(scored)
        lower = with_zero and _falls_towards(objective, profile, 1, 2)
        higher = _falls_towards(objective, profile, -1, -2)
        if not (lower or higher):
            break
        low, high = (
            low / SATURATION_RATIO if lower else low,
            high * SATURATION_RATIO if higher else high,
        )
    return scored


def _below_spectrum(sketch: Sketch) -> float:
    """Such that the lattice has a point at or below a hundredth of the least variance."""
    return float(sketch.variances[0]) / SATURATION_RATIO / _HALF_DECADE


def _whole_lattice(objective: Objective, sketch: Sketch) -> list[ScoredGrid]:
    """Every penalty that has an effect within the steps, at all the steps."""
    axes, low = objective.axes, _below_spectrum(sketch)
    most = axes.max_steps if axes.steps is None else max(float(axes.steps.max()), 1)
    if most < math.inf:  # a penalty far below the inverse of the training time has no time to act
        time = max(
            float(grid.optimizer.core.training_time(fastest_rate(grid), most))
            for grid in objective.grids(np.zeros(1), NO_STEPS)
        )
        low = max(low, 1 / max(SATURATION_RATIO * time, 1 / float(sketch.variances[-1])))
    return _extended(objective, sketch, partial(_scored_at, objective, sketch), low, True)


def _at_given_penalties(objective: Objective, sketch: Sketch, l2: Floats) -> Ranges:
    if not _is_krylov(objective):
        scored = _scored_at(objective, sketch, l2)
        return Ranges(scored, _path_beside(objective, sketch, scored), sketch)
    scored = _steps_until_flat(objective, sketch, l2)
    if scored[0].grid.steps[-1] < objective.axes.max_steps:
        return Ranges(scored, None, sketch, truncated=True)
    with suppress(_core.KrylovLimit):  # which leaves only the cost of max_steps unknown
        return Ranges(scored, _path_beside(objective, sketch, scored), sketch)
    return Ranges(scored, None, sketch)


# The ridge path


def _converged_part(scored: list[ScoredGrid]) -> Surface | None:
    """The losses at steps=inf, if the grids have them, for the optimiser that is most stable."""
    steps = scored[0].grid.steps
    last = steps.argmax()
    if steps[last] < math.inf:
        return None
    own = max(scored, key=lambda each: each.grid.optimizer.core.stability_bound)
    return Surface(own.grid._replace(steps=CONVERGED), own.losses.mean[:, :, last : last + 1])


def _path_at(objective: Objective, l2: Floats) -> list[ScoredGrid]:
    """A loop's limit is the same for every optimiser and stable rate, so one of each will do."""
    options, fractions = objective.options, np.array([DEFAULT_RATE_FRACTION])
    optimizer = max(options.optimizers, key=lambda each: each.core.stability_bound)
    if not optimizer.converges:
        return objective.scored([objective.grid(GRADIENT_DESCENT, l2, CONVERGED, fractions)])
    tuned = objective.axes.rates is None
    return objective.scored(
        [objective.grid(optimizer, l2, CONVERGED, fractions if tuned else None)]
    )


def _path_beside(objective: Objective, sketch: Sketch, scored: list[ScoredGrid]) -> Surface | None:
    """The first grid's own converged losses or, under `max_steps`, those that it is denied."""
    axes = objective.axes
    if axes.max_steps == math.inf:
        return _converged_part(scored)
    path = (
        _path_from_spectrum(objective, sketch) if axes.l2 is None else _path_at(objective, axes.l2)
    )
    return _converged_part(path)


def _by_ridge_path(objective: Objective, sketch: Sketch) -> Ranges:
    axes, krylov = objective.axes, _is_krylov(objective)
    if axes.rates is not None:
        objective.grids(np.zeros(1), NO_STEPS)  # refuses rates that are unstable at every l2
    scored = (_path_until_flat if krylov else _path_from_spectrum)(objective, sketch)
    path, l2 = _converged_part(scored), scored[0].grid.l2
    if axes.steps is not None:
        if len(axes.steps) > 1 or len(objective.options.optimizers) > 1:
            scored = _scored_at(objective, sketch, l2)
        return Ranges(scored, path, sketch, truncated=krylov)

    optima = _optima(objective, l2, _profile(scored))
    middle = np.sort(optima)[len(optima) // 2]
    few = np.append(0, rounded(np.array([middle / _HALF_DECADE, middle]), _ROUGH_DIGITS))
    # With the optimum close to the slow factorisation, runs at l2=0 would have to end too soon.
    unlimited = axes.max_steps == math.inf and axes.rates is None
    crowded = unlimited and l2[0] > 0 and _TRAINING_PAST_RIDGE * sketch.cheap_l2 > optima.min()
    if crowded:
        few = np.unique(np.maximum(few[[0, -1]], l2[0]))
    if crowded or l2[0] == 0:
        return Ranges(_scored_at(objective, sketch, few), path, sketch, few_penalties=True)
    time = (_TRAINING_PAST_RIDGE if krylov else SATURATION_RATIO) / optima.min()
    scored = _scored_at(objective, sketch, few, time, sketch.cheap_l2)
    truncated = krylov and scored[0].grid.steps[-1] < axes.max_steps
    return Ranges(scored, path, sketch, few_penalties=True, truncated=truncated)


def _optima(objective: Objective, l2: Floats, profile: Floats) -> Floats:
    """Each output's best positive penalty: the largest, where the path is flat."""
    l2, profile = l2[l2 > 0], profile[l2 > 0]
    near = profile <= objective.scale.threshold(profile.min(axis=0), _FLAT)
    best = len(l2) - 1 - near[::-1].argmax(axis=0)
    if objective.options.metric.counts_rows:
        chosen: Floats = l2[best]
        return chosen
    return interpolated_minima(l2, profile, best)


# From the spectrum


def _cheap_on_every_fold(objective: Objective, sketch: Sketch) -> float:
    cheap, folds = sketch.cheap_l2, objective.evaluator.folds.count
    training_rows = objective.n_rows * (1 - 1 / folds)
    if 0 < training_rows < _NEARLY_SQUARE * len(sketch.variances) and not _is_krylov(objective):
        cheap = max(cheap, _SINGULAR_CHEAP_L2 * float(sketch.variances[-1]))
    return _FOLD_ALLOWANCE * cheap


def _path_from_spectrum(objective: Objective, sketch: Sketch) -> list[ScoredGrid]:
    score, low = partial(_path_at, objective), _below_spectrum(sketch)
    if sketch.cheap_l2 > 0:
        # The optimum is often just above the least cheap l2, so that joins the lattice.
        least = rounded(np.array([max(low, sketch.cheap_l2)]), _ROUGH_DIGITS)
        path = _extended(
            objective,
            sketch,
            lambda l2: score(np.concatenate([least, l2])),
            _FOLD_ALLOWANCE * least[0],
            with_zero=False,
        )
        at_edge = _falls_towards(objective, _profile(path), 0, 1)
        if not (at_edge or _could_win_below(objective, sketch, least[0])):
            return path
    return _extended(objective, sketch, score, low, with_zero=True)


def _without_dead_directions(objective: Objective, sketch: Sketch) -> Sketch:
    """Drops the variances below the widest gap, if it is vast and they explain only noise."""
    variances, ratios = sketch.variances, sketch.variances[:-1] / sketch.variances[1:]
    if ratios.min(initial=1) > _VAST_GAP:
        return sketch
    first = ratios.argmin() + 1
    alive = sketch._replace(variances=variances[first:], explained=sketch.explained[:, first:])
    return sketch if _could_win_below(objective, sketch, _below_spectrum(alive)) else alive


def _could_win_below(objective: Objective, sketch: Sketch, least: float) -> bool:
    """Whether the ridge path may have a second valley below l2 = `least`, as deep as the first.

    The sketch gives the path in outline, by generalised cross-validation. Ridge leaves
    r = l2/(s + l2) of a direction of variance s unfitted. If the directions explain e of y's
    variance and u is left, the error on new rows is about

        GCV = (u + Σ r²·e) / (1 − df/N)²,      df = 1 + Σ (1 − r).

    Two fits whose df differ by d have errors that differ by chance by about √(2d)/(N − df) of
    their size, so a valley counts if it comes within a few times that of the best above `least`.
    """
    variances, rows = sketch.variances, objective.n_rows
    if variances[0] > _HALF_DECADE * least or len(sketch.explained) == 0:
        return bool(variances[0] < least)
    top = _ABOVE_SPECTRUM * variances[-1]
    l2 = penalties(variances, variances[0] / SATURATION_RATIO, top, _L2_PER_DECADE)[:, None]
    unfitted = l2 / (variances + l2)
    left = target_scales(objective.evaluator.loop.source).variances - sketch.explained.sum(axis=1)
    residual = np.maximum(left, 0) + unfitted**2 @ sketch.explained.T
    if not objective.evaluator.per_target:
        residual = residual.mean(axis=1, keepdims=True)
    spare = (max(rows - 1 - len(variances), 0) + unfitted.sum(axis=1))[:, None]  # N − df
    gcv = residual / spare**2

    count = min(int(l2[:, 0].searchsorted(least)), len(l2) - 1)
    best = count + gcv[count:].argmin(axis=0)
    chance = _DEVIATIONS * np.sqrt(2 * (spare[best, 0] - spare[:count])) / spare[:count]
    falling = gcv[:count] < (1 - _FLAT) * gcv[1 : count + 1]
    deep = gcv[:count] < (1 + np.minimum(chance, _MOST_NOISE_MARGIN)) * gcv[count:].min(axis=0)
    return bool((falling & deep).any())


# Until flat


def _typical_variance(objective: Objective, sketch: Sketch) -> float:
    """The scale at which the bulk of the columns is fitted, from the columns' variances.

    A few columns in raw units are fitted long before the others, and between the two scales the
    loss is flat, or even rises. So a search proves nothing until it has come this far. Where the
    columns outnumber the rows, N eigenvalues share their variance, and are larger than any one's.
    """
    variances = sketch.variances
    typical = variances[int(_TYPICAL_QUANTILE * len(variances))]
    return float(
        max(typical, np.minimum(variances, SATURATION_RATIO * typical).sum() / objective.n_rows)
    )


def _growth(objective: Objective, start: Floats, before: Floats, last: Floats) -> float:
    """By what factor to lengthen a range whose last half decade took `before` to `last`."""
    scale, finite = objective.scale, before < math.inf
    rounding = scale.margin(np.where(start < math.inf, start, last), _EXACT_FIT)
    for gain, factor in (_KRYLOV_STEEP, 10), (_KRYLOV_FLAT, _HALF_DECADE):
        if (finite & (before > scale.threshold(last, gain) + rounding)).any():
            return factor
    return 1


def _cannot_finish(cause: Exception, axis: str, reached: str) -> Exception:
    return _core.KrylovLimit(
        f"the search cannot finish, since a better setting may need {reached}. Set max_steps, or "
        f"give {axis} yourself. The solver reports: {cause}"
    )


def _path_until_flat(objective: Objective, sketch: Sketch) -> list[ScoredGrid]:
    """The ridge path, down to where every output's loss has turned upwards or flattened.

    A second penalty close to the least shows the slope there, and needs no larger subspace. A
    piecewise constant loss has no slope to go by.
    """
    low = _typical_variance(objective, sketch) / _HALF_DECADE
    smooth = not objective.options.metric.counts_rows

    def score(l2: Floats) -> list[ScoredGrid]:
        close = rounded(_CLOSE_RATIO * l2[:1], _ROUGH_DIGITS)
        return _path_at(objective, np.union1d(l2, close) if smooth else l2)

    while True:
        try:
            path = _extended(objective, sketch, score, low, False)
        except _core.KrylovLimit as cause:
            raise _cannot_finish(cause, "l2 and steps", f"l2 near {low:.2g}") from None
        profile, l2 = _profile(path), path[0].grid.l2
        before = min(int(l2.searchsorted(0.99 * _HALF_DECADE * l2[0])), len(l2) - 1)
        turned = smooth & (profile[1] < profile[0])
        growth = _growth(
            objective, profile[-1], np.where(turned, profile[0], profile[before]), profile[0]
        )
        if growth == 1 or l2[0] > 10 * low:  # the lattice itself has an end
            return path
        low /= growth


def _steps_until_flat(objective: Objective, sketch: Sketch, l2: Floats) -> list[ScoredGrid]:
    time = _HALF_DECADE / _typical_variance(objective, sketch)
    while True:
        # Beyond 1/l2, the penalty bounds the solver's work, and convergence costs little more.
        longest = math.inf if time * float(l2.min()) >= 1 else time
        try:
            scored = _scored_at(objective, sketch, l2, longest)
        except _core.KrylovLimit as cause:
            raise _cannot_finish(cause, "steps", f"a training time of {time:.2g}") from None
        steps = scored[0].grid.steps
        curves = np.concatenate([own.losses.mean.min(axis=1) for own in scored])
        before = max(int(steps.searchsorted(steps[-1] / _HALF_DECADE, "right")) - 1, 0)
        growth = _growth(objective, curves[:, 0], curves[:, before], curves[:, -1])
        if growth == 1 or steps[-1] == objective.axes.max_steps or time == math.inf:
            return scored
        time *= growth
