"""Find a text's separator, and tokenise it into rows of cells with the `csv` module."""

import csv
import io
import os
import re
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from snugfit.rows.reading.layout.header import HEAD_ROWS
from snugfit.rows.reading.layout.lines import Lines, Row, filled_lines, type_of
from snugfit.rows.reading.numerals import is_number
from snugfit.spec.errors import SnugfitError

# In order of preference. After these comes " ", which stands for any run of spaces and tabs.
SEPARATORS = "\t;|,"

_LIMIT_LOCK = threading.Lock()
if hasattr(os, "register_at_fork"):
    # A child must not inherit the lock from a thread that it does not have.
    os.register_at_fork(
        before=_LIMIT_LOCK.acquire,
        after_in_parent=_LIMIT_LOCK.release,
        after_in_child=_LIMIT_LOCK.release,
    )

_COMMENT_MARK = re.compile("^# +")
_DECLARED = re.compile(r'"?sep=(.)"?[\r\n]')


def split_rows(text: str, separator: str, origin: str, first_line: int = 1) -> Lines:
    """Tokenise a text with `csv`. Each row that is not empty has the line on which it starts."""
    reader = _reader(io.StringIO(text, newline=""), separator, strict=True)
    rows: list[Row] = []
    starts = [first_line]
    try:
        with _cells_up_to(len(text)):
            for row in reader:
                rows.append(tuple(row))  # So many lists would set off the garbage collector.
                starts.append(first_line + reader.line_num)
    except csv.Error as error:
        raise SnugfitError(
            f"A quote on line {starts[-1]} of {origin} is not closed where its cell ends "
            f"({error}). The file may be truncated. A quote inside a quoted cell is written "
            'twice, as "".'
        ) from None
    # A lone pair of quotes is how a table of one column writes a missing value.
    return filled_lines(rows, starts[:-1], origin, kept=("",) if separator == "\0" else None)


@contextmanager
def _cells_up_to(length: int) -> Iterator[None]:
    """Lift `csv`'s limit on a cell's length. It is global, so it is put back afterwards."""
    with _LIMIT_LOCK:
        usual = csv.field_size_limit()
        csv.field_size_limit(max(usual, length))
        try:
            yield
        finally:
            csv.field_size_limit(usual)


def find_separator(text: str) -> str:
    """Return the separator that gives most rows one width, or NUL for a table of one column."""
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
    """Split a text into lines. Unlike `splitlines`, this splits only where `csv` does."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n", most)
    return lines[:-1] if len(lines) > most >= 0 or not lines[-1] else lines


def _reader(lines: Iterable[str], separator: str, strict: bool) -> Any:
    if separator == " ":
        # A comment's mark stays with its first word, so that "# x y" can name two columns.
        lines = (
            _COMMENT_MARK.sub("#\xa0", line.replace("\t", " ").strip()) + "\n" for line in lines
        )
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def split_leniently(lines: list[str], separator: str) -> list[Row]:
    """Tokenise some lines with a separator that may be the wrong one, as far as that works."""
    rows: list[Row] = []
    with suppress(csv.Error), _cells_up_to(sum(map(len, lines))):
        rows.extend(_reader(lines, separator, strict=False))
    return rows


def _is_one_column(head: list[str]) -> bool:
    """Return whether the lines are one heading over values, whose commas are no separators."""
    if len(head) < 2 or any(mark in head[0] for mark in SEPARATORS):
        return False
    spaced_alike = {len(line.split()) for line in head} == {len(head[0].split())} != {1}
    return not spaced_alike and all(type_of(line.strip()) != "word" for line in head[1:])


def _regular_share(head: list[str], separator: str, quoted: bool) -> float:
    if quoted or separator == " ":
        widths = Counter(map(len, split_leniently(head, separator)))
    else:
        widths = Counter([line.count(separator) + 1 for line in head])
    return max((n for width, n in widths.items() if width > 1), default=0) / max(widths.total(), 1)


def _numeric_share(head: list[str], separator: str) -> float:
    cells = [cell.strip() for row in split_leniently(head, separator)[-3:] for cell in row]
    return sum(map(is_number, cells)) / len(cells)
