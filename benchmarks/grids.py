"""Whole grids against NumPy's closed form, one run of the loop, and forming XᵀX."""

from functools import partial

import numpy as np
import problems
import rivals
from measure import duration, peak_megabytes, print_header, print_row, seconds

CASES = [
    # rows, features, then the lengths of the axes
    (500, 10, 8, 8, 64),
    (3000, 40, 16, 16, 64),
    (8000, 250, 32, 16, 64),
    (30_000, 800, 32, 16, 64),
    (1_000_000, 100, 32, 16, 64),
    (3000, 100, 20, 10, 10_000),
    (800, 15_000, 32, 16, 64),
]


def main() -> None:
    print_header(
        "X",
        "settings",
        "ridgeleap",
        "NumPy",
        "speed-up",
        "one run of 1,000 steps",
        "XᵀX",
        "ridgeleap MB",
        "NumPy MB",
    )
    for n, d, penalties, rates, steps in CASES:
        data = problems.held_out(*problems.dense(n, d))
        axes = problems.axes_for(data, penalties, rates, steps)
        ours, theirs = partial(problems.search, data, axes), partial(rivals.grid, data, axes)
        np.testing.assert_allclose(ours(), theirs(), rtol=1e-7)
        mine, numpy = seconds(ours, 2), seconds(theirs, 2)
        run = seconds(partial(rivals.loop, *data[:2], axes.l2[0], axes.learning_rate[0], 1000))
        gram = seconds(partial(np.matmul, *((data.X.T, data.X) if n > d else (data.X, data.X.T))))
        print_row(
            f"{n:,} × {d:,}",
            f"{penalties * rates * steps:,}",
            duration(mine),
            duration(numpy),
            f"{numpy / mine:.1f}×",
            duration(run),
            duration(gram),
            *(f"{peak_megabytes(call):.0f}" for call in (ours, theirs)),
        )


if __name__ == "__main__":
    main()
