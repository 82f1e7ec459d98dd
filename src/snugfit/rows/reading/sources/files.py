"""Open paths, globs, folders and standard input as one source."""

import atexit
import difflib
import glob
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO

from snugfit.rows.reading.batches import Batch, Fragment, Source
from snugfit.rows.reading.routes import Sizes, current_sizes
from snugfit.rows.reading.sources.delimited import open_delimited
from snugfit.rows.reading.sources.hive import is_partition, partition_values, with_constants
from snugfit.rows.reading.sources.stored import GZIP, StoredFile
from snugfit.spec.errors import SnugfitError, listed
from snugfit.spec.reading import Reading

# How much a table of text shrinks under gzip, at a guess on the safe side.
GZIP_RATIO = 8

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET = b"PAR1"


def open_files(
    patterns: Sequence[str | os.PathLike[str]], reading: Reading, empty_rows: bool
) -> Source:
    expanded = (os.path.expanduser(pattern) for pattern in patterns)
    found = [(file, pattern) for pattern in expanded for file in _find(pattern)]
    files = [file for file, _ in found]
    constants = partition_values([(file.label, pattern) for file, pattern in found])
    sizes = current_sizes()
    small = sum(map(_text_size, files)) <= sizes.csv_bytes
    opened = [_open(file, reading, empty_rows, sizes, small) for file in files]
    sources = [with_constants(v, own) for (v, _), own in zip(opened, constants, strict=True)]
    first = sources[0]
    for file, source in zip(files, sources, strict=True):
        _require_same_columns(first.names, source.names, files[0].label, file.label)
    streamed = sum(spared for _, spared in opened) > sizes.held_bytes
    fragments = [fragment for source in sources for fragment in source.fragments]
    if not streamed:
        fragments = [batch for fragment in fragments for batch in _held(fragment, first.names)]
    # A single file keeps its own list of notes, since later reads append to it.
    notes = [note for source in sources for note in source.notes] if files[1:] else first.notes
    paths = [file.path for file in files]
    return first._replace(fragments=fragments, streamed=streamed, notes=notes, paths=paths)


def _open(
    file: StoredFile, reading: Reading, empty_rows: bool, sizes: Sizes, small: bool
) -> tuple[Source, int]:
    """Open a file by its content. Also return about how many bytes it would take to hold."""
    if file.magic.startswith(_PARQUET):
        from snugfit.rows.reading.sources.parquet import open_parquet

        return open_parquet(file, sizes)
    if file.magic.startswith(_WORKBOOKS):
        from snugfit.rows.reading.sources.workbooks import open_workbook

        return open_workbook(file, reading, empty_rows), 0
    if file.size and file.path.suffix.lower() == ".parquet":
        raise file.damaged("Parquet", ValueError("it does not start with PAR1"))
    return open_delimited(file, reading, empty_rows, sizes, small), _text_size(file)


def _held(fragment: Fragment, names: Sequence[str]) -> Iterable[Batch]:
    return fragment.held() if hasattr(fragment, "held") else fragment.batches(names)


def _text_size(file: StoredFile) -> int:
    return file.size * (GZIP_RATIO if file.magic.startswith(GZIP) else 1)


def _find(pattern: str) -> list[StoredFile]:
    if pattern == "-":
        return [_spooled(sys.stdin.buffer, "standard input")]
    if os.path.isdir(pattern):
        names = _names_in(pattern)
    elif os.path.isfile(pattern):
        names = [pattern]
    elif os.path.exists(pattern):
        with open(pattern, "rb") as pipe:
            return [_spooled(pipe, pattern)]
    else:
        names = glob.glob(pattern, recursive=True)
    names = sorted(filter(os.path.isfile, names), key=_natural_order)
    if not names:
        raise _nothing_at(pattern)
    return [StoredFile.at(Path(name), name) for name in names]


def _names_in(folder: str) -> list[str]:
    """List a folder's files and partitions, skipping marker files such as _SUCCESS."""
    names = glob.glob(os.path.join(glob.escape(folder), "[!_]*"))
    partitions = [name for name in names if is_partition(name) and os.path.isdir(name)]
    return names + [name for partition in partitions for name in _names_in(partition)]


def _natural_order(name: str) -> list[str | int]:
    """Return a sort key that puts part.2 before part.10."""
    return [int(run) if at % 2 else run for at, run in enumerate(re.split(r"([0-9]+)", name))]


def _spooled(stream: IO[bytes], label: str) -> StoredFile:
    """Copy a stream, which can be read only once, to a file that lasts until the program ends."""
    with tempfile.NamedTemporaryFile(prefix="snugfit-", delete=False) as copy:
        atexit.register(Path(copy.name).unlink, missing_ok=True)
        shutil.copyfileobj(stream, copy)
    return StoredFile.at(Path(copy.name), label)


def _nothing_at(pattern: str) -> SnugfitError:
    if os.path.isdir(pattern):
        return SnugfitError(f"The folder {pattern} holds no files. Give a file or a pattern.")
    if "://" in pattern:
        return SnugfitError(f"{pattern} is not a file on this machine. Download it first.")
    if any(char in pattern for char in "*?["):
        return SnugfitError(f"No file matches the pattern {pattern}. Check its folder and ending.")
    folder, name = os.path.split(pattern)
    nearest = difflib.get_close_matches(name, glob.glob("*", root_dir=folder or "."), n=1)
    hint = f"Did you mean {os.path.join(folder, nearest[0])}?" if nearest else "Check the path."
    return SnugfitError(f"There is no file {pattern}. {hint}")


def _require_same_columns(
    expected: Sequence[str], found: Sequence[str], first: str, other: str
) -> None:
    lacks, adds = sorted({*expected} - {*found}), sorted({*found} - {*expected})
    if lacks or adds:
        changes = [
            f"{verb} {listed(map(repr, names))}"
            for verb, names in (("lacks", lacks), ("adds", adds))
            if names
        ]
        raise SnugfitError(
            f"The files' columns differ: beside {first}, {other} {' and '.join(changes)}. "
            "Give only files that have the same columns."
        )
