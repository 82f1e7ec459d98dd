"""Find a table's header and its first row of data, below any titles, comments and units."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from snugfit.rows.reading.layout.lines import Layout, Lines, Row, is_comment, ragged_error, type_of
from snugfit.rows.reading.names import distinct_names
from snugfit.rows.reading.numerals import is_number
from snugfit.spec.errors import Note, SnugfitError, listed
from snugfit.spec.reading import option

# The header is sought in this many rows, and the last few of them show the columns' types.
HEAD_ROWS, TYPE_ROWS = 200, 9
# A data logger writes units below the names, and then how each column was sampled.
DETAIL_ROWS = 3

_YEAR = re.compile(r"(1[89]|20)\d\d")
_UNIT = re.compile(r"[(\[].*[)\]]|[$€£¥%]|°[CF]|USD|EUR|GBP|[kcm]?m[23²³]?|[km]?g")


def find_layout(
    lines: Lines,
    given: Sequence[str],
    empty_rows: bool = False,
    spaced: bool = False,
    filled: Iterable[int] = (),
) -> Layout:
    """Find the header and the first row of data.

    `given` holds the user's names, if any. With `empty_rows`, those among the data are kept.
    `spaced` says that spaces separate the cells.
    `filled` holds the positions of columns that have content further down than these lines.
    """
    if not lines.rows:
        raise SnugfitError(f"{lines.origin} is empty.")
    head = _Head(lines.part(0, HEAD_ROWS))
    header, start = head.header_and_start(given)
    if start == len(lines.rows):
        raise SnugfitError(f"{lines.origin} has a header but no rows of data.")
    names = [] if header is None else head.rows[header]
    if header in head.comments:
        names = [names[0].lstrip("#").strip(), *names[1:]]
    used = sorted({*_used_columns(names, lines.rows[start:], head.width), *filled})
    if names and used[-1] >= len(names):
        at = next(at for at in range(start, len(lines.rows)) if len(lines.rows[at]) > len(names))
        raise ragged_error(lines, at, len(names))
    notes = []
    if skipped := [lines.numbers[at] for at in range(start) if at != header]:
        which = f"{lines.noun}{'s' * (len(skipped) > 1)} {listed(skipped)}"
        notes.append(Note(f"Skipped {which} of {lines.origin}, above the data."))
    if given and len(given) != len(used):
        raise SnugfitError(
            f"{len(given)} names are given, but {lines.origin} has {len(used)} columns."
        )
    if header is None and not given:
        text = f"{lines.origin} has no header, so its columns are column1 to column{used[-1] + 1}."
        notes.append(Note(f"{text} Name each in turn with {option('names', 'NAME')}."))
    named = given or [(names[at] if names else "") or f"column{at + 1}" for at in used]
    where = "the names given" if given or header is None else lines.place(header)
    positions = dict(zip(distinct_names(named, where), used, strict=True))
    empty_after = lines.numbers[start - (header is not None)] if empty_rows else None
    # With spaces as separators, an empty last cell is invisible. So a last column of words that
    # follows numbers is taken for an optional remark.
    remark = spaced and len(names) == head.width + 1 and head.width - 1 in head.types
    return Layout(positions, max(head.width, len(names)), start, notes, empty_after, remark)


class _Stripped(dict[int, list[str]]):
    """Rows by index, each stripped on first use, since most files need only a few."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.written = rows

    def __missing__(self, at: int) -> list[str]:
        row = self[at] = list(map(str.strip, self.written[at]))
        return row


