"""Options for what a table cannot tell about itself."""

import codecs
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from snugfit.spec.errors import SnugfitError
from snugfit.spec.spelling import spelled

DateOrder = Literal["day-first", "month-first"]

# Separators that are awkward to type. A space stands for any run of spaces and tabs.
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}
_LISTS = ("missing", "not_missing", "names", "categories", "numbers")


@dataclass(frozen=True)
class Reading:
    """How to read a table, where its content leaves a doubt.

    Parameters
    ----------
    missing : more markers of a missing value. A number matches by value: -200 is also -200,0.
    decimal : "." or ",", the decimal mark in columns such as 25.461 that allow either.
    dates : "day-first" or "month-first", for columns such as 01/02/2024 that allow either.
    names : the columns' names, for a file that has no header.
    categories : columns to read as categories, even if they hold numbers.
    numbers : columns to read as numbers. Whatever else they hold counts as missing.
    separator : one character, "tab" or "whitespace".
    sheet : the name of a workbook's sheet, or its number from 1.
    encoding : the encoding of a text file, such as "cp1251".
    not_missing : numbers that are real values, though they look like codes for a missing one.
    """

    missing: Sequence[str] = ()
    decimal: Literal[".", ","] | None = None
    dates: DateOrder | None = None
    names: Sequence[str] = ()
    categories: Sequence[str] = ()
    numbers: Sequence[str] = ()
    separator: str | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    not_missing: Sequence[str] = ()

    def __post_init__(self) -> None:
        for field in _LISTS:
            object.__setattr__(self, field, _texts(getattr(self, field)))
        if self.separator in _SEPARATOR_NAMES:
            object.__setattr__(self, "separator", _SEPARATOR_NAMES[self.separator])
        if self.decimal not in (None, ".", ","):
            raise _refusal("decimal", self.decimal, "'.' or ','")
        if self.dates not in (None, *get_args(DateOrder)):
            raise _refusal("dates", self.dates, "'day-first' or 'month-first'")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise _refusal("separator", self.separator, "one character, 'tab' or 'whitespace'")
        if both := set(self.categories) & set(self.numbers):
            raise SnugfitError(f"Column {min(both)!r} is among both categories and numbers.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except LookupError:
                raise _refusal("encoding", self.encoding, "a name such as 'cp1252'") from None
            object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)


def option(field: str, value: str) -> str:
    """An option for a message: `--decimal ,`, and in Python also `Reading(decimal=",")`."""
    typed = value if not any(char in value for char in " ;|*?$<>#&()") else f'"{value}"'
    given = f'["{value}"]' if field in _LISTS else f'"{value}"'
    flag = f"`--{field.replace('_', '-')} {typed}`"
    return spelled(f"{flag} or `Reading({field}={given})`", flag)


def _texts(values: object) -> tuple[str, ...]:
    if values is None:
        return ()
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return tuple(str(value).strip() for value in (values if several else [values]))  # type: ignore[attr-defined]


def _refusal(field: str, value: object, wanted: str) -> SnugfitError:
    name = spelled(f"`--{field}` or `Reading({field}=)`", f"`--{field}`")
    return SnugfitError(f"{name} takes {wanted}, not {value!r}.")
