"""Decide how each column is read, from its cells and those of its neighbours."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from msgspec.structs import replace

from snugfit.rows.reading.cells import GAPS, CellKind, Mark, Source, Stretch, Typed, as_labels
from snugfit.rows.reading.codes import find_code, find_postcode
from snugfit.rows.reading.convert import misfit, read_present
from snugfit.rows.reading.dates import plain_dates, weigh_orders
from snugfit.rows.reading.joined import joined
from snugfit.rows.reading.neighbours import Neighbours, short_cut_mark
from snugfit.rows.reading.numerals import (
    is_currency,
    is_number,
    read_number,
    read_numbers,
    weigh_marks,
)
from snugfit.rows.reading.tally import Tally, locate, tally
from snugfit.rows.table import Column, Kind, Labels
from snugfit.spec.arrays import Bools
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import Note, SnugfitError
from snugfit.spec.reading import DateOrder, Reading, option

# Words in up to this share of a column's rows are slips. More of them make it a text column,
STRAY_SHARE = 0.05
# unless they are a few words among many different values, and so markers such as "unknown".
FEW_WORDS, MANY_VALUES = 3, 20

_DIGIT = re.compile(r"\d")
# A label in a numbered list, such as "1. Never Married".
_NUMBERED = re.compile(r"\d{1,2}[.)] +\S")
_CODE = re.compile(r"[A-Za-z]{0,3}\d+[A-Za-z+]{0,2}")
_NUMBERS = {"number"}

# What a column must be. A "quantity" is read as usual, except that its digits are never codes.
Wanted = Literal["categories", "numbers", "quantity"]


@dataclass
class Judge:
    """Decides the readings of one source's columns, and keeps the notes on them."""

    source: Source
    reading: Reading
    notes: list[Note] = field(default_factory=list)

    def infer(self, name: str, stretches: Sequence[Stretch], wanted: Wanted | None) -> Column:
        column = Column(name, "number", markers=tuple(self.reading.missing))
        kinds = {stretch.kind(name) for stretch in stretches}
        head = self.source.head
        if kinds == _NUMBERS and not head and wanted != "categories":
            return column
        if stretches and wanted not in ("numbers", "quantity"):
            codes = self._as_codes(column, head or stretches[0], stretches, bool(wanted))
            if codes:
                return codes
        asked = None if wanted == "quantity" else wanted
        return self._for_later_rows(self._by_content(column, kinds, stretches, asked))

    def _as_codes(
        self, column: Column, head: Stretch, stretches: Sequence[Stretch], asked: bool
    ) -> Column | None:
        """The column as text, if it holds digits whose leading zeros belong to them."""
        example = find_code(column, head, stretches, asked)
        if not example and self.source.streamed and not asked:
            example = find_postcode(column, head)
        if example and not asked:
            found = f"Column {column.name!r} is read as text, since {example!r} looks like a code."
            remedy = f"If it is a quantity, use {option('numbers', column.name)}."
            self.notes.append(Note(f"{found} {remedy}"))
        return replace(column, kind="text") if example else None

    def _by_content(
        self, column: Column, kinds: set[CellKind], stretches: Sequence[Stretch], wanted: str | None
    ) -> Column:
        name = column.name
        usual = not wanted and not column.markers
        if any(stretch.short_cut(name) for stretch in stretches):
            if wanted != "categories" and (parsed := self._as_parsed(name, column, stretches)):
                return replace(parsed, forced=bool(wanted))
        elif "number" in kinds and (typed := self._as_typed_numbers(column, stretches)):
            return replace(typed, kind="text", coded=True) if wanted == "categories" else typed
        if usual and (bare := self._as_bare_numbers(name, column, stretches)):
            return bare
        if self.source.head or (self.source.separator and stretches[1:]):
            stretches = joined(stretches, name)
            if usual and (bare := self._as_bare_numbers(name, column, stretches)):
                return bare
        if wanted == "categories" or (kinds == {"category"} and not wanted):
            return self._as_categories(column, stretches, typed=kinds == {"category"})
        if len(kinds) == 1 and not wanted and (kind := kinds.pop()) in ("date", "time", "boolean"):
            return replace(column, kind=kind)
        found = tally(stretches, name, column.markers)
        if wanted == "numbers":
            return self._as_forced_numbers(column, found, stretches)
        if not found.texts:
            has_words = tally(stretches, name, column.markers, GAPS).texts
            return replace(column, kind="text" if has_words else "empty")
        if {text.lower() for text in found.texts} <= {"true", "false"}:
            return replace(column, kind="boolean")
        return self._as_written(column, found, stretches)

    def adapt(
        self, name: str, column: Column, stretches: Sequence[Stretch], trained: Sequence[Column]
    ) -> Column:
        """Follow this source's spelling of a trained column, and the training where it is open."""
        written = [v for v in stretches if v.is_written(name)]
        if not written:
            return column
        if self._may_go_on_with_marks(column):
            # Where the first rows are whole, later ones may have a mark that training never met.
            whole = not any(_has_mark(stretch, name, ".,") for stretch in written)
            if (whole and not column.grouped) or self._saved_anew(trained):
                column = replace(column, decimal=None)
        return self._for_later_rows(self._adapted(name, column, written, trained))

    def _adapted(
        self, name: str, column: Column, written: Sequence[Stretch], trained: Sequence[Column]
    ) -> Column:
        if column.kind != "date" and (parsed := self._as_parsed(name, column, written)):
            return parsed
        if column.plain and (bare := self._as_bare_numbers(name, column, written)):
            return bare
        written = joined(written, name)
        texts = tally(written, name, column.markers).texts
        if column.kind == "date":
            return replace(column, date_order=self._order(column, texts))
        if (example := weigh_marks(texts).example) and column.decimal:
            # The training's mark says nothing of another spelling, or of one that it never met.
            unmet = not (column.grouped or column.decimal in example)
            if unmet or self._saved_anew(trained):
                column = replace(column, decimal=None)
        column = replace(column, decimal=self._mark(column, texts, self.notes))
        units = set(read_numbers(texts, column.decimal).units) - {""}
        if not column.unit and len(units) == 1 and is_currency(min(units)):
            return replace(column, unit=min(units))
        return column

    def _as_bare_numbers(
        self, name: str, column: Column, stretches: Sequence[Stretch]
    ) -> Column | None:
        found = [bare for stretch in stretches if (bare := stretch.bare(name))]
        if not found or len(found) < len(stretches):
            return None
        mark = "." if any(bare.pointed for bare in found) else self.reading.decimal
        return replace(column, decimal=mark or column.decimal)

    def _as_typed_numbers(self, column: Column, stretches: Sequence[Stretch]) -> Column | None:
        """The column as numbers, if the stretches that hold it as text agree with the others."""
        others = [stretch for stretch in stretches if stretch.kind(column.name) != "number"]
        texts = tally(others, column.name, column.markers).texts
        if texts:
            column = replace(column, decimal=self._mark(column, texts, self.notes))
        return None if np.isnan(read_present(texts, column)).any() else column

    def _as_parsed(self, name: str, column: Column, stretches: Sequence[Stretch]) -> Column | None:
        """The column as its short cuts parsed it, if its texts could be read in no other way."""
        if not (mark := short_cut_mark(stretches, name, column.markers)):
            return None
        if self._others.opens_with(name, mark) or self.reading.decimal == mark:
            return replace(column, decimal=mark)
        if self.reading.decimal or column.decimal not in (None, mark):
            return None
        if not self._others.vouch_for(mark):
            return None
        marked = any(_has_mark(stretch, name, mark) for stretch in stretches)
        return replace(column, decimal=mark) if marked else column

    def _for_later_rows(self, column: Column) -> Column:
        """Marks that a stream's column shows only later follow those of the other columns."""
        if self._may_go_on_with_marks(column) and not column.decimal:
            return replace(column, decimal=self._others.mark)
        return column

    def _may_go_on_with_marks(self, column: Column) -> bool:
        numeric = column.kind == "number" or column.coded
        return numeric and self.source.streamed and self.source.separator is not None

    def _saved_anew(self, trained: Sequence[Column]) -> bool:
        """Whether this source has a decimal mark that the training's had not."""
        return self._others.mark not in {None, *(other.decimal for other in trained)}

    def _as_written(self, column: Column, found: Tally, stretches: Sequence[Stretch]) -> Column:
        """Take the reading that fits the most rows, unless too many do not fit."""
        as_text = replace(column, kind="text")
        if not any(map(_DIGIT.search, found.texts)) or all(map(_NUMBERED.match, found.texts)):
            return as_text
        if plain_dates(found.texts) is not None:
            return replace(column, kind="date", date_order=self.reading.dates)
        doubts: list[Note] = []
        column, fits = self._numbers(column, found, doubts)
        if not fits.all():
            order = weigh_orders(found.texts).order or "day-first"
            for rival in replace(as_text, kind="date"), replace(as_text, kind="time"):
                values = read_present(found.texts, replace(rival, date_order=order))
                if found.counts @ ~np.isnan(values) > found.counts @ fits:
                    column, fits, doubts = rival, ~np.isnan(values), []
        if not fits.all():
            self._point_out(column, found, fits, stretches)
            return as_text
        self.notes += doubts
        if column.kind == "date":
            return replace(column, date_order=self._order(column, found.texts))
        return column

    def _numbers(self, column: Column, found: Tally, doubts: list[Note]) -> tuple[Column, Bools]:
        """The column as numbers in its commonest unit, and which texts fit that."""
        mark = self._mark(column, found.texts, doubts)
        values, units = read_numbers(found.texts, mark)
        fits = ~np.isnan(values)
        grouped = bool(mark) and ("." if mark == "," else ",") in "".join(
            text for text in found.texts if not isinstance(text, Typed)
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

    def _point_out(
        self, column: Column, found: Tally, fits: Bools, stretches: Sequence[Stretch]
    ) -> None:
        """Refuse a few strays among values, and note a mixture that is read as text."""
        good, bad = int(found.counts @ fits), int(found.counts @ ~fits)
        few = bad <= min(good, max(2, STRAY_SHARE * (good + bad)))
        markers = (~fits).sum() <= FEW_WORDS and fits.sum() > MANY_VALUES
        if not (few or markers or good >= bad):
            return
        text = found.texts[fits.argmin()]
        place = locate(stretches, column.name, text)
        if (few or markers) and not (bad > 2 and _are_labels(found.texts)):
            raise misfit(column, text, place, bad - 1)
        note = (
            f"Column {column.name!r} is read as text: it has many {column.kind}s, but also "
            f"cells such as {text!r} on {place}."
        )
        if column.kind == "number":
            note += f" To count those as missing, use {option('numbers', column.name)}."
        self.notes.append(Note(note, doubt=True))

    def _as_categories(self, column: Column, stretches: Sequence[Stretch], typed: bool) -> Column:
        if typed:
            levels = as_labels(stretches[0].cells(column.name)).levels
            types = set(map(type, levels))
            kind: Kind = "boolean" if types == {bool} else "text"
            return replace(column, kind=kind, coded=bool(types) and types <= {int, float})
        texts = tally(stretches, column.name, column.markers, GAPS).texts
        mark = self._mark(column, texts, [])
        values, units = read_numbers(texts, mark)
        # Beyond 2^53, different codes would round to one number.
        coded = bool(texts) and not any(units) and bool((np.abs(values) < 2**53).all())
        return replace(column, kind="text", coded=coded, decimal=mark if coded else None)

    def _as_forced_numbers(
        self, column: Column, found: Tally, stretches: Sequence[Stretch]
    ) -> Column:
        column = replace(self._numbers(column, found, self.notes)[0], forced=True)
        failed = np.isnan(read_present(found.texts, column))
        if failed.any():
            text = found.texts[failed.argmax()]
            place = locate(stretches, column.name, text)
            note = f"In column {column.name!r}, cells such as {text!r} on {place} count as missing."
            self.notes.append(Note(note))
        return column

    def _mark(self, column: Column, texts: Sequence[str], doubts: list[Note]) -> Mark | None:
        """The decimal mark: by the column, the user, the training, or the rest of the file."""
        mark, example = weigh_marks(texts)
        if example is None:
            return mark or self.reading.decimal or column.decimal
        if given := self.reading.decimal or column.decimal:
            return given
        semicolons = self.source.separator == ";"
        mark = self._others.mark or ("," if semicolons and "," in example else ".")
        if "." in example:
            sure = mark == "." and bool(self._others.mark or not semicolons)
        else:
            sure = bool(self._others.mark) or (mark == "." and example[0] in "$£")
        if not sure:
            other: Mark = "," if mark == "." else "."
            taken, rival = read_number(example, mark)[0], read_number(example, other)[0]
            note = (
                f"Column {column.name!r} is ambiguous: {example} is read as {taken:g}, but could "
                f"be {rival:g}. Confirm this with {option('decimal', mark)}, or change it with "
                f"`--decimal {other}`."
            )
            doubts.append(Note(note, doubt=True))
        return mark

    def _order(self, column: Column, texts: Sequence[str]) -> DateOrder | None:
        """The order of dates: by the column, the user, the training, or the rest of the file."""
        order, example = weigh_orders(texts)
        order = order or self.reading.dates or column.date_order
        if order or example is None:
            return order
        if self._others.order:
            return self._others.order
        raise SnugfitError(
            f"The dates in column {column.name!r}, such as {example}, are ambiguous: the day or "
            f"the month may come first. Say which, with {option('dates', 'day-first')}, or "
            "likewise with month-first."
        )

    @cached_property
    def _others(self) -> Neighbours:
        return Neighbours(self.source)


def _has_mark(stretch: Stretch, name: str, marks: str) -> bool:
    values = stretch.cells(name).values
    if isinstance(values, Labels):
        return any(mark in text for text in tally([stretch], name, ()).texts for mark in marks)
    return bool((np.floor(values) < values).any())


def _are_labels(texts: Sequence[str]) -> bool:
    """Whether these are labels such as 7, 7+ and 136A, rather than measurements."""
    labels = (text for text in texts if not text.isdecimal())
    return all(_CODE.fullmatch(text) and not is_number(text) for text in labels)
