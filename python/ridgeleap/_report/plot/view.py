"""One output of a result, with every axis present, as the panels read it."""

import math
from typing import Any

import numpy as np

from ridgeleap._base.types import Floats
from ridgeleap._evaluation.metrics import NAMED_METRICS
from ridgeleap._report.record import SearchRecord, best_of, grid_shape, rates_and_limits

BEST_MARKER: dict[str, Any] = {
    "marker": "*",
    "markersize": 14,
    "color": "crimson",
    "markeredgecolor": "white",
    "linestyle": "",
    "zorder": 5,
    "clip_on": False,
}


class View:
    """`scores` is momenta × l2 × rates × steps, with NaN for an unstable rate."""

    def __init__(self, record: SearchRecord, output: int) -> None:
        self.record, self.output, self.best = record, output, best_of(record, output)
        self.momenta, self.steps = np.ravel(record.momentum), record.steps.astype(float)
        self.rates, self.limits = rates_and_limits(record)
        self.stable = self.rates < self.limits
        self.scores = self.of_output(record.scores)
        self.sign = -1 if record.greater_is_better else 1  # turns a score into a loss
        named = NAMED_METRICS.get(record.metric)
        self.metric = (named and named.label) or record.metric
        self.nearest = self._nearest_curve()

    def of_output(self, scores: Floats) -> Floats:
        own = scores.reshape(grid_shape(self.record))[..., self.output]
        return np.where(np.isfinite(own), own, np.nan)

    def losses(self) -> Floats:
        """For finding the best: less is better, and an unstable rate gets infinity."""
        return np.where(np.isnan(self.scores), np.inf, self.sign * self.scores)

    def fold_scores(self) -> Floats:
        return self.record.fold_scores.reshape(-1, *grid_shape(self.record))[..., self.output]

    def given_rates(self) -> bool:
        return "learning_rate" in self.record.setup.given

    def _nearest_curve(self) -> tuple[int, int, int]:
        """The grid's stable momentum, l2 and rate that lie nearest to the best setting's."""
        momentum = int(np.abs(self.momenta - self.best.momentum).argmin())
        stable = self.stable[momentum]
        row = _nearest(self.record.l2, self.best.l2, stable.any(axis=1))
        rates = self.rates[momentum, row]
        return momentum, row, _nearest(rates, self.best.learning_rate, stable[row])


def _nearest(values: Floats, wanted: float, allowed: Any) -> int:
    """On a logarithmic scale."""
    tiny = np.finfo(float).tiny
    distances = np.abs(np.log(values + tiny) - math.log(wanted + tiny))
    return int(np.where(allowed, distances, np.inf).argmin())


def steps_label(steps: float) -> str:
    text = "∞" if steps == math.inf else f"{steps:,.0f}" if steps < 1e7 else f"{steps:.3g}"
    return f"{text} step{'s' * int(steps != 1)}"
