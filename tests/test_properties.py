"""What must hold for any data."""

import numpy as np
import reference
import ridgeleap as rl
from helpers import INTERCEPTS, assert_same_fit, correlated
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

shapes = st.tuples(st.integers(2, 25), st.integers(1, 20))
datasets = st.builds(lambda shape, seed: correlated(*shape, seed=seed), shapes, st.integers(0, 999))
# Small whole numbers are full of ties, zeros and exact dependencies.
lattices = shapes.flatmap(
    lambda shape: st.tuples(
        arrays(int, shape, elements=st.integers(-2, 2)),
        arrays(int, shape[0], elements=st.integers(1, 5)),
    )
)
penalties = st.sampled_from([0, 1e-3, 2])
shares = st.floats(0.01, 0.99)
counts = st.integers(0, 120)
intercepts = st.sampled_from(INTERCEPTS)


@given(datasets | lattices, penalties, shares, counts, intercepts)
def test_weights_are_the_loops(data, l2, share, steps, options):
    problem = rl.Problem(*data, **options)
    rate = share * min(problem.max_learning_rate(l2), 10)
    found, expected = (
        problem.weights(l2, rate, steps),
        reference.loop(*data, l2, rate, steps, **options),
    )
    assert_allclose(np.append(*found), np.append(*expected), rtol=1e-9, atol=1e-11)


@given(lattices, penalties, intercepts)
def test_limits_are_the_closed_forms(data, l2, options):
    found, expected = (
        rl.Problem(*data, **options).weights(l2),
        reference.closed_form(*data, l2, 1, np.inf, **options),
    )
    assert_allclose(np.append(*found), np.append(*expected), rtol=1e-8, atol=1e-9)


@given(datasets, penalties, shares, counts, counts)
def test_resuming_is_running_on(data, l2, share, first, second):
    problem = rl.Problem(*data)
    rate = share * problem.max_learning_rate(l2)
    resumed = problem.weights(l2, rate, second, initial=problem.weights(l2, rate, first))
    assert_same_fit(resumed, problem.weights(l2, rate, first + second))


@given(datasets, penalties, st.randoms())
def test_whole_weights_are_repeated_rows(data, l2, random):
    X, y = data
    repeats = np.array([1] + [random.randrange(4) for _ in y[1:]])
    repeated = rl.Problem(X.repeat(repeats, axis=0), y.repeat(repeats))
    assert_same_fit(rl.Problem(X, y, sample_weight=repeats).weights(l2), repeated.weights(l2))


@given(datasets, penalties, st.randoms())
def test_moments_merge_in_any_order(data, l2, random):
    X, y = data
    pieces = np.array_split(random.sample(range(len(y)), len(y)), random.randint(1, len(y)))
    total = sum(rl.Moments(X[rows], y[rows]) for rows in pieces)
    assert_same_fit(rl.Problem(total).weights(l2), rl.Problem(X, y).weights(l2))


@given(datasets, shares)
def test_training_error_never_rises_without_a_penalty(data, share):
    rate = share * rl.Problem(*data).max_learning_rate()
    scores = rl.search(
        *data, validation=data, l2=0, learning_rate=rate, steps=range(300)
    ).scores.ravel()
    assert np.all(np.diff(scores) <= 1e-9 * scores[:-1] + 1e-13 * scores[0])
    assert scores.min() >= 0


@given(datasets | lattices)
def test_tuning_gives_a_stable_setting_and_its_weights(data):
    result = rl.search(*data)
    best = result.best
    assert not np.isnan(result.scores).any()
    assert best.score <= result.scores.min() * (1 + 1e-3) + 1e-25
    expected = rl.Problem(*data).weights(best.l2, best.learning_rate, best.steps)
    assert_allclose(
        np.append(result.coef, result.intercept), np.append(*expected), rtol=1e-8, atol=1e-9
    )
