"""Gradient descent stopped after T steps is close to ridge with l2 = 1/(2ηT)."""

import numpy as np
import ridgeleap as rl
from sklearn.datasets import load_diabetes

X, y = load_diabetes(return_X_y=True)
problem, rate = rl.Problem(X, y), 0.5
penalties = np.geomspace(1e-7, 1, 2000)
ridge_path, _ = problem.weights(l2=penalties)

print(" steps   1/(2ηT)   nearest ridge's l2   relative distance to it")
for steps in (10, 30, 100, 300, 1000, 3000, 10_000):
    stopped, _ = problem.weights(l2=0, learning_rate=rate, steps=steps)
    distances = np.linalg.norm(ridge_path - stopped, axis=1) / np.linalg.norm(stopped)
    print(
        f"{steps:6} {1 / (2 * rate * steps):9.1e} {penalties[distances.argmin()]:20.1e} "
        f"{distances.min():25.1%}"
    )
