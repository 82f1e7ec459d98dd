"""What a model file holds, field by field. docs/model-file.md describes it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from snugfit.columns.encoding import Encoding
from snugfit.rows.table import Column
from snugfit.spec.request import MAX_DEGREE

FORMAT = "snugfit model"
VERSION = 2

Index = Annotated[int, Meta(ge=0)]
Power = Annotated[int, Meta(ge=1, le=MAX_DEGREE)]
Numbers = list[float]
# The logarithm of any float64 lies within these.
LogSize = Annotated[float, Meta(ge=-750, le=750)]


class Header(Struct):
    """What every version starts with."""

    format: str = ""
    version: int = 0


class Label(Struct):
    """A class of a type that JSON lacks."""

    type: str
    text: str


class Ends(Struct):
    """Each input's lowest and highest value. None stands for no limit."""

    low: list[float | None]
    high: list[float | None]


class StoredPart(Struct):
    bounds: Ends | None
    log_shift: list[float | None] | None
    centre: Numbers
    gain: Numbers | None
    chebyshev: bool
    terms: list[tuple[tuple[Index, Power], ...]] | None
    coef: list[Numbers]
    origin: Numbers | None
    remainder: list[Numbers] | None


class StoredIntervals(Struct):
    inputs: list[Index]
    knots: Annotated[list[Annotated[Numbers, Meta(min_length=1)]], Meta(min_length=1)]
    heights: list[list[LogSize]]
    shares: list[Annotated[float, Meta(gt=0, lt=1)]]
    quantiles: Numbers
    ends: list[Numbers] | None
    whole: bool


class StoredSigma(Struct):
    column: Column
    excess: Annotated[float, Meta(ge=1)]
    fit_variance: Annotated[float, Meta(ge=0)]


class StoredFamily(Struct):
    name: str
    settings: dict[str, float]


class StoredModel(Struct):
    format: str
    version: int
    target: str
    classes: Annotated[list[bool | int | float | str | Label], Meta(min_length=2)] | None
    family: StoredFamily
    exposure: Column | None
    degree: Annotated[int, Meta(ge=0, le=MAX_DEGREE)]
    penalty: Literal["ridge", "lasso", "elastic-net", "subset", "none"]
    lam: Annotated[float, Meta(ge=0)] | None
    encoding: Encoding
    ranges: Ends | None
    parts: Annotated[list[StoredPart], Meta(min_length=1)]
    intervals: StoredIntervals | None
    sigma: StoredSigma | None
