"""Turn fitted components into the model's blocks: a constant, a table for each shape, and tails.

The sum of the shapes is left as it is, but it is shared out so that it can be read. Each shape has
a mean of 0 over the rows, and a pair or triple keeps only what the shapes within it cannot explain.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np

from snugfit.spec.arrays import Floats
from snugfit.spec.caching import cached_property
from snugfit.terms.block import Joined, TermBlock
from snugfit.terms.polynomial.basis import Polynomial
from snugfit.terms.polynomial.variables import Variables
from snugfit.terms.shapes.axis import Axis
from snugfit.terms.shapes.layout import Layout, ShapeKey, Values, common_axes
from snugfit.terms.shapes.predictor import Predictor
from snugfit.terms.shapes.table import Table
from snugfit.terms.tails import Tails

# The product of the margins is added to each cell's weight with this factor, so that a table with
# empty cells still has a unique split.
INDEPENDENCE = 1e-3
# The slope at a curve's end is taken over this share of its coordinate.
END_SHARE = 0.1

# Gives the share of the rows' weight in each cell of a table on these axes.
Measure = Callable[[tuple[Axis, ...]], Floats]


class Split(NamedTuple):
    """The least-squares fit of a table by the shapes within it.

    sides : the table's axes that each of those shapes has.
    indicators : (cells of all those shapes, cells of the table), which add them up.
    solve : (cells of the table, cells of all those shapes), which fits them.
    """

    sides: list[tuple[int, ...]]
    indicators: Floats
    solve: Floats


def _split(axes: tuple[Axis, ...], mass: Floats, sides: list[tuple[int, ...]]) -> Split:
    for at, axis in enumerate(axes):
        if axis.period is not None and not axis.discrete:
            # A cycle's first and last knots are one place, so they must get one value.
            mass, ends = mass.copy(), [0, len(axis.knots) - 1]
            along = np.moveaxis(mass, at, 0)
            along[ends] = along[ends].mean(axis=0)
    margins = [mass.sum(axis=tuple(set(range(mass.ndim)) - {at})) for at in range(mass.ndim)]
    weights = (mass + INDEPENDENCE * reduce(np.multiply.outer, margins)).ravel() + 1e-12 / mass.size
    cells, rows = np.indices(mass.shape).reshape(mass.ndim, -1), []
    for side in sides:
        shape = [mass.shape[at] for at in side]
        rows.append(
            np.arange(np.prod(shape))[:, None] == np.ravel_multi_index(cells[[*side]], shape)
        )
    indicators = np.vstack(rows).astype(float)
    weighted = indicators * weights
    normal = weighted @ indicators.T
    # The shapes share a constant, and perhaps more. A slight ridge splits that evenly.
    normal.flat[:: len(normal) + 1] *= 1 + 1e-9
    return Split(sides, indicators, np.linalg.solve(normal, weighted).T)


def _within(key: ShapeKey, layout: Layout) -> list[tuple[int, ...]]:
    """Return the lower-order shapes that an interaction is split into, as tuples of its axes."""
    pairs = combinations(range(len(key)), 2) if len(key) > 2 else ()
    sides: list[tuple[int, ...]] = [p for p in pairs if (key[p[0]], key[p[1]]) in layout.shapes]
    return sides + [(at,) for at in range(len(key)) if not any(at in side for side in sides)]


@dataclass(frozen=True, eq=False)
class Tabulation:
    """The linear map from a layout's coefficients to the centred tables of the saved model.

    axes : of each shape, in the model's order.
    masses : of each shape, as `Measure` gives them.
    splits : of each pair and triple.
    inputs : how many the model has.
    bounded : whether the tails must level off, as they must under a log link.
    """

    layout: Layout
    axes: dict[ShapeKey, tuple[Axis, ...]]
    masses: dict[ShapeKey, Floats]
    splits: dict[ShapeKey, Split]
    inputs: int
    bounded: bool

    @classmethod
    def of(cls, layout: Layout, measure: Measure, inputs: int, bounded: bool) -> "Tabulation":
        axes, splits, masses = dict(layout.axes), {}, {}
        for order in (3, 2):
            for key in [key for key in axes if len(key) == order]:
                masses[key], sides = measure(axes[key]), _within(key, layout)
                splits[key] = _split(axes[key], masses[key], sides)
                for side in sides:
                    inner, own = tuple(key[at] for at in side), tuple(axes[key][at] for at in side)
                    axes[inner] = common_axes([own, axes.get(inner, own)])
        masses |= {key: measure(own) for key, own in axes.items() if len(key) == 1}
        order_of = {k: (len(k), [(p.column, p.axis.part or "") for p in k]) for k in axes}
        ordered = {key: axes[key] for key in sorted(axes, key=order_of.__getitem__)}
        return cls(layout, ordered, masses, splits, inputs, bounded)

    @cached_property
    def curves(self) -> list[Predictor]:
        """The numeric predictors whose range a new row can leave, so that they have tails."""
        alone = (key[0] for key in self.axes if len(key) == 1)
        numbers = (p for p in alone if not p.axis.discrete and p.axis.period is None)
        return [predictor for predictor in numbers if len(predictor.axis.knots) > 1]

    @cached_property
    def basis(self) -> TermBlock:
        constant = Polynomial(Variables(np.zeros(self.inputs)), ())
        return Joined((constant, *map(Table, self.axes.values()), *self._tails()))

    def _tails(self) -> Iterator[Tails]:
        for predictor in self.curves:
            low, high = predictor.axis.knots[[0, -1]].tolist()
            yield Tails(predictor.axis.input, low, high, high - low if self.bounded else np.inf)

    def tables(self, coef: Floats) -> tuple[Floats, dict[ShapeKey, Floats]]:
        """The constant, (count,), and each shape's table, (count, cells). Both are linear in
        `coef`, (count, the layout's width).
        """
        fitted = self.layout.tables(coef, self.axes)
        tables = {
            key: fitted[key].table.reshape(len(coef), -1)
            if key in fitted
            else np.zeros((len(coef), axes[0].cells))
            for key, axes in self.axes.items()
        }
        for key, (sides, indicators, solve) in self.splits.items():
            simpler, first = tables[key] @ solve, 0
            tables[key] = tables[key] - simpler @ indicators
            for side in sides:
                inner, axes = (
                    tuple(key[at] for at in side),
                    tuple(self.axes[key][at] for at in side),
                )
                size = int(np.prod([axis.cells for axis in axes]))
                own = simpler[:, first : first + size].reshape(-1, *(axis.cells for axis in axes))
                moved = Values(axes, own).on(self.axes[inner]).table
                tables[inner], first = tables[inner] + moved.reshape(len(coef), -1), first + size
        constant = coef[:, 0].copy()
        for key, table in tables.items():
            mean = table @ self.masses[key].ravel()
            tables[key], constant = table - mean[:, None], constant + mean
        return constant, tables

    @cached_property
    def end_slopes(self) -> dict[Predictor, Values]:
        """The two rows that take each curve's table to its slope at the low and the high end."""
        return {predictor: self._end_slopes(predictor) for predictor in self.curves}

    def _end_slopes(self, predictor: Predictor) -> Values:
        (axis,), knots = self.axes[predictor,], predictor.axis.knots
        inside = np.interp([END_SHARE, 1 - END_SHARE], predictor.coordinates, knots)
        places = np.append(knots[[0, -1]], inside)
        tents = np.maximum(1 - np.abs(axis.locate(places)[:, None] - np.arange(axis.cells)), 0)
        spans = places[:2] - places[2:]
        rows = (tents[:2] - tents[2:]) / np.where(spans == 0, np.inf, spans)[:, None]
        return Values((axis,), rows)


class Prior(NamedTuple):
    """The learned penalties of a sum of shapes, which are all that a refit needs.

    variances : (components,). With the `dispersion`, they give the penalties at a `lam` of 1.
    coef : the fit on every row, which other fits start from.
    """

    tabulation: Tabulation
    variances: Floats
    dispersion: float
    coef: Floats
