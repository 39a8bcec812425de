"""The optimiser: everything about the loop but l2, the learning rate and the step count."""

import math
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ridgeleap import _core
from ridgeleap._base.types import Floats
from ridgeleap._inputs.arrays import floats

Schedule: TypeAlias = str | Floats | None

SCHEDULE_NAMES = ("cosine", "linear")
# A schedule has no closed form, so every step is taken for every eigenvalue, rate and penalty.
LONGEST_SCHEDULE = 1_000_000
MOST_SCHEDULED_STEPS = 100_000_000  # over all the runs of a named schedule
_MOST_FINITE_STEPS = 1e300
_LOG_NEGLIGIBLE = -46  # of 1e-20
_FEWEST_SETTLING_STEPS = 46  # in which a mode that loses 1/e a step becomes negligible
_SCHEDULE_SETTLING = 4  # times as long, since a decaying rate is high for a quarter of the run
_LARGEST_MULTIPLIER = 1e12  # and its inverse for the peak, which keeps rates within their range


@dataclass(frozen=True, slots=True, eq=False)
class Optimizer:
    """The rule of `torch.optim.SGD`, with a schedule of multipliers for its rate."""

    momentum: float = 0.0
    nesterov: bool = False
    schedule: Schedule = None
    core: _core.SpectralFilter = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "core", self._filter())

    def __reduce__(self) -> tuple[type[Self], tuple[float, bool, Schedule]]:
        return type(self), (self.momentum, self.nesterov, self.schedule)

    def _filter(self) -> _core.SpectralFilter:
        if self.schedule is None:
            if self.momentum == 0:
                return _core.GradientDescent()
            return _core.Momentum(self.momentum, self.nesterov)
        if isinstance(self.schedule, str):
            schedule = _core.Schedule.named(self.schedule)
        else:
            schedule = _core.Schedule.listed(self.schedule)
        return _core.ScheduledDescent(schedule, self.momentum, self.nesterov)

    @property
    def max_steps(self) -> float:
        """The length of a schedule that was given as an array."""
        return len(self.schedule) if isinstance(self.schedule, np.ndarray) else math.inf

    @property
    def longest_run(self) -> float:
        """The most steps that can be evaluated."""
        return _MOST_FINITE_STEPS if self.converges else min(self.max_steps, LONGEST_SCHEDULE)

    @property
    def converges(self) -> bool:
        """Whether the loop can run for ever, so that ``steps=np.inf`` has a meaning."""
        return self.schedule is None

    @property
    def oscillates(self) -> bool:
        """Whether error curves may ripple from one step count to the next."""
        return self.core.oscillates

    @property
    def monotone_from(self) -> float:
        """A step count beyond which the training loss of a stable run no longer rises.

        The modes that oscillate lose a factor of the momentum in each step, as squares, and this
        waits until they are far below rounding.
        """
        if isinstance(self.schedule, np.ndarray):
            return self.max_steps if self.oscillates else 0
        settling = math.ceil(_LOG_NEGLIGIBLE / math.log(self.momentum)) if self.oscillates else 0
        # Under a falling rate they oscillate for only part of the run, and without momentum the
        # first steps still overshoot by amounts that depend on the run's length.
        if self.schedule is None:
            return settling
        return _SCHEDULE_SETTLING * max(settling, _FEWEST_SETTLING_STEPS)

    def rate_limits(self, largest_eigenvalues: Floats) -> Floats:
        """The loop is stable for the rates below these. Where M is zero, that is all."""
        return self.core.rate_limits(largest_eigenvalues)

    def require_steps(self, steps: ArrayLike) -> None:
        """Refuses step counts that the schedule does not have, or that would take too long."""
        if self.schedule is None:
            return
        counts = np.asarray(steps, dtype=float)
        most = counts.max(initial=0)
        if not isinstance(self.schedule, str):
            if most > self.max_steps:
                raise ValueError(
                    f"schedule has {self.max_steps:,} multipliers, too few for {most:,.0f} steps; "
                    "give one for each step, or ask for fewer steps"
                )
        elif most == math.inf:
            raise ValueError(
                f'schedule="{self.schedule}" decays to the end of its run, so it needs one; give '
                "finite steps or max_steps"
            )
        elif most > LONGEST_SCHEDULE:
            raise ValueError(
                f'schedule="{self.schedule}" is evaluated step by step, and {most:,.0f} steps are '
                f"over the limit of {LONGEST_SCHEDULE:,}; lower steps or max_steps"
            )
        elif (total := np.unique(counts).sum()) > MOST_SCHEDULED_STEPS:
            raise ValueError(
                f'schedule="{self.schedule}" makes each step count a run of its own, and together '
                f"they take {total:,.0f} steps, over the limit of {MOST_SCHEDULED_STEPS:,}; space "
                "the steps geometrically"
            )


