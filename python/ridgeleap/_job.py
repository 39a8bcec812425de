"""What a search is asked to do, and carrying that out once there are folds to score."""

import math
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ridgeleap._axes import read_axis, read_flag, read_values
from ridgeleap._choice import Choice, lowest_of
from ridgeleap._limits import require_small_grid
from ridgeleap._metrics import Metric, read_metric
from ridgeleap._ranges import Axes, Explored, first_grid, grid_for
from ridgeleap._refine import Tried, narrow_l2, refined_choice
from ridgeleap._result import Best, Context, SearchResult
from ridgeleap._routes import Reach
from ridgeleap._scorers import Scorer
from ridgeleap._training_scores import deferred_training_losses
from ridgeleap._types import Floats


class Job(NamedTuple):
    axes: Axes
    metric: Metric
    per_target: bool
    refine: bool
    tolerance: float
    progress: bool

    def reach(self) -> Reach:
        l2, steps = self.axes.l2, self.axes.steps
        return Reach(
            0.0 if l2 is None else l2[l2.argmin()],
            math.inf if steps is None else steps[steps.argmax()],
        )

    def run(self, make_scorer: Callable[[Any], Scorer]) -> SearchResult:
        """`make_scorer` takes the progress bar, or None."""
        if not self.progress:
            return self._search(make_scorer(None))
        from tqdm.auto import tqdm

        with tqdm(desc="ridgeleap", unit="spectra") as bar:
            return self._search(make_scorer(bar))

    def _search(self, scorer: Scorer) -> SearchResult:
        explored = first_grid(scorer, self.axes)
        tried = [(explored.grid, explored.losses.mean)]
        if self.metric.function is not None and np.any(
            explored.losses.mean.min(axis=(0, 1, 2)) == math.inf
        ):
            raise ValueError(
                "metric returned no finite value for any stable setting; check that it suits this y"
            )
        if self.refine:
            narrow_l2(scorer, self.axes, tried, self.tolerance)
        choice = refined_choice(scorer, self.axes, tried, self.tolerance)
        return self._result(scorer, explored, choice, self._converged_loss(scorer, tried))

    def _converged_loss(self, scorer: Scorer, tried: Tried) -> Floats | None:
        """The least loss at steps=inf, to judge early stopping and max_steps by."""
        steps = tried[0][0].steps
        last = steps.argmax()
        if steps[last] == math.inf:
            return lowest_of([(grid, losses[:, :, last]) for grid, losses in tried])
        if self.axes.steps is not None or scorer.route.kind == "krylov":
            return None
        l2 = np.concatenate([grid.l2 for grid, _ in tried])
        grid = grid_for(scorer, self.axes, l2, np.array([math.inf]))
        return self._converged_loss(scorer, [(grid, scorer.losses(grid).mean)])

    def _result(
        self, scorer: Scorer, explored: Explored, choice: Choice, converged: Floats | None
    ) -> SearchResult:
        route, metric, grid = scorer.route, self.metric, explored.grid
        layout = route.source.layout
        (coef, intercept), distance_left = scorer.core.refit(
            np.array(choice[:3]).T, self.per_target
        )
        training = deferred_training_losses(scorer, grid)
        per_target = self.per_target

        def scores(losses: Floats) -> Any:
            return metric.score(losses if per_target else losses[..., 0])

        if per_target:
            best = Best(choice.l2, choice.rate, _counts(choice.steps), scores(choice.loss))
        else:
            steps = choice.steps.item()
            best = Best(
                choice.l2.item(),
                choice.rate.item(),
                int(steps) if steps < math.inf else math.inf,
                float(scores(choice.loss)),
            )
        context = Context(
            layout=layout,
            total_weight=route.source.weight,
            intercept=route.intercept.name.lower(),
            from_zero=scorer.from_zero,
            given=tuple(
                name
                for name, axis in zip(("l2", "learning_rate", "steps"), self.axes, strict=False)
                if axis is not None
            ),
            max_steps=self.axes.max_steps,
            best_limit=choice.limit,
            converged_score=None if converged is None else metric.score(converged),
            distance_left=distance_left,
            cut_short=explored.cut_short,
        )
        return SearchResult(
            scores(explored.losses.mean),
            scores(explored.losses.folds),
            grid.l2,
            grid.rates,
            _counts(grid.steps),
            grid.limits,
            best,
            *layout.shaped(route.lift(coef), intercept),
            metric.name,
            metric.greater_is_better,
            context,
            None if training is None else lambda: scores(training()),
        )


def _counts(steps: Floats) -> Any:
    """Integers where they fit."""
    return steps.astype(np.int64) if steps[steps.argmax()] < 2**63 else steps


def read_job(
    *,
    l2: Any,
    learning_rate: Any,
    steps: Any,
    max_steps: Any,
    refine: bool | None,
    tolerance: float | None,
    metric: Any,
    greater_is_better: bool | None,
    per_target: bool,
    progress: bool,
) -> Job:
    axes = Axes(
        read_axis(l2, "l2"), read_axis(learning_rate, "learning_rate"), read_axis(steps, "steps")
    )
    require_small_grid(*[len(axis) for axis in axes[:3] if axis is not None])
    if max_steps is not None:
        if steps is not None:
            raise ValueError("max_steps caps a tuned step count, but steps is given; leave one out")
        if not isinstance(max_steps, numbers.Real) or isinstance(max_steps, bool):
            raise TypeError(f"max_steps is {max_steps!r}; give a whole number")
        if not (max_steps == math.inf or (float(max_steps) >= 1 and max_steps % 1 == 0)):
            raise ValueError(f"max_steps is {max_steps}; give a whole number of 1 or more")
        axes = axes._replace(max_steps=float(read_values(max_steps, "steps")))
    if tolerance is None:
        tolerance = 1e-3 if steps is None else 1e-9
    elif not isinstance(tolerance, numbers.Number):
        raise TypeError(f"tolerance is {tolerance!r}; give a number")
    if not 0 <= tolerance < math.inf:
        raise ValueError(f"tolerance is {tolerance}; give a finite number of zero or more")
    return Job(
        axes,
        read_metric(metric, greater_is_better),
        read_flag(per_target, "per_target"),
        l2 is None if refine is None else read_flag(refine, "refine"),
        float(tolerance),
        read_flag(progress, "progress"),
    )
