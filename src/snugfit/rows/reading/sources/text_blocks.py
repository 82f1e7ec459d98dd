"""Read a large text file block by block.

Polars tokenises each block that has one complete row on each line. Any other block goes to the
`csv` module, as a small file does, so that the two agree on every value and every error.
"""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO

import numpy as np
import polars as pl

from snugfit.rows.reading.batches import Batch
from snugfit.rows.reading.cells import VALUE_GAPS, CellKind, Cells, DecimalMark
from snugfit.rows.reading.forks import polars_would_hang, require_polars
from snugfit.rows.reading.inference.float_columns import FloatColumns
from snugfit.rows.reading.layout.footer import TOTAL, without_footer
from snugfit.rows.reading.layout.lines import Layout, Lines, Row, with_empty_rows
from snugfit.rows.reading.layout.text_batch import TextBatch
from snugfit.rows.reading.routes import Sizes
from snugfit.rows.reading.sources.decoding import decode, encoding_error
from snugfit.rows.reading.sources.series import cells_of_series, written_by_polars
from snugfit.rows.reading.sources.stored import GZIP, StoredFile
from snugfit.rows.reading.sources.tokens import SEPARATORS, split_leniently, split_rows
from snugfit.spec.arrays import Floats
from snugfit.spec.caching import cached_property

# A quote that stays open for this many lines is taken for an inch mark or a typing error.
LONGEST_CELL_LINES = 1_000

_QUOTED = re.compile(rb'"[^"]*"')


@dataclass(frozen=True)
class TextFile:
    """A text file whose data start at `first_line`.

    If Polars cannot take its bytes, `recode` is the encoding from which they are turned to UTF-8.
    `encoding` is that of the resulting blocks, or None if it must be detected in each.
    """

    file: StoredFile
    recode: str | None
    encoding: str | None
    separator: str
    layout: Layout
    first_line: int
    floats: FloatColumns
    sizes: Sizes

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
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
                    yield TextBatch(lines, layout)
                    line += _count_lines(data)
                else:
                    if waiting.empty:
                        yield TextBatch(with_empty_rows(waiting, layout, end=line), layout)
                        waiting = waiting._replace(empty=())
                    yield PolarsBatch(self, data, frame, line)
                    line += frame.height

    def held(self) -> list[Batch]:
        """Read every row into memory. A file with no irregular row is one batch, read by Polars."""
        direct = not self.recode and not self.file.magic.startswith(GZIP)
        if direct and self.floats.mark == "." and self.separator in SEPARATORS:
            with self.file.unchanged():
                frame = self._attempt(None, numbers=True)
            complete = frame is not None and not frame.to_series(-1).has_nulls()
            if (
                frame is not None
                and complete
                and not any(map(TOTAL.match, map(str, frame.row(-1))))
            ):
                return [PolarsBatch(self, None, frame, self.first_line)]
        return list(self.batches(()))

    def rows(self) -> Iterator[Row]:
        """Yield every row as `csv` tokenises it, however many cells it has."""
        for data, line, last in self._numbered_blocks():
            yield from self._lines(data, line, last).rows

    def _numbered_blocks(self) -> Iterator[tuple[bytes, int, bool]]:
        """Yield each block, the number of its first line, and whether it ends the file."""
        line = self.first_line
        with self.file.open() as stream:
            for data, last in self._blocks(stream):
                yield data, line, last
                line += _count_lines(data)

    def filled_later(self) -> set[int]:
        """Return the positions of the columns that have no name and start empty, but have content.

        A separator at the end of each line makes such a column, and only every row can tell.
        """
        unused = set(range(self.layout.width)).difference(self.layout.positions.values())
        if not unused:
            return set()
        filled: set[int] = set()
        trailing = min(unused) + len(unused) == self.layout.width
        for data, line, last in self._numbered_blocks():
            if not (trailing and _all_lines_end_in(data, self.separator * len(unused))):
                filled |= self._filled_in(data, line, last, unused)
        return filled

    def _filled_in(self, data: bytes, line: int, last: bool, positions: set[int]) -> set[int]:
        frame = None if last else self._regular(data)
        if frame is not None:
            return {at for at in positions if (frame.to_series(at).str.strip_chars() != "").any()}
        rows = self._lines(data, line, last).rows
        return {at for at in positions if any(len(row) > at and row[at].strip() for row in rows)}

    def parse(self, data: bytes | None, numbers: bool) -> pl.DataFrame:
        """Tokenise a block, or else the file. With `numbers`, parse the float columns too."""
        require_polars(self.file.label)
        if data and self.separator == " ":
            data = b"\n".join(b" ".join(line.split()) for line in data.split(b"\n"))
        gaps = self.floats.gaps if numbers else {}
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
            decimal_comma=numbers and self.floats.mark == ",",
        )

    def _blocks(self, stream: IO[bytes]) -> Iterator[tuple[bytes, bool]]:
        """Yield blocks of whole rows, each with whether it is the end of the file."""
        lines = _Recoded(stream, self.recode, self.file.label) if self.recode else stream
        size = self.sizes.block_bytes
        for _ in range(self.first_line - 1):
            lines.readline()
        data = _next_block(lines, size).removeprefix(b"\xef\xbb\xbf")
        while following := _next_block(lines, size):
            if len(following) < size:
                data += following
            else:
                yield data, False
                data = following
        end = len(data.rstrip(b' \r\n"' + self.separator.encode()))
        for _ in range(self.sizes.tail_lines):
            end = max(data.rfind(b"\n", 0, end), 0)
        while end and data.count(b'"', end) % 2:
            end = max(data.rfind(b"\n", 0, end), 0)
        if end:
            yield data[: end + 1], False
        yield data[end + bool(end) :], True

    def _regular(self, data: bytes) -> pl.DataFrame | None:
        """Return the block as a frame, if each line is one row with the right number of cells."""
        separator, quoted = self.separator.encode(), b'"' in data
        if len(separator) > 1 or (quoted and separator == b" "):
            return None
        # With a decimal comma, Polars would still take the point in 25.461 for a decimal mark.
        frame = self._attempt(data, True) if self.floats.mark == "." or b"." not in data else None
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
        """Return the frame, or None if Polars fails or would split a cell otherwise than `csv`."""
        if polars_would_hang():
            return None
        try:
            frame = self.parse(data, numbers)
        except pl.exceptions.PolarsError:
            return None
        texts = (series for series in frame if series.dtype == pl.String)
        return None if any(text.str.contains('[\r\n]|^ +"').any() for text in texts) else frame

    def _lines(self, data: bytes, line: int, last: bool) -> Lines:
        label = self.file.label
        text, _, notes = decode(data, self.encoding, label)
        lines = split_rows(text, self.separator, label, line)
        if last:
            lines, below = without_footer(lines, self.layout, self._rows_with)
            notes += below
        self.layout.notes.extend(note for note in notes if note not in self.layout.notes)
        return lines

    def _rows_with(self, word: str) -> Iterator[Row]:
        """Yield the rows that contain this word, except those in the file's last block."""
        wanted = word.encode()
        with self.file.open() as stream:
            for data, last in self._blocks(stream):
                if wanted in data and not last:
                    found = [line for line in data.split(b"\n") if wanted in line]
                    yield from split_leniently(
                        [v.decode(errors="replace") for v in found], self.separator
                    )


