"""A Python module that needs only the standard library."""

import textwrap
from collections.abc import Iterable
from typing import ClassVar

from snugfit.model.export.expressions import Read, Step
from snugfit.model.export.levels import OTHER, level_codes
from snugfit.model.export.printer import Printer, gap_numbers, indented, lines
from snugfit.model.export.program import Program
from snugfit.rows.reading.cells import VALUE_GAPS

_HEAD = '''\
"""A model exported by snugfit.

A row maps column names to values, or lists them in the order of COLUMNS.
None and NaN are gaps. Dates and times are objects, or text in ISO 8601.
"""'''

_LIKELIEST = '''\
def predict(row):
    """The likeliest class."""
    probabilities = predict_proba(row)
    return CLASSES[probabilities.index(max(probabilities))]'''

_HELPERS = {
    "named": """\
def _named(row):
    if hasattr(row, "keys"):
        return row
    return dict(zip(COLUMNS, row if hasattr(row, "__len__") else [row], strict=True))""",
    "gap": """\
def _gap(value, read=float, markers=()):
    return str(value).strip().lower() in GAPS or read(value) in markers""",
    "fill": """\
def _fill(value, usual, read=float, markers=()):
    return usual if _gap(value, read, markers) else read(value)""",
    "comma": """\
def _comma(value):
    return float(value.replace(".", "").replace(",", ".") if isinstance(value, str) else value)""",
    "date": """\
def _date(value):
    moment = datetime.datetime.fromisoformat(str(value).strip())
    return moment.replace(tzinfo=moment.tzinfo or datetime.timezone.utc).timestamp()""",
    "time": """\
def _time(value):
    time = datetime.time.fromisoformat(str(value).strip())
    return 3600 * time.hour + 60 * time.minute + time.second + time.microsecond / 1e6""",
    "key": """\
def _key(value):
    return "" if value is None else " ".join(str(value).split()).casefold()""",
}


class PythonPrinter(Printer):
    FORMS: ClassVar = {
        "log": "math.log({})",
        "exp": "math.exp({})",
        "min": "min({}, {})",
        "max": "max({}, {})",
        "power": "{}**{}",
        "equals": "({} == {})",
    }

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.body: list[str] = []
        self.constants: list[str] = []
        self.helpers = {"named"}
        self.markers: set[str] = set()

    def document(self) -> str:
        program, outputs = self.program, self.outputs()
        constants = [
            f"TARGET = {program.target!r}",
            _literal("COLUMNS", "[]", (repr(source.column.name) for source in program.columns)),
        ]
        if program.classes is None:
            functions = [self._function("predict", "The predicted value of TARGET.", outputs[0])]
        else:
            constants.append(_literal("CLASSES", "[]", map(repr, program.classes)))
            result = f"[{', '.join(outputs)}]"
            about = "The probability of each of CLASSES."
            functions = [self._function("predict_proba", about, result), _LIKELIEST]
        if "gap" in self.helpers:
            constants.append(_literal("GAPS", "{}", map(repr, sorted(VALUE_GAPS | self.markers))))
        calls = program.classes or any(
            line.startswith(("logged", "exponent")) for line in self.body
        )
        needed = {"datetime": self.helpers & {"date", "time"}, "math": calls}
        imports = lines([f"import {module}" for module, used in needed.items() if used])
        head = "\n\n".join(filter(None, [_HEAD, imports, lines(constants + self.constants)]))
        helpers = [source for name, source in _HELPERS.items() if name in self.helpers]
        return "\n\n\n".join([head, *functions, *helpers]) + "\n"

    def _function(self, name: str, about: str, result: str) -> str:
        body = lines([f'"""{about}"""', "row = _named(row)", *self.body, f"return {result}"])
        return f"def {name}(row):\n{indented(body)}"

    def define(self, step: Step, text: str) -> str:
        name = self.identifier(step.role, step.label)
        self.body.append(f"{name} = {text}")
        return name

    def read(self, read: Read) -> str:
        column = read.source.column
        value = f"row[{column.name!r}]"
        if read.what == "level":
            self.helpers.add("key")
            table = self.identifier("levels", column.name).upper()
            pairs = (f"{key!r}: {code}" for key, code in level_codes(read.source).items())
            self.constants.append(_literal(table, "{}", pairs))
            return f"{table}.get(_key({value}), {OTHER})"
        if read.fill is None:
            return f"float({value})"
        reader = "comma" if column.decimal == "," else column.kind
        self.helpers |= {"gap", "fill", reader}
        self.markers.update(marker.lower() for marker in column.markers)
        options = f", read=_{reader}" if reader in _HELPERS else ""
        options += f", markers={numbers}" if (numbers := gap_numbers(read.source)) else ""
        if read.what == "gap":
            return f"_gap({value}{options})"
        return f"_fill({value}, {self.number(read.fill)}{options})"

    def largest(self, values: list[str]) -> str:
        return f"max({', '.join(values)})"


def _literal(name: str, brackets: str, items: Iterable[str]) -> str:
    """An assignment of a list, set or dict, wrapped only between its items."""
    # A repr never holds a NUL, which so can stand in for the spaces that must not break.
    text = ", ".join(item.replace(" ", "\0") for item in items)
    if len(name + text) > 90:
        wrapped = textwrap.fill(text, 92, break_long_words=False, break_on_hyphens=False)
        text = f"\n{indented(wrapped)},\n"
    return f"{name} = {brackets[0]}{text}{brackets[1]}".replace("\0", " ")
