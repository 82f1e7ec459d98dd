"""Lay one of the user's columns along an axis, reading it back from the encoded inputs."""

from dataclasses import dataclass, replace

import numpy as np

from snugfit.columns.encoding import Encoding
from snugfit.columns.sources import Source
from snugfit.pictures.scenes.records import Axis, Positions
from snugfit.pictures.scenes.scales import log_padded, padded
from snugfit.rows.source import scramble
from snugfit.spec.arrays import Floats, Ints, Matrix, dense, is_sparse

# A category shows its commonest levels, up to this many.
MOST_LEVELS = 12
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
    """

    source: Source
    axis: Axis
    inputs: Ints
    grid: Floats
    settings: Floats

    @property
    def discrete(self) -> bool:
        return self.axis.scale == "names"

    def values(self, X: Matrix) -> Floats:
        """Where each row lies along the grid: NaN at a gap, or at a level that is not shown."""
        made = _dense(X, self.inputs)
        if not self.discrete:
            return np.where(made[:, 1:].any(axis=1), np.nan, made[:, 0])
        matches = np.array([(made == setting).all(axis=1) for setting in self.settings])
        return np.where(matches.any(axis=0), matches.argmax(axis=0), np.nan)

    def positions(self, values: Floats) -> Positions:
        return _dates(self.source, values) if self.axis.scale == "date" else values

    def widened(self) -> "ColumnGrid":
        """The grid of a numeric column, stretched evenly to both edges of its axis."""
        space = np.geomspace if self.axis.scale == "log" else np.linspace
        ends = (log_padded if self.axis.scale == "log" else padded)(self.grid, MARGIN)
        settings = self.settings.copy()
        settings[:, 0] = space(*ends, len(self.grid))
        return replace(self, grid=settings[:, 0], settings=settings)


def _dates(source: Source, values: Floats) -> Positions:
    return np.round(1000 * (source.origin + source.unit * values)).astype("datetime64[ms]")


def _levels(source: Source, inputs: Ints) -> ColumnGrid:
    commonest = np.argsort([-level.share for level in source.levels], kind="stable")
    shown = np.sort(commonest[:MOST_LEVELS])
    settings = 1.0 * (source.input_of[shown, None] == np.arange(len(inputs)))
    names, label = [source.levels[at].label for at in shown], source.column.name
    if source.gap_label is not None:
        names, settings = [*names, source.gap_label], np.vstack([settings, source.odd_rows[1]])
    if len(shown) < len(source.levels):
        label += f" ({len(shown)} commonest of {len(source.levels):,} levels)"
    return _named(source, inputs, label, names, settings)


def _named(
    source: Source, inputs: Ints, label: str, names: list[str], settings: Floats
) -> ColumnGrid:
    grid = np.arange(len(names), dtype=float)
    axis = Axis(
        label, "names", (-0.6, len(names) - 0.4), dict(zip(grid.tolist(), names, strict=True))
    )
    return ColumnGrid(source, axis, inputs, grid, settings)


def grid_of(
    encoding: Encoding, column: int, rows: list[Matrix], steps: int, flag: bool
) -> ColumnGrid:
    """A grid over the column's range in these rows. With `flag`, a 0/1 column is a category."""
    source, inputs = encoding.used[column], np.flatnonzero(encoding.column_of == column)
    if source.levels:
        return _levels(source, inputs)
    values = np.concatenate([_dense(X, inputs[:1])[:, 0] for X in rows])
    name, kind = source.column.name, source.column.kind
    low, middle, high = np.quantile(values, [0, 0.5, 1])
    others = np.zeros(len(inputs) - 1)
    if flag and kind == "number" and low == 0 and np.isin(values, (0, 1)).all():
        return _named(source, inputs, name, ["0", "1"], np.array([[0, *others], [1, *others]]))
    axis, grid = Axis(name, limits=padded(values, MARGIN)), np.linspace(low, high, steps)
    if kind == "date":
        axis = Axis(name, "date", tuple(_dates(source, np.array(axis.limits))))
    elif kind == "time":
        axis = Axis(f"{name} ({source.inputs[0].scale})", limits=axis.limits)
    elif low > 0 and middle - low < CROWDED * (high - low) and high > 30 * low:
        axis, grid = Axis(name, "log", log_padded(values, MARGIN)), np.geomspace(low, high, steps)
    elif high - low < 10 and not (values % 1).any():
        axis = Axis(name, "whole", axis.limits)
    return ColumnGrid(
        source, axis, inputs, grid, np.column_stack([grid, np.tile(others, (steps, 1))])
    )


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
