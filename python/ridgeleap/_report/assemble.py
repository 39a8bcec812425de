"""The result of a search, from its outcome.

A small search takes well under a millisecond, so nothing is scored or read here unless the
outcome calls for it.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ridgeleap._base.types import Floats
from ridgeleap._evaluation.evaluator import Evaluator
from ridgeleap._evaluation.training_scores import deferred_training_losses
from ridgeleap._inputs.axes import Grid
from ridgeleap._report import scales, verdicts
from ridgeleap._report.chosen import ChosenLosses, chosen_losses, curve_grid
from ridgeleap._report.record import (
    Best,
    ChosenCurves,
    Findings,
    Setup,
    TrainingScores,
    standard_error,
)
from ridgeleap._report.result import SearchResult
from ridgeleap._tuning.choice import Choices
from ridgeleap._tuning.options import SearchOptions
from ridgeleap._tuning.tune import Outcome


def assemble(evaluator: Evaluator, options: SearchOptions, outcome: Outcome) -> SearchResult:
    metric, scored, best = options.metric, outcome.scored, outcome.best
    grids = [first.grid for first in scored]
    steps, per_target, has_axis = grids[0].steps, options.per_target, options.has_momentum_axis

    def joined(by_momentum: list[Any], axis: int = 0) -> Any:
        return np.stack(by_momentum, axis) if has_axis else by_momentum[0]

    def scores(by_momentum: list[Floats], axis: int = 0) -> Any:
        losses = joined(by_momentum, axis)
        return metric.score(losses if per_target else losses[..., 0])

    chosen = None
    may_leave_grid = options.refine or options.axes.l2 is None or options.axes.rates is None
    if may_leave_grid or len(scored[0].losses.folds) > 1:
        chosen = chosen_losses(evaluator, outcome, best, steps if may_leave_grid else steps[:0])
    training = _training_scores(evaluator, grids, scores)
    fit = evaluator.refit(best.settings, best.optimizers)
    coef, intercept = evaluator.layout.shaped(fit.coef, fit.intercept)
    result = SearchResult(
        scores=scores([first.losses.mean for first in scored]),
        fold_scores=scores([first.losses.folds for first in scored], 1),
        momentum=joined([grid.optimizer.momentum for grid in grids]),
        l2=grids[0].l2,
        learning_rate=joined([grid.rates for grid in grids]),
        steps=_counts(steps),
        max_learning_rate=joined([grid.limits for grid in grids]),
        best=_best(best, chosen, options),
        coef=coef,
        intercept=intercept,
        metric=metric.name,
        greater_is_better=metric.greater_is_better,
        cv_predictions=_held_out_predictions(evaluator, best) if options.keep_predictions else None,
        setup=_setup(evaluator, options),
        findings=Findings(
            rate_limit=best.rate_limit,
            distance_left=fit.distance_left,
            singular=fit.singular,
            smallest_eigenvalue=_smallest_eigenvalue(evaluator, best),
            curves=_curves(evaluator, best, chosen, steps) if chosen and chosen.refined else None,
            lowest_score=outcome.lowest and metric.score(outcome.lowest.loss),
            converged_score=outcome.converged and metric.score(outcome.converged.loss),
            l2_capped=outcome.l2_capped,
            range_end="validation error had turned or flattened there"
            if outcome.truncated
            else None,
        ),
        training=training,
    )
    if found := _further_findings(result, evaluator, outcome, chosen):
        result.findings = result.findings._replace(**found)
    return result


def _setup(evaluator: Evaluator, options: SearchOptions) -> Setup:
    loop, optimizers = evaluator.loop, options.optimizers
    return Setup(
        layout=evaluator.layout,
        total_weight=loop.source.weight,
        intercept=loop.intercept,
        from_zero=loop.from_zero,
        start=loop.start,
        standardization=evaluator.folds.core.whole.standardization() if loop.standardize else None,
        nesterov=any(optimizer.nesterov for optimizer in optimizers),
        schedule=optimizers[0].schedule,
        per_target=options.per_target,
        has_momentum_axis=options.has_momentum_axis,
        n_folds=evaluator.folds.count,
        given=options.given,
        max_steps=options.axes.max_steps,
        tolerance=options.tolerance,
    )


def _best(choices: Choices, chosen: ChosenLosses | None, options: SearchOptions) -> Best:
    score, momenta = options.metric.score, [each.momentum for each in choices.optimizers]
    errors = np.array([math.nan] * len(momenta)) if chosen is None else standard_error(chosen.folds)
    if options.per_target:
        l2, rate, steps = choices.settings.T.copy()
        return Best(l2, rate, _counts(steps), score(choices.loss), np.array(momenta), errors)
    l2, rate, steps = choices.settings.tolist()[0]
    count = int(steps) if steps < math.inf else steps
    return Best(l2, rate, count, score(choices.loss.item()), momenta[0], errors.item())


def _counts(steps: Floats) -> Any:
    """Integers where they fit."""
    return steps.astype(np.int64) if steps[steps.argmax()] < 2**63 else steps


def _training_scores(
    evaluator: Evaluator, grids: list[Grid], scores: Callable[[list[Floats]], Floats]
) -> TrainingScores:
    deferred = [deferred_training_losses(evaluator, grid) for grid in grids]
    if deferred[0] is None:
        return TrainingScores(None)
    return TrainingScores(lambda: scores([compute() for compute in deferred if compute]))


def _curves(evaluator: Evaluator, best: Choices, chosen: ChosenLosses, steps: Floats) -> Any:
    """With a setting per target there is no training curve: each would need its own models."""
    score, training = evaluator.metric.score, TrainingScores(None)
    if not evaluator.per_target:
        grid = curve_grid(best, 0, steps)
        training = _training_scores(evaluator, [grid], lambda losses: score(losses[0][0, 0]))
    return ChosenCurves(score(chosen.curves), chosen.curve_errors, training)


def _held_out_predictions(evaluator: Evaluator, best: Choices) -> Floats:
    if evaluator.folds.rows is None:
        raise ValueError(
            "keep_predictions=True needs the held-out rows in memory, not their moments or a Dask "
            "collection; pass them as arrays, or leave it out"
        )
    predictions = evaluator.held_out_predictions(best.settings, best.optimizers)
    return predictions.reshape(len(predictions), *evaluator.layout.target_shape)


def _smallest_eigenvalue(evaluator: Evaluator, best: Choices) -> float | None:
    """A lower bound on M's positive eigenvalues, from which `to_torch` gets a finite count.

    With the covariance S, the features' mean m and a free intercept, the inverse of M has the
    blocks (S + λ)⁻¹ and 1 + mᵀ(S + λ)⁻¹m on its diagonal. So for S's least eigenvalue s,
    1/μ_min ≤ 1 + (1 + ‖m‖²)/(s + λ). At λ = 0 the loop does not move along S's null space. The
    Krylov solver does not find s, so there it counts as 0.
    """
    if evaluator.per_target or best.settings[0, 2] < math.inf:
        return None
    l2 = float(best.settings[0, 0])
    sketch = evaluator.sketch(whole=l2 == 0)
    has_null_space = len(sketch.variances) < evaluator.layout.n_features
    least = l2
    if evaluator.folds.solver != "krylov" and not (has_null_space and l2 > 0):
        least += min(sketch.variances[:1], default=1.0)
    if evaluator.loop.intercept == "none" and not has_null_space:
        return float(least)
    return float(least / (least + 1 + sketch.squared_mean))


def _further_findings(
    result: SearchResult, evaluator: Evaluator, outcome: Outcome, chosen: ChosenLosses | None
) -> dict[str, Any]:
    """The fields of `Findings` that take work, where the summary has a use for them."""
    found: dict[str, Any] = {}
    if each := outcome.by_optimizer:
        found["steps_by_momentum"] = np.array([own.settings[:, 2] for own in each])
        found["scores_by_momentum"] = evaluator.metric.score(np.array([own.loss for own in each]))
    if verdicts.absurd_steps(result) or verdicts.budget_cost(result):
        found["well_scaled"] = scales.is_well_scaled(evaluator.loop.source)
    if evaluator.layout.n_targets > 1 and not evaluator.per_target:
        found["untrained_target"] = scales.untrained_target(evaluator, outcome)
    has_folds = chosen is not None and len(chosen.folds) > 1
    if has_folds and verdicts.gain_over_converging(result)[1] >= verdicts.LEAST_GAIN:
        assert chosen is not None
        assert outcome.converged is not None
        converged = chosen_losses(evaluator, outcome, outcome.converged, np.empty(0))
        gains = (converged.folds - chosen.folds).mean(axis=1)
        found["gain_standard_error"] = float(standard_error(gains))
    return found
