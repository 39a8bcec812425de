import pickle

import numpy as np
import pytest
import reference
import ridgeleap as rl
import scipy.sparse as sp
from helpers import assert_same_fit, correlated
from numpy.testing import assert_allclose, assert_array_equal
from ridgeleap.sklearn import GDRidge, GDRidgeClassifierCV, GDRidgeCV
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_wine
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks


@parametrize_with_checks([GDRidge(), GDRidge(steps=500), GDRidgeCV(), GDRidgeClassifierCV()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_converged_it_is_ridge(form):
    X, Y = correlated(50, 6, targets=2)
    weights = np.linspace(1, 3, 50)
    ours, theirs = (
        GDRidge(l2=0.02).fit(form(X), Y, weights),
        Ridge(0.02 * weights.sum()).fit(X, Y, weights),
    )
    assert_same_fit((ours.coef_, ours.intercept_), (theirs.coef_, theirs.intercept_))


def test_stopped_it_is_the_loop(diabetes):
    model = GDRidge(l2=1e-3, steps=80).fit(*diabetes)
    assert model.learning_rate_ == pytest.approx(0.9 * reference.rate_limit(diabetes[0], 1e-3))
    assert_same_fit(
        (model.coef_, model.intercept_), reference.loop(*diabetes, 1e-3, model.learning_rate_, 80)
    )


def test_the_cv_estimator_is_search(diabetes):
    groups = np.arange(442) % 9
    model = GDRidgeCV(cv=GroupKFold(3), metric="mae").fit(*diabetes, groups=groups)
    result = rl.search(*diabetes, cv=GroupKFold(3), metric="mae", groups=groups)
    assert rl.Best(model.l2_, model.learning_rate_, model.steps_, model.best_score_) == result.best
    assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict(diabetes[0]), result.predict(diabetes[0])
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_the_classifier_is_ridge_classifier(classes):
    X, y = load_wine(return_X_y=True)
    labels = np.array(["red", "white", "rosé"])[y % classes]
    ours = GDRidgeClassifierCV(
        l2=0.01, steps=np.inf, cv=StratifiedKFold(3), class_weight="balanced"
    ).fit(X, labels)
    theirs = RidgeClassifier(0.01 * len(X), class_weight="balanced").fit(X, labels)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-8)
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_a_pipeline_in_a_parallel_grid_search():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), GDRidge())
    serial = GridSearchCV(pipeline, {"gdridge__steps": [1, 30, np.inf]}, cv=3)
    parallel = clone(serial).set_params(n_jobs=2).fit(X, y)
    assert_array_equal(
        parallel.cv_results_["mean_test_score"], serial.fit(X, y).cv_results_["mean_test_score"]
    )
    assert list(parallel.best_estimator_[-1].feature_names_in_) == list(X.columns)


def test_the_result_keeps_the_feature_names():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    assert GDRidgeCV().fit(X, y).result_.feature_names == tuple(X.columns)
