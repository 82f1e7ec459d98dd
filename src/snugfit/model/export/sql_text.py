"""Small pieces of SQL that SQLite, PostgreSQL and DuckDB all read alike."""

import json
from collections.abc import Sequence

from snugfit.model.export.printer import digits, indented
from snugfit.spec.errors import SnugfitError

# A line break in a user's text must escape indentation, so a NUL stands for it until the end.
LINE_BREAK = "\0"


def select(columns: Sequence[str], rest: str) -> str:
    listed = ",\n".join(columns)
    return f"SELECT\n{indented(listed)}\nFROM {rest}"


def materialized(name: str, query: str) -> str:
    """Return a WITH clause, MATERIALIZED so that its columns are computed only once."""
    return f"{name} AS MATERIALIZED (\n{query}\n)"


def real(text: str) -> str:
    return f"CAST({text} AS DOUBLE PRECISION)"


def literal(value: float, typed: bool = False) -> str:
    """One of a list of numbers. If one is `typed` as a float, by an exponent, they all are.

    A long one needs the exponent too, since DuckDB would round it as a decimal first.
    """
    text = digits(value)
    return f"{text}e0" if "e" not in text and (typed or len(text) > 15) else text


def quoted(text: str, quote: str = "'") -> str:
    if "\0" in text:
        raise SnugfitError(f"SQL cannot hold the NUL character in {text!r}. Remove it, and refit.")
    return quote + text.replace(quote, quote * 2).replace("\n", LINE_BREAK) + quote


def visible(text: str) -> str:
    """Return SQL for text with invisible characters, by JSON escapes, which all engines share."""
    return f"JSON({quoted(json.dumps([text]))}) ->> 0"
