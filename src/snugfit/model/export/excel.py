"""Tab-separated cells to paste into a spreadsheet.

The first two rows hold headings, and formulas to fill down. Any shapes' tables lie to their right.
"""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, ClassVar

from snugfit.model.export.excel_text import heading, length, letters, string
from snugfit.model.export.inputs import Read, is_timed
from snugfit.model.export.levels import SPACES, case_folds
from snugfit.model.export.lookups import Cells, Curve, Grid, Levels
from snugfit.model.export.printer import (
    Printer,
    batches,
    gap_numbers,
    keys_by_value,
    lines,
    nested,
)
from snugfit.model.export.program import Program, program_of
from snugfit.model.predictor import Predictor
from snugfit.rows.table import COMPACT_DATE, Column
from snugfit.spec.errors import SnugfitError
from snugfit.spec.expressions import Choice, Expression, Power, Step

# Excel's limits on a formula's characters, a sheet's columns and rows, and a call's arguments.
MAX_FORMULA, MAX_COLUMNS, MAX_ROWS, MAX_ARGUMENTS = 8192, 16_384, 2**20, 254
# A long sum is cut into cells this long, which also fit the 16,384 bytes of a parsed formula.
PIECE = 4000
# Excel nests 64 calls.
NESTED_CALLS = 40
# A choice among up to this many values, in this many characters, is one nest of IFs.
FEW_VALUES, SHORT_CHOICE = 12, 1000
# A date written as 20240131 has eight digits, and a date's serial number at most seven.
LEAST_COMPACT = 10**7
DAY = 86_400
# A table's title and its columns' labels take the first two rows.
FIRST_ROW = 3

_INTACT = "Tables of the shapes"
_DAMAGED = "The tables have changed: paste the model again"


def write_excel(model: Predictor) -> str:
    """Return the cells as text. A first draft finds the column at which the tables start."""
    program = program_of(model)
    draft = ExcelPrinter(program)
    text = draft.document()
    return ExcelPrinter(program, len(draft.cells) + 2).document() if draft.tables else text


