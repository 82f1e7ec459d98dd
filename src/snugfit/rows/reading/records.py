"""Tables made of Python's own containers: a dict of columns, one row as a dict, or many."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from snugfit.rows.reading.cells import Cells, Source, Stretch, cells_of_objects, labels_of
from snugfit.rows.reading.names import distinct_names
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import SnugfitError

_PLAIN = frozenset({int, float, np.float64, np.int64})


class Records(Stretch):
    """Columns held as lists, arrays or series."""

    def __init__(self, columns: dict[str, Any], count: int) -> None:
        self.columns, self.count = columns, count
        self._cells: dict[str, Cells] = {}

    def cells(self, name: str) -> Cells:
        if name not in self._cells:
            self._cells[name] = cells_of_column(self.columns[name], name)
        return self._cells[name]

    def matrix(self, names: Sequence[str]) -> Floats | None:
        columns = [self.columns[name] for name in names]
        if all(type(column) is list and set(map(type, column)) <= _PLAIN for column in columns):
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
    columns = {name: item if name in lengths else [item] * count for name, item in given.items()}
    return Source(names, [Records(columns, count)])


def cells_of_column(column: Any, name: str) -> Cells:
    """The cells of a list, a NumPy array or a series."""
    if isinstance(column, np.ndarray):
        if column.ndim != 1:
            raise unreadable(name, f"an array of shape {column.shape}")
        if np.ma.isMaskedArray(column) or column.dtype.kind not in "fiumM":
            return cells_of_column(column.tolist(), name)
        if column.dtype.kind == "M":
            return Cells("date", (column - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
        seconds = column / np.timedelta64(1, "s") if column.dtype.kind == "m" else column
        return Cells("number", seconds.astype(np.float64, copy=False))
    if hasattr(column, "to_numpy"):
        from snugfit.rows.reading.series import cells_of_series

        return cells_of_series(column, name)
    if len(column) and set(map(type, column)) <= _PLAIN:
        with suppress(OverflowError):
            return Cells("number", np.array(column, dtype=np.float64))
    try:
        return cells_of_objects(labels_of(column))
    except TypeError:
        raise unreadable(name, "lists or other containers") from None


def unreadable(name: str, content: str) -> SnugfitError:
    return SnugfitError(
        f"Column {name!r} holds {content}, but each cell must be one number, date or text. "
        "Leave the column out."
    )


def _is_column(item: object) -> bool:
    return (
        hasattr(item, "__len__")
        and not isinstance(item, str | bytes)
        and getattr(item, "ndim", 1) > 0
    )
