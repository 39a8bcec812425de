"""Seeded data and grids."""

from typing import Any, NamedTuple

import numpy as np
import ridgeleap as rl
import scipy.sparse as sp
from numpy.typing import NDArray

Array = NDArray[Any]


class Holdout(NamedTuple):
    X: Any
    y: Array
    X_val: Any
    y_val: Array


class Axes(NamedTuple):
    l2: Array
    learning_rate: Array
    steps: Array


def dense(n: int, d: int, targets: int = 0) -> tuple[Array, Array]:
    """Uncentred features of unequal variance, each correlated with its neighbour."""
    rng = np.random.default_rng([n, d])
    X = rng.standard_normal((n, d))
    X[:, 1:] += 0.6 * X[:, :-1]
    X += rng.uniform(-0.5, 0.5, d)
    X *= rng.permutation(np.geomspace(1, 0.1, d)) / np.sqrt(d)
    shape = (targets,) if targets else ()
    return X, X @ rng.standard_normal((d, *shape)) + 2 + 0.3 * rng.standard_normal((n, *shape))


def text(n: int, d: int, words: int = 50) -> tuple[Any, Array]:
    """Sparse rows of about unit length, in which a word's frequency falls as 1/rank."""
    rng = np.random.default_rng([n, d])
    ranks = (d ** rng.random(n * words)).astype(np.int32)
    values = np.log1p(ranks) / (np.log(d) * np.sqrt(words / 3))
    X = sp.csr_array((values, (np.arange(n).repeat(words), ranks - 1)), shape=(n, d))
    return X, X @ rng.standard_normal(d) + 1 + 0.5 * rng.standard_normal(n)


def held_out(X: Any, y: Array) -> Holdout:
    cut = len(y) * 4 // 5
    return Holdout(X[:cut], y[:cut], X[cut:], y[cut:])


def axes_for(
    data: Holdout, penalties: int, rates: int, steps: int, most_steps: float = 1e5
) -> Axes:
    l2 = np.geomspace(1e-6, 1e-2, penalties)
    limit = rl.Problem(data.X, data.y).max_learning_rate(l2[-1])
    counts = np.ceil(np.geomspace(most_steps, 1, steps))[::-1] + np.arange(steps)
    return Axes(l2, limit * np.geomspace(0.9, 1e-3, rates), counts)


def search(data: Holdout, axes: Axes, **options: Any) -> Array:
    return rl.search(data.X, data.y, validation=data[2:], **axes._asdict(), **options).scores
