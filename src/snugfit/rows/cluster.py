"""Read a stream's partitions on Dask's workers, and merge their summaries in a tree."""

import functools
import importlib
import uuid
import weakref
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from snugfit.rows.arrays import as_matrix, as_values, require_length
from snugfit.rows.shuffles import partitions_of
from snugfit.rows.streamed import Merge, Partition, Stream, Work, read_beside
from snugfit.rows.table import UNDECLARED, Chunk, Column, LevelOrder
from snugfit.spec.arrays import dense
from snugfit.spec.errors import Note, SnugfitError
from snugfit.spec.progress import report
from snugfit.spec.spelling import at_command_line, for_command_line

# How many summaries one task merges. Dask's own reductions use about as many.
FAN_IN = 8
CONNECT_SECONDS = 4
# Long enough for a cluster that is still starting its first worker.
WORKER_SECONDS = 30
# An array's block is turned to columns this many values at a time, so that they stay in cache.
CHUNK_VALUES = 2**20


def is_dask(given: Any) -> bool:
    return hasattr(type(given), "__dask_graph__")


def is_dask_array(given: Any) -> bool:
    return is_dask(given) and hasattr(given, "rechunk")


class DaskRunner:
    """Runs on the cluster at this address or `Client`, or else on Dask's current scheduler."""

    def __init__(self, scheduler: Any = None) -> None:
        self.client = scheduler
        if isinstance(scheduler, str):
            self.client = _connect(scheduler)
            weakref.finalize(self, self.client.close)
        elif scheduler is not None and not hasattr(scheduler, "submit"):
            raise SnugfitError(
                "scheduler must be an address such as 'tcp://host:8786', or a dask.distributed "
                f"Client, not {scheduler!r}."
            )

    def __call__(self, stream: Stream, work: Work, merge: Merge, task: str) -> Any:
        from dask.delayed import delayed

        shared_work, shared_merge = _literal(work), _literal(merge)
        leaves = [
            delayed(_summarise)(shared_work, at, _literal(partition.read), *partition.needs)
            for at, partition in enumerate(stream.partitions)
        ]
        level = leaves
        while len(level) > 1:
            groups = [level[first : first + FAN_IN] for first in range(0, len(level), FAN_IN)]
            level = [delayed(_merge)(shared_merge, *group) for group in groups]
        report(task, 0, len(leaves))
        if self.client is None:
            result = level[0].compute()
            report(task, len(leaves), len(leaves))
            return result
        return self._watch(level[0], [delayed(_finished)(leaf) for leaf in leaves], task)

    def _watch(self, root: Any, signals: list[Any], task: str) -> Any:
        """Compute `root`, and report each of the `signals`, which carry no data."""
        from distributed import as_completed

        if self.client.status == "closed":
            raise SnugfitError("The Dask client has been closed. Connect again, and fit again.")
        result, *futures = self.client.compute([root, *signals])
        for done, future in enumerate(as_completed(futures, loop=self.client.loop), 1):
            if future.status == "error":
                break
            report(task, done, len(futures))
        return result.result()


def _connect(address: str) -> Any:
    try:
        distributed = importlib.import_module("distributed")
    except ImportError as error:
        raise SnugfitError(
            "A scheduler needs Dask, which is not installed. Run: pip install 'snugfit[dask]'"
        ) from error
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SnugfitError(
            f"The Dask scheduler at {address} does not answer ({error}). "
            "Check the address, and that the scheduler is running."
        ) from error
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError as error:
        client.close()
        raise SnugfitError(
            f"The Dask scheduler at {address} has no workers. Start one: dask worker {address}"
        ) from error
    return client


