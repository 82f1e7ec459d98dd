"""Tell what an object is without importing the library that it may come from."""

from functools import lru_cache
from typing import Any

_FRAME_LIBRARIES = ("pandas", "polars", "pyarrow", "dask")


def frame_class(item: object) -> str:
    """Such as "pandas.DataFrame" or "polars.Series", for subclasses too. Otherwise empty."""
    kind: type = type(item)
    return _frame_class(kind)


def collected(frame: Any) -> Any:
    """A lazy Polars frame's rows, and anything else as it is."""
    return frame.collect() if frame_class(frame) == "polars.LazyFrame" else frame


@lru_cache
def _frame_class(kind: type) -> str:
    for base in kind.__mro__:
        if (library := base.__module__.partition(".")[0]) in _FRAME_LIBRARIES:
            return f"{library}.{base.__name__}"
    return ""
