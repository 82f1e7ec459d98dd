"""Restate any `Lookup` with the three that every language has: levels, curves and grids.

In a table of two or three dimensions, each dimension first gives a position: 2.25 lies a quarter
of the way from its cell 2 to its cell 3. A grid is then read at those positions.
"""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
from msgspec import Struct

from snugfit.spec.arrays import Floats
from snugfit.spec.expressions import (
    Call,
    Choice,
    Clamp,
    Dimension,
    Expression,
    Lookup,
    Step,
    Sum,
    Where,
    plus,
)

# What a reader sees beside the zeros for a level that the table does not list.
UNLISTED = "any other"


class Levels(Choice, frozen=True, eq=False):
    """A `Choice` that is a shape's table, or gives a position in one."""

    role: str
    name: str


class Curve(Expression, frozen=True, eq=False):
    """Straight lines between two or more `points`, each a knot and a value. Level beyond them."""

    role: str
    name: str
    value: Step
    points: Sequence[tuple[float, float]]


class Cells(Struct, frozen=True, eq=False):
    """A shape's values in rows and columns, with what each of those stands for."""

    name: str
    values: Floats
    row_name: str
    row_labels: Sequence[str]
    column_name: str
    column_labels: Sequence[str]

    @property
    def legend(self) -> list[str]:
        """Lines for a comment. The user's text is quoted, so that none of it can end one."""
        across = [
            ", ".join(map(repr, self.column_labels[at : at + 8]))
            for at in range(0, len(self.column_labels), 8)
        ]
        return [
            f"A row for each {self.row_name!r}, and a column for each {self.column_name!r}:",
            *across,
        ]


class Grid(Expression, frozen=True, eq=False):
    """The `cells` at a position among their rows and one among their columns, interpolated."""

    cells: Cells
    row: Step
    column: Step
    role: str
    name: str


class Lookups:
    """Restates each of a program's lookups once. Those with a dimension in common share it."""

    def __init__(self) -> None:
        self.known: dict[Lookup, Expression] = {}
        self.positions: dict[Dimension, Step] = {}
        self.triples = 0

    def restated(self, lookup: Lookup) -> Expression:
        if lookup not in self.known:
            first, *others = lookup.dimensions
            self.known[lookup] = (
                self._grids(lookup)
                if others
                else _along(first, lookup.values.tolist(), 0, "shape", lookup.name)
            )
        return self.known[lookup]

    def _position(self, dimension: Dimension) -> Step:
        if dimension not in self.positions:
            cells, name = len(dimension.labels), dimension.name
            value = _along(dimension, range(cells), cells, "position", name)
            self.positions[dimension] = Step("position", name, value)
        return self.positions[dimension]

    def _grids(self, lookup: Lookup) -> Expression:
        """The shortest dimension runs across. A third one stacks several grids as layers."""
        values = np.pad(lookup.values, [(0, int(v.discrete)) for v in lookup.dimensions])
        *others, longest, shortest = order = _order(values.shape)
        *down, across = dimensions = [lookup.dimensions[at] for at in order]
        *row_labels, column_labels = ([*v.labels, *[UNLISTED] * v.discrete] for v in dimensions)
        cells = Cells(
            lookup.name,
            values.transpose(order).reshape(-1, values.shape[shortest]),
            ", ".join(v.name for v in down),
            list(map(", ".join, product(*row_labels))),
            across.name,
            column_labels,
        )
        row, column = self._position(down[-1]), self._position(across)
        layers, height = math.prod(values.shape[at] for at in others), values.shape[longest]
        if layers == 1:
            return Grid(cells, row, column, "shape", lookup.name)
        layer = depth = self._position(down[0])
        self.triples += 1
        label = str(self.triples)
        if not down[0].discrete:
            layer = Step("layer", label, Call("floor", Clamp(depth, -math.inf, layers - 2)))
        row = Step("line", label, Sum(((height, (layer,)), (1, (row,)))))
        if down[0].discrete:
            return Grid(cells, row, column, "shape", lookup.name)
        near = Step("near", label, Grid(cells, row, column, "near", label))
        next_row = Step("next_line", label, plus(row, height))
        far = Step("far", label, Grid(cells, next_row, column, "far", label))
        return Sum(((1, (near,)), (1, (_minus(far, near), _minus(depth, layer)))))


def _order(shape: Sequence[int]) -> list[int]:
    """The dimensions, with the shortest last and the longest before it."""
    *others, shortest = sorted(range(len(shape)), key=lambda at: -shape[at])
    return [*reversed(others), shortest]


def _minus(left: Expression, right: Expression) -> Sum:
    return Sum(((1, (left,)), (-1, (right,))))


def _along(
    dimension: Dimension, results: Sequence[float], default: float, role: str, name: str
) -> Expression:
    """The result for a value's cell, or the default for a level that has none."""
    value, by_knot = dimension.value, dict(zip(dimension.knots, results, strict=False))
    found: Expression
    if dimension.discrete:
        cases = by_knot
        if isinstance(index := value.value, Choice):
            # A category's text leads straight to the result, with no need of its index.
            value, cases = index.key, {k: by_knot.get(v, default) for k, v in index.cases.items()}
        found = Levels(value, {k: v for k, v in cases.items() if v != default}, default, role, name)
    elif len(by_knot) > 1:
        # With a gap, the curve is only a part of the shape.
        role = "curve" if dimension.gap and role == "shape" else role
        found = Curve(role, name, value, list(by_knot.items()))
    else:
        found = Sum(((results[0], ()),))
    return found if dimension.gap is None else Where(dimension.gap, results[-1], found)
