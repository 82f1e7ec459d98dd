"""Displayed mathematics, for a document that uses the amsmath package."""

import re
from collections import Counter
from typing import Any, ClassVar

from snugfit.columns.encoder import GAP
from snugfit.model.export.inputs import Read, scale_of
from snugfit.model.export.latex_tables import tabulars
from snugfit.model.export.latex_text import LETTER_MACRO, escaped, maths_width, quoted, width
from snugfit.model.export.levels import OTHER
from snugfit.model.export.printer import Printer, gap_numbers, leading, lines
from snugfit.model.export.program import Program, program_of
from snugfit.model.predictor import Predictor
from snugfit.spec.expressions import (
    Choice,
    Dimension,
    Equals,
    Expression,
    Lookup,
    Power,
    Step,
    Sum,
)

# In digits: a line of the standard article, and the widest name that is written into a formula.
LINE_WIDTH, WIDEST_NAME = 62, 18
# The same line, in the small type of the tables.
TABLE_WIDTH = 76

# A step's symbol by its role. Any other role has z.
_SYMBOLS = {"input": "x", "clamped": "c", "logged": "l", "scaled": "u", "centred": "d"}
_SYMBOLS |= {"cycle": "w", "score": "s", "log_odds": "s", "odds": "o", "largest": "m", "total": "t"}
_TABLES = (
    "Each $f$ is a table below. Between its numbers it runs in a straight line, and beyond them it "
    "is level. A level that it does not list gives 0."
)
# Beside a coefficient, a name with one of these would read as part of the formula.
_LIKE_MATHS = re.compile(r"^[\W\d]|[-+*/=<>^\[\]]")


def write_latex(model: Predictor) -> str:
    return LatexPrinter(program_of(model, by_level=False)).document()


