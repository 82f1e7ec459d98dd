"""Find the table in a grid of text: its header, and the titles and totals around it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from snugfit.rows.reading.cells import VALUE_GAPS, Bare, CellKind, Cells, Stretch, labels_of
from snugfit.rows.reading.dates import is_moment
from snugfit.rows.reading.names import distinct_names
from snugfit.rows.reading.numerals import bare_numbers, is_number
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import Note, SnugfitError, listed
from snugfit.spec.reading import option

# The header is sought in this many rows, and the last few of them show the columns' types.
HEAD_ROWS, TYPE_ROWS = 200, 9

TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe:?|gesamt:?|totale:?", re.IGNORECASE)
_YEAR = re.compile(r"(1[89]|20)\d\d")
_UNIT = re.compile(r"[(\[].*[)\]]|[$€£¥%]|°[CF]|USD|EUR|GBP|[kcm]?m[23²³]?|[km]?g")

Row = Sequence[str]


class Lines(NamedTuple):
    """Rows that are not empty, each with its number as a `noun` ("line", "row") of `origin`.

    `empty` has the number of each empty row that was set aside, and its count of cells.
    """

    rows: list[Row]
    numbers: list[int]
    origin: str
    noun: str = "line"
    empty: Sequence[tuple[int, int]] = ()

    def place(self, at: int) -> str:
        return f"{self.noun} {self.numbers[at]} of {self.origin}"

    def part(self, start: int, stop: int | None = None) -> "Lines":
        return self._replace(rows=self.rows[start:stop], numbers=self.numbers[start:stop])


class Layout(NamedTuple):
    """Each column's position, the cells in a row, and which row is the first of the data.

    Empty rows below the line `empty_after` are data, unless that is None.
    """

    positions: dict[str, int]
    width: int
    start: int
    notes: list[Note]
    empty_after: int | None = None


class Grid(Stretch):
    """Rows of text cells, checked against a layout."""

    def __init__(self, lines: Lines, layout: Layout) -> None:
        needed = max(layout.positions.values()) + 1
        if not all(needed <= length <= layout.width for length in set(map(len, lines.rows))):
            lines = _without_comments(lines, range(needed, layout.width + 1))
        self.lines, self.positions, self.count = lines, layout.positions, len(lines.rows)
        self._cells: dict[str, Cells] = {}
        self._bare: dict[str, Bare | None] = {}

    def kind(self, name: str) -> CellKind:
        return "written"

    def cells(self, name: str) -> Cells:
        if name not in self._cells:
            self._cells[name] = Cells("written", labels_of(self._texts(name)))
        return self._cells[name]

    def bare(self, name: str) -> Bare | None:
        if name not in self._bare:
            self._bare[name] = bare_numbers(self._texts(name))
        return self._bare[name]

    def first_texts(self, name: str, count: int) -> Iterator[str]:
        return (row[self.positions[name]] for row in islice(self.lines.rows, count))

    def matrix(self, names: Sequence[str]) -> Floats | None:
        columns = [bare.values for bare in map(self.bare, names) if bare]
        return np.array(columns).T if len(columns) == len(names) else None

    def place(self, row: int) -> str:
        return self.lines.place(row)

    def _texts(self, name: str) -> list[str]:
        return list(map(itemgetter(self.positions[name]), self.lines.rows))


def filled_lines(
    rows: list[Row],
    numbers: Sequence[int],
    origin: str,
    noun: str = "line",
    kept: Row | None = None,
) -> Lines:
    """Set the rows that hold only spaces aside, unless they equal `kept`."""
    blank = [
        at
        for at, row in enumerate(rows)
        if not (row and row[0].strip()) and not any(map(str.strip, row)) and row != kept
    ]
    empty = [(numbers[at], len(rows[at])) for at in blank]
    if blank:
        filled = sorted(set(range(len(rows))).difference(blank))
        rows, numbers = [rows[at] for at in filled], [numbers[at] for at in filled]
    return Lines(rows, list(numbers), origin, noun, empty)


def find_layout(lines: Lines, given: Sequence[str], empty_rows: bool = False) -> Layout:
    """Find the header and the first row of data. `given` holds the user's names, if any."""
    if not lines.rows:
        raise SnugfitError(f"{lines.origin} is empty.")
    head = _Head(lines.part(0, HEAD_ROWS))
    header, start = head.header_and_start(given)
    if start == len(lines.rows):
        raise SnugfitError(f"{lines.origin} has a header but no rows of data.")
    names = [] if header is None else head.rows[header]
    if header in head.comments:
        names = [names[0].lstrip("#").strip(), *names[1:]]
    used = _used_columns(names, lines.rows[start:], head.width)
    if names and used[-1] >= len(names):
        at = next(at for at in range(start, len(lines.rows)) if len(lines.rows[at]) > len(names))
        raise _ragged(lines, at, len(names))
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
    return Layout(positions, max(head.width, len(names)), start, notes, empty_after)


