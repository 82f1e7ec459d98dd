"""One query, for SQLite, PostgreSQL and DuckDB alike."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count
from typing import Any, ClassVar

from snugfit.columns.sources import Source
from snugfit.model.decision import cutoff_of
from snugfit.model.export.inputs import Read, is_timed
from snugfit.model.export.levels import SPACES, case_folds, level_indices
from snugfit.model.export.lookups import Curve, Grid
from snugfit.model.export.printer import (
    Printer,
    batches,
    digits,
    filled,
    gap_numbers,
    indented,
    keys_by_value,
    lines,
    nested,
)
from snugfit.model.export.program import Program, program_of
from snugfit.model.export.sql_tables import JOINED, Wanted, joined
from snugfit.model.export.sql_text import (
    LINE_BREAK,
    literal,
    materialized,
    quoted,
    real,
    select,
    visible,
)
from snugfit.model.export.sql_times import seconds_terms
from snugfit.model.predictor import Predictor
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import SnugfitError
from snugfit.spec.expressions import Choice, Expression, Lookup, Step, Sum, operands
from snugfit.spec.names import numbered

# PostgreSQL allows a query 1,664 columns, and SQLite 2,000. The rest is left for the target, and
# for what a user's table may hold besides the columns of the training data.
MAX_COLUMNS = 1600
# SQLite's parser holds 100 open constructs, and a nested call takes three.
NESTED_CALLS = 12
# Replacing runs of these lengths in turn by one space collapses any run of up to 38 spaces.
SPACE_RUNS = (5, 3, 2, 2)
FEW_CATEGORIES = 4

_HEAD = """\
-- A model of {!r}, exported by snugfit.
-- It reads the table or view named data, in which NULL is a gap.
-- To keep other columns, such as a key, add them to {}."""
_THRESHOLD = "\n-- It predicts the event above a probability of {}, which it tests as log odds."
_NO_JIT = "\n-- If PostgreSQL is slow to start it, SET jit = off."


def write_sql(model: Predictor) -> str:
    """Return the query. If it has too many columns, minor steps are repeated and not named."""
    program = program_of(model)
    for repeated in ((), ("input", "clamped", "logged", "shape")):
        printer = SqlPrinter(program, repeated)
        results = printer.results()
        added = max(len(printer.stage_of), len(results))
        if len(program.live) + added <= MAX_COLUMNS:
            return printer.query(results, narrowed=model.encoding.width + added > MAX_COLUMNS)
    raise SnugfitError(
        f"This model needs more than the {MAX_COLUMNS:,} columns that a query may have. "
        "Fit fewer terms, as the lasso does, or export it to Python or C."
    )


class SqlPrinter(Printer):
    """Each step is a column, added by the first of a chain of subqueries that can compute it."""

    FORMS: ClassVar = {
        "log": "LN({})",
        "exp": "EXP({})",
        "floor": "FLOOR({})",
        "power": "POWER({}, {})",
        "equals": "CASE WHEN {} = {} THEN 1 ELSE 0 END",
        "modulo": "{0} - {1} * FLOOR({0} / {1})",
        "where": "CASE WHEN {} THEN {} ELSE {} END",
    }
    MINOR = ("input", "text", "effect", "clamped", "logged", "centred", "scaled")

    def __init__(self, program: Program, repeated: Sequence[str] = ()) -> None:
        """Steps whose roles are `repeated` are written out wherever they are used."""
        super().__init__(program)
        self.repeated = repeated
        self.taken = {source.column.name.lower() for source in program.columns}
        self.stages: dict[int, list[str]] = defaultdict(list)
        self.stage_of: dict[str, int] = {}
        # What is looked up from a stage's columns, and the column that each lookup gives.
        self.wanted: dict[int, list[Wanted]] = {}
        self.found: dict[Curve | Grid, str] = {}
        self.spaces: list[str] = []
        # Arithmetic alone passes a NaN on. A comparison would take it for the largest number.
        (first, *_), inputs = program.outputs, set(program.inputs)
        self.is_linear = isinstance(first.value, Sum) and all(
            factor in inputs for _, factors in first.value.terms for factor in factors
        )

    def query(self, results: list[str], narrowed: bool) -> str:
        read = [_column(self.program.columns[at]) for at in self.program.live]
        narrowed = narrowed and bool(self.stages)
        subqueries, rows, numbers = [], "data", count(1)
        for stage, columns in sorted(self.stages.items()):
            kept = read if narrowed and stage == 1 else ["*"]
            subqueries.append(materialized(f"sf_stage{stage}", select([*kept, *columns], rows)))
            rows = f"sf_stage{stage} AS data"
            joins = []
            for batch in batches(self.wanted.get(stage, []), JOINED):
                subqueries += joined(batch, number := next(numbers), rows)
                joins.append(f"LEFT JOIN sf_found{number} USING (sf_row)")
            rows = lines([rows, *joins])
        head = _HEAD.format(self.program.target, f"the {'first and ' * narrowed}last SELECT")
        head += _THRESHOLD.format(self.program.threshold) * bool(self.program.threshold)
        head += _NO_JIT * bool(self.wanted)
        last = select([*read, *results], rows + "\nORDER BY sf_row" * bool(self.wanted))
        text = lines([head, *(["WITH " + ",\n".join(subqueries)] if subqueries else []), last])
        # Long queries are mostly short lines, so each level of indentation gets two spaces.
        text = re.sub("(?m)^(?:    )+", lambda margin: margin[0][::2], text)
        return text.replace(LINE_BREAK, "\n") + ";\n"

    def results(self) -> list[str]:
        """The last SELECT's new columns. Printing them defines every step."""
        self.define_inputs()
        for kind in Curve, Grid:
            self._look_up([v for v in self.interpolated if isinstance(v, kind)])
        program, outputs = self.program, self.outputs()
        if program.classes is None:
            return [f"{outputs[0]} AS {self._heading('prediction')}"]
        scores, labels = [self.text(v) for v in program.scores], list(map(_label, program.classes))
        if program.largest is None:
            tested = scores[0]
            limit = self.number(cutoff_of(program.threshold)) if program.threshold else "0"
            tests = [f"WHEN {tested} {s} {limit} THEN {labels[s == '>']}" for s in (">", "<=")]
            likeliest = f"CASE {' '.join(tests)} END"
        else:
            cases = lines([f"WHEN {a} THEN {b}" for a, b in zip(scores, labels, strict=True)])
            likeliest = f"CASE {self.text(program.largest)}\n{indented(cases)}\nEND"
        pairs = zip(outputs, program.classes, strict=True)
        return [
            f"{likeliest} AS {self._heading('prediction')}",
            *(f"{text} AS {self._heading(f'probability_{label}')}" for text, label in pairs),
        ]

    def _heading(self, wanted: str) -> str:
        """Return a result column's name, numbered if another has that name in any letter case."""
        name = next(v for v in numbered(wanted) if v.lower() not in self.taken)
        self.taken.add(name.lower())
        return name if name == "prediction" else quoted(name, '"')

    def number(self, value: float) -> str:
        """Print a number. A fraction gets an exponent, without which SQL would read a decimal."""
        text = super().number(value)
        return text if "e" in text or value == int(value) else f"{text}e0"

    def quotient(self, above: Expression, below: Expression | float) -> str:
        """Print a division, with a float below, since SQLite would divide integers as integers."""
        shown = self.factor(below) if isinstance(below, Expression) else literal(below, typed=True)
        return f"{self.factor(above)} / {shown}"

    def is_inlined(self, step: Step) -> bool:
        """Also inline a category's shape, which then stands in the sum as one CASE."""
        if isinstance(step.value, Lookup) and isinstance(self.lookups.restated(step.value), Choice):
            return True
        return step.role in self.repeated or super().is_inlined(step)

    def define(self, step: Step, text: str) -> str:
        if step.role in ("prediction", "probability") or text in self.stage_of:
            return text
        return self._add(step.role, step.label, text)

    def _add(self, role: str, label: str, text: str) -> str:
        name = self.identifier(f"sf_{role}", label)
        self.stage_of[name] = stage = 1 + self._stage_with(text)
        self.stages[stage].append(f"{text} AS {name}")
        return name

    def _stage_with(self, text: str) -> int:
        """The first stage that has every column that this text uses."""
        return max((self.stage_of.get(v, 0) for v in re.findall(r"sf_\w+", text)), default=0)

    def clamp(self, text: str, low: float, high: float) -> str:
        ends = self.ends(low, high)
        cases = " ".join(f"WHEN {text} {sign} {end} THEN {end}" for sign, end in ends)
        return f"CASE {cases} ELSE {text} END"

    def largest(self, values: list[str]) -> str:
        def larger(two: Sequence[str]) -> str:
            text = f"CASE WHEN {two[0]} > {two[-1]} THEN {two[0]} ELSE {two[-1]} END"
            return self._add("larger", "", text) if two[1:] else two[0]

        return nested(values, larger, 2)

    def choice(self, choice: Choice) -> str:
        fractional = any(v % 1 for v in [choice.default, *choice.cases.values()])
        cases = [
            f"WHEN {self._constant(key)} THEN {literal(v)}"
            for v, keys in keys_by_value(choice).items()
            for key in keys
        ]
        key, default = self.text(choice.key), literal(choice.default, fractional)
        if choice.key.role != "text":
            # A number is NULL only where it could not be read, which must give no prediction.
            default = f"CASE WHEN {key} IS NOT NULL THEN {default} END"
        cases.append(f"ELSE {default}")
        return f"CASE {key}\n{indented(filled(cases))}\nEND"

    def _constant(self, key: str | float) -> str:
        return quoted(key) if isinstance(key, str) else self.number(key)

    def curve(self, curve: Curve) -> str:
        return self.found[curve]

    def grid(self, grid: Grid) -> str:
        return self.found[grid]

    def _look_up(self, lookups: Sequence[Curve | Grid]) -> None:
        """Join all these to one stage, since SQLite parses a stage anew for each use of it."""
        if not lookups:
            return
        if not self.wanted:
            self.taken.add("sf_row")
            self.stage_of["sf_row"] = 1
            self.stages[1].append("ROW_NUMBER() OVER () AS sf_row")
        places = [tuple(map(self.text, operands(lookup))) for lookup in lookups]
        stage = max(self._stage_with(" ".join(chain(*places))), 1 + max(self.wanted, default=0))
        self.stages.setdefault(stage, [])
        self.wanted[stage] = []
        for lookup, at in zip(lookups, places, strict=True):
            table = lookup if isinstance(lookup, Curve) else lookup.cells
            self.found[lookup] = name = self.identifier(f"sf_{lookup.role}", lookup.name)
            self.stage_of[name] = stage
            self.wanted[stage].append(Wanted(name, table, at))

    def condition(self, flag: Step) -> str:
        if isinstance(flag.value, Read) and self.is_inlined(flag):
            return self._is_gap(flag.value.source)
        return f"{self.text(flag)} = 1"

    def read(self, read: Read) -> str:
        source = read.source
        if read.what == "text":
            return self._key(source)
        if read.what == "gap":
            return f"CASE WHEN {self._is_gap(source)} THEN 1 ELSE 0 END"
        fill = "NULL" if read.fill is None else literal(read.fill, typed=True)
        if is_timed(source):
            return f"CASE WHEN {self._is_gap(source)} THEN {fill} ELSE {self._seconds(source)} END"
        return (
            self._real(source) if read.fill is None else f"COALESCE({self._real(source)}, {fill})"
        )

    def _is_gap(self, source: Source) -> str:
        if is_timed(source):
            gaps = ["", *(digits(v) + end for v in gap_numbers(source) for end in ("", ".0"))]
            text = f"COALESCE(TRIM(CAST({_column(source)} AS TEXT)), '')"
            return f"{text} IN ({', '.join(map(quoted, gaps))})"
        return f"{self._real(source)} IS NULL"

    def _real(self, source: Source) -> str:
        """A column's number, or NULL for anything that means a gap."""
        value = real(_column(source))
        markers = [] if self.is_linear and source.fill is None else ["'NaN'"]
        for marker in [*markers, *map(self.number, gap_numbers(source))]:
            value = f"NULLIF({value}, {marker})"
        return value

    def _key(self, source: Source) -> str:
        """Return SQL for a category's `level_key`. SQLite's LOWER handles only ASCII letters."""
        name, keys = source.column.name, level_indices(source)
        text = f"CAST({_column(source)} AS TEXT)"
        text = f"COALESCE({text}, '')" if "" in keys else text
        changes = [(quoted(old), quoted(new)) for old, new in case_folds(source).items()]
        # Spaces within the text matter only if some level has one.
        if spaced := any(" " in key for key in keys):
            self.spaces = self.spaces or [self._add(k, "", visible(v)) for k, v in SPACES.items()]
            changes += [(space, "' '") for space in self.spaces]
            changes += [(quoted(" " * run), "' '") for run in SPACE_RUNS]
        for at, batch in enumerate(batches(changes, NESTED_CALLS)):
            text = self._add("text", name, text) if at else text
            for old, new in batch:
                text = f"REPLACE({text}, {old}, {new})"
        ends = "" if spaced else f", {self._all_spaces}"
        text = f"LOWER(TRIM({text}{ends}))"
        if not source.column.coded:
            return text
        # A decimal type shows the category 3 as 3.00.
        text = self._add("code", name, text)
        shortened = f"RTRIM(RTRIM({text}, '0'), '.')"
        return f"CASE TRIM({text}, '-0123456789') WHEN '.' THEN {shortened} ELSE {text} END"

    @cached_property
    def _all_spaces(self) -> str:
        """SQL for all the space characters: inline for a few categories, or else a column."""
        spaces = visible(" " + "".join(SPACES.values()))
        categories = sum(bool(self.program.columns[at].levels) for at in self.program.live)
        return spaces if categories <= FEW_CATEGORIES else self._add("spaces", "", spaces)

    def _seconds(self, source: Source) -> str:
        def define(role: str, text: str) -> str:
            return self._add(role, source.column.name, text)

        text = f"TRIM(CAST({_column(source)} AS TEXT))"
        return self.sum(seconds_terms(source.column, text, define))


def _column(source: Source) -> str:
    """Return a column's qualified name. SQLite would take a bare unknown one for a string."""
    return "data." + quoted(source.column.name, '"')


def _label(label: Any) -> str:
    return quoted(label) if isinstance(label, str) else str(label).upper()
