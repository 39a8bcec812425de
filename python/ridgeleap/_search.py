"""`search`: from the user's data to folds, and on to the job."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ridgeleap._base.types import Data
from ridgeleap._data.moments import Moments
from ridgeleap._data.sources import read_source
from ridgeleap._evaluation.evaluator import Evaluator
from ridgeleap._evaluation.folds import (
    Loop,
    Source,
    SummarisedBlocks,
    cross_validated,
    holdout,
    read_validation,
)
from ridgeleap._evaluation.leave_one_out import leave_one_out, small_folds
from ridgeleap._inputs.arrays import is_dask
from ridgeleap._inputs.axes import read_flag, read_intercept, read_start
from ridgeleap._inputs.calls import InCore
from ridgeleap._inputs.dataset import Dataset
from ridgeleap._inputs.splits import is_leave_one_out, read_splits
from ridgeleap._job import run_search
from ridgeleap._report.result import SearchResult
from ridgeleap._tuning.options import read_options


def search(
    X: Data,
    y: Data = None,
    *,
    validation: Any = None,
    cv: Any = None,
    groups: Data = None,
    sample_weight: Data = None,
    l2: ArrayLike | None = None,
    learning_rate: ArrayLike | None = None,
    steps: ArrayLike | None = None,
    max_steps: float | None = None,
    momentum: ArrayLike = 0.0,
    nesterov: bool = False,
    schedule: str | ArrayLike | None = None,
    refine: bool | None = None,
    tolerance: float | None = None,
    select: str = "best",
    metric: str | Callable[..., float] = "mse",
    greater_is_better: bool | None = None,
    per_target: bool = False,
    keep_predictions: bool = False,
    standardize: bool = False,
    fit_intercept: bool = True,
    penalize_intercept: bool = False,
    initial: tuple[ArrayLike, ArrayLike] | None = None,
    random_state: int | None = 0,
    progress: bool = False,
) -> SearchResult:
    """Score every (l2, learning_rate, steps) on held-out rows, and refit the best on all rows.

    Parameters
    ----------
    X, y
        N × D features and N or N × K targets: arrays, data frames, a sparse X or Dask
        collections. X may instead be a `Moments`, with no y.
    validation
        ``(X, y)``, ``(X, y, sample_weight)`` or a `Moments`. Without it, `cv` applies.
    cv, groups, random_state
        A number of shuffled folds (default 5), a scikit-learn splitter, (train, test) pairs of
        row numbers, or ``"loo"``. Each of the `groups` stays within one fold.
    sample_weight
        Turns means over rows into weighted means, on held-out folds too.
    l2, learning_rate, steps
        The axes, each a number or a sequence; one left out is tuned. ``steps=np.inf`` is the
        loop's limit. Unstable rates get the worst score.
    max_steps
        Caps a tuned step count.
    momentum, nesterov
        As in ``torch.optim.SGD``. A sequence of momenta is one more axis, before l2.
    schedule
        Multipliers of the rate: an array with one per step, or ``"cosine"`` or ``"linear"``, which
        decay to zero over each step count and so need finite `steps` or `max_steps`.
    refine
        Whether to narrow l2 around the best. The default is to do so when `l2` is left out.
    tolerance
        The best has the fewest steps among the losses within this share of the lowest. The
        default is 1e-9, or 1e-3 when `steps` is left out.
    select
        ``"best"``, or ``"1se"`` for the most regularised setting within one standard error of it.
    metric, greater_is_better
        ``"mse"``, ``"rmse"``, ``"r2"``, ``"mae"``, ``"pearson"``, ``"accuracy"`` and
        ``"subset_accuracy"`` for indicators of ±1, or a callable ``(y_true, y_pred)``
        with its direction.
    per_target
        Choose a setting for each column of y, instead of one for their mean score.
    keep_predictions
        Keep each row's out-of-fold prediction at the best setting, as `cv_predictions`.
    standardize
        Run the loop on features that each fold has centred and scaled by its own training rows.
        `coef`, `intercept` and `initial` stay in X's units.
    fit_intercept, penalize_intercept, initial
        Whether the loop has an intercept, whether l2 applies to it, and the
        ``(coef, intercept)`` that it starts from.
    progress
        Show a tqdm bar.
    """
    options = read_options(
        l2=l2,
        learning_rate=learning_rate,
        steps=steps,
        max_steps=max_steps,
        momentum=momentum,
        nesterov=nesterov,
        schedule=schedule,
        refine=refine,
        select=select,
        keep_predictions=keep_predictions,
        tolerance=tolerance,
        metric=metric,
        greater_is_better=greater_is_better,
        per_target=per_target,
        progress=progress,
    )
    intercept = read_intercept(fit_intercept, penalize_intercept)
    by_row = isinstance(cv, str) and cv == "loo"
    if validation is not None and (cv is not None or groups is not None):
        raise ValueError(
            "validation replaces cross-validation; leave out either it or cv and groups"
        )
    if by_row and groups is not None:
        raise ValueError(
            'cv="loo" would split the groups; use LeaveOneGroupOut() or a number of folds'
        )

    blocks = None
    source: Source
    if validation is None and is_dask(X) and not by_row:
        from ridgeleap._data.dask import DaskRows

        rows = DaskRows(X, y, sample_weight)
        stand_in = np.empty((len(rows), 0))
        blocks = SummarisedBlocks.of(
            rows, read_splits(cv, stand_in, rows.targets, groups, len(rows), random_state)
        )
        source = blocks.union(blocks.whole)
    elif validation is None and (is_dask(X) or isinstance(X, Moments)):
        raise ValueError(
            'cv="loo" needs the rows in memory; give a number of folds'
            if is_dask(X)
            else "X is a Moments, which cannot be split for cv; give validation="
        )
    else:
        source = read_source(X, y, sample_weight)
    held_out = None if validation is None else read_validation(validation, source)
    start = read_start(initial, source.layout, intercept)
    loop = Loop(source, intercept, read_flag(standardize, "standardize"), start)

    def make_evaluator(bar: Any) -> Evaluator:
        scoring = options.metric, options.per_target, bar
        batched = not options.metric.needs_rows
        tuned = replace(loop, tunes_l2=True) if options.axes.follows_ridge_path else loop
        if held_out is not None:
            return Evaluator(holdout(tuned, held_out, batched=batched), *scoring)
        if blocks is not None:
            return Evaluator(blocks.folds(loop), *scoring)
        assert isinstance(source, Dataset)
        if by_row:
            return leave_one_out(loop, source, True, options.axes, *scoring)
        splits = read_splits(cv, X, y, groups, len(source), random_state, source.labels)
        if is_leave_one_out(splits, len(source)):
            return leave_one_out(loop, source, False, options.axes, *scoring)
        closed_form = small_folds(loop, source, splits, options.axes, options.optimizers, *scoring)
        return closed_form or Evaluator(
            cross_validated(tuned, source, splits, batched=batched), *scoring
        )

    with InCore(source, held_out):
        return run_search(options, make_evaluator)