def with_empty_rows(lines: Lines, layout: Layout, end: int | None = None) -> Lines:
    """Put back the empty rows that are data, above the line `end` or else the last row.

    A blank line has no separators, so it is a row only in a table of one column.
    """
    if layout.empty_after is None or not lines.empty:
        return lines
    end, blank = end or max(lines.numbers, default=0), [""] * layout.width
    rows: dict[int, Row] = {
        number: blank
        for number, cells in lines.empty
        if layout.empty_after < number < end and (cells > 1 or layout.width == 1)
    }
    rows.update(zip(lines.numbers, lines.rows, strict=True))
    numbers = sorted(rows)
    later = [row for row in lines.empty if row[0] > end]
    return lines._replace(rows=[rows[at] for at in numbers], numbers=numbers, empty=later)


def without_footer(
    lines: Lines, layout: Layout, earlier: Callable[[str], Iterable[Row]] = lambda _: ()
) -> tuple[Lines, list[Note]]:
    """Take remarks and a row of totals off the end of the data, and say so.

    `earlier` gives the rows above these lines that may hold a word.
    """
    rows, end = lines.rows, len(lines.rows)
    first = end
    while first and len(layout.positions) > 1 and _is_remark(rows[first - 1]):
        first -= 1
    # Only an empty line tells a remark from a row that was cut short.
    gaps = (at for at in range(max(first, 1), end) if lines.numbers[at] > lines.numbers[at - 1] + 1)
    end = next(gaps, end)
    if end > 1 and _is_total(rows[end - 1], rows[: end - 1], earlier):
        end -= 1
    if end == len(rows):
        return lines, []
    text = next(cell.strip() for cell in rows[end] if cell.strip())
    note = f"Skipped {text[:40]!r} and what follows it, from {lines.place(end)}, below the data."
    return lines.part(0, end), [Note(note)]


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
        self.comments = {at for at in hashed if _is_comment(self.rows[at])}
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
            for kind in "number", "moment":
                if 2 * found.count(kind) >= len(found) > 0:
                    self.types[at] = kind

    def header_and_start(self, given: Sequence[str]) -> tuple[int | None, int]:
        """The index of the header, if there is one, and of the first row of data."""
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
        return header, header + 1 + (header + 2 == data and self._is_units(rows[header + 1]))

    def _header_among(self, above: list[int]) -> int:
        """Choose between details above the header, the header, and odd rows of data below it."""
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
            and not rows[at][0].endswith(":")
        ]
        return min(names, key=lambda at: "moment" in map(type_of, rows[at]), default=last)

    def _words(self, row: list[str]) -> list[str]:
        """The row's cells in the columns of numbers and dates, but for gaps."""
        return [row[at] for at in self.types if at < len(row) and type_of(row[at])]

    def _is_units(self, row: list[str]) -> bool:
        """Whether a row gives the units of the columns, rather than data with a slip."""
        words = self._words(row)
        if self._values(row) or not words:
            return False
        return len(words) > 1 or _UNIT.fullmatch(words[0]) is not None

    def _is_full(self, row: list[str]) -> bool:
        return 2 * sum(map(bool, row)) > self.filled or (
            # A frame's index has no name.
            len(row) == self.width == 2 and not row[0]
        )

    def _is_complete(self, row: list[str]) -> bool:
        names = [cell for cell in row if cell]
        return len(set(names)) == len(names) >= self.filled

    def _values(self, row: list[str]) -> int:
        return sum(at < len(row) and _is_a(kind, row[at]) for at, kind in self.types.items())

    def _is_data(self, at: int) -> bool:
        row = self.rows[at]
        fitting = 0 if at in self.comments else self._values(row)
        if not fitting or (fitting < len(self.types) and fitting < len(self._words(row))):
            return False
        # "Exported, 2024" is a title, and "1, 2" is a row, even if it is short.
        return self._is_full(row) or "word" not in map(type_of, row)

    def _has_numbers_for_names(self, at: int) -> bool:
        """Whether a row of numbers names the columns: by years, or by a count from zero."""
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


