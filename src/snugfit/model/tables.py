"""Evaluate all the tables and tails of a formula together, sharing the work on their axes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from snugfit.rows.source import block_rows
from snugfit.spec.arrays import Floats, Ints, Matrix, dense
from snugfit.terms.shapes.axis import Axis
from snugfit.terms.shapes.layout import Values
from snugfit.terms.shapes.table import Table, padded
from snugfit.terms.tails import Tails

# Work is counted in cells to look up. Finding a row on an axis costs about as much as this many.
AXIS_WORK = 8
# From this much work, a prediction uses compiled code.
MIN_COMPILED_WORK = 2**21


class _Group(NamedTuple):
    """Tables with the same numbers of continuous and of discrete axes, the continuous ones first.

    starts : (tables, 1), where each begins among all the cells.
    axes, strides : (axes, tables) and (axes, tables, 1), each axis's number and its step in cells.
    """

    continuous: int
    starts: Ints
    axes: Ints
    strides: Ints

    def interpolated(self, cells: Floats, below: Ints, shares: Floats) -> Floats:
        """(outputs, rows): their sum. Each axis has a row of `below` and of `shares` beyond it."""

        def along(at: Ints, axis: int) -> Floats:
            if axis == self.continuous:
                return cells.take(at, axis=1)
            near, far = along(at, axis + 1), along(at + self.strides[axis], axis + 1)
            far -= near
            far *= beyond[axis]
            far += near
            return far

        beyond = shares[self.axes[: self.continuous]]
        return along(self.starts + (below[self.axes] * self.strides).sum(axis=0), 0).sum(axis=1)


def _key(axis: Axis) -> tuple[object, ...]:
    return tuple(v.tobytes() if isinstance(v, np.ndarray) else v for v in vars(axis).values())


class TableSum:
    """The sum of some tables, each given with its coefficients, (outputs, cells)."""

    def __init__(self, parts: Sequence[tuple[Table, Floats]]) -> None:
        unique: dict[object, Axis] = {}
        self.tables = [
            Values(
                tuple(unique.setdefault(_key(axis), axis) for axis in table.axes),
                padded(coef.reshape(-1, *table.shape)),
            )
            for table, coef in parts
        ]
        self.axes = list(unique.values())
        self.cells = np.hstack([table.reshape(len(table), -1) for _, table in self.tables])
        numbers, start = {axis: at for at, axis in enumerate(self.axes)}, 0
        members: dict[tuple[int, int], list[list[int]]] = {}
        for axes, table in self.tables:
            order = sorted(range(len(axes)), key=lambda at: axes[at].discrete)
            steps = [table.strides[1 + at] // table.itemsize for at in order]
            kind = sum(not axis.discrete for axis in axes), len(axes)
            members.setdefault(kind, []).append(
                [start, *(numbers[axes[at]] for at in order), *steps]
            )
            start += table[0].size
        self.groups = []
        for (continuous, count), rows in members.items():
            starts, axes_of, strides = np.split(np.array(rows).T, [1, 1 + count])
            self.groups.append(_Group(continuous, starts.T, axes_of, strides[..., None]))
        corners = sum(len(group.starts) << group.continuous for group in self.groups)
        self.work_per_row = corners + AXIS_WORK * len(self.axes)

    def add_to(self, scores: Floats, X: Matrix, compiled: bool) -> None:
        if compiled:
            from snugfit.solvers.shapes.look_up import add_tables, positions_on

            at = {axis: positions_on(axis, X, np.float64) for axis in self.axes}
            return add_tables(scores, self.tables, at)
        positions = np.array([axis.positions(X) for axis in self.axes])
        size = block_rows(4 * len(self.tables) * len(scores))
        for first in range(0, X.shape[0], size):
            rows = slice(first, first + size)
            below = positions[:, rows].astype(np.intp)
            shares = positions[:, rows] - below
            for group in self.groups:
                scores[:, rows] += group.interpolated(self.cells, below, shares)
        return None


class TailSum:
    """The sum of some tails. Nearly every row is within their ranges, where they add nothing."""

    def __init__(self, parts: Sequence[tuple[Tails, Floats]]) -> None:
        self.parts, self.inputs = parts, np.array([tails.input for tails, _ in parts])
        self.low, self.high = np.array([(tails.low, tails.high) for tails, _ in parts]).T

    def add_to(self, scores: Floats, X: Matrix) -> None:
        values = dense(X[:, self.inputs])
        outside = (values < self.low) | (values > self.high)
        for at in np.flatnonzero(outside.any(axis=0)).tolist():
            (tails, coef), rows = self.parts[at], np.flatnonzero(outside[:, at])
            scores[:, rows] += coef @ tails.at(values[rows, at, None]).T
