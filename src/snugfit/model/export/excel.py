"""Two tab-separated rows to paste into a spreadsheet: headings, and formulas to fill down."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from snugfit.model.export.expressions import Read, Step
from snugfit.model.export.levels import SPACES, case_folds, level_codes
from snugfit.model.export.printer import (
    Printer,
    batches,
    gap_numbers,
    is_compound,
    lines,
    nested,
)
from snugfit.model.export.program import Program
from snugfit.spec.errors import SnugfitError
from snugfit.spec.spreadsheets import inert

# Excel's limits on a formula's characters, a sheet's columns, a string and a call's arguments.
MAX_FORMULA, MAX_COLUMNS, MAX_STRING, MAX_ARGUMENTS = 8192, 16_384, 255, 254
# A long sum is cut into cells this long, which also fit the 16,384 bytes of a parsed formula.
PIECE = 4000
# Excel nests 64 calls.
NESTED_CALLS = 40
# The serial number of 1 January 1970.
EPOCH = 25_569
DAY = 86_400

# Steps that one formula may spell out in place of giving them cells.
_MINOR = ("input", "clamped", "logged", "scaled", "chebyshev")


class _TooLong(Exception):
    pass


class ExcelPrinter(Printer):
    FORMS: ClassVar = {
        "log": "LN({})",
        "exp": "EXP({})",
        "min": "MIN({},{})",
        "max": "MAX({},{})",
        "power": "POWER({},{})",  # Excel reads -A2^2 as (-A2)^2.
        "equals": "IF({}={},1,0)",
    }
    TIMES = "*"

    def __init__(self, program: Program, compact: bool = False) -> None:
        """A `compact` sheet spells minor steps out, and gives up if a sum then needs two cells."""
        super().__init__(program)
        self.compact = compact
        self.cells: list[tuple[str, str]] = []
        self.data = {at: self._add(program.columns[at].column.name, "") for at in program.live}

    @classmethod
    def write(cls, program: Program) -> str:
        try:
            return cls(program, compact=True).document()
        except _TooLong:
            return cls(program).document()

    def document(self) -> str:
        outputs, classes = self.outputs(), self.program.classes
        if classes is not None:
            if len(classes) > MAX_ARGUMENTS:
                raise _refusal(f"has over {MAX_ARGUMENTS} classes to choose from")
            span = f"{outputs[0]}:{outputs[-1]}"
            labels = ",".join(map(_label, classes))
            self._add("prediction", f"CHOOSE(MATCH(MAX({span}),{span},0),{labels})")
        headings, formulas = zip(*self.cells, strict=True)
        return lines(["\t".join(map(_heading, headings)), "\t".join(formulas), ""])

    def _add(self, heading: str, formula: str) -> str:
        if len(self.cells) == MAX_COLUMNS:
            raise _refusal(f"needs over {MAX_COLUMNS:,} columns")
        if _length(formula) >= MAX_FORMULA:
            raise _refusal(f"needs a formula of over {MAX_FORMULA:,} characters for {heading!r}")
        self.cells.append((heading, formula and f"={formula}"))
        return f"{_letters(len(self.cells))}2"

    def number(self, value: float) -> str:
        return super().number(value).upper()

    def define(self, step: Step, text: str) -> str:
        if self.compact and step.role.startswith(_MINOR):
            return f"({text})" if is_compound(step.value) else text
        return self._add(f"{step.role} {step.label}".strip(), text)

    def sum(self, terms: list[str]) -> str:
        terms = [term[0] + term[2:] for term in terms]
        if _length("".join(terms)) > PIECE:
            if self.compact:
                raise _TooLong
            cells = [self._add("partial sum", piece.removeprefix("+")) for piece in _pieces(terms)]
            return self.sum([f"+ {cell}" for cell in cells]) if cells[1:] else cells[0]
        return "".join(terms).removeprefix("+")

    def quotient(self, above: Any, below: Any) -> str:
        return f"{self.factor(above)}/{self.factor(below)}"

    def largest(self, values: list[str]) -> str:
        return nested(values, lambda group: f"MAX({','.join(group)})")

    def read(self, read: Read) -> str:
        cell, source = self.data[read.position], read.source
        if read.what == "level":
            return self._level(read)
        tests = [f'{cell}=""', *(f"{cell}={self.number(v)}" for v in gap_numbers(source))]
        gap = f"OR({','.join(tests)})" if tests[1:] else tests[0]
        if read.what == "gap":
            return f"IF({gap},1,0)"
        # Arithmetic turns stray text into an error, where MIN and MAX would skip it.
        seconds = {"date": f"({cell}-{EPOCH})*{DAY}", "time": f"{cell}*{DAY}"}
        value = seconds.get(source.column.kind, f"{cell}+0")
        return f"IF({gap},{'NA()' if read.fill is None else self.number(read.fill)},{value})"

    def _level(self, read: Read) -> str:
        """EXACT has no wildcards, as MATCH does."""
        heading, text = f"text {read.source.column.name}", self.data[read.position]
        # LOWER does the rest, though programs differ over these two capitals.
        folds = case_folds(read.source).items()
        changes = [(old, new) for old, new in folds if old.lower() != new or old in "İΣ"]
        changes += [(space, " ") for space in SPACES.values()]
        for batch in batches(changes, NESTED_CALLS):
            for old, new in batch:
                text = f"SUBSTITUTE({text},{_string(old)},{_string(new)})"
            text = self._add(heading, f"LOWER(TRIM({text}))")
        codes = level_codes(read.source).items()
        return self.sum([f"+ IF(EXACT({text},{_string(key)}),{code},0)" for key, code in codes])


def _pieces(terms: Sequence[str]) -> Iterator[str]:
    piece = ""
    for term in terms:
        if piece and _length(piece + term) > PIECE:
            yield piece
            piece = ""
        piece += term
    yield piece


def _length(text: str) -> int:
    """Excel counts in UTF-16."""
    return len(text.encode("utf-16-le")) // 2


def _letters(column: int) -> str:
    rest, letter = divmod(column - 1, 26)
    return (_letters(rest) if rest else "") + chr(ord("A") + letter)


def _heading(text: str) -> str:
    """A quote at the start would make a paste run on into the next cells."""
    text = " ".join(text.split())
    return f"'{text}" if text.startswith('"') else inert(text)


def _string(text: str) -> str:
    """Short literals joined by "&". Control characters would break the paste, so go by code."""
    parts: list[str] = []
    for letters in batches(text, MAX_STRING // 2) or [""]:
        quoted = "".join(
            f'"&CHAR({ord(v)})&"' if v < " " else v.replace('"', '""') for v in letters
        )
        parts.append(f'"{quoted}"')
    joined = "&".join(parts)
    return joined[3:-3] if len(text) == 1 and text < " " else joined


def _label(label: Any) -> str:
    return _string(label) if isinstance(label, str) else str(label).upper()


def _refusal(fault: str) -> SnugfitError:
    return SnugfitError(
        f"This model {fault}, which is more than Excel allows. Fit a smaller one, or export it "
        "to Python or C."
    )
