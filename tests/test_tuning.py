"""Axes that are left out, and what the result says of them."""

import numpy as np
import pytest
import reference
import ridgeleap as rl
from helpers import correlated, halves
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer, load_digits


def cancer():
    X = load_breast_cancer().data
    return X[:, 1:], X[:, 0]


DATA = {
    "tall": lambda: correlated(90, 30),
    "wide": lambda: correlated(45, 120, noise=0.2),
    "rescaled": lambda: (correlated(90, 30)[0] * 1e-4, correlated(90, 30)[1]),
    "raw": cancer,
    "digits": lambda: load_digits(return_X_y=True),
}


@pytest.mark.parametrize("name", DATA)
def test_tuning_matches_a_fine_grid(name):
    train, test = halves(*DATA[name]())
    problem, tuned = rl.Problem(*train), rl.search(*train, validation=test)
    steps = [*np.unique(np.geomspace(1, 1e16, 300).round()), np.inf]
    fine = min(
        problem.search(
            validation=test, l2=l2, learning_rate=0.9 * problem.max_learning_rate(l2), steps=steps
        ).scores.min()
        for l2 in [0, *np.geomspace(1e-14, 1e4, 150)]
    )
    assert tuned.best.score <= fine * 1.003
    assert reference.mse((tuned.coef, tuned.intercept), *test) == pytest.approx(
        tuned.best.score, rel=1e-8
    )


def test_the_printed_setting_reproduces_in_the_loop():
    train, test = halves(*correlated(90, 30))
    result = rl.search(*train, validation=test)
    printed = dict(
        pair.split("=") for pair in repr(result).splitlines()[1].split(maxsplit=1)[1].split(", ")
    )
    fit = reference.loop(
        *train, float(printed["l2"]), float(printed["learning_rate"]), int(printed["steps"])
    )
    assert reference.mse(fit, *test) == pytest.approx(result.best.score, rel=1e-10)


@pytest.mark.parametrize("tolerance", [0, 1e-3])
def test_the_stopping_step_is_found_exactly(diabetes, tolerance):
    train, test = halves(*diabetes)
    common = {"validation": test, "l2": 0, "learning_rate": 0.8, "tolerance": tolerance}
    assert (
        rl.search(*train, max_steps=3000, **common).best.steps
        == rl.search(*train, steps=range(1, 3001), **common).best.steps
    )


def test_a_tuned_rate_is_a_share_of_each_limit(diabetes):
    result = rl.search(*diabetes, l2=[0, 5])
    assert_allclose(
        result.learning_rate / result.max_learning_rate[:, None], [[0.45, 0.9]] * 2, rtol=5e-3
    )
    assert rl.search(*diabetes, l2=[0, 5], steps=np.inf).learning_rate.shape == (2, 1)


def test_with_fixed_steps_the_rate_does_the_stopping():
    train, test = halves(*correlated(60, 35, noise=2))
    common = {"validation": test, "l2": 0, "steps": 5000}
    fine = rl.search(*train, learning_rate=np.geomspace(1e-6, 1, 2000), **common)
    assert rl.search(*train, **common).best.score <= fine.best.score * (1 + 1e-4)


def test_refine_narrows_a_given_l2_axis(diabetes):
    common = {"l2": [0, 1e-5, 1e-3, 1e-1], "steps": np.inf}
    refined, fine = (
        rl.search(*diabetes, refine=True, **common),
        rl.search(*diabetes, l2=np.geomspace(1e-7, 1e-1, 900), steps=np.inf),
    )
    assert refined.best.score < rl.search(*diabetes, **common).best.score
    assert refined.best.score == pytest.approx(fine.best.score, rel=1e-5)


def test_each_target_is_tuned_as_if_alone():
    X, Y = correlated(80, 20, targets=2)
    Y[:, 1] += 4 * np.random.default_rng(5).standard_normal(80)
    alone = [rl.search(X, y).best.score for y in Y.T]
    assert_allclose(rl.search(X, Y, per_target=True).best.score, alone, rtol=1.5e-3)


def test_the_summary_explains_the_result():
    train, test = halves(*correlated(60, 35, noise=2))
    text = repr(rl.search(*train, validation=test, l2=0))
    assert "% of the stable limit" in text
    assert "stopping early beats" in text


def test_the_summary_advises_on_step_counts():
    assert "standardise X" in repr(rl.search(*cancer()))
    capped = rl.search(*cancer(), max_steps=100)
    assert capped.best.steps <= 100
    assert "max_steps=100 costs" in repr(capped)


@pytest.mark.parametrize(
    ("l2", "flagged"), [([0.1, 1], True), ([0, 1], False), ([1e-9, 1e-5, 1], False)]
)
def test_the_summary_points_out_edges(diabetes, l2, flagged):
    assert ("edge of the grid" in repr(rl.search(*diabetes, l2=l2, steps=np.inf))) == flagged


def test_the_progress_bar_reaches_its_end(diabetes, capsys):
    assert rl.search(*diabetes, progress=True).best == rl.search(*diabetes).best
    assert "100%" in capsys.readouterr().err.split("\r")[-1]


@pytest.mark.parametrize("budget", [10, 50, 400])
def test_a_budget_is_no_worse_than_spending_all_of_it(diabetes, budget):
    assert (
        rl.search(*diabetes, max_steps=budget).best.score
        <= 1.002 * rl.search(*diabetes, steps=budget).best.score
    )


def test_a_start_that_cannot_be_beaten_is_kept():
    X, y = correlated(40, 30)
    result = rl.search(X, y, validation=(X, np.full(40, 5)), l2=0.1, initial=(0, 5))
    assert result.best.steps == 0
