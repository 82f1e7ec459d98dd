"""The few operations that every exported model is made of, in no particular language."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct, structs

from snugfit.spec.arrays import Floats


class Expression(Struct, frozen=True):
    """A value that is computed for one row. Two are equal if they are built alike."""


class Step(Expression, frozen=True, eq=False):
    """A named value, computed once. Its `role` is a word such as "input" or "score"."""

    role: str
    label: str
    value: Expression


# A coefficient and its factors. The constant has no factors.
Product = tuple[float, tuple[Expression, ...]]


class Sum(Expression, frozen=True):
    """A sum of products, each with its coefficient."""

    terms: tuple[Product, ...]


class Quotient(Expression, frozen=True):
    above: Expression
    below: Expression | float


class Modulo(Expression, frozen=True):
    """The remainder of a division by the `period`, which is never negative."""

    value: Expression
    period: float


class Clamp(Expression, frozen=True):
    """The value clipped to [low, high]. Either limit may be infinite."""

    value: Expression
    low: float
    high: float


class Call(Expression, frozen=True):
    function: Literal["log", "exp", "floor"]
    value: Expression


class Logistic(Expression, frozen=True):
    """1 / (1 + exp(−sign · score))."""

    score: Step
    sign: Literal[1, -1] = 1


class Power(Expression, frozen=True):
    """A plain power of 2 or more, or the Chebyshev polynomial of that degree."""

    base: Step
    degree: int
    chebyshev: bool = False


class Equals(Expression, frozen=True):
    """1 if a category's level has this code, else 0."""

    level: Step
    code: int


class Where(Expression, frozen=True):
    """`then` where the `flag` is 1, and `otherwise` where it is 0."""

    flag: Step
    then: float
    otherwise: Expression


class Largest(Expression, frozen=True):
    values: tuple[Step, ...]


class Choice(Expression, frozen=True, eq=False):
    """The number that `cases` maps a key to, or else `default`. A key is text or a number."""

    key: Step
    cases: Mapping[Any, float]
    default: float


class Dimension(Struct, frozen=True):
    """One axis of a `Lookup`: a cell for each of the ascending `knots`, then one for a `gap`.

    discrete : whether the value must equal a knot. Any other value makes the lookup 0.
    gap : a flag that is 1 where the value is missing.
    labels : what each cell stands for, to show to a reader.
    """

    name: str
    value: Step
    knots: tuple[float, ...]
    labels: tuple[str, ...]
    discrete: bool = False
    gap: Step | None = None


class Lookup(Expression, frozen=True, eq=False):
    """A table of 1 to 3 dimensions, interpolated linearly and constant beyond its knots."""

    name: str
    dimensions: tuple[Dimension, ...]
    values: Floats


def plus(value: Expression, number: float) -> Expression:
    return Sum(((1, (value,)), (number, ()))) if number else value


def times(value: Expression, number: float) -> Expression:
    return value if number == 1 else Sum(((number, (value,)),))


def operands(expression: Expression) -> list[Expression]:
    """The expressions that this one is made of."""
    match expression:
        case Sum(terms):
            return [factor for _, factors in terms for factor in factors]
        case Largest(values):
            return list(values)
        case Lookup(dimensions=dimensions):
            return [step for v in dimensions for step in (v.value, v.gap) if step is not None]
    return [field for field in structs.astuple(expression) if isinstance(field, Expression)]
