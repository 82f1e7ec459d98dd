"""The block of one shape: a table of values, which is linear between its knots."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from snugfit.columns.encoding import Encoding
from snugfit.rows.source import Rows
from snugfit.spec.arrays import Floats, Ints, Matrix
from snugfit.terms.block import Piece, TermBlock
from snugfit.terms.shapes.axis import Axis

if TYPE_CHECKING:
    from snugfit.terms.scores import ExportedScores

# For each row, a cell of the flattened table, and the weight that the row gives it.
Corner = tuple[Ints, Floats]
# With this many sets of amounts to spread, one sparse product is worth SciPy's import.
MANY_SETS = 20


def corners(axes: Sequence[Axis], positions: Sequence[Floats]) -> list[Corner]:
    """The cells around each row: two on a curve, four on a pair of curves, and so on."""
    found: list[Corner] = []
    for axis, position in zip(axes, positions, strict=True):
        below, last = position.astype(np.intp), axis.cells - 1
        if axis.discrete:
            own = [(np.minimum(below, last), (below <= last).astype(position.dtype))]
        else:
            above = position - below.astype(position.dtype)
            own = [(below, 1 - above), (np.minimum(below + 1, last), above)]
        found = [(c * axis.cells + at, w * weight) for c, w in found for at, weight in own] or own
    return found


def look_up(around: Sequence[Corner], table: Floats) -> Floats:
    """Interpolate tables (outputs, cells) at each row, giving (outputs, rows)."""
    (cells, weights), *others = around
    values = table.take(cells, axis=1) * weights
    for cells, weights in others:
        values += table.take(cells, axis=1) * weights
    return values


def padded(table: Floats) -> Floats:
    """Add two cells of 0 to each axis of tables (outputs, ...).

    An unknown level lies one cell beyond the last, and interpolation reads its neighbour too.
    """
    larger = np.zeros((len(table), *(cells + 2 for cells in table.shape[1:])))
    larger[tuple(map(slice, table.shape))] = table
    return larger


def spread(around: Sequence[Corner], amounts: Floats, cells: int) -> Floats:
    """Share each row's amount among the cells around it. This is `look_up` transposed."""
    return np.sum([np.bincount(at, amounts * weights, cells) for at, weights in around], axis=0)


def spread_each(around: Sequence[Corner], amounts: Floats, cells: int) -> Floats:
    """Apply `spread` to each set of amounts, (sets, rows), giving (sets, cells)."""
    if len(amounts) < MANY_SETS:
        return np.array([spread(around, own, cells) for own in amounts])
    from scipy.sparse import csr_array

    places, weights = (np.column_stack(each).ravel() for each in zip(*around, strict=True))
    starts = np.arange(0, len(places) + 1, len(around))
    shares = csr_array((weights, places, starts), shape=(amounts.shape[1], cells))
    return np.asarray(shares.T @ amounts.T).T


@dataclass(frozen=True, eq=False)
class Table(TermBlock):
    """A column for each cell, the last axis running fastest. Its coefficient is the value there."""

    axes: tuple[Axis, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.cells for axis in self.axes)

    @property
    def width(self) -> int:
        return prod(self.shape)

    @property
    def inputs(self) -> Sequence[int]:
        return sorted({index for axis in self.axes for index in axis.inputs})

    @property
    def degrees(self) -> Floats:
        """The number of axes, so that curves are listed first, then pairs, then triples."""
        return np.full(self.width, float(len(self.axes)))

    @property
    def cells_per_row(self) -> int:
        return 16

    def name(self, encoding: Encoding) -> str:
        """The shape's name, such as "hour*workday"."""
        return "*".join(axis.name(encoding) for axis in self.axes)

    def names(self, encoding: Encoding) -> list[str]:
        return list(map("*".join, product(*(axis.cell_names(encoding) for axis in self.axes))))

    def corners(self, X: Matrix) -> list[Corner]:
        return corners(self.axes, [axis.positions(X) for axis in self.axes])

    def columns(self, X: Matrix) -> Floats:
        columns, rows = np.zeros((X.shape[0], self.width)), np.arange(X.shape[0])
        for cells, weights in self.corners(X):
            columns[rows, cells] += weights
        return columns

    def combine(self, X: Matrix, coef: Floats) -> Floats:
        return look_up(self.corners(X), coef)

    def means(self, rows: Rows) -> None:
        """Return None: a shape's table is already centred."""

    def pieces(self, encoding: Encoding, coef: Floats, means: Floats | None) -> Iterator[Piece]:
        sides = tuple(axis.side(encoding) for axis in self.axes)
        place = self.inputs.index
        renumbered = tuple(
            replace(
                axis, input=place(axis.input), gap=None if axis.gap is None else place(axis.gap)
            )
            for axis in self.axes
        )
        yield Piece(sides, np.array(self.inputs), Table(renumbered), coef, self.axes)

    def export(self, coef: Floats, scores: "ExportedScores") -> None:
        from snugfit.terms.shapes.exported import export_table

        export_table(self.name(scores.encoding), self.axes, coef.reshape(-1, *self.shape), scores)
