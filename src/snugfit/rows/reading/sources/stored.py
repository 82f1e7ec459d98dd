"""A file as it was when it was opened, and the errors of reading it."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from snugfit.spec.errors import SnugfitError

GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class StoredFile:
    """A file's identity. `label` is its name in messages, and `magic` its first bytes."""

    path: Path
    label: str
    magic: bytes
    size: int
    modified: int

    @classmethod
    def at(cls, path: Path, label: str) -> "StoredFile":
        with _system_errors(label), path.open("rb") as stream:
            status = path.stat()
            return cls(path.absolute(), label, stream.read(8), status.st_size, status.st_mtime_ns)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the file's bytes, decompressed if they are gzipped."""
        opener = gzip.open if self.magic.startswith(GZIP) else open
        with self.unchanged(), _system_errors(self.label), opener(self.path, "rb") as stream:
            yield cast(IO[bytes], stream)

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Refuse a file that changes during the block. That error replaces any other refusal."""
        self._check()
        try:
            yield
        except SnugfitError:
            self._check()
            raise
        self._check()

    def damaged(self, form: str, error: BaseException) -> SnugfitError:
        cause = str(error).strip().partition("\n")[0][:200]
        return SnugfitError(
            f"{self.label} is damaged or truncated, or is not {form} ({cause}). "
            "Save or copy it again."
        )

    def _check(self) -> None:
        with _system_errors(self.label):
            status = self.path.stat()
        if (status.st_size, status.st_mtime_ns) != (self.size, self.modified):
            raise SnugfitError(
                f"{self.label} changed while it was being read. "
                "Try again when nothing is writing to it."
            )


@contextmanager
def _system_errors(label: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise SnugfitError(
            f"{label} is a damaged or truncated gzip file ({error}). Save or copy it again."
        ) from None
    except OSError as error:
        raise SnugfitError(f"{label} cannot be read: {error.strerror or error}.") from None
