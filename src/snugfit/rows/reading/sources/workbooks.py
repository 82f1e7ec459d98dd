"""Read one sheet of an Excel or OpenDocument workbook."""

import io
from collections.abc import Callable
from datetime import timedelta
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from snugfit.rows.reading.batches import Source
from snugfit.rows.reading.cells import Cells, PlainNumbers, text_of
from snugfit.rows.reading.durations import duration_text
from snugfit.rows.reading.layout.footer import without_footer
from snugfit.rows.reading.layout.header import find_layout
from snugfit.rows.reading.layout.lines import Layout, Lines, Row, filled_lines, with_empty_rows
from snugfit.rows.reading.layout.text_batch import TextBatch
from snugfit.rows.reading.names import find_name
from snugfit.rows.reading.sources.sheet_xml import Cell, SheetXml
from snugfit.rows.reading.sources.stored import StoredFile
from snugfit.spec.errors import Note, SnugfitError, listed
from snugfit.spec.reading import Reading, option

# A sheet with fewer rows of several cells may be a cover, so the later ones are tried too.
TABLE_ROWS = 8

_SAVE_AGAIN = "Open the workbook in a spreadsheet program and save it"
_WRITERS: dict[type, Callable[[Any], str]] = {
    bool: lambda truth: str(truth).lower(),
    timedelta: duration_text,
}


class _Sheet(NamedTuple):
    """A sheet's rows as text, and the cells whose formulas have no saved value."""

    lines: Lines
    unsaved: list[Cell]


class _SheetBatch(TextBatch):
    """A sheet's data rows. A column whose formula has no value is an error once it is read."""

    def __init__(self, lines: Lines, layout: Layout, unsaved: list[Cell]) -> None:
        super().__init__(lines, layout)
        rows = {number - 1: at for at, number in enumerate(self.lines.numbers)}
        self._unsaved = {column: rows[row] for row, column in reversed(unsaved) if row in rows}

    def cells(self, name: str) -> Cells:
        self._require_values(name)
        return super().cells(name)

    def plain_numbers(self, name: str) -> PlainNumbers | None:
        self._require_values(name)
        return super().plain_numbers(name)

    def _require_values(self, name: str) -> None:
        if (row := self._unsaved.get(self.positions[name])) is not None:
            raise SnugfitError(
                f"Column {name!r} has a formula with no saved value in {self.place(row)}. "
                f"{_SAVE_AGAIN}, or leave the column out."
            )


def open_workbook(file: StoredFile, reading: Reading, empty_rows: bool) -> Source:
    """Open the sheet that `reading` names, or else the first visible one that holds a table."""
    with file.open() as stream:
        data = stream.read()
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        name, (lines, unsaved) = _choose_sheet(book, SheetXml(data), reading.sheet, file.label)
    except PasswordError:
        raise SnugfitError(f"{file.label} has a password. Save a copy without one.") from None
    except (CalamineError, BadZipFile, ParseError) as error:
        raise file.damaged("an Excel workbook", error) from None
    if len(lines.rows) < 2:
        _check_unsaved_rows(lines, unsaved, 0)
    layout = find_layout(lines, reading.names, empty_rows)
    body, below = without_footer(lines.part(layout.start), layout)
    above = lines.numbers[layout.start - 1] if layout.start else 0
    notes = layout.notes + below + _check_unsaved_rows(lines, unsaved, above)
    if reading.sheet is None and (others := [v for v in book.sheet_names if v != name]):
        text = f"Read {lines.origin}, and not {listed(map(repr, others))}."
        notes.append(Note(f"{text} Choose a sheet with {option('sheet', others[0])}."))
    batch = _SheetBatch(with_empty_rows(body, layout), layout, unsaved)
    return Source(list(layout.positions), [batch], notes=notes)


def _check_unsaved_rows(lines: Lines, unsaved: list[Cell], above: int) -> list[Note]:
    """Refuse rows below row `above` that only seem empty, since their formulas have no values.

    A single one at the very end is taken for totals, and gets a note.
    """
    lost = sorted({row + 1 for row, _ in unsaved if row >= above}.difference(lines.numbers))
    if not lost:
        return []
    found = f"Row {lost[0]} of {lines.origin} has only formulas with no saved value"
    if lost[1:] or len(lines.rows) < 2 or lost[0] < lines.numbers[-1]:
        raise SnugfitError(f"{found}. {_SAVE_AGAIN}.")
    return [Note(f"{found}, and was skipped.")]


def _choose_sheet(
    book: CalamineWorkbook, xml: SheetXml, wanted: str | int | None, label: str
) -> tuple[str, _Sheet]:
    if wanted is None:
        grids = [v for v in book.sheets_metadata if v.typ == SheetTypeEnum.WorkSheet]
        names = [v.name for v in grids if v.visible == SheetVisibleEnum.Visible]
        names = names or [v.name for v in grids]
    else:
        names = [_find_sheet(wanted, book.sheet_names)]
    if not names:
        raise SnugfitError(f"{label} has no sheet of cells. Give a workbook that holds a table.")
    tried = {}
    for name in names:
        sheet = tried[name] = _read_sheet(book, xml, name, f"sheet {name!r} of {label}")
        if sum(sum(map(bool, row)) > 1 for row in sheet.lines.rows) >= TABLE_ROWS:
            return name, sheet
    return max(tried.items(), key=lambda item: len(item[1].lines.rows))


def _find_sheet(wanted: str | int, sheets: list[str]) -> str:
    numbered = {str(number): name for number, name in enumerate(sheets, 1)}
    if wanted not in sheets and str(wanted) in numbered:
        return numbered[str(wanted)]
    return find_name(wanted, sheets, "sheet")


def _read_sheet(book: CalamineWorkbook, xml: SheetXml, name: str, origin: str) -> _Sheet:
    sheet = book.get_sheet_by_name(name, load_merged_cells=not xml.is_open_document)
    cells = sheet.to_python(skip_empty_area=False)
    rows = [[_WRITERS.get(type(cell), text_of)(cell) for cell in row] for row in cells]
    unsaved, merged = xml.details(name)
    # A cell that is merged down several rows shows its value for each of them.
    for (top, left), (bottom, _) in merged if xml.is_open_document else sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    # Columns are numbered from the first that is in use.
    first = min([sheet.start[1] if sheet.start else 0, *(column for _, column in unsaved)])
    unsaved = [(row, column - first) for row, column in unsaved]
    texts: list[Row] = [row[first:] for row in rows]
    return _Sheet(filled_lines(texts, range(1, len(rows) + 1), origin, "row"), unsaved)
