"""Rows that are read afresh, a stretch at a time, at every pass."""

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
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import SnugfitError
from snugfit.spec.progress import report

Merge = Callable[[Any, Any], Any]
# Summarises one stretch, given its index and its chunks.
Work = Callable[[int, Iterator[Chunk]], Any]

# Where a pass is this long, the first one also brings the sample, which most fits come to need.
MIN_ROWS_SAMPLED_IN_PASSING = 10 * SAMPLE_ROWS


class Stretch(NamedTuple):
    """Consecutive rows: `read(*needs)` yields them, once Dask has computed any `needs`."""

    read: Callable[..., Iterator[Chunk]]
    needs: tuple[Any, ...] = ()

    @classmethod
    def of(cls, part: Any) -> "Stretch":
        return cls(part.read, (part.partition,)) if hasattr(part, "partition") else cls(part)


class Runner(Protocol):
    """Does `work` on each stretch of a stream, somewhere, and merges the results in order."""

    def __call__(self, stream: "Stream", work: Work, merge: Merge, task: str) -> Any: ...


def run_here(stream: "Stream", work: Work, merge: Merge, task: str) -> Any:
    if len(stream.stretches) == 1 and not task:
        return work(0, stream.stretches[0].read())
    lock, done = threading.Lock(), 0

    def watched(stretch: Stretch) -> Iterator[Chunk]:
        nonlocal done
        for chunk in stretch.read():
            check_interrupt()
            yield chunk
            with lock:
                done += chunk.count
                if task:
                    report(task, done, sum(stream.lengths) if stream.lengths else None)

    if len(stream.stretches) == 1:
        return work(0, watched(stream.stretches[0]))
    numbers = range(len(stream.stretches))
    results = in_order(lambda at: work(at, watched(stream.stretches[at])), numbers)
    return functools.reduce(merge, results)


class Stream(NamedTuple):
    """A table's stretches in order, how long each is if that is known, and who reads them."""

    stretches: Sequence[Stretch]
    run: Runner = run_here
    lengths: Sequence[int] | None = None

    @classmethod
    def holding(cls, chunks: Sequence[Chunk]) -> "Stream":
        """Chunks in memory. They count as one stretch, since threads would only slow a survey."""
        return cls([Stretch(chunks.__iter__)], lengths=[sum(chunk.count for chunk in chunks)])

    def gather(self, function: Callable[[Chunk], Result], task: str = "") -> list[Result]:
        """The function's result for each chunk."""
        return self.run(self, lambda _, chunks: list(map(function, chunks)), add, task)

    def chunks(self) -> list[Chunk]:
        return self.gather(lambda chunk: chunk)

    def counted(self) -> "Stream":
        if self.lengths is not None:
            return self
        lengths = self.run(self, lambda _, chunks: [sum(c.count for c in chunks)], add, "Counting")
        return self._replace(lengths=lengths)

    def beside(self, key: str, pieces: Sequence[Values]) -> "Stream":
        """Add a column, of which each stretch has one piece."""
        stretches = [
            Stretch(functools.partial(read_beside, stretch.read, key, piece), stretch.needs)
            for stretch, piece in zip(self.stretches, pieces, strict=True)
        ]
        return self._replace(stretches=stretches)


def read_beside(
    read: Callable[..., Iterator[Chunk]], key: str, piece: Values, *needs: Any
) -> Iterator[Chunk]:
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
    """Merge lists of at most one result, since a stretch with no rows has none."""
    return [merge(left[0], right[0])] if left and right else left or right


def fold_optional(merge: Merge, results: Iterable[Any]) -> list[Any]:
    return functools.reduce(functools.partial(merge_optional, merge), ([r] for r in results), [])


class StreamedRows(Rows):
    """`encode` turns a chunk into blocks of its rows in use; each stretch has `counts` of those."""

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

    def reduce(
        self,
        function: Callable[[Block], Result],
        size: int,
        merge: Callable[[Result, Result], Result] = add,
    ) -> Result:
        if self.count < MIN_ROWS_SAMPLED_IN_PASSING or "_sample" in vars(self):
            return self._pass(function, size, merge)
        wanted = sample_numbers(self.count, SAMPLE_ROWS)

        def with_sample(block: Block) -> tuple[Result, list[Block]]:
            return function(block), [block.take(block.places_of(wanted))]

        result, sample = self._pass(
            with_sample, size, lambda a, b: (merge(a[0], b[0]), a[1] + b[1])
        )
        self._sample = stack(sample)
        return result

    def _pass(self, function: Callable[[Block], Result], size: int, merge: Merge) -> Result:
        # The work must not refer to `self`: it travels to workers, and the stream stays here.
        encode, edges = self.encode, self.edges

        def work(at: int, chunks: Iterator[Chunk]) -> list[Result]:
            blocks = itertools.chain.from_iterable(map(encode, chunks))
            numbered = _numbered(blocks, edges[at], edges[at + 1])
            # This spreads a lone stretch over the threads. Among several, it is a plain loop.
            results = in_order(lambda b: reduce_blocks(b.cut(size), function, merge), numbered)
            return fold_optional(merge, results)

        merge_lists = functools.partial(merge_optional, merge)
        return self.stream.run(self.stream, work, merge_lists, "Reading rows")[0]

    def pick(self, numbers: Ints) -> Block:
        sampled = sample_numbers(self.count, SAMPLE_ROWS)
        at = np.minimum(np.searchsorted(sampled, numbers), len(sampled) - 1)
        return self._sample.take(at) if (sampled[at] == numbers).all() else self._read(numbers)

    @cached_property
    def _sample(self) -> Block:
        return self._read(sample_numbers(self.count, SAMPLE_ROWS))

    def _read(self, numbers: Ints) -> Block:
        """Each stretch is read only as far as its last wanted row."""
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


def changed_while_read(what: str) -> SnugfitError:
    return SnugfitError(
        f"The data changed between two passes over it: {what}. "
        "Wait until it has been written in full, and fit again."
    )


def _numbered(blocks: Iterator[Block], first: int, end: int) -> Iterator[Block]:
    offset = first
    for block in blocks:
        if offset + len(block.y) > end:
            raise changed_while_read(f"a part has grown from {end - first:,} rows")
        yield block._replace(first=offset)
        offset += len(block.y)
    if offset < end:
        raise changed_while_read(f"a part has shrunk from {end - first:,} rows")
