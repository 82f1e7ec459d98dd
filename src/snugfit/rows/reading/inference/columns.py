"""Infer each column's type and spelling, from its cells and from the source's other columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from msgspec.structs import replace

from snugfit.rows.reading.batches import Batch, Source
from snugfit.rows.reading.cells import (
    EXACT_INTEGERS,
    GAPS,
    CellKind,
    DecimalMark,
    NumberText,
    factorised,
    has_long_integers,
)
from snugfit.rows.reading.convert import cell_error, read_present
from snugfit.rows.reading.dates import plain_dates, weigh_orders
from snugfit.rows.reading.inference.codes import find_code
from snugfit.rows.reading.inference.compact_dates import are_compact_dates
from snugfit.rows.reading.inference.concatenated import concatenated
from snugfit.rows.reading.inference.conventions import Conventions, common_parsed_mark
from snugfit.rows.reading.inference.counts import ValueCounts, count_values, locate
from snugfit.rows.reading.numerals import (
    infer_decimal_mark,
    is_currency,
    is_number,
    read_number,
    read_numbers,
)
from snugfit.rows.table import COMPACT_DATE, SECONDS, Column, Kind, Labels
from snugfit.spec.arrays import Bools
from snugfit.spec.errors import Note, SnugfitError
from snugfit.spec.reading import DateOrder, Reading, option

# Words in up to this share of a numeric column's rows are typing errors. More make it text.
STRAY_SHARE = 0.05
# The exception is a few words among many different values, which are markers such as "unknown".
FEW_WORDS, MANY_VALUES = 3, 20

_DIGIT = re.compile(r"\d")
# A label in a numbered list, such as "1. Never Married".
_NUMBERED = re.compile(r"\d{1,2}[.)] +\S")
_CODE = re.compile(r"[A-Za-z]{0,3}\d+[A-Za-z+]{0,2}")
_NUMBERS = {"number"}

# What a column must be. A "quantity" is read as usual, except that its digits are never codes.
Requested = Literal["categories", "numbers", "quantity"]


@dataclass
class Inference:
    """Infers how the columns of one source are read, and collects notes for the user."""

    source: Source
    reading: Reading
    conventions: Conventions
    notes: list[Note] = field(default_factory=list)

    def infer(self, name: str, batches: Sequence[Batch], wanted: Requested | None) -> Column:
        """Return how a column is read, given its batches and what the user asked for."""
        column = Column(name, "number", markers=tuple(self.reading.missing))
        kinds = {batch.kind(name) for batch in batches}
        head = self.source.head
        if batches and not wanted and are_compact_dates(column, head or batches[0], batches):
            return replace(column, kind="date", unit=COMPACT_DATE)
        if kinds == {"duration"} and wanted != "categories":
            return replace(column, unit=SECONDS)
        if kinds == _NUMBERS and not head and wanted != "categories":
            return column
        if batches and wanted not in ("numbers", "quantity"):
            codes = self._as_codes(column, head or batches[0], batches, bool(wanted))
            if codes:
                return codes
        asked = None if wanted == "quantity" else wanted
        return self._for_later_rows(self._by_content(column, kinds, batches, asked))

    def _as_codes(
        self, column: Column, head: Batch, batches: Sequence[Batch], asked: bool
    ) -> Column | None:
        """Return the column as text, if it holds codes whose leading zeros matter."""
        example = find_code(column, head, batches, asked)
        if example and not asked:
            found = f"Column {column.name!r} is read as text, since {example!r} looks like a code."
            remedy = f"If it is a quantity, use {option('numbers', column.name)}."
            self.notes.append(Note(f"{found} {remedy}"))
        return replace(column, kind="text") if example else None

    def _by_content(
        self, column: Column, kinds: set[CellKind], batches: Sequence[Batch], wanted: str | None
    ) -> Column:
        name = column.name
        usual = not wanted and not column.markers
        if any(batch.parsed_mark(name) for batch in batches):
            if wanted != "categories" and (parsed := self._as_parsed(name, column, batches)):
                return replace(parsed, forced=bool(wanted))
        elif "number" in kinds and (typed := self._as_typed_numbers(column, batches)):
            if wanted != "categories":
                return typed
            coded = not any(has_long_integers(batch.cells(name)) for batch in batches)
            return replace(typed, kind="text", coded=coded)
        if usual and (plain := self._as_plain_numbers(name, column, batches)):
            return plain
        if self.source.head or (self.source.separator and batches[1:]):
            batches = concatenated(batches, name)
            if usual and (plain := self._as_plain_numbers(name, column, batches)):
                return plain
        if wanted == "categories" or (kinds == {"category"} and not wanted):
            return self._as_categories(column, batches, typed=kinds == {"category"})
        if len(kinds) == 1 and not wanted and (kind := kinds.pop()) in ("date", "time", "boolean"):
            return replace(column, kind=kind)
        found = count_values(batches, name, column.markers)
        if wanted == "numbers":
            return self._as_forced_numbers(column, found, batches)
        if not found.texts:
            has_words = count_values(batches, name, column.markers, GAPS).texts
            return replace(column, kind="text" if has_words else "empty")
        if {text.lower() for text in found.texts} <= {"true", "false"}:
            return replace(column, kind="boolean")
        return self._as_written(column, found, batches)

    def adapt(
        self, name: str, column: Column, batches: Sequence[Batch], trained: Sequence[Column]
    ) -> Column:
        """Adjust a model's column to how new rows are spelt, where they leave no doubt."""
        written = [v for v in batches if v.is_written(name)]
        if not written:
            return column
        if self._may_show_marks_later(column):
            # Where the first rows are whole, later ones may have a mark that training never met.
            whole = not any(has_mark(batch, name, ".,") for batch in written)
            if (whole and not column.grouped) or self._has_new_mark(trained):
                column = replace(column, decimal=None)
        return self._for_later_rows(self._adapted(name, column, written, trained))

    def _adapted(
        self, name: str, column: Column, written: Sequence[Batch], trained: Sequence[Column]
    ) -> Column:
        if column.kind != "date" and (parsed := self._as_parsed(name, column, written)):
            return parsed
        if column.plain and (plain := self._as_plain_numbers(name, column, written)):
            return plain
        written = concatenated(written, name)
        texts = count_values(written, name, column.markers).texts
        if column.kind == "date":
            return replace(column, date_order=self._order(column, texts))
        if (example := infer_decimal_mark(texts).example) and column.decimal:
            # The training's mark says nothing of another spelling, or of one that it never met.
            unmet = not (column.grouped or column.decimal in example)
            if unmet or self._has_new_mark(trained):
                column = replace(column, decimal=None)
        column = replace(column, decimal=self._mark(column, texts, self.notes))
        units = set(read_numbers(texts, column.decimal).units) - {""}
        if not column.unit and len(units) == 1 and is_currency(min(units)):
            return replace(column, unit=min(units))
        return column

    def _as_plain_numbers(
        self, name: str, column: Column, batches: Sequence[Batch]
    ) -> Column | None:
        found = [plain for batch in batches if (plain := batch.plain_numbers(name))]
        if not found or len(found) < len(batches):
            return None
        mark = "." if any(plain.has_point for plain in found) else self.reading.decimal
        return replace(column, decimal=mark or column.decimal)

    def _as_typed_numbers(self, column: Column, batches: Sequence[Batch]) -> Column | None:
        """Return the column as numbers, if the batches that hold it as text agree with the rest."""
        others = [batch for batch in batches if batch.kind(column.name) != "number"]
        texts = count_values(others, column.name, column.markers).texts
        if texts:
            column = replace(column, decimal=self._mark(column, texts, self.notes))
        return None if np.isnan(read_present(texts, column)).any() else column

    def _as_parsed(self, name: str, column: Column, batches: Sequence[Batch]) -> Column | None:
        """Accept Polars' floats for the column, if its texts could be read in no other way."""
        if not (mark := common_parsed_mark(batches, name, column.markers)):
            return None
        if self.conventions.head_shows(name, mark) or self.reading.decimal == mark:
            return replace(column, decimal=mark)
        if self.reading.decimal or column.decimal not in (None, mark):
            return None
        if not self.conventions.confirm(mark):
            return None
        marked = any(has_mark(batch, name, mark) for batch in batches)
        return replace(column, decimal=mark) if marked else column

    def _for_later_rows(self, column: Column) -> Column:
        """Give a streamed column of whole numbers the decimal mark of the other columns."""
        if self._may_show_marks_later(column) and not column.decimal:
            return replace(column, decimal=self.conventions.mark)
        return column

    def _may_show_marks_later(self, column: Column) -> bool:
        numeric = column.kind == "number" or column.coded
        return numeric and self.source.streamed and self.source.separator is not None

    def _has_new_mark(self, trained: Sequence[Column]) -> bool:
        """Return whether this source has a decimal mark that the training table had not."""
        return self.conventions.mark not in {None, *(other.decimal for other in trained)}

    def _as_written(self, column: Column, found: ValueCounts, batches: Sequence[Batch]) -> Column:
        """Choose numbers, dates or times, whichever fits most rows, or text if many do not fit."""
        as_text = replace(column, kind="text")
        if not any(map(_DIGIT.search, found.texts)) or all(map(_NUMBERED.match, found.texts)):
            return as_text
        if plain_dates(found.texts) is not None:
            return replace(column, kind="date", date_order=self.reading.dates)
        doubts: list[Note] = []
        column, fits = self._numbers(column, found, doubts)
        if not fits.all():
            order = weigh_orders(found.texts).order or "day-first"
            dates, times = replace(as_text, kind="date"), replace(as_text, kind="time")
            for rival in dates, times, replace(as_text, kind="number", unit=SECONDS):
                values = read_present(found.texts, replace(rival, date_order=order))
                if found.counts @ ~np.isnan(values) > found.counts @ fits:
                    column, fits, doubts = rival, ~np.isnan(values), []
        if not fits.all():
            self._report_strays(column, found, fits, batches)
            return as_text
        self.notes += doubts
        if column.kind == "date":
            return replace(column, date_order=self._order(column, found.texts))
        return column

    def _numbers(
        self, column: Column, found: ValueCounts, doubts: list[Note]
    ) -> tuple[Column, Bools]:
        """Return the column as numbers in its commonest unit, and which texts fit that."""
        mark = self._mark(column, found.texts, doubts)
        values, units = read_numbers(found.texts, mark)
        fits = ~np.isnan(values)
        grouped = bool(mark) and ("." if mark == "," else ",") in "".join(
            text for text in found.texts if not isinstance(text, NumberText)
        )
        column = replace(column, decimal=mark, grouped=grouped)
        if not any(units):
            return column, fits
        rows: Counter[str] = Counter()
        for unit, count in zip(units, (found.counts * fits).tolist(), strict=True):
            rows[unit] += count
        # A currency sign is often left off. 0.5 beside 50%, or 3 beside 3 million, is no match.
        unit = max(rows, key=lambda unit: (is_currency(unit), rows[unit]))
        allowed = (unit, "") if is_currency(unit) else (unit,)
        fits &= np.isin(units, allowed) | ((values == 0) & np.isin(units, [""]))
        return replace(column, unit=unit), fits

    def _report_strays(
        self, column: Column, found: ValueCounts, fits: Bools, batches: Sequence[Batch]
    ) -> None:
        """Refuse a few stray words among values, and warn of a mixture that is read as text."""
        good, bad = int(found.counts @ fits), int(found.counts @ ~fits)
        few = bad <= min(good, max(2, STRAY_SHARE * (good + bad)))
        markers = (~fits).sum() <= FEW_WORDS and fits.sum() > MANY_VALUES
        if not (few or markers or good >= bad):
            return
        text = found.texts[fits.argmin()]
        place = locate(batches, column.name, text)
        if (few or markers) and not (bad > 2 and _are_labels(found.texts)):
            raise cell_error(column, text, place, bad - 1)
        note = (
            f"Column {column.name!r} is read as text: it has many {column.kind}s, but also "
            f"cells such as {text!r} on {place}."
        )
        if column.kind == "number":
            note += f" To count those as missing, use {option('numbers', column.name)}."
        self.notes.append(Note(note, doubt=True))

    def _as_categories(self, column: Column, batches: Sequence[Batch], typed: bool) -> Column:
        if typed:
            levels = factorised(batches[0].cells(column.name)).levels
            types = set(map(type, levels))
            kind: Kind = "boolean" if types == {bool} else "text"
            coded = bool(types) and types <= {int, float} and max(map(abs, levels)) < EXACT_INTEGERS
            return replace(column, kind=kind, coded=coded)
        texts = count_values(batches, column.name, column.markers, GAPS).texts
        mark = self._mark(column, texts, [])
        values, units = read_numbers(texts, mark)
        coded = bool(texts) and not any(units) and bool((np.abs(values) < EXACT_INTEGERS).all())
        return replace(column, kind="text", coded=coded, decimal=mark if coded else None)

    def _as_forced_numbers(
        self, column: Column, found: ValueCounts, batches: Sequence[Batch]
    ) -> Column:
        column = replace(self._numbers(column, found, self.notes)[0], forced=True)
        failed = np.isnan(read_present(found.texts, column))
        if failed.any():
            text = found.texts[failed.argmax()]
            place = locate(batches, column.name, text)
            note = f"In column {column.name!r}, cells such as {text!r} on {place} count as missing."
            self.notes.append(Note(note))
        return column

    def _mark(self, column: Column, texts: Sequence[str], doubts: list[Note]) -> DecimalMark | None:
        """Take the decimal mark from the cells, else the user, the training, or other columns."""
        mark, example = infer_decimal_mark(texts)
        if example is None:
            return mark or self.reading.decimal or column.decimal
        if given := self.reading.decimal or column.decimal:
            return given
        semicolons = self.source.separator == ";"
        mark = self.conventions.mark or ("," if semicolons and "," in example else ".")
        if "." in example:
            sure = mark == "." and bool(self.conventions.mark or not semicolons)
        else:
            sure = bool(self.conventions.mark) or (mark == "." and example[0] in "$£")
        if not sure:
            other: DecimalMark = "," if mark == "." else "."
            taken, rival = read_number(example, mark)[0], read_number(example, other)[0]
            note = (
                f"Column {column.name!r} is ambiguous: {example} is read as {taken:g}, but could "
                f"be {rival:g}. Confirm this with {option('decimal', mark)}, or change it with "
                f"`--decimal {other}`."
            )
            doubts.append(Note(note, doubt=True))
        return mark

    def _order(self, column: Column, texts: Sequence[str]) -> DateOrder | None:
        """Take the date order from the cells, else the user, the training, or other columns."""
        order, example = weigh_orders(texts)
        order = order or self.reading.dates or column.date_order
        if order or example is None:
            return order
        if self.conventions.order:
            return self.conventions.order
        raise SnugfitError(
            f"The dates in column {column.name!r}, such as {example}, are ambiguous: the day or "
            f"the month may come first. Say which, with {option('dates', 'day-first')}, or "
            "likewise with month-first."
        )


def has_mark(batch: Batch, name: str, marks: str) -> bool:
    """Return whether a column has any of these marks, or a fraction if it is parsed already."""
    values = batch.cells(name).values
    if isinstance(values, Labels):
        return any(mark in text for text in count_values([batch], name, ()).texts for mark in marks)
    return bool((np.floor(values) < values).any())


def _are_labels(texts: Sequence[str]) -> bool:
    """Return whether these are labels such as 7, 7+ and 136A, rather than measurements."""
    labels = (text for text in texts if not text.isdecimal())
    return all(_CODE.fullmatch(text) and not is_number(text) for text in labels)
