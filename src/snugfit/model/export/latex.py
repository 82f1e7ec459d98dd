"""Displayed mathematics, for a document that uses the amsmath package."""

from collections import Counter
from typing import ClassVar

from snugfit.model.export.expressions import Equals, Expression, Power, Read, Step
from snugfit.model.export.levels import GAP, OTHER
from snugfit.model.export.printer import Printer, batches, gap_numbers, leading, lines
from snugfit.model.export.program import Program

# With 17 digits a coefficient, this many terms fill a line of a page.
TERMS_PER_LINE = 2

_SYMBOLS = {"input": "x", "clamped": "c", "logged": "l", "scaled": "u", "score": "s", "odds": "o"}
_LONE_SYMBOLS = {"log_odds": "s", "odds": "o", "largest": "m", "total": "t"}
_SCALES = {"date": " in seconds since 1970", "time": " in seconds since midnight"}
_ESCAPES = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "#$%&_{}"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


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

    def document(self) -> str:
        self.outputs()
        rows = " \\\\\n".join(self.results + self.steps)
        display = ["{\\allowdisplaybreaks", r"\begin{align*}", rows, r"\end{align*}}"]
        return lines([*display, *self.remarks, ""])

    def text(self, expression: Expression | float) -> str:
        if not isinstance(expression, Equals):
            return super().text(expression)
        assert isinstance(expression.level.value, Read)
        source, code = expression.level.value.source, expression.code
        if code not in (OTHER, GAP):
            return self._bracket(source.column.name, f"= {_text(source.levels[code - 1].label)}")
        other = " is rare or unseen" if source.pooled else " is unseen"
        return self._bracket(source.column.name, _text(other if code == OTHER else " is missing"))

    def _bracket(self, name: str, claim: str) -> str:
        self.remarks["A square bracket is 1 where it holds, and 0 elsewhere."] = None
        return f"[{_text(name)} {claim}]"

    def number(self, value: float) -> str:
        digits, _, exponent = super().number(value).partition("e")
        return rf"{digits} \times 10^{{{int(exponent)}}}" if exponent else digits

    def define(self, step: Step, text: str) -> str:
        if step.role == "input" and isinstance(step.value, Read | Equals):
            return text
        target = _text(self.program.target)
        if step.role in ("prediction", "probability"):
            left = target if step.role == "prediction" else f"P({target} = {_text(step.label)})"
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
        rows = [" ".join(row) for row in batches(terms, TERMS_PER_LINE)]
        return leading(" \\\\\n  &\\quad ".join(rows) if len(terms) > 3 else " ".join(terms))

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
        name = _text(column.name + _SCALES.get(column.kind, ""))
        if read.fill is not None:
            markers = "".join(f" or ${self.number(v)}$" for v in gap_numbers(read.source))
            fill = self.number(read.fill)
            self.remarks[f"Where ${name}$ is missing{markers}, take ${fill}$."] = None
        return name


def _text(text: str) -> str:
    plain = "".join(letter if letter.isprintable() else " " for letter in text)
    return rf"\text{{{plain.translate(_ESCAPES)}}}"
