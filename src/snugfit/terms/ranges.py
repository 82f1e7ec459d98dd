"""Where each input lies: its mean, spread and range over the rows in use."""

from typing import NamedTuple

import numpy as np

from snugfit.rows.scanning import column_ends
from snugfit.rows.source import Block, MemoryRows, Rows, block_rows
from snugfit.spec.arrays import EPSILON, Bools, Floats, dense, is_sparse
from snugfit.terms.polynomial.variables import Variables


def is_rounding(spread: Floats, size: Floats) -> Bools:
    """Whether a spread is no more than the rounding of values of this size."""
    return spread <= 16 * EPSILON * np.abs(size)


class Ranges(NamedTuple):
    """Weighted statistics of each input, shape (inputs,)."""

    weight: float
    mean: Floats
    variance: Floats
    low: Floats
    high: Floats

    @property
    def spread(self) -> Floats:
        return np.sqrt(self.variance)

    @property
    def ends(self) -> Floats:
        """(2, inputs)."""
        return np.stack([self.low, self.high])

    @property
    def constant(self) -> Bools:
        return is_rounding((self.high - self.low) / 2, self.mean)

    @property
    def two_valued(self) -> Bools:
        """Which inputs take just two values, shown by the largest variance for their range."""
        return self.variance >= (1 - 1e-9) * (self.mean - self.low) * (self.high - self.mean)


def _merge(left: Ranges, right: Ranges) -> Ranges:
    weight = left.weight + right.weight
    share, gap = right.weight / weight, right.mean - left.mean
    variance = (1 - share) * (left.variance + share * gap**2) + share * right.variance
    low, high = np.minimum(left.low, right.low), np.maximum(left.high, right.high)
    return Ranges(weight, left.mean + share * gap, variance, low, high)


def measure_ranges(rows: Rows, log_shift: Floats | None = None) -> Ranges:
    """One pass over the inputs, logged where `log_shift` is a number."""
    logged = Variables(np.zeros(rows.width), log_shift=log_shift)

    def of_block(block: Block) -> Ranges:
        values = logged.evaluate(block.X, np.empty(block.X.shape, order="F"))
        low, high, weight = values.min(axis=0), values.max(axis=0), float(block.counts.sum())
        shares = block.counts / weight
        values -= low
        above = shares @ values
        values -= above
        return Ranges(weight, low + above, shares @ np.square(values, out=values), low, high)

    return rows.reduce(of_block, block_rows(rows.width), _merge)


def measure_ends(rows: Rows) -> Floats:
    """(2, inputs): the lowest and highest value of each input, from one quick pass."""

    def merge(left: Floats, right: Floats) -> Floats:
        return np.stack([np.minimum(left[0], right[0]), np.maximum(left[1], right[1])])

    if isinstance(rows, MemoryRows) and is_sparse(X := rows.block.X):
        return np.array([dense(end).ravel() for end in (X.min(axis=0), X.max(axis=0))], float)
    size = 8 * block_rows(rows.width)
    return rows.reduce(lambda block: np.array(column_ends(dense(block.X)), float), size, merge)
