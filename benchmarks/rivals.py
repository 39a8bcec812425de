"""The same jobs in vectorised NumPy, and the literal loop."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from problems import Array, Axes, Holdout


def loop(X: Any, y: Array, l2: float, rate: float, steps: int) -> tuple[Array, float]:
    w, b = np.zeros(X.shape[1]), 0.0
    for _ in range(steps):
        residual = X @ w + b - y
        w = w - 2 * rate * (X.T @ residual / len(y) + l2 * w)
        b = b - 2 * rate * residual.mean()
    return w, b


class Gram:
    """AᵀA/N, AᵀY/N and the mean of Y², for A = [X 1]."""

    def __init__(self, X: Any, y: Array) -> None:
        X, Y = np.asarray(X, dtype=float), y.reshape(len(y), -1)
        n, d = X.shape
        sums = np.vstack([np.ones(n), Y.T]) @ X / n
        self.matrix = np.ones((d + 1, d + 1))
        self.matrix[:d, :d] = X.T @ X / n
        self.matrix[d, :d] = self.matrix[:d, d] = sums[0]
        self.pull = np.vstack([sums[1:].T, Y.mean(axis=0)])
        self.square = np.einsum("nk,nk->", Y, Y) / Y.size

    def penalised(self, l2: float) -> Array:
        matrix = self.matrix.copy()
        np.einsum("ii->i", matrix)[:-1] += l2
        return matrix

    def spectra(self, penalties: Array, centred: bool = False) -> Iterator[tuple[Array, Array]]:
        """Centred features leave the intercept apart, so one decomposition serves every l2."""
        if not centred:
            yield from (np.linalg.eigh(self.penalised(l2)) for l2 in penalties)
            return
        values, vectors = np.linalg.eigh(self.matrix[:-1, :-1])
        vectors = np.pad(vectors, (0, 1))
        vectors[-1, -1] = 1
        yield from ((np.append(values + l2, 1), vectors) for l2 in penalties)


def progress(mu: Array, rates: Array, steps: Array) -> Array:
    """1 − (1 − 2ημ)^T with a row per rate and step count, accurate for tiny ημ."""
    x = 2 * np.multiply.outer(rates, mu)
    exponents = np.einsum("rd,t->rtd", np.log1p(-np.minimum(x, 2 - x)), steps)
    found = np.expm1(exponents.clip(-50, None, out=exponents), out=exponents)
    np.negative(found, out=found)
    rate, mode = np.nonzero(x > 1)
    found[rate, :, mode] += 2 * (steps % 2) * (1 - found[rate, :, mode])
    return np.reshape(found, (-1, len(mu)))


def grid(data: Holdout, axes: Axes, centred: bool = False) -> Array:
    """Mean squared errors as quadratic forms, in which all targets share one product."""
    if data.X.shape[1] > len(data.X):
        data = _in_row_space(data)
    train, test = Gram(*data[:2]), Gram(*data[2:])
    scores, known = [], None
    for mu, vectors in train.spectra(axes.l2, centred):
        if vectors is not known:
            known, pull = vectors, vectors.T @ train.pull
            quadratic = (vectors.T @ test.matrix @ vectors) * (pull @ pull.T) / pull.shape[1]
            linear = 2 * (pull * (vectors.T @ test.pull)).mean(axis=1)
        made = progress(mu, axes.learning_rate, axes.steps)
        inner = made @ (quadratic / np.outer(mu, mu))
        scores.append(np.einsum("cd,cd->c", inner, made) - made @ (linear / mu) + test.square)
    return np.reshape(scores, [len(axis) for axis in axes])


def _in_row_space(data: Holdout) -> Holdout:
    factor = np.linalg.cholesky(data.X @ data.X.T)
    return Holdout(factor, data.y, np.linalg.solve(factor, data.X @ data.X_val.T).T, data.y_val)


def weights(mu: Array, vectors: Array, pull: Array, rates: Array, steps: Array) -> Array:
    """A row of parameters per rate and step count, for one target."""
    return np.asarray((progress(mu, rates, steps) * (pull[:, 0] @ vectors / mu)) @ vectors.T)


def absolute_grid(data: Holdout, axes: Axes) -> Array:
    train, scores = Gram(*data[:2]), []
    rows = np.column_stack([data.X_val, np.ones(len(data.X_val))])
    for mu, vectors in train.spectra(axes.l2):
        residuals = weights(mu, vectors, train.pull, axes.learning_rate, axes.steps) @ rows.T
        residuals -= data.y_val
        scores.append(np.abs(residuals, out=residuals).mean(axis=1))
    return np.reshape(scores, [len(axis) for axis in axes])


def ill_conditioned_grid(data: Holdout, axes: Axes) -> Array:
    """Where cross-products lose the small eigenvalues: QR of the rows, then an SVD per l2."""
    train, test = (
        np.linalg.qr(np.column_stack([X, np.ones(len(X)), y]), mode="r") / np.sqrt(len(X))
        for X, y in (data[:2], data[2:])
    )
    d, scores = data.X.shape[1], []
    for l2 in axes.l2:
        stack = np.vstack([train[:-1, :-1], np.sqrt(l2) * np.eye(d, d + 1)])
        left, values, right = np.linalg.svd(stack, full_matrices=False)
        modes = (train[:-1, -1] @ left[: d + 1] / values)[:, None] * (right @ test[:, :-1].T)
        residuals = progress(values**2, axes.learning_rate, axes.steps) @ modes - test[:, -1]
        scores.append(np.einsum("cd,cd->c", residuals, residuals))
    return np.reshape(scores, [len(axis) for axis in axes])
