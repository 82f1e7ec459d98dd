"""The progress callback. Long work reports here, and the command line listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Called with what is being done, the steps done, and their total where it is known.
Listener = Callable[[str, int, int | None], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def on_progress(listener: Listener) -> Iterator[None]:
    """Send the progress of the work inside this block to `listener(task, done, total)`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(task: str, done: int = 0, total: int | None = None) -> None:
    if listener := _listener.get():
        listener(task, done, total)
