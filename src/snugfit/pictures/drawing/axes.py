"""Scales, ticks and labels. Everything is set on the axes given, and nothing globally."""

import textwrap
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis as DrawnAxis

from snugfit.pictures.scenes.records import Axis
from snugfit.spec.words import shortened

# The user's names are never read as TeX.
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
LARGE, NORMAL, SMALL = 11.5, 10, 9
ROUND_STEPS = [1, 2, 5, 10]
GRID_COLOUR = "#8A8F98"
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
# Names under an axis are slanted once they have more letters than this between them.
LEVEL_LETTERS = 36
SLANTED: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
SLANTED_LETTER = 0.04
# More names than this stand upright, in smaller print.
MOST_SLANTED, UPRIGHT_LETTER = 12, 0.055
UPRIGHT: dict[str, Any] = {"rotation": 90, "fontsize": 7.5}
LONGEST_TICK, LONGEST_LABEL = 28, 96
# Labels wrap at this many letters.
X_LETTERS, Y_LETTERS = 44, 34


def _scientific(value: float) -> str:
    digits, power = f"{value:.3e}".split("e")
    factor = "" if float(digits) == 1 else f"{float(digits):g}×"
    return f"{factor}10{str(int(power)).translate(SUPERSCRIPTS)}" if value else "0"


def _log_tick(value: float) -> str:
    """As in 0.01, 5,000 and 2×10⁻⁶."""
    return f"{value:,.6g}" if 1e-3 <= value < 1e6 else _scientific(value)


class FullValueFormatter(ticker.Formatter):
    """Writes each tick's whole value, since a common factor in the corner is easily missed."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}"

    def format_ticks(self, values: list[float]) -> list[str]:
        top, step = max(map(abs, values), default=0), np.diff(values).min(initial=np.inf)
        if len(values) < 2 or not step > 0:
            return [self(value) for value in values]
        if not 1e-4 < top < 1e7 and step > top / 1000:
            texts = [_scientific(round(value / step) * step) for value in values]
        else:
            form = f"z{',' if top >= 1e4 else ''}.{max(-int(np.floor(np.log10(1.01 * step))), 0)}f"
            texts = [format(value, form) for value in values]
        return [self.fix_minus(text) for text in texts]


def _log_ticks(drawn: DrawnAxis, axis: Axis) -> None:
    low, high = sorted(drawn.get_view_interval())
    locator: ticker.Locator = ticker.LogLocator(numticks=7)
    if high < 8 * low:
        locator = ticker.MaxNLocator(6, steps=ROUND_STEPS)
    elif high < 300 * low:
        locator = ticker.LogLocator(subs=(1, 2, 5) if high < 60 * low else (1, 3), numticks=9)
    # A named position, such as that of a penalty of 0, stands in for all that lies below.
    floor = max(axis.names, default=0) * (high / low) ** 0.08
    ticks = [tick for tick in locator.tick_values(low, high) if max(low, floor) <= tick <= high]
    drawn.set_major_locator(ticker.FixedLocator([*axis.names, *ticks]))
    drawn.set_major_formatter(lambda value, _: axis.names.get(value) or _log_tick(value))
    drawn.set_minor_locator(ticker.NullLocator())


def _names(axis: Axis) -> list[str]:
    return [shortened(name, LONGEST_TICK) for name in axis.names.values()]


def slant_depth(x: Axis) -> float:
    """The inches that slanted names take under an axis, or 0 if they fit level."""
    longest = max(map(len, _names(x))) if x.scale == "names" else 0
    letter = UPRIGHT_LETTER if len(x.names) > MOST_SLANTED else SLANTED_LETTER
    return letter * longest if len(x.names) * longest > LEVEL_LETTERS else 0


def set_ticks(drawn: DrawnAxis, axis: Axis) -> None:
    """Place and format an axis's ticks. Call this once the limits are known."""
    if axis.scale == "log":
        _log_ticks(drawn, axis)
    elif axis.scale == "names":
        crowded = drawn is drawn.axes.xaxis and slant_depth(axis)
        look = SLANTED if crowded else {}
        if len(axis.names) > MOST_SLANTED:
            look = UPRIGHT if crowded else {"fontsize": UPRIGHT["fontsize"]}
        drawn.set_ticks(list(axis.names), _names(axis), **AS_TYPED, **look)
        drawn.grid(visible=False)
    elif axis.scale == "date":
        # Margins may reach past the years 1 to 9999, for which Matplotlib has no dates.
        ends = dates.date2num(np.array(["0001-01-02", "9999-12-31"], "datetime64[D]"))
        low, high = np.clip(drawn.get_view_interval(), *ends)
        drawn.set_view_interval(low, high, ignore=True)
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        drawn.set_major_locator(locator)
        drawn.set_major_formatter(dates.ConciseDateFormatter(locator, usetex=False))
    else:
        ends = drawn.get_view_interval()
        # Long numbers need room.
        digits = max(np.abs(ends).max(), 100 * np.abs(ends).max() / np.ptp(ends))
        bins = 8 if digits < 1e4 or drawn is drawn.axes.yaxis else 5 if digits < 1e7 else 2
        whole = axis.scale == "whole"
        drawn.set_major_locator(
            ticker.MaxNLocator(
                bins, integer=whole, steps=ROUND_STEPS, min_n_ticks=1 if whole else 2
            )
        )
        drawn.set_major_formatter(FullValueFormatter())


def _label(axis: Axis, letters: int) -> str:
    return textwrap.fill(shortened(axis.label, LONGEST_LABEL), letters, break_on_hyphens=False)


def prepare_axes(ax: Axes, x: Axis, y: Axis) -> None:
    """Set the look, labels, scales and limits. Call this before drawing any layer."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GRID_COLOUR)
    ax.tick_params(labelsize=SMALL, bottom=False, left=False, length=0, pad=5)
    ax.grid(color=GRID_COLOUR, alpha=0.2, linewidth=0.7)
    ax.set_axisbelow(True)
    ax.set_xlabel(_label(x, X_LETTERS), fontsize=NORMAL, **AS_TYPED)
    ax.set_ylabel(_label(y, Y_LETTERS), fontsize=NORMAL, **AS_TYPED)
    for axis, set_scale, set_limits in (
        (x, ax.set_xscale, ax.set_xlim),
        (y, ax.set_yscale, ax.set_ylim),
    ):
        if axis.scale == "log":
            set_scale("log")
        if axis.limits is not None:
            set_limits(*axis.limits)
