import numpy as np
import pytest
import ridgeleap as rl
from helpers import INTERCEPTS, assert_same_fit, correlated
from sklearn.linear_model import Ridge

STOPPED = {"l2": 0.05, "learning_rate": 0.1, "steps": 25}


@pytest.mark.parametrize("options", INTERCEPTS)
@pytest.mark.parametrize("targets", [1, 3])
def test_pytorch_reproduces_the_fit(targets, options):
    torch = pytest.importorskip("torch")
    X, Y = correlated(40, 5, targets=targets)
    result = rl.search(X, Y, **STOPPED, **options)
    model = torch.nn.Linear(
        5, targets, bias=options.get("fit_intercept", True), dtype=torch.float64
    )
    setting = result.to_torch(model)
    optimiser = torch.optim.SGD(setting["param_groups"])
    for _ in range(setting["steps"]):
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(model(torch.tensor(X)), torch.tensor(Y)).backward()
        optimiser.step()
    np.testing.assert_allclose(
        model(torch.tensor(X)).detach().numpy(), result.predict(X), rtol=1e-10
    )


def test_the_textbook_loop_reproduces_the_fit():
    X, y = correlated(40, 5)
    result = rl.search(X, y, **STOPPED)
    setting, w, b = result.to_textbook(), np.zeros(5), 0.0
    for _ in range(setting["steps"]):
        residual = X @ w + b - y
        w = w - setting["alpha"] / 40 * (X.T @ residual + setting["lambda"] * w)
        b = b - setting["alpha"] / 40 * residual.sum()
    assert_same_fit((result.coef, result.intercept), (w, b))


@pytest.mark.parametrize("steps", [np.inf, 10**5])
def test_ridge_reproduces_a_converged_fit(steps):
    X, y = correlated(40, 5)
    weights = np.linspace(1, 4, 40)
    result = rl.search(X, y, sample_weight=weights, **STOPPED | {"steps": steps})
    ridge = Ridge(**result.to_sklearn()).fit(X, y, weights)
    assert_same_fit((result.coef, result.intercept), (ridge.coef_, ridge.intercept_))


@pytest.mark.parametrize(
    ("shape", "changes", "message"),
    [
        ((40, 5), {}, "cannot stop early"),
        ((40, 5), {"steps": np.inf, "penalize_intercept": True}, "cannot penalise"),
        ((10, 30), {"steps": np.inf, "l2": 0}, "dependent"),
    ],
)
def test_what_ridge_cannot_do_is_refused(shape, changes, message):
    with pytest.raises(ValueError, match=message):
        rl.search(*correlated(*shape), **STOPPED | changes).to_sklearn()
