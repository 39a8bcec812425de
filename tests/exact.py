"""The loop's answers in high precision, by repeated squaring and elimination.

Nothing here shares a method with the product: there is no eigendecomposition and no centring.
"""

import decimal
import math

import mpmath
import numpy as np

DIGITS = 300
mpmath.mp.dps = DIGITS
decimal.DefaultContext.prec = decimal.getcontext().prec = DIGITS


def _objects(number):
    convert = np.frompyfunc(number, 1, 1)
    return lambda values: convert(np.asarray(values, dtype=float))


in_mpmath = _objects(mpmath.mpf)
in_decimal = _objects(decimal.Decimal)  # fifteen times as fast, for the fuzzer


def in_long_double(values):
    """Three more digits on x86: enough for large, well-conditioned problems."""
    return np.asarray(values, dtype=np.longdouble)


def _solve(matrix, right):
    rows = np.hstack([matrix, right])
    for j in range(len(rows)):  # positive definite, so no pivoting
        rows[j + 1 :] -= np.outer(rows[j + 1 :, j] / rows[j, j], rows[j])
    solution = rows[:, len(rows) :]
    for j in reversed(range(len(rows))):
        solution[j] /= rows[j, j]
        solution[:j] -= np.outer(rows[:j, j], solution[j])
    return solution


class ExactLoop:
    """θ has a column per target, and the intercept in its last row if there is one."""

    def __init__(
        self,
        X,
        y,
        *,
        sample_weight=None,
        fit_intercept=True,
        penalize_intercept=False,
        initial=None,
        convert=in_mpmath,
    ):
        self.convert, self.fit_intercept = convert, fit_intercept
        A, Y, shares = self._prepared(X, y, sample_weight)
        self.gram, self.pull = (A.T * shares) @ A, (A.T * shares) @ Y
        self.identity = convert(np.eye(len(self.gram)))
        self.penalty = convert(np.diag([1] * X.shape[1] + [penalize_intercept] * fit_intercept))
        start = np.zeros(self.pull.shape)
        if initial is not None:
            start[: X.shape[1]] = np.reshape(initial[0], (X.shape[1], -1))
            start[X.shape[1] :] = initial[1]
        self.start = convert(start)

    def _prepared(self, X, y, sample_weight):
        weights = self.convert(np.ones(len(X)) if sample_weight is None else sample_weight)
        A = np.column_stack([X, np.ones(len(X))]) if self.fit_intercept else X
        return self.convert(A), self.convert(np.reshape(y, (len(X), -1))), weights / weights.sum()

    def thetas(self, l2, rate, steps):
        """One θ for each of `steps`."""
        M = self.gram + self.convert(l2) * self.penalty
        scaled = self.convert(2 * rate)
        doublings = [(self.identity - scaled * M, scaled * self.pull)]
        found = []
        for count in steps:
            theta = self.start
            if count == math.inf:
                # A ridge far below every true eigenvalue keeps the null space at the start.
                faint = self.convert(1e-160) * (np.trace(M) + 1) * self.identity
                theta = theta + _solve(M + faint, self.pull - M @ theta)
            for bit in range(int(count).bit_length() if count < math.inf else 0):
                if bit == len(doublings):
                    power, offset = doublings[-1]
                    doublings.append((power @ power, power @ offset + offset))
                if int(count) >> bit & 1:
                    theta = doublings[bit][0] @ theta + doublings[bit][1]
            found.append(theta)
        return found

    def scores(self, thetas, X, y, sample_weight=None):
        """The MSE of each θ, per target."""
        A, Y, shares = self._prepared(X, y, sample_weight)
        return np.array([shares @ (A @ theta - Y) ** 2 for theta in thetas]).astype(float)


def relative_tolerance(steps, share_of_limit):
    steps = np.asarray(steps, dtype=float)
    return 1e-9 + 1e-13 * np.where(steps == np.inf, 0, np.minimum(steps, 1 / (1 - share_of_limit)))


def score_tolerance(scores, tau, y, sample_weight=None):
    """The accuracy contract, for scores with a row per step count and a column per target."""
    Y = np.reshape(y, (len(y), -1))
    variance = np.average((Y - np.average(Y, 0, sample_weight)) ** 2, 0, sample_weight)
    square = np.average(Y**2, 0, sample_weight)
    return tau[:, None] * scores + 1e-13 * (variance + np.sqrt(scores * square)) + 1e-26 * square
