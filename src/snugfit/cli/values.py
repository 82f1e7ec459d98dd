"""The values of options: numbers, lists, ranges and NAME=VALUE pairs."""

import csv
import math
from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import Any

import numpy as np

from snugfit.spec.errors import SnugfitError, listed
from snugfit.spec.monotone import SIGNS
from snugfit.spec.numbers import MAX_CANDIDATES
from snugfit.spec.penalties import PENALTIES
from snugfit.spec.shapes import MAX_ORDER, SHAPES, Cycle, Shape

# A range of penalties has this many values to each factor of ten, unless it says how many.
PER_DECADE = 10


class UsageError(SnugfitError):
    """Arguments that make no sense, whatever the data."""


def _setting(text: str, spread: Callable[[str, str], list[Any]], kind: type, hint: str) -> Any:
    """One number, a list of numbers and ranges, or None for "auto"."""
    if text == "auto":
        return None
    values: list[Any] = []
    try:
        for item in text.split(","):
            first, dots, last = item.partition("..")
            values += spread(first, last) if dots else [kind(item)]
    except (ValueError, OverflowError):
        raise ArgumentTypeError(f"takes {hint}, not {text!r}") from None
    return values if "," in text or ".." in text else values[0]


def _require_count(count: int) -> None:
    if not 0 < count <= MAX_CANDIDATES:
        raise ArgumentTypeError(f"takes a range of 1 to {MAX_CANDIDATES:,} values, not {count:,}")


def _counting(first: str, last: str) -> list[int]:
    start, end = int(first), int(last)
    _require_count(abs(end - start) + 1)
    step = 1 if start <= end else -1
    return list(range(start, end + step, step))


def _geometric(first: str, rest: str) -> list[float]:
    last, _, given = rest.partition(":")
    start, end = float(first), float(last)
    if min(start, end) <= 0:
        raise ArgumentTypeError("spaces a range by ratios, so its ends must be above 0")
    decades = abs(math.log10(end) - math.log10(start))
    count = int(given) if given else 1 + math.ceil(round(PER_DECADE * decades, 9))
    _require_count(count)
    # Rounding makes 0.1 of 0.10000000000000002.
    return [float(f"{value:.14g}") for value in np.geomspace(start, end, count)]


def whole_numbers(text: str) -> Any:
    return _setting(text, _counting, int, "a whole number, a list 1,2,5 or a range 1..15")


def numbers(text: str) -> Any:
    return _setting(text, _geometric, float, "a number, a list 0.1,1,10 or a range 0.01..100")


def number_list(text: str) -> list[float]:
    try:
        return [float(item) for item in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"takes numbers with commas between, not {text!r}") from None


def word_or(kind: type, *words: str) -> Callable[[str], Any]:
    """Reads one of the words, or else a number of this kind."""

    def read(text: str) -> Any:
        try:
            return text if text in words else kind(text)
        except ValueError:
            noun = "a whole number" if kind is int else "a number"
            raise ArgumentTypeError(f"takes {' or '.join([*words, noun])}, not {text!r}") from None

    return read


def sheet(text: str) -> str | int:
    return int(text) if text.isdecimal() else text


def factor(text: str) -> tuple[str, float]:
    """Parse NAME=NUMBER at the last "=", since a term such as city=Oslo has one too."""
    name, _, value = text.rpartition("=")
    if not name:
        raise ArgumentTypeError(f"takes NAME=NUMBER, such as age=0, not {text!r}")
    return name, word_or(float)(value)


def shape(text: str) -> tuple[str | None, Shape]:
    """Parse COL=SHAPE, or just SHAPE. A column's own name may hold "="."""
    column, equals, word = text.rpartition("=")
    kind, _, period = word.strip().lower().partition(":")
    try:
        if kind == "cycle" or (kind in SHAPES and not period):
            return column if equals else None, Cycle(float(period)) if kind == "cycle" else kind
    except (ValueError, SnugfitError):
        raise ArgumentTypeError(
            f"takes a cycle with a positive period, such as hour=cycle:24, not {text!r}"
        ) from None
    raise ArgumentTypeError(f"takes {', '.join(SHAPES)} or cycle:PERIOD as the shape, not {word!r}")


def direction(text: str) -> tuple[str, str]:
    """Parse COL=DIRECTION. A column's own name may hold "="."""
    column, _, word = text.rpartition("=")
    if not column or word.strip().lower() not in SIGNS:
        raise ArgumentTypeError(f"takes COL=rising or COL=falling, not {text!r}")
    return column, word.strip().lower()


def interaction(text: str) -> tuple[str, ...]:
    """Parse names between commas. One that holds a comma goes in double quotes, as in CSV."""
    try:
        names = tuple(next(csv.reader([text], skipinitialspace=True)))
    except csv.Error:
        names = ()
    if not 2 <= len(set(names)) == len(names) <= MAX_ORDER:
        raise ArgumentTypeError(
            f"takes two or three different columns, such as hour,workday, not {text!r}"
        )
    return names


def reference(text: str) -> tuple[str, str]:
    """Parse COL=LEVEL at the first "=", since a level such as >=65 may have one too."""
    column, _, level = text.partition("=")
    if not (column and level):
        raise ArgumentTypeError(f"takes COL=LEVEL, such as grade=A, not {text!r}")
    return column, level


def kind_and_file(text: str) -> tuple[str | None, str]:
    """Parse KIND=FILE, or just FILE, whose path may hold "=" too."""
    kind, equals, path = text.partition("=")
    return (kind, path) if equals and kind.replace("-", "").isalpha() else (None, text)


def penalties(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if not set(names) <= set(PENALTIES):
        raise ArgumentTypeError(f"takes one or more of {listed(PENALTIES)}, not {text!r}")
    return names
