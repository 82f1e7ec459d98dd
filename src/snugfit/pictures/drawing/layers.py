"""Draw each kind of layer. Colours follow Okabe and Ito's, which suit colour-blind readers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import LogNorm, Normalize, to_rgba
from matplotlib.lines import Line2D

from snugfit.pictures.drawing.axes import AS_TYPED, SMALL, set_ticks
from snugfit.pictures.scenes.records import (
    Axis,
    Colour,
    Heatmap,
    Layer,
    Line,
    Marker,
    Points,
    Regions,
    Surface,
)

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
    "rug": {"linestyle": "none", "marker": 2, "markersize": 6, "markeredgewidth": 0.8},
}
# More points than this become pixels in a vector file, which would otherwise list each one.
MOST_VECTOR_POINTS = 200
# A class's region is shaded deeper where it is at least three times as likely as any other.
MARGINS = (0.0, float(np.log(3)), np.inf)
SHADES = (0.08, 0.2)


def colour_of(colour: Colour, ax: Axes) -> Any:
    """The model has the colour of the axes' own text, so that it shows on a dark theme too."""
    if isinstance(colour, int):
        return SERIES_COLOURS[colour]
    return ax.title.get_color() if colour == "model" else ROLE_COLOURS[colour]


def _line(ax: Axes, line: Line) -> list[Artist]:
    colour = colour_of(line.colour, ax)
    style = {"color": colour, "label": line.label, "zorder": 3, **LINE_STYLES[line.style]}
    if line.style == "levels" and isinstance(line.colour, int):
        style |= {"marker": SHAPES[line.colour], "markersize": 9 if len(line.x) <= 12 else 6}
    drawn: list[Artist] = [*ax.plot(line.x, line.y, **style)]
    if line.band is not None and line.style == "levels":
        drawn.append(ax.vlines(line.x, *line.band, color=colour, alpha=0.6, linewidth=1.5))
    elif line.band is not None:
        drawn.append(ax.fill_between(line.x, *line.band, color=colour, alpha=0.15, linewidth=0))
    return drawn


def _points(ax: Axes, points: Points) -> list[Artist]:
    """Draw a scatter. More points are smaller and fainter, so that a crowd shows its density."""
    count, colour = max(len(points.x), 1), colour_of(points.colour, ax)
    size = float(np.clip(15 * count**-0.24, 2, 6))
    shape = points.colour if isinstance(points.colour, int) else int(points.held_out)
    bars = []
    if points.bars is not None:
        ends = points.y - points.bars, points.y + points.bars
        bars.append(ax.vlines(points.x, *ends, color=colour, linewidth=0.8, alpha=0.6, zorder=2))
    return [
        *bars,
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
        ),
    ]


def _marker(ax: Axes, marker: Marker) -> list[Artist]:
    colour = colour_of("model", ax)
    if marker.moving:
        rule = ax.axvline(marker.x, color=colour, linewidth=1.2, zorder=4)
        look = {"marker": "o", "markersize": 9, "markerfacecolor": "none", "markeredgewidth": 1.8}
    else:
        rule = ax.axvline(marker.x, color=colour, linewidth=1, linestyle=(0, (1, 2)), zorder=4)
        look = {"marker": "*", "markersize": 15, "markeredgecolor": "white"}
    if not marker.y:
        rule.set_label(marker.label)
        return [rule]
    look |= {"linestyle": "none", "color": colour, "label": marker.label, "zorder": 5}
    return [rule, *ax.plot([marker.x] * len(marker.y), marker.y, **look)]  # type: ignore[arg-type]


def _regions(ax: Axes, regions: Regions) -> list[Artist]:
    border = colour_of("model" if regions.outline is None else regions.outline, ax)
    # A contour has no entry in a legend, so an empty line stands for it.
    drawn: list[Artist] = [ax.add_line(Line2D([], [], color=border, label=regions.label))]
    for at, (margin, colour) in enumerate(zip(regions.margins, regions.colours, strict=True)):
        grid = (regions.x, regions.y, margin)
        if regions.outline is None and margin.max() > 0:
            shades = [to_rgba(colour_of(colour, ax), shade) for shade in SHADES]
            drawn.append(ax.contourf(*grid, levels=MARGINS, colors=shades, zorder=1))
        # Two classes share their one border.
        if (at == 0 or len(regions.colours) > 2) and margin.min() < 0 < margin.max():
            drawn.append(ax.contour(*grid, levels=[0], colors=[border], linewidths=1.8, zorder=3))
    return drawn


def _heatmap(ax: Axes, heatmap: Heatmap) -> list[Artist]:
    assert heatmap.colour.limits is not None
    look: dict[str, Any] = {"cmap": "viridis_r", "norm": LogNorm(*heatmap.colour.limits)}
    meshes = [
        ax.pcolormesh(edges, [y - 0.5, y + 0.5], values[None], rasterized=True, **look)
        for y, edges, values in zip(heatmap.y, heatmap.edges, heatmap.values, strict=True)
    ]
    _colour_bar(ax, meshes[0], heatmap.colour, "max")
    return [*meshes]


def _surface(ax: Axes, surface: Surface) -> list[Artist]:
    """Draw a map in red and blue. Zero is grey, so that it can be told from a blank cell."""
    assert surface.colour.limits is not None
    look: dict[str, Any] = {"cmap": "coolwarm", "norm": Normalize(*surface.colour.limits)}
    mesh = ax.pcolormesh(surface.x, surface.y, surface.values, rasterized=True, **look)
    _colour_bar(ax, mesh, surface.colour, "neither")
    return [mesh]


def _colour_bar(ax: Axes, mesh: QuadMesh, colour: Axis, extend: Any) -> None:
    ax.grid(visible=False)
    bar = ax.figure.colorbar(mesh, ax=ax, extend=extend, pad=0.02, aspect=28)
    bar.set_label(colour.label, fontsize=SMALL, **AS_TYPED)
    bar.ax.tick_params(labelsize=SMALL, length=0)
    bar.ax.spines[:].set_visible(False)
    set_ticks(bar.ax.yaxis, colour)


_DRAWERS: dict[type, Callable[[Axes, Any], list[Artist]]] = {
    Line: _line,
    Points: _points,
    Marker: _marker,
    Regions: _regions,
    Heatmap: _heatmap,
    Surface: _surface,
}


def draw_layer(ax: Axes, layer: Layer) -> list[Artist]:
    return _DRAWERS[type(layer)](ax, layer)
