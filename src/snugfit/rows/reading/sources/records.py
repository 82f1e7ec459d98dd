"""Tables made of Python's own containers: a dict of columns, one row as a dict, or many."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from snugfit.rows.reading.batches import Batch, Source
from snugfit.rows.reading.cells import Cells, has_long_integers
from snugfit.rows.reading.indexes import check_indexes
from snugfit.rows.reading.names import distinct_names
from snugfit.rows.reading.sources.sequences import NUMBER_TYPES, cells_of_sequence, exact_cells
from snugfit.rows.reading.sources.series import cells_of_series
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import SnugfitError


class RecordsBatch(Batch):
    """Columns held as lists, arrays or series."""

    def __init__(self, columns: dict[str, Any], count: int) -> None:
        self.columns, self.count = columns, count
        self._cells: dict[str, Cells] = {}

    def cells(self, name: str) -> Cells:
        if name not in self._cells:
            column = self.columns[name]
            read = cells_of_series if hasattr(column, "to_numpy") else cells_of_sequence
            self._cells[name] = read(column, name)
        return self._cells[name]

    def exact_cells(self, name: str) -> Cells:
        cells = self.cells(name)
        return exact_cells(self.columns[name]) if has_long_integers(cells) else cells

    def matrix(self, names: Sequence[str]) -> Floats | None:
        columns = [self.columns[name] for name in names]
        if all(
            type(column) is list and set(map(type, column)) <= NUMBER_TYPES for column in columns
        ):
            with suppress(OverflowError):
                return np.array(columns, dtype=np.float64).T
        return None


def open_records(source: Mapping[Any, Any] | Sequence[Any]) -> Source:
    if not isinstance(source, Mapping):
        for at, record in enumerate(source):
            if not isinstance(record, Mapping):
                raise SnugfitError(f"Row {at} is {record!r}, but each row must be a dict.")
        keys = dict.fromkeys(key for record in source for key in record)
        source = {key: [record.get(key) for record in source] for key in keys}
    names = distinct_names(source, "the table")
    if not names:
        raise SnugfitError("The table has no columns.")
    given = dict(zip(names, source.values(), strict=True))
    lengths = {name: len(column) for name, column in given.items() if _is_column(column)}
    first, count = next(iter(lengths.items()), ("", 1))
    for name, length in lengths.items():
        if length != count:
            raise SnugfitError(
                f"Column {name!r} has {length:,} values, but column {first!r} has {count:,}."
            )
        if isinstance(given[name], dict | set | frozenset):
            raise SnugfitError(
                f"Column {name!r} is a {type(given[name]).__name__}. Give its values as a list, "
                "as a frame's to_dict('list') does."
            )
    check_indexes({f"column {name!r}": given[name] for name in lengths}, strict=True)
    columns = {name: item if name in lengths else [item] * count for name, item in given.items()}
    return Source(names, [RecordsBatch(columns, count)])


def _is_column(item: object) -> bool:
    return (
        hasattr(item, "__len__")
        and not isinstance(item, str | bytes)
        and getattr(item, "ndim", 1) > 0
    )
