"""Read one sheet of a workbook."""

from typing import Any

import fastexcel

from snugfit.rows.reading.batches import Source
from snugfit.rows.reading.cells import text_of
from snugfit.rows.reading.layout.footer import without_footer
from snugfit.rows.reading.layout.header import find_layout
from snugfit.rows.reading.layout.lines import Lines, Row, filled_lines, with_empty_rows
from snugfit.rows.reading.layout.text_batch import TextBatch
from snugfit.rows.reading.names import find_name
from snugfit.rows.reading.sources.stored import StoredFile
from snugfit.spec.errors import Note, listed
from snugfit.spec.reading import Reading, option

# A sheet with fewer rows of several cells may be a cover, so the later ones are tried too.
TABLE_ROWS = 8
# A time of day is stored as a moment on the calendar's day zero.
_DAY_ZERO = "1899-12-31 "


def open_excel(file: StoredFile, reading: Reading, empty_rows: bool) -> Source:
    try:
        with file.open() as stream:
            book = fastexcel.read_excel(stream.read())
        sheets = book.sheet_names
        tried = {}
        for sheet in sheets if reading.sheet is None else [_find_sheet(reading.sheet, sheets)]:
            lines = tried[sheet] = _lines(book, sheet, f"sheet {sheet!r} of {file.label}")
            if sum(sum(map(bool, row)) > 1 for row in lines.rows) >= TABLE_ROWS:
                break
        else:
            sheet, lines = max(tried.items(), key=lambda item: len(item[1].rows))
    except fastexcel.FastExcelError as error:
        raise file.damaged("an Excel workbook", error) from None
    layout = find_layout(lines, reading.names, empty_rows)
    body, below = without_footer(lines.part(layout.start), layout)
    notes = layout.notes + below
    if reading.sheet is None and (others := [name for name in sheets if name != sheet]):
        text = f"Read {lines.origin}, and not {listed(map(repr, others))}."
        notes.append(Note(f"{text} Choose a sheet with {option('sheet', others[0])}."))
    return Source(
        list(layout.positions), [TextBatch(with_empty_rows(body, layout), layout)], notes=notes
    )


def _find_sheet(wanted: str | int, sheets: list[str]) -> str:
    numbered = {str(number): name for number, name in enumerate(sheets, 1)}
    if wanted not in sheets and str(wanted) in numbered:
        return numbered[str(wanted)]
    return find_name(wanted, sheets, "sheet")


def _lines(book: Any, sheet: str, origin: str) -> Lines:
    # As text, fastexcel rounds numbers to nine decimals, so they are loaded again as floats.
    # Text such as "2.021" becomes a float too, but only a true number also becomes a boolean.
    loads = (
        book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
        for dtype in ("string", "float", "boolean")
    )
    columns = [
        list(map(_cell, *(series.to_list() for series in views)))
        for views in zip(*loads, strict=True)
    ]
    rows: list[Row] = list(zip(*columns, strict=True))
    return filled_lines(rows, range(1, len(rows) + 1), origin, "row")


def _cell(text: str | None, number: float | None, truth: bool | None) -> str:
    if text is None:
        return ""
    if number is None or truth is None or text in ("true", "false"):
        return text.removeprefix(_DAY_ZERO)
    return text_of(number)