class LatexPrinter(Printer):
    FORMS: ClassVar = {
        "log": r"\ln({})",
        "exp": r"\exp({})",
        "min": r"\min({}, {})",
        "max": r"\max({}, {})",
        "power": "{}^{{{}}}",
        "floor": r"\lfloor {} \rfloor",
        "modulo": r"{} \bmod {}",
    }
    TIMES = r" \, "

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.results: list[str] = []
        self.steps: list[str] = []
        self.tables: list[str] = []
        self.remarks: dict[str, None] = {}
        self.counts: Counter[str] = Counter()
        self.aliases: dict[str, str] = {}
        self.target = self._name(program.target)
        self.room = LINE_WIDTH - maths_width("s_{10}" if program.classes else self.target)

    def document(self) -> str:
        outputs = self.outputs()
        if threshold := self.program.threshold:
            rule = f"${outputs[1]} > {self.number(threshold)}$"
            self.remarks[f"The event is predicted where {rule}."] = None
        # The long left sides of probabilities would leave the steps too little of the line.
        groups = [self.results, self.steps] if self.program.classes else [self.results + self.steps]
        displays = [lines([r"\begin{align*}", " \\\\\n".join(v), r"\end{align*}"]) for v in groups]
        tables = [r"\footnotesize", *self.tables] if self.tables else []
        legend = [f"${symbol}$ stands for {meaning}." for meaning, symbol in self.aliases.items()]
        remarks = [rf"{remark}\par" for remark in [*legend, *self.remarks]]
        body = lines([*displays, *remarks, *tables])
        macro = [LETTER_MACRO] if r"\snugletter" in body else []
        return lines([r"{\allowdisplaybreaks\raggedright", *macro, body, "}", ""])

    def _name(self, name: str, scale: str = "") -> str:
        """Return a name as text in maths mode, or a symbol for it if it is too long."""
        if scale or width(name) > WIDEST_NAME:
            return self.aliases.setdefault(quoted(name) + scale, f"v_{{{len(self.aliases) + 1}}}")
        return _text(quoted(name) if _LIKE_MATHS.search(name) else escaped(name))

    def _result(self, step: Step) -> str:
        numeric = step.role == "prediction"
        return self.target if numeric else f"P({self.target} = {self._name(step.label)})"

    def define_inputs(self) -> None:
        """Do nothing: each input is defined where it is first used, and some never need to be."""

    def text(self, expression: Expression | float) -> str:
        if not isinstance(expression, Equals):
            return super().text(expression)
        level: Any = expression.level
        source, code = level.value.key.value.source, expression.code
        if code not in (OTHER, GAP):
            label = self._name(source.levels[code - 1].label)
            return self._bracket(source.column.name, f"= {label}")
        other = " is rare or unseen" if source.pooled else " is unseen"
        return self._bracket(source.column.name, _text(other if code == OTHER else " is missing"))

    def _bracket(self, name: str, claim: str) -> str:
        self.remarks["A square bracket is 1 where it holds, and 0 elsewhere."] = None
        return f"[{self._name(name)} {claim}]"

    def number(self, value: float) -> str:
        digits, _, exponent = super().number(value).partition("e")
        return rf"{digits} \times 10^{{{int(exponent)}}}" if exponent else digits

    def define(self, step: Step, text: str) -> str:
        if step.role == "shape" or (step.role == "input" and isinstance(step.value, Read | Equals)):
            return text
        # Only an outermost sum may break: a fraction cannot hold the end of a row.
        if isinstance(step.value, Sum) and step.value.terms:
            text = _rows([self.term(*term) for term in step.value.terms], self.room)
        if step.role in ("prediction", "probability"):
            left = self._result(step)
            self.results.append(f"{left} &= {text}")
            return left
        symbol = _SYMBOLS.get(step.role, "z")
        if step.label or step.role not in _SYMBOLS:
            self.counts[symbol] += 1
            symbol += f"_{{{self.counts[symbol]}}}"
        self.steps.append(f"{symbol} &= {text}")
        return symbol

    def sum(self, terms: list[str]) -> str:
        return leading(" ".join(terms))

    def quotient(self, above: Expression, below: Expression | float) -> str:
        return rf"\frac{{{self.text(above)}}}{{{self.text(below)}}}"

    def exp(self, text: str) -> str:
        return self.forms["exp"].format(text)

    def logistic(self, exponent: str) -> str:
        return rf"\frac{{1}}{{1 + {self.exp(exponent)}}}"

    def is_compound(self, expression: Expression | float) -> bool:
        return not isinstance(expression, Lookup) and super().is_compound(expression)

    def lookup(self, lookup: Lookup) -> str:
        self.remarks[_TABLES] = None
        names = [self._argument(dimension) for dimension in lookup.dimensions]
        self.counts["f"] += 1
        call = f"f_{{{self.counts['f']}}}({', '.join(names)})"
        labels = [self._labels(dimension) for dimension in lookup.dimensions]
        title = rf"${call}$, the shape {quoted(lookup.name)}:"
        self.tables.append(rf"\medskip\noindent {title}\par\nobreak")
        self.tables += tabulars(lookup.values, names, labels, self.number, TABLE_WIDTH)
        return call

    def _argument(self, dimension: Dimension) -> str:
        value = dimension.value
        return self._name(value.label) if isinstance(value.value, Choice) else self.text(value)

    def _labels(self, dimension: Dimension) -> list[str]:
        """A level's name, or a knot's number and any name that it has besides."""
        if isinstance(dimension.value.value, Choice):
            return list(map(self._name, dimension.labels))
        labels = []
        for knot, label in zip(dimension.knots, dimension.labels, strict=False):
            named = label.isalpha()
            labels.append(self.number(knot) + _text(f" ({escaped(label)})") * named)
        return labels if dimension.gap is None else [*labels, _text("missing")]

    def chebyshev(self, power: Power) -> str:
        self.remarks["$T_n$ is the Chebyshev polynomial of the first kind and degree $n$."] = None
        return f"T_{{{power.degree}}}({self.text(power.base)})"

    def largest(self, values: list[str]) -> str:
        return r"\max_k s_k"

    def read(self, read: Read) -> str:
        column = read.source.column
        if read.what == "gap":
            return self._bracket(column.name, _text(" is missing"))
        name = self._name(column.name, scale_of(read.source))
        if read.fill is not None:
            markers = "".join(f" or ${self.number(v)}$" for v in gap_numbers(read.source))
            fill = self.number(read.fill)
            self.remarks[f"Where ${name}$ is missing{markers}, take ${fill}$."] = None
        return name


def _text(words: str) -> str:
    return rf"\text{{{words}}}"


def _rows(terms: list[str], room: int) -> str:
    rows = [terms[0]]
    for term in terms[1:]:
        if maths_width(rows[-1] + term) > room:
            rows.append(term)
        else:
            rows[-1] += f" {term}"
    return leading(" \\\\\n  &\\quad ".join(rows))
