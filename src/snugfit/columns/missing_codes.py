"""Recognise numbers that stand for "missing", such as -999, by their look and their distance."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from snugfit.rows.reading.convert import marker_values
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import Note, listed
from snugfit.spec.reading import option
from snugfit.spec.words import counted

# Fewer other rows than this cannot show that a value is out of place.
MIN_OTHER_ROWS = 8
# A code must lie this many times the other values' range away from them: below, and above.
FAR_BELOW, FAR_ABOVE = 2, 3
# In a long tail that factor rises, up to this, so that a top-coded income is not taken for a code.
FAR_IN_A_TAIL = 10
# A round negative number in more of the rows than this may be a stake or a fee.
MAX_ROUND_SHARE = 0.3

# The limits of integer types, and the fill values of instruments and scientific file formats.
_LIMITS = [2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31, 2**32 - 1, 1e20, 1e30, 1e35, 1e36, 1e38]
_LIMITS += [9.96921e36, 9.9e37, 3.4e38, 3.4028235e38]
_REPEATED = [
    *("9" * nines + last for nines in range(1, 10) for last in "6789"),
    *(digit * length for digit in "78" for length in range(2, 8)),
    *(f"{'9' * whole}.{'9' * part}" for whole in range(1, 7) for part in range(1, 5)),
    *(f"{limit:.10g}" for limit in _LIMITS),
]
_ROUND = [f"-{first}{'0' * zeros}" for first in "1259" for zeros in range(2, 6)]
_TEXTS = [*_REPEATED, *(f"-{text}" for text in [*_REPEATED, *"789", "999.25"]), *_ROUND]
with np.errstate(over="ignore"):
    # How each value that looks like a code is written. A column of float32 has rounded it.
    CODE_TEXTS = {float(kind(text)): text for kind in (np.float32, float) for text in _TEXTS}


class CodeTally(NamedTuple):
    """A column's statistics once any values that look like codes are removed from both ends.

    codes : the rows with each of those values.
    rows, weight, total, low, high : the count, weight, weighted sum and range of the other rows.
    """

    codes: Counter[float]
    rows: int
    weight: float
    total: float
    low: float
    high: float

    @classmethod
    def of(cls, numbers: Floats, weights: Floats | None) -> "CodeTally":
        codes = Counter[float]()
        while len(numbers):
            ends = float(numbers.min()), float(numbers.max())
            code = next((end for end in ends if end in CODE_TEXTS), None)
            if code is None:
                weights = np.ones(len(numbers)) if weights is None else weights
                return cls(codes, len(numbers), weights.sum(), float(weights @ numbers), *ends)
            other = numbers != code
            codes[code] = len(numbers) - int(np.count_nonzero(other))
            numbers, weights = numbers[other], None if weights is None else weights[other]
        return cls(codes, 0, 0.0, 0.0, np.inf, -np.inf)

    def merged(self, later: "CodeTally") -> "CodeTally":
        return CodeTally(
            self.codes + later.codes,
            self.rows + later.rows,
            self.weight + later.weight,
            self.total + later.total,
            min(self.low, later.low),
            max(self.high, later.high),
        )

    def distance(self, code: float) -> float:
        """How far a value lies beyond the other rows, in units of their range."""
        return max(self.low - code, code - self.high) / (self.high - self.low)

    def shows(self, code: float) -> bool:
        """Return whether this column by itself is evidence enough that the value is a code."""
        count, text, mean = self.codes[code], CODE_TEXTS[code], self.total / self.weight
        if count < 2:
            return False
        if text in _ROUND and count > MAX_ROUND_SHARE * (count + self.rows):
            return False
        if code < 0 <= self.low:
            return text not in _ROUND or self.distance(code) > 1
        if code > 0 and self._are_prices():
            return False
        near, far = sorted((self.low, self.high), key=lambda end: abs(end - code))
        tail = abs(near - mean) / max(abs(far - mean), 1e-300)
        least = FAR_BELOW if code < self.low else FAR_ABOVE
        return self.distance(code) > min(max(tail, least), FAR_IN_A_TAIL)

    def admits(self, code: float) -> bool:
        """Return whether a value that another column shows to be a code is one here too."""
        return code < 0 <= self.low or self.distance(code) > FAR_BELOW

    def _are_prices(self) -> bool:
        """Return whether the values end in 9, as prices do. Then 999.99 is just another price."""
        low, high = f"{self.low:g}", f"{self.high:g}"
        return high.endswith("99") or low[-1] == high[-1] == "9"


# By column, the rows that hold each code, as it is written.
Codes = dict[str, dict[str, int]]


def find_codes(columns: Mapping[str, CodeTally], not_missing: Collection[str]) -> Codes:
    """The codes in these columns, less the values that the user says are real."""
    real = marker_values(tuple(not_missing))
    suspects = [
        (name, column, code)
        for name, column in columns.items()
        if column.rows >= MIN_OTHER_ROWS and column.low < column.high
        for code in sorted(column.codes)
        if code not in real
    ]
    shown = {CODE_TEXTS[code] for _, column, code in suspects if column.shows(code)}
    found: Codes = {}
    for name, column, code in suspects:
        if CODE_TEXTS[code] in shown and (column.shows(code) or column.admits(code)):
            found.setdefault(name, {})[CODE_TEXTS[code]] = column.codes[code]
    return found


def notes_on_codes(codes: Codes, taken: bool) -> list[Note]:
    """A warning for each code, which was `taken` as missing or else fitted as a number."""
    notes = []
    for text in dict.fromkeys(text for found in codes.values() for text in found):
        where = listed(
            f"{name} ({counted(found[text], 'row')})"
            for name, found in codes.items()
            if text in found
        )
        outcome = (
            "It was taken as missing."
            if taken
            else "Arrays are fitted as they are: remove those rows, or pass a table."
        )
        cause = f"{text} looks like a code for a missing value, far from the rest of {where}"
        remedy = f"If it is a real value, say so with {option('not_missing', text)}."
        notes.append(Note(f"{cause}. {outcome} {remedy}", doubt=True))
    return notes
