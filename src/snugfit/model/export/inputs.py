"""A model's inputs as expressions in the user's columns."""

from collections.abc import Mapping, Sequence
from typing import Literal

from snugfit.columns.encoder import GAP, UNSEEN
from snugfit.columns.sources import Source
from snugfit.model.export.levels import OTHER, level_code, level_indices, tells_gaps
from snugfit.rows.table import SECONDS
from snugfit.spec.arrays import Floats
from snugfit.spec.expressions import Choice, Equals, Expression, Quotient, Step, Sum, plus

# What the numbers of a timed column count, by its kind.
_SCALES = {"date": "in seconds since 1970", "time": "in seconds since midnight"}


class Read(Expression, frozen=True, eq=False):
    """Reads the column at this `position` among the model's. By `what`, its value is:

    "number" : its value, or `fill` at a gap. A date, time or duration is in seconds.
    "gap" : 1 where a number is missing, else 0.
    "text" : a category's `level_key`.
    """

    what: Literal["number", "gap", "text"]
    source: Source
    position: int

    @property
    def fill(self) -> float | None:
        source = self.source
        return None if source.fill is None else source.origin + source.fill * source.unit


def is_timed(source: Source) -> bool:
    """Whether a column holds dates, times or durations."""
    return source.column.kind in ("date", "time") or source.column.unit == SECONDS


def scale_of(source: Source) -> str:
    """Words that follow a timed column's name, to say what its numbers count."""
    return f", {_SCALES.get(source.column.kind, 'in seconds')}" if is_timed(source) else ""


class ColumnInputs:
    """The `steps` that compute each input of one column."""

    def __init__(self, source: Source, position: int) -> None:
        self.source = source
        self.text = Step("text", source.column.name, Read("text", source, position))
        self.indices = level_indices(source) if source.levels else {}
        values: Sequence[Expression]
        if source.indexed:
            values = [Choice(self.text, self.indices, UNSEEN)]
        else:
            values = self._indicators() if source.levels else self._numbers(position)
        self.steps = [Step("input", v.name, x) for v, x in zip(source.inputs, values, strict=True)]

    def _numbers(self, position: int) -> list[Expression]:
        source = self.source
        value = plus(Read("number", source, position), -source.origin)
        values = [value if source.unit == 1 else Quotient(value, source.unit)]
        return values if source.gap_label is None else [*values, Read("gap", source, position)]

    def _indicators(self) -> list[Expression]:
        source = self.source
        codes = {k: GAP if at == GAP else level_code(source, at) for k, at in self.indices.items()}
        level = Step("level", source.column.name, self._choice(codes, OTHER))
        values = [self._indicator(at, level) for at, v in enumerate(source.levels) if v.indicated]
        return values if source.gap_label is None else [*values, Equals(level, GAP)]

    def _indicator(self, at: int, level: Step) -> Expression:
        source = self.source
        made, code = source.inputs[source.input_of[at]], level_code(source, at)
        worth = {code: 1.0, OTHER: made.unseen, GAP: made.fill if tells_gaps(source) else 0.0}
        terms = tuple((value, (Equals(level, code),)) for code, value in worth.items() if value)
        return Sum(terms) if len(terms) > 1 else terms[0][1][0]

    def effect(self, coef: Floats) -> Step:
        """A category's indicators times their coefficients, as one number to look up."""
        unseen, gap = (self.source.fallback_rows @ coef).tolist()
        by_level = [float(coef[at]) if at >= 0 else 0.0 for at in self.source.input_of.tolist()]
        cases = {key: gap if at == GAP else by_level[at] for key, at in self.indices.items()}
        return Step("effect", self.source.column.name, self._choice(cases, unseen))

    def _choice(self, cases: Mapping[str, float], default: float) -> Choice:
        return Choice(self.text, {k: v for k, v in cases.items() if v != default}, default)
