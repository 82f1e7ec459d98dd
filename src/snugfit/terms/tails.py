"""How a curve goes on beyond the range of its training rows: in a straight line from each end."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from msgspec import Meta, structs

from snugfit.columns.encoding import Encoding
from snugfit.rows.source import Rows
from snugfit.spec.arrays import Floats, Matrix, column_of
from snugfit.spec.expressions import Clamp, plus
from snugfit.terms.block import Piece, TermBlock
from snugfit.terms.scores import ExportedScores
from snugfit.terms.side import Side
from snugfit.terms.stored import Index, InvalidField, StoredBlock, require_input


@dataclass(frozen=True, eq=False)
class Tails(TermBlock):
    """Two columns that are 0 within the range: min(x − low, 0) and max(x − high, 0).

    Their coefficients are the slopes beyond each end.

    reach : how far the lines run before they level off. Under a log link, a line that ran on for
        ever would overflow.
    """

    input: int
    low: float
    high: float
    reach: float = np.inf

    @property
    def width(self) -> int:
        return 2

    @property
    def inputs(self) -> Sequence[int]:
        return (self.input,)

    @property
    def degrees(self) -> Floats:
        """Infinite, so that tails are listed after every other term."""
        return np.full(2, np.inf)

    def columns(self, X: Matrix) -> Floats:
        return self.at(column_of(X, self.input)[:, None])

    def at(self, x: Floats) -> Floats:
        """(rows, 2): the columns, for the input's values (rows, 1)."""
        below = np.maximum(np.minimum(x - self.low, 0), -self.reach)
        return np.hstack([below, np.minimum(np.maximum(x - self.high, 0), self.reach)])

    def names(self, encoding: Encoding) -> list[str]:
        name = encoding.names[self.input]
        below, above = (f"{name}{-end:+.15g}" if end else name for end in (self.low, self.high))
        if np.isfinite(self.reach):
            below, above = f"max({below},{-self.reach:.15g})", f"min({above},{self.reach:.15g})"
        return [f"min({below},0)", f"max({above},0)"]

    def means(self, rows: Rows) -> None:
        """Return None: tails are 0 in every training row, and need no centring."""

    def pieces(self, encoding: Encoding, coef: Floats, means: Floats | None) -> Iterator[Piece]:
        side = Side(int(encoding.column_of[self.input]))
        yield Piece((side,), np.array([self.input]), replace(self, input=0), coef)

    def export(self, coef: Floats, scores: ExportedScores) -> None:
        x, low, high, reach = scores.inputs[self.input], self.low, self.high, self.reach
        if x in scores.curves and low - reach < low < high < high + reach < np.inf:
            # Tails that level off are just two more knots of the curve.
            curve, knots = scores.curves[x][0], (low - reach, low, high, high + reach)
            values = [*knots, *[scores.encoding.inputs[self.input].fill or 0.0] * bool(curve.gap)]
            tables = self.at(np.array(values)[:, None]) @ coef.T
            scores.add_curve(structs.replace(curve, knots=knots), tables.T)
            return
        scores.add(coef[:, 0], Clamp(plus(x, -low), -reach, 0))
        scores.add(coef[:, 1], Clamp(plus(x, -high), 0, reach))


class StoredTails(StoredBlock, tag="tails"):
    """The record of `Tails` in a model file. An infinite `reach` is written as null."""

    input: Index
    low: float
    high: float
    reach: Annotated[float, Meta(ge=0)] | None

    def restored(self, encoding: Encoding, place: str) -> Tails:
        require_input(self.input, encoding, f"{place}.input")
        if self.low > self.high:
            raise InvalidField("The low end is above the high one", f"{place}.low")
        return Tails(self.input, self.low, self.high, np.inf if self.reach is None else self.reach)


def damped(slope: Floats, variance: Floats) -> Floats:
    """Shrink a slope toward 0 by its uncertainty. At two standard errors it is halved."""
    squared = slope**2
    return slope * squared / np.maximum(squared + 4 * variance, np.finfo(float).tiny)
