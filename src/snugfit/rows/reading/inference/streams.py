"""Infer a streamed table's columns as if all its rows were in memory.

A column is first inferred from the rows at the start. That guess stands if no later batch
contradicts it. A column whose guess is contradicted, or was in doubt, is summarised over all its
rows and inferred again.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from snugfit.rows.reading.batches import Batch, Source
from snugfit.rows.reading.cells import as_written
from snugfit.rows.reading.convert import convert, present
from snugfit.rows.reading.dates import is_date_or_time, weigh_orders, year_last
from snugfit.rows.reading.inference.codes import find_code
from snugfit.rows.reading.inference.columns import FEW_WORDS, Inference, Requested, has_mark
from snugfit.rows.reading.inference.compact_dates import starts_with_compact_date
from snugfit.rows.reading.inference.conventions import Conventions
from snugfit.rows.reading.inference.counts import count_values
from snugfit.rows.reading.inference.summary import ColumnSummary, TableSummary
from snugfit.rows.reading.numerals import infer_decimal_mark, is_currency, is_number, read_numbers
from snugfit.rows.table import SECONDS, Column, GuessContradicted, Labels, Values
from snugfit.spec.errors import Note, SnugfitError
from snugfit.spec.progress import report
from snugfit.spec.reading import Reading

# A first guess rests on no fewer rows than this.
GUESS_ROWS = 200
# A batch of text is checked for numbers and dates in this many rows. If this share of them are, the
# column as a whole may not be plain text, and is inferred again.
CHECKED_ROWS, VALUE_SHARE = 200, 1 / 3

# The columns to infer, each with what the user asked of it.
Requests = dict[str, Requested | None]


class Guess(NamedTuple):
    """A column as its first rows show it, and the notes on that.

    head : a text file's first rows, which show whether its digits could be codes.
    final : whether no later row can change it, as where the source declares the type.
    """

    column: Column
    notes: list[Note]
    requested: Requested | None
    head: Batch | None = None
    final: bool = False

    def checked_values(self, batch: Batch) -> Values:
        """Convert a batch's column, or raise `GuessContradicted` if it needs another reading."""
        name, column = self.column.name, self.column
        if column.forced and not self.notes:
            # The first word that is counted as missing needs its note.
            column = replace(column, forced=False)
        try:
            values = convert(batch, name, column)
        except SnugfitError as error:
            raise GuessContradicted(str(error)) from None
        if self._is_contradicted(batch, values):
            raise GuessContradicted(f"Column {name!r} changes its kind after {batch.place(0)}.")
        return values

    def _is_contradicted(self, batch: Batch, values: Values) -> bool:
        """Look for cells that conversion accepts, but that inference would have read otherwise."""
        column, as_categories = self.column, self.requested == "categories"
        if column.kind == "number" or column.coded:
            may_be_codes = self.requested in (None, "categories")
            if may_be_codes and find_code(column, self.head or batch, [batch], as_categories):
                return True
            if column.coded and isinstance(values, Labels) and str in map(type, values.levels):
                return True
            return _has_new_marks(batch, column) or _lacks_unit(batch, column)
        if column.kind != "text" or as_categories or not isinstance(values, Labels):
            return False
        return _has_many_values(values) and not find_code(column, batch, [batch])


