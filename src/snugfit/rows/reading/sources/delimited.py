"""Open a file of delimited text."""

from collections.abc import Iterable
from dataclasses import replace

from snugfit.rows.reading.batches import Source
from snugfit.rows.reading.inference.float_columns import FloatColumns, find_float_columns
from snugfit.rows.reading.layout.footer import without_footer
from snugfit.rows.reading.layout.header import find_layout
from snugfit.rows.reading.layout.lines import (
    Lines,
    Row,
    is_comment,
    ragged_error,
    type_of,
    with_empty_rows,
)
from snugfit.rows.reading.layout.text_batch import TextBatch
from snugfit.rows.reading.routes import Sizes
from snugfit.rows.reading.sources.decoding import decode
from snugfit.rows.reading.sources.stored import StoredFile
from snugfit.rows.reading.sources.tokens import find_separator, split_rows
from snugfit.spec.errors import SnugfitError
from snugfit.spec.reading import Reading

# The head of a large file grows until it has this many lines, or this many bytes.
HEAD_LINES, MOST_BYTES = 64, 2**26
# Past this many bytes, a few lines will do.
WIDE_BYTES, WIDE_LINES = 2**19, 6

_UTF8 = ("ascii", "utf-8", "utf-8-sig")


def open_delimited(
    file: StoredFile, reading: Reading, empty_rows: bool, sizes: Sizes, small: bool
) -> Source:
    """Tokenise a `small` file at once. Of another, read only enough to find its layout."""
    data, whole = _first_bytes(
        file, min(sizes.csv_bytes, MOST_BYTES) if small else sizes.head_bytes
    )
    if not data.strip():
        raise SnugfitError(f"{file.label} is empty.")
    text, encoding, encoding_notes = decode(data, reading.encoding, file.label)
    _refuse_other_formats(text, file.label)
    rows = text if whole else _whole_rows(text)
    separator = reading.separator or find_separator(rows)
    lines = split_rows(rows, separator, file.label)
    layout = find_layout(lines, reading.names, empty_rows, separator == " ")
    body, below = without_footer(lines.part(layout.start), layout)
    if whole and small:
        if layout.optional_last:
            _require_remarks(body.rows, body, layout.width)
        batch = TextBatch(with_empty_rows(body, layout), layout)
        notes = [*layout.notes, *encoding_notes, *below]
        return Source(list(layout.positions), [batch], notes=notes, separator=separator)

    from snugfit.rows.reading.sources.text_blocks import TextFile

    # Polars takes UTF-8 whose lines end in LF or CRLF. An ASCII head leaves the encoding open.
    as_it_is = encoding in _UTF8 and "\r" not in text.replace("\r\n", "")[:-1]
    blocks = TextFile(
        file=file,
        recode=None if as_it_is else encoding.replace("ascii", "utf-8"),
        encoding=reading.encoding if as_it_is else "utf-8",
        separator=separator,
        layout=layout,
        first_line=with_empty_rows(lines.part(layout.start, layout.start + 1), layout).numbers[0],
        floats=FloatColumns(".", {}),
        sizes=sizes,
    )
    if filled := blocks.filled_later():
        layout = find_layout(lines, reading.names, empty_rows, separator == " ", filled)
    # The blocks add to this same list what they find further down the file.
    notes = layout.notes
    notes += encoding_notes
    if layout.optional_last:
        _require_remarks(blocks.rows(), body, layout.width)
    head = TextBatch(body.part(0, HEAD_LINES), layout)
    blocks = replace(blocks, layout=layout, floats=find_float_columns(head, reading, separator))
    return Source(list(layout.positions), [blocks], notes=notes, separator=separator, head=head)


def _require_remarks(rows: Iterable[Row], body: Lines, width: int) -> None:
    """Refuse short rows unless the first full one ends in a word.

    Otherwise a name may have a space in it, or any of the numbers may be the one that is missing.
    """
    full = next((row for row in rows if len(row) == width and not is_comment(row)), None)
    if full is None or type_of(full[-1]) != "word":
        short = next(at for at, row in enumerate(body.rows) if len(row) < width)
        raise ragged_error(body, short, width)


def _first_bytes(file: StoredFile, size: int) -> tuple[bytes, bool]:
    """Return the file's start, cut between two characters, and whether that is all of it."""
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
    """Return whether the data has enough lines. A few long ones in its `latest` part will do."""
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
