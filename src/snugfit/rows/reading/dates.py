"""Dates and times of day as people write them, in seconds."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import cache
from typing import NamedTuple

import numpy as np

from snugfit.spec.arrays import Floats
from snugfit.spec.reading import DateOrder

_DAY = 86_400
_LOCAL_START = datetime(1970, 1, 1)
_UTC_START, _EPOCH = _LOCAL_START.replace(tzinfo=UTC), _LOCAL_START.toordinal()
# As in POSIX, two-digit years run from 1969 to 2068.
_CENTURY_PIVOT = 69
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, len(name))
}

_YEAR, _MONTH, _NAMED = r"(?P<year>\d{4}|\d\d)", r"(?P<month>\d\d?)", r"(?P<name>[a-z]{3,9})\.?"
_DATE = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_FORMS = [
    re.compile(rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{form}(?:(?:t|,? +)(?P<clock>.+))?")
    for form in (
        rf"(?P<year>\d{{4}})([-/.]){_MONTH}\2{_DATE}",
        rf"(?P<first>\d\d?)([-/])(?P<second>\d\d?)\2{_YEAR}",
        # Dotted dates put the day first everywhere. 1.2.10 is more likely a version.
        rf"(?=\d\d\.\d\d|\S+\d{{4}}){_DATE}\. ?{_MONTH}\. ?{_YEAR}",
        rf"{_DATE}\.?[- /]?{_NAMED},?[- /]?{_YEAR}",
        rf"{_NAMED}[- ]{_DATE},?[- ]{_YEAR}",
        rf"{_NAMED}[- ](?P<year>\d{{4}})",
        r"(?P<year>(?:1[6-9]|2[01])\d\d)[-/](?P<month>\d\d)",
        rf"{_MONTH}/(?P<year>(?:19|20)\d\d)",
    )
]
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"|\.(?P<dot_minute>\d\d)\.(?P<dot_second>\d\d)) ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?"
)
_NUMERIC_DAY = re.compile(r"\d+([-/.])\d+\1\d+")
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:")
# Every year and every minute has these.
_TWO_DIGITS = re.compile(r"\d\d")
# Lines of days or of moments with no zone, which NumPy reads as `read_date` does.
_PLAIN_ISO = re.compile(r"(?:[1-9]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?\n)++", re.ASCII)


class OrderEvidence(NamedTuple):
    """What some texts show: the `order` they must have, or an `example` that reads both ways."""

    order: DateOrder | None = None
    example: str | None = None


def plain_dates(texts: Sequence[str]) -> Floats | None:
    """The seconds, if all are written as a program writes them: 2024-01-31 or 2024-01-31 18:00."""
    if _PLAIN_ISO.fullmatch("\n".join(texts) + "\n"):
        with suppress(ValueError):
            return np.array(texts, "datetime64[s]").astype(np.float64)
    return None


def read_dates(texts: Sequence[str], order: DateOrder | None) -> Floats:
    """As `read_date`. Days and times of day repeat far more than moments, so each is read once."""
    if (plain := plain_dates(texts)) is not None:
        return plain

    @cache
    def midnight(day: str) -> float:
        return read_date(day, order) if _NUMERIC_DAY.fullmatch(day) else math.nan

    clock = cache(read_time)

    def read(text: str) -> float:
        if " " not in text or text[4:5] == "-":
            return read_date(text, order)
        day, _, time = text.partition(" ")
        seconds = midnight(day) + clock(time)
        return read_date(text, order) if math.isnan(seconds) else seconds

    return np.fromiter(map(read, texts), np.float64, len(texts))


def read_times(texts: Sequence[str]) -> Floats:
    return np.array([read_time(text) for text in texts], dtype=np.float64)


def read_date(text: str, order: DateOrder | None) -> float:
    """Seconds since 1970, in UTC if a zone is given, or NaN.

    Without an order, a date is read only if it can mean one day alone.
    """
    try:
        if _ISO.match(text):
            moment = datetime.fromisoformat(text)
            return (moment - (_UTC_START if moment.tzinfo else _LOCAL_START)).total_seconds()
    except ValueError:
        pass
    lowered = text.lower()
    for form in _FORMS:
        if found := form.fullmatch(lowered):
            clock = read_time(found["clock"]) if found["clock"] else 0.0
            return _midnight(found.groupdict(), order) + clock
    return math.nan


def read_time(text: str) -> float:
    """Seconds since midnight, or NaN."""
    found = _CLOCK.fullmatch(text.lower().replace("\u202f", " "))
    if not found:
        return math.nan
    hour, minute = int(found["hour"]), int(found["minute"] or found["dot_minute"])
    second = float((found["second"] or found["dot_second"] or "0").replace(",", "."))
    if minute > 59 or second >= 61 or (found["half"] and hour > 12):
        return math.nan
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "p")
    seconds = 3600 * hour + 60 * minute + second
    ahead = 3600 * int(found["hours"] or 0) + 60 * int(found["minutes"] or 0)
    return seconds - (-ahead if found["sign"] == "-" else ahead) if seconds <= _DAY else math.nan


def is_moment(text: str) -> bool:
    if not _TWO_DIGITS.search(text):
        return False
    readings = read_date(text, "day-first"), read_date(text, "month-first"), read_time(text)
    return not all(map(math.isnan, readings))


def year_last(texts: Sequence[str]) -> list[str]:
    """The texts, such as 1/2/2024, whose reading depends on the order of day and month."""
    return [text for text in texts if _FORMS[1].fullmatch(text.lower())]


def weigh_orders(texts: Sequence[str]) -> OrderEvidence:
    """Find the order of day and month under which more of the texts are dates."""
    open_texts = year_last(texts)
    by_day, by_month = read_dates(open_texts, "day-first"), read_dates(open_texts, "month-first")
    if (np.isnan(by_day) != np.isnan(by_month)).any():
        worse_by_day = np.isnan(by_day).sum() > np.isnan(by_month).sum()
        return OrderEvidence("month-first" if worse_by_day else "day-first")
    differ = np.abs(by_day - by_month) > 0
    return OrderEvidence(example=open_texts[differ.argmax()] if differ.any() else None)


def _midnight(parts: dict[str, str], order: DateOrder | None) -> float:
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 1900 if year >= _CENTURY_PIVOT else 2000
    if "first" in parts:
        day, month = int(parts["first"]), int(parts["second"])
        if order is None and day != month and max(day, month) <= 12:
            return math.nan
        if order == "month-first" or (order is None and month > 12):
            day, month = month, day
    else:
        day = int(parts.get("day", 1))
        month = _MONTHS.get(parts["name"], 0) if "name" in parts else int(parts["month"])
    try:
        return (date(year, month, day).toordinal() - _EPOCH) * _DAY
    except ValueError:
        return math.nan
