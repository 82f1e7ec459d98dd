"""Rows that are read afresh, a partition at a time, at every pass."""

import functools
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from snugfit.rows.arrays import length, take
from snugfit.rows.source import (
    SAMPLE_ROWS,
    Block,
    Result,
    Rows,
    add,
    reduce_blocks,
    sample_numbers,
    stack,
)
from snugfit.rows.table import Chunk, Values
from snugfit.rows.threads import check_interrupt, in_order
from snugfit.spec.arrays import Ints
from snugfit.spec.errors import SnugfitError
from snugfit.spec.progress import report

Merge = Callable[[Any, Any], Any]
# Summarises one partition, given its index and its chunks.
Work = Callable[[int, Iterator[Chunk]], Any]

# With this many rows, the first pass also collects the sample, which most fits need later.
MIN_ROWS_SAMPLED_IN_PASSING = 10 * SAMPLE_ROWS
MAX_KEPT_ROWS = 4 * SAMPLE_ROWS


class Partition(NamedTuple):
    """Consecutive rows: `read(*needs)` yields them, once Dask has computed any `needs`."""

    read: Callable[..., Iterator[Chunk]]
    needs: tuple[Any, ...] = ()

    @classmethod
    def of(cls, part: Any) -> "Partition":
        return cls(part.read, (part.partition,)) if hasattr(part, "partition") else cls(part)


class Runner(Protocol):
    """Applies `work` to each partition, here or on a cluster, and merges the results in order."""

    def __call__(self, stream: "Stream", work: Work, merge: Merge, task: str) -> Any: ...


def run_here(stream: "Stream", work: Work, merge: Merge, task: str) -> Any:
    """The `Runner` that uses this process's threads, and reports the progress of `task`."""
    if len(stream.partitions) == 1 and not task:
        return work(0, stream.partitions[0].read())
    lock, done = threading.Lock(), 0

    def watched(partition: Partition) -> Iterator[Chunk]:
        nonlocal done
        for chunk in partition.read():
            check_interrupt()
            yield chunk
            with lock:
                done += chunk.count
                if task:
                    report(task, done, sum(stream.lengths) if stream.lengths else None)

    if len(stream.partitions) == 1:
        return work(0, watched(stream.partitions[0]))
    numbers = range(len(stream.partitions))
    results = in_order(lambda at: work(at, watched(stream.partitions[at])), numbers)
    return functools.reduce(merge, results)


class Stream(NamedTuple):
    """A table's partitions in order, the runner that reads them, and their lengths if known."""

    partitions: Sequence[Partition]
    run: Runner = run_here
    lengths: Sequence[int] | None = None

    @classmethod
    def holding(cls, chunks: Sequence[Chunk]) -> "Stream":
        """Wrap chunks in memory as one partition, since threads would only slow a survey."""
        return cls([Partition(chunks.__iter__)], lengths=[sum(chunk.count for chunk in chunks)])

    def gather(self, function: Callable[[Chunk], Result], task: str = "") -> list[Result]:
        """Return the function's result for each chunk."""
        return self.run(self, lambda _, chunks: list(map(function, chunks)), add, task)

    def chunks(self) -> list[Chunk]:
        return self.gather(lambda chunk: chunk)

    def counted(self) -> "Stream":
        """Return the stream with its `lengths`, which may take a pass."""
        if self.lengths is not None:
            return self
        lengths = self.run(self, lambda _, chunks: [sum(c.count for c in chunks)], add, "Counting")
        return self._replace(lengths=lengths)

    def beside(self, key: str, pieces: Sequence[Values]) -> "Stream":
        """Add the column `key`, given as one piece of values for each partition."""
        partitions = [
            Partition(functools.partial(read_beside, partition.read, key, piece), partition.needs)
            for partition, piece in zip(self.partitions, pieces, strict=True)
        ]
        return self._replace(partitions=partitions)


def read_beside(
    read: Callable[..., Iterator[Chunk]], key: str, piece: Values, *needs: Any
) -> Iterator[Chunk]:
    """Yield a partition's chunks, each with its share of `piece` as the column `key`."""
    first, total = 0, length(piece)
    for chunk in read(*needs):
        rows = slice(first, first := first + chunk.count)
        if first <= total:
            yield Chunk(chunk.count, {**chunk.values, key: take(piece, rows)})
    if first != total:
        raise SnugfitError(
            f"A part of X has {first:,} rows, but {total:,} values were given beside it. "
            "Partition them alike, or put them in one table and name the column."
        )


def merge_optional(merge: Merge, left: list[Any], right: list[Any]) -> list[Any]:
    """Merge lists of at most one result, since a partition with no rows has none."""
    return [merge(left[0], right[0])] if left and right else left or right


