"""Find "wild" input cells: outliers so extreme that they flatten their column's effect."""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np

from snugfit.columns.dataset import Dataset
from snugfit.columns.missing_codes import CODE_TEXTS, Codes, CodeTally, find_codes, notes_on_codes
from snugfit.columns.sources import Source
from snugfit.rows.source import SAMPLE_ROWS, Block, MemoryRows, block_rows, sample_numbers
from snugfit.spec.arrays import Floats, Ints, dense, is_sparse
from snugfit.spec.errors import Note, listed
from snugfit.spec.words import counted

MIN_ROWS = 12
# At most this share of a column's rows can be wild, or else one row.
MAX_SHARE = 0.03
# A wild cell lies beyond the rest by this many times their range, and by more in a long tail.
FAR, FAR_IN_A_TAIL = 4, 30
# Columns are first screened on this many rows, with this share trimmed from each end.
SCREENED_ROWS, TRIMMED_SHARE = 64, 0.1
# The rest of the column must take this many values, or it may be a few doses or counts.
MIN_VALUES = 6
MAX_EXAMINED, MAX_NAMED = 50, 4


class WildCells(NamedTuple):
    """An input's wild `values`, their rows' `numbers`, and the range of its other values."""

    at: int
    numbers: Ints
    values: Floats
    low: float
    high: float


def find_wild_cells(data: Dataset, ends: Floats) -> list[WildCells]:
    """Find each input's wild cells. `ends` is (2, inputs), the range over all the rows.

    Only the columns that fail a screening on a few rows are read in full.
    """
    rows = data.rows
    if rows.count < MIN_ROWS or (isinstance(rows, MemoryRows) and is_sparse(rows.block.X)):
        return []
    some = np.sort(dense(rows.pick(sample_numbers(rows.count, SCREENED_ROWS)).X), axis=0)
    cut = max(int(TRIMMED_SHARE * len(some)), 1)
    low, high = some[cut].astype(float), some[-1 - cut].astype(float)
    beyond = np.maximum(low - ends[0], ends[1] - high) / np.where(high > low, high - low, np.inf)
    if not len(far := np.flatnonzero(beyond > FAR)):
        return []
    far = far[np.argsort(-beyond[far], kind="stable")[:MAX_EXAMINED]]
    suspects: list[int] = [at for at in np.sort(far).tolist() if not _source(data, at).levels]
    if not suspects:
        return []
    sample = dense(rows.pick(sample_numbers(rows.count, SAMPLE_ROWS)).X[:, suspects])
    found = []
    for at, values in zip(suspects, sample.T, strict=True):
        # A sample is likely to have missed the wild cells, but the range has not.
        missed = ends[:, at] if rows.count > SAMPLE_ROWS else np.empty(0)
        ordered = np.sort(np.append(values.astype(float), missed))
        if bounds := _tame_bounds(ordered):
            found.append((at, *bounds))
    return _gather(data, found) if found else []


def _source(data: Dataset, at: int) -> Source:
    return data.encoding.used[data.encoding.column_of[at]]


def _tame_bounds(ordered: Floats) -> tuple[float, float] | None:
    """Return a low and a high cut-off in the gaps that isolate a few sorted values, or None."""
    most = max(int(MAX_SHARE * len(ordered)), 1)
    core = ordered[most:-most]
    if np.count_nonzero(np.diff(core)) + 1 < MIN_VALUES:
        return None

    def bound(values: Floats, mean: float) -> float:
        """Return the upper cut-off, or infinity if there is none."""
        last, following, low = values[-1 - most : -1], values[-most:], values[most]
        tail = (last - mean) / max(mean - low, 1e-300)
        factor = np.clip(2 * tail, FAR, FAR_IN_A_TAIL)
        gaps = np.flatnonzero(following - last > factor * (last - low))
        return float(last[gaps[0]] + following[gaps[0]]) / 2 if len(gaps) else np.inf

    mean = float(core.mean())
    bounds = -bound(-ordered[::-1], -mean), bound(ordered, mean)
    return bounds if np.isfinite(bounds).any() else None


def _gather(data: Dataset, bounded: list[tuple[int, float, float]]) -> list[WildCells]:
    """Read every row for the cells beyond the bounds, and check that they are still set apart."""

    def of_block(block: Block) -> list[WildCells]:
        found = []
        for at, low, high in bounded:
            values = dense(block.X[:, [at]])[:, 0].astype(float)
            wild = (values < low) | (values > high)
            rest = values[~wild]
            ends = rest.min(initial=np.inf), rest.max(initial=-np.inf)
            found.append(WildCells(at, block.numbers[wild], values[wild], *ends))
        return found

    def merge(first: list[WildCells], later: list[WildCells]) -> list[WildCells]:
        return [
            WildCells(
                one.at,
                np.append(one.numbers, other.numbers),
                np.append(one.values, other.values),
                min(one.low, other.low),
                max(one.high, other.high),
            )
            for one, other in zip(first, later, strict=True)
        ]

    return [
        cells
        for cells in data.rows.reduce(of_block, 8 * block_rows(data.rows.width), merge)
        if np.maximum(cells.low - cells.values, cells.values - cells.high).min()
        > FAR / 2 * (cells.high - cells.low)
    ]


def notes_on_cells(data: Dataset, ends: Floats) -> list[Note]:
    """Name the wild cells of the inputs, and any codes for missing values in an array's."""
    if (table := data.indexed) and table.ends is not None:
        data, ends = table, table.ends
    codes = _codes_in_array(data, ends) if not data.uses else {}
    wild = [
        cells for cells in find_wild_cells(data, ends) if data.encoding.names[cells.at] not in codes
    ]
    notes = [_note(data, cells) for cells in wild[:MAX_NAMED]]
    if others := [data.encoding.names[cells.at] for cells in wild[MAX_NAMED:]]:
        notes.append(Note(f"There are wild values in {listed(others)} too.", doubt=True))
    return [*notes_on_codes(codes, taken=False), *notes]


def _codes_in_array(data: Dataset, ends: Floats) -> Codes:
    coded = (
        at for at, pair in enumerate(ends.T.tolist()) if not CODE_TEXTS.keys().isdisjoint(pair)
    )
    if not (suspects := list(islice(coded, MAX_EXAMINED))):
        return {}
    suspected = data.rows.reduce(
        lambda block: [CodeTally.of(v, block.weights) for v in dense(block.X[:, suspects]).T],
        8 * block_rows(data.rows.width),
        lambda first, later: list(map(CodeTally.merged, first, later)),
    )
    names = [data.encoding.names[at] for at in suspects]
    return find_codes(dict(zip(names, suspected, strict=True)), data.not_missing)


def _note(data: Dataset, cells: WildCells) -> Note:
    source, count = _source(data, cells.at), len(cells.values)
    shown = _formatter(source)
    named = [
        f"{shown(value)} in {data.place(int(number))}"
        for number, value in zip(cells.numbers[:MAX_NAMED], cells.values, strict=False)
    ]
    more = [f"{count - MAX_NAMED:,} more"] * (count > MAX_NAMED)
    text = (
        f"{source.column.name} has {counted(count, 'wild value')}: {listed([*named, *more])}. "
        f"The others lie from {shown(cells.low)} to {shown(cells.high)}. Such a value can flatten "
        "the column's effect, so check for a mistake."
    )
    return Note(text, doubt=True)


def _formatter(source: Source) -> Callable[[float], str]:
    if source.column.kind != "date":
        return lambda value: f"{value:.6g}"
    return lambda days: str(
        np.datetime64(int(source.origin + days * source.unit), "s").astype("datetime64[D]")
    )
