"""From bytes to rows of cells: the encoding, the separator and the quotes."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from charset_normalizer import from_bytes

from snugfit.rows.reading.layout import HEAD_ROWS, Lines, Row, is_blank, type_of
from snugfit.rows.reading.numerals import is_number
from snugfit.spec.errors import SnugfitError
from snugfit.spec.reading import option

# In order of preference: a table has too few words to tell by its language which is right.
ENCODINGS = ["ascii", "utf_8", "utf_32", "utf_16", "cp1252", "latin_1"]
# In order of preference. A space stands for any run of spaces and tabs.
SEPARATORS = "\t;|, "
# Random bytes are one tenth control characters, and text has next to none.
BINARY_SHARE = 0.04

_CONTROL = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f\x80-\x9f\ue000-\uf8ff]")
_MARK = re.compile("^# +")
_DECLARED = re.compile(r'"?sep=(.)"?[\r\n]')


def decode(data: bytes, encoding: str | None, origin: str) -> tuple[str, str]:
    """The text and its encoding."""
    allowed = [encoding.removesuffix("-sig")] if encoding else ENCODINGS
    matches = from_bytes(data, cp_isolation=allowed, threshold=100, preemptive_behaviour=False)
    best = min(
        matches, key=lambda match: [*ENCODINGS, match.encoding].index(match.encoding), default=None
    )
    text = "" if best is None else str(best).removeprefix("\ufeff")
    head = text[:4096]
    if best is None or len(_CONTROL.findall(head)) > max(1, BINARY_SHARE * len(head)):
        raise SnugfitError(
            f"{origin} is a binary file, or text in another encoding than {encoding or 'UTF-8'}. "
            "Give delimited text, Parquet or Excel, or name the encoding, as in "
            f"{option('encoding', 'cp1251')}."
        )
    return text, best.encoding


def split_rows(text: str, separator: str, origin: str, first_line: int = 1) -> Lines:
    """The rows that are not empty, each with the line on which it starts."""
    empty: list[tuple[int, int]] = []
    lines = Lines([], [], origin, empty=empty)
    reader = _reader(io.StringIO(text, newline=""), separator, strict=True)
    line = first_line
    try:
        for row in reader:
            # A lone pair of quotes is how a table of one column writes a missing value.
            if not is_blank(row) or (row == [""] and separator == "\0"):
                lines.rows.append(row)
                lines.numbers.append(line)
            else:
                empty.append((line, len(row)))
            line = first_line + reader.line_num
    except csv.Error as error:
        raise SnugfitError(
            f"A quote on line {line} of {origin} is not closed where its cell ends ({error}). "
            'The file may be truncated. A quote inside a quoted cell is written twice, as "".'
        ) from None
    return lines


def find_separator(text: str) -> str:
    """The separator that cuts the most rows alike, or NUL for a table of one column."""
    if declared := _DECLARED.match(text):
        return declared[1]
    head = list(filter(str.strip, islice(io.StringIO(text, newline=""), HEAD_ROWS)))
    head = [line for line in head if not line.startswith(("# ", "##"))] or head
    if _is_one_column(head):
        return "\0"
    joined = "".join(head)
    present = joined + " " * ("\t" in joined)
    cuts = {mark: _cut(head, mark) if mark in present else [] for mark in SEPARATORS}
    shares = {separator: _regular_share(rows) for separator, rows in cuts.items()}
    # Spaces occur in any prose, so they must cut nearly every row alike, and set numbers apart.
    shares[" "] *= shares[" "] >= 0.75 and _numeric_share(cuts[" "]) > 0
    best = max(shares.values())
    if best < 1 / 3:
        return "\0"
    tied = [separator for separator in SEPARATORS if shares[separator] == best]
    if len(tied) == 1:
        return tied[0]
    return max(tied, key=lambda separator: _numeric_share(cuts[separator]))


def _reader(lines: Iterable[str], separator: str, strict: bool) -> Any:
    if separator == " ":
        # A comment's mark stays with its first word, so that "# x y" can name two columns.
        lines = (_MARK.sub("#\xa0", line.replace("\t", " ").strip()) + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _cut(head: list[str], separator: str) -> list[Row]:
    if separator != " " and '"' not in "".join(head):
        return [line.split(separator) for line in head]

    def rows() -> Iterator[Row]:
        try:
            yield from _reader(head, separator, strict=False)
        except csv.Error:
            # A quote that never closes under this separator: judge by the rows before it.
            return

    return list(rows())


def _is_one_column(head: list[str]) -> bool:
    """Whether a bare name stands above values, whose commas and spaces then separate nothing."""
    if len(head) < 2 or any(mark in head[0] for mark in "\t;|,"):
        return False
    spaced_alike = {len(line.split()) for line in head} == {len(head[0].split())} != {1}
    return not spaced_alike and all(type_of(line.strip()) != "word" for line in head[1:])


def _regular_share(rows: list[Row]) -> float:
    widths = Counter(map(len, rows))
    return max((n for width, n in widths.items() if width > 1), default=0) / max(len(rows), 1)


def _numeric_share(rows: list[Row]) -> float:
    cells = [cell.strip() for row in rows[-3:] for cell in row]
    return sum(map(is_number, cells)) / len(cells)
