"""A sample of a column's distinct texts, which is what its reading is judged by."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from snugfit.rows.reading.cells import VALUE_GAPS, Stretch, as_written
from snugfit.rows.reading.convert import present
from snugfit.rows.reading.numerals import Mark, read_numbers, weigh_marks
from snugfit.rows.table import Labels
from snugfit.spec.arrays import Ints

# Distinct texts that decide a column's reading. Every cell is checked when it is converted.
SAMPLE_TEXTS = 2_000


class Tally(NamedTuple):
    """Distinct texts that are not missing, and the number of rows that hold each."""

    texts: list[str]
    counts: Ints


def tally(
    stretches: Sequence[Stretch],
    name: str,
    markers: tuple[str, ...],
    gaps: frozenset[str] = VALUE_GAPS,
) -> Tally:
    total: Counter[str] = Counter()
    for stretch in stretches:
        cells, weight = stretch.cells(name), 1
        if not isinstance(cells.values, Labels):
            weight = -(-stretch.count // SAMPLE_TEXTS) or 1
            cells = cells._replace(values=cells.values[::weight])
        labels = as_written(cells)
        step = -(-len(labels.levels) // SAMPLE_TEXTS) or 1
        counts = np.bincount(labels.codes + 1, minlength=len(labels.levels) + 1)[1::step] * weight
        texts = present(labels.levels[::step], markers, gaps)
        for text, count in zip(texts, counts.tolist(), strict=True):
            if text is not None and count:
                total[text] = total.get(text, 0) + count
    step = -(-len(total) // SAMPLE_TEXTS) or 1
    return Tally(list(total)[::step], np.array(list(total.values())[::step], dtype=np.intp))


def file_mark(columns: Iterable[Sequence[str]], known: Mark | None = None) -> Mark | None:
    """The decimal mark of the columns of numbers that leave no doubt, if they and `known` agree."""
    shown = {known} - {None}
    for texts in columns:
        mark = weigh_marks(texts).mark
        if mark and np.isnan(read_numbers(texts, mark).values).mean() < 0.5:
            shown.add(mark)
    return shown.pop() if len(shown) == 1 else None


def locate(stretches: Sequence[Stretch], name: str, text: str) -> str:
    """The place of a text that was tallied."""
    # Numbers are slow to write out, and seldom the misfit.
    for stretch in sorted(stretches, key=lambda stretch: stretch.kind(name) == "number"):
        labels = as_written(stretch.cells(name))
        hits = [level == text for level in present(labels.levels, ())]
        rows = np.flatnonzero(np.array([*hits, False])[labels.codes])
        if len(rows):
            return stretch.place(int(rows[0]))
    raise AssertionError(f"{text!r} was tallied in these stretches")
