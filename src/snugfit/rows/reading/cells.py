"""A column's cells before they are interpreted, and the texts that mean a missing value."""

import datetime
import decimal
import numbers
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, cast

import numpy as np

from snugfit.rows.arrays import as_float, is_gap, seconds_of, spread
from snugfit.rows.table import UNDECLARED, Labels, LevelOrder, Values
from snugfit.spec.arrays import Floats

# These mean "missing" in any column. They are compared in lower case.
GAPS = frozenset({"", "na", "n/a", "nan", "null", "?", "#n/a", "<na>", "\\n"})
# These could be a category's name, so they mean "missing" only among numbers and dates.
VALUE_GAPS = GAPS | {
    *("none", "nil", "missing", "nat", "n.a.", "n.a", "n.d.", "nd", "n/d", "#na", "-nan", ":"),
    *("-", "--", "---", "–", "—", ".", "..", "...", "…", "*", "**", "***", "****", "*****"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
    *("#spill!", "#calc!", "#field!", "#blocked!", "#connect!", "#busy!", "#unknown!", "#python!"),
}


# Beyond this, different integers round to one float.
EXACT_INTEGERS = 2**53

DecimalMark = Literal[".", ","]
CellKind = Literal["number", "date", "time", "duration", "written", "category", "boolean"]


class Cells(NamedTuple):
    """One column of a batch, with the type that its source declares.

    The kind "written" is text whose type is still to be inferred. It, "category" and "boolean" hold
    `Labels`, and the other kinds hold floats.
    """

    kind: CellKind
    values: Values
    # The levels of a "category" in their declared order, if they have one.
    order: LevelOrder = UNDECLARED


class PlainNumbers(NamedTuple):
    """Numbers parsed from unambiguous text, and whether any had a decimal point."""

    values: Floats
    has_point: bool


class NumberText(str):
    """The text of a cell that was stored as a number, so that its "." is a decimal point."""

    __slots__ = ()


def labels_of(items: Sequence[Any]) -> Labels:
    """Factorise the items: number the distinct ones in order of appearance."""
    index = {item: code for code, item in enumerate(dict.fromkeys(items))}
    return Labels(np.fromiter(map(index.__getitem__, items), np.intp, len(items)), list(index))


def relabel(labels: Labels, levels: Sequence[Any]) -> Labels:
    """Replace each level by its entry in `levels`. Equal ones merge, and None becomes missing."""
    index: dict[Any, int] = {}
    codes = [-1 if level is None else index.setdefault(level, len(index)) for level in levels]
    if len(index) == len(levels):
        return Labels(labels.codes, levels)
    return Labels(np.array([*codes, -1])[labels.codes], list(index))


def cells_of_objects(labels: Labels) -> Cells:
    """Infer the kind of a column of Python objects from their types."""
    types = set(map(type, labels.levels))
    if types <= {str}:
        return Cells("written", labels)
    labels = relabel(labels, [None if is_gap(item) else item for item in labels.levels])
    levels = labels.levels
    if levels and all(isinstance(item, bool | np.bool_) for item in levels):
        return Cells("boolean", Labels(labels.codes, [bool(item) for item in levels]))
    if seconds := seconds_of(levels):
        return Cells("duration", spread(labels, seconds, np.nan))
    if levels and all(isinstance(item, numbers.Real | decimal.Decimal) for item in levels):
        return Cells("number", spread(labels, list(map(as_float, levels)), np.nan))
    return Cells("written", relabel(labels, [text_of(item) for item in levels]))


def factorised(cells: Cells) -> Labels:
    """Factorise the cells, with whole numbers as ints, and dates and times as text."""
    if isinstance(cells.values, Labels):
        return cells.values
    distinct, codes = np.unique(cells.values, return_inverse=True)
    level = {"date": _date_text, "time": _time_text}.get(cells.kind, whole_if_possible)
    levels = [None if value != value else level(value) for value in distinct.tolist()]
    return relabel(Labels(codes, distinct.tolist()), levels)


def as_written(cells: Cells) -> Labels:
    """Factorise the cells, with every level as text."""
    labels = factorised(cells)
    if cells.kind == "written":
        return labels
    return Labels(labels.codes, [text_of(level) for level in labels.levels])


def has_long_integers(cells: Cells) -> bool:
    """Return whether numbers are so large that different integers may have become one float."""
    return cells.kind == "number" and bool(
        (np.abs(cast(Floats, cells.values)) >= EXACT_INTEGERS).any()
    )


def text_of(item: object) -> str:
    """Return a value as the text that a cell would show, with no .0 after a whole number."""
    if isinstance(item, str):
        return item if isinstance(item, NumberText) else str(item)
    if isinstance(item, float | np.floating | decimal.Decimal):
        return NumberText(whole_if_possible(float(item)))
    return item.decode(errors="replace") if isinstance(item, bytes) else str(item)


def whole_if_possible(value: float) -> float:
    """Return a whole number as an int, if a float can hold it exactly."""
    return int(value) if value.is_integer() and abs(value) <= EXACT_INTEGERS else value


def _date_text(seconds: float) -> str:
    stamp = np.datetime64(round(seconds * 1e6), "us")
    return str(np.datetime_as_string(stamp, unit="auto"))


def _time_text(seconds: float) -> str:
    return (datetime.datetime.min + datetime.timedelta(seconds=seconds)).time().isoformat()
