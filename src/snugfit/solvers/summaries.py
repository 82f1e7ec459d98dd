"""One pass reduces the rows to small matrices, from which every split is fitted and scored.

Each is a summary of A = √weights · [columns of the design, y − shift]: either its
cross-products A'A, or a triangular factor R with R'R = A'A, which is slower and keeps twice
the digits.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from math import isqrt

import numpy as np

from snugfit.rows.source import Block, Rows, block_rows
from snugfit.spec.arrays import Floats, Ints, is_column_major, product
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import SnugfitError
from snugfit.spec.memory import require_memory
from snugfit.terms.block import TermBlock
from snugfit.validation.splits import WHOLE, Folds

# Four gigabytes.
MAX_SUMMARY_CELLS = 2**29
# With fewer parts than this, each of fewer cells, joining them costs next to nothing.
MANY_PARTS, LARGE_PART = 64, 10_000
# From this many products on, even one block of rows is halved between threads.
MIN_SHARED_WORK = 1e8

# The summaries of some rows, and whether they have weights.
Found = tuple[tuple[Floats, ...], bool]


def augmented(basis: TermBlock, block: Block, shift: float) -> Floats:
    """The matrix A of one block."""
    matrix = basis.evaluate(block.X, spare=1)
    np.subtract(block.y, shift, out=matrix[:, -1])
    if block.weights is not None:
        matrix *= np.sqrt(block.weights)[:, None]
    return matrix


def triangular(matrices: Iterable[Floats]) -> Floats:
    """The factor of these matrices stacked. It has no more rows than they have."""
    return np.asarray(np.linalg.qr(np.concatenate(list(matrices)), mode="r"))


def moments(gram_row: Floats, squares: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation, from its products with 1 and with itself."""
    mean = gram_row / gram_row[0]
    variance = squares / gram_row[0] - mean**2
    # What is left of a constant column after that subtraction is rounding.
    return mean, np.sqrt(np.where(variance > 1e-13 * mean**2, variance, 0))


@dataclass(frozen=True, eq=False)
class Summaries:
    """The summaries of some sets of rows, and how many times each split uses each set.

    parts : a matrix for each set. `factored` says which kind they are.
    uses : (2 · splits + 1, sets): the training sides, the test sides, then all the rows.
    weighted : whether any row has a weight.
    """

    parts: list[Floats]
    uses: Ints
    factored: bool
    weighted: bool

    @cached_property
    def whole(self) -> Floats:
        return self.parts[0] if len(self.uses) == 1 else self._joined(self.uses[-1])

    def train(self, split: int) -> Floats:
        """WHOLE both trains and tests on every row."""
        return self.whole if split == WHOLE else self._joined(self.uses[split])

    def test(self, split: int) -> Floats:
        if split == WHOLE:
            return self.whole
        return self._joined(self.uses[len(self.uses) // 2 + split])

    def _joined(self, uses: Ints) -> Floats:
        """Sum the parts that a split uses. Subtracting from the total could lose every digit."""
        used, left, run = [], uses.copy(), isqrt(len(self.parts))
        for start, joined in self._runs.items():
            if (uses[start : start + run] == 1).all():
                used.append((1.0, joined))
                left[start : start + run] = 0
        return self._sum(used + [(float(uses[at]), self.parts[at]) for at in left.nonzero()[0]])

    @cached_property
    def _runs(self) -> dict[int, Floats]:
        """Partial sums of runs of parts, which all the splits share. Few small parts need none."""
        count, run = len(self.parts), isqrt(len(self.parts))
        if run < 2 or (count < MANY_PARTS and self.parts[0].size < LARGE_PART):
            return {}
        starts = range(0, count - run + 1, run)
        return {at: self._sum([(1.0, part) for part in self.parts[at : at + run]]) for at in starts}

    def _sum(self, used: list[tuple[float, Floats]]) -> Floats:
        if len(used) == 1 and used[0][0] == 1:
            return used[0][1]
        if self.factored:
            return triangular(times**0.5 * part for times, part in used)
        terms = [part if times == 1 else times * part for times, part in used]
        total = terms[0] + terms[1] if len(terms) > 1 else sum(terms, np.zeros_like(self.parts[0]))
        for term in terms[2:]:
            total += term
        return total


def summarise(
    rows: Rows,
    basis: TermBlock,
    shift: float,
    folds: Folds,
    *,
    factored: bool = False,
    rotation: Floats | None = None,
) -> Summaries:
    """Summarise each cell of `folds` or, where there are more cells than that, each side.

    rotation : where given, the summaries are of A·rotation.
    """
    size, sides = basis.width + 1, folds.sides
    by_cell = folds.cells <= len(sides)
    count = folds.cells if by_cell else len(sides)
    if count * size**2 > MAX_SUMMARY_CELLS:
        raise SnugfitError(
            f"{folds.count:,} splits of {basis.width - 1:,} terms would take "
            f"{count * size**2 * 8e-9:,.0f} GB. Use fewer folds or fewer terms."
        )
    if count > 1:
        purpose = f"Summarising {basis.width - 1:,} terms in {folds.count:,} splits"
        require_memory(count * size**2, purpose, "Use fewer folds or fewer terms.")

    def summary(block: Block) -> Floats:
        matrix = augmented(basis, block, shift)
        if rotation is not None:
            matrix = matrix @ rotation
        if factored:
            return triangular([matrix])
        # NumPy sends A'A to the symmetric product, which is the slower one on few columns.
        return product(matrix.T, matrix.copy(order="K") if size < 16 else matrix)

    def join(left: Floats, right: Floats) -> Floats:
        return triangular([left, right]) if factored else left + right

    def of_block(block: Block) -> tuple[Floats, ...]:
        if count == 1:
            return (summary(block),)
        cells = folds.cell_of(block.numbers)
        if not by_cell:
            rows = np.arange(len(cells))
            return tuple(summary(block.take(np.repeat(rows, side[cells]))) for side in sides)
        starts = np.flatnonzero(np.diff(cells, prepend=-1))
        if len(starts) > 2 * count:
            order = np.argsort(cells.astype(np.int16), kind="stable")
            sets = np.split(order, np.cumsum(np.bincount(cells, minlength=count))[:-1])
            if is_column_major(block.X):
                block = block._replace(X=np.ascontiguousarray(block.X))
            return tuple(summary(block.take(members)) for members in sets)
        # The cells come in a few stretches, which need no gathering.
        parts = [np.zeros((0 if factored else size, size))] * count
        for start, end in zip(starts, [*starts[1:], len(cells)], strict=True):
            parts[cells[start]] = join(parts[cells[start]], summary(block.take(slice(start, end))))
        return tuple(parts)

    def merge(left: Found, right: Found) -> Found:
        (lefts, left_weighted), (rights, right_weighted) = left, right
        return tuple(map(join, lefts, rights)), left_weighted or right_weighted

    # Merging costs as much as summarising a few rows for each column, so blocks are longer.
    length = max(block_rows(size), (8 if factored else 2) * size) * (count if by_cell else 1)
    if rows.count * size**2 > MIN_SHARED_WORK:
        length = min(length, -(-rows.count // 2))
    parts, weighted = rows.reduce(lambda b: (of_block(b), b.weights is not None), length, merge)
    return Summaries(
        list(parts), sides if by_cell else np.eye(count, dtype=np.uint8), factored, weighted
    )
