"""Scales, ticks and labels. Everything is set on the axes given, and nothing globally."""

from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis as DrawnAxis

from snugfit.diagnosis.scenes.records import Axis

# The user's names are never read as TeX.
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
LARGE, NORMAL, SMALL = 11.5, 10, 9
ROUND_STEPS = [1, 2, 5, 10]
GRID_COLOUR = "#8A8F98"
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
# Names under an axis are slanted once they have more letters than this between them.
LEVEL_LETTERS = 36
SLANTED: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
LONGEST_TICK, LONGEST_LABEL = 28, 60


def shortened(text: str, most: int) -> str:
    """Cut the middle out of a long name: its end often tells it from its neighbours."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def log_tick(value: float) -> str:
    """As in 0.01, 5,000 and 2×10⁻⁶."""
    if 1e-3 <= value < 1e6:
        return f"{value:,.6g}"
    digits, power = f"{value:.2e}".split("e")
    factor = "" if float(digits) == 1 else f"{float(digits):g}×"
    return f"{factor}10{str(int(power)).translate(SUPERSCRIPTS)}"


class _Grouped(ticker.ScalarFormatter):
    """Writes large round numbers in full, as 250,000, where the usual way is a factor aside."""

    def __init__(self) -> None:
        super().__init__(useOffset=False, useMathText=False, usetex=False)
        self.set_powerlimits((-5, 10))

    def __call__(self, x: float, pos: int | None = None) -> str:
        large = 1e4 <= np.abs(self.axis.get_view_interval()).max() < 1e10  # type: ignore[union-attr]
        return self.fix_minus(f"{x:,.0f}") if large and x % 1 == 0 else super().__call__(x, pos)


def _log_ticks(drawn: DrawnAxis, axis: Axis) -> None:
    low, high = sorted(drawn.get_view_interval())
    locator: ticker.Locator = ticker.LogLocator(numticks=7)
    if high < 8 * low:
        locator = ticker.MaxNLocator(6, steps=ROUND_STEPS)
    elif high < 300 * low:
        locator = ticker.LogLocator(subs=(1, 2, 5) if high < 60 * low else (1, 3), numticks=9)
    # A named position, such as that of a penalty of 0, stands in for all that lies below.
    floor = 3 * max(axis.names, default=0)
    ticks = [tick for tick in locator.tick_values(low, high) if max(low, floor) <= tick <= high]
    drawn.set_major_locator(ticker.FixedLocator([*axis.names, *ticks]))
    drawn.set_major_formatter(lambda value, _: axis.names.get(value) or log_tick(value))
    drawn.set_minor_locator(ticker.NullLocator())


def set_ticks(drawn: DrawnAxis, axis: Axis) -> None:
    """Call this once the limits are known."""
    if axis.scale == "log":
        _log_ticks(drawn, axis)
    elif axis.scale == "names":
        names = [shortened(name, LONGEST_TICK) for name in axis.names.values()]
        crowded = drawn is drawn.axes.xaxis and len(names) * max(map(len, names)) > LEVEL_LETTERS
        drawn.set_ticks(list(axis.names), names, **AS_TYPED, **(SLANTED if crowded else {}))
        drawn.grid(visible=False)
    elif axis.scale == "date":
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        drawn.set_major_locator(locator)
        drawn.set_major_formatter(dates.ConciseDateFormatter(locator, usetex=False))
    else:
        # Long numbers need room.
        long = drawn is drawn.axes.xaxis and np.abs(drawn.get_view_interval()).max() >= 1e4
        whole = axis.scale == "whole"
        drawn.set_major_locator(
            ticker.MaxNLocator(5 if long else 8, integer=whole, steps=ROUND_STEPS, min_n_ticks=1)
        )
        drawn.set_major_formatter(_Grouped())


def prepare_axes(ax: Axes, x: Axis, y: Axis) -> None:
    """What must be settled before anything is drawn."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GRID_COLOUR)
    ax.tick_params(labelsize=SMALL, length=0, pad=5)
    ax.grid(color=GRID_COLOUR, alpha=0.2, linewidth=0.7)
    ax.set_axisbelow(True)
    ax.set_xlabel(shortened(x.label, LONGEST_LABEL), fontsize=NORMAL, **AS_TYPED)
    ax.set_ylabel(shortened(y.label, LONGEST_LABEL), fontsize=NORMAL, **AS_TYPED)
    for axis, set_scale, set_limits in (
        (x, ax.set_xscale, ax.set_xlim),
        (y, ax.set_yscale, ax.set_ylim),
    ):
        if axis.scale == "log":
            set_scale("log")
        if axis.limits is not None:
            set_limits(*axis.limits)
