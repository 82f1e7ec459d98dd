"""The records that describe a picture, with no drawing library in them.

A `Scene` is one figure. It holds charts, and a `Chart` holds layers of numbers between two axes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias

from numpy.typing import NDArray

from snugfit.diagnosis.overview import Overview
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import Note

# What a colour stands for. A number is a place in a series, such as the classes.
Colour: TypeAlias = Literal["training", "validation", "model", "guide"] | int
# Numbers or, along a date's axis, datetime64.
Positions: TypeAlias = NDArray[Any]

# Colours that stay apart for colour-blind readers run out after this many.
SERIES = 8


@dataclass(frozen=True)
class Axis:
    """One axis of a chart. The scale "whole" has ticks at integers only.

    limits : the values at its start and its end, which may descend. None fits the layers.
    names : what to write at some positions. On a "names" scale these are the only ticks.
    """

    label: str
    scale: Literal["linear", "log", "whole", "names", "date"] = "linear"
    limits: tuple[Any, Any] | None = None
    names: Mapping[float, str] = field(default_factory=dict)


class Line(NamedTuple):
    """A curve, with an optional shaded `band` of shape (2, points).

    The style "levels" draws unconnected markers, for a category, and its band as error bars. The
    style "rug" draws a tick at each place.
    """

    x: Positions
    y: Floats
    colour: Colour
    label: str = ""
    style: Literal["solid", "dashed", "dotted", "marked", "levels", "faint", "rug"] = "solid"
    band: Floats | None = None


class Points(NamedTuple):
    """A scatter of rows. Those that are `held_out` of the fit are drawn hollow.

    bars : how far each row's error bar reaches above and below it.
    """

    x: Positions
    y: Positions
    colour: Colour
    label: str = ""
    held_out: bool = False
    bars: Floats | None = None


class Marker(NamedTuple):
    """A vertical rule at `x`, with a symbol at each height in `y`.

    It shows the chosen model or, if `moving`, the current frame of an animation.
    """

    x: float
    y: Sequence[float] = ()
    label: str = ""
    moving: bool = False


class Regions(NamedTuple):
    """Decision regions: where each class is the likeliest.

    With an `outline` colour, only their borders are drawn.

    margins : (classes, len(y), len(x)), the log odds of each class against the next likeliest.
    """

    x: Positions
    y: Positions
    margins: Floats
    colours: Sequence[Colour]
    outline: Colour | None = None
    label: str = ""


class Heatmap(NamedTuple):
    """Rows of coloured cells. Row i lies at height `y[i]`, and has its own cell `edges[i]`."""

    y: Sequence[float]
    edges: Sequence[Floats]
    values: Sequence[Floats]
    colour: Axis


class Surface(NamedTuple):
    """A map of values on either side of 0, in cells between these edges. NaN is left blank.

    values : (len(y) − 1, len(x) − 1).
    """

    x: Positions
    y: Positions
    values: Floats
    colour: Axis


Layer: TypeAlias = Line | Points | Marker | Regions | Heatmap | Surface


@dataclass(frozen=True)
class Chart:
    """One pair of axes and what is drawn on them.

    note : small print under the title.
    equal_scales : whether a unit is as long on both axes, so that a circle is round.
    """

    x: Axis
    y: Axis
    layers: Sequence[Layer]
    title: str = ""
    note: str = ""
    equal_scales: bool = False

    def plus(self, *layers: Layer) -> "Chart":
        return replace(self, layers=[*self.layers, *layers])


@dataclass(frozen=True)
class Scene:
    """One figure, of one chart or several.

    title, note : what several charts show between them.
    alone : stands for all the charts where there is room for one. By default the first does.
    """

    charts: Sequence[Chart]
    title: str = ""
    note: str = ""
    alone: Chart | None = None


class Frame(NamedTuple):
    """One step of an animation: its caption, and the layers that it adds to each chart.

    verdict : whether its model "underfits", "fits" or "overfits", where that is known.
    """

    name: str
    detail: str
    layers: Sequence[Sequence[Layer]]
    verdict: str = ""


@dataclass(frozen=True)
class Animation:
    """Fixed charts, and frames that are drawn over them in turn.

    chosen : the index of the frame that shows the fitted model.
    setting : the name of what changes from frame to frame.
    """

    charts: Sequence[Chart]
    frames: Sequence[Frame]
    chosen: int
    setting: str


class Table(NamedTuple):
    """Cells as text. `numeric` says which columns are aligned on the right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[bool]
    caption: str = ""


class WrittenFormula(NamedTuple):
    """A model as text.

    lines : one for each output, in the pieces between which a line may break.
    copied : what the button labelled `button` copies.
    """

    lines: Sequence[Sequence[str]]
    note: str
    copied: str
    button: str


@dataclass(frozen=True)
class Report:
    """Everything on the report's page.

    facts : pairs of a name and a value.
    effects, scenes : the pictures that come before the slider, and after it.
    """

    overview: Overview
    facts: Sequence[tuple[str, str]]
    effects: Scene | None
    animation: Animation | None
    scenes: Sequence[Scene]
    formula: WrittenFormula
    coefficients: Table | None
    columns: Table | None
    notes: Sequence[Note]
