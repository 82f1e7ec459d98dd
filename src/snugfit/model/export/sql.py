"""One query, for SQLite, PostgreSQL and DuckDB alike."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count
from typing import Any, ClassVar

from snugfit.columns.sources import Source
from snugfit.model.export.expressions import Read, Step
from snugfit.model.export.levels import OTHER, SPACES, case_folds, level_codes
from snugfit.model.export.printer import Printer, batches, gap_numbers, indented, lines, nested
from snugfit.model.export.program import Program
from snugfit.spec.errors import SnugfitError

# PostgreSQL allows a query 1,664 columns, and SQLite 2,000.
MAX_COLUMNS = 1600
# SQLite's parser holds 100 open constructs, and a nested call takes three.
NESTED_CALLS = 12
# Shortening runs of these lengths in turn leaves one space of up to 38.
SPACE_RUNS = (5, 3, 2, 2)
# From 1 March of year 0 to 1 January 1970, plus one as days count from 1.
EPOCH_DAY = 719_469

_HEAD = """\
-- A model of {!r}, exported by snugfit.
-- It reads the table or view named data, in which NULL is a gap and dates are in UTC.
-- To keep other columns, such as a key, add them to the last SELECT."""
# A line break in a user's text must escape indentation, so a NUL stands for it until the end.
_BREAK = "\0"


class SqlPrinter(Printer):
    """Each step is a column, added by the first of a chain of subqueries that can compute it."""

    FORMS: ClassVar = {
        "log": "LN({})",
        "exp": "EXP({})",
        "power": "POWER({}, {})",
        "equals": "CASE WHEN {} = {} THEN 1 ELSE 0 END",
    }

    def __init__(self, program: Program, spelled_out: Sequence[str] = ()) -> None:
        """Steps whose roles are `spelled_out` are repeated wherever they are used."""
        super().__init__(program)
        self.spelled_out = spelled_out
        self.taken = {source.column.name.lower() for source in program.columns}
        self.stages: dict[int, list[str]] = defaultdict(list)
        self.stage_of: dict[str, int] = {}
        self.spaces: list[str] = []

    @classmethod
    def write(cls, program: Program) -> str:
        for spelled_out in ([], ["input", "clamped", "logged"]):
            printer = cls(program, spelled_out)
            query = printer.document()
            if len(program.live) + len(printer.stage_of) <= MAX_COLUMNS:
                return query
        raise SnugfitError(
            f"This model needs more than the {MAX_COLUMNS:,} columns that a query may have. "
            "Fit fewer terms, as the lasso does, or export it to Python or C."
        )

    def document(self) -> str:
        program = self.program
        selected = [_column(program.columns[at]) for at in program.live] + self._results()
        query, table = [], "data"
        for stage, columns in sorted(self.stages.items()):
            # Without MATERIALIZED, an engine would compute a step again wherever it is used.
            select = indented(_select(["*", *columns], table))
            query.append(f"sf_stage{stage} AS MATERIALIZED (\n{select}\n)")
            table = f"sf_stage{stage} AS data"
        stages = ["WITH " + ",\n".join(query)] if query else []
        text = lines([_HEAD.format(program.target), *stages, _select(selected, table)])
        return text.replace(_BREAK, "\n") + ";\n"

    def _results(self) -> list[str]:
        outputs, classes = self.outputs(), self.program.classes
        if classes is None:
            return [f"{outputs[0]} AS {self._heading('prediction')}"]
        pairs = list(zip(outputs, classes, strict=True))
        cases = lines([f"WHEN {name} THEN {self._label(label)}" for name, label in pairs])
        likeliest = f"CASE {self.largest(outputs)}\n{indented(cases)}\nEND"
        return [
            f"{likeliest} AS {self._heading('prediction')}",
            *(f"{name} AS {self._heading(f'probability_{label}')}" for name, label in pairs),
        ]

    def _heading(self, wanted: str) -> str:
        """Numbered if another column has that name in any letter case, and so would hide it."""
        numbered = (f"{wanted}_{number}" for number in count(2))
        name = next(v for v in chain([wanted], numbered) if v.lower() not in self.taken)
        self.taken.add(name.lower())
        return name if name == "prediction" else _quoted(name, '"')

    def _label(self, label: Any) -> str:
        return _quoted(label) if isinstance(label, str) else str(label).upper()

    def number(self, value: float) -> str:
        """An exponent makes it a float, where a bare point would make it a decimal."""
        text = super().number(value)
        return text if "e" in text or value == int(value) else f"{text}e0"

    def define(self, step: Step, text: str) -> str:
        if step.role == "prediction":
            return text
        alone = len(self.program.inputs) == 1 and isinstance(step.value, Read)
        if step.role == "input" and alone:
            return text
        if step.role in self.spelled_out:
            return f"({text})"
        return self._add(step.role, step.label, text)

    def _add(self, role: str, label: str, text: str) -> str:
        name = self.identifier(f"sf_{role}", label)
        stage = 1 + max((self.stage_of.get(v, 0) for v in re.findall(r"sf_\w+", text)), default=0)
        self.stage_of[name] = stage
        self.stages[stage].append(f"{text} AS {name}")
        return name

    def clamp(self, text: str, low: float, high: float) -> str:
        ends = self.ends(low, high)
        cases = " ".join(f"WHEN {text} {sign} {end} THEN {end}" for sign, end in ends)
        return f"CASE {cases} ELSE {text} END"

    def largest(self, values: list[str]) -> str:
        def larger(two: Sequence[str]) -> str:
            text = f"CASE WHEN {two[0]} > {two[-1]} THEN {two[0]} ELSE {two[-1]} END"
            return self._add("larger", "", text) if two[1:] else two[0]

        return nested(values, larger, 2)

    def read(self, read: Read) -> str:
        source = read.source
        if read.what == "level":
            cases = [
                f"WHEN {_quoted(key)} THEN {code}" for key, code in level_codes(source).items()
            ]
            return f"CASE {self._key(source)}\n{indented(lines([*cases, f'ELSE {OTHER}']))}\nEND"
        dated = source.column.kind != "number"
        value = _column(source) if dated else _real(_column(source))
        for marker in gap_numbers(source):
            value = f"NULLIF({value}, {self.number(marker)})"
        if read.what == "gap":
            return f"CASE WHEN {value} IS NULL THEN 1 ELSE 0 END"
        value = self._seconds(source) if dated else value
        return value if read.fill is None else f"COALESCE({value}, {self.number(read.fill)})"

    def _key(self, source: Source) -> str:
        """As `level_key`. LOWER knows only ASCII in SQLite."""
        # The engines share no function that makes a character from its code.
        self.spaces = self.spaces or [self._add(k, "", _quoted(v)) for k, v in SPACES.items()]
        changes = [(space, "' '") for space in self.spaces]
        changes += [(_quoted(old), _quoted(new)) for old, new in case_folds(source).items()]
        if any(" " in key for key in level_codes(source)):
            changes += [(_quoted(" " * run), "' '") for run in SPACE_RUNS]
        text = f"COALESCE(CAST({_column(source)} AS TEXT), '')"
        for batch in batches(changes, NESTED_CALLS):
            for old, new in batch:
                text = f"REPLACE({text}, {old}, {new})"
            text = self._add("text", source.column.name, text)
        return f"LOWER(TRIM({text}))"

    def _seconds(self, source: Source) -> str:
        """From the ISO text of a date or time, since the engines share no date function."""
        name = source.column.name
        iso = f"REPLACE(REPLACE(CAST({_column(source)} AS TEXT), '+00:00', ''), '+00', '')"
        text = self._add("text", name, iso)

        def field(start: int, length: int = 2) -> str:
            return _real(f"'0' || SUBSTR({text}, {start}, {length})")

        at = 12 if source.column.kind == "date" else 1
        clock = [f"+ 3600 * {field(at)}", f"+ 60 * {field(at + 3)}", f"+ {field(at + 6, 9)}"]
        if source.column.kind == "time":
            return self.sum(clock)
        # Years start in March, so that a leap day comes last.
        months = self._add("months", name, f"12 * {field(1, 4)} + {field(6)} - 3")
        year = self._add("year", name, f"FLOOR({months} / 12)")
        days = [
            f"+ 365 * {year} + FLOOR({year} / 4) - FLOOR({year} / 100) + FLOOR({year} / 400)",
            f"+ FLOOR((153 * ({months} - 12 * {year}) + 2) / 5)",
            f"+ {field(9)} - {EPOCH_DAY}",
        ]
        return self.sum([f"+ 86400 * {self._add('days', name, self.sum(days))}", *clock])


def _select(columns: Sequence[str], table: str) -> str:
    listed = ",\n".join(columns)
    return f"SELECT\n{indented(listed)}\nFROM {table}"


def _column(source: Source) -> str:
    """Qualified, since SQLite takes a bare quoted name that is no column's for a string."""
    return "data." + _quoted(source.column.name, '"')


def _real(text: str) -> str:
    return f"CAST({text} AS DOUBLE PRECISION)"


def _quoted(text: str, quote: str = "'") -> str:
    if "\0" in text:
        raise SnugfitError(f"SQL cannot hold the NUL character in {text!r}. Remove it, and refit.")
    return quote + text.replace(quote, quote * 2).replace("\n", _BREAK) + quote
