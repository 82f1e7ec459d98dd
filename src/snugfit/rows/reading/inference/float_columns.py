"""Choose the columns of a large text file that Polars may parse straight to floats.

This only saves time. Inference checks that a parsed column could be read in no other way, and
goes back to its texts if it could.
"""

from typing import NamedTuple

import numpy as np

from snugfit.rows.reading.cells import VALUE_GAPS, DecimalMark
from snugfit.rows.reading.inference.codes import find_code
from snugfit.rows.reading.inference.counts import count_values, shown_marks
from snugfit.rows.reading.layout.text_batch import TextBatch
from snugfit.rows.reading.numerals import infer_decimal_mark, plain_numbers
from snugfit.rows.table import Column
from snugfit.spec.reading import Reading


class FloatColumns(NamedTuple):
    """The columns to parse with this decimal `mark`, each with its marker of a missing value."""

    mark: DecimalMark
    gaps: dict[str, str]


def find_float_columns(head: TextBatch, reading: Reading, separator: str) -> FloatColumns:
    """Find the columns that Polars may try to parse as numbers."""
    decimals = {
        name: parsed
        for name in head.positions
        if (parsed := head.plain_numbers(name)) and parsed.has_point
    }
    texts = {
        name: count_values([head], name, ()).texts
        for name in head.positions
        if name not in decimals
    }
    marks = shown_marks(texts.values())
    marks.update(["."] if decimals else [])
    shown = marks.pop() if len(marks) == 1 else None
    mark = shown or ("." if decimals else reading.decimal or ".")
    settled = mark == (reading.decimal or shown)
    # With the mark unknown, a column that starts with whole numbers may later hold an ambiguous
    # 25.461.
    point_is_usual = not reading.decimal and separator != ";"
    ambiguous = {name for name, found in texts.items() if infer_decimal_mark(found).example}
    gaps = {
        name: _gap_marker(head, name) if np.isnan(parsed.values).any() else ""
        for name, parsed in decimals.items()
    }
    for name, found in texts.items():
        plain = found and plain_numbers(found, mark) is not None
        sure = plain and (settled or (point_is_usual and name not in ambiguous))
        if sure and not find_code(Column(name, "number"), head, [head]):
            gaps[name] = _gap_marker(head, name)
    return FloatColumns(
        mark, {name: gap for name, gap in gaps.items() if name not in reading.categories}
    )


def _gap_marker(head: TextBatch, name: str) -> str:
    texts = head.first_texts(name, head.count)
    return next((text for text in texts if text and text.lower() in VALUE_GAPS), "")
