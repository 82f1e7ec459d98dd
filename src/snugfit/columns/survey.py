"""Gather in one pass the statistics that a table's encoding needs, however it is chunked."""

import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from snugfit.columns.checks import Place, as_numbers, within_family
from snugfit.columns.encoder import gaps_in
from snugfit.columns.identifiers import suspects
from snugfit.columns.missing_codes import CODE_TEXTS
from snugfit.columns.roles import Roles, RowsInUse
from snugfit.columns.tallies import HEAD_ROWS, MAX_DISTINCT, LevelTally, NumberTally, Tally
from snugfit.columns.target import FEW_VALUES, count_labels, too_many_classes
from snugfit.families.family import Family
from snugfit.rows.arrays import as_labels, compact, take
from snugfit.rows.checksums import checksums
from snugfit.rows.scanning import LARGEST, column_ends, scan_rows
from snugfit.rows.source import Block, MemoryRows, sample_numbers
from snugfit.rows.streamed import Stream
from snugfit.rows.table import Chunk, Column, Labels
from snugfit.spec.arrays import Floats, Matrix
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import SnugfitError

# A streamed table's sample: this many rows from each of this many chunks.
SAMPLE_ROWS, SAMPLE_CHUNKS = 256, 8
# Stands in a message for a row's place, which is unknown until the rows before it are counted.
_PLACE = "\0place\0"


class BadRow(NamedTuple):
    row: int
    message: str


class Sample(NamedTuple):
    """A few rows of one chunk. The samples with the lowest pseudo-random `draw` are kept."""

    draw: int
    chunk: Chunk


class Survey(Struct, frozen=True):
    """The statistics of some consecutive rows. All but the counts cover only the rows in use.

    labels : the rows with each value of the target, or None once it cannot be classes.
    target : the tally of a target that may be numbers.
    fault : the first row that must be refused.
    partition_rows : for each partition, the number of its rows and of those in use.
    checksums : for each partition, those of each of its chunks, if any columns are watched.
    """

    given: int = 0
    used: int = 0
    without_target: int = 0
    weight: float = 0.0
    labels: Counter[Any] | None = None
    labelled: bool = False
    target: NumberTally | None = None
    tallies: Mapping[str, Tally] = {}
    samples: tuple[Sample, ...] = ()
    fault: BadRow | None = None
    partition_rows: tuple[tuple[int, int], ...] = ()
    checksums: tuple[tuple[Any, ...], ...] = ()


