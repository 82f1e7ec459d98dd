"""Decide what each column offers to a sum of shapes: a curve, levels, or a date's cycles."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from snugfit.columns.encoding import Encoding
from snugfit.columns.planning import DAY
from snugfit.columns.sources import Source
from snugfit.columns.tallies import MAX_DISTINCT
from snugfit.rows.reading import find_name
from snugfit.rows.source import Block, Rows, block_rows
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import SnugfitError, listed
from snugfit.spec.shapes import Cycle, Shape, Shapes
from snugfit.terms.ranges import is_rounding
from snugfit.terms.shapes.axis import Axis
from snugfit.terms.shapes.knots import place_knots
from snugfit.terms.shapes.predictor import MAX_DENSE_LEVELS, Predictor
from snugfit.terms.shapes.table import corners, spread

# The numeric columns share this many knots. Each gets one for every few rows, within these limits.
SHARED_KNOTS, ROWS_PER_KNOT, KNOTS = 1_200, 10, (32, 256)
# The categories whose levels are dense terms have at most this many between them.
SHARED_DENSE_LEVELS = 600
YEAR = 365.2425
# A cycle can be told from the trend once the dates span this many of its periods.
MIN_PERIODS = 1.5
# 1 January 1970 was a Thursday, and weekdays count from Monday.
FIRST_WEEKDAY = 3


def find_predictors(
    encoding: Encoding, rows: Rows, sample: Block, ends: Floats, shapes: Shapes
) -> list[Predictor]:
    """A predictor for each column that varies, and more for a date.

    sample : some of `rows`, weighted to stand for them all.
    ends : (2, inputs), the range of each input over all the rows.
    """
    asked = {column_index(name, encoding): shape for name, shape in shapes.by_column}
    numbers = sum(not source.levels for source in encoding.used)
    most = int(np.clip(min(SHARED_KNOTS / max(numbers, 1), rows.count / ROWS_PER_KNOT), *KNOTS))
    # Just a few knots beyond the fine grid would cost a second eigendecomposition, and add little.
    most = most if most >= 2 * KNOTS[0] else KNOTS[0]
    found = []
    for column, (source, first) in enumerate(
        zip(encoding.used, encoding.first_inputs, strict=True)
    ):
        plain = source.column.kind == "number"
        shape = asked.get(column, shapes.numbers if plain else None)
        for axis in _axes(source, first, shape, rows, ends[:, first]):
            if axis.part == "weekday" and _is_monthly(axis, sample):
                continue
            predictor = _measured(column, axis, sample, ends[:, first], most)
            if predictor.mass.max() < 1 - 1e-12:
                found.append(replace(predictor, asked=shape))
    return _with_many_levels_marked(found)


def _is_monthly(axis: Axis, sample: Block) -> bool:
    """Return whether dates are a month or more apart, so that their weekday means nothing."""
    return bool(np.diff(np.unique(sample.X[:, axis.input])).min(initial=np.inf) >= 27)


def _with_many_levels_marked(predictors: list[Predictor]) -> list[Predictor]:
    """Mark the categories too large for dense terms. The smallest share a budget of levels."""
    sizes = np.array([each.axis.cells * each.axis.discrete for each in predictors], int)
    totals = np.array([sizes[sizes <= size].sum() for size in sizes], int)
    many = (sizes > MAX_DENSE_LEVELS) | ((totals > SHARED_DENSE_LEVELS) & (sizes > 2))
    return [replace(p, has_many_levels=m) for p, m in zip(predictors, many.tolist(), strict=True)]


def column_index(name: str, encoding: Encoding) -> int:
    try:
        return encoding.columns.index(find_name(name, encoding.columns))
    except SnugfitError as error:
        raise SnugfitError(f"Shapes are made of the model's input columns. {error}") from None


def named_predictors(
    names: Sequence[str], encoding: Encoding, predictors: Sequence[Predictor]
) -> list[Predictor]:
    """The predictors of one interaction. A date's own name stands for its trend."""
    by_name = {predictor.axis.name(encoding): predictor for predictor in predictors}
    found = []
    for name in names:
        name = name if name in by_name else encoding.columns[column_index(name, encoding)]
        if name not in by_name:
            raise SnugfitError(
                f"{name} is the same in every row, so it cannot take part in the interaction of "
                f"{listed(names)}. Leave that out."
            )
        found.append(by_name[name])
    return found


