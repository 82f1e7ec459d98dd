"""Durations as programs write them, in seconds."""

import math
import re
from collections.abc import Sequence
from datetime import timedelta

import msgspec
import numpy as np

from snugfit.spec.arrays import Floats

# Two fields, as in 25:30, could be hours and minutes or minutes and seconds, and are not read.
_CLOCK = re.compile(
    r"(?:(?P<days>-?\d{1,9}) days?,? \+?|(?P<minus>-))?"
    r"(?P<hours>\d{1,9}):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d(?:\.\d+)?)"
    r"|(?P<only_days>-?\d{1,9}) days?"
)


def read_durations(texts: Sequence[str]) -> Floats:
    """Parse texts such as 26:30:00, "1 days 02:30:00" and PT26H30M. Any other is NaN."""
    return np.array([_read_duration(text) for text in texts], dtype=np.float64)


def duration_text(duration: timedelta) -> str:
    """Write a duration with its days, as pandas does, so that it is not taken for a time of day."""
    return f"{duration.days} days {duration - timedelta(duration.days)}"


def _read_duration(text: str) -> float:
    if found := _CLOCK.fullmatch(text):
        days, _, hours, minutes, seconds, only_days = found.groups("0")
        total = 3600 * (24 * (int(days) + int(only_days)) + int(hours)) + 60 * int(minutes)
        return (total + float(seconds)) * (-1 if found["minus"] else 1)
    try:
        return msgspec.convert(text, timedelta).total_seconds()
    except msgspec.ValidationError:
        return math.nan
