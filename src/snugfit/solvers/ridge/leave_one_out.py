"""Exact leave-one-out for ridge: row i's residual is (y − fit)ᵢ / (1 − leverageᵢ)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from snugfit.rows.source import Block, Rows, block_rows
from snugfit.solvers.ridge.excess import Excess, Workspace
from snugfit.solvers.ridge.spectrum import Spectrum
from snugfit.solvers.summaries import augmented
from snugfit.spec.arrays import Bools, Floats, Ints, aligned
from snugfit.terms.block import TermBlock
from snugfit.validation.scoring import tally

# Closer to 1 than this, a leverage leaves the formula under half of float64's digits.
MIN_LEVERAGE_GAP = 1e-8
# BLAS is much quicker at products of under a million steps, so narrow blocks are cut into tiles.
TILE, MAX_TILE_STEPS, MIN_TILED_LAMS = 256, 10**6, 9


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
        self.residual = self.gap.copy()
        self.residual[:, :-1] *= spectrum.target

    def residuals(self, tiles: Floats) -> tuple[Floats, Bools]:
        """From the tiles of a block's `augmented` matrix: its weighted residuals, shape (tiles,
        lams, rows), and which rows the formula cannot serve. Those get 0.
        """
        (width, rank), (count, _, rows) = self.directions.shape, tiles.shape
        units = aligned((count, rank + 1, rows))
        residuals, gap = (aligned((count, len(self.gap), rows)) for _ in range(2))
        if self.rotated:
            units[:, :-1] = tiles[:, 1:width]
        else:
            np.matmul(self.directions.T, tiles[:, :width], out=units[:, :-1])
        units[:, -1] = tiles[:, -1]
        np.matmul(self.residual, units, out=residuals)
        np.square(units, out=units)
        units[:, -1] = 1
        np.matmul(self.gap, units, out=gap)
        unserved = gap[:, self.weakest] < MIN_LEVERAGE_GAP
        if unserved.any():
            gap.swapaxes(1, 2)[unserved] = np.inf
        residuals /= gap
        return residuals, unserved

    def beyond_weakest(self, tiles: Floats) -> Floats:
        """(lams,): what each penalty adds to these rows' residual squares, with none left out."""
        coefs = self.residual[:, :-1] @ self.directions.T
        residuals = tiles[:, -1:] + coefs @ tiles[:, : len(self.directions)]
        squares = np.vecdot(residuals, residuals).sum(axis=0)
        return squares - squares[self.weakest]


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


class _Share(NamedTuple):
    """A block's part of a `Tally`: `sums` in float64, and `totals` for `Excess.finish`."""

    sums: Floats | float
    totals: Floats | None
    refit: list[int]
    sampled: list[Floats]


class _Tiles:
    """A block's `augmented` matrix and weights, in tiles of `length` rows.

    sampled : the tile and the place there of each of the block's rows that `sample` numbers.
    """

    def __init__(self, matrix: Floats, block: Block, length: int, sample: Ints | None) -> None:
        self.count, self.offset, self.matrix = len(matrix), block.first, _tiled(matrix, length)
        self.weights = None if block.weights is None else _tiled(block.weights[:, None], length)
        self.sampled = None if sample is None else np.divmod(block.places_of(sample), length)

    def _kept(self, residuals: Floats, unit: Floats | float = 1.0) -> list[Floats]:
        return [residuals[self.sampled[0], :, self.sampled[1]] * unit] if self.sampled else []

    def plainly(self, formula: LeaveOneOut) -> _Share:
        residuals, unserved = formula.residuals(self.matrix)
        refit = self.offset + unserved.ravel()[: self.count].nonzero()[0]
        kept = self._kept(residuals)
        sums = _tally_squares(residuals, self.weights, self.count)
        return _Share(sums, None, refit.tolist(), kept)

    def by_excess(self, formula: LeaveOneOut, excess: Excess, space: Workspace) -> _Share:
        totals, residuals, left = excess.tally(space)
        if left is None:
            return _Share(0.0, totals, [], self._kept(residuals, excess.scale))
        rest = self.matrix.swapaxes(1, 2)[left].T[None]
        exact, unserved = formula.residuals(rest)
        residuals.swapaxes(1, 2)[left] = exact[0].T / excess.scale
        sums = _tally_squares(exact, None, rest.shape[2])
        sums[3:5] -= formula.beyond_weakest(rest)  # `finish` adds it for every row.
        refit = self.offset + np.flatnonzero(left)[unserved[0]]
        return _Share(sums, totals, refit.tolist(), self._kept(residuals, excess.scale))


def tally_rows(
    rows: Rows,
    basis: TermBlock,
    shift: float,
    formulas: Sequence[tuple[LeaveOneOut, Excess | None]],
    sample: Ints | None,
) -> list[Tally]:
    """One pass serves every formula, each on leading columns of `basis`.

    An `Excess` stands in for its formula on every row that it can serve. It admits no weights.
    """
    lams = max(len(formula.gap) for formula, _ in formulas)
    narrow = MIN_TILED_LAMS <= lams <= MAX_TILE_STEPS / TILE / (basis.width + 1)
    quick = any(excess for _, excess in formulas)

    def of_block(block: Block) -> tuple[_Share, ...]:
        count = len(block.y)
        length = TILE if narrow and count > 4 * TILE else count
        tiles = _Tiles(augmented(basis, block, shift), block, length, sample)
        space = Workspace(tiles.matrix, count, lams) if quick else None
        return tuple(
            tiles.by_excess(formula, excess, space) if excess and space else tiles.plainly(formula)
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


def _tally_squares(residuals: Floats, weights: Floats | None, count: int) -> Floats:
    """The `tally` of `count` rows' errors, from the tiles of their weighted residuals."""
    errors = np.square(residuals, out=residuals)
    if weights is not None:
        errors /= np.where(weights > 0, weights, 1)
    sums = tally(errors, weights)
    if weights is None:
        sums[:3] = count
    return sums
