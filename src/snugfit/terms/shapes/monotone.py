"""The condition under which a sum of tables rises, or falls, with one column in every row.

Tables are linear between knots, and the column's own curve has every knot that its products have.
So it is enough that, between each two knots, the curve's step plus the least step of each product
over its other cells is not negative.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import SnugfitError
from snugfit.terms.shapes.axis import Axis
from snugfit.terms.shapes.layout import ShapeKey
from snugfit.terms.shapes.predictor import Predictor
from snugfit.terms.shapes.tabulation import Tabulation


class Steps(NamedTuple):
    """How one table changes between its knots of a column, times the sign that is required.

    values : (count, the table's intervals, its other cells).
    within, shares : (the curve's intervals,): which of the table's each lies in, and its share.
    """

    values: Floats
    within: Ints
    shares: Floats


def _ordered(axis: Axis) -> slice:
    """The cells that have an order: all but that of gaps, which in a category is the first."""
    return slice(int(axis.discrete and axis.knots[0] < 0), len(axis.knots))


def monotone_curves(tabulation: Tabulation, signs: Floats) -> list[tuple[Predictor, float]]:
    """Return each predictor whose input has a sign in `signs`, with that sign.

    The levels of an ordered category count as the knots of a curve.
    """
    alone = (key[0] for key in tabulation.axes if len(key) == 1)
    signed = [(each, float(sign)) for each in alone if (sign := signs[each.axis.input])]
    if large := [each for each, _ in signed if each.has_many_levels]:
        raise SnugfitError(
            "The categories have too many levels between them to keep the one with "
            f"{large[0].axis.cells} monotone. Give it as numbers."
        )
    return [(each, sign) for each, sign in signed if len(each.axis.knots[_ordered(each.axis)]) > 1]


def steps_along(
    tabulation: Tabulation, tables: Mapping[ShapeKey, Floats], curve: Predictor, sign: float
) -> Iterator[Steps]:
    """The steps of each of `tables`, (count, cells), that has this predictor, its curve first."""
    (own,) = tabulation.axes[curve,]
    fine = own.knots[_ordered(own)]
    for key, axes in tabulation.axes.items():
        if curve not in key:
            continue
        side, count = key.index(curve), len(tables[key])
        cells = _ordered(axes[side])
        knots, table = axes[side].knots[cells], tables[key].reshape(count, *(a.cells for a in axes))
        along = np.moveaxis(table, 1 + side, 1)[:, cells].reshape(count, len(knots), -1)
        values = sign * np.diff(along, axis=1)
        if any(axis.discrete for at, axis in enumerate(axes) if at != side):
            values = np.pad(values, [(0, 0), (0, 0), (0, 1)])  # An unseen level has no effect.
        within = knots.searchsorted(fine[:-1], "right") - 1
        yield Steps(values, within, np.diff(fine) / np.diff(knots)[within])


def drop_flat(
    tabulation: Tabulation, tables: dict[ShapeKey, Floats], signs: Floats, negligible: float
) -> None:
    """Set to 0, in place, each table of a monotone column whose root mean square is `negligible`.

    The solver stops just inside its bounds, so a shape that they hold flat is not quite 0.
    """
    bound = {curve for curve, _ in monotone_curves(tabulation, signs)}
    for key, table in tables.items():
        if bound.intersection(key) and table**2 @ tabulation.masses[key].ravel() < negligible**2:
            table[:] = 0


def make_monotone(
    tabulation: Tabulation, tables: dict[ShapeKey, Floats], signs: Floats, unit: float
) -> None:
    """Adjust the curves in place, to remove violations left by rounding and solver tolerance.

    Every step is left at least one `unit` of rounding, so that the rounding of a prediction cannot
    turn a flat stretch the wrong way.
    """
    for curve, sign in monotone_curves(tabulation, signs):
        if not any(table.any() for key, table in tables.items() if curve in key):
            continue
        steps = steps_along(tabulation, tables, curve, sign)
        least = np.sum([s.values[0].min(axis=1)[s.within] * s.shares for s in steps], axis=0)
        lift = np.append(0, np.cumsum(np.maximum(np.ceil(1 - least / unit - 1e-3), 0)))
        cells = _ordered(tabulation.axes[curve,][0])
        mass = tabulation.masses[curve,][cells]
        tables[curve,][0, cells] += sign * unit * (lift - np.round(mass @ lift / mass.sum()))
