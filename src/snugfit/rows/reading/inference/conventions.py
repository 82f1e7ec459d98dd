"""The decimal mark and date order of a whole source, which settle its ambiguous columns."""

from collections.abc import Sequence
from itertools import islice

from snugfit.rows.reading.batches import Batch, Source
from snugfit.rows.reading.cells import DecimalMark, as_written
from snugfit.rows.reading.convert import present
from snugfit.rows.reading.dates import weigh_orders
from snugfit.rows.reading.inference.concatenated import concatenated
from snugfit.rows.reading.inference.counts import count_values, shown_marks
from snugfit.rows.reading.numerals import infer_decimal_mark, plain_numbers
from snugfit.spec.caching import cached_property
from snugfit.spec.reading import DateOrder


def common_parsed_mark(
    batches: Sequence[Batch], name: str, markers: tuple[str, ...] = ()
) -> DecimalMark | None:
    """Return the mark with which Polars parsed a column, if its unparsed batches fit it too."""
    marks = {mark for batch in batches if (mark := batch.parsed_mark(name))}
    if len(marks) != 1:
        return None
    mark = marks.pop()
    for batch in batches:
        if batch.kind(name) != "number":
            texts = present(as_written(batch.cells(name)).levels, markers)
            if plain_numbers(list(filter(None, texts)), mark) is None:
                return None
    return mark


class Conventions:
    """Finds the decimal mark and the date order that a source's unambiguous columns share.

    Each is found on first use, from every row or else from a stream's first batch.
    """

    def __init__(self, source: Source) -> None:
        self.source = source

    @cached_property
    def mark(self) -> DecimalMark | None:
        """Return the decimal mark of the unambiguous columns, if they agree."""
        shown = shown_marks(self._written)
        parsed = {name: mark for name, mark in self._parsed.items() if mark not in shown}
        shown |= {mark for name, mark in parsed.items() if self.head_shows(name, mark)}
        shown |= shown_marks(self._texts(name) for name in parsed if parsed[name] not in shown)
        return shown.pop() if len(shown) == 1 else None

    @cached_property
    def order(self) -> DateOrder | None:
        """Return the date order of the unambiguous columns, if they agree."""
        shown = {weigh_orders(texts).order for texts in self._written} - {None}
        return shown.pop() if len(shown) == 1 else None

    def head_shows(self, name: str, mark: DecimalMark) -> bool:
        """Return whether a column's first rows prove that this is its decimal mark."""
        if (head := self.source.head) is None:
            return False
        if plain := head.plain_numbers(name):
            return plain.has_point and mark == "."
        return infer_decimal_mark(count_values([head], name, ()).texts).mark == mark

    def confirm(self, mark: DecimalMark) -> bool:
        """Return whether this is surely the decimal mark in a number such as 25.461 or 25,461."""
        if mark == "." and self.source.separator != ";":
            return self._rule_out_comma
        return self.mark == mark

    @cached_property
    def _rule_out_comma(self) -> bool:
        has_point = (name for name in self.source.names if self.head_shows(name, "."))
        if any(common_parsed_mark(self._batches, name) == "." for name in has_point):
            return True
        return "," not in {*self._parsed.values(), *shown_marks(self._written)}

    @cached_property
    def _batches(self) -> list[Batch]:
        source = self.source
        return list(islice(source.batches(source.names), 1 if source.streamed else None))

    @cached_property
    def _parsed(self) -> dict[str, DecimalMark]:
        names = self.source.names
        return {name: mark for name in names if (mark := common_parsed_mark(self._batches, name))}

    @cached_property
    def _written(self) -> list[list[str]]:
        return [self._texts(name) for name in self.source.names if name not in self._parsed]

    def _texts(self, name: str) -> list[str]:
        written = [v for v in self._batches if v.is_written(name)]
        return count_values(concatenated(written, name), name, ()).texts