def fold_optional(merge: Merge, results: Iterable[Any]) -> list[Any]:
    return functools.reduce(functools.partial(merge_optional, merge), ([r] for r in results), [])


class StreamedRows(Rows):
    """Rows that are read and encoded again in each pass.

    `encode` turns a chunk into blocks of its rows in use, and `counts` has the number of those rows
    in each partition.
    """

    def __init__(
        self,
        stream: Stream,
        encode: Callable[[Chunk], Iterator[Block]],
        counts: Sequence[int],
        width: int,
    ) -> None:
        self.stream, self.encode, self.width = stream, encode, width
        self.edges = [0, *itertools.accumulate(counts)]
        self.count = self.edges[-1]
        # The numbers of the rows that are kept in memory, and those rows.
        self._sample: tuple[Ints, Block] | None = None

    def reduce(
        self,
        function: Callable[[Block], Result],
        size: int,
        merge: Callable[[Result, Result], Result] = add,
    ) -> Result:
        if self.count < MIN_ROWS_SAMPLED_IN_PASSING or self._sample is not None:
            return self._pass(function, size, merge)
        wanted = sample_numbers(self.count, SAMPLE_ROWS)

        def with_sample(block: Block) -> tuple[Result, list[Block]]:
            return function(block), [block.take(block.places_of(wanted))]

        result, sample = self._pass(
            with_sample, size, lambda a, b: (merge(a[0], b[0]), a[1] + b[1])
        )
        self._sample = wanted, stack(sample)
        return result

    def _pass(self, function: Callable[[Block], Result], size: int, merge: Merge) -> Result:
        # The work must not refer to `self`: it travels to workers, and the stream stays here.
        encode, edges = self.encode, self.edges

        def work(at: int, chunks: Iterator[Chunk]) -> list[Result]:
            blocks = itertools.chain.from_iterable(map(encode, chunks))
            numbered = _numbered(blocks, edges[at], edges[at + 1])
            # This spreads a lone partition over the threads. Among several, it is a plain loop.
            results = in_order(lambda b: reduce_blocks(b.cut(size), function, merge), numbered)
            return fold_optional(merge, results)

        merge_lists = functools.partial(merge_optional, merge)
        return self.stream.run(self.stream, work, merge_lists, "Reading rows")[0]

    def pick(self, numbers: Ints) -> Block:
        """Read these rows, from the cached sample if it has them all.

        The standard sample is cached on first use. A larger one that contains it replaces it.
        """
        kept, block = self._sample or (sample_numbers(self.count, SAMPLE_ROWS), None)
        if not _holds(kept, numbers):
            block = self._read(numbers)
            if len(numbers) <= MAX_KEPT_ROWS and _holds(numbers, kept):
                self._sample = numbers, block
            return block
        if block is None:
            block = self._read(kept)
            self._sample = kept, block
        return block.take(kept.searchsorted(numbers))

    def _read(self, numbers: Ints) -> Block:
        """Read these rows, going through each partition only as far as the last one wanted."""
        encode, edges = self.encode, self.edges

        def work(at: int, chunks: Iterator[Chunk]) -> list[Block]:
            wanted, found = numbers[(edges[at] <= numbers) & (numbers < edges[at + 1])], []
            blocks = _numbered(
                itertools.chain.from_iterable(map(encode, chunks)), *edges[at : at + 2]
            )
            while len(wanted):
                block = next(blocks)
                here, wanted = np.split(
                    wanted, [np.searchsorted(wanted, block.first + len(block.y))]
                )
                found.append(block.take(here - block.first))
            return found

        return stack(self.stream.run(self.stream, work, add, "Sampling rows"))


def _holds(numbers: Ints, others: Ints) -> bool:
    """Return whether the ascending `numbers` include all the `others`."""
    return bool((numbers.take(numbers.searchsorted(others), mode="clip") == others).all())


def changed_while_read(what: str) -> SnugfitError:
    return SnugfitError(
        f"The data changed between two passes over it: {what}. "
        "Wait until it has been written in full, and fit again."
    )


def _numbered(blocks: Iterator[Block], first: int, end: int) -> Iterator[Block]:
    """Number a partition's blocks from `first`, and check that its length has not changed."""
    offset = first
    for block in blocks:
        if offset + len(block.y) > end:
            raise changed_while_read(f"a part has grown from {end - first:,} rows")
        yield block._replace(first=offset)
        offset += len(block.y)
    if offset < end:
        raise changed_while_read(f"a part has shrunk from {end - first:,} rows")
