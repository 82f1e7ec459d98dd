"""Summarise a streamed column in bounded memory, so that it is inferred from all its rows."""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np

from snugfit.rows.reading.batches import Batch
from snugfit.rows.reading.cells import Cells, as_written
from snugfit.rows.reading.numerals import find_decisive
from snugfit.rows.table import Labels
from snugfit.spec.arrays import Ints

# A column's distinct texts are counted exactly up to this many, and then sampled by their hash.
MOST_TEXTS = 50_000


class ColumnSummary(Batch):
    """One column as a batch with a row for each distinct text, in order of first appearance."""

    def __init__(self, name: str) -> None:
        self.name, self.count = name, 0
        self._rows: dict[str, int] = {}
        self._places: dict[str, str] = {}
        # The hashes of the texts in the sample are multiples of this.
        self._step = 1
        # These rare texts decide a decimal mark or a code, and so are never sampled away.
        self._decisive: set[str] = set()

    def add(self, batch: Batch) -> None:
        """Count the texts of the next batch."""
        codes, texts = as_written(batch.text_cells(self.name))
        found, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
        known = [*self._decisive, *texts]
        self._decisive.update(known[at] for at in find_decisive(known))
        self._decisive.update(_code_shapes(known))
        for at in firsts.argsort().tolist():
            if found[at] >= 0 and self._is_sampled(text := texts[found[at]]):
                if text not in self._rows:
                    self._places[text] = batch.place(int(firsts[at]))
                self._rows[text] = self._rows.get(text, 0) + int(counts[at])
        while len(self._rows) > MOST_TEXTS:
            self._step *= 2
            self._rows = {text: n for text, n in self._rows.items() if self._is_sampled(text)}
            self._places = {text: self._places[text] for text in self._rows}
        self.count = len(self._rows)

    def cells(self, name: str) -> Cells:
        return Cells("written", Labels(np.arange(self.count), list(self._rows)))

    def repeats(self, name: str) -> Ints:
        return np.fromiter(self._rows.values(), np.intp, self.count)

    def place(self, row: int) -> str:
        return list(self._places.values())[row]

    def _is_sampled(self, text: str) -> bool:
        if self._step == 1 or text in self._decisive:
            return True
        return zlib.crc32(text.encode(errors="replace")) % self._step == 0


def _code_shapes(texts: Sequence[str]) -> Iterator[str]:
    """Yield one text of digits for each width, with a leading zero and without."""
    shapes: dict[tuple[int, bool], str] = {}
    for text in filter(str.isdecimal, texts):
        shapes.setdefault((len(text), text[0] == "0"), text)
    yield from shapes.values()


class TableSummary(Batch):
    """The summaries of several columns, from which the table's conventions are found."""

    def __init__(self, columns: dict[str, ColumnSummary]) -> None:
        self.columns, self.count = columns, max((v.count for v in columns.values()), default=0)

    def cells(self, name: str) -> Cells:
        return self.columns[name].cells(name)
