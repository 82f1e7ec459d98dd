"""Recognise a frame library's objects without importing that library."""

from functools import lru_cache
from typing import Any

from snugfit.rows.reading.forks import require_polars

_FRAME_LIBRARIES = ("pandas", "polars", "pyarrow", "dask")


def frame_class(item: object) -> str:
    """Return a name such as "pandas.DataFrame", for subclasses too, or else an empty string."""
    kind: type = type(item)
    return _frame_class(kind)


def collected(frame: Any) -> Any:
    """Collect a lazy Polars frame, and return anything else as it is."""
    if frame_class(frame) != "polars.LazyFrame":
        return frame
    require_polars("A lazy Polars frame")
    return frame.collect()


@lru_cache
def _frame_class(kind: type) -> str:
    for base in kind.__mro__:
        if (library := base.__module__.partition(".")[0]) in _FRAME_LIBRARIES:
            return f"{library}.{base.__name__}"
    return ""
