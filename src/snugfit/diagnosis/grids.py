"""The values at which a shape is shown: knots or levels, as the user knows them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugfit.columns.encoder import GAP, UNSEEN
from snugfit.columns.encoding import Encoding
from snugfit.columns.sources import Source
from snugfit.model.explanation import Shape
from snugfit.spec.arrays import Floats, Ints, Matrix, dense
from snugfit.terms.shapes.axis import Axis

# A polynomial is shown at this many values of a column: alone, in a pair, in a triple, and beyond.
STEPS = 60, 20, 8, 3


def dates_of(source: Source, values: Floats) -> NDArray[Any]:
    """A date column's inputs as dates again."""
    return np.round(1000 * (source.origin + source.unit * values)).astype("datetime64[ms]")


def level_indices(source: Source, made: Floats) -> Ints:
    """Each row's level from a category's inputs, (rows, its width): an index, GAP or UNSEEN."""
    if source.indexed:
        return made[:, 0].astype(np.intp)
    indicated = source.input_of >= 0
    of_input = np.append(np.flatnonzero(indicated), GAP)
    baseline = UNSEEN if indicated.all() else int(indicated.argmin())
    others = np.where(made.any(axis=1), UNSEEN, baseline)
    return np.where((made == 1).any(axis=1), of_input[made.argmax(axis=1)], others)


def level_inputs(source: Source, levels: Ints) -> Floats:
    """(levels, the category's width): the inverse of `level_indices`, for levels and GAP."""
    if source.indexed:
        return levels[:, None].astype(float)
    ones = np.append(source.input_of, source.width - 1)[levels]
    return 1.0 * (ones[:, None] == np.arange(source.width))


@dataclass(frozen=True, eq=False)
class Grid:
    """One axis of a shape, with the labels and the input values of its cells.

    A category's knots are the indices of its levels, whether or not its inputs are indicators.
    """

    encoding: Encoding
    axis: Axis

    @property
    def name(self) -> str:
        return self.axis.name(self.encoding)

    @property
    def source(self) -> Source:
        return self.encoding.used[self.encoding.column_of[self.axis.input]]

    @property
    def inputs(self) -> Ints:
        """The positions of all the inputs that are made of this column."""
        return self.axis.input + np.arange(self.source.width)

    @property
    def is_date(self) -> bool:
        """Whether the knots are dates, as opposed to places in a date's cycle."""
        return self.source.column.kind == "date" and self.axis.period is None

    @property
    def is_named(self) -> bool:
        """Whether the cells are labelled by words, not numbers."""
        return bool(self.source.levels) or self.axis.part == "weekday"

    @property
    def values(self) -> NDArray[Any]:
        """(cells,): labels, dates or numbers. The last two have NaT or NaN in the cell for gaps."""
        source, knots, gaps = self.source, self.axis.knots, self.axis.gap is not None
        if source.levels:
            labels = [*(level.label for level in source.levels), source.gap_label or ""]
            return np.array(labels)[knots.astype(np.intp)]
        if self.is_named:
            return np.array(self.axis.labels(self.encoding))
        if self.is_date:
            return np.append(dates_of(source, knots), np.full(int(gaps), "NaT", "datetime64[ms]"))
        return np.append(knots, [np.nan] * gaps)

    def positions(self, X: Matrix) -> Floats:
        """Where each row lies among the cells, as `Axis.positions` gives it."""
        if not self.source.levels:
            return self.axis.positions(X)
        return self.axis.locate(1.0 * level_indices(self.source, dense(X[:, self.inputs])))

    def settings(self) -> Floats:
        """(cells, inputs): the column's inputs at each cell. It must not be a cycle."""
        source, knots = self.source, self.axis.knots
        if source.levels:
            return level_inputs(source, knots.astype(np.intp))
        if self.axis.gap is None:
            return knots[:, None]
        return np.vstack([np.column_stack([knots, 0 * knots]), [source.fill or 0.0, 1]])


def grids_of(shape: Shape, encoding: Encoding, X: Matrix, ranges: Floats | None) -> list[Grid]:
    """A table's own axes, or else values across the range of each column in these rows."""
    for piece in shape.pieces:
        if piece.axes:
            return [Grid(encoding, axis) for axis in piece.axes]
    steps = STEPS[min(len(shape.sides), len(STEPS)) - 1]
    return [Grid(encoding, _axis(side.column, encoding, X, ranges, steps)) for side in shape.sides]


def _axis(column: int, encoding: Encoding, X: Matrix, ranges: Floats | None, steps: int) -> Axis:
    source, first = encoding.used[column], encoding.first_inputs[column]
    gaps = source.gap_label is not None
    if source.levels:
        return Axis(first, np.arange(-gaps, len(source.levels), dtype=float), discrete=True)
    made = dense(X[:, first : first + source.width]).astype(float)
    values = made[~made[:, 1:].any(axis=1), 0]
    knots = np.unique(values if ranges is None else np.append(values, ranges[:, first]))
    if len(knots) > steps:
        # Blend even steps with quantiles, so that both a long tail and a dense cluster get points.
        places = np.linspace(0, 1, len(knots)) + (knots - knots[0]) / (knots[-1] - knots[0])
        knots = np.interp(np.linspace(0, 2, steps), places, knots)
    return Axis(first, knots, gap=first + 1 if gaps else None)


def on_grids(shape: Shape, grids: Sequence[Grid]) -> Floats:
    """(outputs, cells): the shape's values in every cell, the last grid running fastest."""
    if tables := [piece.coef for piece in shape.pieces if piece.axes]:
        return tables[0]  # Its other pieces are tails, which are 0 within the range.
    cells = np.indices([grid.axis.cells for grid in grids]).reshape(len(grids), -1)
    inputs = np.concatenate([grid.inputs for grid in grids])
    settings = np.hstack([grid.settings()[at] for grid, at in zip(grids, cells, strict=True)])
    total = np.zeros((len(shape.pieces[0].coef), len(settings)))
    for piece in shape.pieces:
        X = np.zeros((len(settings), len(piece.inputs)))
        _, wanted, given = np.intersect1d(piece.inputs, inputs, return_indices=True)
        X[:, wanted] = settings[:, given]
        total += piece.block.combine(X, piece.coef)
    return total
