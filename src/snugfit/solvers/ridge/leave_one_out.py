"""Exact leave-one-out for ridge: row i's residual is (y − fit)ᵢ / (1 − leverageᵢ)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from snugfit.rows.source import Block, Rows, block_rows
from snugfit.solvers.ridge.float32 import Excess, Workspace
from snugfit.solvers.ridge.spectrum import Spectrum
from snugfit.solvers.summaries import augmented
from snugfit.spec.arrays import Bools, Floats, Ints, aligned
from snugfit.terms.block import TermBlock
from snugfit.validation.scoring import tally

# Closer to 1 than this, a leverage leaves the formula under half of float64's digits.
MIN_LEVERAGE_GAP = 1e-8
# Designs with no more columns times penalties than this are quicker in longer blocks.
NARROW = 4_000


class LeaveOneOut:
    """The leave-one-out formula for one factorised problem of `count` rows, at several lams.

    `rotated` says that the data's columns are already the constant and then the spectrum's
    directions.
    """

    def __init__(self, spectrum: Spectrum, lams: Floats, count: int, rotated: bool) -> None:
        self.rotated = rotated
        self.directions, rank = spectrum.directions, len(spectrum.roughness)
        self.weakest = int(lams.argmin())
        # Both the residual and 1 − leverage are one product with a (lams, rank + 1) matrix.
        self.gap = np.empty((len(lams), rank + 1))
        if rank < count:
            self.gap[:, :-1], self.gap[:, -1] = -spectrum.kept(lams), 1
        else:
            # At full rank, residual and 1 − leverage both come from the penalty alone. Computing
            # them that way needs no subtraction, and keeps their ratio's limit as lam goes to 0.
            lost = np.where(lams[:, None] > 0, spectrum.lost(lams), spectrum.roughness)
            largest = lost.max(axis=1, keepdims=True)
            self.gap[:, :-1], self.gap[:, -1] = lost / np.where(largest > 0, largest, 1), 0
        self.residual = self.gap.copy()
        self.residual[:, :-1] *= spectrum.target

    def residuals(self, matrix: Floats) -> tuple[Floats, Bools]:
        """Return a block's weighted leave-one-out residuals, (lams, rows), and the rows that need a
        refit because their leverage is too near 1. Those get a residual of 0.

        matrix : (width + 1, rows), the transpose of the block's `augmented` matrix.
        """
        (width, rank), rows = self.directions.shape, matrix.shape[1]
        units = aligned((rank + 1, rows))
        residuals, gap = (aligned((len(self.gap), rows)) for _ in range(2))
        if self.rotated:
            units[:-1] = matrix[1:width]
        else:
            np.matmul(self.directions.T, matrix[:width], out=units[:-1])
        units[-1] = matrix[-1]
        np.matmul(self.residual, units, out=residuals)
        np.square(units, out=units)
        units[-1] = 1
        np.matmul(self.gap, units, out=gap)
        unserved = gap[self.weakest] < MIN_LEVERAGE_GAP
        if unserved.any():
            gap[:, unserved] = np.inf
        residuals /= gap
        return residuals, unserved

    def beyond_weakest(self, matrix: Floats) -> Floats:
        """Return how much more these rows' training squares are at each lam than at the least."""
        coefs = self.residual[:, :-1] @ self.directions.T
        residuals = matrix[-1] + coefs @ matrix[: len(self.directions)]
        squares = np.vecdot(residuals, residuals)
        return squares - squares[self.weakest]


class Tally(NamedTuple):
    """The result of a pass, for one design.

    sums : as `scoring.tally` gives them, with no error yet for the rows that need a refit.
    refit : the numbers of those rows.
    sampled : (lams, rows), the weighted residuals of the rows that were asked for.
    """

    sums: Floats
    refit: Ints
    sampled: Floats | None


class _Share(NamedTuple):
    """A block's part of a `Tally`: `sums` in float64, and `totals` for `Excess.finish`."""

    sums: Floats | float
    totals: Floats | None
    refit: list[int]
    sampled: list[Floats]


class _BlockRows(NamedTuple):
    """A block, its transposed `augmented` matrix, and the places of the rows to keep, if any."""

    block: Block
    matrix: Floats
    sampled: Ints | None

    def _kept(self, residuals: Floats, unit: Floats | float = 1.0) -> list[Floats]:
        return [] if self.sampled is None else [residuals[:, self.sampled].T * unit]

    def in_float64(self, formula: LeaveOneOut) -> _Share:
        residuals, unserved = formula.residuals(self.matrix)
        refit, kept = self.block.first + np.flatnonzero(unserved), self._kept(residuals)
        return _Share(_tally_squares(residuals, self.block.weights), None, refit.tolist(), kept)

    def in_float32(self, formula: LeaveOneOut, excess: Excess, space: Workspace) -> _Share:
        totals, residuals, left = excess.tally(space)
        if left is None:
            return _Share(0.0, totals, [], self._kept(residuals, excess.scale))
        rest = self.matrix[:, left]
        exact, unserved = formula.residuals(rest)
        residuals[:, left] = exact / excess.scale[:, None]
        sums = _tally_squares(exact, None)
        sums[3:5] -= formula.beyond_weakest(rest)  # `finish` adds it for every row.
        refit = self.block.first + np.flatnonzero(left)[unserved]
        return _Share(sums, totals, refit.tolist(), self._kept(residuals, excess.scale))


def tally_rows(
    rows: Rows,
    basis: TermBlock,
    shift: float,
    formulas: Sequence[tuple[LeaveOneOut, Excess | None]],
    sample: Ints | None,
) -> list[Tally]:
    """Sum the leave-one-out errors of several designs in one pass over the rows.

    Each formula uses leading columns of `basis`. One that comes with an `Excess` is computed in
    float32. The residuals of the rows numbered in `sample` are kept.
    """
    lams = max(len(formula.gap) for formula, _ in formulas)
    narrow = lams * basis.width <= NARROW
    quick = any(excess for _, excess in formulas)

    def of_block(block: Block) -> tuple[_Share, ...]:
        matrix = augmented(basis, block, shift).T
        own = _BlockRows(block, matrix, None if sample is None else block.places_of(sample))
        space = Workspace(matrix, lams) if quick else None
        return tuple(
            own.in_float32(formula, excess, space) if excess and space else own.in_float64(formula)
            for formula, excess in formulas
        )

    # Long blocks outgrow the nearest cache, but threads wait less for each other between calls.
    shares = rows.reduce(of_block, (8 if narrow and quick else 4) * block_rows(basis.width + lams))
    return [
        Tally(
            sums + excess.finish(totals) if excess and totals is not None else np.asarray(sums),
            np.array(refit, dtype=np.intp),
            np.concatenate(kept).T if kept else None,
        )
        for (_, excess), (sums, totals, refit, kept) in zip(formulas, shares, strict=True)
    ]


def _tally_squares(residuals: Floats, weights: Floats | None) -> Floats:
    """Return the `tally` of squared errors. The weighted `residuals` are overwritten."""
    errors = np.square(residuals, out=residuals)
    if weights is not None:
        errors /= np.where(weights > 0, weights, 1)
    return tally(errors, weights)
