"""Read a large text file block by block.

Polars parses a block whose rows are regular. Any other block goes the way of a small file, so
that the two agree on every value and every error.
"""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from snugfit.rows.reading.cells import VALUE_GAPS, CellKind, Cells, Mark, Stretch
from snugfit.rows.reading.codes import find_code
from snugfit.rows.reading.layout import (
    TOTAL,
    Grid,
    Layout,
    Lines,
    Row,
    with_empty_rows,
    without_footer,
)
from snugfit.rows.reading.numerals import plain_numbers, weigh_marks
from snugfit.rows.reading.series import cells_of_series, written_by_polars
from snugfit.rows.reading.stored import GZIP, StoredFile
from snugfit.rows.reading.tally import shown_marks, tally
from snugfit.rows.reading.text import SEPARATORS, cut, decode, notes_on_encoding, split_rows
from snugfit.rows.table import Column
from snugfit.spec.arrays import Floats
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import SnugfitError
from snugfit.spec.reading import Reading, option

# Large enough to keep Polars' threads busy, and small enough to hold as Python strings.
BLOCK_BYTES = 2**23
# The end of a file, where totals and remarks may be.
TAIL_LINES = 20
# A quote that stays open for this many lines is an inch mark or a slip.
LONGEST_CELL_LINES = 1_000

_QUOTED = re.compile(rb'"[^"]*"')


class Plain(NamedTuple):
    """The columns that start as bare numbers with this `mark`, each with its marker of a gap."""

    mark: Mark
    gaps: dict[str, str]


def plain_columns(head: Grid, reading: Reading, separator: str) -> Plain:
    """Find the columns that Polars may try to parse as numbers."""
    pointed = {name: bare for name in head.positions if (bare := head.bare(name)) and bare.pointed}
    texts = {name: tally([head], name, ()).texts for name in head.positions if name not in pointed}
    marks = shown_marks(texts.values())
    marks.update(["."] if pointed else [])
    shown = marks.pop() if len(marks) == 1 else None
    mark = shown or ("." if pointed else reading.decimal or ".")
    settled = mark == (reading.decimal or shown)
    # Where the mark is open, whole numbers may go on as 25.461, which must then be judged.
    point_is_usual = not reading.decimal and separator != ";"
    ambiguous = {name for name, found in texts.items() if weigh_marks(found).example}
    gaps = {
        name: _gap_marker(head, name) if np.isnan(bare.values).any() else ""
        for name, bare in pointed.items()
    }
    for name, found in texts.items():
        plain = found and plain_numbers(found, mark) is not None
        sure = plain and (settled or (point_is_usual and name not in ambiguous))
        if sure and not find_code(Column(name, "number"), head, [head]):
            gaps[name] = _gap_marker(head, name)
    return Plain(mark, {name: gap for name, gap in gaps.items() if name not in reading.categories})


def _gap_marker(head: Grid, name: str) -> str:
    texts = head.first_texts(name, head.count)
    return next((text for text in texts if text and text.lower() in VALUE_GAPS), "")