def _axes(
    source: Source, first: int, shape: Shape | None, rows: Rows, ends: Floats
) -> Iterator[Axis]:
    """Yield a column's axes: one, and for a date its cycles too. Curves have no knots yet."""
    name, unset = source.column.name, np.empty(0)
    if source.levels:
        if shape not in (None, "levels"):
            raise SnugfitError(
                f"{name} holds categories, which have no order, so it cannot be a "
                f"{shape if isinstance(shape, str) else 'cycle'}. Use 'levels', or give numbers."
            )
        lowest = 0 if source.gap_label is None else -1
        yield Axis(first, np.arange(lowest, len(source.levels), dtype=float), discrete=True)
        return
    axis = Axis(first, unset, gap=None if source.gap_label is None else first + 1)
    if shape == "levels":
        yield replace(axis, knots=_distinct(rows, axis, name), discrete=True)
    elif isinstance(shape, Cycle):
        yield replace(axis, period=float(shape.period))
    elif shape is None and source.column.kind == "time":
        yield replace(axis, period=24.0)
    else:
        yield axis
    if shape is None and source.column.kind == "date":
        days, span = source.origin / DAY, ends[1] - ends[0]
        if span >= MIN_PERIODS * YEAR:
            yield replace(axis, period=YEAR, phase=days % YEAR, part="season")
        if span >= MIN_PERIODS * 7:
            week = replace(axis, knots=np.arange(7.0), discrete=True, period=7.0, part="weekday")
            yield replace(week, phase=(days + FIRST_WEEKDAY) % 7)
        if span >= MIN_PERIODS:
            yield replace(axis, period=24.0, scale=24.0, part="hour")


def _distinct(rows: Rows, axis: Axis, name: str) -> Floats:
    def of_block(block: Block) -> Floats:
        return np.unique(_present(axis, block)[0])

    def merge(left: Floats, right: Floats) -> Floats:
        return np.union1d(left, right)[: MAX_DISTINCT + 1]

    values = rows.reduce(of_block, block_rows(rows.width), merge)
    if len(values) > MAX_DISTINCT:
        raise SnugfitError(
            f"{name} has over {MAX_DISTINCT:,} different values, the limit for 'levels'. "
            "Use 'curve', or group its values."
        )
    return values


def _present(axis: Axis, block: Block) -> tuple[Floats, Floats]:
    """The values that are not gaps, and their weights."""
    present = slice(None) if axis.gap is None else block.X[:, axis.gap] == 0
    return axis.values(block.X)[present], block.counts[present]


def _measured(column: int, axis: Axis, sample: Block, ends: Floats, most: int) -> Predictor:
    """Place an axis's knots, and measure the share of the rows' weight at each."""
    coordinates: Floats = np.empty(0)
    if not axis.discrete:
        values, weights = _present(axis, sample)
        if axis.period is not None:
            # Dates are in days, so a whole hour comes back from them a little off.
            values, ends = values.round(6) if axis.part else values, np.array([0, axis.period])
        elif is_rounding((ends[1] - ends[0]) / 2, ends[0]):
            values, ends = np.full_like(values, ends[0]), ends[:1]
        knots, coordinates = place_knots(values, weights, ends, most)
        if axis.period is not None:
            coordinates = knots / axis.period
        axis = replace(axis, knots=knots)
    mass = spread(corners([axis], [axis.positions(sample.X)]), sample.counts, axis.cells)
    if axis.part and mass[: len(axis.knots)].max() > (1 - 1e-6) * mass[: len(axis.knots)].sum():
        mass = np.eye(1, axis.cells)[0]  # Its gaps alone vary, and the trend has those.
    return Predictor(column, axis, mass / mass.sum(), coordinates)
