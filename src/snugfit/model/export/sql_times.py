"""Dates, times and durations as seconds. SQL's engines share no function for these, so each value
is cast to text and taken apart. Text of any other form gives NULL, and so no prediction.
"""

from collections.abc import Callable

from snugfit.model.export.sql_text import real
from snugfit.rows.table import COMPACT_DATE, Column

# Adds a column with this role and expression to a stage, and returns its name.
Define = Callable[[str, str], str]

# From 1 March of year 0 to 1 January 1970, plus one as days count from 1.
EPOCH_DAY = 719_469
DIGITS = "0123456789"


def seconds_terms(column: Column, text: str, define: Define) -> list[str]:
    """The signed terms that add up to the seconds in a cell's trimmed `text`."""
    if column.kind == "number":
        return _duration(define("text", text), define)
    text = define("text", f"TRIM(REPLACE(REPLACE(UPPER({text}), 'UTC', ''), 'Z', ''))")
    if column.kind == "time":
        return _clock(f"CASE WHEN {text} LIKE '__:__%' THEN {text} END", define)[0]
    compact = _compact(text, define) if column.unit == COMPACT_DATE else ""
    iso = define("iso", f"CASE WHEN {text} LIKE '____-__%' THEN {text} {compact}END")
    clock, zone = _clock(f"SUBSTR({iso}, 12)", define)
    # Years start in March, so that a leap day comes last.
    months = define("months", f"12 * {_field(iso, 1, 4)} + {_field(iso, 6)} - 3")
    year = define("year", f"FLOOR({months} / 12)")
    # A month alone, as in 2024-02, stands for its first day.
    day = _field(f"{iso} || '-01'", 9)
    offset = f"REPLACE({zone}, ':', '')"
    return [
        f"+ 86400 * (365 * {year} + FLOOR({year} / 4) - FLOOR({year} / 100) + FLOOR({year} / 400))",
        f"+ 86400 * FLOOR((153 * ({months} - 12 * {year}) + 2) / 5)",
        f"+ 86400 * ({day} - {EPOCH_DAY})",
        *clock,
        f"- {_sign(zone)} * (3600 * {_field(offset, 2)} + 60 * {_field(offset, 4)})",
    ]


def _clock(time: str, define: Define) -> tuple[list[str], str]:
    """The terms of a time of day, and the column that holds its zone, such as +02:00."""
    zone = define("zone", f"LTRIM({time}, '{DIGITS}:. ')")
    clock = define("clock", f"TRIM(REPLACE({time}, {zone}, ''))")
    hours, minutes, seconds = _field(clock, 1), _field(clock, 4), _field(clock, 7, 12)
    return [f"+ 3600 * {hours}", f"+ 60 * {minutes}", f"+ {seconds}"], zone


def _compact(text: str, define: Define) -> str:
    """A case that rewrites 20240131, and any time after it, with ISO's separators."""
    bare = text
    for mark in ".0", "T", ":", "_", " ":
        bare = f"REPLACE({bare}, '{mark}', '')"
    bare = define("digits", bare)
    later = zip("-- ::", range(5, 15, 2), strict=True)
    iso = " || ".join(
        [f"SUBSTR({bare}, 1, 4)", *(f"'{v}' || SUBSTR({bare}, {at}, 2)" for v, at in later)]
    )
    whole = f"LENGTH({bare}) IN (8, 12, 14) AND LTRIM({bare}, '{DIGITS}') = ''"
    return f"WHEN {whole} THEN RTRIM({iso}, ': ') "


def _duration(text: str, define: Define) -> list[str]:
    """A number of seconds, or an interval's text, such as 26:30:00 or 1 day 02:30:00."""
    after_days = f"LTRIM({text}, '-{DIGITS}')"
    days = f"CASE WHEN {after_days} LIKE ' day%' THEN {_before(text, after_days)} ELSE 0 END"
    clock = (
        f"CASE WHEN {after_days} LIKE ' day%' THEN LTRIM({after_days}, ' days,+') ELSE {text} END"
    )
    clock = define("clock", clock)
    rest = define("minutes", f"LTRIM({clock}, '-{DIGITS}')")
    parts = f"60 * {_field(rest, 2)} + {_field(rest, 5, 12)}"
    whole = f"3600 * {_before(clock, rest)} + {_sign(clock)} * ({parts})"
    cases = [
        f"WHEN {clock} = '' THEN 0",
        f"WHEN {rest} LIKE ':__:__%' THEN {whole}",
        f"WHEN LTRIM({clock}, '+-.e{DIGITS}') = '' THEN {real(clock)}",
    ]
    return [f"+ 86400 * {days}", f"+ CASE {' '.join(cases)} END"]


def _before(text: str, rest: str) -> str:
    """The number with which a text starts, given the rest of it."""
    return real(f"SUBSTR({text}, 1, LENGTH({text}) - LENGTH({rest}))")


def _sign(text: str) -> str:
    return f"CASE WHEN {text} LIKE '-%' THEN -1 ELSE 1 END"


def _field(text: str, start: int, length: int = 2) -> str:
    """The number at this place in a text, or 0 if the text ends before it."""
    return real(f"'0' || SUBSTR({text}, {start}, {length})")
