"""Open pandas, Polars, Arrow and Dask frames as sources."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from snugfit.rows.reading.batches import Batch, Source
from snugfit.rows.reading.cells import CellKind, Cells, has_long_integers
from snugfit.rows.reading.forks import polars_would_hang
from snugfit.rows.reading.libraries import collected, frame_class
from snugfit.rows.reading.names import distinct_names
from snugfit.rows.reading.sources.records import RecordsBatch
from snugfit.rows.reading.sources.sequences import exact_cells
from snugfit.rows.reading.sources.series import (
    FEW_ROWS,
    NUMPY_TYPES,
    cells_of_series,
    written_by_polars,
)
from snugfit.rows.shuffles import partitions_of
from snugfit.spec.arrays import Floats
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import SnugfitError

# Up to this many cells, copying a whole frame is quicker than choosing among its columns.
FEW_CELLS = 2**15
UNNAMED = "x0"

_PANDAS, _POLARS, _ARROW = "pandas.DataFrame", "polars.DataFrame", "pyarrow.Table"
_ARROW_NUMBERS = frozenset({"float", "double", *map(str.lower, NUMPY_TYPES)})


class FrameBatch(Batch):
    """A frame in memory. Its rows are numbered from `offset`, in `origin` if it has a name."""

    def __init__(self, native: Any, names: Sequence[str], origin: str = "", offset: int = 0):
        self.native, self.library, self.count = native, frame_class(native), len(native)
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

    def exact_cells(self, name: str) -> Cells:
        cells, position = self.cells(name), self.positions[name]
        return exact_cells(self._series(position)) if has_long_integers(cells) else cells

    def first_number(self, name: str) -> float:
        position = self.positions[name]
        if not self._numeric[position]:
            return super().first_number(name)
        first = self._first_row[position]
        return np.nan if first is None else float(first)

    def matrix(self, names: Sequence[str]) -> Floats | None:
        positions = [self.positions[name] for name in names]
        if not all(map(self._numeric.__getitem__, positions)):
            return None
        first, last = positions[0], positions[-1]
        # A run of neighbours is a slice, and so a view of the frame's own memory.
        chosen = slice(first, last + 1) if positions == [*range(first, last + 1)] else positions
        if len(positions) == len(self.positions) and isinstance(chosen, slice):
            return self._to_matrix(self.native)
        if self.count * len(self.positions) <= FEW_CELLS and all(self._numeric):
            return self._to_matrix(self.native)[:, chosen]
        if self.library == _ARROW:
            return self._to_matrix(self.native.select(positions))
        return self._to_matrix(
            (self.native.iloc if self.library == _PANDAS else self.native)[:, chosen]
        )

    def written(self, name: str) -> Iterator[list[str]]:
        series = self._series(self.positions[name])
        if self.library == _POLARS and series.dtype.is_integer() and not polars_would_hang():
            return written_by_polars(series)
        return super().written(name)

    def place(self, row: int) -> str:
        return f"row {self.offset + row}" + (self.origin and f" of {self.origin}")

    def _series(self, position: int) -> Any:
        if self.library == _PANDAS:
            return self.native[self.native.columns[position]]
        if self.library == _POLARS:
            return self.native.to_series(position)
        return self.native.column(position)

    def _to_matrix(self, native: Any) -> Floats:
        if self.library == _ARROW:
            return np.array([column.to_numpy() for column in native.columns]).T
        if self.library == _POLARS and polars_would_hang():
            return np.array([series.to_numpy() for series in native]).T
        return native.to_numpy()

    @cached_property
    def _first_row(self) -> Sequence[Any]:
        if self.library == _PANDAS:
            objects = (
                self.native.iloc[:1].to_numpy(object) if self._objects is None else self._objects
            )
            return objects[0].tolist()
        if self.library == _POLARS and all(self._numeric):
            return self.native.row(0)
        if self.library == _POLARS:
            columns = zip(self.native, self._numeric, strict=True)
            return [series[0] if numeric else None for series, numeric in columns]
        columns = zip(self.native.columns, self._numeric, strict=True)
        return [column[0].as_py() if numeric else None for column, numeric in columns]

    @cached_property
    def _objects(self) -> Any:
        """Return a small pandas frame as one array, which is quicker than a series a column."""
        if self.library != _PANDAS:
            return None
        if all(self._numeric) and self.count * len(self.positions) <= FEW_CELLS:
            return self.native.to_numpy(np.float64)
        return self.native.to_numpy(object) if self.count <= FEW_ROWS else None

    @cached_property
    def _numeric(self) -> list[bool]:
        """For each column, whether NumPy can take it as it is."""
        if self.library == _PANDAS:
            return [_is_numpy_number(dtype) for dtype in self.native.dtypes.tolist()]
        if self.library == _POLARS:
            return [type(dtype).__name__ in NUMPY_TYPES for dtype in self.native.dtypes]
        return [str(dtype) in _ARROW_NUMBERS for dtype in self.native.schema.types]


@dataclass(frozen=True)
class DaskPartition:
    """One delayed partition of a Dask frame."""

    partition: Any
    names: Sequence[str]
    number: int

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        yield self.batch_of(self.partition.compute())

    def batch_of(self, frame: Any) -> Batch:
        return FrameBatch(frame, self.names, f"partition {self.number}")


def open_frame(source: Any) -> Source:
    source = collected(source)
    library = frame_class(source)
    if library == _PANDAS:
        names = distinct_names(source.columns.tolist(), "the frame")
    elif library == _POLARS:
        names = distinct_names(source.columns, "the frame")
    elif library == _ARROW:
        names = distinct_names(source.column_names, "the table")
    elif library == "dask.DataFrame":
        names = distinct_names(source.columns, "the frame")
        fragments = [
            DaskPartition(delayed, names, at) for at, delayed in enumerate(partitions_of(source))
        ]
        return Source(names, fragments, streamed=True, schema=FrameBatch(source._meta, names))
    else:
        return _open_other(source)
    if not names:
        raise SnugfitError("The table has no columns.")
    return Source(names, [FrameBatch(source, names)])


def _open_other(source: Any) -> Source:
    """Open a series, or whatever else can become one of the frames above."""
    if frame_class(source) == "pyarrow.RecordBatch":
        import pyarrow as pa

        return open_frame(pa.Table.from_batches([source]))
    if hasattr(source, "to_numpy") and not hasattr(source, "columns"):
        given = getattr(source, "name", None)
        name = ("" if given is None else str(given).strip()) or UNNAMED
        return Source([name], [RecordsBatch({name: source}, len(source))])
    raise SnugfitError(
        f"A {type(source).__name__} cannot be read as a table. Give a pandas, Polars, Arrow or "
        "Dask frame, a dict of columns, or the path of a file."
    )


def _is_numpy_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiu"
