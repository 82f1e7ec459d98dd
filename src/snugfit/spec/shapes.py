"""What a user can say about a sum of shapes."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, TypeAlias

from snugfit.spec.errors import SnugfitError, unknown

SHAPES = ("line", "curve", "levels")
# A table of more columns than this could be neither drawn nor filled with data.
MAX_ORDER = 3


@dataclass(frozen=True)
class Cycle:
    """A curve that wraps around, as hours do with `Cycle(24)` and degrees with `Cycle(360)`.

    For a date the period is in days, and for a time of day in hours.
    """

    period: float

    def __post_init__(self) -> None:
        period: object = self.period
        if isinstance(period, bool) or not (
            isinstance(period, Real) and 0 < float(period) < math.inf
        ):
            raise SnugfitError(
                f"A cycle's period must be a positive number, as 24 is for hours, not {period!r}."
            )


Shape: TypeAlias = str | Cycle


@dataclass(frozen=True)
class Shapes:
    """A request for a sum of shapes. Whatever it leaves out is found.

    numbers : the shape of every numeric column.
    by_column : the shapes of some columns, by name.
    interactions : the only pairs and triples of columns to use.
    """

    numbers: Shape | None = None
    by_column: tuple[tuple[str, Shape], ...] = ()
    interactions: tuple[tuple[str, ...], ...] | None = None

    @classmethod
    def of(cls, shapes: Any, interactions: Any) -> "Shapes | None":
        """Read `shapes` and `interactions` of `fit`. Return None if they do not ask for shapes."""
        listed = _interactions(interactions) if is_listed(interactions) else None
        if shapes is None:
            return None if listed is None else cls(interactions=listed)
        if not isinstance(shapes, Mapping):
            return cls(_shape(shapes), (), listed)
        return cls(None, tuple((column_name(k), _shape(v)) for k, v in shapes.items()), listed)


def is_listed(interactions: Any) -> bool:
    return isinstance(interactions, Iterable) and not isinstance(interactions, str | bytes)


def column_name(name: Any) -> str:
    """Return a column's name as text. An array's column 3 is called x3."""
    return f"x{name}" if isinstance(name, Integral) else str(name)


def _shape(shape: Any) -> Shape:
    if isinstance(shape, Cycle):
        return shape
    if not isinstance(shape, str):
        raise SnugfitError(
            "A shape must be 'line', 'curve', 'levels' or sf.Cycle(period), given for every "
            f"numeric column or by name, as in {{'hour': sf.Cycle(24)}}. Not {shape!r:.60}."
        )
    if shape == "cycle":
        raise SnugfitError("A cycle needs its period, as in sf.Cycle(24).")
    if shape not in SHAPES:
        raise unknown("shape", shape, SHAPES)
    return shape


def _interactions(given: Iterable[Any]) -> tuple[tuple[str, ...], ...]:
    found = []
    for item in given:
        columns = tuple(map(column_name, item)) if is_listed(item) else ()
        if not 2 <= len(set(columns)) == len(columns) <= MAX_ORDER:
            raise SnugfitError(
                "Each of interactions must name two or three different columns, as in "
                f"[('hour', 'workday')], not {item!r:.60}."
            )
        found.append(columns)
    return tuple(found)
