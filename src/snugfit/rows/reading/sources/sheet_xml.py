"""What calamine does not report of a sheet, read from the workbook's own XML.

That is which formulas have no saved value and, in OpenDocument, which cells are merged.
"""

import io
import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

# A row and a column, each from 0.
Cell = tuple[int, int]

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
# A formula that is not followed by a value, or whose value is empty or 0.
_SUSPECT = re.compile(rb"(?:</(?:\w+:)?f>|<(?:\w+:)?f [^>]*/>)(?!<(?:\w+:)?v>(?!0?<))")
_ADDRESS = re.compile(r"([A-Z]+)(\d+)")


class Details(NamedTuple):
    """The formulas with no saved value, and the first and last cell of each merged range."""

    unsaved: list[Cell]
    merged: list[tuple[Cell, Cell]]


class SheetXml:
    """The XML of an .xlsx or .ods workbook. The binary formats have none, and no details."""

    def __init__(self, data: bytes) -> None:
        self._zip = ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
        self._names = self._zip.namelist() if self._zip else []
        self.is_open_document = "content.xml" in self._names

    def details(self, sheet: str) -> Details:
        """Return the details of the sheet with this name."""
        if self.is_open_document:
            return _open_document_details(self._read("content.xml"), sheet)
        if "xl/workbook.xml" not in self._names:
            return Details([], [])
        book = fromstring(self._read("xl/workbook.xml"))
        xml = self._read(self._path(book, sheet))
        if not (_FORMULA.search(xml) and _SUSPECT.search(xml)):
            return Details([], [])
        recalculated = any(v.get("fullCalcOnLoad") in ("1", "true") for v in book.iter())
        return Details(_unsaved_formulas(fromstring(xml), recalculated), [])

    def _read(self, path: str) -> bytes:
        return self._zip.read(path) if self._zip and path in self._names else b"<absent/>"

    def _path(self, book: Element, sheet: str) -> str:
        entries = (v for v in book.iterfind(".//{*}sheet") if v.get("name") == sheet)
        ids = [value for v in entries for key, value in v.items() if key.endswith("}id")]
        links = fromstring(self._read("xl/_rels/workbook.xml.rels"))
        target = next((v.get("Target", "") for v in links if v.get("Id") in ids), "")
        return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _unsaved_formulas(sheet: Element, recalculated: bool) -> list[Cell]:
    """Return the cells whose formulas have no saved value.

    Some writers store none. Others store 0 in every one, and ask to have them `recalculated`.
    """
    formulas = {
        place: (cell.findtext("{*}v"), cell.get("t"))
        for place, cell in _excel_cells(sheet)
        if cell.find("{*}f") is not None
    }
    if recalculated and all(value == "0" for value, _ in formulas.values()):
        return list(formulas)
    # A formula whose saved value is the empty text is a missing value.
    return [
        place for place, (v, kind) in formulas.items() if not v and (v is None or kind != "str")
    ]


def _excel_cells(sheet: Element) -> Iterator[tuple[Cell, Element]]:
    """Yield each cell with its place. One that has no address follows the one before it."""
    row = -1
    for cells in sheet.iterfind("{*}sheetData/{*}row"):
        row, column = int(cells.get("r", row + 2)) - 1, -1
        for cell in cells.iterfind("{*}c"):
            address = _ADDRESS.fullmatch(cell.get("r", ""))
            column = _column_number(address[1]) if address else column + 1
            yield (row, column), cell


def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters[::-1])) - 1


def _open_document_details(xml: bytes, sheet: str) -> Details:
    details = Details([], [])
    if b"rows-spanned" not in xml and b":formula=" not in xml:
        return details
    tables = fromstring(xml).iter(f"{_TABLE}table")
    row = 0
    for table in (v for v in tables if v.get(f"{_TABLE}name") == sheet):
        for cells in table.iter(f"{_TABLE}table-row"):
            column = 0
            for cell in cells:
                if (rows := _count(cell, "rows-spanned")) > 1:
                    details.merged.append(((row, column), (row + rows - 1, column)))
                if cell.get(f"{_TABLE}formula") and not (cell.get(_VALUE_TYPE) or len(cell)):
                    details.unsaved.append((row, column))
                column += _count(cell, "columns-repeated")
            row += _count(cells, "rows-repeated")
    return details


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))
