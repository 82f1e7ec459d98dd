"""A C99 file that needs only the standard library."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np

from snugfit.model.export.c_helpers import ABOVE_THRESHOLD, HELPERS, KEYWORDS, LIKELIEST, MATHS
from snugfit.model.export.inputs import Read, scale_of
from snugfit.model.export.levels import SPACES, case_folds, level_indices
from snugfit.model.export.lookups import Cells, Curve, Grid
from snugfit.model.export.printer import (
    SHORT_SUM,
    Printer,
    filled,
    gap_numbers,
    indented,
    leading,
    lines,
    nested,
    table_name,
)
from snugfit.model.export.program import Program, program_of
from snugfit.model.predictor import Predictor
from snugfit.spec.errors import SnugfitError
from snugfit.spec.expressions import Choice, Expression, Power, Product, Step

DEFAULT_NAME = "predict"
# float may round a column's values by at most this share of their range in training.
COARSEST_FLOAT = 1e-4
# Beyond its longest level, a key has room for a trailing space, a code's zeros and the terminator.
SPARE_BYTES = 20

_DOUBLE_INSTEAD = "Export it with double, which is the default."


def write_c(model: Predictor, name: str = DEFAULT_NAME, single: bool = False) -> str:
    reserved = {*KEYWORDS, *(function + end for function in MATHS for end in ("", "f", "l"))}
    if not (isinstance(name, str) and re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name)):
        raise SnugfitError(
            f"{name!r} cannot name a C function. Start with a letter, and use only ASCII letters, "
            "digits and underscores."
        )
    if name in reserved:
        raise SnugfitError(f"C itself uses the name {name!r}. Choose another, as {name}_model.")
    program = program_of(model, single=single)
    if single:
        _require_room_in_float(model, program)
    return CPrinter(program, name, single).document()


def _require_room_in_float(model: Predictor, program: Program) -> None:
    firsts = model.encoding.first_inputs
    for at in program.live:
        source, first = program.columns[at], firsts[at]
        coarse = source.column.kind == "date"
        if model.ranges is not None and first < model.ranges.shape[1] and not source.levels:
            low, high = source.origin + source.unit * model.ranges[:, first]
            coarse |= 0 < (high - low) * COARSEST_FLOAT < 2.0**-24 * max(abs(low), abs(high))
        if coarse:
            raise SnugfitError(
                f"A float has too few digits to tell the values of {source.column.name!r} apart, "
                f"so the model would predict wrongly. {_DOUBLE_INSTEAD}"
            )


class CPrinter(Printer):
    """Prints C99. Every global name starts with the function's, so that models can share a file."""

    FORMS: ClassVar = {
        "log": "log({})",
        "exp": "exp({})",
        "floor": "floor({})",
        "equals": "({} == {})",
        "modulo": "{0} - {1} * floor({0} / {1})",
        "where": "({} ? {} : {})",
    }

    def __init__(self, program: Program, name: str, single: bool) -> None:
        super().__init__(program)
        self.name, self.real, self.suffix = name, "float" if single else "double", "f" * single
        self.forms = {k: re.sub(r"\b\(", f"{self.suffix}(", v) for k, v in self.FORMS.items()}
        self.taken |= {"text", name.lower(), *(f"{name}_{v}".lower() for v in [*HELPERS, "folds"])}
        self.body: list[str] = []
        self.tables: list[str] = []
        self.helpers: set[str] = set()
        self.grids: dict[Cells, str] = {}
        self.folds = dict.fromkeys(SPACES.values(), " ")
        self.refused: dict[str, None] = {}
        self.unread = {"x", "text"} if any(v.levels for v in program.columns) else {"x"}
        self.arguments = sorted(self.unread, reverse=True)
        counts = {"x": 0, "text": 0}
        self.slots = []
        for source in program.columns:
            array = "text" if source.levels else "x"
            self.slots.append(f"{array}[{counts[array]}]")
            counts[array] += 1

    def document(self) -> str:
        functions = self._functions(self.outputs())
        includes = "#include <math.h>" + "\n#include <string.h>" * ("fold" in self.helpers)
        folds = _array(f"{{{_string(a)}, {_string(b)}}}" for a, b in self.folds.items())
        words = {"name": self.name, "NAME": self.name.upper(), "real": self.real, "folds": folds}
        helpers = [v.substitute(words).strip() for k, v in HELPERS.items() if k in self.helpers]
        return "\n\n".join([self._legend(), includes, *helpers, *self.tables, *functions]) + "\n"

    def _legend(self) -> str:
        legend = [f"A model of {self.program.target!r}, exported by snugfit. Link with -lm."]
        for at in self.program.live:
            source = self.program.columns[at]
            about = scale_of(source)
            if source.levels or source.gap_label is not None:
                about += f", or {'NULL' if source.levels else 'NAN'} for a gap"
            legend.append(f"  {self.slots[at]} is {source.column.name!r}{about}.")
        if self.refused:
            legend.append("A NAN in a column that had no gaps in training gives NAN.")
        return lines([f"// {line}" for line in legend])

    def _functions(self, outputs: list[str]) -> list[str]:
        name, real, classes = self.name, self.real, self.program.classes
        types = {"x": f"const {real} x[]", "text": "const char *const text[]"}
        parameters = ", ".join(types[argument] for argument in self.arguments)
        body = [f"(void){argument};" for argument in sorted(self.unread)]
        if classes is None:
            body += [f"if ({test}) return NAN;" for test in self.refused]
            body += [*self.body, f"return {outputs[0]};"]
            return [f"{real} {name}({parameters})\n{_block(body)}"]
        if self.refused:
            body.append(f"for (int at = 0; at < {len(classes)}; at++) probabilities[at] = NAN;")
            body += [f"if ({test}) return;" for test in self.refused]
        body += self.body + [f"probabilities[{at}] = {v};" for at, v in enumerate(outputs)]
        labels = "CLASSES" if name == DEFAULT_NAME else f"{name.upper()}_CLASSES"
        words = {"parameters": parameters, "arguments": ", ".join(self.arguments), "real": real}
        decision = LIKELIEST
        if threshold := self.program.threshold:
            decision, words["threshold"] = ABOVE_THRESHOLD, self.number(threshold)
        return [
            f"const char *const {labels}[] = {_array(_string(str(label)) for label in classes)};",
            f"// Write the probability of each of {labels}.\n"
            f"void {name}_proba({parameters}, {real} probabilities[])\n{_block(body)}",
            decision.substitute(words, name=name, classes=labels, count=len(classes)).strip(),
        ]

    def number(self, value: float) -> str:
        if not self.suffix:
            return repr(float(value))
        limits = np.finfo(np.float32)
        if abs(value) > float(limits.max):
            raise SnugfitError(f"This model needs {value:.3g}, beyond a float. {_DOUBLE_INSTEAD}")
        return f"{np.float32(value)!s}f"

    def terms(self, terms: Sequence[Product]) -> list[str]:
        """Horner's form, a + x * (b + x * c), taking out each term's first factor in turn."""
        if not any(_is_power(factor) for _, factors in terms for factor in factors):
            return super().terms(terms)
        texts = [self.term(coef, ()) for coef, factors in terms if not factors]
        by_base: dict[Expression, dict[int, list[Product]]] = defaultdict(lambda: defaultdict(list))
        for coef, factors in terms:
            if factors:
                first: Any = factors[0]
                base, degree = (first.base, first.degree) if _is_power(first) else (first, 1)
                by_base[base][degree].append((coef, factors[1:]))
        for base, by_degree in by_base.items():
            inner: list[str] = []
            for degree in range(max(by_degree), 0, -1):
                inner = [self._times(self.factor(base), self.terms(by_degree[degree]) + inner)]
            texts += inner
        return texts

    def _times(self, factor: str, terms: list[str]) -> str:
        if len(terms) == 1:
            return f"{terms[0]} * {factor}"
        if len(terms) == 2 or sum(map(len, terms)) <= SHORT_SUM:
            return f"+ {factor} * ({leading(' '.join(terms))})"
        return f"+ {factor} * {self.sum(terms)}"

    def power(self, base: str, degree: int) -> str:
        return f"({' * '.join([base] * degree)})"

    def clamp(self, text: str, low: float, high: float) -> str:
        """Clip with comparisons, since fmin and fmax would turn a NaN into a bound."""
        tests = "".join(f"{text} {sign} {end} ? {end} : " for sign, end in self.ends(low, high))
        return f"({tests}{text})"

    def exp(self, text: str) -> str:
        """Print exp without a clamp, since C rounds an overflow to infinity."""
        return self.forms["exp"].format(text)

    def define(self, step: Step, text: str) -> str:
        name = self.identifier(step.role, step.label)
        kind = "char *" if step.role == "text" else f"{self.real} "
        self.body.append(f"const {kind}{name} = {text};")
        return name

    def read(self, read: Read) -> str:
        slot, source = self.slots[read.position], read.source
        self.unread.discard(slot.partition("[")[0])
        if read.what == "text":
            self.folds |= case_folds(source)
            size = SPARE_BYTES + max((len(v.encode()) for v in level_indices(source)), default=0)
            key = self._call("fold", slot, f"(char[{size}]){{0}}", size)
            return self._call("code", key) if source.column.coded else key
        markers = [f"{slot} == {self.number(value)}" for value in gap_numbers(source)]
        gap = " || ".join([f"isnan({slot})", *markers])
        if read.what == "gap":
            return f"({gap} ? 1 : 0)"
        if read.fill is None or source.gap_label is None:
            self.refused[gap] = None
            return slot
        return f"({gap} ? {self.number(read.fill)} : {slot})"

    def largest(self, values: list[str]) -> str:
        def larger(two: Sequence[str]) -> str:
            return f"fmax{self.suffix}({two[0]}, {two[1]})" if two[1:] else two[0]

        return nested(values, larger, 2)

    def choice(self, choice: Choice) -> str:
        name, cases = self._table_name(*table_name(choice)), choice.cases
        arguments = name, len(cases), self.text(choice.key), self.number(choice.default)
        pairs: list[Any] = list(cases.items())
        if not isinstance(pairs[0][0], str):
            self._points(name, pairs)
            return self._call("match", *arguments)
        pairs.sort(key=lambda pair: pair[0].encode())
        rows = _array(f"{{{_string(key)}, {self.number(value)}}}" for key, value in pairs)
        self.tables.append(f"static const struct {self.name}_level {name}[] = {rows};")
        return self._call("level", *arguments)

    def curve(self, curve: Curve) -> str:
        name = self._table_name(*table_name(curve))
        self._points(name, curve.points)
        return self._call("curve", name, len(curve.points), self.text(curve.value))

    def grid(self, grid: Grid) -> str:
        if (cells := grid.cells) not in self.grids:
            self.grids[cells] = name = self._table_name("table_shape", cells.name)
            rows = [
                f"{', '.join(map(self.number, row))}, // {label!r}"
                for row, label in zip(cells.values.tolist(), cells.row_labels, strict=True)
            ]
            table = f"static const {self.real} {name}[] = {_block(rows)};"
            self.tables.append(lines([*(f"// {line}" for line in cells.legend), table]))
        positions = self.text(grid.row), self.text(grid.column)
        return self._call("grid", self.grids[cells], cells.values.shape[1], *positions)

    def _table_name(self, role: str, label: str) -> str:
        return self.identifier(f"{self.name.lower()}_{role.removeprefix('table_')}", label).upper()

    def _points(self, name: str, points: Iterable[tuple[float, float]]) -> None:
        rows = _array(f"{{{self.number(x)}, {self.number(y)}}}" for x, y in points)
        self.tables.append(f"static const {self.real} {name}[][2] = {rows};")

    def _call(self, helper: str, *arguments: object) -> str:
        self.helpers.add(helper)
        return f"{self.name}_{helper}({', '.join(map(str, arguments))})"


def _is_power(factor: Expression) -> bool:
    return isinstance(factor, Power) and not factor.chebyshev


def _block(statements: list[str]) -> str:
    return f"{{\n{indented(lines(statements))}\n}}"


def _array(items: Iterable[str]) -> str:
    return _block([filled(f"{item}," for item in items)])


def _string(text: str) -> str:
    """Return a C string literal. Bytes are escaped in octal, and "?" too, to avoid trigraphs."""
    plain = set(range(32, 127)) - set(b'"\\?')
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in text.encode()) + '"'
