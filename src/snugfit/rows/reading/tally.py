"""A sample of a column's distinct texts, which is what its reading is judged by."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from snugfit.rows.reading.cells import VALUE_GAPS, Mark, Stretch, as_written
from snugfit.rows.reading.convert import present
from snugfit.rows.reading.numerals import read_numbers, telling, weigh_marks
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
        chosen = _sample(labels.levels)
        counts = (
            np.bincount(labels.codes + 1, minlength=len(labels.levels) + 1)[1:][chosen] * weight
        )
        texts = present(_picked(labels.levels, chosen), markers, gaps)
        for text, count in zip(texts, counts.tolist(), strict=True):
            if text is not None and count:
                total[text] = total.get(text, 0) + count
    distinct = list(total)
    chosen = _sample(distinct) if stretches[1:] else slice(None)
    return Tally(_picked(distinct, chosen), np.array(list(total.values()), np.intp)[chosen])


def _sample(texts: Sequence[str]) -> slice | list[int]:
    """Evenly spread, and never without a rare cell that shows how the numbers are written."""
    if len(texts) <= SAMPLE_TEXTS:
        return slice(None)
    return sorted({*range(0, len(texts), -(-len(texts) // SAMPLE_TEXTS)), *telling(texts)})


def _picked(texts: Sequence[str], chosen: slice | list[int]) -> list[str]:
    return list(texts[chosen]) if isinstance(chosen, slice) else [texts[at] for at in chosen]


def shown_marks(columns: Iterable[Sequence[str]]) -> set[Mark]:
    """The decimal marks of the columns of numbers that leave no doubt."""
    shown: set[Mark] = set()
    for texts in columns:
        mark = weigh_marks(texts).mark
        if mark and np.isnan(read_numbers(texts, mark).values).mean() < 0.5:
            shown.add(mark)
    return shown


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
