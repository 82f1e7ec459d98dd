"""A text file's stretches as one, so that its reading does not depend on who parsed it, or how."""

from collections.abc import Sequence

import numpy as np

from snugfit.rows.arrays import spread
from snugfit.rows.reading.cells import Bare, Cells, Stretch, as_written, labels_of
from snugfit.rows.reading.numerals import bare_numbers
from snugfit.rows.table import Labels


class Joined(Stretch):
    """Consecutive stretches with their cells as written, whatever short cuts they took."""

    def __init__(self, parts: Sequence[Stretch]) -> None:
        self.parts, self.count = parts, sum(part.count for part in parts)
        self._labels: dict[str, Labels] = {}

    def cells(self, name: str) -> Cells:
        return Cells("written", self._labels_of(name))

    def bare(self, name: str) -> Bare | None:
        labels = self._labels_of(name)
        bare = bare_numbers(labels.levels)
        return bare and bare._replace(values=spread(labels, bare.values, np.nan))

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


def joined(stretches: Sequence[Stretch], name: str) -> Sequence[Stretch]:
    """One stretch, if the column is written in them all. Otherwise they stay as they are."""
    written = all(v.is_written(name) for v in stretches)
    return [Joined(stretches)] if stretches and written else stretches


def _merged(parts: Sequence[Labels]) -> Labels:
    if len(parts) == 1:
        return parts[0]
    merged, levels = labels_of([level for part in parts for level in part.levels])
    own = np.split(merged, np.cumsum([len(part.levels) for part in parts[:-1]]))
    codes = [np.append(new, -1)[part.codes] for new, part in zip(own, parts, strict=True)]
    return Labels(np.concatenate(codes), levels)
