"""The one implementation of `Table`, over any source."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, repeat
from typing import Any

from msgspec import Struct, structs

from snugfit.rows.reading.batches import Batch, Fragment, Source
from snugfit.rows.reading.convert import convert
from snugfit.rows.reading.dates import weigh_orders, year_last
from snugfit.rows.reading.inference.columns import Inference, Requested
from snugfit.rows.reading.inference.counts import count_values
from snugfit.rows.reading.names import find_name
from snugfit.rows.table import Chunk, Column, Part
from snugfit.spec.arrays import Floats
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import Note, SnugfitError
from snugfit.spec.reading import Reading

# A stream's written columns are judged by no fewer rows than this.
SAMPLE_ROWS = 200


class FragmentPart(Struct, frozen=True):
    """Reads one fragment. `columns` maps each name in the source to how it is read."""

    fragment: Fragment
    columns: dict[str, Column]

    def __call__(self) -> Iterator[Chunk]:
        return self._chunks(self.fragment.batches(list(self.columns)))

    def _chunks(self, batches: Iterable[Batch]) -> Iterator[Chunk]:
        for batch in batches:
            if batch.count:
                pairs = self.columns.items()
                values = {column.name: convert(batch, name, column) for name, column in pairs}
                yield Chunk(batch.count, values)


class PartitionPart(FragmentPart, frozen=True):
    """A part of a Dask frame, which a worker reads as `read(partition)`, once that is computed."""

    fragment: Any

    @property
    def partition(self) -> Any:
        return self.fragment.partition

    @property
    def read(self) -> "_PartitionReader":
        # It holds no delayed object, so that sending it to a worker does not send the graph.
        return _PartitionReader(replace(self.fragment, partition=None), self.columns)


class _PartitionReader(FragmentPart, frozen=True):
    fragment: Any

    def __call__(self, frame: Any) -> Iterator[Chunk]:  # type: ignore[override]
        return self._chunks([self.fragment.batch_of(frame)])


class OpenTable:
    """See `Table` for what each method promises."""

    def __init__(self, source: Source, reading: Reading) -> None:
        self.names, self.paths, self.streamed = source.names, source.paths, source.streamed
        self._source, self._reading = source, reading
        self._known = dict.fromkeys(source.names)
        self._inference = Inference(source, reading)
        self._columns: dict[str, Column] = {}

    @cached_property
    def _wanted(self) -> dict[str, Requested]:
        """Map each column that the user named to "categories" or "numbers"."""
        ways: tuple[Requested, ...] = ("numbers", "categories")
        return {name: way for way in ways for name in self._find(getattr(self._reading, way))}

    @property
    def notes(self) -> Sequence[Note]:
        return list(dict.fromkeys([*self._source.notes, *self._inference.notes]))

    def columns(self, names: Sequence[str], quantities: bool = False) -> list[Column]:
        names = self._find(names)
        known, wanted = self._columns, self._wanted
        usual: Requested | None = "quantity" if quantities else None
        for name, batches in self._samples([name for name in names if name not in known]):
            known[name] = self._inference.infer(name, batches, wanted.get(name, usual))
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
        for name, batches in self._samples(foreign):
            found[name] = self._inference.adapt(name, found[name], batches, columns)
        return [
            (PartitionPart if hasattr(fragment, "partition") else FragmentPart)(fragment, found)
            for fragment in self._source.fragments
        ]

    def matrix(self, names: Sequence[str]) -> Floats | None:
        if self.streamed or len(self._source.fragments) > 1 or self._reading.missing:
            return None
        names = self._find(names)
        if not names or "categories" in map(self._wanted.get, names):
            return None
        return next(self._batches(names)).matrix(names)

    def written_rows(self, names: Sequence[str]) -> Iterator[tuple[str, ...]]:
        names = self._find(names)
        for batch in self._batches(names):
            texts = [chain.from_iterable(batch.written(name)) for name in names]
            yield from zip(*texts, strict=True) if names else [()] * batch.count

    def place(self, row: int) -> str:
        within = row
        for batch in self._batches(self.names[:1]):
            if within < batch.count:
                return batch.place(within)
            within -= batch.count
        return f"row {row}"

    def _find(self, names: Sequence[str]) -> list[str]:
        known = self._known
        return [name if name in known else find_name(name, known) for name in names]

    def _batches(self, names: Sequence[str]) -> Iterator[Batch]:
        for fragment in self._source.fragments:
            yield from fragment.batches(names)

    def _samples(self, names: Sequence[str]) -> Iterable[tuple[str, Sequence[Batch]]]:
        """Pair each column with the batches to infer it from: all, or the first of a stream."""
        if not names:
            return ()
        if self.streamed:
            return self._first_batches(names)
        return zip(names, repeat(list(self._batches(names))))

    def _first_batches(self, names: Sequence[str]) -> Iterator[tuple[str, Sequence[Batch]]]:
        waiting: dict[str, list[Batch]] = {name: [] for name in names}
        for batch in self._batches(names):
            for name in list(waiting) if batch.count else ():
                if self._settles(name, batch, waiting[name]):
                    yield name, [*waiting.pop(name), batch]
            if not waiting:
                return
        yield from waiting.items()

    def _settles(self, name: str, batch: Batch, kept: list[Batch]) -> bool:
        """Return whether a stream has shown enough of a column. If not, add the batch to `kept`."""
        if batch.kind(name) != "written":
            return True
        texts = count_values([batch], name, tuple(self._reading.missing)).texts
        rows = sum(earlier.count for earlier in kept)
        if texts and rows + batch.count >= SAMPLE_ROWS and not self._leaves_order_open(texts):
            return True
        if texts and rows < SAMPLE_ROWS:
            kept.append(batch)
        return False

    def _leaves_order_open(self, texts: Sequence[str]) -> bool:
        if self._reading.dates:
            return False
        # 1/1/2024 reads alike either way, but the dates that follow it may not.
        return weigh_orders(texts).order is None and bool(year_last(texts))
