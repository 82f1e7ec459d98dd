"""Count a column's distinct texts. Its type and spelling are inferred from a sample of them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from snugfit.rows.reading.batches import Batch
from snugfit.rows.reading.cells import VALUE_GAPS, DecimalMark, as_written
from snugfit.rows.reading.convert import present
from snugfit.rows.reading.numerals import find_decisive, infer_decimal_mark, read_numbers
from snugfit.rows.table import Labels
from snugfit.spec.arrays import Ints

# Distinct texts that decide a column's reading. Every cell is checked when it is converted.
SAMPLE_TEXTS = 2_000


class ValueCounts(NamedTuple):
    """Distinct texts that are not missing, and the number of rows that hold each."""

    texts: list[str]
    counts: Ints


def count_values(
    batches: Sequence[Batch],
    name: str,
    markers: tuple[str, ...],
    gaps: frozenset[str] = VALUE_GAPS,
) -> ValueCounts:
    """Count the rows of each distinct text, or of an even sample of them if there are many."""
    total: Counter[str] = Counter()
    for batch in batches:
        cells, weight = batch.cells(name), 1
        if not isinstance(cells.values, Labels):
            weight = -(-batch.count // SAMPLE_TEXTS) or 1
            cells = cells._replace(values=cells.values[::weight])
        labels = as_written(cells)
        chosen = _sample(labels.levels)
        rows = np.bincount(labels.codes + 1, batch.repeats(name), len(labels.levels) + 1)
        counts = rows[1:][chosen].astype(np.intp) * weight
        texts = present(_picked(labels.levels, chosen), markers, gaps)
        for text, count in zip(texts, counts.tolist(), strict=True):
            if text is not None and count:
                total[text] = total.get(text, 0) + count
    distinct = list(total)
    chosen = _sample(distinct) if batches[1:] else slice(None)
    return ValueCounts(_picked(distinct, chosen), np.array(list(total.values()), np.intp)[chosen])


def _sample(texts: Sequence[str]) -> slice | list[int]:
    """Choose texts evenly, and always those that show which decimal mark is in use."""
    if len(texts) <= SAMPLE_TEXTS:
        return slice(None)
    return sorted({*range(0, len(texts), -(-len(texts) // SAMPLE_TEXTS)), *find_decisive(texts)})


def _picked(texts: Sequence[str], chosen: slice | list[int]) -> list[str]:
    return list(texts[chosen]) if isinstance(chosen, slice) else [texts[at] for at in chosen]


def shown_marks(columns: Iterable[Sequence[str]]) -> set[DecimalMark]:
    """Return the decimal marks of those columns that are numbers and are not ambiguous."""
    shown: set[DecimalMark] = set()
    for texts in columns:
        mark = infer_decimal_mark(texts).mark
        if mark and np.isnan(read_numbers(texts, mark).values).mean() < 0.5:
            shown.add(mark)
    return shown


def locate(batches: Sequence[Batch], name: str, text: str) -> str:
    """Return the place of the first cell that holds this text."""
    # Numeric batches come last: they are slow to turn into text, and seldom hold the faulty cell.
    for batch in sorted(batches, key=lambda batch: batch.kind(name) == "number"):
        labels = as_written(batch.cells(name))
        hits = [level == text for level in present(labels.levels, ())]
        rows = np.flatnonzero(np.array([*hits, False])[labels.codes])
        if len(rows):
            return batch.place(int(rows[0]))
    raise AssertionError(f"{text!r} was counted in these batches")
