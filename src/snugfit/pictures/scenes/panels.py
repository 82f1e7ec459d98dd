"""Panels: charts of the rows, over which any model's fit can be drawn."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from snugfit.diagnosis.matters import leading_shapes
from snugfit.diagnosis.study import Study
from snugfit.model.decision import cutoff_of
from snugfit.model.formula import Formula
from snugfit.pictures.scenes.columns import ColumnGrid, jitter, level_grid, number_grid, with_inputs
from snugfit.pictures.scenes.records import (
    SERIES,
    Axis,
    Chart,
    Colour,
    Layer,
    Line,
    Points,
    Regions,
)
from snugfit.pictures.scenes.scales import padded, without_tails
from snugfit.rows.reading.cells import text_of
from snugfit.rows.source import Block, sample_numbers
from snugfit.spec.arrays import Floats, Ints, Matrix, is_sparse
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import unknown

# More points than this only darken a chart.
MOST_POINTS = 4_000
# More error bars than this would hide the fit.
MOST_BARS = 300
# The points at which a fit is drawn: along the only column, one of many, and a side of a plane.
FINE_STEPS, STEPS, PLANE_STEPS = 400, 48, 110
# An effect is averaged over at most this many rows, and fewer if that takes too many values.
BACKGROUND_ROWS, MOST_CELLS = 24, 2_000_000
# How far the y axis follows a fit beyond the rows, as a share of their range.
OVERSHOOT = 0.25
# The axis of a class that is rarer than this reaches only as high as its curves.
RARE = 0.2
# Among other columns, one with no more values than this is drawn only at those.
FEW_VALUES = 12
# A column cannot move alone if the others explain this share of its variance.
DETERMINED = 0.9
TIED_NOTE = (
    "This column cannot move without others, so the line is the mean prediction of the rows that "
    "have each value."
)


def thinned(block: Block, most: int = MOST_POINTS) -> Block:
    """A fixed sample of at most this many of the block's rows."""
    return block.take(sample_numbers(len(block.y), most))


def sample_note(shown: int, count: int) -> str:
    return f"A sample of {shown:,} of the {count:,} rows is shown." if shown < count else ""


