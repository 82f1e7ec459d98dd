"""Writing a file so that a failure leaves the old one as it was."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from snugfit.spec.errors import SnugfitError

PathLike: TypeAlias = str | os.PathLike[str]

# A temporary name keeps this many of the target's last characters, which fits on any system.
_NAME_KEPT = 48


def check_output(path: PathLike) -> Path:
    """Refuse a path that cannot be written. Return it with ~ and any links resolved."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise SnugfitError(f"Give the path of the file to write, not {path!r}.")
    given = os.path.expanduser(path)
    target = Path(given if _is_stream(given) else os.path.realpath(given))
    if os.path.isdir(target) or given.endswith(os.sep):
        raise _refusal(path, "it is a folder. Give the name of a file")
    if not os.path.isdir(target.parent):
        raise _refusal(path, f"the folder {str(target.parent)!r} does not exist. Create it first")
    if os.path.exists(target) and not os.access(target, os.W_OK):
        raise _refusal(path, "it is read-only. Choose another name")
    if not _is_stream(target) and not os.access(target.parent, os.W_OK | os.X_OK):
        raise _refusal(path, "its folder is read-only. Choose another folder")
    return target


@contextmanager
def written_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds.

    A link is followed and a file keeps its permissions. A pipe or a device is written directly.
    """
    target = check_output(path)
    temporary = target.with_name(f".{os.urandom(6).hex()}.{target.name[-_NAME_KEPT:]}")
    try:
        if _is_stream(target):
            yield target
            return
        temporary.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            temporary.chmod(stat.S_IMODE(target.stat().st_mode))
        temporary.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _refusal(path, (error.strerror or str(error)).lower()) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def _is_stream(path: PathLike) -> bool:
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def _refusal(path: PathLike, reason: str) -> SnugfitError:
    return SnugfitError(f"Cannot write {os.fspath(path)!r}: {reason}.")
