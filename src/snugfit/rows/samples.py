"""Draw a sample of evenly spread rows, with extra rows that are rare or remote."""

from collections.abc import Mapping
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from snugfit.rows.source import (
    SAMPLE_ROWS,
    Block,
    MappedRows,
    MemoryRows,
    Rows,
    block_rows,
    sample_numbers,
    scramble,
)
from snugfit.spec.arrays import Floats, Ints, Matrix, dense

# The classes share this many rows of a sample between them, if they have so many.
CLASS_ROWS = 4_000
# Remoteness is measured on this many rows, in units that this share of them keep within.
PILOT_ROWS, ORDINARY_SHARE = 4_000, 0.99
# Added to the diagonal of the correlations, so that exact dependence leaves distances finite.
RIDGE = 1e-4

# The sampling rate wanted for each code of an input, keyed by its index, or by None for the target.
Shares = Mapping[int | None, Floats]


class Drawn(NamedTuple):
    """The ascending `numbers` of some rows, and the chance that each had of being taken."""

    numbers: Ints
    chances: Floats


class Remoteness(NamedTuple):
    """A row's squared Mahalanobis distance in some `inputs`, over that of a fairly remote row."""

    inputs: Ints
    centre: Floats
    whitening: Floats

    @classmethod
    def of(cls, rows: Rows, inputs: Ints) -> "Remoteness | None":
        X = rows.pick(sample_numbers(rows.count, PILOT_ROWS)).X
        values = dense(X[:, inputs]).astype(float)
        centre, varies = np.median(values, axis=0), np.ptp(values, axis=0) > 0
        if not varies.any():
            return None
        centred = (values - centre)[:, varies]
        sizes = np.abs(centred).max(axis=0)  # First, so that squares cannot overflow.
        sizes *= np.sqrt(np.mean((centred / sizes) ** 2, axis=0))
        scaled = centred / sizes
        spreads, axes = np.linalg.eigh(scaled.T @ scaled / len(scaled))
        raw = cls(inputs[varies], centre[varies], axes / np.sqrt(spreads + RIDGE) / sizes[:, None])
        usual = max(float(np.quantile(raw.at(X), ORDINARY_SHARE)), len(spreads))
        return raw._replace(whitening=raw.whitening / np.sqrt(usual))

    def at(self, X: Matrix) -> Floats:
        whitened = (dense(X[:, self.inputs]) - self.centre) @ self.whitening
        with np.errstate(over="ignore"):
            return np.vecdot(whitened, whitened)


def draw(
    rows: Rows, wanted: Shares, size: int = SAMPLE_ROWS, remoteness: Remoteness | None = None
) -> Drawn:
    """Take an even sample of this size, and further rows wherever a larger share is `wanted`.

    A row's chance also grows in step with its `remoteness`, where that is over 1.
    Each row's random number is a hash of its position, so a higher rate only adds rows.
    """
    even = sample_numbers(rows.count, size)
    usual = len(even) / rows.count
    if not remoteness and all((shares <= usual).all() for shares in wanted.values()):
        return Drawn(even, np.full(len(even), usual))

    def taken(block: Block) -> tuple[list[Ints], list[Floats]]:
        chance = np.full(len(block.y), usual)
        if remoteness:
            chance = np.clip(usual * remoteness.at(block.X), usual, 1)
        for index, shares in wanted.items():
            codes = block.y if index is None else block.X[:, index]
            np.maximum(chance, shares[codes.astype(np.intp)], out=chance)
        chosen = scramble(~block.numbers) / 2**63 < (chance - usual) / (1 - usual)
        chosen[block.places_of(even)] = True
        at = np.flatnonzero(chosen)
        return [block.first + at], [chance[at]]

    numbers, chances = rows.reduce(taken, 8 * block_rows(rows.width))
    return Drawn(np.concatenate(numbers), np.concatenate(chances))


def class_shares(rows: Rows, classes: int) -> Shares:
    """Return each class's sampling rate, high enough to keep rare ones. A number has 0 classes."""
    if not classes or rows.count <= SAMPLE_ROWS:
        return {}
    rows, even = _unmapped(rows), sample_numbers(rows.count, SAMPLE_ROWS)
    y = rows.block.y[even] if isinstance(rows, MemoryRows) else rows.pick(even).y
    sizes = np.maximum(np.bincount(y.astype(np.intp), minlength=classes), 1) / len(y) * rows.count
    return {None: np.minimum(CLASS_ROWS / classes / sizes, 1)}


# Samples are cached, since a search asks many times and each draw may take a pass over a file.
_class_samples = WeakKeyDictionary[Rows, Drawn]()


def class_sample(rows: Rows, classes: int) -> Drawn:
    """The even sample, and further rows of any rare class."""
    if not classes or rows.count <= SAMPLE_ROWS:
        return draw(rows, {})
    rows = _unmapped(rows)
    if rows not in _class_samples:
        _class_samples[rows] = draw(rows, class_shares(rows, classes))
    return _class_samples[rows]


def _unmapped(rows: Rows) -> Rows:
    """Return the rows beneath any `MappedRows`, whose targets are the same and cheaper to read."""
    return _unmapped(rows.rows) if isinstance(rows, MappedRows) else rows
