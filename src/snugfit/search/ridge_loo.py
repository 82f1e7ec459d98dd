"""Exact leave-one-out for ridge: row i's residual is (y − fit)ᵢ / (1 − leverageᵢ)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from snugfit.rows.source import Block, Rows, block_rows
from snugfit.search.scoring import tally
from snugfit.search.summaries import augmented
from snugfit.solvers.ridge import Spectrum
from snugfit.spec.arrays import Bools, Floats, Ints, aligned
from snugfit.terms.basis import Basis

# Closer to 1 than this, a leverage leaves the formula under half of float64's digits.
MIN_LEVERAGE_GAP = 1e-8
# BLAS is much quicker at products of under a million steps, so narrow blocks are cut into tiles.
TILE, MAX_TILE_STEPS = 128, 10**6
# Small leverages only correct the error, so finding them in float32 moves it by about 1 in 10¹⁰.
# That needs many rows for each direction, little cancellation, and no leverage near 1.
ROUGH_ROWS_PER_DIRECTION, MAX_ROUGH_CANCELLATION, MIN_ROUGH_GAP = 16, 100, 0.1
MIN_ROUGH_RANK, MIN_ROUGH_WORK = 64, 2e8


class LeaveOneOut:
    """The formula for one spectrum, at several penalties, on data with `count` rows.

    norms : of the columns, or None if they are the constant, then the spectrum's own directions.
    """

    def __init__(self, spectrum: Spectrum, lams: Floats, count: int, norms: Floats | None) -> None:
        self.rotated = norms is None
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
        self.residual = self.gap.copy()
        self.residual[:, :-1] *= spectrum.target
        self.rough: tuple[Floats, Floats] | None = None
        if norms is not None and self._suits_float32(count, norms):
            self.rough = spectrum.coef(lams), self.directions.astype(np.float32)

    def _suits_float32(self, count: int, norms: Floats) -> bool:
        rank = self.directions.shape[1]
        tall = count >= ROUGH_ROWS_PER_DIRECTION * rank
        if not tall or rank < MIN_ROUGH_RANK or count * rank**2 < MIN_ROUGH_WORK:
            return False
        if np.abs(np.log10(norms[norms > 0])).max() > 15:
            return False
        cancellation = norms**2 @ self.directions**2 @ -self.gap[self.weakest, :-1] / rank
        return bool(cancellation < MAX_ROUGH_CANCELLATION**2)

    def residuals(self, tiles: Floats) -> tuple[Floats, Bools]:
        """From the tiles of a block's `augmented` matrix: its weighted residuals, shape (tiles,
        lams, rows), and which rows the formula cannot serve. Those get 0.
        """
        (width, rank), (count, _, rows) = self.directions.shape, tiles.shape
        columns, y = tiles[:, :width], tiles[:, -1:]
        units = aligned((count, rank + 1, rows))
        residuals, gap = (aligned((count, len(self.gap), rows)) for _ in range(2))
        if self.rough:
            coefs, directions = self.rough
            units[:, :-1] = directions.T @ columns.astype(np.float32)
            np.subtract(y, np.matmul(coefs, columns, out=residuals), out=residuals)
        if not self.rough or self._find_gaps(units, gap).min() < MIN_ROUGH_GAP:
            if self.rotated:
                units[:, :-1] = columns[:, 1:]
            else:
                np.matmul(self.directions.T, columns, out=units[:, :-1])
            units[:, -1:] = y
            np.matmul(self.residual, units, out=residuals)
            self._find_gaps(units, gap)
        unserved = gap[:, self.weakest] < MIN_LEVERAGE_GAP
        if unserved.any():
            gap.swapaxes(1, 2)[unserved] = np.inf
        residuals /= gap
        return residuals, unserved

    def _find_gaps(self, units: Floats, out: Floats) -> Floats:
        """Write 1 − leverage, and return it at the weakest penalty. `units` is overwritten."""
        units[:, -1] = 1
        return np.matmul(self.gap, np.square(units, out=units), out=out)[:, self.weakest]


def _tiled(matrix: Floats, rows: int) -> Floats:
    """(tiles, columns, rows), the last filled out with zeros."""
    if rows == len(matrix):
        return matrix.T[None]
    whole, rest = divmod(len(matrix), rows)
    tiles = aligned((whole + bool(rest), matrix.shape[1], rows))
    tiles[:whole] = matrix[: whole * rows].reshape(whole, rows, -1).swapaxes(1, 2)
    tiles[whole:, :, :rest], tiles[whole:, :, rest:] = matrix[whole * rows :].T, 0
    return tiles


class Tally(NamedTuple):
    """The sums of `scoring.tally`, with no error yet for the rows that need a refit.

    sampled : (lams, rows), the weighted residuals of the rows that were asked for.
    """

    sums: Floats
    refit: Ints
    sampled: Floats | None


def tally_rows(
    rows: Rows, basis: Basis, shift: float, formulas: Sequence[LeaveOneOut], sample: Ints | None
) -> list[Tally]:
    """One pass serves every formula, each on leading columns of `basis`."""
    lams = max(len(formula.gap) for formula in formulas)
    narrow = 8 < lams <= MAX_TILE_STEPS / TILE / (basis.width + 1)

    def of_block(block: Block) -> tuple[tuple[Floats, list[int], list[Floats]], ...]:
        count, results = len(block.y), []
        length = TILE if narrow and count > 8 * TILE else count
        tiles = _tiled(augmented(basis, block, shift), length)
        weights = None if block.weights is None else _tiled(block.weights[:, None], length)
        if sample is not None:
            start, end = sample.searchsorted([block.offset, block.offset + count])
            tile, place = np.divmod(sample[start:end] - block.offset, length)
        for formula in formulas:
            errors, unserved = formula.residuals(tiles)
            sampled = [] if sample is None else [errors[tile, :, place]]
            np.square(errors, out=errors)
            if weights is not None:
                errors /= np.where(weights > 0, weights, 1)
            sums = tally(errors, weights)
            if weights is None:
                sums[:3] = count
            refit = (block.offset + unserved.ravel()[:count].nonzero()[0]).tolist()
            results.append((sums, refit, sampled))
        return tuple(results)

    # Long blocks outgrow the nearest cache, but threads wait less for each other between calls.
    results = rows.reduce(of_block, 4 * block_rows(basis.width + lams))
    return [
        Tally(sums, np.array(refit, dtype=np.intp), np.concatenate(sampled).T if sampled else None)
        for sums, refit, sampled in results
    ]
