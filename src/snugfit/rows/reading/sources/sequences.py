"""The cells of one column that is held as a list or a NumPy array."""

from contextlib import suppress
from typing import Any

import numpy as np

from snugfit.rows.arrays import in_seconds, is_gap
from snugfit.rows.reading.cells import Cells, cells_of_objects, labels_of, relabel, text_of
from snugfit.spec.errors import SnugfitError

# Lists of only these types go to NumPy as they are.
NUMBER_TYPES = frozenset({int, float, np.float64, np.int64})


def cells_of_sequence(column: Any, name: str) -> Cells:
    """Return the cells of a list or a NumPy array. Dates and durations become seconds."""
    if isinstance(column, np.ndarray):
        if column.ndim != 1:
            raise unreadable(name, f"an array of shape {column.shape}")
        if np.ma.isMaskedArray(column) or column.dtype.kind not in "fiumM":
            return cells_of_sequence(column.tolist(), name)
        if column.dtype.kind == "M":
            return Cells("date", (column - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
        if column.dtype.kind == "m":
            return Cells("duration", in_seconds(column))
        return Cells("number", column.astype(np.float64, copy=False))
    if len(column) and set(map(type, column)) <= NUMBER_TYPES:
        with suppress(OverflowError):
            return Cells("number", np.array(column, dtype=np.float64))
    try:
        return cells_of_objects(labels_of(column))
    except TypeError:
        raise unreadable(name, "lists or other containers") from None


def exact_cells(column: Any) -> Cells:
    """Return a list, array or series of numbers as text, with every digit of its integers."""
    listed = (getattr(column, way, None) for way in ("to_pylist", "to_list", "tolist"))
    labels = labels_of(next(filter(None, listed), lambda: column)())
    texts = [None if is_gap(item) else text_of(item) for item in labels.levels]
    return Cells("written", relabel(labels, texts))


def unreadable(name: str, content: str) -> SnugfitError:
    return SnugfitError(
        f"Column {name!r} holds {content}, but each cell must be one number, date or text. "
        "Leave the column out."
    )