class PolarsBatch(Batch):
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
            cast = self._cast(series) if name in self.source.floats.gaps else None
            self._cells[name] = cast or cells_of_series(series, name)
        return self._cells[name]

    def parsed_mark(self, name: str) -> DecimalMark | None:
        return self.source.floats.mark if self.kind(name) == "number" else None

    def text_cells(self, name: str) -> Cells:
        if name not in self.source.floats.gaps:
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
        """Return the column as numbers, if its other cells all mark missing values."""
        bare = texts = texts.str.strip_chars()
        if self.source.floats.mark == ",":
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
        except UnicodeError:
            raise encoding_error(self.label, self.text.encoding) from None

    def readline(self) -> bytes:
        return self.read(0, one_line=True)


def _all_lines_end_in(data: bytes, suffix: str) -> bool:
    end = b"\r\n" if data.endswith(b"\r\n") else b"\n"
    return data.endswith(end) and data.count(suffix.encode() + end) == data.count(b"\n")


def _count_lines(data: bytes) -> int:
    lines = data.count(b"\n")
    return lines + data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else lines


def _next_block(stream: IO[bytes] | _Recoded, size: int) -> bytes:
    """Read about `size` bytes, up to the end of a line that is outside quotes."""
    parts = [stream.read(size), stream.readline()]
    quotes = sum(part.count(b'"') for part in parts if b'"' in part)
    while quotes % 2 and parts[-1] and len(parts) < LONGEST_CELL_LINES:
        parts.append(stream.readline())
        quotes += parts[-1].count(b'"')
    return b"".join(parts)
