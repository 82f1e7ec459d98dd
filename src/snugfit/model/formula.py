"""A fitted formula: a sum of blocks of terms in the encoded inputs."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from snugfit.columns.encoding import Encoding
from snugfit.model.tables import MIN_COMPILED_WORK, TableSum, TailSum
from snugfit.rows.source import Block, Rows, block_rows, linear_predictor
from snugfit.rows.threads import in_order
from snugfit.spec.arrays import Floats, Matrix, is_sparse
from snugfit.spec.caching import cached_property
from snugfit.terms.block import INTERCEPT, TermBlock
from snugfit.terms.shapes.table import Table
from snugfit.terms.tails import Tails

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


class _Grouped(NamedTuple):
    """A formula's parts as they are evaluated, and how many rows to take at a time."""

    others: list[Part]
    tables: TableSum | None
    tails: TailSum | None
    rows: int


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

    def scores(self, X: Matrix, may_compile: bool = False) -> Floats:
        """(outputs, rows): the sum of the parts, from encoded inputs.

        may_compile : whether many rows may load compiled code, which takes 0.3 s once.
        """
        count, (_, tables, _, size) = X.shape[0], self._grouped
        compiled = bool(may_compile and tables and count * tables.work_per_row >= MIN_COMPILED_WORK)
        if count <= size or (is_sparse(X) and all(p.basis.centres is not None for p in self.parts)):
            return self._scores(X, compiled)
        scores, length = np.empty((len(self.parts[0].coef), count)), size * (1 if tables else 8)

        def fill(start: int) -> None:
            for first in range(start, min(start + length, count), size):
                scores[:, first : first + size] = self._scores(X[first : first + size], compiled)

        for _ in in_order(fill, range(0, count, length)):
            pass
        return scores

    def linear_predictor(self, block: Block) -> Floats:
        """(outputs, rows): `scores` plus the block's offsets, as a family takes them."""
        return linear_predictor(self.scores(block.X), block.offset)

    @cached_property
    def _grouped(self) -> _Grouped:
        tables = [(part.basis, part.coef) for part in self.parts if isinstance(part.basis, Table)]
        tails = [(part.basis, part.coef) for part in self.parts if isinstance(part.basis, Tails)]
        return _Grouped(
            [part for part in self.parts if not isinstance(part.basis, Table | Tails)],
            TableSum(tables) if tables else None,
            TailSum(tails) if tails else None,
            block_rows(max(part.basis.cells_per_row for part in self.parts)),
        )

    def __getstate__(self) -> dict[str, Any]:
        return {"parts": self.parts}

    def _scores(self, X: Matrix, compiled: bool) -> Floats:
        others, tables, tails, _ = self._grouped
        each = [part.basis.combine(X, part.coef) for part in others]
        scores = reduce(np.add, each) if each else np.zeros((len(self.parts[0].coef), X.shape[0]))
        if tables:
            scores = np.ascontiguousarray(scores)
            tables.add_to(scores, X, compiled)
        if tails:
            tails.add_to(scores, X)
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
