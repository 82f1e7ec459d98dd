"""Draw a chart as SVG for a page, with an animation's frames as groups to show in turn."""

import io
import re
import warnings
from collections.abc import Sequence

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.transforms import Transform

from snugfit.pictures.drawing.axes import MOST_SLANTED, slant_depth
from snugfit.pictures.drawing.figures import axes_grid, draw_chart, write_heading
from snugfit.pictures.drawing.layers import draw_layer
from snugfit.pictures.drawing.margins import lay_out
from snugfit.pictures.scenes.records import Chart, Heatmap, Layer, Surface

# In inches, without the legend. Labels can still be read at a phone's width, or three to a row.
SIZE, NARROW_SIZE = (4.5, 3.2), (3.7, 3.0)
# Crowds of points are stored as pixels, at about twice a screen's usual density to stay sharp.
DPI, LAYOUT_DPI = 170, 100
# In pixels: how far a simplified contour may stray.
TOLERANCE = 0.3


class _Canvas(FigureCanvasSVG):
    """Measures text with a renderer that all charts share, so that they share its cache."""

    def __init__(self, figure: Figure, ruler: RendererAgg) -> None:
        super().__init__(figure)
        self._ruler = ruler

    def get_renderer(self) -> RendererAgg:
        return self._ruler


class SvgRenderer:
    """Draws charts as SVG. It reuses axes of the same scales, since making them is slow."""

    def __init__(self) -> None:
        self._used: dict[object, Axes] = {}
        self._ruler = RendererAgg(1, 1, LAYOUT_DPI)

    def _new_axes(self, size: tuple[float, float]) -> Axes:
        figure = Figure(figsize=size, dpi=LAYOUT_DPI)
        _Canvas(figure, self._ruler)
        return axes_grid(figure, 1, 1)[0]

    def svg_of(
        self, chart: Chart, frames: Sequence[Sequence[Layer]] = (), narrow: bool = False
    ) -> Markup:
        """What frame i adds has the attribute data-frame="i". The page writes the heading."""
        size, slant = NARROW_SIZE if narrow else SIZE, slant_depth(chart.x)
        kind = (chart.x.scale, chart.y.scale, size, slant > 0, len(chart.x.names) > MOST_SLANTED)
        # Used axes would keep their colour bar, and any limits that a chart does not set.
        plain = (
            chart.x.limits
            and chart.y.limits
            and not {Heatmap, Surface} & set(map(type, chart.layers))
        )
        ax = self._used.get(kind) if plain else None
        ax = ax or self._new_axes(size)
        figure, place = ax.figure.figure, ax.get_position()
        draw_chart(ax, chart)
        figure.set_figheight(size[1] + write_heading(ax, "", "") + slant)
        body = _body(_document(ax, frames))
        if plain:
            for artist in filter(None, [*ax.lines, *ax.collections, ax.get_legend()]):
                artist.remove()
            ax.set_position(place)
            self._used[kind] = ax
        description = chart.title or f"{chart.y.label} against {chart.x.label}"
        box = f"0 0 {72 * figure.get_figwidth():g} {72 * figure.get_figheight():g}"
        opening = Markup('<svg viewBox="{}" role="img" aria-label="{}">').format(box, description)
        return opening + body


def _document(ax: Axes, frames: Sequence[Sequence[Layer]]) -> str:
    figure, text = ax.figure.figure, io.StringIO()
    ax.set_autoscale_on(False)
    with warnings.catch_warnings():
        # The browser sets the text, and has fonts for scripts that Matplotlib's lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        lay_out(ax)
        for at, layers in enumerate(frames):
            for layer in layers:
                for artist in draw_layer(ax, layer):
                    artist.set_gid(f"frame-{at}")
                    if isinstance(artist, ContourSet):
                        artist.set_paths([_simplified(p, ax.transData) for p in artist.get_paths()])
        figure.savefig(text, format="svg", dpi=DPI, transparent=True)
    return text.getvalue()


def _simplified(path: Path, to_pixels: Transform) -> Path:
    """A contour without the corners that are too slight to see, which are most of them."""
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
    """The SVG's contents, made smaller. Text is escaped, so the patterns match only tags."""
    body = document.partition("</metadata>")[2]
    body = re.sub(r'<g id="frame-(\d+)"', r'<g data-frame="\1"', body)
    body = re.sub(r'<g id="[^"]*"', "<g", body)
    # Black and white follow the page's own colours, which may be dark.
    body = re.sub(r'<\w+ [^>]*style="[^"]*#(?:000000|ffffff|555555)[^>]*>', _themed, body)
    # Four decimals of a point show nothing, and are a third of the file.
    body = re.sub(r'<path d="[^"]*"', lambda path: _rounded(path[0]), body)
    return Markup(body)


def _themed(tag: re.Match[str]) -> str:
    themed = tag[0].replace("#000000", "var(--ink)").replace("#ffffff", "var(--paper)")
    return themed.replace("#555555", "var(--soft)")


def _rounded(path: str) -> str:
    return re.sub(r"(?<=\.\d\d)\d+|\n", "", path)
