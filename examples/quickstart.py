"""Tune gradient descent on real data without running it, then run it once to check."""

import numpy as np
import ridgeleap as rl
from sklearn.datasets import load_diabetes

X, y = load_diabetes(return_X_y=True)
X, X_val, y, y_val = X[:300], X[300:], y[:300], y[300:]

print(f"The loop is stable for learning rates below {rl.Problem(X, y).max_learning_rate():.6g}")
result = rl.search(X, y, validation=(X_val, y_val))
print(result)

best = result.best
w, b = np.zeros(X.shape[1]), 0.0
for _ in range(best.steps):
    residual = X @ w + b - y
    w -= 2 * best.learning_rate * (X.T @ residual / len(y) + best.l2 * w)
    b -= 2 * best.learning_rate * residual.mean()

print(f"Validation MSE from ridgeleap: {best.score:.8f}")
print(f"Validation MSE from the loop:  {np.mean((X_val @ w + b - y_val) ** 2):.8f}")
