"""Print a `Program`. A subclass for each language gives its syntax and its surrounding text."""

import math
import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, TypeVar

from snugfit.columns.sources import Source
from snugfit.families.links import MAX_EXPONENT
from snugfit.model.export.inputs import Read
from snugfit.model.export.lookups import Curve, Grid, Levels, Lookups
from snugfit.model.export.program import Program
from snugfit.rows.reading.convert import marker_values
from snugfit.spec.expressions import (
    Call,
    Choice,
    Clamp,
    Equals,
    Expression,
    Largest,
    Logistic,
    Lookup,
    Modulo,
    Power,
    Product,
    Quotient,
    Step,
    Sum,
    Where,
    operands,
)

Item = TypeVar("Item")

# A sum with more text than this gets a line for each term.
SHORT_SUM = 76
# Parsers recurse on each term of a sum, and SQL engines stop at a depth of 1,000.
GROUP = 100
# PostgreSQL cuts names at 63 bytes.
LABEL_LENGTH = 32
# The width to which the items of a table are filled into lines.
LINE_LENGTH = 92


class Printer(ABC):
    """Walks a program's expressions and prints them.

    `FORMS` has a language's format strings for "log", "exp", "floor", "min", "max", "power",
    "equals", "modulo" and "where". A step whose role is among `MINOR` gets no name if it is used
    only once, and is written where it is used.
    """

    FORMS: ClassVar[dict[str, str]]
    MINOR: ClassVar[tuple[str, ...]] = ()
    TIMES = " * "

    def __init__(self, program: Program) -> None:
        self.program, self.forms = program, self.FORMS
        self.taken: set[str] = set()
        self.repeats: Counter[str] = Counter()
        self.known: dict[Step | Power, str] = {}
        self.lookups = Lookups()
        self.uses: Counter[Step] = Counter()
        self.interpolated: list[Curve | Grid] = []
        for step in program.outputs:
            self._count_uses(step, 1)

    def _count_uses(self, expression: Expression, count: int) -> None:
        if isinstance(expression, Step):
            self.uses[expression] += count
            if self.uses[expression] == count:
                self._count_uses(expression.value, 1)
        elif isinstance(expression, Lookup):
            self._count_uses(self.lookups.restated(expression), count)
        else:
            self.interpolated += [expression] if isinstance(expression, Curve | Grid) else []
            # Operands of the other kinds count twice, since some language prints them more than
            # once.
            once = isinstance(expression, Sum | Quotient | Choice | Where | Curve)
            for operand in operands(expression):
                self._count_uses(operand, count if once else 2)

    @abstractmethod
    def define(self, step: Step, text: str) -> str:
        """Record that a step has this text, and return what stands for it from now on."""

    @abstractmethod
    def read(self, read: Read) -> str: ...

    @abstractmethod
    def largest(self, values: list[str]) -> str: ...

    def choice(self, choice: Choice) -> str:
        raise NotImplementedError

    def curve(self, curve: Curve) -> str:
        raise NotImplementedError

    def grid(self, grid: Grid) -> str:
        raise NotImplementedError

    def lookup(self, lookup: Lookup) -> str:
        """Print a lookup as choices, curves and grids. A language may instead print it whole."""
        return self.text(self.lookups.restated(lookup))

    def define_inputs(self) -> None:
        for step in self.program.inputs:
            if step in self.uses and not self.is_inlined(step):
                self.text(step)

    def outputs(self) -> list[str]:
        """Define every step, the inputs first."""
        self.define_inputs()
        return [self.text(step) for step in self.program.outputs]

    def is_inlined(self, step: Step) -> bool:
        return step.role in self.MINOR and self.uses[step] == 1

    def text(self, expression: Expression | float) -> str:
        match expression:
            case Step(value=value) if self.is_inlined(expression):
                return self.text(value)
            case Step(value=value):
                if expression not in self.known:
                    self.known[expression] = self.define(expression, self.text(value))
                return self.known[expression]
            case Read():
                return self.read(expression)
            case Sum(terms):
                return self.sum(self.terms(terms) or [self.term(0, ())])
            case Quotient(above, below):
                return self.quotient(above, below)
            case Modulo(value, period):
                return self.forms["modulo"].format(self.factor(value), self.number(period))
            case Clamp(value, low, high):
                return self.clamp(self.text(value), low, high)
            case Call("exp", value):
                return self.exp(self.text(value))
            case Call(function, value):
                return self.forms[function].format(self.text(value))
            case Logistic(score, sign):
                return self.logistic(("-" if sign > 0 else "") + self.text(score))
            case Power(base, degree, chebyshev=False):
                return self.power(self.factor(base), degree)
            case Power():
                return self.chebyshev(expression)
            case Equals(level, code):
                return self.forms["equals"].format(self.text(level), code)
            case Where(flag, then, otherwise):
                return self.forms["where"].format(
                    self.condition(flag), self.text(then), self.text(otherwise)
                )
            case Largest(values):
                return self.largest([self.text(value) for value in values])
            case Lookup():
                return self.lookup(expression)
            case Choice():
                return (
                    self.choice(expression) if expression.cases else self.text(expression.default)
                )
            case Curve():
                return self.curve(expression)
            case Grid():
                return self.grid(expression)
            case Expression():
                raise TypeError(f"No language can print {type(expression).__name__}.")
            case _:
                return self.number(expression)

    def number(self, value: float) -> str:
        return digits(value)

    def factor(self, expression: Expression | float) -> str:
        text = self.text(expression)
        return f"({text})" if self.is_compound(expression) else text

    def is_compound(self, expression: Expression | float) -> bool:
        """Whether it needs brackets to be a factor."""
        match expression:
            case Step(value=value):
                return self.is_inlined(expression) and self.is_compound(value)
            case Lookup():
                return self.is_compound(self.lookups.restated(expression))
            case Choice(cases=cases, default=default):
                return not cases and default < 0
            case Sum([(coef, factors)]):
                return coef < 0 or bool(factors)
        return isinstance(expression, Sum | Quotient | Modulo | Logistic)

    def terms(self, terms: Sequence[Product]) -> list[str]:
        return [self.term(*term) for term in terms]

    def term(self, coef: float, factors: Sequence[Expression]) -> str:
        """Print one term of a sum, as its sign, a space and its product."""
        shown = [] if abs(coef) == 1 and factors else [self.number(abs(coef))]
        return ("- " if coef < 0 else "+ ") + self.TIMES.join([*shown, *map(self.factor, factors)])

    def sum(self, terms: list[str]) -> str:
        if sum(map(len, terms)) <= SHORT_SUM:
            return leading(" ".join(terms))
        whole = nested(terms, lambda group: f"+ (\n{indented(leading(lines(group)))}\n)")
        return whole.removeprefix("+ ")

    def quotient(self, above: Expression, below: Expression | float) -> str:
        return f"{self.factor(above)} / {self.factor(below)}"

    def condition(self, flag: Step) -> str:
        """A test that holds where the flag is 1."""
        return self.text(flag)

    def power(self, base: str, degree: int) -> str:
        return self.forms["power"].format(base, degree)

    def exp(self, text: str) -> str:
        """Print exp with a clamp, since some languages raise on overflow or underflow."""
        return self.forms["exp"].format(self.clamp(text, -MAX_EXPONENT, MAX_EXPONENT))

    def logistic(self, exponent: str) -> str:
        return f"{self.number(1)} / ({self.number(1)} + {self.exp(exponent)})"

    def ends(self, low: float, high: float) -> list[tuple[str, str]]:
        """A clamp's finite ends, each with the comparison that finds a value beyond it."""
        return [(sign, self.number(v)) for sign, v in (("<", low), (">", high)) if math.isfinite(v)]

    def clamp(self, text: str, low: float, high: float) -> str:
        for sign, end in self.ends(low, high):
            text = self.forms["max" if sign == "<" else "min"].format(text, end)
        return text

    def chebyshev(self, power: Power) -> str:
        """Print a Chebyshev polynomial by T(m + n) = 2 T(m) T(n) − T(m − n), with m ≈ n."""
        if power not in self.known:
            base, half = power.base, power.degree // 2
            halves = [base if d == 1 else Power(base, d, True) for d in (half, power.degree - half)]
            value = Sum(((2, tuple(halves)), (-1, (base,) if power.degree % 2 else ())))
            self.known[power] = self.text(Step(f"chebyshev{power.degree}", base.label, value))
        return self.known[power]

    def identifier(self, role: str, label: str = "") -> str:
        """Return an unused name. Starting it with the role keeps it from being a keyword."""
        plain = unicodedata.normalize("NFKD", label).encode("ascii", "ignore").decode().lower()
        words = "_".join(re.findall("[a-z0-9]+", plain))[:LABEL_LENGTH]
        name = stem = f"{role}_{words}".rstrip("_")
        while name in self.taken:
            self.repeats[stem] += 1
            name = f"{stem}_{self.repeats[stem] + 1}"
        self.taken.add(name)
        return name


