"""Whole jobs, called as users call them, each against what they would use instead.

    python benchmarks/jobs.py [GROUP ...]

Where both sides do the same sums, their scores must agree before a time counts. Estimators must
predict new rows as well as the rival does.
"""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import problems
import ridgeleap as rl
import rivals
from measure import Call, Race, print_races
from problems import Array, axes_for, classes, dense, held_out, text
from ridgeleap.sklearn import GDRidgeClassifierCV, GDRidgeCV
from sklearn.linear_model import Ridge, RidgeClassifier, RidgeClassifierCV, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

ALPHAS = np.geomspace(1e-3, 1e4, 32)
L2 = np.geomspace(1e-5, 1, 24)


def _same(label: str, ours: Call, theirs: Call) -> Race:
    np.testing.assert_allclose(np.ravel(ours()), np.ravel(theirs()), rtol=1e-6)
    return label, ours, theirs


def _estimators(label: str, X: Any, y: Array, ours: Any, theirs: Any) -> Race:
    data = held_out(X, y)
    mine, rival = (model.fit(*data[:2]).score(*data[2:]) for model in (ours, theirs))
    assert mine > rival - 0.02, f"{label}: {mine:.3f} on new rows, against {rival:.3f}"
    return label, partial(ours.fit, *data[:2]), partial(theirs.fit, *data[:2])


def defaults() -> Iterator[Race]:
    """We tune three axes on five folds, and scikit-learn tunes alpha alone."""
    scaled = make_pipeline(StandardScaler(), RidgeCV(ALPHAS))
    yield _estimators("raw table, 16,000 × 18", *problems.table(20_000), GDRidgeCV(), scaled)
    for n, d in [(250, 10), (2500, 200), (250, 5000)]:
        label = f"regression, {n * 4 // 5:,} × {d:,}"
        yield _estimators(label, *dense(n, d), GDRidgeCV(), RidgeCV(ALPHAS))
    curves = problems.smooth_curves(250, 2000)
    yield _estimators("spectra, 200 × 2,000", *curves, GDRidgeCV(), RidgeCV(ALPHAS))
    X, Y = dense(5000, 512, 8)
    probes = GDRidgeClassifierCV(), RidgeClassifierCV(ALPHAS)
    yield _estimators("8 classes, 4,000 × 512 float32", X.astype("f"), classes(Y), *probes)
    X, Y = dense(2500, 200, 10)
    grid = GridSearchCV(RidgeClassifier(), {"alpha": ALPHAS[::2]})
    by_accuracy = GDRidgeClassifierCV(metric="accuracy")
    yield _estimators("10 classes by accuracy, 2,000 × 200", X, classes(Y), by_accuracy, grid)
    X, Y = text(10_000, 40_000, targets=12)
    grid = GridSearchCV(RidgeClassifier(), {"alpha": np.geomspace(0.1, 100, 8)})
    yield _estimators(
        "12 classes, sparse 8,000 × 40,000", X, classes(Y), GDRidgeClassifierCV(), grid
    )
    grid = GridSearchCV(make_pipeline(MaxAbsScaler(), Ridge()), {"ridge__alpha": ALPHAS[::4]})
    label = "one-hot with raw columns, 24,000 × 4,002"
    yield _estimators(label, *problems.shops(30_000, 4000), GDRidgeCV(), grid)
    X, y = problems.shops(4000, 800)
    label = "the same as an array, 3,200 × 802"
    yield _estimators(label, X.toarray(), y, GDRidgeCV(), RidgeCV(ALPHAS))


def _converged(X: Any, y: Array, **options: Any) -> Call:
    return lambda: rl.search(X, y, l2=L2, steps=np.inf, **options).scores


def leave_one_out() -> Iterator[Race]:
    X, y = dense(10_000, 250)
    theirs = partial(rivals.leave_one_out, X, y, L2)
    yield _same("converged, 10,000 × 250", _converged(X, y, cv="loo"), theirs)
    words, labels = text(1000, 6000, 15)
    ridge = RidgeCV(L2 * 999, store_cv_results=True)
    yield _same(
        "converged, sparse 1,000 × 6,000",
        _converged(words, labels, cv="loo"),
        lambda: ridge.fit(words, labels).cv_results_.mean(axis=0),
    )
    X, y = dense(1500, 400)
    yield _same(
        "every step to 1,000, 1,500 × 400",
        lambda: rl.search(X, y, cv="loo", l2=1e-4, learning_rate=0.5, steps=range(1001)).scores,
        partial(rivals.leave_one_out_path, X, y, 1e-4, 0.5, 1000),
    )


def _k_fold(label: str, X: Array, y: Array, folds: int, standardize: bool = False) -> Race:
    edges = np.linspace(0, len(y), folds + 1).astype(int)
    return _same(
        label,
        _converged(X, y, cv=KFold(folds), standardize=standardize, per_target=y.ndim == 2),
        partial(rivals.ridge_folds, X, y, edges, L2, standardize=standardize),
    )


def folds() -> Iterator[Race]:
    X, y = dense(60_000, 40)
    yield _same(
        "300 expanding windows, 60,000 × 40",
        _converged(X, y, cv=TimeSeriesSplit(300, test_size=120)),
        partial(rivals.ridge_folds, X, y, np.arange(24_000, 60_001, 120), L2, expanding=True),
    )
    yield _k_fold("80 folds of spectra, 1,600 × 400", *problems.smooth_curves(1600, 400), 80)
    X, y = dense(30_000, 200)
    yield _k_fold("standardised, 30,000 × 200", X * np.geomspace(1, 1e5, 200), y, 5, True)
    X, Y = dense(2500, 250, 1000)
    yield _k_fold("a penalty for each of 1,000 targets, 2,500 × 250", X, Y, 5)
    by_pearson = _converged(X, Y, per_target=True, metric="pearson")
    yield "the same by Pearson's r, against our MSE", by_pearson, _converged(X, Y, per_target=True)


def optimisers() -> Iterator[Race]:
    data = held_out(*dense(5000, 250))
    axes = axes_for(data, 12, 8, 64, 1e4)
    yield _same(
        "momentum, 4,000 × 250",
        partial(problems.search, data, axes, momentum=0.9),
        partial(rivals.grid, data, axes, of=partial(rivals.heavy_ball_factors, 0.9)),
    )
    axes = axes._replace(steps=np.array([50.0, 200, 800, 3200]))
    yield _same(
        "cosine schedule, 4,000 × 250",
        partial(problems.search, data, axes, schedule="cosine"),
        partial(rivals.grid, data, axes, of=rivals.cosine_factors),
    )


def _one_fit(X: Any, y: Any) -> Array:
    return rl.Problem(X, y).weights(1e-3)[0]


def one_fit() -> Iterator[Race]:
    """Against the normal equations, which tune nothing and lose digits on ill-conditioned data."""
    for n, d in [(250, 10), (20_000, 300)]:
        X, y = dense(n, d)
        yield _same(
            f"one converged fit, {n:,} × {d}",
            partial(_one_fit, X, y),
            lambda X=X, y=y: rivals.solve(X, y, 1e-3)[0],  # type: ignore[misc]
        )
    X, y = dense(250, 10)
    frames = partial(_one_fit, pd.DataFrame(X), pd.Series(y))
    yield _same("250 × 10 as pandas, against our arrays", frames, partial(_one_fit, X, y))


GROUPS = {group.__name__: group for group in (defaults, leave_one_out, folds, optimisers, one_fit)}

if __name__ == "__main__":
    for name in sys.argv[1:] or GROUPS:
        print_races(name, GROUPS[name]())
