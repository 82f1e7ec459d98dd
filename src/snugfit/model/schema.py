"""What a model file holds, field by field. docs/model-file.md describes it."""

from typing import Annotated, Generic, Literal, TypeVar

from msgspec import Meta, Struct

from snugfit.columns.encoding import Encoding
from snugfit.rows.table import Column
from snugfit.spec.request import MAX_DEGREE
from snugfit.terms.stored import Ends, Index, Numbers, StoredBlock

FORMAT = "snugfit model"
VERSION = 2

# The union of the records in `terms.kinds`.
Parts = TypeVar("Parts", bound=StoredBlock)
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


class StoredDrift(Struct):
    inputs: list[Index]
    ends: list[Numbers]
    slope: list[Numbers]
    bend: list[Numbers]
    swing: list[Numbers]
    power: Annotated[int, Meta(ge=1, le=MAX_DEGREE)]


class StoredIntervals(Struct):
    inputs: list[Index]
    knots: Annotated[list[Annotated[Numbers, Meta(min_length=1)]], Meta(min_length=1)]
    heights: list[list[LogSize]]
    shares: list[Annotated[float, Meta(gt=0, lt=1)]]
    quantiles: Numbers
    ends: list[Numbers] | None
    whole: bool
    drift: StoredDrift | None


class StoredSigma(Struct):
    column: Column
    excess: Annotated[float, Meta(ge=1)]
    fit_variance: Annotated[float, Meta(ge=0)]


class StoredFamily(Struct):
    name: str
    settings: dict[str, float]


class StoredModel(Struct, Generic[Parts]):
    format: str
    version: int
    target: str
    classes: Annotated[list[bool | int | float | str | Label], Meta(min_length=2)] | None
    family: StoredFamily
    exposure: Column | None
    degree: Annotated[int, Meta(ge=0, le=MAX_DEGREE)] | None
    penalty: Literal["ridge", "lasso", "elastic-net", "subset", "none"]
    lam: Annotated[float, Meta(ge=0)] | None
    encoding: Encoding
    ranges: Ends | None
    parts: Annotated[list[Parts], Meta(min_length=1)]
    intervals: StoredIntervals | None
    sigma: StoredSigma | None
    threshold: Annotated[float, Meta(gt=0, lt=1)] | None