class ExcelPrinter(Printer):
    FORMS: ClassVar = {
        "log": "LN({})",
        "exp": "EXP({})",
        "floor": "INT({})",
        "min": "MIN({},{})",
        "max": "MAX({},{})",
        "power": "{}^{}",
        "equals": "IF({}={},1,0)",
        "modulo": "MOD({},{})",
        "where": "IF({},{},{})",
    }
    MINOR = ("input", "clamped", "logged", "centred", "scaled", "effect")
    TIMES = "*"

    def __init__(self, program: Program, check_column: int = 1) -> None:
        """`check_column` holds the check of the tables, and the first table follows it."""
        super().__init__(program)
        self.check_column = check_column
        self.cells: list[tuple[str, str]] = []
        # The columns to the right of the check, each as a list of its cells.
        self.tables: list[list[str]] = []
        self.numbers = 0
        self.grids: dict[Cells, str] = {}
        self.data = {at: self._add(program.columns[at].column.name, "") for at in program.live}

    def document(self) -> str:
        outputs, classes = self.outputs(), self.program.classes
        if classes is not None:
            if len(classes) > MAX_ARGUMENTS:
                raise _refusal(f"has over {MAX_ARGUMENTS} classes to choose from")
            span = f"{outputs[0]}:{outputs[-1]}"
            labels = ",".join(map(_label, classes))
            place = f"MATCH(MAX({span}),{span},0)"
            if threshold := self.program.threshold:
                place = f"IF({outputs[1]}>{self.number(threshold)},2,1)"
            self._add("prediction", f"CHOOSE({place},{labels})")
        columns = [[heading(title), formula] for title, formula in self.cells]
        if self.tables:
            columns += [[], [self._check()], *self.tables[:-1]]
        if len(columns) > MAX_COLUMNS:
            raise _refusal(f"needs over {MAX_COLUMNS:,} columns")
        rows = ("\t".join(row) for row in zip_longest(*columns, fillvalue=""))
        return lines([row.rstrip("\t") for row in rows]) + "\n"

    def _check(self) -> str:
        """Return a formula that detects a deleted, inserted or overwritten row in the tables."""
        height = max(map(len, self.tables))
        if height > MAX_ROWS:
            raise _refusal(f"has a table of over {MAX_ROWS:,} rows")
        area = _area(self.check_column + 1, len(self.tables), 1, height)
        sound = f"AND(ROWS({area})={height},COUNT({area})={self.numbers})"
        return f'=IF({sound},"{_INTACT}","{_DAMAGED}")'

    def _add(self, title: str, formula: str) -> str:
        if length(formula) >= MAX_FORMULA:
            raise _refusal(f"needs a formula of over {MAX_FORMULA:,} characters for {title!r}")
        self.cells.append((title, formula and f"={formula}"))
        return f"{letters(len(self.cells))}2"

    def number(self, value: float) -> str:
        return super().number(value).upper()

    def define(self, step: Step, text: str) -> str:
        if self.tables and step in self.program.scores:
            text = f'IF(${letters(self.check_column)}$1="{_INTACT}",{text},NA())'
        return self._add(f"{step.role} {step.label}".strip(), text)

    def term(self, coef: float, factors: Sequence[Expression]) -> str:
        """Print a term, with an explicit −1 before a power, since Excel reads -A2^2 as (-A2)^2."""
        text = super().term(coef, factors)
        return (
            f"- 1*{text[2:]}" if coef == -1 and factors and isinstance(factors[0], Power) else text
        )

    def sum(self, terms: list[str]) -> str:
        terms = [term[0] + term[2:] for term in terms]
        if length("".join(terms)) > PIECE:
            cells = [self._add("partial sum", piece.removeprefix("+")) for piece in _pieces(terms)]
            return self.sum([f"+ {cell}" for cell in cells]) if cells[1:] else cells[0]
        return "".join(terms).removeprefix("+")

    def quotient(self, above: Any, below: Any) -> str:
        return f"{self.factor(above)}/{self.factor(below)}"

    def logistic(self, exponent: str) -> str:
        return f"1/(1+{self.exp(exponent)})"

    def largest(self, values: list[str]) -> str:
        return nested(values, lambda group: f"MAX({','.join(group)})")

    def condition(self, flag: Step) -> str:
        if isinstance(flag.value, Read) and self.is_inlined(flag):
            return self._is_gap(flag.value)
        return f"{self.text(flag)}=1"

    def _is_gap(self, read: Read) -> str:
        cell, markers = self.data[read.position], gap_numbers(read.source)
        return _any([f'{cell}=""', *(f"{cell}={self.number(v)}" for v in markers)])

    def read(self, read: Read) -> str:
        cell, source = self.data[read.position], read.source
        if read.what == "text":
            return self._key(read)
        gap = self._is_gap(read)
        if read.what == "gap":
            return f"IF({gap},1,0)"
        # Arithmetic turns stray text into an error, where MIN and MAX would skip it.
        value = _seconds(cell, source.column) if is_timed(source) else f"{cell}+0"
        return f"IF({gap},{'NA()' if read.fill is None else self.number(read.fill)},{value})"

    def _key(self, read: Read) -> str:
        title, text = f"text {read.source.column.name}", self.data[read.position]
        # LOWER does the rest, though programs differ over these two capitals.
        folds = case_folds(read.source).items()
        changes = [(string(a), string(b)) for a, b in folds if a.lower() != b or a in "İΣ"]
        # The spaces are written literally, since UNICHAR has another name in a file than in a
        # paste.
        changes += [(string(space), '" "') for space in SPACES.values()]
        for at, batch in enumerate(batches(changes, NESTED_CALLS)):
            text = self._add(title, text) if at else text
            for old, new in batch:
                text = f"SUBSTITUTE({text},{old},{new})"
        text = f"LOWER(TRIM({text}))"
        if not read.source.column.coded:
            return text
        # The categories 3 and 3.00 are one.
        text = self._add(title, text)
        return f'IF({text}="","",IFERROR(VALUE({text})&"",{text}))'

    def choice(self, choice: Choice) -> str:
        """Print a lookup by key. Text is compared by EXACT, since MATCH would apply wildcards."""
        key, default = self.text(choice.key), self.number(choice.default)
        textual = isinstance(next(iter(choice.cases)), str)
        equals = "EXACT({},{})" if textual else "({}={})"
        if isinstance(choice, Levels):
            keys, values = self._pairs(choice, "level", list(choice.cases.items()))
            found = equals.format(keys, key)
            value = f"SUMPRODUCT({found}*{values})"
            return f"IF(SUMPRODUCT({found}*1),{value},{default})" if choice.default else value
        tests = {
            value: [equals.format(key, string(v) if textual else self.number(v)) for v in keys]
            for value, keys in keys_by_value(choice).items()
        }
        if len(tests) <= FEW_VALUES:
            nest = "".join(f"IF({_any(v)},{self.number(value)}," for value, v in tests.items())
            if length(nest) <= SHORT_CHOICE:
                return nest + default + ")" * len(tests)
        changes = [
            f"+ IF({test},{self.number(value - choice.default)},0)"
            for value, own in tests.items()
            for test in own
        ]
        title = f"levels {choice.key.label}"
        return self._add(title, self.sum([self.term(choice.default, ()), *changes]))

    def curve(self, curve: Curve) -> str:
        knots, values = self._pairs(curve, "knot", curve.points)
        last = len(curve.points)
        x = f"MEDIAN({self.text(curve.value)},INDEX({knots},1),INDEX({knots},{last}))"
        x = self._add(f"clamped {curve.name}", x)
        at = self._add(f"segment {curve.name}", f"MIN(MATCH({x},{knots},1),{last - 1})")
        x0, x1, y0, y1 = (f"INDEX({v},{i})" for v in (knots, values) for i in (at, f"{at}+1"))
        return f"{y0}+({y1}-{y0})*(({x}-{x0})/({x1}-{x0}))"

    def grid(self, grid: Grid) -> str:
        if (cells := grid.cells) not in self.grids:
            title = f"{cells.name}: a row for each {cells.row_name}"
            side = [_text_cell(label) for label in cells.row_labels]
            labels = [f"{cells.column_name}: {label}" for label in cells.column_labels]
            first = self._table(title, cells.row_name, side, labels, cells.values.T.tolist())
            self.grids[cells] = _area(first + 1, len(labels), FIRST_ROW, len(side))
        row, column = self.text(grid.row), self.text(grid.column)
        corners = [
            f"INDEX({self.grids[cells]},{i},{j})*{down}*{across}"
            for i, down in _neighbours(row)
            for j, across in _neighbours(column)
        ]
        return "+".join(corners)

    def _pairs(
        self, table: Levels | Curve, what: str, pairs: Sequence[tuple[Any, float]]
    ) -> tuple[str, str]:
        """Add a table of keys and values, and return the range of each."""
        keys, values = zip(*pairs, strict=True)
        side = [_text_cell(key) if isinstance(key, str) else self.number(key) for key in keys]
        self.numbers += sum(not isinstance(key, str) for key in keys)
        label = "position" if table.role == "position" else "effect"
        first = self._table(f"{table.role} {table.name}", what, side, [label], [values])
        return _area(first, 1, FIRST_ROW, len(keys)), _area(first + 1, 1, FIRST_ROW, len(keys))

    def _table(
        self,
        title: str,
        corner: str,
        side: Sequence[str],
        labels: Sequence[str],
        columns: Sequence[Sequence[float]],
    ) -> int:
        """Add a table and an empty column after it, and return the number of its first column."""
        first = self.check_column + 1 + len(self.tables)
        self.tables.append([_text_cell(title), _text_cell(corner), *side])
        for label, column in zip(labels, columns, strict=True):
            self.tables.append(["", _text_cell(label), *map(self.number, column)])
            self.numbers += len(column)
        self.tables.append([])
        return first


