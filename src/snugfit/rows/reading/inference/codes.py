"""Distinguish codes, such as the postcode 01234, from numbers that are padded with zeros.

Values alone cannot tell a product's code from a day of the year, so the name counts too.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from snugfit.rows.reading.batches import Batch
from snugfit.rows.reading.cells import VALUE_GAPS, as_written
from snugfit.rows.reading.names import words_of
from snugfit.rows.reading.numerals import is_number
from snugfit.rows.table import Column

# Two digits are a month, a day or an hour, unless the name says otherwise.
CODE_WIDTH = 3
# A column is searched in full only if this many of its first rows could be codes.
OPENING_ROWS = 64

_CODE = re.compile(r"zip|postal|plz|cep|fips|\w*code|id|geoid|sku|upc|ean|isbn|phone|tel")
_QUANTITY = re.compile(
    r"(year|month|week|day|hour|minute|second|date|time|timestamp|degree|angle|heading|bearing"
    r"|amount|price|cost|cent|total|count|age|weight|height|length|distance|score|dose)s?"
    r"|yr|doy|jday|julian|dayofyear|hr|sec|ms|deg|dir|direction|azimuth|qty|quantity|amt|speed"
    r"|temp|temperature|(yy|mm|dd|hh|ss){2,}"
)


def find_code(
    column: Column, head: Batch, batches: Sequence[Batch], asked: bool = False
) -> str | None:
    """Return one of the column's codes that has a leading zero, or None if it has none.

    `head` has the first rows as written. `asked` says that the user asked for categories.
    """
    name = column.name
    if head.kind(name) != "written":
        return None
    if not (opening := _digits(head.first_texts(name, OPENING_ROWS), column)):
        return None
    words, width = words_of(name), max(map(len, opening))
    named = any(map(_CODE.fullmatch, words))
    least = 2 if named or asked else CODE_WIDTH
    if width < least or not (named or min(map(len, opening)) == width):
        return None
    if not (named or asked) and any(map(_QUANTITY.fullmatch, words)):
        return None
    if all(_has_no_short_number(batch, name, width) for batch in batches):
        return None
    texts = (as_written(batch.text_cells(name)).levels for batch in batches)
    digits = _digits(dict.fromkeys(map(str.strip, chain.from_iterable(texts))), column)
    if not named and any(len(text) != width for text in digits):
        return None
    return next((text for text in digits if text[0] == "0" and len(text) >= least), None)


def _digits(texts: Iterable[str], column: Column) -> list[str]:
    """Return the texts that are only digits, provided most are and no other is a number."""
    digits, others = [], 0
    for text in map(str.strip, texts):
        if text in column.markers:
            continue
        if text.isdecimal():
            digits.append(text)
        elif text.lower() not in VALUE_GAPS:
            others += 1
            if others > len(digits) + 2 or is_number(text):
                return []
    return digits if len(digits) > others else []


def _has_no_short_number(batch: Batch, name: str, width: int) -> bool:
    """Return whether parsed numbers are all too large to have had a leading zero."""
    parsed = batch.cells(name) if batch.kind(name) == "number" else batch.plain_numbers(name)
    return parsed is not None and not np.any(np.less(parsed.values, 10.0 ** min(width - 1, 300)))
