"""Dates and times of day as people write them, in seconds.

A text is split into its day and its time of day. `datetime.strptime` parses the day, with the
format that has the same pattern, and `time.fromisoformat` parses the time.
"""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, time
from functools import lru_cache
from itertools import permutations, product
from typing import NamedTuple, get_args

import numpy as np

from snugfit.spec.arrays import Floats
from snugfit.spec.reading import DateOrder

_DAY = 86_400
# No date is this long, and free text must not fill the caches.
_LONGEST = 80
_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)

# Only these formats are also written with the month first. Dotted dates never are.
_DAY_FIRST = ("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y", "%d-%m-%y")
# "M%m" stands for a month's name. `%b` would follow the program's locale, and these are English.
_ONE_ORDER = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%Y-%m", "%Y/%m", "%m/%Y"),
    *("%d M%m %Y", "%d M%m %y", "M%m %d %Y", "M%m %d %y", "M%m %Y"),
)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: f"M{number}"
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, len(name))
}

_DAY_AND_TIME = re.compile(r"(.+?)(?:t|,? +)(\d\d?(?::\d\d|\.\d\d\.\d\d).*)")
_WEEKDAY_OR_ORDINAL = re.compile(
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |(?<=\d)(?:st|nd|rd|th)"
)
_WORD_OR_NUMBER = re.compile(r"[a-z]+|\d+|[^-/., ]")
_ZEROS = str.maketrans("123456789", "0" * 9)
# These fit a format, but are more likely a version such as 1.2.10, or a code such as 4711-03.
_LOOKALIKE = re.compile(
    r"(?!\d\d\.\d\d)\d\d?\.\d+\.\d\d|\d{4}[-/]\d|(?!1[6-9]|2[01])\d{4}[-/]\d\d|\d+/(?!19|20)\d{4}"
    r"|(?!19|20)\d{8}"
)
_TIME = re.compile(
    r"(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?|\.\d\d\.\d\d) ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)?(?P<offset>[-+]\d\d(?::?\d\d)?)?"
)
# A date with no separators, such as 20240131, 20240131:0600 or 20240131T060000.
COMPACT = re.compile(r"((?:19|20)\d{6})(?:[Tt:_ ]?(\d\d)(\d\d)(\d\d)?)?(?:Z|\.0)?")
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:")
# A quick test: every date or time has two digits in a row.
_TWO_DIGITS = re.compile(r"\d\d")
# Lines of ISO dates, with a time or without and with no zone, which NumPy parses all at once.
_PLAIN_ISO = re.compile(r"(?:[1-9]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?\n)++", re.ASCII)


def _patterns(form: str) -> set[str]:
    """Return a format's texts with every digit as 0: "%m/%Y" has 0/0000 and 00/0000."""
    years = form.replace("%Y", "0000").replace("%y", "00")
    widths = product(("0", "00"), repeat=2)
    return {years.replace("%d", day).replace("%m", month) for day, month in widths}


# For each pattern, its format with the day first, and its format with the month first.
_FORMATS = {
    pattern: (form, f"%m{form[2]}%d{form[5:]}" if form in _DAY_FIRST else form)
    for form in (*_DAY_FIRST, *_ONE_ORDER)
    for pattern in _patterns(form)
} | {"0" * 8: ("%Y%m%d", "%Y%m%d")}


class OrderEvidence(NamedTuple):
    """The `order` of day and month that some dates must have, or an ambiguous `example`."""

    order: DateOrder | None = None
    example: str | None = None


def plain_dates(texts: Sequence[str]) -> Floats | None:
    """Return seconds since 1970, if every text is like 2024-01-31 or 2024-01-31 18:00."""
    if _PLAIN_ISO.fullmatch("\n".join(texts) + "\n"):
        with suppress(ValueError):
            return np.array(texts, "datetime64[s]").astype(np.float64)
    return None


def read_dates(texts: Sequence[str], order: DateOrder | None) -> Floats:
    """Apply `read_date` to each text."""
    if (plain := plain_dates(texts)) is not None:
        return plain
    return np.array([read_date(text, order) for text in texts], dtype=np.float64)


def read_times(texts: Sequence[str]) -> Floats:
    """Apply `read_time` to each text."""
    return np.array([read_time(text) for text in texts], dtype=np.float64)


def read_date(text: str, order: DateOrder | None) -> float:
    """Return seconds since 1970, in UTC if a zone is given, or NaN if the text is no date.

    Without an `order`, a date such as 1/2/2024, which could be either of two days, is NaN.
    """
    if _ISO.match(text):
        try:
            stamp = datetime.fromisoformat(text)
            return (stamp - (_UTC_EPOCH if stamp.tzinfo else _EPOCH)).total_seconds()
        except ValueError:
            pass
    day, seconds = _split(text)
    return _read_day(day, order) + seconds


