"""One axis of a shape's table, which locates each row among its knots or levels."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from snugfit.columns.encoding import Encoding
from snugfit.spec.arrays import Floats, Matrix, column_of
from snugfit.terms.side import Side

# What a date gives besides its trend. A shape of one is named as in "season(day)".
DatePart = Literal["season", "weekday", "hour"]
WEEKDAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"


@dataclass(frozen=True, eq=False)
class Axis:
    """A table has a cell for each of the ascending `knots`, and then one for gaps if it has any.

    A row's position is a number: 2.25 lies a quarter of the way from knot 2 to knot 3. Beyond the
    first or last knot it stays there.

    discrete : whether the knots are levels, which a value must equal. A category's are the indices
        of its levels, and -1 for its gaps. Any other value has the position `cells`, and no effect.
    gap : the input that is 1 where this one is missing.
    period : if set, the value is (input · scale + phase) modulo the period, rounded down if it is
        discrete. The knots of a curve then run from 0 to the period, whose cells hold equal values.
    """

    input: int
    knots: Floats
    discrete: bool = False
    gap: int | None = None
    period: float | None = None
    scale: float = 1.0
    phase: float = 0.0
    part: DatePart | None = None

    @property
    def cells(self) -> int:
        return len(self.knots) + (self.gap is not None)

    @property
    def inputs(self) -> tuple[int, ...]:
        return (self.input,) if self.gap is None else (self.input, self.gap)

    def with_knots(self, knots: Floats) -> "Axis":
        return self if len(knots) == len(self.knots) else replace(self, knots=knots)

    def values(self, X: Matrix) -> Floats:
        """Each row's value, on the scale of the knots."""
        values = column_of(X, self.input)
        if self.period is None:
            return values
        values = np.mod(values * self.scale + self.phase, self.period)
        return np.floor(values) if self.discrete else values

    def positions(self, X: Matrix) -> Floats:
        positions = self.locate(self.values(X))
        if self.gap is not None:
            positions[column_of(X, self.gap) != 0] = len(self.knots)
        return positions

    def locate(self, values: Floats) -> Floats:
        """The positions of these values, none of which is a gap."""
        if not self.discrete:
            return np.interp(values, self.knots, np.arange(len(self.knots), dtype=float))
        at = self.knots.searchsorted(values)
        return np.where(self.knots.take(at, mode="clip") == values, at, float(self.cells))

    def onto(self, finer: "Axis") -> Floats:
        """Return the matrix, (finer's cells, cells), that interpolates a table onto more knots."""
        matrix = np.zeros((finer.cells, self.cells))
        positions = self.locate(finer.knots)
        distance = np.abs(positions[:, None] - np.arange(len(self.knots)))
        matrix[: len(positions), : len(self.knots)] = np.maximum(1 - distance, 0)
        if self.gap is not None:
            matrix[-1, -1] = 1
        return matrix

    def side(self, encoding: Encoding) -> Side:
        return Side(int(encoding.column_of[self.input]), self.part)

    def name(self, encoding: Encoding) -> str:
        return self.side(encoding).name(encoding)

    def labels(self, encoding: Encoding) -> list[str]:
        """What each cell stands for: a level, or a number."""
        source = encoding.used[encoding.column_of[self.input]]
        if self.part == "weekday":
            labels = [WEEKDAYS[int(day)] for day in self.knots]
        elif source.indexed:
            levels = [*(level.label for level in source.levels), source.gap_label or ""]
            labels = [levels[int(index)] for index in self.knots]
        else:
            labels = [repr(knot).removesuffix(".0") for knot in self.knots.tolist()]
        return labels if self.gap is None else [*labels, source.gap_label or ""]

    def cell_names(self, encoding: Encoding) -> list[str]:
        """As in "age@40" for a knot, and "district=Hills" or "age=missing" for a level."""
        name, knots = self.name(encoding), 0 if self.discrete else len(self.knots)
        labels = enumerate(self.labels(encoding))
        return [f"{name}{'@' if at < knots else '='}{label}" for at, label in labels]
