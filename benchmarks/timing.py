"""The timing rule that every benchmark shares."""

import time
from collections.abc import Callable

# Quick work is repeated for this long.
QUICK_SECONDS = 0.7
# Slower work gets this many runs, but no new one starts after this long.
RUNS = 3
SLOW_SECONDS = 4.0


def best_seconds(work: Callable[[], object]) -> float:
    """The shortest of several runs, or of one if that is slow."""
    times: list[float] = []
    while sum(times) < (SLOW_SECONDS if len(times) < RUNS else QUICK_SECONDS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)
