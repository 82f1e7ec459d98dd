"""Solve exactly on the rows near a good guess, with all the others merged into two.

A V-shaped loss is linear on either side of the fit. So the rows well above the guess can be added
into one row, and those well below into another, provided that they stay on their sides. That is
checked in a pass, and any that do not are given their own rows (Portnoy and Koenker, 1997).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from snugfit.rows.source import (
    MAX_CACHED_CELLS,
    SAMPLE_ROWS,
    Block,
    Rows,
    block_rows,
    sample_numbers,
    stack,
)
from snugfit.spec.arrays import Floats, Ints

# At first this many times √(rows · unknowns) rows are kept, and this many more for each unknown.
KEPT, KEPT_PER_UNKNOWN = 1.0, 4
MAX_ROUNDS = 30
# A residual below this share of its target is rounding, and its sign means nothing.
ROUNDING = 1e-13

# From a block whose weights are positive to the best coefficients, or None if they are not found.
Solve = Callable[[Block], Floats | None]


class _Split(NamedTuple):
    """Rows within `band` of the `guess` stay apart, as do those with the `forced` numbers."""

    guess: Floats
    band: float
    forced: Ints

    def sides(self, block: Block) -> Floats:
        """1 for a row that is merged above, −1 below, and 0 for one that stays apart."""
        residuals = block.y - block.scores(self.guess[None])[0]
        sides = np.sign(residuals) * (np.abs(residuals) > self.band)
        sides[block.places_of(self.forced)] = 0
        return sides


def _reduced(rows: Rows, split: _Split) -> Block:
    def of_block(block: Block) -> tuple[list[Block], Floats]:
        sides = split.sides(block)
        weights = (sides == [[1], [-1]]) * block.counts
        sums = np.column_stack([weights @ block.X, weights @ block.y, weights.sum(axis=1)])
        return [block.take(np.flatnonzero(sides == 0))], sums

    kept, sums = rows.reduce(of_block, block_rows(rows.width))
    sums = sums[sums[:, -1] > 0]
    means = sums / sums[:, -1:]
    return stack([*kept, Block(means[:, :-2], means[:, -2], sums[:, -1])])


def _crossed(rows: Rows, split: _Split, coef: Floats) -> Ints:
    """The numbers of the merged rows that this fit puts on their other side."""

    def of_block(block: Block) -> list[Ints]:
        residuals = block.y - block.scores(coef[None])[0]
        return [block.numbers[split.sides(block) * residuals < -ROUNDING * np.abs(block.y)]]

    return np.concatenate(rows.reduce(of_block, block_rows(rows.width)))


def exact_coef(rows: Rows, guess: Floats, unknowns: int, solve: Solve) -> Floats | None:
    """The exact optimum on `rows` of terms, or None if too many of them would have to be held."""
    sample = rows.pick(sample_numbers(rows.count, min(SAMPLE_ROWS, 2**22 // rows.width + 100)))
    sizes = np.abs(sample.y - sample.scores(guess[None])[0])
    kept = KEPT * (rows.count * unknowns) ** 0.5 + KEPT_PER_UNKNOWN * unknowns + 50
    forced = np.empty(0, dtype=np.intp)
    for _ in range(MAX_ROUNDS):
        every = 2 * kept >= rows.count
        band = np.inf if every else float(np.quantile(sizes, kept / rows.count))
        if (np.mean(sizes <= band) * rows.count + len(forced)) * rows.width > MAX_CACHED_CELLS:
            return None
        split = _Split(guess, band, forced)
        coef = solve(_reduced(rows, split))
        if coef is None or every or not len(crossed := _crossed(rows, split, coef)):
            return coef
        if len(crossed) <= kept / 4:
            forced = np.union1d(forced, crossed)
        else:
            kept *= 2
    return None
