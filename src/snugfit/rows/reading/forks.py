"""Keep a forked process away from Polars' thread pool.

A fork copies the pool but none of its threads, so any work given to it would wait for ever.
"""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from snugfit.spec.errors import SnugfitError

_THREADS = Path("/proc/self/task")
_POOL_THREAD = re.compile(r"polars-\d|async-executor|tokio")


class _ForkRecord:
    """Whether Polars' pool was running at the latest fork, and whether this process lost it."""

    running = lost = False

    def before(self) -> None:
        self.running = "polars" in sys.modules and _pool_is_running()

    def in_child(self) -> None:
        self.lost = self.lost or self.running


def _pool_is_running() -> bool:
    """Polars starts its pool on first use. Only Linux shows whether it has."""
    if not _THREADS.is_dir():
        return True
    for thread in _THREADS.iterdir():
        with suppress(OSError):
            if _POOL_THREAD.match((thread / "comm").read_bytes().decode("latin-1")):
                return True
    return False


_record = _ForkRecord()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_record.before, after_in_child=_record.in_child)


def polars_would_hang() -> bool:
    """Return whether this process was forked from one that had used Polars."""
    return _record.lost


def require_polars(what: str) -> None:
    """Refuse to read `what`, which only Polars can, where that would hang."""
    if polars_would_hang():
        raise SnugfitError(
            f"{what} cannot be read in a process that was forked after Polars was used: it would "
            'hang. Start the workers with multiprocessing.get_context("spawn").'
        )
