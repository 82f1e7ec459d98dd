"""Turn a chunk's columns into rows of inputs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from snugfit.columns.checks import Place
from snugfit.columns.sources import Source, canonical_key, level_key, level_label
from snugfit.rows.arrays import as_labels, spread
from snugfit.rows.scanning import fault_of, surely_usable, unusable
from snugfit.rows.table import Chunk, Labels, Values
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import Note, SnugfitError, listed
from snugfit.spec.words import counted

# Inputs are made this many at a time (4 MB), however many levels the categories have.
BLOCK_VALUES = 2**19
# The codes of rows with no known level. They index `Source.fallback_rows` from its end.
UNSEEN, GAP = -2, -1
EXAMPLES = 5
# Up to this many levels, one comparison for each level is faster than indexed assignment.
FEW_LEVELS = 16


@dataclass
class UnseenCounts:
    """Counts, by column, the gaps and levels in new rows that the training rows did not have."""

    gaps: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)
    examples: dict[str, dict[str, None]] = field(default_factory=dict)

    def meet_levels(self, name: str, labels: Labels, unseen: Any) -> None:
        self.unseen[name] += int(unseen.sum())
        examples = self.examples.setdefault(name, {})
        for code in np.unique(labels.codes[unseen])[:EXAMPLES]:
            if len(examples) < EXAMPLES:
                examples[repr(level_label(labels.levels[code]))] = None

    def notes(self, sources: Sequence[Source]) -> list[Note]:
        notes = []
        for source in sources if self.gaps or self.unseen else ():
            name = source.column.name
            if self.unseen[name]:
                stand_in = "one of the pooled rare levels" if source.pooled else "the average level"
                examples = listed(self.examples[name])
                text = (
                    f"In {counted(self.unseen[name], 'row')}, {name} has a level unseen in "
                    f"training, such as {examples}. Each was taken as {stand_in}."
                )
                notes.append(Note(text, doubt=True))
            if self.gaps[name]:
                text = (
                    f"{name} is missing in {counted(self.gaps[name], 'row')}, which it never was "
                    "in training. The gaps were filled with its training average."
                )
                notes.append(Note(text, doubt=True))
        return notes


def gaps_in(numbers: Floats, name: str, place: Place, allowed: bool = True) -> Any:
    """Return a mask of the missing numbers, or None if there are none. Refuse any infinite one."""
    if surely_usable(numbers):
        return None
    gaps = np.isnan(numbers)
    faults = unusable(numbers) & ~gaps if allowed else unusable(numbers)
    if faults.any():
        row = int(faults.argmax())
        raise SnugfitError(f"In {place(row)}, column {name} is {fault_of(numbers[row])}.")
    return gaps if gaps.any() else None


class Encoder:
    """Encodes one chunk. Each column is checked once, however many blocks are then written."""

    def __init__(
        self, sources: Sequence[Source], chunk: Chunk, place: Place, unseen_counts: UnseenCounts
    ) -> None:
        self.sources, self.count = sources, chunk.count
        self.width = sum(source.width for source in sources)
        self.columns = [
            (_look_up if source.levels else _measure)(
                source, chunk.values[source.column.name], place, unseen_counts
            )
            for source in sources
        ]

    def write(self, out: Floats, first: int = 0) -> Floats:
        """Fill `out` with the inputs of the rows from `first` on."""
        rows, start = slice(first, first + len(out)), 0
        for source, columns in zip(self.sources, self.columns, strict=True):
            if source.levels and not source.indexed:
                indicate(source, columns[0][rows], out[:, start : start + source.width])
            else:
                for at, column in enumerate(columns, start):
                    out[:, at] = column[rows]
            start += source.width
        return out

    def blocks(self) -> Iterator[Floats]:
        size = max(BLOCK_VALUES // self.width, 1)
        for first in range(0, self.count, size):
            yield self.write(
                np.empty((min(size, self.count - first), self.width), order="F"), first
            )


def write_all(pieces: Sequence[Encoder | Floats], width: int) -> Floats:
    """The inputs of consecutive chunks, in one matrix."""
    counts = [piece.count if isinstance(piece, Encoder) else len(piece) for piece in pieces]
    out, first = np.empty((sum(counts), width), order="F"), 0
    for piece, count in zip(pieces, counts, strict=True):
        if isinstance(piece, Encoder):
            piece.write(out[first : first + count])
        else:
            out[first : first + count] = piece
        first += count
    return out


def _measure(source: Source, values: Any, place: Place, unseen_counts: UnseenCounts) -> list[Any]:
    """Return a numeric column's input with gaps filled, and its missing indicator if it has one."""
    gaps = gaps_in(values, source.column.name, place, allowed=source.fill is not None)
    if source.origin or source.unit != 1:
        values = (values - source.origin) / source.unit
    if gaps is not None:
        values = np.where(gaps, source.fill or 0.0, values)
        if source.gap_label is None:
            unseen_counts.gaps[source.column.name] += int(gaps.sum())
    if source.gap_label is None:
        return [values]
    return [values, np.zeros(len(values), bool) if gaps is None else gaps]


def _look_up(
    source: Source, values: Values, place: Place, unseen_counts: UnseenCounts
) -> list[Any]:
    """Each row's index into a category's levels, or `UNSEEN` or `GAP`."""
    labels, level_of = as_labels(values), source.level_of
    found = [_level_index(key, level_of) for key in map(level_key, labels.levels)]
    codes = spread(labels, np.array(found, np.intp), GAP)
    if len(codes) and codes.min() < 0:
        if (unseen := codes == UNSEEN).any():
            unseen_counts.meet_levels(source.column.name, labels, unseen)
        if source.gap_label is None and (gaps := int((codes == GAP).sum())):
            unseen_counts.gaps[source.column.name] += gaps
    return [codes]


def _level_index(spelling: str, level_of: dict[str, int]) -> int:
    if spelling in level_of:
        return level_of[spelling]
    return level_of.get(canonical_key(spelling), UNSEEN) if spelling else GAP


def indicate(source: Source, codes: Ints, out: Floats) -> None:
    """Write a category's indicators for these indices of its levels."""
    if len(source.levels) <= FEW_LEVELS:
        for level, at in enumerate(source.input_of.tolist()):
            if at >= 0:
                out[:, at] = codes == level
        if source.gap_label is not None:
            out[:, -1] = 0
    else:
        out[:] = 0
        inputs = source.input_of[codes]
        rows = np.flatnonzero(inputs >= 0)
        out[rows, inputs[rows]] = 1
    if codes.min(initial=0) < 0:
        odd = np.flatnonzero(codes < 0)
        out[odd] = source.fallback_rows[codes[odd]]