class PlotData:
    """The sample of rows to draw, and the facts about the columns that all panels share.

    blocks : the training rows, then the holdout set if there is one.
    """

    def __init__(self, study: Study) -> None:
        self.study, self.model, self.encoding = study, study.model, study.data.encoding
        self.training = thinned(study.sample)
        self.blocks = [self.training]
        if (holdout := study.validation.holdout) is not None:
            self.blocks.append(holdout.pick(sample_numbers(holdout.count, MOST_POINTS // 4)))
        self.one_column = len(self.encoding.columns) == 1
        self.note = sample_note(len(self.training.y), study.data.rows.count)

    @property
    def effect_note(self) -> str:
        """How to read the partial dependence of one column among several."""
        note = "The prediction as one column moves, averaged over the others."
        if self.model.family.has_classes:
            return note
        return f"{note} Each point is that prediction plus one row's residual."

    @cached_property
    def ranked(self) -> list[int]:
        """The columns' indices, from the most important to the least."""
        if self.one_column:
            return [0]
        position = {name: at for at, name in enumerate(self.encoding.columns)}
        return [position[name] for name in self.study.importance["column"].tolist()]

    def named(self, names: str | Sequence[str]) -> list[int]:
        """The indices of the columns with these names."""
        several = np.iterable(names) and not isinstance(names, str)
        columns, listed = self.encoding.columns, list(names) if several else [names]
        for name in listed:
            if not isinstance(name, str) or name not in columns:
                raise unknown("input column", name, columns)
        return [columns.index(name) for name in listed]

    @cached_property
    def numeric(self) -> list[int]:
        return [at for at, source in enumerate(self.encoding.used) if not source.levels]

    @property
    def has_boundary(self) -> bool:
        """Whether a decision boundary shows the whole model."""
        two = len(self.encoding.columns) == 2 and len(self.numeric) == 2
        return two and self.model.classes is not None

    @property
    def fits_one_chart(self) -> bool:
        """Whether one chart shows the whole model."""
        return self.one_column or self.has_boundary

    @cached_property
    def classes(self) -> dict[int, Colour]:
        """The classes that get a colour of their own, which are the commonest."""
        counts = self.study.data.target.class_counts
        assert counts is not None
        shown = np.sort(np.argsort(-counts, kind="stable")[:SERIES])
        return {index: colour for colour, index in enumerate(shown.tolist())}

    @cached_property
    def rare_share(self) -> float:
        """The share of the second of two classes if it is rare, and otherwise 0."""
        counts = self.study.data.target.class_counts
        share = float(counts[1] / counts.sum()) if counts is not None and len(counts) == 2 else 1.0
        return share if share < RARE else 0.0

    def class_name(self, index: int) -> str:
        assert self.model.classes is not None
        return f"{self.model.target} = {text_of(self.model.classes[index])}"

    @cached_property
    def scores(self) -> list[Floats]:
        """Each block's scores, for one unit of exposure if the model has an exposure."""
        return [self.model.formula.scores(block.X) for block in self.blocks]

    def is_determined(self, column: int) -> bool:
        """Whether a linear fit to the other inputs nearly reproduces this numeric column."""
        X = thinned(self.training, MOST_POINTS // 4).X
        own = self.encoding.column_of == column
        if column not in self.numeric or is_sparse(X) or X.shape[1] > len(X) / 5:
            return False
        centred = X - X.mean(axis=0, dtype=float)
        centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
        values, others = centred[:, own.argmax()], centred[:, ~own]
        fitted = others @ np.linalg.lstsq(others, values, rcond=1e-8)[0]
        return bool(fitted @ fitted > DETERMINED)

    def sweep(self, column: int, steps: int, few: int = 0) -> ColumnGrid:
        """The values of a column at which to draw a fit."""
        if not self.encoding.used[column].levels:
            return number_grid(self.encoding, column, [b.X for b in self.blocks], steps, few)
        shape = leading_shapes(self.study, [column]).get(column)
        values = self.study.effects.of(shape).values if shape else None
        return level_grid(self.encoding, column, values)

    def background(self, steps: int, free: int) -> Matrix:
        """Rows to average a partial dependence over, while `free` columns take `steps` values.

        They are spread evenly through the predictions, so that few will do.
        """
        X, weights = self.training.X, self.training.counts
        if len(self.encoding.columns) == free:
            return X[:1]
        width = X.nnz // X.shape[0] + 1 if is_sparse(X) else X.shape[1]
        count = int(np.clip(MOST_CELLS // (steps * width), 1, min(BACKGROUND_ROWS, len(weights))))
        scores = self.scores[0]
        order = np.lexsort((scores.max(axis=0), scores.argmax(axis=0)))
        shares = np.cumsum(weights[order]) / weights.sum()
        return X[order[np.searchsorted(shares, (np.arange(count) + 0.5) / count)]]


class Panel(ABC):
    """A chart of the rows. `layers` gives what to add to it to show a formula's fit."""

    chart: Chart

    def __init__(self, plot_data: PlotData, inputs: Ints, settings: Floats, free: int) -> None:
        self.plot_data, self.steps = plot_data, len(settings)
        self.rows = with_inputs(plot_data.background(self.steps, free), inputs, settings)

    def scores(self, formula: Formula) -> Floats:
        """The linear predictor, of shape (outputs, steps, background rows)."""
        with np.errstate(all="ignore"):
            scores = np.clip(np.nan_to_num(formula.scores(self.rows)), -1e300, 1e300)
        return scores.reshape(len(scores), self.steps, -1)

    def means(self, formula: Formula) -> Floats:
        """(outputs, steps): the prediction or the probabilities, averaged over the background."""
        return self.plot_data.model.family.mean(self.scores(formula).swapaxes(0, 1)).mean(axis=2).T

    @abstractmethod
    def layers(
        self, formula: Formula, label: str = "", colour: Colour | None = None
    ) -> list[Layer]:
        """The layers that show this formula. A `colour` tells it from others on the chart."""


class Effect(Panel):
    """The prediction along one column: its partial dependence, where there are other columns."""

    # Whether the axis leaves some rows out.
    is_trimmed = False
    # For a column that is tied to others: (steps, rows), each row's part in the mean at each step.
    shares: Floats | None

    def __init__(self, plot_data: PlotData, column: int) -> None:
        steps, few = (FINE_STEPS, 2) if plot_data.one_column else (STEPS, FEW_VALUES)
        self.sweep = sweep = plot_data.sweep(column, steps, few)
        super().__init__(plot_data, sweep.inputs, sweep.settings, 1)
        self.is_marked, self.shares = len(sweep.grid) < steps, None
        self.own = self.means(plot_data.model.formula)
        if not plot_data.one_column and self._is_tied(column):
            self._keep_to_rows()
        self.chart = self._chart()

    def _is_tied(self, column: int) -> bool:
        """Whether moving the column alone would make rows that are unlike any in the data."""
        plot_data, low, high = self.plot_data, *np.quantile(self.own, [0.25, 0.75])
        seen = padded(plot_data.model.family.mean(plot_data.scores[0]), OVERSHOOT)
        if plot_data.study.column_sizes.tied[column] or low < seen[0] or high > seen[1]:
            return True
        # Probabilities never leave their range, so for classes the columns themselves must tell.
        return plot_data.model.classes is not None and plot_data.is_determined(column)

    def _keep_to_rows(self) -> None:
        """Average over the rows near each of a few values, in place of a partial dependence."""
        block = thinned(self.plot_data.training, MOST_POINTS // 4)
        values, grid = self.sweep.values(block.X), self.sweep.grid
        known = np.flatnonzero(~np.isnan(values))
        if len(known) == 0:
            return
        if not self.sweep.discrete:
            grid = np.unique(values[known])
            if len(grid) > FEW_VALUES:
                grid = np.unique(np.quantile(values[known], np.linspace(0.02, 0.98, FEW_VALUES)))
        hats = np.array([np.interp(values[known], grid, hat) for hat in np.eye(len(grid))])
        hats, seen = hats * block.counts[known], hats.any(axis=1)
        self.sweep, self.rows = replace(self.sweep, grid=grid[seen]), block.X[known]
        self.shares = hats[seen] / hats[seen].sum(axis=1, keepdims=True)
        self.is_marked, self.own = True, self.means(self.plot_data.model.formula)

    def means(self, formula: Formula) -> Floats:
        if self.shares is None:
            return super().means(formula)
        return self.plot_data.model.family.mean(formula.scores(self.rows)) @ self.shares.T

    def _chart(self) -> Chart:
        plot_data, model, sweep = self.plot_data, self.plot_data.model, self.sweep
        if model.classes is None:
            name = model.target + (f" per unit of {model.exposure.name}" if model.exposure else "")
            own = self.own[0]
            points = self._numbers(own)
            reaches = [(each.y, 0 if each.bars is None else each.bars) for each in points]
            heights = np.concatenate([y + side * bars for y, bars in reaches for side in (-1, 1)])
            if not model.family.reports_squares:
                # Other families expect long tails or outliers. Under squared error they must show.
                count, heights = len(heights), np.append(without_tails(heights, own), own)
                self.is_trimmed = len(heights) < count + len(own)
            # The fit may widen the chart, but not so far that the rows shrink to nothing.
            heights = np.append(heights, np.clip(own, *padded(heights, OVERSHOOT)))
            y = Axis(name, limits=padded(heights, 0.1 if plot_data.one_column else 0.04))
        elif len(model.classes) == 2:
            # A rare class's curve would lie on the floor, so its rows come down to meet it.
            top = 1.0
            if plot_data.rare_share:
                top = min(max(1.3 * float(self.own.max()), 2 * plot_data.rare_share), 1.0)
            points = self._classes({0: 0.0, 1: top}, 0.025 * top)
            y = Axis(f"probability of {plot_data.class_name(1)}", limits=(-0.06 * top, 1.06 * top))
        else:
            rugs = {index: -0.06 - 0.035 * at for at, index in enumerate(plot_data.classes)}
            points = self._classes(rugs, 0.008)
            y = Axis("probability", limits=(min(rugs.values()) - 0.04, 1.04))
        return Chart(sweep.axis, y, points, note=TIED_NOTE * (self.shares is not None))

    def _placed(
        self, values: Floats, heights: Floats, colour: Colour, label: str, held: bool
    ) -> Points:
        known = ~np.isnan(values)
        spread = values + 0.25 * jitter(len(values)) if self.sweep.discrete else values
        return Points(self.sweep.positions(spread[known]), heights[known], colour, label, held)

    def _numbers(self, own: Floats) -> list[Points]:
        """The rows of a numeric target. With several columns these are partial residuals."""
        plot_data, points, family = self.plot_data, [], self.plot_data.model.family
        for held, (block, scores) in enumerate(
            zip(plot_data.blocks, plot_data.scores, strict=True)
        ):
            values, heights = self.sweep.values(block.X), block.y
            if block.offset is not None:
                heights = heights * np.exp(-block.offset)
            if not plot_data.one_column and self.shares is None:
                effect = np.interp(values, self.sweep.grid, own)
                heights = family.with_residual(effect, family.mean(scores)[0], heights)
            colour: Colour = "validation" if held else "training"
            label = ("held-out rows" if held else "training rows") * (len(plot_data.blocks) > 1)
            points.append(self._placed(values, heights, colour, label, bool(held)))
            known = plot_data.study.data.target.sigma and block.weights is not None
            if known and len(values) <= MOST_BARS:
                points[-1] = points[-1]._replace(bars=block.counts[~np.isnan(values)] ** -0.5)
        return points

    def _classes(self, levels: dict[int, float], spread: float) -> list[Points]:
        """The rows of each class, as a jittered strip at that class's height in `levels`."""
        points = []
        for held, block in enumerate(self.plot_data.blocks):
            values, offsets = self.sweep.values(block.X), spread * jitter(len(block.y))[::-1]
            for index, colour in self.plot_data.classes.items():
                own, label = block.y == index, "" if held else self.plot_data.class_name(index)
                heights = levels[index] + offsets[own]
                points.append(self._placed(values[own], heights, colour, label, bool(held)))
        return points

    def layers(
        self, formula: Formula, label: str = "", colour: Colour | None = None
    ) -> list[Layer]:
        assert self.chart.y.limits is not None
        low, high = self.chart.y.limits
        # Far enough off the chart that the line leaves it at the right slope.
        means = np.clip(self.means(formula), low - 50 * (high - low), high + 50 * (high - low))
        line = Line(self.sweep.positions(self.sweep.grid), means[0], "model", label)
        if self.is_marked:
            line = line._replace(style="levels" if self.sweep.discrete else "marked")
        if len(means) == 1:
            return [line if colour is None else line._replace(colour=colour)]
        return [
            line._replace(y=means[index], colour=own, label="")
            if colour is None
            else line._replace(y=means[index], colour=colour)
            for index, own in self.plot_data.classes.items()
        ]


def effects(plot_data: PlotData, columns: Sequence[int]) -> list[Effect]:
    """A panel for each column, all on one y scale so that a strong effect looks strong."""
    panels = [Effect(plot_data, column) for column in columns]
    if plot_data.rare_share:
        return panels  # One steep curve would leave the others on the floor.
    ends = np.array([panel.chart.y.limits for panel in panels])
    for panel in panels:
        panel.chart = replace(panel.chart, y=replace(panel.chart.y, limits=padded(ends, 0)))
    return panels


class Boundary(Panel):
    """The likeliest class over two columns, with the log odds averaged over any others."""

    def __init__(self, plot_data: PlotData, columns: Sequence[int]) -> None:
        self.across, self.up = sweeps = [
            plot_data.sweep(at, PLANE_STEPS).widened() for at in columns
        ]
        left, right = (sweep.settings for sweep in sweeps)
        settings = np.hstack([np.tile(left, (len(right), 1)), np.repeat(right, len(left), axis=0)])
        super().__init__(plot_data, np.concatenate([sweep.inputs for sweep in sweeps]), settings, 2)
        points = []
        for held, block in enumerate(plot_data.blocks):
            x, y = (sweep.values(block.X) for sweep in sweeps)
            groups = [
                (block.y == at, colour, plot_data.class_name(at))
                for at, colour in plot_data.classes.items()
            ]
            groups.append((~np.isin(block.y, list(plot_data.classes)), "guide", "other classes"))
            for members, colour, name in groups:
                if (own := members & ~np.isnan(x + y)).any():
                    places = self.across.positions(x[own]), self.up.positions(y[own])
                    points.append(Points(*places, colour, "" if held else name, bool(held)))
        self.chart = Chart(self.across.axis, self.up.axis, points)

    def layers(
        self, formula: Formula, label: str = "", colour: Colour | None = None
    ) -> list[Layer]:
        scores = self.scores(formula).mean(axis=2) - cutoff_of(self.plot_data.model.threshold)
        scores = np.vstack([np.zeros_like(scores), scores]) if len(scores) == 1 else scores
        second, first = np.partition(scores, -2, axis=0)[-2:]
        shown = scores[list(self.plot_data.classes)]
        margins = shown - np.where(shown == first, second, first)
        x, y = (sweep.positions(sweep.grid) for sweep in (self.across, self.up))
        colours = list(self.plot_data.classes.values())
        return [Regions(x, y, margins.reshape(-1, len(y), len(x)), colours, colour, label)]
