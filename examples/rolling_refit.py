"""Follow a drifting signal: after each batch, take a few steps from the last weights."""

import time
from collections import deque

import numpy as np
import ridgeleap as rl

rng = np.random.default_rng(0)
truth, fit = rng.standard_normal(10), (np.zeros(10), 0.0)
window: deque[rl.Moments] = deque(maxlen=4)
errors = []

start = time.perf_counter()
for _ in range(2000):
    truth += 0.01 * rng.standard_normal(10)
    X = rng.standard_normal((50, 10))
    y = X @ truth + 0.5 * rng.standard_normal(50)
    errors.append(np.mean((X @ fit[0] + fit[1] - y) ** 2))

    window.append(rl.Moments(X, y))
    fit = rl.Problem(sum(window)).weights(l2=1e-3, learning_rate=0.05, steps=20, initial=fit)

print(f"MSE on each next batch: {np.mean(errors[10:]):.3f}, where the noise alone gives 0.250")
print(f"{(time.perf_counter() - start) / len(errors) * 1e6:.0f} µs a batch")
