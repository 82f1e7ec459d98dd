"""The few operations that every exported model is made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from snugfit.columns.sources import Source


@dataclass(frozen=True, eq=False)
class Read:
    """Something about the column at this `position` among those that the model reads.

    "number" : its value, or `fill` at a gap. A date or a time is in seconds.
    "gap" : 1 where a number is missing, else 0.
    "level" : a category's code, as `level_codes` numbers them.
    """

    what: Literal["number", "gap", "level"]
    source: Source
    position: int

    @property
    def fill(self) -> float | None:
        source = self.source
        return None if source.fill is None else source.origin + source.fill * source.unit


@dataclass(frozen=True, eq=False)
class Step:
    """A value with a name, computed once. Its `role` is a word such as "input" or "score"."""

    role: str
    label: str
    value: "Expression"


@dataclass(frozen=True, eq=False)
class Sum:
    """Of terms, each a coefficient and its factors. The constant has no factors."""

    terms: Sequence[tuple[float, tuple["Expression", ...]]]


@dataclass(frozen=True, eq=False)
class Quotient:
    above: "Expression"
    below: "Expression | float"


@dataclass(frozen=True, eq=False)
class Clamp:
    """Either end may be infinite."""

    value: "Expression"
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Call:
    function: Literal["log", "exp"]
    value: "Expression"


@dataclass(frozen=True)
class Power:
    """A plain power of 2 or more, or the Chebyshev polynomial of that degree."""

    base: Step
    degree: int
    chebyshev: bool


@dataclass(frozen=True, eq=False)
class Equals:
    """1 if a category has this code, else 0."""

    level: Step
    code: int


@dataclass(frozen=True, eq=False)
class Largest:
    values: Sequence[Step]


Expression: TypeAlias = Read | Step | Sum | Quotient | Clamp | Call | Power | Equals | Largest


def plus(value: Expression, number: float) -> Expression:
    return Sum([(1, (value,)), (number, ())]) if number else value


def times(value: Expression, number: float) -> Expression:
    return value if number == 1 else Sum([(number, (value,))])
