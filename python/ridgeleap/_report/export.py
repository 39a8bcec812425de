"""A result in other tools' terms."""

import math
from functools import partial
from typing import Any

import numpy as np

from ridgeleap import _core
from ridgeleap._base.types import Floats
from ridgeleap._inputs.optimizers import Optimizer
from ridgeleap._report.record import SearchRecord, grid_shape, rates_and_limits

# A loop with this fraction of the way still to go is as converged as Ridge's own solvers leave it.
_CONVERGED_FOR_RIDGE = 1e-6
# A count that stands for steps=inf leaves this fraction, which is the accuracy promised of coef.
_CONVERGED_FOR_TORCH = 1e-9
# Such counts are tried a quarter of an octave apart, up to the largest that a float holds.
_COUNTS_TRIED = np.unique(np.ceil(2 ** np.arange(0, 1000, 0.25)))
# With momentum a mode's error oscillates, so it is sampled at this many eigenvalues.
_EIGENVALUES_TRIED = 32


def to_frame(record: SearchRecord) -> Any:
    import pandas as pd

    shape = grid_shape(record)
    axes = {
        "momentum": np.reshape(record.momentum, (-1, 1, 1, 1, 1)),
        "l2": record.l2[:, None, None, None],
        "learning_rate": rates_and_limits(record)[0][..., None, None],
        "steps": record.steps[:, None],
    }
    if not record.setup.has_momentum_axis:
        del axes["momentum"]
    frame = pd.DataFrame({name: np.broadcast_to(axes[name], shape).ravel() for name in axes})
    if record.setup.per_target:
        names = pd.Index(record.setup.layout.target_names or range(shape[-1]), tupleize_cols=False)
        frame["target"] = names[np.arange(len(frame)) % len(names)]
    frame["score"] = record.scores.ravel()
    return frame


def to_torch(record: SearchRecord, model: Any) -> dict[str, Any]:
    """MSELoss averages over the K outputs too, and weight decay has no factor of 2."""
    best, setup = record.best, record.setup
    if setup.per_target:
        raise ValueError(
            "one torch optimiser cannot hold a setting per target; search with per_target=False"
        )
    outputs = setup.layout.n_targets
    decay = 2 * best.l2 / outputs
    bias_decay = decay if setup.intercept == "penalised" else 0.0
    shared = {
        "lr": best.learning_rate * outputs,
        "momentum": best.momentum,
        "nesterov": setup.nesterov and best.momentum > 0,  # torch refuses it without momentum
    }
    steps = best.steps if best.steps < math.inf else _converging_steps(record)
    setting = shared | {"weight_decay": decay, "bias_weight_decay": bias_decay, "steps": steps}
    if setup.schedule is not None:
        setting["lr_lambda"] = partial(_rate_multiplier, setup.schedule, steps)
    setting |= _standardization(record)
    if model is None:
        return setting

    shape, has_bias = (outputs, setup.layout.n_features), setup.intercept != "none"
    if tuple(model.weight.shape) != shape or (model.bias is not None) != has_bias:
        raise ValueError(
            f"model does not match the search; give nn.Linear({shape[1]}, {shape[0]}, "
            f"bias={has_bias})"
        )
    parameters = [model.weight, model.bias][: 1 + has_bias]
    for parameter, values in zip(parameters, _start(record), strict=False):
        parameter.detach().copy_(parameter.new_tensor(values))
    groups = [
        {"params": [parameter], **shared, "weight_decay": own}
        for parameter, own in zip(parameters, (decay, bias_decay), strict=False)
    ]
    return setting | {"param_groups": groups}


def _rate_multiplier(schedule: str | Floats, steps: float, step: int) -> float:
    """A scheduler also asks for the step after the last."""
    if not isinstance(schedule, str):
        return float(schedule[min(step, len(schedule) - 1)])
    total = max(int(steps), 1)
    return _core.Schedule.named(schedule).multiplier(step, total) if step < total else 0.0


def _converging_steps(record: SearchRecord) -> int | float:
    """The first count T from which |r_T(μ)| is negligible over all of M's positive spectrum.

    r_T(μ) is the fraction of the way still to go along an eigenvector with eigenvalue μ.
    """
    best, smallest = record.best, record.findings.smallest_eigenvalue
    if smallest is None:  # a pickle of format 1 does not have it
        return math.inf
    if smallest == 0:
        raise ValueError(
            "X is too large on both sides to tell how many steps converge at l2=0; search over "
            "positive l2, or leave steps out"
        )
    optimizer = Optimizer(best.momentum, record.setup.nesterov)
    largest = optimizer.core.stability_bound / record.findings.rate_limit[0]
    if largest == 0:
        return 0
    eigenvalues = np.geomspace(min(smallest, largest), largest, _EIGENVALUES_TRIED)
    left = optimizer.core.factors(eigenvalues, [best.learning_rate], _COUNTS_TRIED)[0][0]
    too_few = np.flatnonzero(np.abs(left).max(axis=1) > _CONVERGED_FOR_TORCH)
    return int(_COUNTS_TRIED[min(too_few.max(initial=-1) + 1, len(_COUNTS_TRIED) - 1)])


def _start(record: SearchRecord) -> list[Any]:
    """The weights (K × D) and intercepts that the loop starts from, on the features that it sees.

    A pickle of format 1 did not keep a non-zero start, and gives nothing.
    """
    setup = record.setup
    if setup.start is None:
        return [0.0, 0.0] if setup.from_zero else []
    intercepts, weights = setup.start[:, 0], setup.start[:, 1:]
    if setup.standardization is None:
        return [weights, intercepts]
    mean, scale = setup.standardization
    return [weights * scale, intercepts + weights @ mean]


def _standardization(record: SearchRecord) -> dict[str, Any]:
    if record.setup.standardization is None:
        return {}
    return {"feature_mean": record.feature_mean, "feature_scale": record.feature_scale}


def to_textbook(record: SearchRecord) -> dict[str, Any]:
    best = record.best
    if np.any(best.momentum) or record.setup.schedule is not None:
        raise ValueError(
            "the textbook loop has no momentum and no schedule, and the best setting uses "
            f"{'momentum' if np.any(best.momentum) else 'a schedule'}; use to_torch, or search "
            "without them"
        )
    return {
        "alpha": 2 * best.learning_rate,
        "lambda": best.l2 * record.setup.total_weight,
        "steps": best.steps,
        **_standardization(record),
    }


def to_sklearn(record: SearchRecord) -> dict[str, Any]:
    best, setup, findings = record.best, record.setup, record.findings
    if setup.intercept == "penalised":
        raise ValueError("Ridge cannot penalise the intercept; search without penalize_intercept")
    if findings.singular and np.any((best.l2 == 0) & (best.steps != 0)):
        raise ValueError(
            "the best l2 is 0 and X's columns are dependent, so Ridge would converge to another "
            "of the solutions; search over positive l2 with steps=np.inf"
        )
    if (early := findings.distance_left > _CONVERGED_FOR_RIDGE).any():
        raise ValueError(
            f"the best setting stops after {int(np.ravel(best.steps)[early].min())} steps, before "
            "it has converged, and Ridge cannot stop early; search with steps=np.inf and no "
            "schedule, or use ridgeleap.sklearn.GDRidge"
        )
    return {"alpha": best.l2 * setup.total_weight, "fit_intercept": setup.intercept == "free"}
