"""Rows of text cells with their line numbers, and the layout that is found in them."""

from collections.abc import Sequence
from typing import NamedTuple

from snugfit.rows.reading.cells import VALUE_GAPS
from snugfit.rows.reading.dates import is_date_or_time
from snugfit.rows.reading.numerals import is_number
from snugfit.spec.errors import Note, SnugfitError

Row = Sequence[str]


class Lines(NamedTuple):
    """The non-empty rows of `origin`, with their numbers. `noun` is "line" or "row".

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
    With `optional_last`, a row may lack its last cell, which is a remark.
    """

    positions: dict[str, int]
    width: int
    start: int
    notes: list[Note]
    empty_after: int | None = None
    optional_last: bool = False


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


def with_empty_rows(lines: Lines, layout: Layout, end: int | None = None) -> Lines:
    """Put back the empty rows that lie among the data, up to line `end` or the last row.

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


def type_of(text: str) -> str | None:
    """Classify a stripped cell as "number", "date" (or time) or "word", or None if missing."""
    if text.lower() in VALUE_GAPS:
        return None
    return "number" if is_number(text) else "date" if is_date_or_time(text) else "word"


def is_comment(row: Row) -> bool:
    """Return whether a row starts with "# ". "#", "#1" and "#N/A" are ordinary cells."""
    return row[0].startswith(("# ", "#\xa0", "##")) or (len(row) == 1 and row[0].startswith("#"))


def ragged_error(lines: Lines, at: int, width: int) -> SnugfitError:
    """Return the error for a row that does not have `width` cells."""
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
