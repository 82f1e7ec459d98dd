"""The files that a command writes: checked first, and put in place only if all went well."""

import csv
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TextIO

from snugfit.spec.errors import SnugfitError
from snugfit.spec.output import PathLike, check_output, written_atomically
from snugfit.spec.results import ResultTable
from snugfit.spec.spreadsheets import inert

Writer = Callable[[Path], object]

# Endings by which other programs choose how to open a file.
_FORMATS = {
    *(".csv", ".tsv", ".json", ".jsonl", ".html", ".pdf", ".docx", ".png", ".svg"),
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".pq", ".feather", ".arrow"),
    *(".npy", ".npz", ".h5", ".pkl", ".pickle", ".joblib", ".onnx"),
    *(".gz", ".bz2", ".xz", ".zst", ".zip"),
}


def check_outputs(outputs: Sequence[PathLike], inputs: Iterable[PathLike] = ()) -> None:
    """Refuse an output that cannot be written, or is an input or another output."""
    taken = {_identity(os.path.expanduser(path)): "it is also an input" for path in inputs}
    for path in outputs:
        identity = _identity(check_output(path))
        if identity in taken:
            reason = f"{taken[identity]}. Choose another name"
            raise SnugfitError(f"Cannot write {os.fspath(path)!r}: {reason}.")
        taken[identity] = "another output has the same name"


def check_ending(path: str | None, ending: str) -> None:
    """Refuse a name that promises another format than the one with this `ending`."""
    if path is not None and (given := Path(path).suffix.lower()) in _FORMATS - {ending}:
        raise SnugfitError(
            f"Cannot write {path!r}: this output is {ending} text, not {given}. "
            f"End its name in {ending}."
        )


def _identity(path: PathLike) -> object:
    """Return a key that is equal for every path to the same file."""
    if not os.path.exists(path):
        return os.path.normcase(path)
    found = os.stat(path)
    return found.st_dev, found.st_ino


def write_all(writers: Mapping[Any, Writer]) -> None:
    """Write each file, or none if one fails."""
    with ExitStack() as stack:
        for path, write in writers.items():
            write(stack.enter_context(written_atomically(path)))


def destinations(output: str | None) -> list[str]:
    """The file that `--output` names, or nothing for standard output."""
    return [] if output in (None, "-") else [str(output)]


@contextmanager
def text_output(output: str | None) -> Iterator[TextIO]:
    """A stream in UTF-8 whose line ends are left as written."""
    for path in destinations(output):
        with written_atomically(path) as temporary, _opened(temporary) as file:
            yield file
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    yield sys.stdout


def _opened(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", newline="")


def write_rows(rows: Iterable[Iterable[object]], file: TextIO) -> None:
    """Write CSV with LF line ends. They replace CRLF, since csv quotes a CR only under CRLF."""
    lines = SimpleNamespace(write=lambda line: file.write(line[:-2] + "\n"))
    csv.writer(lines).writerows(rows)


def write_table(table: ResultTable, path: Path) -> None:
    columns = [map(_cell, table[name].tolist()) for name in table]
    with _opened(path) as file:
        write_rows([map(inert, table), *zip(*columns, strict=True)], file)


def _cell(value: object) -> object:
    return inert(value) if isinstance(value, str) else "" if value != value else value
