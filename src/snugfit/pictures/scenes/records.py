"""A picture is charts, and a chart is layers of numbers between two axes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias

from numpy.typing import NDArray

from snugfit.spec.arrays import Floats
from snugfit.spec.errors import Note

# What a colour stands for. A number is a place in a series, such as the classes.
Ink: TypeAlias = Literal["training", "validation", "model", "guide"] | int
# Numbers or, along a date's axis, datetime64.
Positions: TypeAlias = NDArray[Any]

# Colours that stay apart for colour-blind readers run out after this many.
SERIES = 8


@dataclass(frozen=True)
class Axis:
    """
    limits : the values at its start and its end, which may descend. None fits the layers.
    names : what to write at some positions. On a "names" scale these are the only ticks.
    """

    label: str
    scale: Literal["linear", "log", "whole", "names", "date"] = "linear"
    limits: tuple[Any, Any] | None = None
    names: Mapping[float, str] = field(default_factory=dict)


class Line(NamedTuple):
    """`band`, (2, points), is shaded around it. "levels" are unconnected, as categories are."""

    x: Positions
    y: Floats
    ink: Ink
    label: str = ""
    style: Literal["solid", "dashed", "dotted", "marked", "levels", "faint"] = "solid"
    band: Floats | None = None


class Points(NamedTuple):
    """Rows of data. Those that the fit never saw are `held_out`."""

    x: Positions
    y: Positions
    ink: Ink
    label: str = ""
    held_out: bool = False


class Mark(NamedTuple):
    """A place on the x axis, and heights there: the choice, or where an animation has got to."""

    x: float
    y: Sequence[float] = ()
    label: str = ""
    moving: bool = False


class Regions(NamedTuple):
    """Where each class is the likeliest. With an `outline` ink, only the borders are drawn.

    leads : (classes, len(y), len(x)), the log odds of each class against its nearest rival.
    """

    x: Positions
    y: Positions
    leads: Floats
    inks: Sequence[Ink]
    outline: Ink | None = None
    label: str = ""


class Strips(NamedTuple):
    """Rows of coloured cells: row i lies at height `y[i]`, and is cut at `edges[i]`."""

    y: Sequence[float]
    edges: Sequence[Floats]
    values: Sequence[Floats]
    colour: Axis


Layer: TypeAlias = Line | Points | Mark | Regions | Strips


@dataclass(frozen=True)
class Chart:
    """`note` is small print under the title."""

    x: Axis
    y: Axis
    layers: Sequence[Layer]
    title: str = ""
    note: str = ""

    def plus(self, *layers: Layer) -> "Chart":
        return replace(self, layers=[*self.layers, *layers])


@dataclass(frozen=True)
class Scene:
    """
    title, note : what several charts show between them.
    alone : stands for all the charts where there is room for one. By default the first does.
    """

    charts: Sequence[Chart]
    title: str = ""
    note: str = ""
    alone: Chart | None = None


class Frame(NamedTuple):
    """One candidate: its name, its errors in words, and what it adds to each of the charts."""

    name: str
    detail: str
    layers: Sequence[Sequence[Layer]]


@dataclass(frozen=True)
class Film:
    """Charts that stay, and frames that pass over them. `chosen` is the model's own frame."""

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


@dataclass(frozen=True)
class Report:
    """
    facts : pairs of a name and a value.
    formulas : one for each of the model's outputs, in the pieces between which a line may break.
    """

    title: str
    verdict: str
    evidence: str
    advice: str
    facts: Sequence[tuple[str, str]]
    film: Film | None
    scenes: Sequence[Scene]
    formulas: Sequence[Sequence[str]]
    formula_note: str
    coefficients: Table
    columns: Table | None
    notes: Sequence[Note]
