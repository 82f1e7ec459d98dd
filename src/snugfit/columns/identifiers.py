"""Recognise identifier columns, such as row numbers, which must not be used as inputs.

Values alone cannot tell a row number from a year or a dose of 1, 2, 3, ..., so a numeric
identifier must also be named like one.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from snugfit.rows.reading.names import words_of
from snugfit.spec.arrays import Floats

# A name that starts or ends with one of these is an identifier's, as "PassengerId" is.
_MARK = re.compile("id|g?uid|uuid|pk|rowid|userid|rownames?|unnamed")
# These count only if a name has no other word: "atomic number" and "price index" are predictors.
_COUNTER = re.compile(
    "n[or°º]|nro|№|num|number|index|idx|row|rownum|serial|sno|seq|record|case|obs|observation|entry"
)
_COUNTED = re.compile(
    "s[rl]?|account|customer|client|order|invoice|patient|subject|participant|employee|student|"
    "ticket|transaction|respondent|sample|item|line"
)
_HINT = re.compile(f"#|{_MARK.pattern}|{_COUNTER.pattern}")
# With fewer rows, a real measurement is too likely to have no repeats.
MIN_ROWS = 5
# Text with more words than this, on average, is called free text.
NAME_WORDS = 4


def suspects(names: Sequence[str]) -> set[str]:
    """Return the column names that suggest an identifier."""
    hinted = names if _HINT.search(" ".join(names).casefold()) else ()
    found = {n for n in hinted if _HINT.search(n.casefold()) and _named_like_an_identifier(n)}
    # pandas and R write their row numbers under a blank heading, which is read as "column1".
    return found | {"column1"} if "column1" in names and "column2" not in names else found


def _named_like_an_identifier(name: str) -> bool:
    words = words_of(name)
    if not words:
        return name == "#"
    if _MARK.fullmatch(words[0]) or _MARK.fullmatch(words[-1]):
        return True
    others = [word for word in words if not _COUNTER.fullmatch(word)]
    return len(others) < len(words) and all(map(_COUNTED.fullmatch, others))


def numbers_identify(head: Floats) -> bool:
    """Whether a column's first numbers are whole and never repeat."""
    return len(head) >= MIN_ROWS and not (head % 1).any() and len(np.unique(head)) == len(head)


def text_identifies(rows: Counter[str]) -> str | None:
    """Return "an identifier" or "free text" if most rows have a unique value, or else None."""
    if sum(count == 1 for count in rows.values()) <= max(rows.total() / 2, 2):
        return None
    words = sum(label.count(" ") + 1 for label in rows) / len(rows)
    return "free text" if words > NAME_WORDS else "an identifier"
