"""What every source hands over: stretches of rows, whose columns are not yet interpreted."""

import datetime
import decimal
import numbers
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from snugfit.rows.arrays import as_float, is_gap, spread
from snugfit.rows.table import Labels, Values
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import Note

# These mean "missing" in any column. They are compared in lower case.
GAPS = frozenset({"", "na", "n/a", "nan", "null", "?", "#n/a", "<na>", "\\n"})
# These could be a category's name, so they mean "missing" only among numbers and dates.
VALUE_GAPS = GAPS | {
    *("none", "nil", "missing", "nat", "n.a.", "n.a", "n.d.", "nd", "n/d", "#na", "-nan", ":"),
    *("-", "--", "---", "–", "—", ".", "..", "...", "…", "*", "**", "***", "****", "*****"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
}

# Cells become Python's strings, to be copied into an output, this many rows at a time.
WRITTEN_ROWS = 8192

Mark = Literal[".", ","]
CellKind = Literal["number", "date", "time", "written", "category", "boolean"]


class Cells(NamedTuple):
    """One column of a stretch, with the type that its source declares.

    "written" is text that may mean anything. It, "category" and "boolean" hold `Labels`.
    """

    kind: CellKind
    values: Values


class Bare(NamedTuple):
    """Written numbers that can be read in one way only, and whether any has a decimal point."""

    values: Floats
    pointed: bool


class Typed(str):
    """The text of a cell that its source holds as a number, so that its point is no puzzle."""

    __slots__ = ()


class Stretch(ABC):
    """`count` consecutive rows, in memory."""

    count: int

    @abstractmethod
    def cells(self, name: str) -> Cells: ...

    def kind(self, name: str) -> CellKind:
        """The kind of `cells(name)`, which a typed source knows without reading them."""
        return self.cells(name).kind

    def short_cut(self, name: str) -> Mark | None:
        """The decimal mark by which `cells` has parsed a written column, if it has."""
        return None

    def is_written(self, name: str) -> bool:
        """Whether the source holds this column as text, even if a short cut has parsed it."""
        return self.kind(name) == "written" or self.short_cut(name) is not None

    def text_cells(self, name: str) -> Cells:
        """The cells as their source has them, where `cells` takes a short cut to numbers."""
        return self.cells(name)

    def written(self, name: str) -> Iterator[list[str]]:
        """The cells as text, `WRITTEN_ROWS` at a time."""
        codes, levels = as_written(self.text_cells(name))
        texts = np.array([*levels, ""], dtype=object)
        for first in range(0, self.count, WRITTEN_ROWS):
            yield texts[codes[first : first + WRITTEN_ROWS]].tolist()

    def first_texts(self, name: str, count: int) -> Iterator[str]:
        """A written column's first cells, with no work spent on the others."""
        codes, levels = as_labels(self.cells(name))
        return (levels[code] for code in codes[:count].tolist() if code >= 0)

    def bare(self, name: str) -> Bare | None:
        """A written column's numbers, if they need no judging."""
        return None

    def matrix(self, names: Sequence[str]) -> Floats | None:
        return None

    def place(self, row: int) -> str:
        return f"row {row}"

    def stretches(self, names: Sequence[str]) -> Iterable["Stretch"]:
        return (self,)


class Piece(Protocol):
    """A share of a source that can be read by itself, on any worker."""

    def stretches(self, names: Sequence[str]) -> Iterable[Stretch]:
        """Its rows in order, with at least these columns."""


class Source(NamedTuple):
    """An opened source. Unless it is `streamed`, its pieces are stretches.

    `head` holds the first rows as written, where the pieces take a short cut to numbers.
    """

    names: Sequence[str]
    pieces: Sequence[Piece]
    streamed: bool = False
    notes: Sequence[Note] = ()
    paths: Sequence[Path] = ()
    separator: str | None = None
    head: Stretch | None = None


def labels_of(items: Sequence[Any]) -> Labels:
    index = {item: code for code, item in enumerate(dict.fromkeys(items))}
    return Labels(np.fromiter(map(index.__getitem__, items), np.intp, len(items)), list(index))


def relabel(labels: Labels, levels: Sequence[Any]) -> Labels:
    """Give each level a new value. Equal ones merge, and None is a gap."""
    index: dict[Any, int] = {}
    codes = [-1 if level is None else index.setdefault(level, len(index)) for level in levels]
    if len(index) == len(levels):
        return Labels(labels.codes, levels)
    return Labels(np.array([*codes, -1])[labels.codes], list(index))


def cells_of_objects(labels: Labels) -> Cells:
    """Type a column of Python objects by what they are."""
    types = set(map(type, labels.levels))
    if types <= {str}:
        return Cells("written", labels)
    labels = relabel(labels, [None if is_gap(item) else item for item in labels.levels])
    levels = labels.levels
    if levels and all(isinstance(item, bool | np.bool_) for item in levels):
        return Cells("boolean", Labels(labels.codes, [bool(item) for item in levels]))
    if levels and all(isinstance(item, numbers.Real | decimal.Decimal) for item in levels):
        return Cells("number", spread(labels, list(map(as_float, levels)), np.nan))
    if levels and all(isinstance(item, datetime.timedelta) for item in levels):
        return Cells("number", spread(labels, [item.total_seconds() for item in levels], np.nan))
    return Cells("written", relabel(labels, [text_of(item) for item in levels]))


def as_labels(cells: Cells) -> Labels:
    """The cells as levels: whole numbers as ints, and dates and times as text."""
    if isinstance(cells.values, Labels):
        return cells.values
    distinct, codes = np.unique(cells.values, return_inverse=True)
    level = {"date": _date_text, "time": _time_text}.get(cells.kind, whole_if_possible)
    levels = [None if value != value else level(value) for value in distinct.tolist()]
    return relabel(Labels(codes, distinct.tolist()), levels)


def as_written(cells: Cells) -> Labels:
    """The cells as text."""
    labels = as_labels(cells)
    if cells.kind == "written":
        return labels
    return Labels(labels.codes, [text_of(level) for level in labels.levels])


def text_of(item: object) -> str:
    if isinstance(item, str):
        return item if isinstance(item, Typed) else str(item)
    if isinstance(item, float | np.floating | decimal.Decimal):
        return Typed(whole_if_possible(float(item)))
    return item.decode(errors="replace") if isinstance(item, bytes) else str(item)


def whole_if_possible(value: float) -> float:
    return int(value) if value.is_integer() and abs(value) <= 2**53 else value


def _date_text(seconds: float) -> str:
    stamp = np.datetime64(round(seconds * 1e6), "us")
    return str(np.datetime_as_string(stamp, unit="auto"))


def _time_text(seconds: float) -> str:
    return (datetime.datetime.min + datetime.timedelta(seconds=seconds)).time().isoformat()
