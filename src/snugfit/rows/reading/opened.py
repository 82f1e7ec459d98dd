"""The one implementation of `Table`, over any source."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, repeat
from typing import Any

from msgspec import Struct, structs

from snugfit.rows.reading.cells import Piece, Source, Stretch
from snugfit.rows.reading.convert import convert
from snugfit.rows.reading.dates import weigh_orders, year_last
from snugfit.rows.reading.infer import Judge, Wanted
from snugfit.rows.reading.names import find_name
from snugfit.rows.reading.tally import tally
from snugfit.rows.table import Chunk, Column, Part
from snugfit.spec.arrays import Floats
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import Note, SnugfitError
from snugfit.spec.reading import Reading

# A stream's written columns are judged by no fewer rows than this.
SAMPLE_ROWS = 200


class PiecePart(Struct, frozen=True):
    """Reads `columns` from one piece, where each is found under its key."""

    piece: Piece
    columns: dict[str, Column]

    def __call__(self) -> Iterator[Chunk]:
        return self._chunks(self.piece.stretches(list(self.columns)))

    def _chunks(self, stretches: Iterable[Stretch]) -> Iterator[Chunk]:
        for stretch in stretches:
            if stretch.count:
                pairs = self.columns.items()
                values = {column.name: convert(stretch, name, column) for name, column in pairs}
                yield Chunk(stretch.count, values)


class PartitionPart(PiecePart, frozen=True):
    """A part of a Dask frame, which a worker reads as `read(partition)`, once that is computed."""

    piece: Any

    @property
    def partition(self) -> Any:
        return self.piece.partition

    @property
    def read(self) -> "_PartitionReader":
        # It holds no delayed object, so that sending it to a worker does not send the graph.
        return _PartitionReader(replace(self.piece, partition=None), self.columns)


class _PartitionReader(PiecePart, frozen=True):
    piece: Any

    def __call__(self, frame: Any) -> Iterator[Chunk]:  # type: ignore[override]
        return self._chunks([self.piece.stretch_of(frame)])


class OpenTable:
    """See `Table` for what each method promises."""

    def __init__(self, source: Source, reading: Reading) -> None:
        self.names, self.paths, self.streamed = source.names, source.paths, source.streamed
        self._source, self._reading = source, reading
        self._known = dict.fromkeys(source.names)
        self._judge = Judge(source, reading)
        self._columns: dict[str, Column] = {}

    @cached_property
    def _wanted(self) -> dict[str, Wanted]:
        """The columns that the user asked to have read as "categories" or "numbers"."""
        ways: tuple[Wanted, ...] = ("numbers", "categories")
        return {name: way for way in ways for name in self._find(getattr(self._reading, way))}

    @property
    def notes(self) -> Sequence[Note]:
        return list(dict.fromkeys([*self._source.notes, *self._judge.notes]))

    def columns(self, names: Sequence[str], quantities: bool = False) -> list[Column]:
        names = self._find(names)
        known, wanted = self._columns, self._wanted
        usual: Wanted | None = "quantity" if quantities else None
        for name, stretches in self._samples([name for name in names if name not in known]):
            known[name] = self._judge.infer(name, stretches, wanted.get(name, usual))
        return [known[name] for name in names]

    def parts(self, columns: Sequence[Column]) -> Sequence[Part]:
        found: dict[str, Column] = {}
        for name, column in zip(self._find([c.name for c in columns]), columns, strict=True):
            if found.setdefault(name, column).name != column.name:
                raise SnugfitError(
                    f"The table has one column {name!r}, but both {found[name].name!r} and "
                    f"{column.name!r} are needed."
                )
        if extra := self._reading.missing:
            for name, column in found.items():
                markers = tuple(dict.fromkeys([*column.markers, *extra]))
                found[name] = structs.replace(column, markers=markers)
        foreign = [
            name
            for name, column in found.items()
            if (column.kind in ("number", "date") or column.coded)
            and self._columns.get(name) != column
        ]
        for name, stretches in self._samples(foreign):
            found[name] = self._judge.adapt(name, found[name], stretches, columns)
        return [
            (PartitionPart if hasattr(piece, "partition") else PiecePart)(piece, found)
            for piece in self._source.pieces
        ]

    def matrix(self, names: Sequence[str]) -> Floats | None:
        if self.streamed or len(self._source.pieces) > 1 or self._reading.missing:
            return None
        names = self._find(names)
        if not names or "categories" in map(self._wanted.get, names):
            return None
        return next(self._stretches(names)).matrix(names)

    def written_rows(self, names: Sequence[str]) -> Iterator[tuple[str, ...]]:
        names = self._find(names)
        for stretch in self._stretches(names):
            texts = [chain.from_iterable(stretch.written(name)) for name in names]
            yield from zip(*texts, strict=True) if names else [()] * stretch.count

    def place(self, row: int) -> str:
        within = row
        for stretch in self._stretches(self.names[:1]):
            if within < stretch.count:
                return stretch.place(within)
            within -= stretch.count
        return f"row {row}"

    def _find(self, names: Sequence[str]) -> list[str]:
        known = self._known
        return [name if name in known else find_name(name, known) for name in names]

    def _stretches(self, names: Sequence[str]) -> Iterator[Stretch]:
        for piece in self._source.pieces:
            yield from piece.stretches(names)

    def _samples(self, names: Sequence[str]) -> Iterable[tuple[str, Sequence[Stretch]]]:
        """For each column, the stretches to judge it by: all, or the first of a stream."""
        if not names:
            return ()
        if self.streamed:
            return self._first_stretches(names)
        return zip(names, repeat(list(self._stretches(names))))

    def _first_stretches(self, names: Sequence[str]) -> Iterator[tuple[str, Sequence[Stretch]]]:
        waiting: dict[str, list[Stretch]] = {name: [] for name in names}
        for stretch in self._stretches(names):
            for name in list(waiting) if stretch.count else ():
                if self._settles(name, stretch, waiting[name]):
                    yield name, [*waiting.pop(name), stretch]
            if not waiting:
                return
        yield from waiting.items()

    def _settles(self, name: str, stretch: Stretch, kept: list[Stretch]) -> bool:
        """Whether a stream need be read no further. If not, the stretch may join those `kept`."""
        if stretch.kind(name) != "written":
            return True
        texts = tally([stretch], name, tuple(self._reading.missing)).texts
        rows = sum(earlier.count for earlier in kept)
        if texts and rows + stretch.count >= SAMPLE_ROWS and not self._leaves_order_open(texts):
            return True
        if texts and rows < SAMPLE_ROWS:
            kept.append(stretch)
        return False

    def _leaves_order_open(self, texts: Sequence[str]) -> bool:
        if self._reading.dates:
            return False
        # 1/1/2024 reads alike either way, but the dates that follow it may not.
        return weigh_orders(texts).order is None and bool(year_last(texts))
