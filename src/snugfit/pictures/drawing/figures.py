"""Charts become Matplotlib figures, without pyplot and so without a display or global state."""

import io
import textwrap
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Figure

from snugfit.pictures.drawing.axes import (
    AS_TYPED,
    LARGE,
    SMALL,
    prepare_axes,
    set_ticks,
    slant_depth,
)
from snugfit.pictures.drawing.layers import draw_layer
from snugfit.pictures.scenes.records import Chart, Scene
from snugfit.spec.errors import SnugfitError
from snugfit.spec.words import counted, shortened

# In inches: a chart by itself, and one of several.
ALONE, PANEL = (6.8, 4.5), (3.9, 3.3)
# A panel with equal scales needs this much more height, to fill its width.
SQUARE_EXTRA = 1.1
# For guessing how much small print fits in a line, and how tall that line is in points.
LETTERS_PER_INCH, LINE_HEIGHT = 14.5, 13.5
LONGEST_LEGEND = 40
LEGEND_LOOK: dict[str, Any] = {
    "frameon": False,
    "fontsize": SMALL,
    "handlelength": 1.6,
    "handletextpad": 0.5,
    "columnspacing": 1.3,
    "borderpad": 0,
    "labelspacing": 0.4,
}

_settings_lock = threading.RLock()


class NotebookFigure(Figure):
    """A figure that a notebook shows even if pyplot has never been imported there."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        FigureCanvasAgg(self)

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png")
        return png.getvalue()


@contextmanager
def plain_settings() -> Iterator[None]:
    """Matplotlib's defaults, so that a file ignores the caller's theme. Their fonts are kept."""
    settings: Any = mpl.rcParams
    with _settings_lock, mpl.rc_context():
        fonts = {name: settings[name] for name in ("font.family", "font.serif", "font.sans-serif")}
        mpl.rcdefaults()
        settings.update(fonts | {"svg.fonttype": "none", "svg.hashsalt": "snugfit"})
        yield


def _legend(owner: Axes | Figure, axes: Sequence[Axes], letters: int, **place: Any) -> int:
    """List each labelled line once, in as few rows as fit. Return how many that is."""
    handles = {str(line.get_label()): line for ax in axes for line in ax.lines if _named(line)}
    labels = [shortened(label, LONGEST_LEGEND) for label in handles]
    if not labels:
        return 0
    for rows in range(1, len(labels) + 1):
        columns = np.array_split([len(label) + 6 for label in labels], -(-len(labels) // rows))
        if sum(column.max() for column in columns) <= letters:
            break
    blank = ["-"] * len(labels)
    legend = owner.legend([*handles.values()], blank, ncols=len(columns), **LEGEND_LOOK, **place)
    # Set afterwards, since Matplotlib drops a label that starts with an underscore.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **AS_TYPED)
    for handle in legend.get_lines():
        handle.set(alpha=1, markersize=np.clip(handle.get_markersize(), 5, 12))
    return rows


def _named(line: Any) -> bool:
    return not line.get_label().startswith(("_child", "_nolegend_")) and bool(line.get_label())


def _letters(ax: Axes) -> int:
    """About how much small print fits across the axes."""
    return max(int(ax.bbox.width / ax.figure.dpi * LETTERS_PER_INCH), 20)


def _wrapped(note: str, letters: int) -> list[str]:
    return [line for part in note.splitlines() for line in textwrap.wrap(part, letters) or [" "]]


def write_heading(ax: Axes, title: str, note: str, legend: bool = True) -> float:
    """Stack title, note and legend above the axes, where they hide no data. Return their inches."""
    letters = _letters(ax)
    height = 7.0
    if legend:
        place = {"loc": "lower left", "bbox_to_anchor": (0, 1.02), "borderaxespad": 0}
        height += LINE_HEIGHT * _legend(ax, [ax], letters, **place)
    if note:
        lines = _wrapped(note, letters)
        look = {"fontsize": SMALL, "alpha": 0.7, "va": "bottom", "linespacing": 1.35, **AS_TYPED}
        where: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
        ax.annotate("\n".join(lines), (0, 1), (0, height), **where, **look)
        height += LINE_HEIGHT * len(lines) + 1
    title = textwrap.fill(title, int(0.7 * letters))
    look = {"fontsize": LARGE, "fontweight": "bold", "ha": "left", "x": 0, "y": 1, **AS_TYPED}
    ax.set_title(title, loc="center", pad=height + 3, **look)
    return height / 72


def draw_chart(ax: Axes, chart: Chart) -> None:
    """Draw a chart's axes and layers. `write_heading` adds its title, note and legend."""
    prepare_axes(ax, chart.x, chart.y)
    if chart.equal_scales:
        ax.set_aspect("equal", anchor="NW")
    for layer in chart.layers:
        draw_layer(ax, layer)
    set_ticks(ax.xaxis, chart.x)
    set_ticks(ax.yaxis, chart.y)


