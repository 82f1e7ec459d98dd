"""Open a file of delimited text."""

import sys
from typing import Literal

from snugfit.rows.reading.cells import Source
from snugfit.rows.reading.layout import Grid, find_layout, with_empty_rows, without_footer
from snugfit.rows.reading.stored import StoredFile
from snugfit.rows.reading.text import decode, find_separator, notes_on_encoding, split_rows
from snugfit.spec.errors import SnugfitError
from snugfit.spec.reading import Reading

# Python reads this much in less time than Polars takes to import.
SMALL_BYTES = 2**22
# That aside, Polars is the quicker from about this size on.
TINY_BYTES = 2**18
# A larger file is sniffed from this much, or from more if its lines are very long.
HEAD_BYTES, HEAD_LINES, MOST_BYTES = 2**16, 64, 2**26
WIDE_BYTES, WIDE_LINES = 2**19, 6


Parser = Literal["python", "either", "polars"]
# The bytes of middling files that this program has opened.
_opened = 0


def choose_parser(size: int) -> Parser:
    """Python reads middling files until, together, they would have repaid the import of Polars."""
    global _opened
    if size > SMALL_BYTES:
        return "polars"
    if size <= TINY_BYTES:
        return "python"
    _opened += size
    return "either" if _opened > SMALL_BYTES or "polars" in sys.modules else "python"


def open_delimited(file: StoredFile, reading: Reading, parser: Parser, empty_rows: bool) -> Source:
    """Python reads a file at once. For Polars, only as much is read as shows its layout."""
    small = parser == "python"
    data, whole = _first_bytes(file, SMALL_BYTES if small else HEAD_BYTES)
    if not data.strip():
        raise SnugfitError(f"{file.label} is empty.")
    text, encoding = decode(data, reading.encoding, file.label)
    _refuse_other_formats(text, file.label)
    rows = text if whole else _whole_rows(text)
    separator = reading.separator or find_separator(rows)
    lines = split_rows(rows, separator, file.label)
    layout = find_layout(lines, reading.names, empty_rows)
    notes = layout.notes
    if not reading.encoding:
        notes += notes_on_encoding(encoding, file.label)
    source = Source(list(layout.positions), [], notes=notes, separator=separator)
    if whole and small:
        body, below = without_footer(lines.part(layout.start), layout)
        grid = Grid(with_empty_rows(body, layout), layout)
        return source._replace(pieces=[grid], notes=notes + below)
    if parser == "either" and len(layout.positions) < layout.width:
        # A column with no name counts if any row fills it, which the first ones cannot tell.
        return open_delimited(file, reading, "python", empty_rows)

    from snugfit.rows.reading.bulk import TextFile, plain_columns

    # The last lines of a whole file may be remarks, and are left to the pass that meets them.
    body = without_footer(lines.part(layout.start), layout)[0]
    head = Grid(body.part(0, HEAD_LINES), layout)
    # Polars takes UTF-8 whose lines end in LF or CRLF. An ASCII head leaves the encoding open.
    as_it_is = encoding in ("ascii", "utf_8") and "\r" not in text.replace("\r\n", "")[:-1]
    piece = TextFile(
        file=file,
        recode=None if as_it_is else encoding.replace("ascii", "utf_8"),
        encoding=reading.encoding if as_it_is else "utf_8",
        separator=separator,
        layout=layout,
        first_line=with_empty_rows(lines.part(layout.start, layout.start + 1), layout).numbers[0],
        plain=plain_columns(head, reading, separator),
    )
    return source._replace(pieces=[piece], head=head)


def _first_bytes(file: StoredFile, size: int) -> tuple[bytes, bool]:
    """The start of the file, cut between two characters, and whether that is all of it."""
    with file.open() as stream:
        data = stream.read(size)
        more = data
        while size <= len(data) < MOST_BYTES and not _shows_layout(data, more):
            if not (more := stream.read(len(data))):
                break
            data += more
        if not stream.read(1):
            return data, True
    # In every encoding, a character starts at a multiple of four that follows a low byte.
    end = next((end for end in range(len(data) // 4 * 4, 0, -4) if data[end - 1] < 0x40), len(data))
    return data[:end], False


def _shows_layout(data: bytes, latest: bytes) -> bool:
    """Whether the data has enough lines. Of very long ones, a few in its `latest` part will do."""
    if len(data) >= WIDE_BYTES and max(map(latest.count, b"\n\r")) >= WIDE_LINES:
        return True
    return max(map(data.count, b"\n\r")) >= HEAD_LINES


def _whole_rows(text: str) -> str:
    """Cut off the last line, which is incomplete, and any quoted cell that it leaves open."""
    lines = text.splitlines(keepends=True)[:-1] or [text]
    quotes = sum(line.count('"') for line in lines)
    for dropped, line in enumerate(reversed(lines[len(lines) // 2 :])):
        if quotes % 2 == 0:
            return "".join(lines[: len(lines) - dropped])
        quotes -= line.count('"')
    return "".join(lines)


def _refuse_other_formats(text: str, label: str) -> None:
    start = "".join(text[:200].split()).lower()
    forms = {
        "JSON": ('{"', '[{"', "[["),
        "HTML or XML": ("<!doctype", "<html", "<?xml", "<table"),
        "a PDF document": ("%pdf",),
        "Markdown, with a code fence (```)": ("```",),
        "a Git LFS pointer": ("versionhttps://git-lfs",),
    }
    for form, starts in forms.items():
        if start.startswith(starts):
            raise SnugfitError(f"{label} holds {form}. Save the table as CSV, Parquet or Excel.")
