"""Recognise the totals and remarks that follow a table's data."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

from snugfit.rows.reading.layout.lines import Layout, Lines, Row, type_of
from snugfit.spec.errors import Note

TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe:?|gesamt:?|totale:?", re.IGNORECASE)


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


def _is_remark(row: Row) -> bool:
    filled = [cell.strip() for cell in row if cell.strip()]
    return len(filled) == 1 and type_of(filled[0]) == "word"


def _is_total(row: Row, above: Sequence[Row], earlier: Callable[[str], Iterable[Row]]) -> bool:
    """Return whether a row holds totals. If rows above share its label, that is a category."""
    at, label = next(((at, cell) for at, cell in enumerate(row) if cell.strip()), (0, ""))
    if not TOTAL.fullmatch(label.strip()) or len(row) == 1:
        return False
    return not any(len(other) > at and other[at] == label for other in chain(above, earlier(label)))