class _Head:
    """The first rows of a grid, and what they show of the table's shape."""

    def __init__(self, lines: Lines) -> None:
        self.rows, self.numbers = _Stripped(lines.rows), lines.numbers
        self.count = len(lines.rows)
        hashed = (at for at, row in enumerate(lines.rows) if "#" in row[0])
        self.comments = {at for at in hashed if is_comment(self.rows[at])}
        plain = [at for at in range(self.count) if at not in self.comments] or range(self.count)
        widths = {at: len(lines.rows[at]) for at in plain[len(plain) // 2 :]}
        self.width = Counter(widths.values()).most_common(1)[0][0]
        regular = [at for at, width in widths.items() if width == self.width]
        later = [self.rows[at] for at in regular[-TYPE_ROWS:]]
        self.filled = max(sum(map(bool, row)) for row in later)
        # For each column of numbers or dates, which it holds.
        self.types: dict[int, str] = {}
        for at, column in enumerate(zip(*later, strict=True)):
            found = list(filter(None, map(type_of, column)))
            for kind in "number", "date":
                if 2 * found.count(kind) >= len(found) > 0:
                    self.types[at] = kind

    def header_and_start(self, given: Sequence[str]) -> tuple[int | None, int]:
        """Return the index of the header, if there is one, and of the first row of data."""
        rows = self.rows
        data = next((at for at in range(self.count) if self._is_data(at)), None)
        # Rows below a full row of data cannot change the choice.
        seen = data + 1 if data is not None and self._is_full(rows[data]) else self.count
        full = [at for at in range(seen) if self._is_full(rows[at])]
        full = [at for at in full if at not in self.comments] or full or [0]
        if data is None:
            first = full[0]
            is_header = not given or [*map(str.lower, given)] == [*map(str.lower, rows[first])]
            return (first, first + 1) if is_header else (None, first)
        if not given and self._has_numbers_for_names(data):
            return data, data + 1
        above = [at for at in full if at < data]
        if not above:
            # NumPy and others write the header as a comment.
            last = rows[data - 1] if data - 1 in self.comments else []
            is_header = len(last) == self.width and not last[0].endswith(":")
            return (data - 1 if is_header else None), data
        header = self._header_among(above)
        return header, data if self._describe_columns(range(header + 1, data)) else header + 1

    def _describe_columns(self, between: range) -> bool:
        """Return whether the rows between header and data are units, and more such details."""
        if not 0 < len(between) <= DETAIL_ROWS or not self._is_units(self.rows[between[0]]):
            return False
        others = [self.rows[at] for at in between[1:]]
        return all(self._words(row) and not self._values(row) for row in others)

    def _header_among(self, above: list[int]) -> int:
        """Choose the header among the rows above the data, which may include titles."""
        if len(above) == 1:
            return above[0]
        rows, numbers = self.rows, self.numbers
        wordy = [at for at in above if self._words(rows[at]) and not self._values(rows[at])]
        if not wordy:
            return next((at for at in above if len(rows[at]) == self.width), above[-1])
        last = wordy[-1]
        # The first complete row of names that no empty line cuts off from the data.
        names = [
            at
            for at in wordy
            if numbers[last] - numbers[at] == last - at
            and self._is_complete(rows[at])
            and not any(rows[at][self.width :])
            and not rows[at][0].endswith(":")
        ]
        return min(names, key=lambda at: "date" in map(type_of, rows[at]), default=last)

    def _words(self, row: list[str]) -> list[str]:
        """Return the row's filled cells in the columns of numbers and dates."""
        return [row[at] for at in self.types if at < len(row) and type_of(row[at])]

    def _is_units(self, row: list[str]) -> bool:
        """Return whether a row gives the columns' units, rather than data with a typo."""
        words = self._words(row)
        if self._values(row) or not words:
            return False
        return len(words) > 1 or _UNIT.fullmatch(words[0]) is not None

    def _is_full(self, row: list[str]) -> bool:
        """Return whether a row fills over half as many cells as the data rows do."""
        return 2 * sum(map(bool, row)) > self.filled or (
            # A frame's index has no name.
            len(row) == self.width == 2 and not row[0]
        )

    def _is_complete(self, row: list[str]) -> bool:
        """Return whether a row has a distinct name for each column of the data."""
        names = [cell for cell in row if cell]
        return len(set(names)) == len(names) >= self.filled

    def _values(self, row: list[str]) -> int:
        """Count the row's cells that have their column's type."""
        return sum(at < len(row) and _is_a(kind, row[at]) for at, kind in self.types.items())

    def _is_data(self, at: int) -> bool:
        row = self.rows[at]
        fitting = 0 if at in self.comments else self._values(row)
        if not fitting or (fitting < len(self.types) and fitting < len(self._words(row))):
            return False
        # "Exported, 2024" is a title, and "1, 2" is a row, even if it is short.
        return self._is_full(row) or "word" not in map(type_of, row)

    def _has_numbers_for_names(self, at: int) -> bool:
        """Return whether a row of numbers names the columns, by years or by a count from zero."""
        if at + 1 == self.count or not len(self.rows[at]) == len(self.rows[at + 1]) == self.width:
            return False
        if at and self._is_complete(self.rows[at - 1]) and len(self.rows[at - 1]) == self.width:
            return False
        own, below = ([self.rows[row][column] for column in self.types] for row in (at, at + 1))
        if all(map(_YEAR.fullmatch, own)):
            steps = {int(after) > int(before) for before, after in pairwise(own)}
            enough = len(own) > 1 or self.width > 1
            return enough and len(steps) < 2 and not all(map(_is_near_year, below))
        named = [cell for cell in own if cell]
        counts = len(named) > 1 and named == [*map(str, range(len(named)))]
        return counts and (not own[0] or (len(named) > 2 and not "".join(below).isdecimal()))


def _is_near_year(text: str) -> bool:
    return len(text) == 4 and text.isdecimal()


def _is_a(kind: str, text: str) -> bool:
    """Return whether `type_of(text)` is `kind`, sparing the slow test for dates where it can."""
    return (kind != "number" or is_number(text)) and type_of(text) == kind


def _used_columns(names: Sequence[str], rows: Sequence[Row], width: int) -> list[int]:
    """Return the positions of the columns that have a name or any content."""
    return [
        at
        for at in range(max(width, len(names)))
        if (at < len(names) and names[at]) or any(len(row) > at and row[at].strip() for row in rows)
    ]