@dataclass(frozen=True)
class TextFile:
    """A file whose data start at `first_line`.

    One that Polars cannot take as it is gets decoded from `recode`. Its blocks have `encoding`.
    """

    file: StoredFile
    recode: str | None
    encoding: str | None
    separator: str
    layout: Layout
    first_line: int
    plain: Plain

    def stretches(self, names: Sequence[str]) -> Iterator[Stretch]:
        line, layout = self.first_line, self.layout
        # Empty rows at a block's end are data only if another row follows.
        waiting = Lines([], [], self.file.label)
        with self.file.open() as stream:
            for data, last in self._blocks(stream):
                frame = None if last else self._regular(data)
                if frame is None:
                    lines = self._lines(data, line, last)
                    if layout.empty_after is not None:
                        lines = lines._replace(empty=[*waiting.empty, *lines.empty])
                        lines = with_empty_rows(lines, layout)
                        waiting = waiting._replace(empty=lines.empty)
                    yield Grid(lines, layout)
                    line += data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")
                else:
                    if waiting.empty:
                        yield Grid(with_empty_rows(waiting, layout, end=line), layout)
                        waiting = waiting._replace(empty=())
                    yield Block(self, data, frame, line)
                    line += frame.height

    def held(self) -> list[Stretch]:
        """Every row. A file that is regular throughout is one block, which Polars maps itself."""
        direct = not self.recode and not self.file.magic.startswith(GZIP)
        if direct and self.plain.mark == "." and self.separator in SEPARATORS:
            with self.file.unchanged():
                frame = self._attempt(None, numbers=True)
            complete = frame is not None and not frame.to_series(-1).has_nulls()
            if (
                frame is not None
                and complete
                and not any(map(TOTAL.match, map(str, frame.row(-1))))
            ):
                return [Block(self, None, frame, self.first_line)]
        return list(self.stretches(()))

    def parse(self, data: bytes | None, numbers: bool) -> pl.DataFrame:
        """A block, or else the file: the plain columns as `numbers` if asked, the rest as text."""
        if data and self.separator == " ":
            data = b"\n".join(b" ".join(line.split()) for line in data.split(b"\n"))
        gaps = self.plain.gaps if numbers else {}
        markers = {str(self.layout.positions[name]): gap for name, gap in gaps.items()}
        keys = map(str, range(self.layout.width))
        return pl.read_csv(
            self.file.path if data is None else data,
            skip_lines=self.first_line - 1 if data is None else 0,
            glob=False,
            has_header=False,
            separator=self.separator,
            schema={key: pl.Float64 if key in markers else pl.String for key in keys},
            null_values={key: gap for key, gap in markers.items() if gap} or None,
            decimal_comma=numbers and self.plain.mark == ",",
        )

    def _blocks(self, stream: IO[bytes]) -> Iterator[tuple[bytes, bool]]:
        """Whole rows at a time, each with whether it is the end of the file."""
        lines = _Recoded(stream, self.recode, self.file.label) if self.recode else stream
        for _ in range(self.first_line - 1):
            lines.readline()
        data = _next_block(lines).removeprefix(b"\xef\xbb\xbf")
        while following := _next_block(lines):
            if len(following) < BLOCK_BYTES:
                data += following
            else:
                yield data, False
                data = following
        end = len(data.rstrip(b' \r\n"' + self.separator.encode()))
        for _ in range(TAIL_LINES):
            end = max(data.rfind(b"\n", 0, end), 0)
        while end and data.count(b'"', end) % 2:
            end = max(data.rfind(b"\n", 0, end), 0)
        if end:
            yield data[: end + 1], False
        yield data[end + bool(end) :], True

    def _regular(self, data: bytes) -> pl.DataFrame | None:
        """The block as a frame, if each line is one row with the right number of cells."""
        separator, quoted = self.separator.encode(), b'"' in data
        if len(separator) > 1 or (quoted and separator == b" "):
            return None
        # With a decimal comma, Polars would still take the point in 25.461 for a decimal mark.
        frame = self._attempt(data, True) if self.plain.mark == "." or b"." not in data else None
        if frame is None and (frame := self._attempt(data, False)) is None:
            return None
        # Polars fills a short row with nulls, so only counting can tell it from one with gaps.
        if frame.to_series(-1).has_nulls():
            bare = _QUOTED.sub(b"", data) if quoted else data
            empty = frame.select(pl.all_horizontal(pl.all().is_null()).any()).item()
            if empty or bare.count(separator) != frame.height * (frame.width - 1):
                return None
        return frame

    def _attempt(self, data: bytes | None, numbers: bool) -> pl.DataFrame | None:
        """The frame, unless Polars refuses, or meets a cell that spans lines or a spaced quote."""
        try:
            frame = self.parse(data, numbers)
        except pl.exceptions.PolarsError:
            return None
        texts = (series for series in frame if series.dtype == pl.String)
        return None if any(text.str.contains('[\r\n]|^ +"').any() for text in texts) else frame

    def _lines(self, data: bytes, line: int, last: bool) -> Lines:
        label = self.file.label
        text, encoding = decode(data, self.encoding, label)
        notes = [] if self.encoding else notes_on_encoding(encoding, label)
        lines = split_rows(text, self.separator, label, line)
        if last:
            lines, below = without_footer(lines, self.layout, self._rows_with)
            notes += below
        self.layout.notes.extend(note for note in notes if note not in self.layout.notes)
        return lines

    def _rows_with(self, word: str) -> Iterator[Row]:
        """The rows that hold this word, but for those at the end of the file."""
        wanted = word.encode()
        with self.file.open() as stream:
            for data, last in self._blocks(stream):
                if wanted in data and not last:
                    found = [line for line in data.split(b"\n") if wanted in line]
                    yield from cut([v.decode(errors="replace") for v in found], self.separator)


