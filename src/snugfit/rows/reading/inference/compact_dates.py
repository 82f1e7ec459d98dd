"""Distinguish dates that are written without separators, such as 20240131, from numbers."""

import math
import re
from collections.abc import Sequence

import numpy as np

from snugfit.rows.reading.batches import Batch
from snugfit.rows.reading.cells import VALUE_GAPS, as_written
from snugfit.rows.reading.convert import present
from snugfit.rows.reading.dates import COMPACT, read_date
from snugfit.rows.reading.names import words_of
from snugfit.rows.table import Column

# Under 4% of eight-digit numbers in this range are valid dates, so this many in a row is no chance.
CONVINCING_DATES = 8
# The first cell that is not missing is sought in this many rows.
OPENING_ROWS = 64

_DATE_WORD = re.compile(r"\w*(date|datum|day|time|timestamp)|dt|fecha|ymd|yyyymmdd\w*")


def starts_with_compact_date(head: Batch, name: str) -> bool:
    """Return whether the first value looks like 20240131, a quick test that most columns fail."""
    if not head.count:
        return False
    if (kind := head.kind(name)) == "written":
        for text in head.first_texts(name, OPENING_ROWS):
            if (text := text.strip()).lower() not in VALUE_GAPS:
                return COMPACT.fullmatch(text) is not None
    elif kind == "number":
        if math.isnan(first := head.first_number(name)):
            opening = np.asarray(head.cells(name).values[:OPENING_ROWS])
            first = next(iter(opening[~np.isnan(opening)].tolist()), 0.0)
        return first >= 19e6 and first % 1 == 0 and COMPACT.fullmatch(f"{first:.0f}") is not None
    return False


def are_compact_dates(column: Column, head: Batch, batches: Sequence[Batch]) -> bool:
    """Return whether every value is such a date, and their number or the name rules out chance."""
    if not starts_with_compact_date(head, column.name):
        return False
    dates: set[str] = set()
    for batch in batches:
        levels = as_written(batch.text_cells(column.name)).levels
        for text in filter(None, present(levels, column.markers)):
            if math.isnan(read_date(text, None)):
                return False
            if len(dates) < CONVINCING_DATES:
                dates.add(text)
    return len(dates) >= CONVINCING_DATES or any(map(_DATE_WORD.fullmatch, words_of(column.name)))
