"""A chart as SVG to be placed in a page, with a film's frames as groups to show one at a time."""

import io
import re
import warnings
from collections.abc import Sequence

import numpy as np
from markupsafe import Markup
from matplotlib.contour import ContourSet
from matplotlib.layout_engine import TightLayoutEngine
from matplotlib.path import Path
from matplotlib.ticker import FixedLocator
from matplotlib.transforms import Bbox, Transform

from snugfit.diagnosis.scenes.records import Chart, Layer
from snugfit.views.axes import NORMAL, slant_depth
from snugfit.views.figures import Picture, axes_grid, draw_chart, write_heading
from snugfit.views.layers import draw_layer

# In inches, without the legend. Labels can still be read at a phone's width, or three to a row.
SIZE, NARROW_SIZE = (4.5, 3.2), (3.7, 3.0)
# Of crowds of points, which are pixels. Twice a screen's usual, to stay sharp.
DPI = 170
# In pixels: how far a simplified contour may stray.
TOLERANCE = 0.3
# In points: the space around everything.
MARGIN = 4


def svg_of(chart: Chart, frames: Sequence[Sequence[Layer]] = (), narrow: bool = False) -> Markup:
    """What frame i adds has the attribute data-frame="i". The page writes the chart's heading."""
    figure = Picture(figsize=NARROW_SIZE if narrow else SIZE)
    (ax,) = axes_grid(figure, 1, 1)
    draw_chart(ax, chart)
    figure.set_figheight(figure.get_figheight() + write_heading(ax, "", "") + slant_depth(chart.x))
    ax.set_autoscale_on(False)
    text = io.StringIO()
    with warnings.catch_warnings():
        # The browser sets the text, and has fonts for scripts that Matplotlib's lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        _lay_out(figure)
        for at, layers in enumerate(frames):
            for layer in layers:
                for artist in draw_layer(ax, layer):
                    artist.set_gid(f"frame-{at}")
                    if isinstance(artist, ContourSet):
                        artist.set_paths([_simplified(p, ax.transData) for p in artist.get_paths()])
        figure.savefig(text, format="svg", dpi=DPI, transparent=True)
    description = chart.title or f"{chart.y.label} against {chart.x.label}"
    box = f"0 0 {72 * figure.get_figwidth():g} {72 * figure.get_figheight():g}"
    opening = Markup('<svg viewBox="{}" role="img" aria-label="{}">').format(box, description)
    return opening + _body(text.getvalue())


def _lay_out(figure: Picture) -> None:
    """Measure the text around the axes once, where a layout engine would do so many times."""
    ax, *colour_bars = figure.axes
    if colour_bars:
        TightLayoutEngine(pad=MARGIN / NORMAL).execute(figure)
        return
    before, boxes = ax.bbox.frozen(), [ax.bbox]
    for axis in (ax.xaxis, ax.yaxis):
        # Ticks are slow to make, and a locator offers some beyond the ends.
        (low, high), ticks = sorted(axis.get_view_interval()), axis.get_majorticklocs()
        axis.set_major_locator(FixedLocator([tick for tick in ticks if low <= tick <= high]))
        boxes.append(axis.get_tightbbox(for_layout_only=True) or before)
    if legend := ax.get_legend():
        boxes.append(legend.get_window_extent())
    overhang = Bbox.union(boxes).get_points() - before.get_points()
    after = Bbox(figure.bbox.padded(-MARGIN * figure.dpi / 72).get_points() - overhang)
    ax.set_position(after.transformed(figure.transFigure.inverted()))
    # A label that is given no place measures the ticks again to find one.
    ax.xaxis.set_label_coords(0.5, (ax.xaxis.label.get_position()[1] - before.y0) / after.height)
    ax.yaxis.set_label_coords((ax.yaxis.label.get_position()[0] - before.x0) / after.width, 0.5)


def _simplified(path: Path, to_pixels: Transform) -> Path:
    """A contour has a corner in every cell that it crosses, and few of them show."""
    if path.codes is None or not len(path):
        return path
    opened = Path(to_pixels.transform(path.vertices), np.minimum(path.codes, Path.LINETO))
    opened.simplify_threshold = TOLERANCE
    fewer = opened.cleaned(simplify=True)
    assert fewer.codes is not None
    drawn = np.asarray(fewer.codes) != Path.STOP
    corners = to_pixels.inverted().transform(np.asarray(fewer.vertices)[drawn])
    return Path(corners, np.asarray(fewer.codes)[drawn])


def _body(document: str) -> Markup:
    """Matplotlib has escaped all text, so the patterns here can match only its own tags."""
    body = document.partition("</metadata>")[2]
    body = re.sub(r'<g id="frame-(\d+)"', r'<g data-frame="\1"', body)
    body = re.sub(r'<g id="[^"]*"', "<g", body)
    # Four decimals of a point show nothing, and are a third of the file.
    body = re.sub(r'<path d="[^"]*"', lambda path: _rounded(path[0]), body)
    return Markup(body)


def _rounded(path: str) -> str:
    return re.sub(r"(?<=\.\d\d)\d+|\n", "", path)