class Block(Stretch):
    """Regular rows, one on each line from `line` on. Without `data`, they are the whole file."""

    def __init__(
        self, source: TextFile, data: bytes | None, frame: pl.DataFrame, line: int
    ) -> None:
        self.source, self.data, self.frame, self.line = source, data, frame, line
        self.count, self._columns = frame.height, frame.get_columns()
        self._cells: dict[str, Cells] = {}

    def kind(self, name: str) -> CellKind:
        return "number" if self._series(name).dtype == pl.Float64 else self.cells(name).kind

    def cells(self, name: str) -> Cells:
        series = self._series(name)
        if series.dtype == pl.Float64:
            return Cells("number", series.to_numpy())
        if name not in self._cells:
            cast = self._cast(series) if name in self.source.plain.gaps else None
            self._cells[name] = cast or cells_of_series(series, name)
        return self._cells[name]

    def short_cut(self, name: str) -> Mark | None:
        return self.source.plain.mark if self.kind(name) == "number" else None

    def text_cells(self, name: str) -> Cells:
        if name not in self.source.plain.gaps:
            return self.cells(name)
        return cells_of_series(self._texts.to_series(self.source.layout.positions[name]), name)

    def written(self, name: str) -> Iterator[list[str]]:
        frame = self._texts if self._series(name).dtype == pl.Float64 else self.frame
        return written_by_polars(frame.to_series(self.source.layout.positions[name]))

    def matrix(self, names: Sequence[str]) -> Floats | None:
        if any(v.dtype != pl.Float64 or v.has_nulls() for v in map(self._series, names)):
            return None
        return self.frame[[str(self.source.layout.positions[name]) for name in names]].to_numpy()

    def place(self, row: int) -> str:
        return f"line {self.line + row} of {self.source.file.label}"

    def _series(self, name: str) -> pl.Series:
        return self._columns[self.source.layout.positions[name]]

    def _cast(self, texts: pl.Series) -> Cells | None:
        """The column as numbers, if nothing but markers of a gap stands among them."""
        bare = texts = texts.str.strip_chars()
        if self.source.plain.mark == ",":
            bare = texts.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
        numbers = bare.cast(pl.Float64, strict=False)
        others = texts.filter(numbers.is_null()).drop_nulls().str.to_lowercase()
        fits = others.is_in(list(VALUE_GAPS)).all()
        return Cells("number", np.asarray(numbers.to_numpy())) if fits else None

    @cached_property
    def _texts(self) -> pl.DataFrame:
        with self.source.file.unchanged():
            return self.source.parse(self.data, numbers=False)


class _Recoded:
    """Text of any encoding and line end, read as UTF-8 with LF."""

    def __init__(self, stream: IO[bytes], encoding: str, label: str) -> None:
        self.text, self.label = io.TextIOWrapper(stream, encoding), label

    def read(self, size: int, one_line: bool = False) -> bytes:
        try:
            return (self.text.readline() if one_line else self.text.read(size)).encode()
        except UnicodeError as error:
            raise SnugfitError(
                f"{self.label} is not {self.text.encoding} throughout ({error}). "
                f"Name its encoding, as in {option('encoding', 'cp1251')}."
            ) from None

    def readline(self) -> bytes:
        return self.read(0, one_line=True)


def _next_block(stream: IO[bytes] | _Recoded) -> bytes:
    """About `BLOCK_BYTES`, up to the end of a line that is outside quotes."""
    pieces = [stream.read(BLOCK_BYTES), stream.readline()]
    quotes = sum(piece.count(b'"') for piece in pieces if b'"' in piece)
    while quotes % 2 and pieces[-1] and len(pieces) < LONGEST_CELL_LINES:
        pieces.append(stream.readline())
        quotes += pieces[-1].count(b'"')
    return b"".join(pieces)
