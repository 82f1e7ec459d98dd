"""pandas, Polars, Arrow and Dask frames.

Narwhals speaks to them all. Where a small fit or a one-row prediction would feel its
microseconds, the frame's own methods are called.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
from narwhals import dependencies as libraries

from snugfit.rows.reading.cells import (
    WRITTEN_ROWS,
    CellKind,
    Cells,
    Source,
    Stretch,
    cells_of_objects,
    relabel,
)
from snugfit.rows.reading.names import distinct_names
from snugfit.rows.reading.records import Records, cells_of_column, unreadable
from snugfit.rows.table import Labels
from snugfit.spec.arrays import Floats
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import SnugfitError

# Up to this many rows, Python's lists are quicker than a frame library's operations.
FEW_ROWS = 64
# Up to this many cells, copying a whole frame is quicker than choosing among its columns.
FEW_CELLS = 2**15
UNNAMED = "x0"


class Frame(Stretch):
    """A frame in memory. Its rows are numbered from `offset`, in `origin` if it has a name."""

    def __init__(self, native: Any, names: Sequence[str], origin: str = "", offset: int = 0):
        self.native, self.count = native, len(native)
        self.positions = {name: at for at, name in enumerate(names)}
        self.origin, self.offset = origin, offset
        self._cells: dict[str, Cells] = {}

    def kind(self, name: str) -> CellKind:
        return "number" if self._numeric[self.positions[name]] else self.cells(name).kind

    def cells(self, name: str) -> Cells:
        if name not in self._cells:
            at = self.positions[name]
            if self._numeric[at] and self._objects is not None:
                self._cells[name] = Cells("number", self._objects[:, at].astype(np.float64))
            else:
                self._cells[name] = cells_of_series(self._series(at), name)
        return self._cells[name]

    def matrix(self, names: Sequence[str]) -> Floats | None:
        positions = [self.positions[name] for name in names]
        if not all(map(self._numeric.__getitem__, positions)):
            return None
        first, last = positions[0], positions[-1]
        # A run of neighbours is a slice, and so a view of the frame's own memory.
        chosen = slice(first, last + 1) if positions == [*range(first, last + 1)] else positions
        if len(set(positions)) == len(self.positions) and isinstance(chosen, slice):
            return _to_matrix(self.native)
        if self.count * len(self.positions) <= FEW_CELLS and all(self._numeric):
            return _to_matrix(self.native)[:, chosen]
        if libraries.is_pandas_dataframe(self.native):
            return _to_matrix(self.native.iloc[:, chosen])
        return _to_matrix(nw.from_native(self.native, eager_only=True)[:, chosen].to_native())

    def written(self, name: str) -> Iterator[list[str]]:
        series = self._series(self.positions[name])
        if libraries.is_polars_series(series) and series.dtype.is_integer():
            # As floats, long identifiers would lose their last digits.
            return written_by_polars(series)
        return super().written(name)

    def place(self, row: int) -> str:
        return f"row {self.offset + row}" + (self.origin and f" of {self.origin}")

    def _series(self, position: int) -> Any:
        if libraries.is_pandas_dataframe(self.native):
            return self.native[self.native.columns[position]]
        if libraries.is_polars_dataframe(self.native):
            return self.native.to_series(position)
        return self.native.column(position)

    @cached_property
    def _objects(self) -> Any:
        """A small pandas frame as one array, which costs less than a series for each column."""
        if not libraries.is_pandas_dataframe(self.native):
            return None
        if all(self._numeric) and self.count * len(self.positions) <= FEW_CELLS:
            return self.native.to_numpy(np.float64)
        return self.native.to_numpy(object) if self.count <= FEW_ROWS else None

    @cached_property
    def _numeric(self) -> list[bool]:
        """For each column, whether NumPy can take it as it is."""
        if libraries.is_pandas_dataframe(self.native):
            return [_is_numpy_number(dtype) for dtype in self.native.dtypes.tolist()]
        if libraries.is_polars_dataframe(self.native):
            dtypes = self.native.dtypes
        else:
            dtypes = nw.from_native(self.native, eager_only=True).schema.dtypes()
        return [type(dtype).__name__ in _NUMPY_TYPES for dtype in dtypes]


_NUMPY_TYPES = frozenset(
    {"Float32", "Float64", *(f"{u}Int{bits}" for u in ("", "U") for bits in (8, 16, 32, 64))}
)


@dataclass(frozen=True)
class Partition:
    """One delayed partition of a Dask frame."""

    partition: Any
    names: Sequence[str]
    number: int

    def stretches(self, names: Sequence[str]) -> Iterator[Stretch]:
        yield self.stretch_of(self.partition.compute())

    def stretch_of(self, frame: Any) -> Stretch:
        return Frame(frame, self.names, f"partition {self.number}")


def open_frame(source: Any) -> Source:
    if libraries.is_pandas_dataframe(source):
        names = distinct_names(source.columns.tolist(), "the frame")
    elif libraries.is_polars_dataframe(source):
        names = distinct_names(source.columns, "the frame")
    elif libraries.is_pyarrow_table(source):
        names = distinct_names(source.column_names, "the table")
    elif libraries.is_dask_dataframe(source):
        names = distinct_names(source.columns, "the frame")
        pieces = [Partition(delayed, names, at) for at, delayed in enumerate(source.to_delayed())]
        return Source(names, pieces, streamed=True)
    else:
        return _open_relative(source)
    if not names:
        raise SnugfitError("The table has no columns.")
    return Source(names, [Frame(source, names)])


def _open_relative(source: Any) -> Source:
    """Open a series, a lazy frame, or whatever else can become one of the frames above."""
    if libraries.is_polars_lazyframe(source):
        return open_frame(source.collect())
    if (arrow := libraries.get_pyarrow()) and isinstance(source, arrow.RecordBatch):
        return open_frame(arrow.Table.from_batches([source]))
    if hasattr(source, "to_numpy") and not hasattr(source, "columns"):
        given = getattr(source, "name", None)
        name = ("" if given is None else str(given).strip()) or UNNAMED
        return Source([name], [Records({name: source}, len(source))])
    raise SnugfitError(
        f"A {type(source).__name__} cannot be read as a table. Give a pandas, Polars, Arrow or "
        "Dask frame, a dict of columns, or the path of a file."
    )


def cells_of_series(native: Any, name: str) -> Cells:
    """The cells of a pandas, Polars or Arrow column."""
    if hasattr(native, "factorize"):
        return _cells_of_pandas(native, name)
    if libraries.is_polars_series(native) and type(native.dtype).__name__ in _NUMPY_TYPES:
        return cells_of_column(native.to_numpy(), name)
    if (arrow := libraries.get_pyarrow()) and isinstance(native, arrow.Array):
        native = arrow.chunked_array([native])
    series = nw.from_native(native, series_only=True)
    dtype = series.dtype
    if dtype.is_nested() or dtype == nw.Binary:
        raise unreadable(name, f"values of type {dtype}")
    if dtype.is_numeric():
        return cells_of_column(series.cast(nw.Float64).to_numpy(), name)
    if dtype in (nw.Date, nw.Datetime, nw.Duration):
        return cells_of_column(np.asarray(native.to_numpy()), name)
    if dtype in (nw.Categorical, nw.Enum):
        if libraries.is_polars_series(native):
            return Cells("category", _labels_of_text(series.cast(nw.String)))
        return _cells_of_dictionary(native.combine_chunks())
    if dtype == nw.Boolean and len(series) > FEW_ROWS:
        codes = series.cast(nw.Int64).fill_null(-1).to_numpy()
        levels = [truth if (codes == truth).any() else None for truth in (False, True)]
        return Cells("boolean", relabel(Labels(codes, levels), levels))
    if dtype == nw.String and len(series) > FEW_ROWS:
        return Cells("written", _labels_of_text(series))
    return cells_of_column(series.to_list(), name)


def written_by_polars(series: Any) -> Iterator[list[str]]:
    for first in range(0, len(series), WRITTEN_ROWS):
        yield series.slice(first, WRITTEN_ROWS).cast(str).fill_null("").to_list()


def _cells_of_pandas(series: Any, name: str) -> Cells:
    dtype = series.dtype
    if dtype.name == "category":
        codes, levels = series.factorize()
        return Cells("category", Labels(codes, levels.tolist()))
    if isinstance(dtype, np.dtype) and dtype.kind in "fiumM":
        return cells_of_column(series.to_numpy(), name)
    if dtype.kind in "fiu":
        return Cells("number", series.to_numpy(dtype=np.float64, na_value=np.nan))
    if dtype.kind == "c":
        raise unreadable(name, "complex numbers")
    if dtype.kind == "M" and hasattr(dtype, "tz"):
        return cells_of_column(series.to_numpy(dtype=f"datetime64[{dtype.unit}]"), name)
    if len(series) <= FEW_ROWS:
        return cells_of_column(series.tolist(), name)
    try:
        codes, levels = series.factorize()
    except (TypeError, NotImplementedError):
        raise unreadable(name, "lists or other containers") from None
    return cells_of_objects(Labels(codes, levels.tolist()))


def _cells_of_dictionary(array: Any) -> Cells:
    codes = array.indices.cast("int64").fill_null(-1).to_numpy()
    levels = array.dictionary.to_pylist()
    return Cells("category", relabel(Labels(codes, levels), levels))


def _labels_of_text(series: "nw.Series[Any]") -> Labels:
    series = series.fill_null("")
    levels = series.unique(maintain_order=True).to_list()
    if len(levels) == len(series):
        return Labels(np.arange(len(levels)), levels)
    codes = series.replace_strict(levels, range(len(levels)), return_dtype=nw.Int64)
    return Labels(codes.to_numpy(), levels)


def _is_numpy_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiu"


def _to_matrix(native: Any) -> Floats:
    if libraries.is_pyarrow_table(native):
        return np.array([column.to_numpy() for column in native.columns]).T
    return native.to_numpy()
