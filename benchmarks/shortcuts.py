"""What each of the core's shortcuts gains: the most that any benchmark slows without it.

python benchmarks/shortcuts.py [SHORTCUT ...]
"""

import sys
from collections.abc import Iterator
from functools import partial

import grids
import jobs
import problems
from measure import Call, duration, print_header, print_row, seconds
from ridgeleap import _core

_TOO_SLOW_WITHOUT = {"leave-out"}  # a refit for every row takes minutes; name it to time that


def calls() -> Iterator[tuple[str, Call]]:
    for n, d, *lengths in grids.CASES:
        data = problems.held_out(*problems.dense(n, d))
        yield (
            f"grid, {n:,} × {d:,}",
            partial(problems.search, data, problems.axes_for(data, *lengths)),
        )
    for group in jobs.GROUPS.values():
        yield from ((label, ours) for label, ours, _ in group())


def main(names: list[str]) -> None:
    gains: dict[str, tuple[float, str, float]] = {}
    for label, call in calls():
        _core.begin_trace(set())
        call()
        taken, usual = _core.end_trace(), seconds(call, 0.3)
        for name in taken.intersection(names or taken - _TOO_SLOW_WITHOUT):
            _core.begin_trace({name})
            without = seconds(call, 0.3)
            if name not in _core.end_trace():  # a solver's name is recorded, and has no switch
                gains[name] = max(gains.get(name, (0, "", 0)), (without / usual, label, usual))
    print_header("shortcut", "gain", "on", "time with it")
    for name, (gain, label, usual) in sorted(gains.items()):
        print_row(name, f"{gain:.1f}×", label, duration(usual))


if __name__ == "__main__":
    main(sys.argv[1:])
