"""The user's data as numbers, ready to fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from snugfit.columns.encoding import Encoding
from snugfit.columns.held_out import HeldOutEncoder
from snugfit.columns.target import Target
from snugfit.rows.source import Rows
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import Note


class ColumnUse(NamedTuple):
    """How a column was read and what became of it, in words, and how many gaps it has."""

    name: str
    reading: str
    use: str
    missing: int = 0


class Indicators(NamedTuple):
    """The fields that a `Dataset` takes on when its categories are expanded into indicators."""

    encoding: Encoding
    notes: Sequence[Note]
    uses: Sequence[ColumnUse]
    rough_centre: Floats
    ends: Floats


@dataclass(frozen=True)
class Dataset:
    """The training data as numbers. The "rows in use" have a target and a positive weight.

    given : how many rows the user gave.
    kept : returns the position among those of each row in use.
    place : where the user finds the row in use with this number.
    side : returns, for the rows in use, a column named or given for validation (groups or
        times), as numbers that are equal or ordered as its values are.
    times : as `side`, with labels in the order of the times they stand for, or else refused.
    held_out : encodes the further rows (X, y) as these were, and adds to `notes` what the user
        should know about them. y may name a column of X; None names the target.
    check_unchanged : raises if the caller has changed the data since it was prepared.
    rough_centre : (inputs,), a typical value of each input.
    uses : how each column of a table was read and used. Arrays have none.
    paths : the files that the rows come from, which no output may overwrite.
    ends : (2, inputs), the range of each input, where a table's survey has measured it.
    indicators : set while each category is one input, its level's index. See `with_indicators`.
    indexed : set once categories are indicators, to the dataset from before that.
    not_missing : the numbers that the user says are real, though they look like codes.
    ranked : the categories whose type says that their levels ascend.
    """

    rows: Rows
    encoding: Encoding
    target: Target
    notes: list[Note]
    given: int
    kept: Callable[[], Ints]
    place: Callable[[int], str]
    side: Callable[[Any], Floats]
    times: Callable[[Any], Floats]
    held_out: HeldOutEncoder
    check_unchanged: Callable[[], None]
    rough_centre: Floats
    uses: Sequence[ColumnUse] = ()
    paths: Sequence[Path] = ()
    ends: Floats | None = None
    indicators: Indicators | None = None
    indexed: "Dataset | None" = None
    not_missing: Sequence[str] = ()
    ranked: Sequence[str] = ()

    @property
    def extra_indicators(self) -> int:
        """How many inputs `with_indicators` would add."""
        return len(self.indicators.rough_centre) - self.rows.width if self.indicators else 0