def axes_grid(figure: Figure, count: int, across: int) -> list[Axes]:
    """A grid of axes of about their final width, so that headings can be wrapped to fit."""
    grid = figure.add_gridspec(-(-count // across), across)
    figure.subplotpars.update(left=0.6 / figure.get_figwidth(), right=0.99)
    return [figure.add_subplot(grid[at]) for at in range(count)]


def _panels(figure: Figure, charts: Sequence[Chart]) -> list[Axes]:
    """Size the figure and make its axes: up to three to a row, or four as a square."""
    count = len(charts)
    across = 2 if count == 4 else min(count, 3)
    down = -(-count // across)
    width, height = ALONE if count == 1 else (PANEL[0] * across, PANEL[1] * down + 0.9)
    if any(chart.equal_scales for chart in charts):
        height += down * SQUARE_EXTRA
    figure.set_size_inches(width, height + down * max(slant_depth(chart.x) for chart in charts))
    return axes_grid(figure, count, across)


def _given_axes(ax: Any, scene: Scene) -> list[Axes]:
    axes = list(np.ravel(np.array(ax, dtype=object)))
    if not axes or not all(isinstance(each, Axes) for each in axes):
        raise SnugfitError(f"ax must be a Matplotlib Axes or a list of them, not {ax!r:.60}.")
    if 1 < len(axes) < len(scene.charts):
        raise SnugfitError(
            f"This plot has {counted(len(scene.charts), 'panel')}, but ax lists {len(axes)}. "
            "Give an Axes for each, or just one."
        )
    return axes


def figure_of(scene: Scene, ax: Any = None) -> Figure:
    """Draw on the given axes, or on a new figure."""
    if ax is not None:
        axes = _given_axes(ax, scene)
        charts = [scene.alone or scene.charts[0]] if len(axes) == 1 else scene.charts
        for each, chart in zip(axes, charts, strict=False):
            draw_chart(each, chart)
            write_heading(each, chart.title, chart.note)
        return axes[0].figure.figure
    figure = NotebookFigure(layout="constrained")
    figure.get_layout_engine().set(w_pad=0.12, h_pad=0.08)  # type: ignore[union-attr,call-arg]
    axes = _panels(figure, scene.charts)
    for each, chart in zip(axes, scene.charts, strict=True):
        draw_chart(each, chart)
    if len(axes) == 1:
        write_heading(axes[0], chart.title or scene.title, chart.note or scene.note)
    else:
        _head_panels(figure, axes, scene)
    return figure


def _head_panels(figure: Figure, axes: Sequence[Axes], scene: Scene) -> None:
    """Give the panels their titles, kept level by blank lines, and one legend for them all."""
    notes = [_wrapped(chart.note, min(map(_letters, axes))) for chart in scene.charts]
    for ax, chart, lines in zip(axes, scene.charts, notes, strict=True):
        lines += [" "] * (max(map(len, notes)) - len(lines))
        write_heading(ax, chart.title, "\n".join(lines), legend=False)
    letters = int(figure.get_figwidth() * LETTERS_PER_INCH)
    _legend(figure, axes, letters, loc="outside lower center")
    if not scene.title:
        return
    lines = textwrap.wrap(scene.note, letters)
    # The title's blank lines keep room for the note, which the layout would overlook.
    look = {"fontsize": LARGE + 1, "fontweight": "bold", "ha": "left", **AS_TYPED}
    title = figure.suptitle(scene.title + "\n" * len(lines), x=0.012, **look)
    look = {"fontsize": SMALL, "alpha": 0.7, "va": "bottom", "linespacing": 1.35, **AS_TYPED}
    figure.axes[0].annotate("\n".join(lines), (0, 0), xycoords=title, in_layout=False, **look)
