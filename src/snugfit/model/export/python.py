"""A Python module that needs only the standard library."""

import re
from collections.abc import Iterable
from typing import ClassVar

from snugfit.model.export.inputs import Read
from snugfit.model.export.lookups import Cells, Curve, Grid
from snugfit.model.export.printer import Printer, filled, gap_numbers, indented, lines, table_name
from snugfit.model.export.program import Program, program_of
from snugfit.model.predictor import Predictor
from snugfit.rows.reading.cells import VALUE_GAPS
from snugfit.rows.table import SECONDS
from snugfit.spec.expressions import Choice, Step

_HEAD = '''\
"""A model exported by snugfit.

A row maps column names to values, or lists them in the order of COLUMNS.
None and NaN are gaps. Dates and times are objects, or text in ISO 8601.
A duration is a timedelta, or a number of seconds.
"""'''

_LIKELIEST = '''\
def predict(row):
    """The likeliest class."""
    probabilities = predict_proba(row)
    return CLASSES[probabilities.index(max(probabilities))]'''

_ABOVE_THRESHOLD = '''\
def predict(row):
    """The second class if its probability is above THRESHOLD, and otherwise the first."""
    return CLASSES[predict_proba(row)[1] > THRESHOLD]'''

_MODULES = "bisect", "datetime", "math", "re"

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
    "date": r"""def _date(value):
    text = re.sub(r" ?UTC$", "", str(value).strip())
    # A month alone, as in 2024-02, stands for its first day.
    text = re.sub(r"^(\d{4}-\d\d)$", r"\1-01", text)
    # Bare digits, as in 20240131 or 202401310600, may have come as a number.
    if digits := re.fullmatch(r"(\d{8})[T:_ ]?(\d{4}|\d{6})?(\.0)?", text):
        text = f"{digits[1]}T{digits[2] or '0000'}"
    moment = datetime.datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or datetime.timezone.utc).timestamp()""",
    "duration": r"""def _duration(value):
    if str(getattr(value, "dtype", "")).startswith("timedelta"):
        value = value.astype("timedelta64[us]").item()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    found = re.fullmatch(r"(?:(-?\d+) days?,? ?\+?)?(?:(-?)(\d+):(\d\d):(.+))?", str(value).strip())
    if not found:
        return float(value)
    days, sign, hours, minutes, seconds = found.groups("0")
    clock = 3600 * int(hours) + 60 * int(minutes) + float(seconds)
    return 86400 * int(days) + (-clock if sign == "-" else clock)""",
    "time": """\
def _time(value):
    time = datetime.time.fromisoformat(str(value).strip())
    return 3600 * time.hour + 60 * time.minute + time.second + time.microsecond / 1e6""",
    "key": """\
def _key(value):
    return "" if value is None else " ".join(str(value).split()).casefold()""",
    "code": '''\
def _code(value):
    """The key of a numbered category, which is the same for 3, 3.0 and "3.00"."""
    try:
        number = float(value)
    except (TypeError, ValueError):
        return _key(value)
    return str(int(number) if number.is_integer() else number)''',
    "curve": '''\
def _curve(points, x):
    """Straight lines between the points, each a knot and a value. Level beyond them."""
    x = min(max(x, points[0][0]), points[-1][0])
    after = min(bisect.bisect(points, (x, math.inf)), len(points) - 1)
    (x0, y0), (x1, y1) = points[after - 1], points[after]
    return y0 + (y1 - y0) * ((x - x0) / (x1 - x0))''',
    "grid": '''\
def _grid(table, row, column):
    """Read a table between its cells: row 2.25 is a quarter of the way from row 2 to row 3."""

    def between(cell, position):
        before, after = cell(math.floor(position)), cell(math.ceil(position))
        return before + (after - before) * (position % 1)

    return between(lambda i: between(lambda j: table[i][j], column), row)''',
}


def write_python(model: Predictor) -> str:
    return PythonPrinter(program_of(model)).document()


class PythonPrinter(Printer):
    FORMS: ClassVar = {
        "log": "math.log({})",
        "exp": "math.exp({})",
        "floor": "math.floor({})",
        "min": "min({}, {})",
        "max": "max({}, {})",
        "power": "{}**{}",
        "equals": "({} == {})",
        "modulo": "{} % {}",
        "where": "({1} if {0} else {2})",
    }
    MINOR = ("text",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.body: list[str] = []
        self.constants: list[str] = []
        self.helpers = {"named"}
        self.markers: set[str] = set()
        self.grids: dict[Cells, str] = {}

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
            if program.threshold:
                constants.append(f"THRESHOLD = {program.threshold!r}")
                functions[1] = _ABOVE_THRESHOLD
        if "gap" in self.helpers:
            constants.append(_literal("GAPS", "{}", map(repr, sorted(VALUE_GAPS | self.markers))))
        helpers = [source for name, source in _HELPERS.items() if name in self.helpers]
        code = lines(functions + helpers)
        imports = lines([f"import {v}" for v in _MODULES if re.search(rf"\b{v}\.\w", code)])
        head = "\n\n".join(filter(None, [_HEAD, imports, lines(constants), *self.constants]))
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
        if read.what == "text":
            reader = "code" if column.coded else "key"
            self.helpers |= {"key", reader}
            return f"_{reader}({value})"
        if read.fill is None:
            return f"float({value})"
        reader = "comma" if column.decimal == "," else column.kind
        reader = "duration" if column.unit == SECONDS else reader
        self.helpers |= {"gap", "fill", reader}
        self.markers.update(marker.lower() for marker in column.markers)
        options = f", read=_{reader}" if reader in _HELPERS else ""
        options += f", markers={numbers}" if (numbers := gap_numbers(read.source)) else ""
        if read.what == "gap":
            return f"_gap({value}{options})"
        return f"_fill({value}, {self.number(read.fill)}{options})"

    def largest(self, values: list[str]) -> str:
        return f"max({', '.join(values)})"

    def choice(self, choice: Choice) -> str:
        name = self.identifier(*table_name(choice)).upper()
        pairs = (f"{key!r}: {self.number(value)}" for key, value in choice.cases.items())
        self.constants.append(_literal(name, "{}", pairs))
        return f"{name}.get({self.text(choice.key)}, {self.number(choice.default)})"

    def curve(self, curve: Curve) -> str:
        self.helpers.add("curve")
        name = self.identifier(*table_name(curve)).upper()
        points = (f"({self.number(x)}, {self.number(y)})" for x, y in curve.points)
        self.constants.append(_literal(name, "[]", points))
        return f"_curve({name}, {self.text(curve.value)})"

    def grid(self, grid: Grid) -> str:
        self.helpers.add("grid")
        if (cells := grid.cells) not in self.grids:
            self.grids[cells] = name = self.identifier("table_shape", cells.name).upper()
            rows = [
                f"[{', '.join(map(self.number, row))}],  # {label!r}"
                for row, label in zip(cells.values.tolist(), cells.row_labels, strict=True)
            ]
            legend = [f"# {line}" for line in cells.legend]
            self.constants.append(lines([*legend, f"{name} = [", indented(lines(rows)), "]"]))
        return f"_grid({self.grids[cells]}, {self.text(grid.row)}, {self.text(grid.column)})"


def _literal(name: str, brackets: str, items: Iterable[str]) -> str:
    """An assignment of a list, set or dict, wrapped only between its items."""
    text = filled(f"{item}," for item in items)
    text = f"\n{indented(text)}\n" if len(name + text) > 90 else text.removesuffix(",")
    return f"{name} = {brackets[0]}{text}{brackets[1]}"
