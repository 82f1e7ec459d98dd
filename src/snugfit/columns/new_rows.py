"""Match new rows to the columns that a model reads, by name or else by position."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from snugfit.columns.checks import Place, as_numbers, onwards, row_place
from snugfit.columns.encoder import BLOCK_VALUES, Encoder, UnseenCounts
from snugfit.columns.sources import Source
from snugfit.rows import arrays
from snugfit.rows.cluster import is_dask
from snugfit.rows.opening import as_table
from snugfit.rows.reading import find_name, is_table, open_table
from snugfit.rows.reading.inference.percentages import notes_on_fractions
from snugfit.rows.scanning import surely_usable
from snugfit.rows.table import COMPACT_DATE, Chunk, Labels, Table, Values
from snugfit.spec.arrays import Floats, Matrix, is_sparse
from snugfit.spec.errors import Note, SnugfitError, listed
from snugfit.spec.words import counted

# Looking for each absent column's nearest name is slow, so the search stops after this many.
LISTED = 5


def wrong_width(found: int, columns: Sequence[str]) -> SnugfitError:
    hint = " For a single row, write [[...]]." if found == 1 else ""
    return SnugfitError(
        f"X has {counted(found, 'column')}, but the model reads {len(columns):,}: "
        f"{listed(columns)}.{hint}"
    )


class NewRows:
    """Reads rows for a model whose training data had `width` columns, and adds to `notes`.

    plain : whether every source is `plain`, so that a matrix of numbers needs no encoding.
    """

    def __init__(
        self, sources: Sequence[Source], width: int, notes: list[Note], plain: bool = False
    ) -> None:
        self.sources, self.width, self.notes, self.plain = sources, width, notes, plain
        self.unseen_counts = UnseenCounts()

    def read(self, X: Any) -> Iterator[Encoder | Matrix]:
        """Yield consecutive rows: their encoder, or their matrix where it needs no change."""
        if is_table(X) or is_dask(X):
            table = as_table(X, None, empty_rows=True)
            yield from self._read_table(table)
            self.notes += table.notes
        else:
            yield from self._read_array(arrays.as_grid(X))
        self.notes += self.unseen_counts.notes(self.sources)

    def _positions(self, width: int) -> list[int]:
        if width == self.width:
            return [source.position for source in self.sources]
        if width == len(self.sources):
            return list(range(width))
        raise wrong_width(width, [source.column.name for source in self.sources])

    def _read_array(self, X: Matrix) -> Iterator[Encoder | Matrix]:
        positions = self._positions(X.shape[1])
        if is_sparse(X) or X.dtype.kind in "fiub":
            X = arrays.as_matrix(X)
            if self.plain and surely_usable(X.data if is_sparse(X) else X):
                yield X if positions == list(range(X.shape[1])) else X[:, positions]
                return
        size = max(BLOCK_VALUES // X.shape[1], 1)
        for first in range(0, X.shape[0], size):
            rows = arrays.as_array(X[first : first + size], "X")
            place = onwards(first, row_place)
            values = {
                source.column.name: _column_of_array(rows[:, at], source, place)
                for source, at in zip(self.sources, positions, strict=True)
            }
            for column in (v.column for v in self.sources if v.column.percent and not first):
                self.notes += notes_on_fractions(column, np.asarray(values[column.name]))
            yield Encoder(self.sources, Chunk(len(rows), values), place, self.unseen_counts)

    def _read_table(self, table: Table) -> Iterator[Encoder | Matrix]:
        names = self.match(table.names)
        matrix = table.matrix(names) if self.plain else None
        if matrix is not None and surely_usable(matrix):
            yield matrix
            return
        sources, first = self.renamed(names), 0
        for part in table.parts([source.column for source in sources]):
            for chunk in part():
                values = {
                    source.column.name: chunk.values[name]
                    for source, name in zip(self.sources, names, strict=True)
                }
                place = onwards(first, table.place)
                yield Encoder(self.sources, Chunk(chunk.count, values), place, self.unseen_counts)
                first += chunk.count

    def renamed(self, names: Sequence[str]) -> list[Source]:
        """The sources, under a table's own `names` for them."""
        return [
            source
            if source.column.name == name
            else replace(source, column=replace(source.column, name=name))
            for source, name in zip(self.sources, names, strict=True)
        ]

    def match(self, names: Sequence[str]) -> list[str]:
        """Return the table's name for each source, by position if either lacks real names."""
        known, found, lacking = set(names), [source.column.name for source in self.sources], []
        for at, name in () if known.issuperset(found) else enumerate(found):
            try:
                found[at] = find_name(name, known)
            except SnugfitError as error:
                lacking.append((name, error))
                if len(lacking) > LISTED:
                    break
        if not lacking:
            return found
        if _unnamed(names) or _unnamed_sources(self.sources):
            return [names[at] for at in self._positions(len(names))]
        absent = [repr(name) for name, _ in lacking]
        which = listed(absent) if len(absent) <= LISTED else f"{', '.join(absent)} and more"
        raise SnugfitError(f"The model needs {which}, missing from this table. {lacking[0][1]}")


def _unnamed(names: Sequence[str]) -> bool:
    """Whether these are the names that pandas, Polars or a file with no header falls back on."""
    return all(
        name in (f"{at}", f"x{at}", f"column_{at}", f"column{at + 1}")
        for at, name in enumerate(names)
    )


def _unnamed_sources(sources: Sequence[Source]) -> bool:
    return all(source.fill is None and not source.levels for source in sources)


def _column_of_array(column: Any, source: Source, place: Place) -> Values:
    name = source.column.name
    if source.column.unit == COMPACT_DATE:
        (part,) = open_table({name: column}).parts([source.column])
        return next(part()).values[name]
    if not source.levels and column.dtype.kind in "fiub":
        return column.astype(np.float64)
    values = arrays.as_values(column, name)
    if source.levels:
        return values
    if not isinstance(values, Labels):
        return values.astype(np.float64)
    if source.column.kind == "date":
        return arrays.spread(values, _seconds(values.levels, name), np.nan)
    present = np.flatnonzero(values.codes >= 0)
    numbers = np.full(len(column), np.nan)
    numbers[present] = as_numbers(arrays.take(values, present), name, lambda r: place(present[r]))
    return numbers


def _seconds(dates: Sequence[Any], name: str) -> Floats:
    try:
        return np.array(dates, "datetime64[us]").astype(np.int64) / 1e6
    except (TypeError, ValueError) as error:
        raise SnugfitError(f"{name} must hold dates ({error}). Pass a data frame.") from error
