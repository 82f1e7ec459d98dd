"""Set one chart's margins by measuring its text once, which is faster than a layout engine."""

from itertools import pairwise

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.layout_engine import TightLayoutEngine
from matplotlib.ticker import FixedFormatter, FixedLocator
from matplotlib.transforms import Bbox

from snugfit.pictures.drawing.axes import NORMAL, FullValueFormatter

# In points: the space around everything, and between neighbouring labels.
MARGIN = 4


def lay_out(ax: Axes) -> None:
    """Make the axes as large as the figure allows beside their ticks, labels and legend."""
    figure = ax.figure.figure
    if len(figure.axes) > 1:  # The other is a colour bar.
        TightLayoutEngine(pad=MARGIN / NORMAL).execute(figure)
        return
    margin, legend = MARGIN * figure.dpi / 72, ax.get_legend()
    below, beside = (Bbox.union([ax.bbox, _ticks_box(axis)]) for axis in (ax.xaxis, ax.yaxis))
    down, left = ax.bbox.y0 - below.y0 + margin, ax.bbox.x0 - beside.x0 + margin
    x_label, y_label = (axis.label.get_window_extent() for axis in (ax.xaxis, ax.yaxis))
    whole = Bbox.union([below, beside, legend.get_window_extent() if legend else ax.bbox])
    whole.update_from_data_xy(
        [(ax.bbox.x0 - left - y_label.width, ax.bbox.y0 - down - x_label.height)], ignore=False
    )
    page = figure.bbox.padded(-margin)
    room = Bbox(page.get_points() - whole.get_points() + ax.bbox.get_points())
    ax.set_position(room.transformed(figure.transFigure.inverted()))
    # A label that is longer than the axes gives way, to stay on the page.
    across = min(0.5, (page.x1 - x_label.width / 2 - room.x0) / room.width)
    up = min(0.5, (page.y1 - y_label.height / 2 - room.y0) / room.height)
    ax.xaxis.set_label_coords(across, -down / room.height)
    ax.yaxis.set_label_coords(-left / room.width, up)
    if isinstance(ax.xaxis.get_major_formatter(), FullValueFormatter) or ax.get_xscale() == "log":
        _thin_crowded_ticks(ax.xaxis, margin)


def _ticks_box(axis: Axis) -> Bbox:
    # A locator offers ticks beyond the ends, which would be made and never drawn.
    (low, high), ticks = sorted(axis.get_view_interval()), axis.get_majorticklocs()
    axis.set_major_locator(FixedLocator([tick for tick in ticks if low <= tick <= high]))
    # A label with no place of its own measures the ticks again each time that it is drawn.
    axis.set_label_coords(0.5, 0.5)
    return axis.get_tightbbox(for_layout_only=True) or axis.axes.bbox


def _thin_crowded_ticks(axis: Axis, margin: float) -> None:
    """Blank every second tick label, if the labels would run into each other."""
    labels = axis.get_majorticklabels()
    boxes = [label.get_window_extent().padded(margin / 2) for label in labels]
    if len(labels) > 2 and any(one.overlaps(other) for one, other in pairwise(boxes)):
        texts = ["" if at % 2 else label.get_text() for at, label in enumerate(labels)]
        axis.set_major_formatter(FixedFormatter(texts))
