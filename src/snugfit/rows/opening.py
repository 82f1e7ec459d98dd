"""Open anything with named columns as a table, and turn its columns into a stream."""

import itertools
from collections.abc import Sequence
from typing import Any

from snugfit.rows.arrays import as_values, length, require_length, take
from snugfit.rows.cluster import (
    DaskArrayTable,
    DaskRunner,
    beside_on_workers,
    is_dask,
    is_dask_array,
)
from snugfit.rows.reading import DEFAULT_READING, open_table
from snugfit.rows.shuffles import computed
from snugfit.rows.streamed import Partition, Runner, Stream, run_here
from snugfit.rows.table import Column, Labels, Table, Values
from snugfit.spec.reading import Reading


def as_table(X: Any, reading: Reading | None, empty_rows: bool = False) -> Table | Any:
    if hasattr(type(X), "written_rows") or isinstance(X, DaskArrayTable):
        return X
    if is_dask_array(X):
        return DaskArrayTable(X)
    if is_dask(X) and X.ndim == 1:
        X = X.to_frame("x0" if X.name is None else X.name)
    return open_table(X, reading or DEFAULT_READING, empty_rows)


def choose_runner(X: Any, table: Table, scheduler: Any) -> Runner:
    """Use Dask for its own collections, and for files if the user gave a scheduler."""
    if is_dask(X) or (scheduler is not None and table.paths):
        return DaskRunner(scheduler)
    return run_here


def stream_of(table: Table, columns: Sequence[Column], runner: Runner) -> Stream:
    """Return a stream of these columns. A table that fits in memory is read at once, and held."""
    parts = table.parts(columns)
    if runner is not run_here:
        return Stream(list(map(Partition.of, parts)), runner, getattr(table, "lengths", None))
    if len(parts) == 1 and not table.streamed:
        return Stream.holding(list(parts[0]()))
    stream = Stream([Partition(part) for part in parts])
    return stream if table.streamed else Stream.holding(stream.chunks())


def values_in_memory(given: Any, name: str, count: int | None = None) -> Values:
    return as_values(computed(given) if is_dask(given) else given, name, count)


def with_values(stream: Stream, key: str, given: Any, name: str) -> Stream:
    """Add a column of values that the user passed separately from the table, one for each row."""
    on_workers = is_dask(given) and stream.run is not run_here
    if on_workers and (joined := beside_on_workers(stream, key, given, name)):
        return joined
    values = values_in_memory(given, name)
    if not isinstance(values, Labels):
        values = values.copy()  # Later passes must not see the caller's changes.
    stream = stream.counted()
    edges = [0, *itertools.accumulate(stream.lengths or ())]
    require_length(name, length(values), edges[-1])
    pieces = [take(values, slice(*ends)) for ends in itertools.pairwise(edges)]
    return stream.beside(key, pieces)
