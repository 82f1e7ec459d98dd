"""Read a Parquet file in slices of rows."""

import importlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from snugfit.rows.reading.batches import Batch, Source
from snugfit.rows.reading.forks import require_polars
from snugfit.rows.reading.names import distinct_names
from snugfit.rows.reading.routes import Sizes
from snugfit.rows.reading.sources.frames import FrameBatch
from snugfit.rows.reading.sources.stored import StoredFile
from snugfit.rows.table import UNDECLARED, LevelOrder
from snugfit.spec.errors import Note

# Row groups are measured up to this many rows, which is twice PyArrow's default.
LARGEST_GROUP = 2**21
# Small row groups are joined into slices of this many rows. More would save no time.
JOINED_ROWS = 2**18
# Polars may hold a whole row group's bytes to decode part of it: it gets a few columns at a time.
COLUMN_BATCHES, FEWEST_COLUMNS = 5, 10
# A file of this size is likely to be one slice, and is read without first counting its rows.
SMALL_BYTES = 2**22

# pandas and Dask store a frame's index under these names, unless the index has its own.
_INDEX = ("__index_level_", "__null_dask_index__")


@dataclass(frozen=True)
class ParquetSlice:
    """`count` rows from `offset` on. `positions` says where the file has each column.

    whole : whether the rows are whole row groups.
    """

    file: StoredFile
    positions: dict[str, int]
    offset: int
    count: int
    whole: bool

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        names = list(dict.fromkeys(names)) or list(self.positions)[:1]
        # By position, because Polars takes a name such as "*" for a pattern.
        positions = [self.positions[name] for name in names]
        step = max(-(-len(names) // (1 if self.whole else COLUMN_BATCHES)), FEWEST_COLUMNS)
        columns: list[pl.Series] = []
        with _scan(self.file) as scan:
            for first in range(0, len(names), step):
                chosen = scan.select(pl.nth(positions[first : first + step]))
                columns += chosen.slice(self.offset, self.count).collect().rechunk().get_columns()
        yield FrameBatch(pl.DataFrame(columns), names, self.file.label, self.offset)


class _SchemaBatch(FrameBatch):
    """A file's columns with no rows. It adds to `notes` if it cannot read an order of levels."""

    def __init__(self, file: StoredFile, empty: pl.DataFrame, names: Sequence[str]) -> None:
        super().__init__(empty, names)
        self.file, self.notes = file, list[Note]()

    def declared_order(self, name: str) -> LevelOrder:
        """Ask PyArrow for the order of a pandas or Arrow category, which Polars discards."""
        series = self._series(self.positions[name])
        if series.dtype != pl.Categorical:
            return super().declared_order(name)
        try:
            parquet = importlib.import_module("pyarrow.parquet")
        except ImportError:
            if "pandas" in pl.read_parquet_metadata(self.file.path):
                text = f"The levels of categories in {self.file.label} are sorted."
                self.notes.append(Note(f"{text} To keep pandas' order of them, install pyarrow."))
            return UNDECLARED
        with self.file.unchanged(), parquet.ParquetFile(self.file.path) as opened:
            first = next(opened.iter_batches(1, columns=[series.name]), None)
            by_pandas = opened.schema_arrow.pandas_metadata is not None
        if first is None or not hasattr(column := first.column(0), "dictionary"):
            return UNDECLARED
        levels, ranked = column.dictionary.to_pylist(), column.type.ordered
        # As in a frame, pandas sorts the categories itself where none are declared.
        declared = ranked or (by_pandas and levels != sorted(levels))
        return LevelOrder(levels, ranked) if declared else UNDECLARED


def open_parquet(file: StoredFile, sizes: Sizes) -> tuple[Source, int]:
    """Open the file as slices of rows. Also return the bytes that it takes in memory."""
    with _scan(file) as scan:
        schema = scan.collect_schema()
        own = schema.names()
        most = max(sizes.slice_cells // max(len(own), 1), sizes.least_slice_rows)
        head = scan.head(most + 1).collect() if file.size <= SMALL_BYTES else None
        whole = head if head is not None and len(head) <= most else None
        count = scan.select(pl.len()).collect().item() if whole is None else len(whole)
        group = _group_rows(scan, count) if count > most else max(count, 1)
    positions = {name: at for at, name in enumerate(distinct_names(own, file.label))}
    names = [name for name in positions if not name.startswith(_INDEX)]
    size = max(8 * count * len(own), file.size)
    types = _SchemaBatch(file, schema.to_frame(), list(positions))
    if whole is not None:
        batch = FrameBatch(whole, list(positions), file.label)
        return Source(names, [batch], notes=types.notes, schema=types), size
    # A slice is several whole row groups or an equal share of one, since a cut decodes one twice.
    span, shares = group * max(min(most, JOINED_ROWS) // group, 1), -(-group // most)
    starts = [
        first + span * at // shares for first in range(0, count, span) for at in range(shares)
    ]
    edges = [0, *(start for start in starts if 0 < start < count), count]
    slices = [
        ParquetSlice(file, positions, start, end - start, shares == 1)
        for start, end in pairwise(edges)
    ]
    return Source(names, slices, notes=types.notes, schema=types), size


def _group_rows(scan: pl.LazyFrame, count: int) -> int:
    """Count the first row group's rows, which Polars shows only as a column's first chunk."""
    dtypes = scan.collect_schema().dtypes()
    at = next((at for at, dtype in enumerate(dtypes) if dtype.is_numeric()), 0)
    head = scan.select(pl.nth(at)).head(LARGEST_GROUP).collect(engine="in-memory").to_series()
    rows = head.chunk_lengths()[0]
    return rows if 0 < rows < LARGEST_GROUP else count


@contextmanager
def _scan(file: StoredFile) -> Iterator[pl.LazyFrame]:
    require_polars(file.label)
    with file.unchanged():
        try:
            yield pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise file.damaged("Parquet", error) from None
