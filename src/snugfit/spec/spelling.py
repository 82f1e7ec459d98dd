"""Name a setting in a message as its reader would type it: `cv=10`, or `--cv 10`.

A message is worded for its reader where it is made. Python is assumed, except inside
`for_command_line`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_command_line = ContextVar("command_line", default=False)


@contextmanager
def for_command_line(wanted: bool = True) -> Iterator[None]:
    """Word the messages that are made inside this block for a user of the command line."""
    token = _command_line.set(wanted)
    try:
        yield
    finally:
        _command_line.reset(token)


def at_command_line() -> bool:
    return _command_line.get()


def spelled(python: str, command_line: str) -> str:
    """Return the wording for Python, or the one for the command line if that is in use."""
    return command_line if at_command_line() else python


def setting(name: str) -> str:
    """A setting's name: `degree`, or `--degree`."""
    return spelled(name, f"--{name}")


def setting_as(name: str, value: str | float | None) -> str:
    """A setting with a value: `penalty='lasso'`, or `--penalty lasso`."""
    if isinstance(value, bool):
        option = f"--{name}" if value else f"--no-{name}"
    else:
        option = f"--{name} {'none' if value is None else value}"
    return spelled(f"{name}={value!r}", option)
