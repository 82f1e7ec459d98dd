"""Open frames, records and files as tables.

Each of the `sources` yields batches of raw cells. `inference` decides each column's type and
spelling, and `convert` turns its cells into values. Both work in the same way for every source.
"""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from snugfit.rows.reading.libraries import frame_class
from snugfit.rows.reading.names import find_name
from snugfit.rows.reading.routes import reading_route
from snugfit.rows.table import Table
from snugfit.spec.arrays import is_sparse
from snugfit.spec.reading import Reading

__all__ = ["DEFAULT_READING", "find_name", "is_table", "open_table", "reading_route"]

DEFAULT_READING = Reading()


def is_table(source: object) -> bool:
    """Return whether `source` has named columns or names files, and so is no plain array."""
    if isinstance(source, np.ndarray):
        return False
    if library := frame_class(source):
        return library != "dask.Array"
    if isinstance(source, list | tuple):
        return bool(source) and isinstance(source[0], dict | os.PathLike)
    if isinstance(source, str | os.PathLike | Mapping):
        return not is_sparse(source)
    return hasattr(type(source), "columns")


def open_table(source: Any, reading: Reading = DEFAULT_READING, empty_rows: bool = False) -> Table:
    """Open a frame, a dict of columns, records, or files: paths, globs or "-" for stdin.

    With `empty_rows`, a file keeps those among its data, so that each can get a prediction.
    """
    from snugfit.rows.reading.opened import OpenTable

    if not frame_class(source):
        items = source if isinstance(source, list | tuple) else [source]
        if items and isinstance(items[0], str | os.PathLike):
            from snugfit.rows.reading.sources.files import open_files

            return OpenTable(open_files(items, reading, empty_rows), reading)
        if isinstance(source, Mapping | list | tuple):
            from snugfit.rows.reading.sources.records import open_records

            return OpenTable(open_records(source), reading)
    from snugfit.rows.reading.sources.frames import open_frame

    return OpenTable(open_frame(source), reading)
