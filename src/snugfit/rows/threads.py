"""Run work on a pool of threads, with BLAS held to one thread meanwhile."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from snugfit.spec.memory import explaining_lack_of_memory

Item = TypeVar("Item")
Result = TypeVar("Result")

# BLAS's threads keep spinning after their work, and slow ours. So they are used only to factorise a
# matrix this wide, or to multiply by one with this many cells.
MIN_LENT_WIDTH, MIN_LENT_CELLS = 600, 1_500_000

# Set inside a pool's task, to the events that ask it to stop: its caller's, and theirs.
_stop: ContextVar[tuple[threading.Event, ...]] = ContextVar("stop", default=())
# Whether this task may pass work on to threads that would otherwise be idle.
_has_helpers: ContextVar[bool] = ContextVar("has_helpers", default=False)

# glibc hands each freed block above a threshold back to the system, and the next one is then
# paged in afresh, which can double the time of a pass. Freeing one large block raises that
# threshold for good. The memory is never touched, so elsewhere this costs nothing.
np.empty(30 * 2**20, dtype=np.uint8)


@cache
def _blas_libraries(with_scipy: bool) -> list[Any]:
    """Return the loaded BLAS libraries. `with_scipy` is a cache key: SciPy loads another."""
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _BlasHold:
    """A reference-counted limit on BLAS's threads, whose number is global to the process."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders: list[int] = []
        self.saved: dict[str, tuple[Any, int]] = {}

    def take(self) -> int:
        """Hold BLAS to one thread, and return how many threads the caller had allowed it."""
        with self.lock:
            self.holders.append(threading.get_ident())
            # By the time that SciPy starts on this module its BLAS is loaded, in whatever thread.
            for library in _blas_libraries("scipy.linalg.lapack" in sys.modules):
                if library.filepath not in self.saved:
                    self.saved[library.filepath] = library, library.num_threads
                    library.set_num_threads(1)
            counts = [count for _, count in self.saved.values()]
            return min(counts) if counts else os.cpu_count() or 1

    def lend(self, lent: bool) -> None:
        """Lift the limit if `lent` and no other thread holds it. Otherwise apply it again."""
        with self.lock:
            alone = set(self.holders) == {threading.get_ident()}
            for library, count in self.saved.values():
                library.set_num_threads(count if lent and alone else 1)

    def release(self, holder: int) -> None:
        with self.lock:
            self.holders.remove(holder)
            while not self.holders and self.saved:
                library, count = self.saved.popitem()[1]
                library.set_num_threads(count)


_hold = _BlasHold()


@contextmanager
def held_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and yield the number of threads that ours may use instead.

    That number is BLAS's own limit, so it follows the machine, threadpoolctl and joblib.
    Inside a pool's task it is 1, unless that was started by `with_helpers`.
    """
    allowed, holder = _hold.take(), threading.get_ident()
    try:
        yield 1 if _stop.get() and not _has_helpers.get() else allowed
    finally:
        _hold.release(holder)


@contextmanager
def own_threads() -> Iterator[None]:
    """Limit BLAS as `held_blas` does, and set NumPy's error handling and buffer size."""
    with held_blas(), np.errstate(all="warn", under="ignore"), explaining_lack_of_memory():
        # NumPy copies rows shorter than its buffer when it broadcasts, at three times the cost.
        np.setbufsize(512)
        yield


def lent_blas(worthwhile: bool) -> AbstractContextManager[None]:
    """Let BLAS use all its threads in this block, if `worthwhile` and outside a pool's task."""
    return _lent() if worthwhile and not _stop.get() else nullcontext()


@contextmanager
def _lent() -> Iterator[None]:
    _hold.lend(True)
    try:
        yield
    finally:
        _hold.lend(False)


@cache
def _pool(workers: int, process: int, depth: int) -> ThreadPoolExecutor:
    """Return a cached pool. `process` is a cache key, since a fork inherits no threads.

    Tasks wait for their helpers, so each depth of tasks needs a pool of its own.
    """
    return ThreadPoolExecutor(workers, thread_name_prefix="snugfit")


def with_helpers(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Run a few long tasks. If threads are left over, `in_order` within a task may use them."""
    with held_blas() as workers:
        spare = workers > len(items)

        def task(item: Item) -> Result:
            _has_helpers.set(spare)
            return function(item)

        return list(in_order(lambda item: copy_context().run(task, item), list(items)))


def in_order(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield `function(item)` for each item in order, computing a few ahead on threads."""
    with held_blas() as workers:
        if workers == 1 or (isinstance(items, list | range) and len(items) == 1):
            yield from map(function, items)
            return
        stop, callers = threading.Event(), _stop.get()

        def task(item: Item) -> Result:
            _stop.set((*callers, stop))
            _has_helpers.set(False)
            check_interrupt()
            return function(item)

        pool = _pool(workers, os.getpid(), len(callers))
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(pool.submit(copy_context().run, task, item))
                if len(pending) > 2 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            stop.set()


def check_interrupt() -> None:
    """Raise if this task was cancelled, as after Ctrl-C. Long tasks call it now and then."""
    if any(stop.is_set() for stop in _stop.get()):
        raise CancelledError
