"""The block operation: apply a pure function to each block of rows, and merge in order."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from snugfit.rows.threads import held_blas, in_order
from snugfit.spec.arrays import Floats, Ints, Matrix, is_sparse
from snugfit.spec.caching import cached_property

Result = TypeVar("Result")

# A thread's task is several blocks, so that handing it over costs little beside the work.
TASKS_PER_THREAD = 8
# Row-by-row comparisons, diagnoses and pictures look at no more rows than this.
SAMPLE_ROWS = 20_000
# Half a gigabyte. Larger matrices are rebuilt block by block in each pass.
MAX_CACHED_CELLS = 2**26


def block_rows(width: int) -> int:
    """Return how many rows to put in a block: about a megabyte, yet enough rows for BLAS."""
    return max(2**17 // max(width, 8), min(512, 2**22 // max(width, 1)), 1)


def linear_predictor(products: Floats, offset: Floats | None) -> Floats:
    """Add each row's offset to the products of coefficients and terms, (..., rows).

    `products` is changed in place.
    """
    if offset is not None:
        products += offset
    return products


def part(values: Floats | None, rows: slice | Ints) -> Floats | None:
    """Index optional values, such as weights or offsets. None stays None."""
    return None if values is None else values[rows]


class Block(NamedTuple):
    """Consecutive rows, numbered from `first` among the rows in use.

    X : (rows, inputs), never written to.
    y : (rows,), float64; for classes, each row's index into the sorted classes.
    weights : (rows,), positive, or None where every row counts once.
    offset : (rows,), what is added to each row's linear predictor, such as its log exposure.
    """

    X: Matrix
    y: Floats
    weights: Floats | None = None
    first: int = 0
    offset: Floats | None = None

    @property
    def numbers(self) -> Ints:
        return np.arange(self.first, self.first + len(self.y))

    @property
    def counts(self) -> Floats:
        """The weights, as an array in either case."""
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def places_of(self, numbers: Ints) -> Ints:
        """Return the positions in this block of those ascending row numbers that it contains."""
        start, end = numbers.searchsorted([self.first, self.first + len(self.y)])
        return numbers[start:end] - self.first

    def scores(self, coefs: Floats) -> Floats:
        """The linear predictor (..., rows) of coefficients (..., inputs) on a dense block."""
        products = coefs.reshape(-1, coefs.shape[-1]) @ self.X.T
        return linear_predictor(products, self.offset).reshape(*coefs.shape[:-1], -1)

    def take(self, rows: slice | Ints, first: int = 0) -> "Block":
        weights, offset = part(self.weights, rows), part(self.offset, rows)
        X = self.X
        # On rows that lie one after another, `take` is twice as fast as indexing.
        by_rows = type(X) is np.ndarray and X.flags.c_contiguous
        listed = isinstance(rows, np.ndarray) and rows.dtype.kind == "i"
        X = X.take(rows, axis=0) if by_rows and listed else X[rows]
        return Block(X, self.y[rows], weights, first, offset)

    def cut(self, size: int) -> Iterator["Block"]:
        """Split into the fewest blocks of at most `size` rows, evenly."""
        count = len(self.y)
        if count <= size:
            yield self
            return
        size = -(-count // -(-count // size))
        for start in range(0, count, size):
            yield self.take(slice(start, start + size), self.first + start)


def stack(blocks: list[Block]) -> Block:
    """Concatenate blocks into one, numbered from 0."""
    if len(blocks) == 1:
        return blocks[0]._replace(first=0)
    matrices = [block.X for block in blocks]
    if is_sparse(matrices[0]):
        from scipy import sparse

        X = sparse.vstack(matrices, format="csr")
    else:
        X = np.concatenate(matrices)
    weighted = any(block.weights is not None for block in blocks)
    weights = np.concatenate([block.counts for block in blocks]) if weighted else None
    offset = None
    if any(block.offset is not None for block in blocks):
        offset = np.concatenate([linear_predictor(np.zeros(len(b.y)), b.offset) for b in blocks])
    return Block(X, np.concatenate([block.y for block in blocks]), weights, offset=offset)


def add(left: Any, right: Any) -> Any:
    """The usual merge: numbers and arrays add, lists join, and tuples merge item by item."""
    if isinstance(left, tuple):
        return tuple(map(add, left, right))
    return None if left is None else left + right


class Rows(ABC):
    """The rows in use, wherever they are. `count` rows of `width` inputs."""

    count: int
    width: int

    @abstractmethod
    def reduce(
        self,
        function: Callable[[Block], Result],
        size: int,
        merge: Callable[[Result, Result], Result] = add,
    ) -> Result:
        """Apply `function` to blocks of at most `size` rows, and merge the results in order.

        Both functions must be pure and must pickle with cloudpickle, and `merge` must be
        associative: they may run on any thread or machine, over any cut of the rows.
        """

    @abstractmethod
    def pick(self, numbers: Ints) -> Block:
        """Bring the rows with these ascending numbers into memory."""

    @cached_property
    def weight(self) -> float:
        """The total weight of the rows."""
        return self.reduce(lambda block: float(block.counts.sum()), 2**20)

    def whole(self) -> Block:
        """Every row, in memory. Only wide and sparse problems may ask for this."""
        return self.pick(np.arange(self.count))


def reduce_blocks(
    blocks: Iterable[Block],
    function: Callable[[Block], Result],
    merge: Callable[[Result, Result], Result],
) -> Result:
    return functools.reduce(merge, map(function, blocks))


class MemoryRows(Rows):
    """Rows held in one array, which may be memory-mapped."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.count, self.width = block.X.shape

    def reduce(
        self,
        function: Callable[[Block], Result],
        size: int,
        merge: Callable[[Result, Result], Result] = add,
    ) -> Result:
        if self.count <= size:
            return function(self.block)
        with held_blas() as workers:
            # Each thread gets as many tasks, unless that would leave them under half a block.
            blocks = -(-self.count // size)
            number = min(-(-blocks // workers), TASKS_PER_THREAD) * workers
            tasks = list(self.block.cut(-(-self.count // min(number, 2 * blocks))))
            results = in_order(lambda task: reduce_blocks(task.cut(size), function, merge), tasks)
            return functools.reduce(merge, results)

    def pick(self, numbers: Ints) -> Block:
        return self.block if len(numbers) == self.count else self.block.take(numbers)


class MappedRows(Rows):
    """A view of other rows, which applies `columns` to each block's inputs as it is read."""

    def __init__(self, rows: Rows, columns: Callable[[Matrix], Matrix], width: int) -> None:
        self.rows, self.columns = rows, columns
        self.count, self.width = rows.count, width

    def reduce(
        self,
        function: Callable[[Block], Result],
        size: int,
        merge: Callable[[Result, Result], Result] = add,
    ) -> Result:
        columns = self.columns
        return self.rows.reduce(lambda b: function(b._replace(X=columns(b.X))), size, merge)

    @cached_property
    def weight(self) -> float:
        return self.rows.weight

    def pick(self, numbers: Ints) -> Block:
        picked = self.rows.pick(numbers)
        X = np.empty((len(numbers), self.width))

        def fill(block: Block) -> None:
            X[block.first : block.first + len(block.y)] = self.columns(block.X)

        MemoryRows(picked).reduce(fill, block_rows(self.width))
        return picked._replace(X=X)

    def cached(self) -> Rows:
        """Compute and keep the mapped rows, if the source is in memory and the result fits too."""
        if not isinstance(self.rows, MemoryRows) or self.count * self.width > MAX_CACHED_CELLS:
            return self
        return MemoryRows(self.whole())


def scramble(numbers: Ints) -> Ints:
    """A fixed, well-mixed hash of each number (SplitMix64), as non-negative integers."""
    mixed = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(1)).astype(np.int64)


def sample_numbers(count: int, size: int) -> Ints:
    """Return a stratified sample of row numbers: one from each of `size` equal ranges.

    Smaller samples lie within that of SAMPLE_ROWS, so one pass over a file serves them all.
    """
    if count <= size:
        return np.arange(count)
    if size < SAMPLE_ROWS < count:
        return sample_numbers(count, SAMPLE_ROWS)[sample_numbers(SAMPLE_ROWS, size)]
    edges = np.arange(size + 1) * count // size
    return edges[:-1] + scramble(np.arange(size)) % np.diff(edges)
