"""Checked values of l2, the learning rate, the step count and the start."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ridgeleap import _core
from ridgeleap._base.limits import LONGEST_AXIS
from ridgeleap._base.types import Floats, Intercept
from ridgeleap._inputs.arrays import floats, numeric, read_table, require_same_names
from ridgeleap._inputs.bad_values import require_in_range
from ridgeleap._inputs.dataset import Layout
from ridgeleap._inputs.optimizers import GRADIENT_DESCENT, Optimizer

DEFAULT_RATE_FRACTION = 0.9  # of the stable limit; nearer to it the fastest mode is slow again

# The least and the greatest value, and how to say so.
_RANGES = {
    "l2": (0, 1e250, "penalties from 0 to 1e250"),
    "learning_rate": (1e-290, 1e290, "positive rates, from 1e-290 to 1e290"),
    "steps": (0, math.inf, "whole numbers of zero or more, or np.inf"),
}


_FLAGS = (bool, np.bool_)


class Grid(NamedTuple):
    l2: Floats
    rates: Floats  # a row per l2
    limits: Floats  # of stable rates, per l2
    steps: Floats
    optimizer: Optimizer = GRADIENT_DESCENT

    def core(self) -> tuple[Floats, Floats, Floats, Floats, _core.SpectralFilter]:
        return self.l2, self.rates, self.limits, self.steps, self.optimizer.core

    def settings(self) -> tuple[Floats, Any]:
        """A row of l2, rate and steps for each stable setting, and their mask on the grid."""
        l2, rates, steps, stable = np.broadcast_arrays(
            self.l2[:, None, None],
            self.rates[..., None],
            self.steps,
            (self.rates < self.limits[:, None])[..., None],
        )
        return np.column_stack([l2[stable], rates[stable], steps[stable]]), stable


@dataclass(slots=True)
class Axes:
    """What the user gave. None marks an axis that was left out."""

    l2: Floats | None
    rates: Floats | None
    steps: Floats | None
    max_steps: float = math.inf

    @property
    def follows_ridge_path(self) -> bool:
        """Whether l2 is tuned, and the loop may run as long as the tuner finds useful."""
        if self.l2 is not None:
            return False
        return bool((self.max_steps if self.steps is None else self.steps.min()) == math.inf)


def read_values(value: Any, name: str) -> Floats:
    """Values of one of the three settings, in any shape."""
    least, greatest, wanted = _RANGES[name]
    if isinstance(value, range):
        if len(value[: LONGEST_AXIS + 1]) > LONGEST_AXIS:
            raise ValueError(_too_long(name))
        value = value.start + np.arange(len(value), dtype=float) * value.step
    if value is None or isinstance(value, bool):
        raise TypeError(f"{name} is {value}; give {wanted}")
    given = numeric(value, name)
    if given.size > LONGEST_AXIS:
        raise ValueError(_too_long(name))
    values = given.astype(np.float64)
    # A NaN counts as both the least and the greatest.
    suspects = [values.argmin(), values.argmax()] if values.size else []
    wrong = [place for place in suspects if not least <= values.item(place) <= greatest]
    if name == "steps" and given.dtype.kind == "f":
        wrong += np.flatnonzero(values != np.floor(values))[:1].tolist()
    if wrong:
        raise ValueError(f"{name} has the value {given.item(min(wrong))}; give {wanted}")
    return values


def _too_long(name: str) -> str:
    return (
        f"{name} has more than the limit of {LONGEST_AXIS:,} values; space them geometrically, or "
        f"leave {name} out to have it tuned"
    )


def read_axis(value: Any, name: str) -> Floats:
    values = read_values(value, name)
    if values.size == 0 or values.ndim > 1:
        raise ValueError(
            f"{name} has shape {values.shape}; give a number or a non-empty flat sequence"
        )
    return values if values.ndim else values[None]


def read_settings(l2: Any, learning_rate: Any, steps: Any) -> tuple[Floats, tuple[int, ...]]:
    """The three broadcast together: a table with a row per setting, and their common shape."""
    given = {"l2": l2, "learning_rate": learning_rate, "steps": steps}
    if all(_is_valid_scalar(value, name) for name, value in given.items()):
        return np.array([(l2, learning_rate, steps)], dtype=float), ()
    columns = [read_values(value, name) for name, value in given.items()]
    try:
        shape = np.broadcast(*columns).shape
    except ValueError:
        shapes = ", ".join(str(column.shape) for column in columns)
        raise ValueError(
            f"l2, learning_rate and steps have shapes {shapes}, which do not broadcast"
        ) from None
    if math.prod(shape) > LONGEST_AXIS:
        raise ValueError(
            f"l2, learning_rate and steps broadcast to {shape}, over the limit of {LONGEST_AXIS:,} "
            "settings; ask for fewer at a time"
        )
    table = np.empty((*shape, 3))
    for j, column in enumerate(columns):
        table[..., j] = column
    return table.reshape(-1, 3), shape


def _is_valid_scalar(value: Any, name: str) -> bool:
    """Spares a hot loop the array checks. Whatever fails here gets its error from them."""
    least, greatest, _ = _RANGES[name]
    if not isinstance(value, float) and not (type(value) is int and value < 2**63):
        return False
    return least <= value <= greatest and (name != "steps" or value == math.inf or value % 1 == 0)


def read_intercept(fit_intercept: bool, penalize_intercept: bool) -> Intercept:
    if read_flag(fit_intercept, "fit_intercept"):
        return "penalised" if read_flag(penalize_intercept, "penalize_intercept") else "free"
    if penalize_intercept:
        raise ValueError(
            "penalize_intercept=True needs an intercept; leave out fit_intercept=False"
        )
    return "none"


def read_flag(value: Any, name: str) -> bool:
    if type(value) not in _FLAGS:
        raise TypeError(f"{name} is {value!r}; give True or False")
    return bool(value)


def read_start(initial: Any, layout: Layout, intercept: Intercept) -> Floats | None:
    """A row per target, holding its intercept and then its weights."""
    if initial is None:
        return None
    if not isinstance(initial, tuple | list) or len(initial) != 2:
        raise TypeError("initial must be a pair (coef, intercept)")
    width, targets = layout.n_features, layout.n_targets
    table = read_table(initial[0], "initial's coef")
    if table.labels is not None and set(table.labels) == set(layout.feature_names or ()):
        require_same_names(tuple(table.labels), layout.feature_names, "initial's coef")
    coef, offset = floats(table.values, "initial's coef"), floats(initial[1], "initial's intercept")
    if coef.shape not in {(), (width,), (width, targets)} or offset.shape not in {(), (targets,)}:
        raise ValueError(
            f"initial has shapes {coef.shape} and {offset.shape}; give a coef of shape "
            f"{(width, *layout.target_shape)} and an intercept of shape {layout.target_shape}"
        )
    start = np.empty((targets, width + 1))
    start[:, 0], start[:, 1:] = offset, coef.T
    if not np.abs(start).max() <= _core.LARGEST_VALUE:
        require_in_range(start[:, 1:].T, "initial's coef")
        require_in_range(start[:, :1], "initial's intercept")
    if intercept == "none" and offset.any():
        raise ValueError("initial has an intercept although fit_intercept=False; make it 0")
    return start
