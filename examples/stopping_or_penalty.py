"""Early stopping against ridge, as the training set grows past the number of features."""

import numpy as np
import ridgeleap as rl
from sklearn.datasets import load_digits

X, y = load_digits(return_X_y=True)
X, Y = X / 16, np.eye(10)[y]
validation = X[1000:], Y[1000:]

print(" rows    neither    stopping (steps)        ridge (l2)")
for rows in (20, 40, 60, 100, 300, 1000):
    problem = rl.Problem(X[:rows], Y[:rows])
    neither = problem.search(validation=validation, l2=0, steps=np.inf).best
    stopping = problem.search(validation=validation, l2=0).best
    ridge = problem.search(validation=validation, steps=np.inf).best
    print(
        f"{rows:5} {neither.score:10.4f} {stopping.score:11.4f} ({stopping.steps:5}) "
        f"{ridge.score:10.4f} ({ridge.l2:.2g})"
    )
