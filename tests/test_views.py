"""Plots, frames and HTML."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import ridgeleap as rl
from helpers import correlated
from numpy.testing import assert_array_equal

GRIDS = {
    "tuned": {},
    "one candidate": {"l2": 0, "learning_rate": 0.1, "steps": np.inf},
    "unstable": {"l2": [0, 1e-3, 9], "learning_rate": [0.5, 2], "steps": [0, 10, np.inf]},
    "a million": {
        "l2": np.geomspace(1e-6, 1, 20),
        "learning_rate": np.linspace(0.1, 0.9, 5),
        "steps": range(10_000),
        "cv": 2,
    },
    "r2": {"metric": "r2"},
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("name", GRIDS)
def test_plots_mark_the_best_within_their_limits(diabetes, name):
    result = rl.search(*diabetes, **GRIDS[name])
    figure = result.plot()
    figure.canvas.draw()
    curves, heatmap = figure.axes[:2]
    assert [text.get_text() for text in curves.get_legend().texts][:2] == ["validation", "training"]
    assert curves.lines[-1].get_ydata() == [result.best.score]
    for ax in (curves, heatmap):
        assert ax.viewLim.contains(*ax.lines[-1].get_xydata()[0])


@pytest.mark.parametrize("panel", ["curves", "heatmap"])
def test_one_panel_draws_on_the_callers_axes(panel):
    result, ax = rl.search(*correlated(40, 4, targets=2), per_target=True), plt.subplots()[1]
    assert result.plot(panel, ax=ax, target=1) is ax
    assert ax.has_data()
    assert len(plt.get_fignums()) == 1


def test_the_frame_is_tidy(diabetes):
    result = rl.search(*diabetes, l2=[0.1, 0], steps=[np.inf, 3])
    frame = result.to_frame()
    assert list(frame.columns) == ["l2", "learning_rate", "steps", "score"]
    assert_array_equal(frame.score, result.scores.ravel())
    assert list(frame.iloc[-3]) == [0, result.learning_rate[1, -2], 3, result.scores[1, -2, 1]]


def test_users_text_stays_text():
    X, Y = correlated(40, 4, targets=2)

    def metric(truth, predicted):
        return np.abs(truth - predicted).max()

    metric.__name__ = r"$\oops$<i>"
    result = rl.search(
        X,
        pd.DataFrame(Y, columns=["<script>", "b"]),
        l2=0,
        steps=[5, 50],
        per_target=True,
        metric=metric,
        greater_is_better=False,
    )
    page = result._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "<i>" not in page
    assert set(result.to_frame().target) == {"<script>", "b"}
    result.plot().canvas.draw()
