"""The one implementation of `Table`, over any source."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, repeat
from typing import Any

from msgspec import Struct, structs

from snugfit.rows.reading.batches import Batch, Fragment, Source
from snugfit.rows.reading.convert import convert
from snugfit.rows.reading.inference.columns import Inference, Requested
from snugfit.rows.reading.inference.conventions import Conventions
from snugfit.rows.reading.inference.percentages import bare_numbers, notes_on_fractions
from snugfit.rows.reading.inference.streams import Guess, StreamInference
from snugfit.rows.reading.names import find_name
from snugfit.rows.table import UNDECLARED, Chunk, Column, LevelOrder, Part, Values
from snugfit.spec.arrays import Floats
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import Note, SnugfitError
from snugfit.spec.reading import Reading


class FragmentPart(Struct, frozen=True):
    """Reads one fragment. `columns` maps each name in the source to how it is read.

    `guesses` has those of the columns that must be checked as they are read.
    """

    fragment: Fragment
    columns: dict[str, Column]
    guesses: dict[str, Guess]

    def __call__(self) -> Iterator[Chunk]:
        return self._chunks(self.fragment.batches(list(self.columns)))

    def _chunks(self, batches: Iterable[Batch]) -> Iterator[Chunk]:
        for batch in batches:
            if batch.count:
                pairs = self.columns.items()
                values = {column.name: self._values(batch, name) for name, column in pairs}
                yield Chunk(batch.count, values)

    def _values(self, batch: Batch, name: str) -> Values:
        if guess := self.guesses.get(name):
            return guess.checked_values(batch)
        return convert(batch, name, self.columns[name])


class PartitionPart(FragmentPart, frozen=True):
    """A part of a Dask frame, which a worker reads as `read(partition)`, once that is computed."""

    fragment: Any

    @property
    def partition(self) -> Any:
        return self.fragment.partition

    @property
    def read(self) -> "_PartitionReader":
        # It holds no delayed object, so that sending it to a worker does not send the graph.
        return _PartitionReader(replace(self.fragment, partition=None), self.columns, self.guesses)


class _PartitionReader(FragmentPart, frozen=True):
    fragment: Any

    def __call__(self, frame: Any) -> Iterator[Chunk]:  # type: ignore[override]
        return self._chunks([self.fragment.batch_of(frame)])


class OpenTable:
    """See `Table` for what each method promises."""

    def __init__(self, source: Source, reading: Reading, guessed: Collection[str] = ()) -> None:
        self.names, self.paths, self.streamed = source.names, source.paths, source.streamed
        self._source, self._reading = source, reading
        self._known = dict.fromkeys(source.names)
        self._inference = Inference(source, reading, Conventions(source))
        self._stream = StreamInference(source, reading)
        self._guessed = frozenset(guessed)
        self._guesses: dict[str, Guess] = {}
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
        new = {name: wanted.get(name, usual) for name in names if name not in known}
        if not self.streamed:
            for name, batches in self._samples(list(new)):
                known[name] = self._inference.infer(name, batches, new[name])
        else:
            for name, guess in self._stream.infer(new, {**wanted}, self._guessed).items():
                known[name] = guess.column
                self._inference.notes += guess.notes
                if name in self._guessed and not guess.final:
                    self._guesses[name] = guess
        return [known[name] for name in names]

    def declared_order(self, name: str) -> LevelOrder:
        first = self._first_batch
        return first.declared_order(name) if first else UNDECLARED

    @cached_property
    def _first_batch(self) -> Batch | None:
        """Return a batch with the source's types. A text file declares none, and is not read."""
        if self._source.separator is not None:
            return None
        return self._source.schema or next(self._source.batches(self.names), None)

    def guessing(self, names: Sequence[str]) -> "OpenTable":
        return OpenTable(self._source, self._reading, names) if self.streamed else self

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
            column = found[name] = self._inference.adapt(name, found[name], batches, columns)
            if column.percent and name not in self._wanted:
                self._inference.notes += notes_on_fractions(
                    column, bare_numbers(batches, name, column)
                )
        guessed = (found.keys() & self._guesses.keys()) - {*foreign}
        guesses = {name: self._guesses[name] for name in guessed}
        return [
            (PartitionPart if hasattr(fragment, "partition") else FragmentPart)(
                fragment, found, guesses
            )
            for fragment in self._source.fragments
        ]

    def matrix(self, names: Sequence[str]) -> Floats | None:
        if self.streamed or len(self._source.fragments) > 1 or self._reading.missing:
            return None
        names = self._find(names)
        if not names or "categories" in map(self._wanted.get, names):
            return None
        return next(self._source.batches(names)).matrix(names)

    def written_rows(self, names: Sequence[str]) -> Iterator[tuple[str, ...]]:
        names = self._find(names)
        for batch in self._source.batches(names):
            texts = [chain.from_iterable(batch.written(name)) for name in names]
            yield from zip(*texts, strict=True) if names else [()] * batch.count

    def place(self, row: int) -> str:
        within = row
        for batch in self._source.batches(self.names[:1]):
            if within < batch.count:
                return batch.place(within)
            within -= batch.count
        return f"row {row}"

    def _find(self, names: Sequence[str]) -> list[str]:
        known = self._known
        return [name if name in known else find_name(name, known) for name in names]

    def _samples(self, names: Sequence[str]) -> Iterable[tuple[str, Sequence[Batch]]]:
        """Pair each column with the batches to infer it from: all, or the first of a stream."""
        if not names:
            return ()
        if self.streamed:
            return self._stream.first_batches(names)
        return zip(names, repeat(list(self._source.batches(names))))
