"""Lay one of the user's columns along an axis, reading it back from the encoded inputs."""

from dataclasses import dataclass, replace

import numpy as np

from snugfit.columns.encoding import Encoding
from snugfit.columns.sources import Source
from snugfit.diagnosis.grids import dates_of, level_indices, level_inputs
from snugfit.pictures.scenes.levels import shown_levels
from snugfit.pictures.scenes.records import Axis, Positions
from snugfit.pictures.scenes.scales import log_padded, padded
from snugfit.rows.source import scramble
from snugfit.spec.arrays import Floats, Ints, Matrix, dense, is_sparse

# A positive column goes on a log scale if half its rows lie in this share of its range.
CROWDED = 0.04
# The share of a column's range that its axis adds at each end.
MARGIN = 0.04


def jitter(count: int) -> Floats:
    """Repeatable offsets between −1 and 1, which spread points that would coincide."""
    return scramble(np.arange(count)) % 2001 / 1000 - 1


def _dense(X: Matrix, inputs: Ints) -> Floats:
    return np.asarray(dense(X[:, inputs]), dtype=float)


@dataclass(frozen=True, eq=False)
class ColumnGrid:
    """The values of one column at which a model is evaluated to draw it.

    inputs : which of the encoded inputs are made of the column.
    grid : (steps,), ascending. A category's are 0, 1, 2 and so on.
    settings : (steps, len(inputs)), those inputs at each step.
    levels : a category's level at each step.
    """

    source: Source
    axis: Axis
    inputs: Ints
    grid: Floats
    settings: Floats
    levels: Ints | None = None

    @property
    def discrete(self) -> bool:
        return self.axis.scale == "names"

    def values(self, X: Matrix) -> Floats:
        """Where each row lies along the grid: NaN at a gap, or at a level that is not shown."""
        made = _dense(X, self.inputs)
        if self.levels is None:
            return np.where(made[:, 1:].any(axis=1), np.nan, made[:, 0])
        places = np.full(len(self.source.levels) + 2, np.nan)  # The last two are UNSEEN and GAP.
        places[self.levels] = self.grid
        return places[level_indices(self.source, made)]

    def positions(self, values: Floats) -> Positions:
        return dates_of(self.source, values) if self.axis.scale == "date" else values

    def widened(self) -> "ColumnGrid":
        """The grid of a numeric column, stretched evenly to both edges of its axis."""
        space = np.geomspace if self.axis.scale == "log" else np.linspace
        ends = (log_padded if self.axis.scale == "log" else padded)(self.grid, MARGIN)
        settings = self.settings.copy()
        settings[:, 0] = space(*ends, len(self.grid))
        return replace(self, grid=settings[:, 0], settings=settings)


def number_axis(source: Source, values: Floats) -> Axis:
    """An axis that suits these values of a number, a date or a time."""
    name, kind = source.column.name, source.column.kind
    low, middle, high = np.quantile(values, [0, 0.5, 1])
    limits = padded(values, MARGIN)
    if kind == "date":
        return Axis(name, "date", tuple(dates_of(source, np.array(limits))))
    if kind == "time":
        return Axis(f"{name} ({source.inputs[0].scale})", limits=limits)
    if low > 0 and middle - low < CROWDED * (high - low) and high > 30 * low:
        return Axis(name, "log", log_padded(values, MARGIN))
    return Axis(name, "whole" if high - low < 10 and not (values % 1).any() else "linear", limits)


def level_grid(encoding: Encoding, column: int, effects: Floats | None) -> ColumnGrid:
    """`effects` is (outputs, levels), the gaps first if there are any. It orders the levels."""
    source, inputs = encoding.used[column], np.flatnonzero(encoding.column_of == column)
    gaps = [] if source.gap_label is None else [source.gap_label]
    labels = [*gaps, *(level.label for level in source.levels)]
    effects = np.zeros((1, len(labels))) if effects is None else effects
    axis, shown = shown_levels(source.column.name, labels, effects, 0 if gaps else None)
    levels, grid = shown - len(gaps), np.arange(len(shown), dtype=float)
    return ColumnGrid(source, axis, inputs, grid, level_inputs(source, levels), levels)


def number_grid(
    encoding: Encoding, column: int, rows: list[Matrix], steps: int, few: int
) -> ColumnGrid:
    """A grid over the column's range in these rows or, if it has only a `few` values, at those."""
    source, inputs = encoding.used[column], np.flatnonzero(encoding.column_of == column)
    values = np.concatenate([_dense(X, inputs[:1])[:, 0] for X in rows])
    if len(inputs) > 1:
        present = np.concatenate([_dense(X, inputs[1:])[:, 0] == 0 for X in rows])
        values = values[present] if present.any() else values
    axis, grid = number_axis(source, values), np.unique(values)
    if few and source.column.kind == "number" and grid.tolist() == [0, 1]:
        axis = Axis(axis.label, "names", (-0.6, 1.6), {0.0: "0", 1.0: "1"})
    elif not 1 < len(grid) <= few:
        grid = (np.geomspace if axis.scale == "log" else np.linspace)(grid[0], grid[-1], steps)
    settings = np.column_stack([grid, np.zeros((len(grid), len(inputs) - 1))])
    return ColumnGrid(source, axis, inputs, grid, settings)


def with_inputs(background: Matrix, inputs: Ints, settings: Floats) -> Matrix:
    """Every background row at each of the settings in turn: (settings × rows, width)."""
    count, width = background.shape
    rows = background[np.tile(np.arange(count), len(settings))]
    values = np.repeat(settings, count, axis=0)
    if not is_sparse(rows):
        rows = rows.astype(float, copy=False)
        rows[:, inputs] = values
        return rows
    from scipy import sparse

    places = (np.ones(len(inputs)), (np.arange(len(inputs)), inputs))
    scatter = sparse.csr_array(places, shape=(len(inputs), width))
    return rows + sparse.csr_array(values - _dense(rows, inputs)) @ scatter
