"""Concatenate a text file's batches, so that inference does not depend on where they were cut."""

from collections.abc import Sequence

import numpy as np

from snugfit.rows.arrays import spread
from snugfit.rows.reading.batches import Batch
from snugfit.rows.reading.cells import Cells, PlainNumbers, as_written, labels_of
from snugfit.rows.reading.numerals import unambiguous_numbers
from snugfit.rows.table import Labels
from snugfit.spec.arrays import Ints


class Concatenated(Batch):
    """Consecutive batches as one, with their cells as text even where Polars parsed them."""

    def __init__(self, parts: Sequence[Batch]) -> None:
        self.parts, self.count = parts, sum(part.count for part in parts)
        self._labels: dict[str, Labels] = {}

    def cells(self, name: str) -> Cells:
        return Cells("written", self._labels_of(name))

    def plain_numbers(self, name: str) -> PlainNumbers | None:
        labels = self._labels_of(name)
        plain = unambiguous_numbers(labels.levels)
        return plain and plain._replace(values=spread(labels, plain.values, np.nan))

    def repeats(self, name: str) -> Ints | None:
        return None if self.parts[1:] else self.parts[0].repeats(name)

    def place(self, row: int) -> str:
        for part in self.parts:
            if row < part.count:
                break
            row -= part.count
        return part.place(row)

    def _labels_of(self, name: str) -> Labels:
        if name not in self._labels:
            self._labels[name] = _merged([as_written(v.text_cells(name)) for v in self.parts])
        return self._labels[name]


def concatenated(batches: Sequence[Batch], name: str) -> Sequence[Batch]:
    """Return the batches as one if the column is text in them all, and otherwise unchanged."""
    written = all(v.is_written(name) for v in batches)
    return [Concatenated(batches)] if batches and written else batches


def _merged(parts: Sequence[Labels]) -> Labels:
    if len(parts) == 1:
        return parts[0]
    merged, levels = labels_of([level for part in parts for level in part.levels])
    own = np.split(merged, np.cumsum([len(part.levels) for part in parts[:-1]]))
    codes = [np.append(new, -1)[part.codes] for new, part in zip(own, parts, strict=True)]
    return Labels(np.concatenate(codes), levels)
