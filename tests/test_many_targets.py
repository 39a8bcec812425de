"""Many targets take short cuts, which must score as each target does alone."""

import numpy as np
import pytest
import reference
import ridgeleap as rl
from exact import relative_tolerance, score_tolerance
from helpers import INTERCEPTS, correlated, halves
from numpy.testing import assert_allclose
from scipy.linalg import hadamard
from sklearn.decomposition import PCA

TARGETS = 90


def ordinary():
    return correlated(48, 4, targets=TARGETS)


def noise_free():
    X, Y = correlated(48, 4, targets=TARGETS, noise=0)
    return X, Y + 1e4


def equal_variances():
    return hadamard(16)[np.arange(48) % 16, 1:5] * 1.0, ordinary()[1]


def nearly_equal_variances():
    X, Y = equal_variances()
    X[32:] += ordinary()[0][32:]
    return X * (1 + 1e-10 * np.arange(4)), Y


def dependent():
    X, Y = ordinary()
    return np.column_stack([X, np.eye(2)[np.arange(48) % 2]]), Y


def far_apart():
    X, Y = ordinary()
    return X * [1e60, 1, 1e-3, 1e-60], Y * 1e-90


@pytest.mark.parametrize("steps", [[np.inf], [1, 30, 10**4, np.inf]])
@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize("options", INTERCEPTS)
@pytest.mark.parametrize(
    "make", [ordinary, noise_free, equal_variances, nearly_equal_variances, dependent, far_apart]
)
def test_scores_are_those_of_each_target_alone(make, options, warm, steps):
    (X, Y), (X_val, Y_val) = halves(*make())
    problem = rl.Problem(X, Y, **options)
    rate = 0.5 * problem.max_learning_rate(1)
    grid = {"l2": [0, *np.geomspace(1e-6, 1, 7)], "learning_rate": rate, "steps": steps}
    coef = (
        warm
        * np.random.default_rng(0).random((X.shape[1], TARGETS))
        * Y.std()
        / X.std(axis=0)[:, None]
    )

    def scores(targets, **more):
        validation = X_val, Y_val[:, targets]
        start = coef[:, targets], 0
        return rl.search(
            X, Y[:, targets], validation=validation, initial=start, **grid, **options, **more
        ).scores[:, 0]

    alone = np.stack([scores(k) for k in range(TARGETS)], axis=-1)
    allowed = score_tolerance(alone, relative_tolerance(steps, 0.5), Y_val)
    assert np.all(np.abs(scores(slice(None), per_target=True) - alone) <= allowed)
    assert np.all(np.abs(scores(slice(None)) - alone.mean(axis=-1)) <= allowed.mean(axis=-1))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("width", [20, 100])
def test_whitened_features_whose_variances_tie_to_rounding(width, seed):
    X, Y = correlated(400, width, targets=TARGETS, seed=seed)
    X = PCA(whiten=True).fit_transform(X)
    test, l2 = (X, Y + np.random.default_rng(1).normal(size=Y.shape)), np.geomspace(1e-3, 100, 12)
    found = rl.search(X, Y, validation=test, l2=l2, steps=np.inf, per_target=True).scores
    assert_allclose(found, reference.grid_scores((X, Y), test, l2, [1], [np.inf]), rtol=1e-10)
