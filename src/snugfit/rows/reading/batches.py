"""What every source provides: batches of rows, whose cells are not yet interpreted."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, cast

import numpy as np

from snugfit.rows.reading.cells import (
    CellKind,
    Cells,
    DecimalMark,
    PlainNumbers,
    as_written,
    factorised,
)
from snugfit.rows.table import UNDECLARED, LevelOrder
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import Note

# Cells become Python's strings, to be copied into an output, this many rows at a time.
WRITTEN_ROWS = 8192


class Batch(ABC):
    """A record batch: `count` consecutive rows in memory, with columns found by name."""

    count: int

    @abstractmethod
    def cells(self, name: str) -> Cells:
        """Return one column's cells."""

    def kind(self, name: str) -> CellKind:
        """Return the kind of `cells(name)`, without reading them if the source is typed."""
        return self.cells(name).kind

    def declared_order(self, name: str) -> LevelOrder:
        """Return the order that the column's type gives its levels, if it is a category."""
        return self.cells(name).order if self.kind(name) == "category" else UNDECLARED

    def parsed_mark(self, name: str) -> DecimalMark | None:
        """Return the decimal mark with which Polars parsed this column of a text, if it did."""
        return None

    def is_written(self, name: str) -> bool:
        """Return whether the source holds this column as text, even if Polars parsed it."""
        return self.kind(name) == "written" or self.parsed_mark(name) is not None

    def text_cells(self, name: str) -> Cells:
        """Return the cells as their source has them, even where `cells` gives parsed floats."""
        return self.cells(name)

    def exact_cells(self, name: str) -> Cells:
        """As `text_cells`, but integers that are too long for a float come as text."""
        return self.text_cells(name)

    def first_number(self, name: str) -> float:
        """Return the first cell of a numeric column, without reading the others."""
        return float(cast(Floats, self.cells(name).values)[0])

    def written(self, name: str) -> Iterator[list[str]]:
        """Yield the cells as text, `WRITTEN_ROWS` at a time."""
        codes, levels = as_written(self.exact_cells(name))
        texts = np.array([*levels, ""], dtype=object)
        for first in range(0, self.count, WRITTEN_ROWS):
            yield texts[codes[first : first + WRITTEN_ROWS]].tolist()

    def first_texts(self, name: str, count: int) -> Iterator[str]:
        """Yield a text column's first `count` cells, without reading the others."""
        codes, levels = factorised(self.cells(name))
        return (levels[code] for code in codes[:count].tolist() if code >= 0)

    def plain_numbers(self, name: str) -> PlainNumbers | None:
        """Return a text column's numbers, if they can be read in one way only."""
        return None

    def repeats(self, name: str) -> Ints | None:
        """Return how many of the source's rows each row stands for, if this is a summary."""
        return None

    def matrix(self, names: Sequence[str]) -> Floats | None:
        """Return these columns as one array, if all are numbers that need no inference."""
        return None

    def place(self, row: int) -> str:
        """Say where the user finds a row of this batch, such as "line 14 of sales.csv"."""
        return f"row {row}"

    def batches(self, names: Sequence[str]) -> Iterable["Batch"]:
        """Return this batch alone, so that a batch is also a `Fragment`."""
        return (self,)


class Fragment(Protocol):
    """A part of a source, such as one file, that any worker can read by itself."""

    def batches(self, names: Sequence[str]) -> Iterable[Batch]:
        """Yield its rows in order, with at least these columns."""


class Source(NamedTuple):
    """An opened source. Unless it is `streamed`, its fragments are batches in memory.

    Where Polars parses a text file, `head` holds its first rows as they are written.
    `schema` is a batch with no rows, where that shows the declared types without a read.
    """

    names: Sequence[str]
    fragments: Sequence[Fragment]
    streamed: bool = False
    notes: Sequence[Note] = ()
    paths: Sequence[Path] = ()
    separator: str | None = None
    head: Batch | None = None
    schema: Batch | None = None

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        """Yield every row in order, with at least these columns."""
        for fragment in self.fragments:
            yield from fragment.batches(names)
