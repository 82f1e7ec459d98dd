"""Displayed mathematics, for a document that uses the amsmath package."""

import re
from collections import Counter
from typing import ClassVar

from snugfit.model.export.expressions import Equals, Expression, Power, Read, Step, Sum
from snugfit.model.export.latex_text import LETTER_MACRO, escaped, quoted, width
from snugfit.model.export.levels import GAP, OTHER
from snugfit.model.export.printer import Printer, gap_numbers, leading, lines
from snugfit.model.export.program import Program

# In digits: a line of the standard article, and the widest name that is written into a formula.
LINE_WIDTH, WIDEST_NAME = 62, 18

_SYMBOLS = {"input": "x", "clamped": "c", "logged": "l", "scaled": "u", "score": "s", "odds": "o"}
_LONE_SYMBOLS = {"log_odds": "s", "exponent": "s", "odds": "o", "largest": "m", "total": "t"}
_SCALES = {"date": ", in seconds since 1970", "time": ", in seconds since midnight"}
# Beside a coefficient, a name with one of these would read as part of the formula.
_LIKE_MATHS = re.compile(r"^[\W\d]|[-+*/=<>^\[\]]")


class LatexPrinter(Printer):
    FORMS: ClassVar = {
        "log": r"\ln({})",
        "exp": r"\exp({})",
        "min": r"\min({}, {})",
        "max": r"\max({}, {})",
        "power": "{}^{{{}}}",
    }
    TIMES = r" \, "

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.results: list[str] = []
        self.steps: list[str] = []
        self.remarks: dict[str, None] = {}
        self.counts: Counter[str] = Counter()
        self.aliases: dict[str, str] = {}
        self.target = self._name(program.target)
        lefts = [self._result(step) for step in program.outputs]
        self.room = LINE_WIDTH - max(map(_width, lefts))

    def document(self) -> str:
        self.outputs()
        rows = " \\\\\n".join(self.results + self.steps)
        legend = [f"${symbol}$ stands for {meaning}." for meaning, symbol in self.aliases.items()]
        remarks = [rf"{remark}\par" for remark in [*legend, *self.remarks]]
        body = lines([r"\begin{align*}", rows, r"\end{align*}", *remarks])
        macro = [LETTER_MACRO] if r"\snugletter" in body else []
        return lines([r"{\allowdisplaybreaks\raggedright", *macro, body, "}", ""])

    def _name(self, name: str, scale: str = "") -> str:
        """A long name would push its line off the page, so a symbol stands for it."""
        if scale or width(name) > WIDEST_NAME:
            return self.aliases.setdefault(quoted(name) + scale, f"v_{{{len(self.aliases) + 1}}}")
        return _text(quoted(name) if _LIKE_MATHS.search(name) else escaped(name))

    def _result(self, step: Step) -> str:
        numeric = step.role == "prediction"
        return self.target if numeric else f"P({self.target} = {self._name(step.label)})"

    def text(self, expression: Expression | float) -> str:
        if not isinstance(expression, Equals):
            return super().text(expression)
        assert isinstance(expression.level.value, Read)
        source, code = expression.level.value.source, expression.code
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
        if step.role == "input" and isinstance(step.value, Read | Equals):
            return text
        # Only an outermost sum may break: a fraction cannot hold the end of a row.
        if isinstance(step.value, Sum) and step.value.terms:
            text = _rows([self.term(*term) for term in step.value.terms], self.room)
        if step.role in ("prediction", "probability"):
            left = self._result(step)
            self.results.append(f"{left} &= {text}")
            return left
        if step.label:
            self.counts[step.role] += 1
            symbol = f"{_SYMBOLS[step.role]}_{{{self.counts[step.role]}}}"
        else:
            symbol = _LONE_SYMBOLS[step.role]
        self.steps.append(f"{symbol} &= {text}")
        return symbol

    def sum(self, terms: list[str]) -> str:
        return leading(" ".join(terms))

    def quotient(self, above: Expression, below: Expression | float) -> str:
        return rf"\frac{{{self.text(above)}}}{{{self.text(below)}}}"

    def chebyshev(self, power: Power) -> str:
        self.remarks["$T_n$ is the Chebyshev polynomial of the first kind and degree $n$."] = None
        return f"T_{{{power.degree}}}({self.text(power.base)})"

    def largest(self, values: list[str]) -> str:
        return r"\max_k s_k"

    def read(self, read: Read) -> str:
        column = read.source.column
        if read.what == "gap":
            return self._bracket(column.name, _text(" is missing"))
        name = self._name(column.name, _SCALES.get(column.kind, ""))
        if read.fill is not None:
            markers = "".join(f" or ${self.number(v)}$" for v in gap_numbers(read.source))
            fill = self.number(read.fill)
            self.remarks[f"Where ${name}$ is missing{markers}, take ${fill}$."] = None
        return name


def _text(words: str) -> str:
    return rf"\text{{{words}}}"


def _width(maths: str) -> int:
    """About how many digits wide it is. A command counts as one."""
    return len(re.sub(r"\\text|[{}_^ ]|\\[a-zA-Z]*(?=[a-zA-Z])", "", maths))


def _rows(terms: list[str], room: int) -> str:
    rows = [terms[0]]
    for term in terms[1:]:
        if _width(rows[-1] + term) > room:
            rows.append(term)
        else:
            rows[-1] += f" {term}"
    return leading(" \\\\\n  &\\quad ".join(rows))