GRADIENT_DESCENT = Optimizer()


def read_optimizers(momentum: Any, nesterov: Any, schedule: Any) -> tuple[Optimizer, ...]:
    """One optimiser for each momentum, which may be a number or a sequence."""
    if nesterov is False and schedule is None and type(momentum) in (int, float) and momentum == 0:
        return (GRADIENT_DESCENT,)
    if not isinstance(nesterov, bool | np.bool_):
        raise TypeError(f"nesterov is {nesterov!r}; give True or False")
    checked = _read_schedule(schedule)
    return tuple(Optimizer(value, bool(nesterov), checked) for value in _read_momenta(momentum))


def read_optimizer(momentum: Any, nesterov: Any, schedule: Any) -> Optimizer:
    """Where there is no axis for several momenta."""
    optimizers = read_optimizers(momentum, nesterov, schedule)
    if optimizers[0] is not GRADIENT_DESCENT and np.ndim(momentum):
        raise ValueError("momentum must be one number here; only a search takes a sequence")
    return optimizers[0]


def _read_momenta(momentum: Any) -> list[float]:
    wanted = "give a number from 0 up to but not including 1"
    if momentum is None or isinstance(momentum, bool | np.bool_):
        raise TypeError(f"momentum is {momentum}; {wanted}")
    values = floats(momentum, "momentum")
    if values.size == 0 or values.ndim > 1:
        raise ValueError(
            f"momentum has shape {values.shape}; give a number or a non-empty flat sequence"
        )
    momenta: list[float] = values.ravel().tolist()
    for value in momenta:
        if not 0 <= value < 1:
            raise ValueError(f"momentum has the value {value}; {wanted}")
    return momenta


def _read_schedule(schedule: Any) -> Schedule:
    wanted = 'give "cosine", "linear" or an array with a multiplier of the rate for each step'
    if schedule is None:
        return None
    if isinstance(schedule, str):
        if schedule not in SCHEDULE_NAMES:
            raise ValueError(f"schedule is {schedule!r}; {wanted}")
        return schedule
    if not hasattr(schedule, "__len__"):
        raise TypeError(f"schedule is of type {type(schedule).__name__}; {wanted}")
    if getattr(schedule, "ndim", 1) == 1 and len(schedule) > LONGEST_SCHEDULE:
        raise ValueError(
            f"schedule is evaluated step by step, and its {len(schedule):,} multipliers are over "
            f"the limit of {LONGEST_SCHEDULE:,}; shorten it"
        )
    multipliers = floats(schedule, "schedule").copy()
    if multipliers.size == 0 or multipliers.ndim != 1:
        raise ValueError(f"schedule has shape {multipliers.shape}; {wanted}")
    fine = (multipliers >= 0) & (multipliers <= _LARGEST_MULTIPLIER)
    if not fine.all():
        step = fine.argmin()
        raise ValueError(
            f"schedule has the value {multipliers[step]} at step {step}; give multipliers from 0 "
            f"to {_LARGEST_MULTIPLIER:g}"
        )
    if (peak := multipliers.max()) < 1 / _LARGEST_MULTIPLIER:
        raise ValueError(
            f"schedule's largest multiplier is {peak:g}, so the loop would not move; let it peak "
            "near 1, and put the scale in learning_rate"
        )
    multipliers.flags.writeable = False
    return multipliers
