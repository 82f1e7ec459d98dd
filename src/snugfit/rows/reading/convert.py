"""Turn a batch's cells into values, in the way that a `Column` describes."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from snugfit.rows.arrays import spread
from snugfit.rows.reading.batches import Batch
from snugfit.rows.reading.cells import (
    GAPS,
    VALUE_GAPS,
    Cells,
    NumberText,
    as_written,
    factorised,
    relabel,
    whole_if_possible,
)
from snugfit.rows.reading.dates import is_date_or_time, read_dates, read_times
from snugfit.rows.reading.durations import read_durations
from snugfit.rows.reading.numerals import is_number, read_number, read_numbers
from snugfit.rows.table import SECONDS, Column, Labels, Values
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import SnugfitError
from snugfit.spec.reading import option

TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
}
_NOUNS = {"number": "numbers", "date": "dates", "time": "times", "boolean": "true or false"}
# White space, and the invisible characters that exports and web pages leave around a value.
_PADDING = " \t\r\n\0\x1a\xa0\u2009\u200b\u202f\u3000\ufeff"


def convert(batch: Batch, name: str, column: Column) -> Values:
    """Return the values of the batch's column `name`. A cell that does not fit is an error."""
    if column.kind == "empty":
        return np.full(batch.count, np.nan)
    if column.kind == "text":
        return _categories(batch.exact_cells(name), column)
    plain = batch.plain_numbers(name) if column.kind == "number" else None
    if plain and not (plain.has_point and column.decimal == ","):
        return _without_markers(plain.values, column)
    as_parsed = column.kind == "number" and column.decimal in (None, batch.parsed_mark(name))
    cells = batch.cells(name) if as_parsed else batch.text_cells(name)
    if cells.kind == "duration":
        cells = cells._replace(kind="number")
    if cells.kind == column.kind == "boolean":
        return cells.values
    if cells.kind == column.kind and not isinstance(cells.values, Labels):
        return _without_markers(cells.values, column)
    labels = as_written(cells)
    texts = present(labels.levels, column.markers)
    if column.kind == "time":
        # A workbook may format the same time as a duration.
        texts = [text and text.removeprefix("0 days ") for text in texts]
    values = read_present(texts, column)
    if column.kind == "number" and not column.decimal:
        _refuse_commas(batch, column, labels)
    failed = np.isnan(values)
    failed[failed] = [texts[at] is not None for at in np.flatnonzero(failed).tolist()]
    if failed.any() and not column.forced:
        rows = np.flatnonzero(np.append(failed, False)[labels.codes])
        if len(rows):
            raise cell_error(column, str(texts[labels.codes[rows[0]]]), batch.place(int(rows[0])))
    if column.kind == "boolean":
        return relabel(labels, [None if math.isnan(value) else bool(value) for value in values])
    return spread(labels, _without_markers(values, column), np.nan)


def _refuse_commas(batch: Batch, column: Column, labels: Labels) -> None:
    """Refuse a number with a comma, in a column whose decimal mark is unknown."""
    if "," not in "".join(labels.levels):
        return
    marked = ["," in level and is_number(level.strip(_PADDING)) for level in labels.levels]
    if len(rows := np.flatnonzero(np.append(marked, False)[labels.codes])):
        text, place = labels.levels[labels.codes[rows[0]]].strip(), batch.place(int(rows[0]))
        raise SnugfitError(
            f"Column {column.name!r} starts with whole numbers, but {place} has {text!r}. Say "
            f"which is the decimal mark, with {option('decimal', '.')}, or with `--decimal ,`."
        )


def present(
    levels: Sequence[str], markers: tuple[str, ...], gaps: frozenset[str] = VALUE_GAPS
) -> list[str | None]:
    """Strip each text, and replace those that mark a missing value by None."""
    if markers:
        gaps = gaps | {marker.lower() for marker in markers}
    texts = [text if type(text) is NumberText else text.strip(_PADDING) for text in levels]
    return [None if text.lower() in gaps else text for text in texts]


def read_present(texts: Sequence[str | None], column: Column) -> Floats:
    """Parse each text as the column's kind, with NaN for None and for what does not fit."""
    if None in texts:
        values = np.full(len(texts), np.nan)
        kept = [at for at, text in enumerate(texts) if text is not None]
        values[kept] = read_present([texts[at] for at in kept], column)
        return values
    words: Sequence[str] = texts  # type: ignore[assignment]
    if column.kind == "date":
        return read_dates(words, column.date_order)
    if column.kind == "time":
        return read_times(words)
    if column.kind == "boolean":
        return np.array([TRUTHS.get(word.lower(), np.nan) for word in words], dtype=np.float64)
    values, units = read_numbers(words, column.decimal)
    if set(units) - {"", column.unit}:
        values[[unit not in ("", column.unit) for unit in units]] = np.nan
    if column.unit == SECONDS and (others := np.flatnonzero(np.isnan(values))).size:
        values[others] = read_durations([words[at] for at in others.tolist()])
    return values


def cell_error(column: Column, text: str, place: str, others: int = 0) -> SnugfitError:
    """Return the error for a cell that does not fit its column."""
    shown = text if len(text) <= 40 else text[:40] + "..."
    more = f" ({others:,} more cells do not fit)" if others else ""
    found = f"Column {column.name!r} holds {_NOUNS[column.kind]}, but {place} has {shown!r}{more}."
    if column.kind == "date" and column.date_order is None and is_date_or_time(text):
        return SnugfitError(f"{found} Say which part is the day: {option('dates', 'day-first')}.")
    if (column.kind == "number" and is_number(text)) or (
        column.kind == "date" and is_date_or_time(text)
    ):
        reading = replace(column, markers=()).describe()
        return SnugfitError(f"{found} Write it as the rest of the column is ({reading}).")
    return SnugfitError(
        f"{found} Correct it, or count it as missing with {option('missing', shown)}. "
        f"To fit the column as categories, use {option('categories', column.name)}."
    )


def _categories(cells: Cells, column: Column) -> Labels:
    if not column.coded and cells.kind != "category":
        labels = as_written(cells)
        texts = present(labels.levels, column.markers, GAPS)
        return relabel(labels, [None if text is None else str(text) for text in texts])
    labels = factorised(cells)
    texts = present(as_written(Cells("category", labels)).levels, column.markers, GAPS)
    if not column.coded:
        return relabel(labels, texts)
    values = read_present(texts, replace(column, kind="number")).tolist()
    absent = marker_values(column.markers)
    # A word among numbered categories is simply another level.
    levels = [
        text if math.isnan(value) else None if value in absent else whole_if_possible(value)
        for text, value in zip(texts, values, strict=True)
    ]
    return relabel(labels, levels)


def _without_markers(values: Floats, column: Column) -> Floats:
    if not column.markers or column.kind != "number":
        return values
    return np.where(np.isin(values, marker_values(column.markers)), np.nan, values)


@lru_cache(maxsize=16)
def marker_values(markers: tuple[str, ...]) -> list[float]:
    """Return the missing-value markers that are numbers, each also rounded to float32."""
    values = []
    for marker in markers:
        value = read_number(marker, ".")[0]
        values.append(read_number(marker, ",")[0] if math.isnan(value) else value)
    with np.errstate(over="ignore"):
        narrow = np.array(values, dtype=np.float32)
    return [*values, *narrow[np.isfinite(narrow)].tolist()]
