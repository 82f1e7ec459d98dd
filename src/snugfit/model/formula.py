"""A fitted formula: a sum of blocks of terms in the encoded inputs."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from snugfit.columns.encoding import Encoding
from snugfit.rows.source import Block, Rows, block_rows, linear_predictor
from snugfit.rows.threads import in_order
from snugfit.spec.arrays import Floats, Matrix, is_sparse
from snugfit.terms.block import INTERCEPT, TermBlock

# Sorts after every degree.
LAST = 2**31


@dataclass(frozen=True, eq=False)
class Part:
    """One block of terms, with its coefficients as they were fitted.

    coef : (outputs, width).
    remainder : further digits of `coef`, which only the coefficients shown need.
    means : (width,), each term's mean in training, on which explanations are centred.
    """

    basis: TermBlock
    coef: Floats
    remainder: Floats | None = None
    means: Floats | None = None

    def __post_init__(self) -> None:
        # Memory order decides the order of sums, and a loaded model must round as this one does.
        object.__setattr__(self, "coef", np.array(self.coef, dtype=np.float64, order="C"))


class Coefficients(NamedTuple):
    """A formula in the user's units: intercept (outputs,) and coef (outputs, terms).

    within : how many terms come before the tails.
    """

    terms: list[str]
    coef: Floats
    intercept: Floats
    within: int


@dataclass(frozen=True, eq=False)
class Formula:
    parts: tuple[Part, ...]

    @classmethod
    def of(cls, basis: TermBlock, coef: Floats, remainder: Floats | None = None) -> "Formula":
        """A part for each block of a design."""
        return cls(tuple(Part(block, own, remainder) for block, own in basis.parts(coef)))

    def centred_on(self, rows: Rows) -> "Formula":
        """The same formula, with the means of its terms over these rows."""
        return Formula(tuple(replace(part, means=part.basis.means(rows)) for part in self.parts))

    def scores(self, X: Matrix) -> Floats:
        """(outputs, rows): the sum of the parts, from encoded inputs."""
        size = block_rows(max(part.basis.cells_per_row for part in self.parts))
        linear = all(part.basis.centres is not None for part in self.parts)
        if X.shape[0] <= size or (linear and is_sparse(X)):
            return self._scores(X)
        scores = np.empty((len(self.parts[0].coef), X.shape[0]))

        def fill(start: int) -> None:
            for first in range(start, min(start + 8 * size, X.shape[0]), size):
                scores[:, first : first + size] = self._scores(X[first : first + size])

        for _ in in_order(fill, range(0, X.shape[0], 8 * size)):
            pass
        return scores

    def linear_predictor(self, block: Block) -> Floats:
        """(outputs, rows): `scores` plus the block's offsets, as a family takes them."""
        return linear_predictor(self.scores(block.X), block.offset)

    def _scores(self, X: Matrix) -> Floats:
        first, *others = self.parts
        scores = first.basis.combine(X, first.coef)
        for part in others:
            scores += part.basis.combine(X, part.coef)
        return scores

    def coefficients(self, encoding: Encoding) -> Coefficients:
        """Return the coefficients in the user's units, by ascending degree, merging like terms."""
        values = [part.basis.in_user_units(part.coef, part.remainder) for part in self.parts]
        if len(values) == 1:
            names = self.parts[0].basis.names(encoding)
            return Coefficients(names[1:], values[0][:, 1:], values[0][:, 0], len(names) - 1)
        totals: dict[tuple[float, str], Any] = {}
        for part, value in zip(self.parts, values, strict=True):
            degrees, names = part.basis.degrees.copy(), part.basis.names(encoding)
            # A column of the user's may be called "intercept" too, but it never comes first.
            degrees[0] *= names[0] != INTERCEPT
            for key, column in zip(zip(degrees.tolist(), names, strict=True), value.T, strict=True):
                totals[key] = totals.get(key, 0) + column
        intercept = totals.pop((0, INTERCEPT))
        # A version 1 file may hold an input twice, clamped and not, to give it a slope outside.
        for degree, name in list(totals):
            if degree == 1 and (clamped := totals.pop((1, f"clip({name})"), None)) is not None:
                # So that an input's own coefficient is its slope within the training range.
                totals[1, name] = totals[1, name] + clamped
                totals[LAST, f"({name}-clip({name}))"] = -clamped
        ordered = sorted(totals, key=lambda key: key[0])
        coef = np.array([totals[key] for key in ordered]).T
        within = sum(degree < np.inf for degree, _ in ordered)
        return Coefficients([name for _, name in ordered], coef, intercept, within)
