"""Lay components out in one coefficient vector, and convert between that and the shapes' tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from snugfit.spec.arrays import Bools, Floats, Ints
from snugfit.spec.caching import cached_property
from snugfit.terms.shapes.axis import Axis
from snugfit.terms.shapes.components import Component
from snugfit.terms.shapes.predictor import Predictor

# A shape is known by its predictors.
ShapeKey = tuple[Predictor, ...]


class Values(NamedTuple):
    """Tables on these axes, with shape (count, *cells of each axis)."""

    axes: tuple[Axis, ...]
    table: Floats

    def on(self, finer: Sequence[Axis]) -> "Values":
        """Interpolate the tables onto finer axes, which include these axes' knots."""
        table = self.table
        for at, (axis, other) in enumerate(zip(self.axes, finer, strict=True), start=1):
            if axis.cells != other.cells:
                table = np.moveaxis(np.tensordot(table, axis.onto(other), (at, 1)), -1, at)
        return Values(tuple(finer), table)

    def summed_to(self, coarser: Sequence[Axis]) -> Floats:
        """Apply the transpose of `on`, which takes sums such as gradients to coarser axes."""
        table = self.table
        for at, (axis, other) in enumerate(zip(coarser, self.axes, strict=True), start=1):
            if axis.cells != other.cells:
                table = np.moveaxis(np.tensordot(table, axis.onto(other), (at, 0)), -1, at)
        return table


def common_axes(sides: Sequence[Sequence[Axis]]) -> tuple[Axis, ...]:
    """The axes with all the knots of several tables of one shape."""
    common = []
    for axes in zip(*sides, strict=True):
        finest = max(axes, key=lambda axis: axis.cells)
        knots = [axis.knots for axis in axes]
        common.append(
            finest.with_knots(np.unique(np.concatenate(knots))) if len(axes) > 1 else finest
        )
    return tuple(common)


@dataclass(frozen=True, eq=False)
class Layout:
    """Coefficients have shape (outputs, width): the intercept, then each component's in turn.

    The components of large categories, which are diagonal, come last.
    """

    components: tuple[Component, ...]

    @cached_property
    def starts(self) -> Ints:
        """Where each component's coefficients begin, and then the width."""
        return np.cumsum([1, *(component.width for component in self.components)])

    @property
    def width(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def dense(self) -> tuple[Component, ...]:
        return tuple(component for component in self.components if not component.is_diagonal)

    @property
    def dense_width(self) -> int:
        return int(self.starts[len(self.dense)])

    @cached_property
    def places(self) -> dict[Component, slice]:
        ends = self.starts.tolist()
        return dict(zip(self.components, map(slice, ends, ends[1:]), strict=False))

    @cached_property
    def shapes(self) -> dict[ShapeKey, list[Component]]:
        shapes: dict[ShapeKey, list[Component]] = {}
        for component in self.components:
            shapes.setdefault(component.predictors, []).append(component)
        return shapes

    @cached_property
    def axes(self) -> dict[ShapeKey, tuple[Axis, ...]]:
        """For each shape, the fewest knots that hold all its components."""
        return {key: common_axes([c.axes for c in own]) for key, own in self.shapes.items()}

    @cached_property
    def lines(self) -> Bools:
        """Which components are straight lines."""
        return np.array([component.kind == "line" for component in self.components], bool)

    @cached_property
    def _widths(self) -> Ints:
        return np.diff(self.starts)

    def each(self, values: Floats | Bools, first: float) -> Floats:
        """Expand a value for each component to one for each term. The intercept gets `first`."""
        return np.append(first, np.repeat(values, self._widths))

    def totals(self, values: Floats) -> Floats:
        """(components,): the sum of `values`, (width,), over each component's terms."""
        return np.add.reduceat(values, self.starts[:-1]) if self.components else np.empty(0)

    @staticmethod
    def _table(component: Component, coef: Floats, axes: tuple[Axis, ...]) -> Floats:
        if len(component.modes) == 1:
            return coef @ component.terms_on(axes[0])
        return Values(component.axes, component.table(coef)).on(axes).table

    @staticmethod
    def _sums(component: Component, sums: Values) -> Floats:
        if len(component.modes) == 1:
            return sums.table @ component.terms_on(sums.axes[0]).T
        return component.project(sums.summed_to(component.axes))

    def tables(
        self, coef: Floats, axes: Mapping[ShapeKey, tuple[Axis, ...]]
    ) -> dict[ShapeKey, Values]:
        """Each shape's values on these axes. The intercept is in none of them."""
        tables = {}
        for key, own in self.shapes.items():
            parts = (self._table(c, coef[:, self.places[c]], axes[key]) for c in own)
            tables[key] = Values(axes[key], reduce(np.add, parts))
        return tables

    def project(self, sums: Mapping[ShapeKey, Values], intercept: Floats) -> Floats:
        """The transpose of `tables`: from sums over each cell's rows to sums for each term."""
        parts = [self._sums(c, sums[c.predictors]) for c in self.components]
        return np.column_stack([intercept, *parts])
