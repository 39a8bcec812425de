"""How each route's time and memory grow, a Dask cluster's memory, and leaks."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import problems
import ridgeleap as rl
from dask.distributed import Client, LocalCluster
from measure import duration, peak_megabytes, print_header, print_row, resident_megabytes, seconds


def streamed(data: problems.Holdout, axes: problems.Axes) -> object:
    tops = range(0, len(data.y), 10_000)
    parts = (rl.Moments(data.X[top : top + 10_000], data.y[top : top + 10_000]) for top in tops)
    return rl.search(sum(parts, next(parts)), validation=rl.Moments(*data[2:]), **axes._asdict())


def routes() -> None:
    cases: list[tuple[str, Callable[..., Any], Callable[..., object], list[tuple[int, int]]]] = [
        ("tall", problems.dense, problems.search, [(100_000, 100), (1_000_000, 100)]),
        ("streamed", problems.dense, streamed, [(100_000, 100), (1_000_000, 100)]),
        ("wide", problems.dense, problems.search, [(500, 20_000), (500, 200_000)]),
        ("sparse, tall", problems.text, problems.search, [(50_000, 1000), (500_000, 1000)]),
        ("sparse, Krylov", problems.text, problems.search, [(20_000, 100_000), (200_000, 10**6)]),
    ]
    print_header("route", "X", "time", "peak MB")
    for name, make, search, shapes in cases:
        for n, d in shapes:
            data = problems.held_out(*make(n, d))
            call = partial(search, data, problems.axes_for(data, 16, 8, 64, 1e4))
            print_row(
                name, f"{n:,} × {d:,}", duration(seconds(call)), f"{peak_megabytes(call):.0f}"
            )


def cluster() -> None:
    print_header("Dask, 5 folds, all axes tuned", "time", "peak MB per worker")
    for n in (5_000_000, 50_000_000):
        options: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": None}
        with (
            LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
            Client(local) as client,
        ):
            rng = da.random.default_rng(0)
            X = rng.random((n, 100), chunks=(100_000, 100))
            y = X.map_blocks(partial(np.sum, axis=1), drop_axis=1) + rng.random(n, chunks=100_000)
            start = time.perf_counter()
            rl.search(X, y)
            elapsed = time.perf_counter() - start
            print_row(
                f"{n:,} × 100",
                duration(elapsed),
                f"{max(client.run(resident_megabytes, 'VmHWM').values()):.0f}",
            )


def leaks() -> None:
    tall, wide = problems.dense(200, 10), problems.dense(20, 60)

    def work(calls: int) -> float:
        for _ in range(calls // 4):
            _ = rl.search(*tall).train_scores
            rl.search(*wide, cv="loo", steps=np.inf)
            rl.Problem(rl.Moments(*tall) + rl.Moments(*tall)).weights(0.1, 0.1, 9)
            rl.search(*tall, l2=0, steps=[5, 50], metric="mae")
        return resident_megabytes()

    warm = work(400)
    print(f"\n10,000 mixed calls raise resident memory by {work(10_000) - warm:.1f} MB")


if __name__ == "__main__":
    leaks()
    routes()
    cluster()
