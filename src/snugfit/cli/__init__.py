"""The command line. Each command is the `run` of the module with its name."""

import importlib
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence

from snugfit.cli.parser import parse
from snugfit.cli.terminal import complain
from snugfit.cli.values import UsageError
from snugfit.spec.errors import SnugfitError
from snugfit.spec.spelling import for_command_line

# A shell reports 128 plus the signal's number.
REFUSED, MISUSED, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141
TRACEBACK_SWITCH = "SNUGFIT_TRACEBACK"


def main() -> int:
    """Run the program's arguments, and return its exit status."""
    # Treat SIGTERM as Ctrl-C, so that half-written files are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout = _buffered(sys.stdout)
        sys.stdout.reconfigure(errors="backslashreplace")
    status = run(sys.argv[1:])
    if status and sys.stdout:
        # Python's last flush would fail again on a closed pipe or a full disk.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return status


def _buffered(stream: io.TextIOWrapper) -> io.TextIOWrapper:
    """Return the stream with a buffer. Without one, a closed pipe or full disk may go unnoticed."""
    if not isinstance(stream.buffer, io.RawIOBase):
        return stream
    return open(stream.fileno(), "w", buffering=1, encoding=stream.encoding, closefd=False)


def run(arguments: Sequence[str]) -> int:
    try:
        # Every warning of snugfit's is also a note, which the command shows.
        with warnings.catch_warnings(action="ignore"), for_command_line():
            _dispatch(arguments)
    except KeyboardInterrupt:
        complain("Interrupted.", label="")
        return INTERRUPTED
    except BrokenPipeError:
        return PIPE_CLOSED
    except BaseException as error:
        if os.environ.get(TRACEBACK_SWITCH):
            raise
        complain(_explained(error))
        return MISUSED if isinstance(error, UsageError) else REFUSED
    return 0


def _dispatch(arguments: Sequence[str]) -> None:
    options = parse(arguments)
    if options is not None:
        importlib.import_module(f"{__name__}.{options.command}").run(options)
    sys.stdout.flush()


def _explained(error: BaseException) -> str:
    if isinstance(error, SnugfitError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer columns or a lower degree."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}{f': {error.filename}' if error.filename else ''}."
    return (
        f"snugfit failed unexpectedly ({type(error).__name__}: {error}). To see where, for a bug "
        f"report, set {TRACEBACK_SWITCH}=1."
    )
