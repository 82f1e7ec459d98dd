"""From bytes to rows of cells: the encoding, the separator and the quotes."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from charset_normalizer import from_bytes

from snugfit.rows.reading.layout import HEAD_ROWS, Lines, Row, filled_lines, type_of
from snugfit.rows.reading.numerals import is_number
from snugfit.spec.errors import Note, SnugfitError
from snugfit.spec.reading import option

# In order of preference: a table has too few words to tell by its language which is right.
ENCODINGS = ["ascii", "utf_8", "utf_32", "utf_16", "cp1252", "latin_1"]
# In order of preference. After these comes " ", which stands for any run of spaces and tabs.
SEPARATORS = "\t;|,"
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


def notes_on_encoding(guessed: str, origin: str) -> list[Note]:
    if guessed.startswith(("ascii", "utf")):
        return []
    hint = f"If its letters look wrong, name its encoding, as in {option('encoding', 'cp1251')}"
    return [Note(f"{origin} is not UTF-8, and is read as {guessed}. {hint}.")]


def split_rows(text: str, separator: str, origin: str, first_line: int = 1) -> Lines:
    """The rows that are not empty, each with the line on which it starts."""
    # A lone pair of quotes is how a table of one column writes a missing value.
    kept = [""] if separator == "\0" else None
    rows: list[Row]
    if separator != " " and '"' not in text and not (" " in text and f"{separator} " in text):
        # With no quote or padding to heed, this takes a third of the time of `csv`.
        rows = [line.lstrip(" ").split(separator) if line else [] for line in _lines(text)]
        return filled_lines(rows, range(first_line, first_line + len(rows)), origin, kept=kept)
    rows, starts = [], [first_line]
    reader = _reader(io.StringIO(text, newline=""), separator, strict=True)
    try:
        for row in reader:
            rows.append(row)
            starts.append(first_line + reader.line_num)
    except csv.Error as error:
        raise SnugfitError(
            f"A quote on line {starts[-1]} of {origin} is not closed where its cell ends "
            f"({error}). The file may be truncated. A quote inside a quoted cell is written "
            'twice, as "".'
        ) from None
    return filled_lines(rows, starts[:-1], origin, kept=kept)


def find_separator(text: str) -> str:
    """The separator that cuts the most rows alike, or NUL for a table of one column."""
    if declared := _DECLARED.match(text):
        return declared[1]
    head = list(filter(str.strip, _lines(text, HEAD_ROWS)))
    if "#" in text:
        head = [line for line in head if not line.startswith(("# ", "##"))] or head
    if _is_one_column(head):
        return "\0"
    joined = "".join(head)
    quoted = '"' in joined
    shares = {mark: _regular_share(head, mark, quoted) for mark in SEPARATORS if mark in joined}
    best = max(shares.values(), default=0)
    # Spaces occur in any prose, so they must cut nearly every row alike, and set numbers apart.
    spaced, least = sum(" " in line or "\t" in line for line in head), max(best, 0.75)
    share = _regular_share(head, " ", quoted) if spaced >= least * len(head) else 0
    if share >= least and _numeric_share(head, " "):
        shares[" "] = best = share
    if best < 1 / 3:
        return "\0"
    tied = [mark for mark, share in shares.items() if share == best]
    return tied[0] if len(tied) == 1 else max(tied, key=lambda mark: _numeric_share(head, mark))


def _lines(text: str, most: int = -1) -> list[str]:
    """Without their ends. Unlike `splitlines`, this parts them only where `csv` does."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n", most)
    return lines[:-1] if len(lines) > most >= 0 or not lines[-1] else lines


def _reader(lines: Iterable[str], separator: str, strict: bool) -> Any:
    if separator == " ":
        # A comment's mark stays with its first word, so that "# x y" can name two columns.
        lines = (_MARK.sub("#\xa0", line.replace("\t", " ").strip()) + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def cut(head: list[str], separator: str) -> Iterator[Row]:
    # A quote may never close under this separator. The rows before it then speak for the rest.
    with suppress(csv.Error):
        yield from _reader(head, separator, strict=False)


def _is_one_column(head: list[str]) -> bool:
    """Whether a bare name stands above values, whose commas and spaces then separate nothing."""
    if len(head) < 2 or any(mark in head[0] for mark in SEPARATORS):
        return False
    spaced_alike = {len(line.split()) for line in head} == {len(head[0].split())} != {1}
    return not spaced_alike and all(type_of(line.strip()) != "word" for line in head[1:])


def _regular_share(head: list[str], separator: str, quoted: bool) -> float:
    if quoted or separator == " ":
        widths = Counter(map(len, cut(head, separator)))
    else:
        widths = Counter([line.count(separator) + 1 for line in head])
    return max((n for width, n in widths.items() if width > 1), default=0) / max(widths.total(), 1)


def _numeric_share(head: list[str], separator: str) -> float:
    cells = [cell.strip() for row in list(cut(head, separator))[-3:] for cell in row]
    return sum(map(is_number, cells)) / len(cells)
