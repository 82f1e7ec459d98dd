"""What a frame or a file looks like once it is opened: named, typed columns, read in parts."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from msgspec import Struct

from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import Note, SnugfitError, listed
from snugfit.spec.reading import DateOrder

Kind = Literal["number", "text", "boolean", "date", "time", "empty"]
# The `unit` of a column of durations, and of one of dates that are written like 20240131.
SECONDS, COMPACT_DATE = "seconds", "yyyymmdd"


class Labels(NamedTuple):
    """Text, booleans or categories: row i holds `levels[codes[i]]`, or nothing if that is -1.

    The levels are the values as given, in no set order, and may differ from chunk to chunk.
    """

    codes: Ints
    levels: Sequence[Any]


class LevelOrder(NamedTuple):
    """The levels of a category, in the order that its type lists them.

    ranked : whether the type also says that the levels ascend, as an ordered categorical does.
    """

    levels: Sequence[Any] = ()
    ranked: bool = False


UNDECLARED = LevelOrder()

# Numbers are float64 with NaN for a gap. Dates are seconds since 1970, times since midnight.
Values = Floats | Labels


# Records that exist for each column are structs, which take a tenth of a dataclass's time to make.
class Column(Struct, frozen=True):
    """How one column is read. A model keeps this, to read new tables in the same way.

    decimal : the decimal mark, if the numbers were written with marks.
    grouped : whether the other of point and comma was seen between thousands.
    unit : the sign or word beside the numbers, such as "$" or "%". It never rescales them.
        Durations have `SECONDS`, and dates without separators `COMPACT_DATE`.
    date_order : the order of day and month, if the dates were written with the year last.
    markers : further markers of a missing value: the user's own, and codes such as -999.
    coded : whether the levels of a text column are numbers.
    forced : whether words in a number column count as missing, as the user asked.
    """

    name: str
    kind: Kind
    decimal: Literal[".", ","] | None = None
    grouped: bool = False
    unit: str = ""
    date_order: DateOrder | None = None
    markers: tuple[str, ...] = ()
    coded: bool = False
    forced: bool = False

    @property
    def plain(self) -> bool:
        """Whether the numbers need no conversion, so that `Table.matrix` can supply them."""
        return self.kind == "number" and not self.markers and not self.percent

    @property
    def percent(self) -> bool:
        """Whether the unit is % or ‰, so that a bare 0.5 in new rows is ambiguous."""
        return self.unit in ("%", "‰")

    def describe(self) -> str:
        """The reading in a few words, such as "number, decimal comma, in €"."""
        words: str = "numbered categories" if self.coded else self.kind
        if self.decimal == ",":
            words += ", decimal comma"
        if self.grouped:
            words += ", thousands marks"
        if self.unit:
            words += f", in {self.unit}"
        if self.date_order:
            words += f", {self.date_order}"
        if self.markers:
            words += f", {listed(self.markers)} as missing"
        return f"{words}, words as missing" if self.forced else words


class Chunk(NamedTuple):
    """`count` consecutive rows of some columns."""

    count: int  # type: ignore[assignment]
    values: dict[str, Values]


# Reads one partition of a table, afresh at each call. It pickles, so a worker can run it.
Part = Callable[[], Iterator[Chunk]]


class GuessContradicted(SnugfitError):
    """A streamed column's later rows do not fit what was guessed from its first ones."""


class Table(Protocol):
    """An opened frame, file or set of files, whose columns are inferred and read on demand."""

    @property
    def names(self) -> Sequence[str]:
        """Every column's name, in order."""

    @property
    def notes(self) -> Sequence[Note]:
        """What the user should know about how it was read. `columns` and `parts` add to it."""

    @property
    def paths(self) -> Sequence[Path]:
        """The files behind the table, which no output may overwrite."""

    @property
    def streamed(self) -> bool:
        """Whether the table is too large to hold, so that each pass must read it again."""

    def columns(self, names: Sequence[str], quantities: bool = False) -> list[Column]:
        """Infer how these columns are read. A column that nobody asks for can cause no error.

        The digits of `quantities` are never taken for codes.
        """

    def declared_order(self, name: str) -> LevelOrder:
        """Return the levels of a categorical column in the order that its type declares, if any."""

    def guessing(self, names: Sequence[str]) -> "Table":
        """Return this table, made to infer these columns from a stream's first rows alone.

        That spares a pass. Its parts check the rest as they read it, and raise
        `GuessContradicted` if the caller must go back to this table.
        """

    def parts(self, columns: Sequence[Column]) -> Sequence[Part]:
        """Return a reader for each partition, which reads these columns as they describe."""

    def matrix(self, names: Sequence[str]) -> Floats | None:
        """These columns as one array, if all are plain numbers in memory; NaN marks a gap.

        It may be the caller's own memory, of any real type and order: never write to it.
        """

    def written_rows(self, names: Sequence[str]) -> Iterator[tuple[str, ...]]:
        """These columns as text, a tuple for each row of the parts, to copy into an output."""

    def place(self, row: int) -> str:
        """Where the user finds this row (from 0), such as "line 14 of sales.csv"."""
