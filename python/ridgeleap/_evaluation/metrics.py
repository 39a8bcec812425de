"""Metrics, each a score for the user and a loss, of which less is better, for the search."""

import inspect
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgeleap._base.types import Floats, Indices
from ridgeleap._inputs.axes import read_flag
from ridgeleap._inputs.dataset import Dataset

# Values whose deviation is at most this, relative to their mean, differ by rounding alone.
_CONSTANT_DEVIATION = 8 * np.finfo(float).eps


class TargetScales(NamedTuple):
    variances: Floats
    constants: Floats  # each target's value, where its variance is zero


class HeldOutTargets(NamedTuple):
    targets: Floats
    weights: Floats | None

    @staticmethod
    def of(data: Dataset, rows: Indices) -> "HeldOutTargets":
        weights = None if data.weights is None else data.weights[rows]
        return HeldOutTargets(data.target_values(rows), weights)


@dataclass(slots=True)
class Metric:
    """Folds are averaged in raw terms: the core's loss, or the callable's.

    A named metric's loss is 0 for perfect predictions. Where greater is better, it is 1 − score.
    """

    name: str
    greater_is_better: bool = False
    core_loss: str | None = None  # the core's name for the raw loss; None if it needs predictions
    is_linear: bool = True  # so that targets can be averaged in raw terms too
    function: Callable[..., Any] | None = None  # the user's
    # The raw loss of each setting and target, from predictions that are settings × K × rows.
    batched: Callable[[HeldOutTargets, Floats], Floats] | None = None

    counts_rows: bool = False  # so that it is piecewise constant, and settings often tie
    in_units_of_y: bool = False  # so that its mean over targets depends on their units
    label: str | None = None  # on plots, if not the name

    @property
    def needs_rows(self) -> bool:
        return self.core_loss not in ("squared", "correlation")

    @property
    def pools_rows(self) -> bool:
        """Whether leave-one-out must pool the predictions of all rows to compute it."""
        return self.function is not None or self.batched is not None

    @property
    def couples_targets(self) -> bool:
        """Whether it is one number for all targets, which cannot be scored apart."""
        return self.core_loss in ("wrong class", "wrong sign")

    def require_targets(self, data: Dataset) -> None:
        """An accuracy has a meaning only for indicators of classes."""
        if not self.couples_targets:
            return
        y = data.targets
        one_class = self.core_loss == "wrong class" and y.shape[1] > 1
        positive = y == 1
        if not (positive | (y == -1)).all() or (one_class and (positive.sum(axis=1) != 1).any()):
            raise ValueError(
                f"metric={self.name!r} needs y to hold indicators of +1 and -1"
                f"{', with one +1 in each row' if one_class else ''}; for class labels use "
                "ridgeleap.sklearn.GDRidgeClassifierCV"
            )

    def divisors(self, scales: Callable[[], TargetScales], strict: bool = True) -> Floats | None:
        """R² divides by each target's variance, or by its square if it is constant."""
        if self is not _R2:
            return None
        variances, constants = scales()
        if variances.all():
            return variances
        if strict and not variances.any():
            raise ValueError(
                'metric="r2" is undefined, as y is constant on the held-out rows; use "mse"'
            )
        squares = constants**2
        return np.where(variances > 0, variances, np.where(squares > 0, squares, 1))

    def loss(self, raw: Floats, divisors: Floats | None) -> Floats:
        if self is _RMSE:
            return np.sqrt(raw)
        return raw if divisors is None else raw / divisors

    def score(self, loss: Any) -> Any:
        if not self.greater_is_better:
            return loss
        return 1 - loss if self.function is None else -loss

    def of_predictions(
        self, truth: HeldOutTargets, predictions: Floats, targets: Indices
    ) -> Floats:
        """The raw loss, settings × `targets`, of predictions that are settings × K × rows."""
        if len(predictions) == 0:
            return np.empty((0, len(targets)))
        if self.batched is not None:
            losses = self.batched(truth, predictions)[:, targets]
            return np.where(np.isnan(losses), np.inf, losses)
        return np.column_stack([self._call(truth, k, predictions[:, k]) for k in targets])

    def _call(self, truth: HeldOutTargets, target: int, predictions: Floats) -> Floats:
        """The callable's loss for each row of `predictions`; the worst where it is undefined."""
        assert self.function is not None
        extra = {}
        if truth.weights is not None:
            _require_takes_weights(self.function)
            extra["sample_weight"] = _frozen(truth.weights)
        targets = _frozen(truth.targets[:, target])
        values = [self.function(targets, row, **extra) for row in predictions]
        if (
            not (isinstance(values[0], numbers.Real) or np.shape(values[0]) == ())
            or values[0] is None
        ):
            raise TypeError(
                f"metric returned {type(values[0]).__name__}; it must return one number"
            )
        losses = np.array(values, dtype=float) * (-1 if self.greater_is_better else 1)
        return np.where(np.isfinite(losses), losses, np.inf)


