"""Print a `Program`. A subclass for each language gives its syntax and its surrounding text."""

import math
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, TypeVar

from snugfit.columns.sources import Source
from snugfit.model.export.expressions import (
    Call,
    Clamp,
    Equals,
    Expression,
    Largest,
    Power,
    Quotient,
    Read,
    Step,
    Sum,
)
from snugfit.model.export.program import Program
from snugfit.rows.reading.convert import marker_values

Item = TypeVar("Item")

# A sum with more text than this gets a line for each term.
SHORT_SUM = 76
# Parsers recurse on each term of a sum, and SQL engines stop at a depth of 1,000.
GROUP = 100
# PostgreSQL cuts names at 63 bytes.
LABEL_LENGTH = 32


class Printer(ABC):
    """Walks a program's expressions and prints them.

    `FORMS` has a language's format strings for "log", "exp", "min", "max", "power" and "equals".
    """

    FORMS: ClassVar[dict[str, str]]
    TIMES = " * "

    def __init__(self, program: Program) -> None:
        self.program = program
        self.taken: set[str] = set()
        self.known: dict[Step | Power, str] = {}

    @classmethod
    def write(cls, program: Program) -> str:
        return cls(program).document()

    @abstractmethod
    def document(self) -> str:
        """Everything that the user gets."""

    @abstractmethod
    def define(self, step: Step, text: str) -> str:
        """Record that a step has this text, and return what stands for it from now on."""

    @abstractmethod
    def read(self, read: Read) -> str: ...

    @abstractmethod
    def largest(self, values: list[str]) -> str: ...

    def outputs(self) -> list[str]:
        """Define every step, the inputs first."""
        for step in self.program.inputs:
            self.text(step)
        return [self.text(step) for step in self.program.outputs]

    def text(self, expression: Expression | float) -> str:
        match expression:
            case Step(value=value):
                if expression not in self.known:
                    self.known[expression] = self.define(expression, self.text(value))
                return self.known[expression]
            case Read():
                return self.read(expression)
            case Sum(terms):
                return self.sum([self.term(*term) for term in terms] or [self.term(0, ())])
            case Quotient(above, below):
                return self.quotient(above, below)
            case Clamp(value, low, high):
                return self.clamp(self.text(value), low, high)
            case Call(function, value):
                return self.FORMS[function].format(self.text(value))
            case Power(base, degree, chebyshev=False):
                return self.FORMS["power"].format(self.text(base), degree)
            case Power():
                return self.chebyshev(expression)
            case Equals(level, code):
                return self.FORMS["equals"].format(self.text(level), code)
            case Largest(values):
                return self.largest([self.text(value) for value in values])
            case _:
                return self.number(expression)

    def number(self, value: float) -> str:
        """The shortest digits that give back the same float64."""
        return repr(float(value)).removesuffix(".0")

    def factor(self, expression: Expression | float) -> str:
        text = self.text(expression)
        return f"({text})" if is_compound(expression) else text

    def term(self, coef: float, factors: Sequence[Expression]) -> str:
        """Its sign, a space, and its product."""
        shown = [] if abs(coef) == 1 and factors else [self.number(abs(coef))]
        return ("- " if coef < 0 else "+ ") + self.TIMES.join([*shown, *map(self.factor, factors)])

    def sum(self, terms: list[str]) -> str:
        if sum(map(len, terms)) <= SHORT_SUM:
            return leading(" ".join(terms))
        whole = nested(terms, lambda group: f"+ (\n{indented(leading(lines(group)))}\n)")
        return whole.removeprefix("+ ")

    def quotient(self, above: Expression, below: Expression | float) -> str:
        return f"{self.factor(above)} / {self.factor(below)}"

    def ends(self, low: float, high: float) -> list[tuple[str, str]]:
        """A clamp's finite ends, each with the comparison that finds a value beyond it."""
        return [(sign, self.number(v)) for sign, v in (("<", low), (">", high)) if math.isfinite(v)]

    def clamp(self, text: str, low: float, high: float) -> str:
        for sign, end in self.ends(low, high):
            text = self.FORMS["max" if sign == "<" else "min"].format(text, end)
        return text

    def chebyshev(self, power: Power) -> str:
        """T(m + n) = 2 T(m) T(n) − T(m − n), with m and n as equal as can be: few levels deep."""
        if power not in self.known:
            base, half = power.base, power.degree // 2
            halves = [base if d == 1 else Power(base, d, True) for d in (half, power.degree - half)]
            value = Sum([(2, tuple(halves)), (-1, (base,) if power.degree % 2 else ())])
            self.known[power] = self.text(Step(f"chebyshev{power.degree}", base.label, value))
        return self.known[power]

    def identifier(self, role: str, label: str = "") -> str:
        """A new name, which its role keeps clear of every keyword."""
        plain = unicodedata.normalize("NFKD", label).encode("ascii", "ignore").decode().lower()
        words = "_".join(re.findall("[a-z0-9]+", plain))[:LABEL_LENGTH]
        name = stem = f"{role}_{words}".rstrip("_")
        if name in self.taken:
            name = f"{stem}_{len(self.taken)}"
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name


def is_compound(expression: Expression | float) -> bool:
    """Whether it needs brackets to be a factor."""
    if isinstance(expression, Sum) and len(expression.terms) == 1:
        coef, factors = expression.terms[0]
        return coef < 0 or bool(factors)
    return isinstance(expression, Sum | Quotient)


def leading(text: str) -> str:
    """A sum's text, its first sign written as that of a number."""
    return text[2:] if text[0] == "+" else f"-{text[2:]}"


def lines(texts: Sequence[str]) -> str:
    return "\n".join(texts)


def indented(text: str) -> str:
    return "    " + text.replace("\n", "\n    ")


def batches(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def nested(texts: Sequence[str], join: Callable[[Sequence[str]], str], size: int = GROUP) -> str:
    """Join texts in groups, and those in groups, until one is left."""
    joined = [join(group) for group in batches(texts, size)]
    return joined[0] if len(joined) == 1 else nested(joined, join, size)


def gap_numbers(source: Source) -> list[float]:
    """The numbers that the user declared to mean a gap in this column."""
    markers = source.column.markers if source.column.kind == "number" else ()
    return sorted({value for value in marker_values(markers) if math.isfinite(value)})