def _seconds(cell: str, column: Column) -> str:
    """Return a formula for a cell's seconds. Excel stores days, exact to the millisecond."""
    days = cell
    if column.unit == COMPACT_DATE:
        # The cell may be a date's own number, or ISO text, or digits such as 20240131:0600.
        digits = f'SUBSTITUTE(SUBSTITUTE({cell}&"000000",":",""),"T","")'
        date = f"DATE(LEFT({cell},4),MID({cell},5,2),MID({cell},7,2))"
        time = ",".join(f"MID({digits},{start},2)" for start in (9, 11, 13))
        days = f'IF(OR({cell}<{LEAST_COMPACT},MID({cell},5,1)="-"),{cell},{date}+TIME({time}))'
    # A workbook may count its days from 1900 or from 1904.
    days = f"({days}-DATE(1970,1,1))" if column.kind == "date" else days
    return f"ROUND({days}*{DAY},3)"


def _neighbours(position: str) -> list[tuple[str, str]]:
    """The index of the cell on each side of a position, and the weight that it gets."""
    share = f"{position}-INT({position})"
    return [(f"1+INT({position})", f"(1-({share}))"), (f"1+ROUNDUP({position},0)", f"({share})")]


def _area(column: int, columns: int, row: int, rows: int) -> str:
    return f"${letters(column)}${row}:${letters(column + columns - 1)}${row + rows - 1}"


def _any(tests: Sequence[str]) -> str:
    return f"OR({','.join(tests)})" if tests[1:] else tests[0]


def _text_cell(text: str) -> str:
    """Return text as a formula, since a paste would take 007 or 1/2 for a number."""
    if length(formula := f"={string(text)}") >= MAX_FORMULA:
        raise _refusal(f"has a label of over {MAX_FORMULA:,} characters, {text[:30]!r}")
    return formula


def _pieces(terms: Sequence[str]) -> Iterator[str]:
    piece = ""
    for term in terms:
        if piece and length(piece + term) > PIECE:
            yield piece
            piece = ""
        piece += term
    yield piece


def _label(label: Any) -> str:
    return string(label) if isinstance(label, str) else str(label).upper()


def _refusal(fault: str) -> SnugfitError:
    return SnugfitError(
        f"This model {fault}, which is more than Excel allows. Fit a smaller one, or export it "
        "to Python or C."
    )