def _has_many_values(labels: Labels) -> bool:
    """Return whether text is largely numbers or dates, or is a few words among several."""
    step = 1 if len(labels.levels) <= CHECKED_ROWS else -(-len(labels.codes) // CHECKED_ROWS)
    rows = np.bincount(labels.codes[::step] + 1)[1:]
    found = np.flatnonzero(rows)
    texts = (labels.levels[code] for code in found.tolist())
    values = found[np.array([is_number(text) or is_date_or_time(text) for text in texts], bool)]
    if len(found) - len(values) <= FEW_WORDS < len(values):
        return True
    return bool(rows[values].sum() > VALUE_SHARE * rows.sum())


def _lacks_unit(batch: Batch, column: Column) -> bool:
    """Return whether a number other than 0 has no unit, in a column whose numbers need one."""
    if column.unit in ("", SECONDS) or is_currency(column.unit):
        return False
    texts = present(as_written(batch.text_cells(column.name)).levels, column.markers)
    bare = [text for text in texts if text and not text.endswith(column.unit)]
    return bool(bare) and bool(read_numbers(bare, column.decimal).values.any())


def _has_new_marks(batch: Batch, column: Column) -> bool:
    """Return whether numbers show a decimal or thousands mark that the first rows did not."""
    name = column.name
    if column.grouped or not batch.is_written(name):
        return False
    if mark := batch.parsed_mark(name):
        return mark != column.decimal and has_mark(batch, name, mark)
    if plain := batch.plain_numbers(name):
        return plain.has_point and column.decimal != "."
    texts = "".join(filter(None, present(as_written(batch.cells(name)).levels, column.markers)))
    return any(mark in texts for mark in ".," if mark != column.decimal)


class StreamInference:
    """Infers the columns of one streamed source, and remembers what its passes have found."""

    def __init__(self, source: Source, reading: Reading) -> None:
        self.source, self.reading = source, reading
        self._conventions = Conventions(source)
        # None until every row has been checked. Then it has the guesses that held.
        self._held: dict[str, Column] | None = None
        self._summaries: dict[str, ColumnSummary] = {}
        self._starts: dict[str, ColumnSummary] = {}

    def infer(
        self, wanted: Requests, requests: Requests, unchecked: Collection[str]
    ) -> dict[str, Guess]:
        """Infer the `wanted` columns. `requests` has what the user asked of any others.

        The caller will check the guesses for the `unchecked` columns as it reads them.
        """
        found, open_guesses = {}, {}
        for name, guess in self._guesses(wanted).items():
            if guess and (guess.final or name in unchecked):
                found[name] = guess
            elif name in unchecked:
                raise GuessContradicted(f"The first rows leave column {name!r} in doubt.")
            else:
                open_guesses[name] = guess
        if not open_guesses:
            return found
        if self._held is None:
            self._held = self._check_all(requests | wanted)
        for name, guess in open_guesses.items():
            if guess and guess.column == self._held.get(name):
                found[name] = guess
        return found | self._from_summaries({n: wanted[n] for n in open_guesses if n not in found})

    def first_batches(self, names: Sequence[str]) -> Iterator[tuple[str, Sequence[Batch]]]:
        """Pair each column with the first batches that show enough of it."""
        waiting: dict[str, list[Batch]] = {name: [] for name in names}
        for batch in self.source.batches(names) if names else ():
            for name in list(waiting) if batch.count else ():
                if self._settles(name, batch, waiting[name]):
                    yield name, [*waiting.pop(name), batch]
            if not waiting:
                return
        yield from waiting.items()

    def _settles(self, name: str, batch: Batch, kept: list[Batch]) -> bool:
        """Return whether enough of a column has been seen. If not, add the batch to `kept`."""
        if batch.kind(name) != "written":
            return True
        texts = count_values([batch], name, tuple(self.reading.missing)).texts
        rows = sum(earlier.count for earlier in kept)
        if texts and rows + batch.count >= GUESS_ROWS and not self._leaves_order_open(texts):
            return True
        if texts and rows < GUESS_ROWS:
            kept.append(batch)
        return False

    def _leaves_order_open(self, texts: Sequence[str]) -> bool:
        if self.reading.dates:
            return False
        # 1/1/2024 reads alike either way, but the dates that follow it may not.
        return weigh_orders(texts).order is None and bool(year_last(texts))

    def _guesses(self, wanted: Requests) -> dict[str, Guess | None]:
        """Infer columns from their first rows. One that fails or is in doubt there gets None."""
        guesses: dict[str, Guess | None] = {}
        for name, batches in self.first_batches(list(wanted)):
            inference = Inference(self.source, self.reading, self._conventions)
            typed = bool(batches) and not any(_is_open(batch, name) for batch in batches)
            try:
                column = inference.infer(name, batches, wanted[name])
            except SnugfitError:
                if typed:
                    raise
                guesses[name] = None
                continue
            guess = Guess(column, inference.notes, wanted[name], self.source.head, typed)
            # With no batch, every cell was missing, though words such as "none" may be levels.
            sure = bool(batches) and not any(note.doubt for note in guess.notes)
            if sure and column.kind == "number" and not wanted[name]:
                # The first rows may hold too few different days to be taken for dates.
                sure = not starts_with_compact_date(self.source.head or batches[0], name)
            guesses[name] = guess if sure or typed else None
        return {name: guesses[name] for name in wanted}

    def _check_all(self, requests: Requests) -> dict[str, Column]:
        """Check every guess in one pass, summarise those that fail, and return the others."""
        first = next(self._pass(self.source.names), None)
        if first is None:
            return {}
        written = [name for name in self.source.names if _is_open(first, name)]
        guesses = self._guesses({name: requests.get(name) for name in written})
        holding = {name: guess for name, guess in guesses.items() if guess}
        for batch in self._pass(list(holding)):
            for name, guess in list(holding.items()):
                try:
                    guess.checked_values(batch)
                except GuessContradicted:
                    del holding[name]
            if not holding:
                break
        # Where a guess holds, the first rows show all that the column says of conventions.
        for name, batches in self.first_batches(list(holding)):
            self._starts[name] = start = ColumnSummary(name)
            for batch in batches:
                start.add(batch)
        self._summarise([name for name in written if name not in holding])
        whole, guessed = Conventions(self._summary_source()), self._conventions
        if whole.mark is None or (whole.mark, whole.order) != (guessed.mark, guessed.order):
            holding = {n: v for n, v in holding.items() if _stands_alone(v.column, self._starts[n])}
        return {name: guess.column for name, guess in holding.items()}

    def _summarise(self, names: Sequence[str]) -> None:
        new = {name: ColumnSummary(name) for name in names if name not in self._summaries}
        for batch in self._pass(list(new)):
            for summary in new.values():
                summary.add(batch)
        self._summaries |= new

    def _from_summaries(self, wanted: Requests) -> dict[str, Guess]:
        """Infer columns from all their rows, and from the conventions of the other columns."""
        self._summarise(list(wanted))
        source = self._summary_source()
        conventions, found = Conventions(source), {}
        for name, way in wanted.items():
            inference = Inference(source, self.reading, conventions)
            column = inference.infer(name, [self._summaries[name]], way)
            found[name] = Guess(column, inference.notes, way, final=True)
        return found

    def _summary_source(self) -> Source:
        table = TableSummary(self._starts | self._summaries)
        return self.source._replace(names=list(table.columns), fragments=[table], streamed=False)

    def _pass(self, names: Sequence[str]) -> Iterator[Batch]:
        done = 0
        for batch in self.source.batches(names) if names else ():
            if batch.count:
                report("Checking columns", done := done + batch.count, None)
                yield batch


def _stands_alone(column: Column, start: ColumnSummary) -> bool:
    """Return whether a column's own first rows settle its decimal mark or date order."""
    texts = count_values([start], column.name, ()).texts
    if column.kind == "date":
        return weigh_orders(texts).example is None
    return column.decimal in (None, infer_decimal_mark(texts).mark)


def _is_open(batch: Batch, name: str) -> bool:
    """Return whether a column's type is left to inference, and so may depend on later rows."""
    try:
        return batch.is_written(name) or starts_with_compact_date(batch, name)
    except SnugfitError:
        # A column that cannot be read at all causes no error until it is asked for.
        return False