class _Boxed:
    """Hides a function from Dask, which would otherwise take it for a task to run.

    It also tells the worker whom to word its messages for.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.command_line = function, at_command_line()


def _literal(function: Callable[..., Any]) -> Any:
    """Wrap a function as one node of the graph, so that it is sent to each worker only once."""
    from dask.delayed import delayed

    return delayed(_Boxed(function), name=f"snugfit-{uuid.uuid4().hex}", traverse=False)


def _summarise(work: _Boxed, at: int, read: _Boxed, *needs: Any) -> Any:
    with for_command_line(work.command_line):
        return work.function(at, read.function(*needs))


def _merge(merge: _Boxed, *summaries: Any) -> Any:
    with for_command_line(merge.command_line):
        return functools.reduce(merge.function, summaries)


def _finished(summary: Any) -> None:
    return None


def computed_together(X: Any, columns: Sequence[Any]) -> tuple[Any, list[Any]]:
    """Return a Dask frame and the values beside it, made to share one computation.

    Dask optimises each collection apart. Two that come from one merge or shuffle would each be
    shuffled anew, and their rows would no longer be in the same order.
    """
    if not (is_dask(X) and hasattr(X, "expr")):
        return X, list(columns)
    joint, keys = X.to_frame() if X.ndim == 1 else X, {}
    for at, column in enumerate(columns):
        if is_dask(column) and hasattr(column, "expr") and column.ndim == 1:
            wider = joint.assign(**{(key := f"\0{at}"): column})
            # Dask would join a series of another origin on its index. That one stays apart.
            if type(wider.expr).__name__ == "Assign":
                joint, keys[at] = wider, key
    if not keys:
        return X, list(columns)
    import dask.dataframe as dd

    partitions = partitions_of(joint)

    def select(labels: Any) -> Any:
        chosen = [partition[labels] for partition in partitions]
        return dd.from_delayed(chosen, meta=joint._meta[labels], verify_meta=False)

    own = list(joint.columns[: -len(keys)])
    inputs = select(own[0]).rename(X.name) if X.ndim == 1 else select(own)
    return inputs, [select(keys[at]) if at in keys else v for at, v in enumerate(columns)]


def beside_on_workers(stream: Stream, key: str, column: Any, name: str) -> Stream | None:
    """Add a Dask series or array as a column. Return None if their partitions do not match."""
    if is_dask_array(column) and not np.isnan(column.shape[0]):
        stream = stream.counted()
        assert stream.lengths is not None
        require_length(name, column.shape[0], sum(stream.lengths))
        column = column.rechunk((tuple(stream.lengths), *column.shape[1:]))
    pieces = np.ravel(column.to_delayed()) if is_dask_array(column) else partitions_of(column)
    if len(pieces) != len(stream.partitions):
        return None

    def joined(partition: Partition, piece: Any) -> Partition:
        read = partition.read
        return Partition(
            lambda piece, *needs: read_beside(read, key, as_values(piece, name), *needs),
            (piece, *partition.needs),
        )

    return stream._replace(partitions=list(map(joined, stream.partitions, pieces)))


class _ArrayPart(NamedTuple):
    partition: Any
    read: Callable[[Any], Iterator[Chunk]]

    def __call__(self) -> Iterator[Chunk]:
        return self.read(self.partition.compute())


class DaskArrayTable:
    """A Dask array as a table with the columns x0, x1, ..."""

    streamed = True
    notes: Sequence[Note] = ()
    paths: Sequence[Path] = ()

    def __init__(self, array: Any) -> None:
        if array.ndim not in (1, 2):
            raise SnugfitError(f"X has {array.ndim} dimensions. Reshape it to (rows, columns).")
        self.array = array[:, None] if array.ndim == 1 else array.rechunk({1: -1})
        self.names = [f"x{at}" for at in range(self.array.shape[1])]
        self.lengths = None if np.isnan(array.shape[0]) else self.array.chunks[0]

    def columns(self, names: Sequence[str], quantities: bool = False) -> list[Column]:
        return [Column(name, "number") for name in names]

    def declared_order(self, name: str) -> LevelOrder:
        return UNDECLARED

    def guessing(self, names: Sequence[str]) -> "DaskArrayTable":
        return self

    def parts(self, columns: Sequence[Column]) -> Sequence[Any]:
        position = {name: at for at, name in enumerate(self.names)}
        read = functools.partial(_read_block, {c.name: position[c.name] for c in columns})
        return [_ArrayPart(block, read) for block in self.array.to_delayed().ravel()]

    def place(self, row: int) -> str:
        return f"row {row}"

    def matrix(self, names: Sequence[str]) -> None:
        return None


def _read_block(positions: dict[str, int], block: Any) -> Iterator[Chunk]:
    block = as_matrix(block)
    size = max(CHUNK_VALUES // block.shape[1], 256)
    for first in range(0, block.shape[0], size):
        columns = np.asfortranarray(dense(block[first : first + size]), float)
        yield Chunk(len(columns), {name: columns[:, at] for name, at in positions.items()})