def read_time(text: str) -> float:
    """Return seconds since midnight, in UTC if a zone is given, or NaN if the text is no time."""
    return _read_time(text) if len(text) <= _LONGEST else math.nan


# Days and times of day repeat far more often than timestamps do, so each is parsed once.
@lru_cache(maxsize=2**17)
def _read_time(text: str) -> float:
    found = _TIME.fullmatch(text.lower().replace("\u202f", " "))
    if not found:
        return math.nan
    hour, rest, half, offset = int(found["hour"]), *found.groups("")[1:]
    if half:
        hour = hour % 12 + 12 * (half == "p") if hour <= 12 else 99
    rest = rest.replace(".", ":") if rest[0] == "." else rest
    # ISO 8601 allows 24:00 and a leap second, which Python's times do not.
    beyond = _DAY * (hour == 24) + (rest[3:6] == ":60")
    try:
        clock = time.fromisoformat(
            f"{0 if hour == 24 else hour:02}{rest[:3]}{rest[3:].replace(':60', ':59')}{offset}"
        )
    except ValueError:
        return math.nan
    seconds = (
        3600 * clock.hour + 60 * clock.minute + clock.second + clock.microsecond / 1e6 + beyond
    )
    ahead = clock.utcoffset()
    return seconds - (ahead.total_seconds() if ahead else 0) if seconds <= _DAY else math.nan


def is_date_or_time(text: str) -> bool:
    """Return whether the text is a date, in either order of day and month, or a time of day."""
    if not _TWO_DIGITS.search(text):
        return False
    readings = read_date(text, "day-first"), read_date(text, "month-first"), read_time(text)
    return not all(map(math.isnan, readings))


def year_last(texts: Sequence[str]) -> list[str]:
    """Return the texts, such as 1/2/2024, whose reading depends on the order of day and month."""
    return [text for text in texts if _formats_of(_split(text)[0])[1] in _DAY_FIRST]


def weigh_orders(texts: Sequence[str]) -> OrderEvidence:
    """Find the order of day and month under which more of the texts are dates."""
    open_texts = year_last(texts)
    for order, other in permutations(get_args(DateOrder)):
        # The usual case needs no count: one order fits every text, and the other does not.
        if _all_dates(open_texts, order) and not _all_dates(open_texts, other):
            return OrderEvidence(order)
    by_day, by_month = read_dates(open_texts, "day-first"), read_dates(open_texts, "month-first")
    if (np.isnan(by_day) != np.isnan(by_month)).any():
        worse_by_day = np.isnan(by_day).sum() > np.isnan(by_month).sum()
        return OrderEvidence("month-first" if worse_by_day else "day-first")
    differ = np.abs(by_day - by_month) > 0
    return OrderEvidence(example=open_texts[differ.argmax()] if differ.any() else None)


def _all_dates(texts: Sequence[str], order: DateOrder) -> bool:
    return not any(math.isnan(read_date(text, order)) for text in texts)


def _split(text: str) -> tuple[str, float]:
    """Return a timestamp's day as text, and its time of day in seconds."""
    if len(text) > _LONGEST:
        return "", math.nan
    if compact := COMPACT.fullmatch(text):
        day, *clock = compact.groups("00")
        return day, _read_time(":".join(clock))
    day, _, rest = text.partition(" ")
    if rest and not math.isnan(seconds := _read_time(rest)):
        return day.removesuffix(","), seconds
    found = (":" in text or rest.count(".") > 1) and _DAY_AND_TIME.fullmatch(text.lower())
    return (found[1], _read_time(found[2])) if found else (text, 0.0)


@lru_cache(maxsize=2**16)
def _formats_of(day: str) -> tuple[str, str, str]:
    """Return a day as `strptime` takes it, and its two formats, which are empty if it has none."""
    day = day.lower()
    if day.islower():
        day = _WEEKDAY_OR_ORDINAL.sub("", day)
    if day.islower():
        day = " ".join([_MONTHS.get(word, word) for word in _WORD_OR_NUMBER.findall(day)])
    else:
        day = day.replace(". ", ".")
    formats = None if _LOOKALIKE.fullmatch(day) else _FORMATS.get(day.translate(_ZEROS))
    return day, *(formats or ("", ""))


@lru_cache(maxsize=2**16)
def _read_day(text: str, order: DateOrder | None) -> float:
    """Return a day's midnight, in seconds since 1970. It is NaN unless one day alone is meant."""
    day, day_first, month_first = _formats_of(text)
    if order or day_first == month_first:
        return _parse_day(day, month_first if order == "month-first" else day_first)
    readings = _parse_day(day, day_first), _parse_day(day, month_first)
    valid = {seconds for seconds in readings if not math.isnan(seconds)}
    return valid.pop() if len(valid) == 1 else math.nan


def _parse_day(day: str, form: str) -> float:
    try:
        return (datetime.strptime(day, form) - _EPOCH).total_seconds() if form else math.nan
    except ValueError:
        return math.nan
