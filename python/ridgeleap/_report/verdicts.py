"""How the best setting compares with running to convergence, and what to do about it."""

import math

import numpy as np

from ridgeleap._evaluation.metrics import NAMED_METRICS
from ridgeleap._report.record import SearchRecord

# A smaller gain, as a fraction of the loss, is within the default tolerance of the choice.
LEAST_GAIN = 5e-4

# A cap on the steps that raises the loss by this fraction, beyond the tolerance, deserves a word.
_COSTLY = 0.02
# Full-batch steps beyond this many would take hours even on small data.
_TOO_MANY_STEPS = 10**7


def format_steps(steps: float) -> str:
    return "inf" if steps == math.inf else f"{int(steps):_}"


def gain_over_converging(record: SearchRecord) -> tuple[float, float]:
    """By how much the lowest loss beats the best converged one: in the score, and as a fraction.

    The fraction is of the converged loss, or for a callable, of its score's size.
    """
    findings = record.findings
    if findings.converged_score is None:
        return 0.0, 0.0
    lowest = record.best.score if findings.lowest_score is None else findings.lowest_score
    outputs = len(findings.converged_score)
    ours, theirs = (
        float(np.add.reduce(scores, None)) / outputs
        for scores in (lowest, findings.converged_score)
    )
    return _gain(record, ours, theirs)


def falls_short(record: SearchRecord, score: float) -> bool:
    """Whether a score is too far behind the best for their step counts to be compared."""
    fraction = _gain(record, float(np.mean(record.best.score)), score)[1]
    return fraction > _COSTLY + record.setup.tolerance


def _gain(record: SearchRecord, ours: float, theirs: float) -> tuple[float, float]:
    perfect_at_one = record.greater_is_better and record.metric in NAMED_METRICS
    size = 1 - theirs if perfect_at_one else abs(theirs)
    gain = ours - theirs if record.greater_is_better else theirs - ours
    return gain, gain / size if 0 < size < math.inf else 0.0


def budget_cost(record: SearchRecord) -> float:
    """The fraction that a cap on tuned steps adds to the loss, or 0 if it is not worth a word."""
    setup = record.setup
    if "steps" in setup.given or min(setup.max_steps, _schedule_length(record)) == math.inf:
        return 0.0
    cost = -gain_over_converging(record)[1]
    return cost if cost > _COSTLY + setup.tolerance else 0.0


def absurd_steps(record: SearchRecord) -> float:
    """The longest finite run that was chosen, or 0 if someone might run it."""
    counts = (
        np.ravel(record.best.steps).tolist() if record.setup.per_target else [record.best.steps]
    )
    return float(max((count for count in counts if _TOO_MANY_STEPS < count < math.inf), default=0))


def budget_note(record: SearchRecord) -> str | None:
    if not (cost := budget_cost(record)):
        return None
    assert record.findings.converged_score is not None
    length = _schedule_length(record)
    if record.setup.max_steps < length:
        cap, lift = f"max_steps={format_steps(record.setup.max_steps)}", "raise max_steps"
    else:
        cap, lift = f"the schedule's end at {format_steps(length)} steps", "lengthen the schedule"
    converged = f"{record.metric} {record.findings.converged_score.mean():.6g}"
    return f"{cap} costs {cost:.1%} against converging ({converged}). {_remedy(record, lift)}"


def absurd_steps_note(record: SearchRecord) -> str | None:
    if not (steps := absurd_steps(record)):
        return None
    remedy = _remedy(record, "set max_steps")
    return f"{steps:.2g} steps is more than anyone would run, though coef is exact. {remedy}"


def _schedule_length(record: SearchRecord) -> float:
    schedule = record.setup.schedule
    return len(schedule) if isinstance(schedule, np.ndarray) else math.inf


def _remedy(record: SearchRecord, last_resort: str) -> str:
    """For slow convergence: the first of standardising and momentum that is not in use."""
    if record.setup.standardization is None and not record.findings.well_scaled:
        return (
            "The features are not on a scale of 1 around 0: standardise X in each fold with "
            f"standardize=True, or {last_resort}."
        )
    if not np.any(record.momentum):
        return f"The features are strongly correlated: try momentum=[0.9, 0.99], or {last_resort}."
    if np.max(record.best.momentum) < np.max(record.momentum):  # a higher one was tried, and lost
        return f"The features are strongly correlated: {last_resort}."
    return f"The features are strongly correlated: raise momentum, or {last_resort}."