def type_of(text: str) -> str | None:
    """Whether a stripped cell is a "number", a "moment" or a "word". A gap is none of them."""
    if text.lower() in VALUE_GAPS:
        return None
    return "number" if is_number(text) else "moment" if is_moment(text) else "word"


def _is_a(kind: str, text: str) -> bool:
    """Whether this is the cell's `type_of`. A word is slow to be told from a moment."""
    return (kind != "number" or is_number(text)) and type_of(text) == kind


def _is_comment(row: Row) -> bool:
    """Whether a row starts with "# ". "#", "#1" and "#N/A" are ordinary cells."""
    return row[0].startswith(("# ", "#\xa0", "##")) or (len(row) == 1 and row[0].startswith("#"))


def _is_remark(row: Row) -> bool:
    filled = [cell.strip() for cell in row if cell.strip()]
    return len(filled) == 1 and type_of(filled[0]) == "word"


def _is_total(row: Row, above: Sequence[Row], earlier: Callable[[str], Iterable[Row]]) -> bool:
    """A label that other rows have too is a category's."""
    at, label = next(((at, cell) for at, cell in enumerate(row) if cell.strip()), (0, ""))
    if not TOTAL.fullmatch(label.strip()) or len(row) == 1:
        return False
    return not any(len(other) > at and other[at] == label for other in chain(above, earlier(label)))


def _used_columns(names: Sequence[str], rows: Sequence[Row], width: int) -> list[int]:
    """The positions of the columns that have a name or any content."""
    return [
        at
        for at in range(max(width, len(names)))
        if (at < len(names) and names[at]) or any(len(row) > at and row[at].strip() for row in rows)
    ]


def _without_comments(lines: Lines, lengths: range) -> Lines:
    """Drop comments, which alone may have another number of cells than the table's rows."""
    kept = []
    for at, row in enumerate(lines.rows):
        if len(row) in lengths:
            kept.append(at)
        elif not _is_comment(row):
            raise _ragged(lines, at, lengths[0] if len(row) < lengths[0] else lengths[-1])
    rows, numbers = [lines.rows[at] for at in kept], [lines.numbers[at] for at in kept]
    return lines._replace(rows=rows, numbers=numbers)


def _ragged(lines: Lines, at: int, width: int) -> SnugfitError:
    count = len(lines.rows[at])
    if count > width:
        remedy = "Name every column, and put quotes around a cell that holds the separator."
    elif at == len(lines.rows) - 1:
        remedy = "The file may be truncated: save it again, or remove that line."
    else:
        remedy = "Complete that line, or remove it."
    return SnugfitError(
        f"The rows are ragged: {lines.place(at)} has {count} cell{'s' * (count != 1)}, where "
        f"{width} {'is' if width == 1 else 'are'} expected. {remedy}"
    )
