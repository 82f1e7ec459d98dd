"""What a frame or a file looks like once it is opened: named, typed columns, read in parts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import Note

Kind = Literal["number", "text", "boolean", "date", "time", "empty"]


class Labels(NamedTuple):
    """Text, booleans or categories: row i holds `levels[codes[i]]`, or nothing if that is -1.

    The levels are the values as given, in no set order, and may differ from chunk to chunk.
    """

    codes: Ints
    levels: Sequence[Any]


# Numbers are float64 with NaN for a gap. Dates are seconds since 1970, times since midnight.
Values = Floats | Labels


@dataclass(frozen=True)
class Column:
    """How one column is read. A model keeps this, to read new tables in the same way."""

    name: str
    kind: Kind


class Chunk(NamedTuple):
    """`count` consecutive rows of some columns."""

    count: int  # type: ignore[assignment]
    values: dict[str, Values]


# Reads one stretch of a table, afresh at each call. It pickles, so a worker can run it.
Part = Callable[[], Iterator[Chunk]]


class Table(Protocol):
    @property
    def names(self) -> Sequence[str]:
        """Every column's name, in order."""

    @property
    def notes(self) -> Sequence[Note]:
        """What the user should know about how the table was read."""

    @property
    def streamed(self) -> bool:
        """Whether the table is too large to hold, so that each pass must read it again."""

    def columns(self, names: Sequence[str]) -> list[Column]:
        """How these columns are read. A column that nobody asks for can cause no error."""

    def parts(self, columns: Sequence[Column]) -> Sequence[Part]:
        """The table's stretches in order, each reading these columns in the way they say."""

    def place(self, row: int) -> str:
        """Where the user finds this row (from 0), such as "line 14 of sales.csv"."""