def digits(value: float) -> str:
    """Return the shortest text that reads back as the same float64."""
    return repr(float(value)).removesuffix(".0")


def leading(text: str) -> str:
    """Rewrite a sum's first sign: "+ a" becomes "a", and "- a" becomes "-a"."""
    return text[2:] if text[0] == "+" else f"-{text[2:]}"


def lines(texts: Sequence[str]) -> str:
    return "\n".join(texts)


def filled(items: Iterable[str], between: str = " ") -> str:
    """Join the items into lines, with as many on each as fit."""
    rows: list[str] = []
    for item in items:
        if rows and len(rows[-1]) + len(item) < LINE_LENGTH:
            rows[-1] += between + item
        else:
            rows.append(item)
    return lines(rows)


def keys_by_value(choice: Choice) -> dict[float, list[Any]]:
    keys: dict[float, list[Any]] = {}
    for key, value in choice.cases.items():
        keys.setdefault(value, []).append(key)
    return keys


def table_name(table: Choice | Curve) -> tuple[str, str]:
    """A role and a label for the table behind a choice or a curve."""
    if isinstance(table, Levels | Curve):
        return f"table_{table.role}", table.name
    return "levels", table.key.label


def indented(text: str) -> str:
    return "    " + text.replace("\n", "\n    ")


def batches(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def nested(texts: Sequence[str], join: Callable[[Sequence[str]], str], size: int = GROUP) -> str:
    """Join texts in groups of `size`, and those again in groups, until one is left."""
    joined = [join(group) for group in batches(texts, size)]
    return joined[0] if len(joined) == 1 else nested(joined, join, size)


def gap_numbers(source: Source) -> list[float]:
    """The numbers that the user declared to mean a gap in this column."""
    markers = source.column.markers if source.column.kind == "number" else ()
    return sorted({value for value in marker_values(markers) if math.isfinite(value)})