class Surveyor(Struct, frozen=True, dict=True):
    """Surveys the target, and the inputs in `columns`.

    It keeps a sample if `sampling`, and checksums of the `watched` columns. While it
    `expects_codes` for a missing target, one that looks like such a code may lie outside `family`.
    """

    roles: Roles
    columns: Sequence[Column]
    task: str
    sampling: bool = False
    watched: Sequence[str] = ()
    family: Family | None = None
    expects_codes: bool = False

    def survey(self, stream: Stream, place: Place, task: str = "") -> Survey:
        found: Survey = stream.run(stream, self._of_partition, self._merge, task)
        if found.fault:
            raise SnugfitError(found.fault.message.replace(_PLACE, place(found.fault.row)))
        return found

    def _of_partition(self, _: int, chunks: Iterator[Chunk]) -> Survey:
        found, sums = Survey(), []
        for chunk in chunks:
            later = self._of_chunk(chunk)
            found = self._merge(found, later) if found.given else later
            if found.fault:
                break
            if self.watched:
                sums.append(checksums(chunk, self.watched))
        return replace(found, partition_rows=((found.given, found.used),), checksums=(tuple(sums),))

    def _of_chunk(self, chunk: Chunk) -> Survey:
        asked = [0]

        def place(row: int) -> str:
            asked.append(row)
            return _PLACE

        try:
            return self._describe(chunk.count, self.roles.in_use(chunk, place))
        except SnugfitError as error:
            return Survey(fault=BadRow(asked[-1], str(error)))

    def _describe(self, given: int, used: RowsInUse) -> Survey:
        count = used.chunk.count
        if not count:
            return Survey(given, 0, used.without_target)
        labelled = isinstance(used.y, Labels)
        target = None
        if not labelled or self.task == "regression":
            y = as_numbers(used.y, self.roles.target_name, used.place)
            target = NumberTally.of(y, used.weights)
            if not (target.code_tally and self.expects_codes):
                within_family(y, self.family, self.roles.target_name, used.place)
        return Survey(
            given,
            count,
            used.without_target,
            weight=count if used.weights is None else float(used.weights.sum()),
            labels=count_labels(used.y, self.task),
            labelled=labelled,
            target=target,
            tallies={column.name: self._tally(column, used) for column in self.columns},
            samples=(_sample(used),) if self.sampling else (),
        )

    def of_matrix(self, X: Matrix, given: int, used: RowsInUse) -> Survey | None:
        """The survey of rows whose inputs are all in X, or None if any has a gap or a fault."""
        count = len(X)
        weights = np.ones(count) if used.weights is None else used.weights
        found = MemoryRows(Block(X, weights)).reduce(_sums_and_ends, scan_rows(X), _merge_columns)
        if found is None:
            return None
        survey, names = self._describe(given, used), self.roles.inputs
        tallies: dict[str, Tally] = {
            name: NumberTally(count, survey.weight, total, low, high)
            for name, total, low, high in zip(names, *found.tolist(), strict=True)
        }
        for at, (name, low, high) in enumerate(zip(names, *found[1:].tolist(), strict=True)):
            head = HEAD_ROWS if name in self._suspects else 0
            if head or low in CODE_TEXTS or high in CODE_TEXTS:
                tallies[name] = NumberTally.of(X[:, at].astype(float), used.weights, head)
        return replace(survey, tallies=tallies)

    @cached_property
    def _suspects(self) -> set[str]:
        return suspects([*self.roles.inputs, *self.roles.others])

    def _tally(self, column: Column, used: RowsInUse) -> Tally:
        values: Any = used.chunk.values[column.name]
        if column.kind in ("text", "boolean"):
            return LevelTally.of(as_labels(values), used.weights)
        weights = used.weights
        gaps = gaps_in(values, column.name, used.place, allowed=not self.roles.strict)
        if gaps is not None:
            values, weights = values[~gaps], None if weights is None else weights[~gaps]
        head = HEAD_ROWS if column.name in self._suspects else 0
        return NumberTally.of(values, weights, head)

    def _merge(self, first: Survey, later: Survey) -> Survey:
        if first.fault:
            return first
        if later.fault:
            return Survey(fault=later.fault._replace(row=first.given + later.fault.row))
        described = first if first.used else later
        if first.used and later.used:
            described = replace(
                first,
                labels=self._merge_labels(first, later),
                target=first.target and first.target + later.target,
                tallies={name: v + later.tallies[name] for name, v in first.tallies.items()},
                samples=tuple(sorted(first.samples + later.samples, key=_draw)[:SAMPLE_CHUNKS]),
            )
        return replace(
            described,
            given=first.given + later.given,
            used=first.used + later.used,
            without_target=first.without_target + later.without_target,
            weight=first.weight + later.weight,
            partition_rows=first.partition_rows + later.partition_rows,
            checksums=first.checksums + later.checksums,
        )

    def _merge_labels(self, first: Survey, later: Survey) -> Counter[Any] | None:
        if first.labels is None or later.labels is None:
            return None
        labels = first.labels + later.labels
        if len(labels) > FEW_VALUES and self.task == "auto" and not first.labelled:
            return None
        if len(labels) > MAX_DISTINCT:
            raise too_many_classes(self.roles.target_name, labels)
        return labels


def _sums_and_ends(block: Block) -> Floats | None:
    """(3, columns): their sums weighted by y, lows and highs. None if a value is unusable."""
    found = np.zeros((3, block.X.shape[1]))
    found[1], found[2] = column_ends(block.X)
    if not np.maximum.reduce(np.abs(found), None) <= LARGEST:
        return None
    found[0] = block.y @ block.X
    return found


def _merge_columns(first: Floats | None, later: Floats | None) -> Floats | None:
    if first is None or later is None:
        return None
    return np.array([first[0] + later[0], np.fmin(first[1], later[1]), np.fmax(first[2], later[2])])


def _draw(sample: Sample) -> int:
    return sample.draw


def _sample(used: RowsInUse) -> Sample:
    rows = sample_numbers(used.chunk.count, SAMPLE_ROWS)
    values = {name: compact(take(v, rows)) for name, v in used.chunk.values.items()}
    draw = 0
    for column in values.values():
        numbers = column.codes if isinstance(column, Labels) else column
        draw = zlib.crc32(np.ascontiguousarray(numbers[:8]).tobytes(), draw)
    return Sample(draw, Chunk(len(rows), values))