def _row_weights(truth: HeldOutTargets) -> Floats:
    weights = np.ones(len(truth.targets)) if truth.weights is None else truth.weights
    return weights / float(weights.sum())


def _deviations(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """From the mean along the last axis, and their size, which is infinite for a constant."""
    shift = values[..., weights.argmax(), None]  # so that a constant leaves exact zeros
    centred = values - shift
    mean = (centred @ weights)[..., None]
    centred -= mean
    size = np.sqrt(np.einsum("...i,...i,i->...", centred, centred, weights))
    constant = size <= _CONSTANT_DEVIATION * np.abs(shift + mean)[..., 0]
    return centred, np.where(constant, np.inf, size)


def _correlation_loss(truth: HeldOutTargets, predictions: Floats) -> Floats:
    weights = _row_weights(truth)
    actual, actual_size = _deviations(truth.targets.T, weights)
    predicted, predicted_size = _deviations(predictions, weights)
    covariance = np.einsum("ski,ki->sk", predicted, actual * weights)
    losses: Floats = 1 - np.clip(covariance / predicted_size / actual_size, -1, 1)
    return losses


def _error_rate(truth: HeldOutTargets, wrong: NDArray[np.bool_]) -> Floats:
    """The same for each target."""
    rates = wrong.mean(axis=1) if truth.weights is None else wrong @ _row_weights(truth)
    return np.broadcast_to(rates[:, None], (len(wrong), truth.targets.shape[1]))


def _wrong_sign_rate(truth: HeldOutTargets, predictions: Floats) -> Floats:
    return _error_rate(truth, ((predictions > 0) != (truth.targets.T > 0)).any(axis=1))


def _wrong_class_rate(truth: HeldOutTargets, predictions: Floats) -> Floats:
    if predictions.shape[1] == 1:
        return _wrong_sign_rate(truth, predictions)
    return _error_rate(truth, predictions.argmax(axis=1) != truth.targets.argmax(axis=1))


_RMSE = Metric("rmse", core_loss="squared", is_linear=False, in_units_of_y=True, label="RMSE")
_R2 = Metric("r2", greater_is_better=True, core_loss="squared", is_linear=False, label="R²")
NAMED_METRICS = {
    metric.name: metric
    for metric in (
        Metric("mse", core_loss="squared", in_units_of_y=True, label="MSE"),
        _RMSE,
        _R2,
        Metric("mae", core_loss="absolute", in_units_of_y=True, label="MAE"),
        Metric("pearson", True, "correlation", batched=_correlation_loss, label="Pearson's r"),
        Metric("accuracy", True, "wrong class", batched=_wrong_class_rate, counts_rows=True),
        Metric("subset_accuracy", True, "wrong sign", batched=_wrong_sign_rate, counts_rows=True),
    )
}
_WANTED = (
    "give " + ", ".join(f'"{name}"' for name in NAMED_METRICS) + " or a callable (y_true, y_pred)"
)


def _frozen(values: Floats) -> Floats:
    view = values.view()
    view.flags.writeable = False
    return view


def _require_takes_weights(function: Callable[..., Any]) -> None:
    try:
        inspect.signature(function).bind(None, None, sample_weight=None)
    except TypeError:
        raise TypeError(
            "metric must take sample_weight=, since the rows it scores have weights"
        ) from None


def _require_takes_predictions(function: Callable[..., Any]) -> None:
    """A scikit-learn scorer takes (estimator, X, y), and there is no estimator for each setting."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # a built-in may not say what it takes
        return
    if next(iter(signature.parameters), None) == "estimator":
        raise TypeError(
            f"metric is {function!r}, a scorer that takes an estimator; {_WANTED}, such as the "
            "function that make_scorer was given, with greater_is_better=True or False"
        )


def read_metric(metric: Any, greater_is_better: bool | None) -> Metric:
    if callable(metric):
        _require_takes_predictions(metric)
        if greater_is_better is None:
            raise ValueError("a callable metric needs greater_is_better=True or False")
        return Metric(
            getattr(metric, "__name__", "score"),
            read_flag(greater_is_better, "greater_is_better"),
            function=metric,
        )
    if not isinstance(metric, str) or metric not in NAMED_METRICS:
        error = ValueError if isinstance(metric, str) else TypeError
        raise error(f"metric is {metric!r}; {_WANTED}")
    if greater_is_better not in (None, NAMED_METRICS[metric].greater_is_better):
        raise ValueError(
            f"greater_is_better={greater_is_better} contradicts metric={metric!r}; leave it out"
        )
    return NAMED_METRICS[metric]
