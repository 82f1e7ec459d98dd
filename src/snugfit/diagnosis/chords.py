"""How far a smooth truth may lie from a curve that is straight between its knots.

That matters where a column has only a few values, as the standards of a calibration do. Between
knots a and b, a function with the second derivative c is |c|(x − a)(b − x) / 2 from its chord.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from snugfit.model.formula import Formula
from snugfit.spec.arrays import Floats, Matrix
from snugfit.terms.design import Design
from snugfit.terms.shapes.axis import Axis
from snugfit.terms.shapes.table import Table

SMOOTH = "smooth", "log"


def _bends(knots: Floats, values: Floats) -> Floats:
    """(intervals,): the geometric mean of the sizes of the second derivative at each one's ends."""
    widths = np.diff(knots)
    inner = np.abs(np.diff(np.diff(values) / widths)) / (widths[1:] + widths[:-1]) * 2
    # A bend that is dying away toward an end goes on doing so.
    ends, beside = inner[[0, -1]], inner[[min(1, len(inner) - 1), max(len(inner) - 2, 0)]]
    ends *= np.divide(ends, beside, out=np.ones(2), where=ends < beside)
    roots = np.sqrt(np.concatenate([ends[:1], inner, ends[1:]]))
    return roots[1:] * roots[:-1]


@dataclass(frozen=True, eq=False)
class Chords:
    """The axis of each curve of a formula, and how much it bends between each two knots."""

    curves: Sequence[tuple[Axis, Floats]]

    @classmethod
    def of(cls, formula: Formula, design: Design) -> "Chords":
        """Only shapes with a smooth part count. Any other is meant to be straight."""
        components = design.prior.tabulation.layout.components if design.prior else ()
        smooth = {(c.axes[0].input, c.axes[0].part) for c in components if c.kind in SMOOTH}
        curves = []
        for part in formula.parts:
            if isinstance(part.basis, Table) and len(part.basis.axes) == 1:
                (axis,) = part.basis.axes
                if (axis.input, axis.part) in smooth and (count := len(axis.knots)) > 2:
                    curves.append((axis, _bends(axis.knots, part.coef[0, :count])))
        return cls(curves)

    def variance(self, X: Matrix) -> Floats:
        """(rows,): the sum of each curve's squared distance. It is 0 at a knot and at a gap."""
        total = np.zeros(X.shape[0])
        for axis, bends in self.curves:
            shares, below = np.modf(axis.positions(X))
            sags = bends * np.diff(axis.knots) ** 2 / 2
            total += (sags.take(below.astype(int), mode="clip") * shares * (1 - shares)) ** 2
        return total
