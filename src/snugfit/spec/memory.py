"""Turn a lack of memory into a clear refusal, beforehand where the need is known."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from snugfit.spec.errors import SnugfitError

# A need for fewer numbers than this (256 MiB) is not checked beforehand.
MIN_CHECKED_NUMBERS = 2**25


class OutOfMemory(SnugfitError, MemoryError):
    """The system will not give the memory that a request needs."""


def require_memory(numbers: int, purpose: str, remedy: str) -> None:
    """Refuse unless the system would give this many float64 numbers. None of them is touched."""
    if numbers < MIN_CHECKED_NUMBERS:
        return
    try:
        np.empty(numbers)
    except MemoryError:
        raise OutOfMemory(
            f"{purpose} needs at least {numbers * 8e-9:,.1f} GB of memory, which is more than "
            f"this process can have. {remedy}"
        ) from None


@contextmanager
def explaining_lack_of_memory() -> Iterator[None]:
    """Report memory that runs out part way. A thread that has no room for its stack is one sign."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        lacking = isinstance(error, MemoryError) or "can't start new thread" in str(error)
        if isinstance(error, OutOfMemory) or not lacking:
            raise
        raise OutOfMemory(
            "There is not enough memory. Use fewer columns, levels or folds, a lower degree, or "
            "fewer threads."
        ) from error
