"""Passes over rows that are too many for their terms to be held: each shape is a table to look up.

A row touches only the few cells around it, so a pass costs the same however many terms there are.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from snugfit.families.family import Family
from snugfit.rows.source import Block, MemoryRows, Rows, linear_predictor
from snugfit.rows.threads import in_order
from snugfit.solvers.shapes import kernels
from snugfit.solvers.shapes.look_up import add_tables, positions_on
from snugfit.solvers.shapes.sums import Sums, Weigh, curvature_of
from snugfit.spec.arrays import Floats
from snugfit.terms.shapes.axis import Axis
from snugfit.terms.shapes.layout import Layout, ShapeKey, Values
from snugfit.terms.shapes.table import padded

# A block's positions and sums stay in cache with this many rows.
ROWS = 2**14
# Rows in memory keep their positions, up to this many (a gigabyte).
MAX_KEPT_POSITIONS = 2**28
Locate = Callable[[Axis, Block], Floats]


def _positions(axis: Axis, block: Block) -> Floats:
    return positions_on(axis, block.X, np.float32)


def _looked_up(
    block: Block, intercept: Floats, tables: Sequence[Values], locate: Locate
) -> tuple[Floats, list[list[Floats]]]:
    """The rows' scores, and their positions on each table's axes."""
    known = {axis: locate(axis, block) for axis in {a for each in tables for a in each.axes}}
    positions = [[known[axis] for axis in each.axes] for each in tables]
    scores = np.repeat(intercept[:, None], len(block.y), axis=1)
    # A shape that has just been added is still all 0.
    add_tables(scores, [each for each in tables if each[1].any()], known)
    return linear_predictor(scores, block.offset), positions


def _spread(shape: Sequence[int], at: Sequence[Floats], amounts: Floats) -> Floats:
    sums = np.zeros(shape)
    spread: Any = kernels.SPREAD[len(at)]
    for own, amount in zip(sums, amounts, strict=True):
        spread(own, *at, amount)
    return sums[:, *(slice(-2) for _ in at)]


class Passes:
    """Sums over all the rows. Those in memory keep their positions from one pass to the next."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self._kept: dict[Axis, Floats] = {}

    def _locator(self, axes: set[Axis]) -> Locate:
        rows = self.rows
        if not isinstance(rows, MemoryRows) or len(axes) * rows.count > MAX_KEPT_POSITIONS:
            return _positions
        fresh = {axis: np.empty(rows.count, np.float32) for axis in axes - self._kept.keys()}

        def fill(block: Block) -> None:
            for axis, positions in fresh.items():
                positions[block.first : block.first + len(block.y)] = _positions(axis, block)

        if fresh:
            list(in_order(fill, list(rows.block.cut(ROWS))))
        kept = self._kept = {axis: fresh.get(axis, self._kept.get(axis)) for axis in axes}  # type: ignore[misc]
        return lambda axis, block: kept[axis][block.first : block.first + len(block.y)]

    def _tables(self, layout: Layout, coef: Floats) -> tuple[dict[ShapeKey, Values], Locate]:
        # A curve keeps all its knots here, so that its positions outlast a change of components.
        axes = {key: own if len(key) > 1 else (key[0].axis,) for key, own in layout.axes.items()}
        tables = {key: Values(a, padded(t)) for key, (a, t) in layout.tables(coef, axes).items()}
        return tables, self._locator({axis for own in axes.values() for axis in own})

    def reduce(self, layout: Layout, coef: Floats, function: Callable[[Block, Floats], Any]) -> Any:
        """Add up `function` of each block and its scores."""
        found, locate = self._tables(layout, coef)
        tables, intercept = list(found.values()), coef[:, 0]
        return self.rows.reduce(
            lambda b: function(b, _looked_up(b, intercept, tables, locate)[0]), ROWS
        )

    def sums(self, family: Family, layout: Layout, coef: Floats, weigh: Weigh) -> Sums:
        found, locate = self._tables(layout, coef)
        tables, intercept = list(found.values()), coef[:, 0]
        large = [list(found).index(c.predictors) for c in layout.components if c.is_diagonal]

        def of_block(block: Block) -> tuple[Any, ...]:
            scores, positions = _looked_up(block, intercept, tables, locate)
            weights, (losses, mean) = weigh(block), family.value_and_mean(scores, block.y)
            slopes, curvatures = family.gradient(mean, block.y) * weights, []
            if large:
                amounts = curvature_of(family, mean, block.y) * weights
                curvatures = [_spread(tables[at][1].shape, positions[at], amounts) for at in large]
            cells = (
                _spread(t.shape, at, slopes) for (_, t), at in zip(tables, positions, strict=True)
            )
            curvature = np.hstack([slopes[:, :0], *curvatures])
            return losses @ weights, slopes.sum(axis=1), curvature, *cells

        loss, slope, curvature, *cells = self.rows.reduce(of_block, ROWS)
        sums = {key: Values(found[key].axes, own) for key, own in zip(found, cells, strict=True)}
        return Sums(float(loss), layout.project(sums, slope), curvature)
