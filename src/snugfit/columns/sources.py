"""One column of the user's, and the inputs that are made of it."""

import math
import re
from typing import Any, Literal, NamedTuple
from unicodedata import normalize

import numpy as np
from msgspec import Struct

from snugfit.rows.table import Column
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.caching import cached_property

_OTHER_WIDTH = re.compile("[\uff00-\uffef]+")


def canonical_key(value: Any) -> str:
    """Return what a level is matched by, so that its different spellings are one level.

    Letter case, stray spaces, a full stop after the last letter, full-width forms, and whether an
    accent is a character of its own make no difference.
    """
    key = level_key(value)
    if not key.isascii():
        # Only full-width forms get NFKC, which would also turn 10² into 102.
        narrow = _OTHER_WIDTH.sub(lambda found: normalize("NFKC", found[0]), key)
        key = normalize("NFC", narrow)
    return key[:-1] if key.endswith(".") and key[-2:-1].isalpha() else key


def level_key(value: Any) -> str:
    """Return a value's text without letter case or stray spaces, as any export can compute it."""
    return level_label(value).casefold()


def level_label(value: Any) -> str:
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return " ".join(str(value).split())


class Level(Struct, frozen=True):
    """A level of a category, or several rare ones pooled.

    keys : its `canonical_key`, and the `level_key` of each of its spellings in training.
    share : its part of the weight of the training rows that have a level.
    indicated : whether it has an indicator. A baseline has none. In an indexed column, only a
        reference level that the user chose is marked so.
    """

    label: str
    keys: tuple[str, ...]
    share: float
    indicated: bool = True


class Input(NamedTuple):
    """One numeric input of the model, described for the exports. By `kind`, its value is:

    "number" : (the column - origin) / unit, or `fill` at a gap. A date is first taken as
        seconds since 1970, and a time as seconds since midnight.
    "level" : 1 if the column's `level_key` is among `keys`, 0 if it is another level's,
        `fill` at a gap, and `unseen` for anything else.
    "missing" : 1 at a gap, else 0.
    "index" : the index of the column's level; -1 at a gap, and -2 for a level that is unknown.
    """

    name: str
    column: Column
    kind: Literal["number", "level", "missing", "index"]
    fill: float | None = None
    origin: float = 0.0
    unit: float = 1.0
    keys: tuple[str, ...] = ()
    unseen: float = 0.0

    @property
    def scale(self) -> str:
        """What a date's or a time's numbers count, for an axis or a note. Otherwise empty."""
        if self.kind != "number" or self.column.kind not in ("date", "time"):
            return ""
        if self.column.kind == "time":
            return "hours since midnight"
        return f"days since {np.datetime64(int(self.origin), 's').astype('datetime64[D]')}"


class Source(Struct, frozen=True, dict=True):
    """A column in use: a category if it has `levels`, and otherwise a number.

    position : its place among the training data's columns, for matching a plain array's.
    fill : the input that stands in for a gap in a number. None refuses gaps, as arrays do.
    pooled : whether the last level pools the rare ones. It then takes unseen ones too.
    gap_label : names the indicator of gaps, which exists if the training rows had any.
    indexed : whether a category is one input, its level's index, and not indicators.
    """

    column: Column
    position: int
    fill: float | None = None
    origin: float = 0.0
    unit: float = 1.0
    levels: tuple[Level, ...] = ()
    pooled: bool = False
    gap_label: str | None = None
    indexed: bool = False

    def __post_init__(self) -> None:
        """Refuse what only a damaged model file can hold."""
        sizes = (self.fill or 0.0) + self.origin + self.unit
        keys: list[str] = []
        for level in self.levels:
            sizes += level.share
            keys += level.keys
        if not math.isfinite(sizes) or self.unit <= 0:
            fault = "a number that is out of range"
        elif bool(self.levels) != (self.column.kind in ("text", "boolean")):
            fault = "levels that do not suit its kind"
        elif (keys and len(set(keys)) < len(keys)) or (
            (self.pooled or self.indexed) and not self.levels
        ):
            fault = "levels that contradict each other"
        else:
            return
        raise ValueError(f"The column {self.column.name!r} has {fault}")

    @property
    def plain(self) -> bool:
        """Whether the column is its own single input, with no shift, scale or missing indicator."""
        return self.column.plain and self.gap_label is None and (self.origin, self.unit) == (0, 1)

    @property
    def width(self) -> int:
        """The number of `inputs`, counted without building them, which is slow on a wide table."""
        if self.indexed:
            return 1
        made = sum(level.indicated for level in self.levels) if self.levels else 1
        return made + (self.gap_label is not None)

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        name, column = self.column.name, self.column
        if self.indexed:
            return (Input(name, column, "index"),)
        if self.levels:
            made = [self._indicator(at) for at, v in enumerate(self.levels) if v.indicated]
        else:
            made = [Input(name, column, "number", self.fill, self.origin, self.unit)]
        if self.gap_label is not None:
            made.append(Input(f"{name}={self.gap_label}", column, "missing"))
        return tuple(made)

    def _indicator(self, at: int) -> Input:
        level = self.levels[at]
        return Input(
            f"{self.column.name}={level.label}",
            self.column,
            "level",
            fill=level.share if self.gap_label is None else 0.0,
            keys=level.keys,
            unseen=float(at == len(self.levels) - 1) if self.pooled else level.share,
        )

    @cached_property
    def level_of(self) -> dict[str, int]:
        """The index of each key's level."""
        return {key: at for at, level in enumerate(self.levels) for key in level.keys}

    @cached_property
    def input_of(self) -> Ints:
        """For each level, which of this column's inputs is its indicator, or -1."""
        indicated = np.array([level.indicated for level in self.levels], bool)
        return np.where(indicated, np.cumsum(indicated) - 1, -1)

    @cached_property
    def fallback_rows(self) -> Floats:
        """A category's inputs for an unseen level (row 0) and for a gap (row 1)."""
        unseen = [made.unseen for made in self.inputs]
        return np.array([unseen, [1 if v.kind == "missing" else v.fill for v in self.inputs]])
