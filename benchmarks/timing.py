"""The timing rule that every benchmark shares."""

import time
from collections.abc import Callable

RUNS = 3


def best_seconds(work: Callable[[], object], quick: float = 0.7, slow: float = 4.0) -> float:
    """The shortest of several runs, or of one if that is slow.

    Quick work is repeated for `quick` seconds. Slower work gets `RUNS` runs, but none starts after
    `slow` seconds.
    """
    times: list[float] = []
    while sum(times) < (slow if len(times) < RUNS else quick):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)
