"""The user's data as numbers, ready to fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from snugfit.rows.source import Block, Rows
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import Note
from snugfit.terms.encoding import Encoding


@dataclass(frozen=True)
class Target:
    """What is predicted.

    classes : the sorted labels as the user gave them, or None for a numeric target.
    class_counts : how many rows each class has.
    """

    name: str
    classes: NDArray[Any] | None = None
    class_counts: Ints | None = None


@dataclass(frozen=True)
class Dataset:
    """The rows in use: those with a target and a positive weight.

    given : how many rows the user gave.
    kept : returns the position among those of each row in use.
    place : where the user finds the row in use with this number.
    side : returns, for the rows in use, a column named or given for validation (groups or
        times), as numbers that are equal or ordered as its values are.
    held_out : encodes the further rows (X, y) as these were.
    check_unchanged : raises if the caller has changed the data since it was prepared.
    """

    rows: Rows
    encoding: Encoding
    target: Target
    notes: Sequence[Note]
    given: int
    kept: Callable[[], Ints]
    place: Callable[[int], str]
    side: Callable[[Any], Floats]
    held_out: Callable[[Any, Any], Block]
    check_unchanged: Callable[[], None]
