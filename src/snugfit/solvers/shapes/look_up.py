"""Add up tables of shapes for many rows, with the compiled loops of `kernels`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from snugfit.solvers.shapes import kernels
from snugfit.spec.arrays import Floats, Matrix, column_of
from snugfit.terms.shapes.axis import Axis
from snugfit.terms.shapes.layout import Values


def positions_on(axis: Axis, X: Matrix, precision: type) -> Floats:
    """Return `axis.positions(X)` in this precision, by a compiled search."""
    if axis.discrete or len(axis.knots) < 2:
        return axis.positions(X).astype(precision, copy=False)
    positions: Floats = np.empty(X.shape[0], precision)
    kernels.locate(np.ascontiguousarray(axis.values(X)), axis.knots, positions)
    if axis.gap is not None:
        positions[column_of(X, axis.gap) != 0] = len(axis.knots)
    return positions


def add_tables(scores: Floats, tables: Sequence[Values], positions: Mapping[Axis, Floats]) -> None:
    """Add to `scores`, (outputs, rows), each `padded` table's value at the rows' positions."""
    for axes, table in tables:
        look_up: Any = kernels.LOOK_UP[len(axes)]
        at = [positions[axis] for axis in axes]
        for own, out in zip(table, scores, strict=True):
            look_up(own, *at, out)
