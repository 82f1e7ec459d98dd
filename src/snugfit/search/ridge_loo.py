"""Exact leave-one-out for ridge: row i's residual is (y − fit)ᵢ / (1 − leverageᵢ)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from snugfit.rows.source import Block, Rows, block_rows
from snugfit.search.scoring import tally
from snugfit.search.summaries import augmented
from snugfit.solvers.ridge import Spectrum
from snugfit.spec.arrays import Bools, Floats, Ints
from snugfit.terms.basis import Basis

# Closer to 1 than this, a leverage leaves the formula under half of float64's digits.
MIN_LEVERAGE_GAP = 1e-8


class LeaveOneOut:
    """The formula for one spectrum, at several penalties, on data with `count` rows.

    The columns may be `rotated` already: the constant, then the spectrum's own directions.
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
            # A fit that can reach every row misses only what the penalty takes. The ratio needs
            # no subtraction then, and keeps its limit as lam goes to 0.
            lost = np.where(lams[:, None] > 0, spectrum.lost(lams), spectrum.roughness)
            largest = lost.max(axis=1, keepdims=True)
            self.gap[:, :-1], self.gap[:, -1] = lost / np.where(largest > 0, largest, 1), 0
        self.residual = self.gap * np.append(spectrum.target, 1)

    def residuals(self, matrix: Floats) -> tuple[Floats, Bools]:
        """From a block's `augmented` matrix: its weighted residuals, (lams, rows), and which
        rows the formula cannot serve. Those get 0.
        """
        width, rank = self.directions.shape
        units = np.empty((rank + 1, len(matrix)))
        if self.rotated:
            units[:-1] = matrix[:, 1:width].T
        else:
            np.matmul(self.directions.T, matrix[:, :width].T, out=units[:-1])
        units[-1] = matrix[:, -1]
        residuals = self.residual @ units
        np.square(units, out=units)
        units[-1] = 1
        gap = self.gap @ units
        unserved = gap[self.weakest] < MIN_LEVERAGE_GAP
        if unserved.any():
            gap[:, unserved] = np.inf
        residuals /= gap
        return residuals, unserved


class Tally(NamedTuple):
    """The sums of `scoring.tally`, with no error yet for the rows that need a refit."""

    sums: Floats
    refit: Ints


def tally_rows(
    rows: Rows, basis: Basis, shift: float, formulas: Sequence[LeaveOneOut]
) -> list[Tally]:
    """One pass serves every formula, each on leading columns of `basis`."""

    def of_block(block: Block) -> tuple[tuple[Floats, list[int]], ...]:
        matrix = augmented(basis, block, shift)
        results = []
        for formula in formulas:
            errors, unserved = formula.residuals(matrix)
            np.square(errors, out=errors)
            if block.weights is not None:
                errors /= block.weights
            refit = (block.offset + unserved.nonzero()[0]).tolist()
            results.append((tally(errors, block.weights), refit))
        return tuple(results)

    lams = max(len(formula.gap) for formula in formulas)
    # Long blocks outgrow the nearest cache, but threads wait less for each other between calls.
    results = rows.reduce(of_block, 4 * block_rows(basis.width + lams))
    return [Tally(sums, np.array(refit, dtype=np.intp)) for sums, refit in results]
