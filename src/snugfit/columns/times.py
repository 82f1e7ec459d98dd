"""Put labels that stand for times in order. The alphabet would put week 10 before week 2."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from snugfit.columns.sources import canonical_key, level_label
from snugfit.rows.reading.dates import read_dates, read_times, weigh_orders
from snugfit.rows.reading.numerals import plain_numbers
from snugfit.spec.errors import SnugfitError, listed

# A hyphen is a minus sign only where it starts a word.
_NUMBER = re.compile(r"((?:(?<!\S)-)?[0-9]{1,18})")
_YEAR = re.compile(r"(1[6-9]|2[0-2])[0-9]{2}")
# Beside these words, a higher number need not be later.
_IRREGULAR = re.compile(r"\b(ago|before|bce?|am|pm)\b")


def time_keys(levels: Sequence[Any], declared: Sequence[Any], name: str) -> Sequence[Any]:
    """For each level, something that sorts as its time does."""
    position = {canonical_key(level): at for at, level in enumerate(declared)}
    if position and all(canonical_key(level) in position for level in levels):
        return [position[canonical_key(level)] for level in levels]
    if len(set(map(type, levels))) == 1 and not isinstance(levels[0], str):
        return levels
    texts = list(map(level_label, levels))
    if keys := _as_values(texts) or _by_numbers(texts):
        return keys
    examples = listed([repr(text[:30]) for text in list(dict.fromkeys(texts))[:3]])
    raise SnugfitError(
        f"Validation in time order cannot tell which label of {name} comes first, among such as "
        f"{examples}. Give the times as dates, as numbers, or as an ordered categorical."
    )


def _as_values(texts: Sequence[str]) -> list[float] | None:
    """The texts as numbers, dates or times of day, if they all are."""
    values = plain_numbers(texts, ".")
    if values is None:
        values = read_dates(texts, weigh_orders(texts).order)
    if np.isnan(values).any():
        values = read_times(texts)
    return None if np.isnan(values).any() else values.tolist()


def _by_numbers(texts: Sequence[str]) -> list[tuple[int, ...]] | None:
    """Return the numbers in labels that share one pattern, such as "Q3 2023", as sort keys.

    The most significant number comes first. Return None if it is unclear which that is.
    """
    pieces = [_NUMBER.split(text.casefold()) for text in texts]
    words = pieces[0][::2]
    if any(other[::2] != words for other in pieces) or _IRREGULAR.search(" ".join(words)):
        return None
    fields = list(zip(*(piece[1::2] for piece in pieces), strict=True))
    for before, field in zip(words[1:], fields[1:], strict=False):
        # Day 1.25 comes before day 1.5, and release 1.25 after release 1.5.
        if before in (".", ",") and len(set(map(len, field))) > 1:
            return None
    years = [all(map(_YEAR.fullmatch, field)) for field in fields]
    if years == [False, True]:
        fields.reverse()
    elif sum(len(set(field)) > 1 for field in fields) > 1 and not years[0]:
        return None
    return list(zip(*(map(int, field) for field in fields), strict=True))
