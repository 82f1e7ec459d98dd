"""Charts of a model's shapes: a curve or levels with a band, and a map for columns together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from snugfit.diagnosis.effects import Effect, score_words
from snugfit.diagnosis.grids import Grid, dates_of
from snugfit.diagnosis.matters import value_words
from snugfit.pictures.scenes.columns import number_axis
from snugfit.pictures.scenes.levels import MONTHS, shown_levels
from snugfit.pictures.scenes.panels import PlotData
from snugfit.pictures.scenes.records import (
    Axis,
    Chart,
    Colour,
    Layer,
    Line,
    Positions,
    Scene,
    Surface,
)
from snugfit.pictures.scenes.scales import padded
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import SnugfitError, listed, unknown
from snugfit.spec.words import counted, percent
from snugfit.terms.shapes.table import corners, look_up

USUAL_SHAPES, MOST_SHAPES = 9, 60
# By default, a shape is drawn only if it has this share of the importance.
LEAST_SHARE = 0.001
# The ticks of a rug, and the cells along a map's side.
RUG_TICKS, MAP_STEPS = 41, 48
# A map is blank where the nearest knots have less than this part of one row. A side takes in one
# more neighbour for every so many of its knots.
LEAST_ROWS, COARSE_KNOTS = 0.1, 16
# A band may run off the chart once it is this share of the curves' range beyond them.
BAND_ROOM = 0.25
# A curve gets its own scale if its range is so many of its standard deviations, and so many times
# that of the others.
LONG_TAIL, OUTSIZED = 8, 3
# Missing values are shown this share of the range past a curve's end.
GAP_PLACE = 0.08
MONTH_STARTS = np.cumsum([0.0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30])


class Span(NamedTuple):
    """One side of a map: its axis, its cells' edges, and their positions on the shape's grid."""

    axis: Axis
    edges: Positions
    positions: Floats


def _placed(grid: Grid, values: Floats) -> Positions:
    return dates_of(grid.source, values) if grid.is_date else values


def _curve_axis(grid: Grid, values: Floats) -> Axis:
    """`values` are those of the rows."""
    knots = grid.axis.knots
    if grid.axis.part == "season":
        months = {
            start: name[:3] for start, name in zip(MONTH_STARTS.tolist(), MONTHS, strict=True)
        }
        return Axis(grid.name, "names", padded(knots, 0.02), dict(list(months.items())[::2]))
    if grid.axis.period is not None:
        return Axis(grid.name, limits=padded(knots, 0.02))
    return number_axis(grid.source, np.append(values, knots[[0, -1]]))


def _level_axis(grid: Grid, effects: Floats) -> tuple[Axis, Ints]:
    gap = grid.axis.cells - 1 if grid.axis.gap is not None else None
    gap = 0 if grid.source.levels and grid.axis.knots[0] < 0 else gap
    labels = grid.values.tolist() if grid.is_named else list(map(_label, grid.values))
    return shown_levels(grid.name, labels, effects, gap)


def _label(value: np.generic) -> str:
    return f"{value:z.15g}" if isinstance(value, float) and value == value else value_words(value)


class ShapeCharts:
    """Draws the shapes of one study."""

    def __init__(self, plot_data: PlotData) -> None:
        self.plot_data, self.effects = plot_data, plot_data.study.effects
        self.model, self.sizes = self.effects.model, plot_data.study.shape_sizes
        self.shapes, net = self.model.decomposition.shapes, self.sizes.net
        self.shares = net**2 / (net @ net or 1)

    def _chosen(self, names: str | Sequence[str] | None) -> list[int]:
        """The indices of the shapes to draw: those named, or else the strongest.

        A column's name picks its own shape or, if it has none, every shape that it takes part in.
        """
        ranked = np.argsort(-self.shares, kind="stable").tolist()
        if names is None:
            strong = [at for at in ranked[:USUAL_SHAPES] if self.shares[at] >= LEAST_SHARE]
            return strong or ranked[:1]
        known, columns = [shape.name for shape in self.shapes], self.model.encoding.columns
        chosen: list[int] = []
        for name in list(names) if np.iterable(names) and not isinstance(names, str) else [names]:
            if not isinstance(name, str) or name not in (*known, *columns):
                raise unknown("shape or input column", name, dict.fromkeys([*known, *columns]))
            taking_part = [
                at
                for at in ranked
                if any(columns[side.column] == name for side in self.shapes[at].sides)
            ]
            if not (own := [known.index(name)] if name in known else taking_part):
                raise SnugfitError(
                    f"{name!r} has no effect in this model. Its shapes are {listed(known)}."
                )
            chosen += own
        if not 0 < len(chosen) <= MOST_SHAPES:
            raise SnugfitError(f"columns must name from 1 to {MOST_SHAPES}, not {len(chosen):,}.")
        return list(dict.fromkeys(chosen))

    def scene(self, names: str | Sequence[str] | None, most: int = MOST_SHAPES) -> Scene:
        chosen = self._chosen(names)[:most]
        effects = [self.effects.of(self.shapes[at]) for at in chosen]
        bands = [self.effects.band(each) if len(each.grids) == 1 else None for each in effects]
        outsized = self._outsized(chosen, effects)
        usual = [at for at, effect in enumerate(effects) if not outsized[at]]
        shared = self._y_axis([effects[at] for at in usual], [bands[at] for at in usual])
        charts = []
        for at, effect, band, is_outsized in zip(chosen, effects, bands, outsized, strict=True):
            dof = self.effects.dof(effect.shape)
            size = "" if np.isnan(dof) else f", dof {dof:.1f}"
            notes = [f"Importance {percent(self.shares[at])}{size}"]
            notes += ["Other shapes cancel most of it"] * bool(self.sizes.tied[at])
            notes += ["On its own scale"] * is_outsized
            y = self._y_axis([effect], [band]) if is_outsized else shared
            title = " × ".join(grid.name for grid in effect.grids)
            single = len(effect.grids) == 1
            for chart in [self._of_one_column(effect, band, y)] if single else self._maps(effect):
                note = ". ".join(filter(None, [*notes, chart.note]))
                charts.append(replace(chart, title=title, note=f"{note}."))
        title = "The shapes"
        if names is None and len(chosen) < len(self.shapes):
            title = f"The {len(chosen)} strongest of {counted(len(self.shapes), 'shape')}"
        note = f"What each adds to {score_words(self.model)}. {self.effects.band_words()}"
        note += " Dof means degrees of freedom." * (self.model.degree is None)
        if self.model.family.ratio_name and self.model.family.outputs == 1:
            note += " On this scale 0.1 is a rise of about 10%, and 0.7 is a doubling."
        if any(len(effect.grids) > 1 for effect in effects):
            note += (
                " A map shows what columns add by acting together, and is blank where no rows lie."
            )
        return Scene(charts, title, note)

    def _outsized(self, chosen: Sequence[int], effects: Sequence[Effect]) -> list[bool]:
        """Which curves a few rows take so far that a shared scale would flatten the others."""
        ranges = np.array([np.ptp(each.values) * (len(each.grids) == 1) for each in effects])
        long_tailed = ranges > LONG_TAIL * self.sizes.gross[chosen]
        others = ranges[~long_tailed].max(initial=0)
        return (long_tailed & (ranges > OUTSIZED * others) & (others > 0)).tolist()

    def _y_axis(self, effects: Sequence[Effect], bands: Sequence[Floats | None]) -> Axis:
        """One scale for all, so that a strong shape looks strong."""
        values = np.concatenate([[0.0], *(e.values.ravel() for e in effects if len(e.grids) == 1)])
        ends = np.concatenate([values, *(band.ravel() for band in bands if band is not None)])
        limits = padded(np.clip(ends, *padded(values, BAND_ROOM)), 0.07)
        return Axis(f"effect on {score_words(self.model)}", limits=limits)

    def _outputs(self) -> list[tuple[int, Colour, str]]:
        """Each score that is drawn, with its colour and label."""
        if self.model.family.outputs == 1:
            return [(0, 0, "")]
        plot_data = self.plot_data
        return [(at, colour, plot_data.class_name(at)) for at, colour in plot_data.classes.items()]

    def _row_values(self, grid: Grid) -> Floats:
        """Where the sample's rows lie along a curve, without its gaps."""
        positions, knots = grid.positions(self.plot_data.training.X), grid.axis.knots
        return np.interp(positions[positions < len(knots)], np.arange(len(knots)), knots)

    def _of_one_column(self, effect: Effect, band: Floats | None, y: Axis) -> Chart:
        """A curve with its band, or a marker and an error bar for each level."""
        (grid,), outputs, layers = effect.grids, self._outputs(), list[Layer]()

        def lines(x: Floats, cells: Ints, style: str, apart: float = 0.0) -> list[Line]:
            """`apart` keeps the classes' error bars from hiding each other."""
            shifts = apart * (np.arange(len(outputs)) - (len(outputs) - 1) / 2) / len(outputs)
            found = [
                Line(
                    x + shift,
                    effect.values[at, cells],
                    colour,
                    label,
                    band=None if band is None else band[:, at, cells],
                )
                for (at, colour, label), shift in zip(outputs, shifts, strict=True)
            ]
            return [line._replace(style="levels") if style == "levels" else line for line in found]

        if grid.axis.discrete:
            x, shown = _level_axis(grid, effect.values)
            layers += lines(np.arange(len(shown), dtype=float), shown, "levels", 0.6)
            return Chart(x, y, [_zero(x), *layers])
        knots, values, note = grid.axis.knots, self._row_values(grid), ""
        style = "solid" if len(knots) > 1 else "levels"
        x, curves = _curve_axis(grid, values), lines(knots, np.arange(len(knots)), style)
        if grid.axis.gap is not None:
            place = np.array([knots[-1] + GAP_PLACE * (np.ptp(knots) or 1)])
            if x.scale == "log":
                place = knots[-1:] * (knots[-1] / knots[0]) ** GAP_PLACE
            gaps = lines(place, np.array([len(knots)]), "levels", float(place[0] - knots[-1]))
            curves += [line._replace(label="") for line in gaps]
            end = _placed(grid, place + (place - knots[-1]) * 0.7)[0]
            assert x.limits is not None
            x, note = (
                replace(x, limits=(x.limits[0], end)),
                "The marker at the right is for missing values",
            )
        if len(values) and y.limits:
            ticks = np.unique(np.quantile(values, np.linspace(0, 1, RUG_TICKS), method="nearest"))
            curves.append(Line(ticks, np.full(len(ticks), y.limits[0]), "guide", style="rug"))
        layers += [line._replace(x=_placed(grid, line.x)) for line in curves]
        return Chart(x, y, [_zero(x), *layers], note=note)

    def _span(self, grid: Grid, effects: Floats) -> Span:
        """`effects` is (cells of the other side, this side's cells)."""
        if grid.axis.discrete:
            axis, shown = _level_axis(grid, effects)
            return Span(
                replace(axis, limits=(-0.5, len(shown) - 0.5)),
                np.arange(len(shown) + 1) - 0.5,
                1.0 * shown,
            )
        axis, knots = _curve_axis(grid, self._row_values(grid)), grid.axis.knots
        low, high = knots[[0, -1]] if len(knots) > 1 else padded(knots)
        edges = (np.geomspace if axis.scale == "log" else np.linspace)(low, high, MAP_STEPS + 1)
        placed = _placed(grid, edges)
        positions = grid.axis.locate((edges[1:] + edges[:-1]) / 2)
        return Span(replace(axis, limits=(placed[0], placed[-1])), placed, positions)

    def _maps(self, effect: Effect) -> list[Chart]:
        """A map over the two finest sides. With more sides, the two maps that differ most."""
        grids, sizes = effect.grids, [grid.axis.cells for grid in effect.grids]
        order = np.argsort([-size for size in sizes], kind="stable").tolist()
        order[:2] = sorted(order[:2], key=lambda at: not grids[at].is_date)  # Time runs across.
        mass = self.effects.mass(effect)
        output = int((effect.values**2 @ mass).argmax())
        tables, masses = (
            each.reshape(sizes).transpose(order).reshape(sizes[order[0]], sizes[order[1]], -1)
            for each in (effect.values[output], mass)
        )
        weighted = (tables * np.sqrt(masses)).reshape(-1, tables.shape[2])
        contrast = np.linalg.svd(weighted, full_matrices=False)[2][0]
        slices = sorted({int(contrast.argmin()), int(contrast.argmax())})
        sides, rest = [grids[at] for at in order[:2]], [grids[at] for at in order[2:]]
        stacked = tables[..., slices]
        spans = [
            self._span(side, np.moveaxis(stacked, at, -1).reshape(-1, side.axis.cells))
            for at, side in enumerate(sides)
        ]
        places = [each.ravel() for each in np.meshgrid(*(span.positions for span in spans))]
        around = corners([side.axis for side in sides], places)
        nearest = tuple(each.round().astype(np.intp) for each in places)
        rows = _pooled(masses, sides)[nearest][:, slices].T * len(self.effects.sample.y)
        maps = look_up(around, stacked.reshape(-1, len(slices)).T)
        maps = np.where(rows >= LEAST_ROWS, maps, np.nan)
        reach = float(np.abs(np.nan_to_num(maps)).max()) or 1.0
        charts = []
        for at, values in zip(slices, maps, strict=True):
            cells = np.unravel_index(at, [grid.axis.cells for grid in rest]) if rest else ()
            held = [
                f"{g.name} = {value_words(g.values[c])}" for g, c in zip(rest, cells, strict=True)
            ]
            held += [self.plot_data.class_name(output)] if len(effect.values) > 1 else []
            grid = values.reshape(len(spans[1].positions), -1)
            surface = Surface(
                spans[0].edges, spans[1].edges, grid, Axis("effect", limits=(-reach, reach))
            )
            note = f"For {listed(held)}" if held else ""
            charts.append(Chart(spans[0].axis, spans[1].axis, [surface], note=note))
        return charts


def _pooled(masses: Floats, sides: Sequence[Grid]) -> Floats:
    """Add each knot's neighbours to its mass, so that chance leaves no holes in a fine map."""
    for at, side in enumerate(sides):
        if not side.axis.discrete:
            knots, cells = len(side.axis.knots), np.arange(side.axis.cells)
            near = (np.abs(cells - cells[:, None]) <= knots // COARSE_KNOTS) & (cells < knots)
            masses = np.moveaxis(np.tensordot(near, masses, (1, at)), 0, at)
    return masses


def _zero(x: Axis) -> Line:
    return Line(np.array(x.limits), np.zeros(2), "guide", style="faint")
