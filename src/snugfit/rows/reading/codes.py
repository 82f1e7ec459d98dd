"""Tell digits that are a code, such as the postcode 01234, from a number padded with zeros.

Values alone cannot tell a product's code from a day of the year, so the name counts too.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from snugfit.rows.reading.cells import VALUE_GAPS, Stretch, as_written
from snugfit.rows.reading.names import words_of
from snugfit.rows.reading.numerals import is_number
from snugfit.rows.table import Column

# Two digits are a month, a day or an hour, unless the name says otherwise.
CODE_WIDTH = 3
# A column is searched in full only if this many of its first rows could be codes.
OPENING_ROWS = 64

_POSTAL = re.compile(r"zip|zipcode|postcode|postal|postalcode|plz|cep|fips")
_CODE = re.compile(rf"{_POSTAL.pattern}|\w*code|id|geoid|sku|upc|ean|isbn|phone|tel")
_QUANTITY = re.compile(
    r"(year|month|week|day|hour|minute|second|date|time|timestamp|degree|angle|heading|bearing"
    r"|amount|price|cost|cent|total|count|age|weight|height|length|distance|score|dose)s?"
    r"|yr|doy|jday|julian|dayofyear|hr|sec|ms|deg|dir|direction|azimuth|qty|quantity|amt|speed"
    r"|temp|temperature|(yy|mm|dd|hh|ss){2,}"
)


def find_code(
    column: Column, head: Stretch, stretches: Sequence[Stretch], asked: bool = False
) -> str | None:
    """One of the column's codes with a leading zero, or None if it holds no such codes.

    `head` has the first rows as written. The user may have `asked` for categories.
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
    if all(_has_no_short_number(stretch, name, width) for stretch in stretches):
        return None
    texts = (as_written(stretch.text_cells(name)).levels for stretch in stretches)
    digits = _digits(dict.fromkeys(map(str.strip, chain.from_iterable(texts))), column)
    if not named and any(len(text) != width for text in digits):
        return None
    return next((text for text in digits if text[0] == "0" and len(text) >= least), None)


def find_postcode(column: Column, head: Stretch) -> str | None:
    """As `find_code`, for a stream: any zeros may lie far ahead, so a postcode's name must do."""
    if head.kind(column.name) != "written" or not any(
        map(_POSTAL.fullmatch, words_of(column.name))
    ):
        return None
    digits = _digits(head.first_texts(column.name, OPENING_ROWS), column)
    return digits[0] if len(set(map(len, digits))) == 1 else None


def _digits(texts: Iterable[str], column: Column) -> list[str]:
    """The texts that are only digits, if most are, and no other is a number."""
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


def _has_no_short_number(stretch: Stretch, name: str, width: int) -> bool:
    """Whether numbers that are already parsed rule out a leading zero, which spares their texts."""
    parsed = stretch.cells(name) if stretch.kind(name) == "number" else stretch.bare(name)
    return parsed is not None and not np.any(np.less(parsed.values, 10.0 ** min(width - 1, 300)))
