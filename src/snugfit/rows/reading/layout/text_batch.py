"""The data rows of a text file or a sheet, as a batch."""

from collections.abc import Iterator, Sequence
from itertools import islice
from operator import itemgetter

import numpy as np

from snugfit.rows.reading.batches import Batch
from snugfit.rows.reading.cells import CellKind, Cells, PlainNumbers, labels_of
from snugfit.rows.reading.layout.lines import Layout, Lines, is_comment, ragged_error
from snugfit.rows.reading.numerals import unambiguous_numbers
from snugfit.spec.arrays import Floats


class TextBatch(Batch):
    """Rows of text cells, checked against a layout."""

    def __init__(self, lines: Lines, layout: Layout) -> None:
        if layout.optional_last:
            lines = _with_last_cells(lines, layout.width)
        needed = max(layout.positions.values()) + 1
        if not all(needed <= length <= layout.width for length in set(map(len, lines.rows))):
            lines = _without_comments(lines, range(needed, layout.width + 1))
        self.lines, self.positions, self.count = lines, layout.positions, len(lines.rows)
        self._cells: dict[str, Cells] = {}
        self._plain: dict[str, PlainNumbers | None] = {}

    def kind(self, name: str) -> CellKind:
        return "written"

    def cells(self, name: str) -> Cells:
        if name not in self._cells:
            self._cells[name] = Cells("written", labels_of(self._texts(name)))
        return self._cells[name]

    def plain_numbers(self, name: str) -> PlainNumbers | None:
        if name not in self._plain:
            self._plain[name] = unambiguous_numbers(self._texts(name))
        return self._plain[name]

    def first_texts(self, name: str, count: int) -> Iterator[str]:
        return (row[self.positions[name]] for row in islice(self.lines.rows, count))

    def matrix(self, names: Sequence[str]) -> Floats | None:
        columns = [plain.values for plain in map(self.plain_numbers, names) if plain]
        return np.array(columns).T if len(columns) == len(names) else None

    def place(self, row: int) -> str:
        return self.lines.place(row)

    def _texts(self, name: str) -> list[str]:
        return list(map(itemgetter(self.positions[name]), self.lines.rows))


def _with_last_cells(lines: Lines, width: int) -> Lines:
    """Give an empty remark to each row that has none."""
    return lines._replace(rows=[[*row, ""] if len(row) == width - 1 else row for row in lines.rows])


def _without_comments(lines: Lines, lengths: range) -> Lines:
    """Drop comments, which alone may have another number of cells than the table's rows."""
    kept = []
    for at, row in enumerate(lines.rows):
        if len(row) in lengths:
            kept.append(at)
        elif not is_comment(row):
            raise ragged_error(lines, at, lengths[0] if len(row) < lengths[0] else lengths[-1])
    rows, numbers = [lines.rows[at] for at in kept], [lines.numbers[at] for at in kept]
    return lines._replace(rows=rows, numbers=numbers)
