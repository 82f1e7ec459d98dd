"""Read a table's rows in use, with any target, weights and exposure that were passed separately."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from snugfit.columns.roles import GIVEN_EXPOSURE, GIVEN_TARGET, GIVEN_WEIGHTS, Roles, RowsInUse
from snugfit.rows import arrays
from snugfit.rows.checksums import FirstPass
from snugfit.rows.opening import stream_of, values_in_memory, with_values
from snugfit.rows.reading import find_name
from snugfit.rows.reading.cells import EXACT_INTEGERS
from snugfit.rows.streamed import Runner, Stream
from snugfit.rows.table import Chunk, Column, Labels, Table, Values
from snugfit.spec.arrays import Ints
from snugfit.spec.caching import cached_property


class TableReader(Struct, frozen=True, dict=True):
    """A table, and the `y`, `weights` and `exposure` given: values, or its columns' names.

    regression : whether the target must be numbers.
    first_pass : what later passes must find again, where Dask computes the rows afresh.
    """

    table: Table
    roles: Roles
    y: Any
    weights: Any
    runner: Runner
    regression: bool
    first_pass: FirstPass | None = None
    exposure: Any = None

    @cached_property
    def filtering(self) -> list[Column]:
        """The table's columns that decide which rows are in use."""
        return [
            self.table.columns([key], quantities=self.regression or key != self.roles.target)[0]
            for key in self.roles.filtering
            if not key.startswith("\0")
        ]

    def stream(self, columns: Sequence[Column]) -> Stream:
        """These columns, and the target and weights."""
        by_name = {column.name: column for column in [*self.filtering, *columns]}
        stream = stream_of(self.table, list(by_name.values()), self.runner)
        for key, given in self._beside():
            stream = with_values(stream, key, given, key.lstrip("\0"))
        return self.guarded(stream, list(by_name))

    def in_use(self, count: int) -> RowsInUse:
        """Return the rows in use, without their inputs, of a table that is one chunk in memory."""
        values: dict[str, Values] = {}
        if self.filtering:
            ((_, values),) = self.table.parts(self.filtering)[0]()
        for key, given in self._beside():
            values[key] = values_in_memory(given, key.lstrip("\0"), count)
        return self.roles.in_use(Chunk(count, values), self.table.place)

    def _beside(self) -> Iterator[tuple[str, Any]]:
        """The values that were given beside the table, each with its key."""
        if self.roles.target == GIVEN_TARGET:
            yield GIVEN_TARGET, self.y
        if self.roles.weights == GIVEN_WEIGHTS:
            yield GIVEN_WEIGHTS, self.weights
        if self.roles.exposure == GIVEN_EXPOSURE:
            yield GIVEN_EXPOSURE, self.exposure

    def guarded(self, stream: Stream, names: Sequence[str]) -> Stream:
        """The stream, refusing a change in the target, the weights or these columns."""
        if self.first_pass is None:
            return stream
        return self.first_pass.guard(stream, list(dict.fromkeys([*self.roles.filtering, *names])))

    @cached_property
    def kept(self) -> Ints:
        """The position of each row in use."""
        roles = self.roles

        def mask(chunk: Chunk) -> Any:
            rows = roles.in_use(chunk, changed_place).rows
            return np.ones(chunk.count, bool) if rows is None else _mask(rows, chunk.count)

        return np.flatnonzero(np.concatenate(self.stream([]).gather(mask, "Numbering rows")))

    def column(self, name: str) -> Values:
        """One of the table's columns, in the rows in use."""
        (column,) = self.table.columns([find_name(name, self.table.names)])
        values = self._values_of(column)
        if isinstance(values, Labels) or not (np.abs(values) >= EXACT_INTEGERS).any():
            return values
        # As floats, long identifiers of groups would run together.
        return self._values_of(Column(column.name, "text", markers=column.markers))

    def _values_of(self, column: Column) -> Values:
        roles = self.roles

        def read(chunk: Chunk) -> Values:
            return arrays.compact(roles.in_use(chunk, changed_place).chunk.values[column.name])

        return arrays.join(self.stream([column]).gather(read, f"Reading {column.name}"))


def _mask(rows: Ints, count: int) -> Any:
    return np.bincount(rows, minlength=count).astype(bool)


def changed_place(row: int) -> str:
    """Describe the place of a fault in a later pass, which the survey did not find."""
    return "a row that has changed since it was first read"
