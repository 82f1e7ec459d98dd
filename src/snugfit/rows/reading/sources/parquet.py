"""Read a Parquet file in slices of rows."""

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

# Twice PyArrow's usual row group. A larger one is not measured.
LARGEST_GROUP = 2**21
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
    if whole is not None:
        return Source(names, [FrameBatch(whole, list(positions), file.label)]), size
    # A slice is several whole row groups or an equal share of one, since a cut decodes one twice.
    span, shares = group * max(most // group, 1), -(-group // most)
    starts = [
        first + span * at // shares for first in range(0, count, span) for at in range(shares)
    ]
    edges = [0, *(start for start in starts if 0 < start < count), count]
    slices = [
        ParquetSlice(file, positions, start, end - start, shares == 1)
        for start, end in pairwise(edges)
    ]
    return Source(names, slices, schema=FrameBatch(schema.to_frame(), list(positions))), size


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
