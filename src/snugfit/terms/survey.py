"""One pass over a table that learns all that its encoding needs, however its rows are cut."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from snugfit.rows.arrays import as_labels, compact, scan_rows, surely_usable, take
from snugfit.rows.checksums import checksum
from snugfit.rows.source import Block, MemoryRows, sample_numbers
from snugfit.rows.streamed import Stream
from snugfit.rows.table import Chunk, Column, Labels
from snugfit.spec.arrays import Floats, Matrix
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import SnugfitError
from snugfit.terms.encoder import gaps_in
from snugfit.terms.identifiers import suspects
from snugfit.terms.roles import Roles, Used
from snugfit.terms.tallies import HEAD_ROWS, MAX_DISTINCT, LevelTally, NumberTally, Tally
from snugfit.terms.target import FEW_VALUES, Place, as_numbers, count_labels, too_many_classes

# A streamed table's sample: this many rows from each of this many chunks.
SAMPLE_ROWS, SAMPLE_CHUNKS = 256, 8
# Stands in a message for a row's place, which is unknown until the rows before it are counted.
_PLACE = "\0place\0"


class Fault(NamedTuple):
    row: int
    message: str


class Sample(NamedTuple):
    """A few rows in use. The samples of lowest `draw` are kept, so all chunks stand a chance."""

    draw: int
    chunk: Chunk


@dataclass(frozen=True)
class Survey:
    """What some consecutive rows hold. All but the counts describe only the rows in use.

    labels : the rows with each value of the target, or None once it cannot be classes.
    target : the tally of a target that may be numbers.
    fault : the first row that must be refused.
    stretches : the rows given and in use in each stretch.
    checksums : for each stretch, that of each of its chunks, if any columns are watched.
    """

    given: int = 0
    used: int = 0
    without_target: int = 0
    weight: float = 0.0
    labels: Counter[Any] | None = field(default_factory=Counter)
    labelled: bool = False
    target: NumberTally | None = None
    tallies: dict[str, Tally] = field(default_factory=dict)
    samples: tuple[Sample, ...] = ()
    fault: Fault | None = None
    stretches: tuple[tuple[int, int], ...] = ()
    checksums: tuple[tuple[int, ...], ...] = ()


@dataclass(frozen=True)
class Surveyor:
    """Surveys the target, and the inputs in `columns`.

    It keeps a sample if `sampling`, and checksums of the `watched` columns.
    """

    roles: Roles
    columns: Sequence[Column]
    task: str
    sampling: bool = False
    watched: Sequence[str] = ()

    def survey(self, stream: Stream, place: Place, task: str = "") -> Survey:
        found: Survey = stream.run(stream, self._of_stretch, self._merge, task)
        if found.fault:
            raise SnugfitError(found.fault.message.replace(_PLACE, place(found.fault.row)))
        return found

    def _of_stretch(self, _: int, chunks: Iterator[Chunk]) -> Survey:
        found, sums = Survey(), []
        for chunk in chunks:
            later = self._of_chunk(chunk)
            found = self._merge(found, later) if found.given else later
            if found.fault:
                break
            if self.watched:
                sums.append(checksum(chunk, self.watched))
        return replace(found, stretches=((found.given, found.used),), checksums=(tuple(sums),))

    def _of_chunk(self, chunk: Chunk) -> Survey:
        asked = [0]

        def place(row: int) -> str:
            asked.append(row)
            return _PLACE

        try:
            used = self.roles.in_use(chunk, place)
            weight = used.chunk.count if used.weights is None else float(used.weights.sum())
            counts = Survey(chunk.count, used.chunk.count, used.without_target, weight)
            return self._describe(used, counts) if counts.used else counts
        except SnugfitError as error:
            return Survey(fault=Fault(asked[-1], str(error)))

    def _describe(self, used: Used, counts: Survey) -> Survey:
        labelled = isinstance(used.y, Labels)
        target = None
        if not labelled or self.task == "regression":
            y = as_numbers(used.y, self.roles.target_name, used.place)
            target = NumberTally.of(y, used.weights, head=0, dated=False)
        return replace(
            counts,
            labels=count_labels(used.y, self.task),
            labelled=labelled,
            target=target,
            tallies={column.name: self._tally(column, used) for column in self.columns},
            samples=(_sample(used),) if self.sampling else (),
        )

    def of_matrix(self, X: Matrix, used: Used) -> dict[str, Tally] | None:
        """The tallies of all the inputs from one quick pass, or None if any has gaps or faults."""
        count, kept = used.chunk.count, used.rows
        weights: Any = np.ones(count) if used.weights is None else used.weights
        if kept is not None:
            weights = np.bincount(kept, weights, len(X))
        totals = MemoryRows(Block(X, weights)).reduce(_column_sums, scan_rows(X))
        if not surely_usable(totals):
            return None
        weight = float(weights.sum())
        first = slice(HEAD_ROWS) if kept is None else kept[:HEAD_ROWS]
        none = np.empty(0)
        return {
            name: NumberTally(
                count, weight, total, X[first, at] if name in self._suspects else none
            )
            for at, (name, total) in enumerate(zip(self.roles.inputs, totals.tolist(), strict=True))
        }

    @cached_property
    def _suspects(self) -> set[str]:
        return suspects([*self.roles.inputs, *self.roles.others])

    def _tally(self, column: Column, used: Used) -> Tally:
        values: Any = used.chunk.values[column.name]
        if column.kind in ("text", "boolean"):
            return LevelTally.of(as_labels(values), used.weights)
        weights = used.weights
        gaps = gaps_in(values, column.name, used.place, allowed=not self.roles.strict)
        if gaps is not None:
            values, weights = values[~gaps], None if weights is None else weights[~gaps]
        head = HEAD_ROWS if column.name in self._suspects else 0
        return NumberTally.of(values, weights, head, dated=column.kind == "date")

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
            stretches=first.stretches + later.stretches,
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


def _column_sums(block: Block) -> Floats:
    with np.errstate(all="ignore"):
        return block.y @ block.X


def _draw(sample: Sample) -> int:
    return sample.draw


def _sample(used: Used) -> Sample:
    rows = sample_numbers(used.chunk.count, SAMPLE_ROWS)
    values = {name: compact(take(v, rows)) for name, v in used.chunk.values.items()}
    draw = 0
    for column in values.values():
        numbers = column.codes if isinstance(column, Labels) else column
        draw = zlib.crc32(np.ascontiguousarray(numbers[:8]).tobytes(), draw)
    return Sample(draw, Chunk(len(rows), values))
