"""Draw each kind of layer. Colours follow Okabe and Ito's, which suit colour-blind readers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, to_rgba
from matplotlib.lines import Line2D

from snugfit.pictures.drawing.axes import AS_TYPED, SMALL, set_ticks
from snugfit.pictures.scenes.records import Ink, Layer, Line, Mark, Points, Regions, Strips

SERIES_COLOURS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
    "#8C7A00",
    "#555",
)
ROLE_COLOURS = {"training": "#0072B2", "validation": "#D55E00", "guide": "#8A8F98"}
SHAPES = "o^sDvPX*"
LINE_STYLES: dict[str, dict[str, Any]] = {
    "solid": {"linewidth": 2.2},
    "dashed": {"linewidth": 1.8, "linestyle": (0, (4, 2)), "zorder": 3.5},
    "dotted": {"linewidth": 2.2, "linestyle": (0, (1, 1.6))},
    "marked": {"linewidth": 2, "marker": "o", "markersize": 4.5},
    "levels": {"linestyle": "none", "marker": "D", "markersize": 7, "markeredgecolor": "white"},
    "faint": {"linewidth": 0.9, "alpha": 0.55, "zorder": 2.5},
}
# More points than this become pixels in a vector file, which would otherwise list each one.
MOST_VECTOR_POINTS = 200
# A class's region is shaded deeper where it is at least three times as likely as any other.
LEADS = (0.0, float(np.log(3)), np.inf)
SHADES = (0.08, 0.2)


def colour_of(ink: Ink, ax: Axes) -> Any:
    """The model has the colour of the axes' own text, so that it shows on a dark theme too."""
    if isinstance(ink, int):
        return SERIES_COLOURS[ink]
    return ax.title.get_color() if ink == "model" else ROLE_COLOURS[ink]


def _line(ax: Axes, line: Line) -> list[Artist]:
    colour = colour_of(line.ink, ax)
    style = {"color": colour, "label": line.label, "zorder": 3, **LINE_STYLES[line.style]}
    if line.style == "levels" and isinstance(line.ink, int):
        style |= {"marker": SHAPES[line.ink], "markersize": 9}
    drawn: list[Artist] = [*ax.plot(line.x, line.y, **style)]
    if line.band is not None:
        drawn.append(ax.fill_between(line.x, *line.band, color=colour, alpha=0.15, linewidth=0))
    return drawn


def _points(ax: Axes, points: Points) -> list[Artist]:
    """The more there are, the smaller and fainter, so that a crowd shows its density."""
    count, colour = max(len(points.x), 1), colour_of(points.ink, ax)
    size = float(np.clip(15 * count**-0.24, 2, 6))
    shape = points.ink if isinstance(points.ink, int) else int(points.held_out)
    return [
        *ax.plot(
            points.x,
            points.y,
            linestyle="none",
            marker=SHAPES[shape],
            markersize=size,
            markerfacecolor="none" if points.held_out else colour,
            markeredgecolor=colour,
            markeredgewidth=size / 5.5 if points.held_out else 0,
            alpha=float(np.clip(3.2 * count**-0.3, 0.2, 0.9)),
            label=points.label,
            rasterized=count > MOST_VECTOR_POINTS,
            zorder=2,
        )
    ]


def _mark(ax: Axes, mark: Mark) -> list[Artist]:
    colour = colour_of("model", ax)
    if mark.moving:
        rule = ax.axvline(mark.x, color=colour, linewidth=1.2, zorder=4)
        look = {"marker": "o", "markersize": 9, "markerfacecolor": "none", "markeredgewidth": 1.8}
    else:
        rule = ax.axvline(mark.x, color=colour, linewidth=1, linestyle=(0, (1, 2)), zorder=4)
        look = {"marker": "*", "markersize": 15, "markeredgecolor": "white"}
    if not mark.y:
        rule.set_label(mark.label)
        return [rule]
    look |= {"linestyle": "none", "color": colour, "label": mark.label, "zorder": 5}
    return [rule, *ax.plot([mark.x] * len(mark.y), mark.y, **look)]  # type: ignore[arg-type]


def _regions(ax: Axes, regions: Regions) -> list[Artist]:
    border = colour_of("model" if regions.outline is None else regions.outline, ax)
    # A contour has no entry in a legend, so an empty line stands for it.
    drawn: list[Artist] = [ax.add_line(Line2D([], [], color=border, label=regions.label))]
    for at, (lead, ink) in enumerate(zip(regions.leads, regions.inks, strict=True)):
        grid = (regions.x, regions.y, lead)
        if regions.outline is None and lead.max() > 0:
            shades = [to_rgba(colour_of(ink, ax), shade) for shade in SHADES]
            drawn.append(ax.contourf(*grid, levels=LEADS, colors=shades, zorder=1))
        # Two classes share their one border.
        if (at == 0 or len(regions.inks) > 2) and lead.min() < 0 < lead.max():
            drawn.append(ax.contour(*grid, levels=[0], colors=[border], linewidths=1.8, zorder=3))
    return drawn


def _strips(ax: Axes, strips: Strips) -> list[Artist]:
    assert strips.colour.limits is not None
    look: dict[str, Any] = {"cmap": "viridis_r", "norm": LogNorm(*strips.colour.limits)}
    meshes = [
        ax.pcolormesh(edges, [y - 0.5, y + 0.5], values[None], rasterized=True, **look)
        for y, edges, values in zip(strips.y, strips.edges, strips.values, strict=True)
    ]
    ax.grid(visible=False)
    bar = ax.figure.colorbar(meshes[0], ax=ax, extend="max", pad=0.02, aspect=28)
    bar.set_label(strips.colour.label, fontsize=SMALL, **AS_TYPED)
    bar.ax.tick_params(labelsize=SMALL, length=0)
    bar.ax.spines[:].set_visible(False)
    set_ticks(bar.ax.yaxis, strips.colour)
    return [*meshes]


_DRAWERS: dict[type, Callable[[Axes, Any], list[Artist]]] = {
    Line: _line,
    Points: _points,
    Mark: _mark,
    Regions: _regions,
    Strips: _strips,
}


def draw_layer(ax: Axes, layer: Layer) -> list[Artist]:
    return _DRAWERS[type(layer)](ax, layer)
