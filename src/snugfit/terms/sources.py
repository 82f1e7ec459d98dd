"""One column of the user's, and the inputs that are made of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from snugfit.rows.table import Column


@dataclass(frozen=True)
class Level:
    """A level of a category, or several rare ones pooled.

    keys : the `level_key` of each value that belongs to it.
    share : its part of the training rows' weight.
    indicated : whether it has an indicator. A baseline has none.
    """

    label: str
    keys: tuple[str, ...]
    share: float
    indicated: bool = True


class Input(NamedTuple):
    """One input, in the words that an exporter needs. By `kind`, its value is:

    "number" : (the column - origin) / unit, or `fill` at a gap. A date is first taken as
        seconds since 1970, and a time as seconds since midnight.
    "level" : 1 if the column's `level_key` is among `keys`, 0 if it is among `other_keys`,
        `fill` at a gap, and `unseen` for anything else.
    "missing" : 1 at a gap, else 0.
    """

    name: str
    column: Column
    kind: Literal["number", "level", "missing"]
    fill: float | None = None
    origin: float = 0.0
    unit: float = 1.0
    keys: tuple[str, ...] = ()
    other_keys: tuple[str, ...] = ()
    unseen: float = 0.0


@dataclass(frozen=True)
class Source:
    """A column in use.

    position : its place among the columns that were on offer.
    fill : the input that stands in for a gap in a number. None refuses gaps, as arrays do.
    """

    column: Column
    position: int
    fill: float | None = None

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        return (Input(self.column.name, self.column, "number", self.fill),)
