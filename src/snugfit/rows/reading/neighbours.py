"""What a source's columns show together, which settles what one of them leaves open."""

from collections.abc import Sequence
from itertools import islice

from snugfit.rows.reading.cells import Mark, Source, Stretch, as_written
from snugfit.rows.reading.convert import present
from snugfit.rows.reading.dates import weigh_orders
from snugfit.rows.reading.joined import joined
from snugfit.rows.reading.numerals import plain_numbers, weigh_marks
from snugfit.rows.reading.tally import shown_marks, tally
from snugfit.spec.caching import cached_property
from snugfit.spec.reading import DateOrder


def short_cut_mark(
    stretches: Sequence[Stretch], name: str, markers: tuple[str, ...] = ()
) -> Mark | None:
    """The mark of the column's short cuts, if its other stretches could have taken them too."""
    marks = {mark for stretch in stretches if (mark := stretch.short_cut(name))}
    if len(marks) != 1:
        return None
    mark = marks.pop()
    for stretch in stretches:
        if stretch.kind(name) != "number":
            texts = present(as_written(stretch.cells(name)).levels, markers)
            if plain_numbers(list(filter(None, texts)), mark) is None:
                return None
    return mark


class Neighbours:
    """Every row counts, or a stream's first stretch. Parsed numbers' texts are read last."""

    def __init__(self, source: Source) -> None:
        self.source = source

    @cached_property
    def mark(self) -> Mark | None:
        """The decimal mark of the columns of numbers that leave no doubt, if they agree."""
        shown = shown_marks(self._written)
        parsed = {name: mark for name, mark in self._parsed.items() if mark not in shown}
        shown |= {mark for name, mark in parsed.items() if self.opens_with(name, mark)}
        shown |= shown_marks(self._texts(name) for name in parsed if parsed[name] not in shown)
        return shown.pop() if len(shown) == 1 else None

    @cached_property
    def order(self) -> DateOrder | None:
        shown = {weigh_orders(texts).order for texts in self._written} - {None}
        return shown.pop() if len(shown) == 1 else None

    def opens_with(self, name: str, mark: Mark) -> bool:
        """Whether the first rows of a column of short cuts show that this is its decimal mark."""
        if (head := self.source.head) is None:
            return False
        if bare := head.bare(name):
            return bare.pointed and mark == "."
        return weigh_marks(tally([head], name, ()).texts).mark == mark

    def vouch_for(self, mark: Mark) -> bool:
        """Whether this is beyond doubt the decimal mark in a number such as 25.461 or 25,461."""
        if mark == "." and self.source.separator != ";":
            return self._rule_out_comma
        return self.mark == mark

    @cached_property
    def _rule_out_comma(self) -> bool:
        pointed = (name for name in self.source.names if self.opens_with(name, "."))
        if any(short_cut_mark(self._stretches, name) == "." for name in pointed):
            return True
        return "," not in {*self._parsed.values(), *shown_marks(self._written)}

    @cached_property
    def _stretches(self) -> list[Stretch]:
        source = self.source
        every = (stretch for piece in source.pieces for stretch in piece.stretches(source.names))
        return list(islice(every, 1 if source.streamed else None))

    @cached_property
    def _parsed(self) -> dict[str, Mark]:
        names = self.source.names
        return {name: mark for name in names if (mark := short_cut_mark(self._stretches, name))}

    @cached_property
    def _written(self) -> list[list[str]]:
        return [self._texts(name) for name in self.source.names if name not in self._parsed]

    def _texts(self, name: str) -> list[str]:
        written = [v for v in self._stretches if v.is_written(name)]
        return tally(joined(written, name), name, ()).texts
