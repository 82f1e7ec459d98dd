"""Describe a model's computation, from the user's columns to its outputs."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from snugfit.columns.sources import Source
from snugfit.families.links import MAX_EXPONENT
from snugfit.model.export.expressions import (
    Call,
    Clamp,
    Equals,
    Expression,
    Largest,
    Power,
    Quotient,
    Read,
    Step,
    Sum,
    plus,
    times,
)
from snugfit.model.export.levels import GAP, OTHER, level_code, tells_gaps
from snugfit.model.formula import Part
from snugfit.model.predictor import Predictor
from snugfit.spec.arrays import Floats
from snugfit.terms.polynomial.variables import Variables, degree_of

# A linear term sheds its centre if that adds at most this many times the constant: two digits.
HARMLESS_SHIFT = 100


class Program(NamedTuple):
    """A model's computation as named steps, in no particular language.

    columns : every column that the model reads, and `live` the positions of those that matter.
    inputs : the numeric inputs that matter, in order.
    outputs : the prediction, or the probability of each of `classes`.
    """

    target: str
    classes: list[Any] | None
    columns: Sequence[Source]
    live: list[int]
    inputs: list[Step]
    outputs: list[Step]


def program_of(model: Predictor) -> Program:
    columns = model.encoding.used
    inputs = [step for at, source in enumerate(columns) for step in _inputs(source, at)]
    sums = _Sums(model, inputs)
    live = sorted(sums.live)
    classes = None
    if model.classes is not None:
        labels = model.classes.tolist() if model.classes.dtype.kind not in "mM" else model.classes
        classes = [v if isinstance(v, bool | int | float) else str(v) for v in labels]
    read, steps = sorted(set(model.encoding.column_of[live].tolist())), [inputs[at] for at in live]
    exposure = None
    if model.exposure:
        source = Source(model.exposure, model.encoding.width)
        (exposure,) = _inputs(source, len(columns))
        columns, read, steps = (*columns, source), [*read, len(columns)], [*steps, exposure]
    scores = sums.scores()
    outputs = (
        _probabilities(scores, classes) if classes else [_prediction(model, scores[0], exposure)]
    )
    return Program(model.target, classes, columns, read, steps, outputs)


def _inputs(source: Source, position: int) -> list[Step]:
    values: list[Expression]
    if source.levels:
        level = Step("level", source.column.name, Read("level", source, position))
        values = [
            _indicator(source, at, level) for at, v in enumerate(source.levels) if v.indicated
        ]
        gap: Expression = Equals(level, GAP)
    else:
        value = plus(Read("number", source, position), -source.origin)
        values = [value if source.unit == 1 else Quotient(value, source.unit)]
        gap = Read("gap", source, position)
    values += [] if source.gap_label is None else [gap]
    return [Step("input", v.name, value) for v, value in zip(source.inputs, values, strict=True)]


def _indicator(source: Source, at: int, level: Step) -> Expression:
    made, code = source.inputs[source.input_of[at]], level_code(source, at)
    worth = {code: 1.0, OTHER: made.unseen, GAP: made.fill if tells_gaps(source) else 0.0}
    terms = [(value, (Equals(level, code),)) for code, value in worth.items() if value]
    return Sum(terms) if len(terms) > 1 else terms[0][1][0]


class _Sums:
    """Gathers the parts' terms that are not zero, and adds up those that they share."""

    def __init__(self, model: Predictor, inputs: Sequence[Step]) -> None:
        self.inputs, self.indicator = inputs, model.encoding.indicator
        self.live: set[int] = set()
        self.shared: dict[tuple[Any, ...], Any] = {}
        self.constant = np.sum([part.coef[:, 0] for part in model.formula.parts], axis=0)
        self.harmless = HARMLESS_SHIFT * np.abs(self.constant)
        self.terms: dict[tuple[Expression, ...], Any] = defaultdict(float)
        for part in model.formula.parts:
            self._add(part)

    def scores(self) -> list[Sum]:
        terms = {(): self.constant, **self.terms}
        return [
            Sum([(float(coef[at]), factors) for factors, coef in terms.items() if coef[at]])
            for at in range(len(self.constant))
        ]

    def _add(self, part: Part) -> None:
        basis: Any = part.basis
        variables, terms = basis.variables, basis.listed_terms
        kept = np.flatnonzero(part.coef[:, 1:].any(axis=0)).tolist()
        curved = {index for at in kept if degree_of(terms[at]) > 1 for index, _ in terms[at]}
        for at in kept:
            term, coef = terms[at], part.coef[:, 1 + at]
            self.live.update(index for index, _ in term)
            if term[0][0] in curved:
                self.terms[tuple(self._power(variables, *factor) for factor in term)] += coef
            else:
                self._add_line(variables, term[0][0], coef)

    def _add_line(self, variables: Variables, index: int, coef: Floats) -> None:
        slope = coef if variables.gain is None else coef * variables.gain[index]
        value: Expression = self._transformed(variables, index)
        centre = float(variables.centre[index])
        if self.indicator[index] or (np.abs(slope * centre) <= self.harmless).all():
            self.constant = self.constant - slope * centre
        else:
            value = self.shared.setdefault((value, centre), plus(value, -centre))
        self.terms[(value,)] += slope

    def _transformed(self, variables: Variables, index: int) -> Step:
        """An input, clamped and logged."""
        step = self.inputs[index]
        if variables.bounds is not None:
            low, high = variables.bounds[:, index].tolist()
            least, most = (0, 1) if self.indicator[index] else (-math.inf, math.inf)
            if low > least or high < most:
                clamped = Step("clamped", step.label, Clamp(step, low, high))
                step = self.shared.setdefault((step, low, high), clamped)
        shift = math.nan if variables.log_shift is None else float(variables.log_shift[index])
        if not math.isnan(shift):
            logged = Step("logged", step.label, Call("log", plus(step, shift)))
            step = self.shared.setdefault((step, "log", shift), logged)
        return step

    def _power(self, variables: Variables, index: int, degree: int) -> Expression:
        step, centre = self._transformed(variables, index), float(variables.centre[index])
        gain = 1.0 if variables.gain is None else float(variables.gain[index])
        if centre or gain != 1:
            scaled = Step("scaled", step.label, times(plus(step, -centre), gain))
            step = self.shared.setdefault((step, "scale", centre, gain), scaled)
        return step if degree == 1 else Power(step, degree, variables.chebyshev)


class _Algebra:
    """The operations with which a family writes its inverse link."""

    def exp(self, value: Expression) -> Expression:
        """Clamped, since some languages refuse an exponential that overflows."""
        named = value if isinstance(value, Step) else Step("exponent", "", value)
        return Call("exp", Clamp(named, -MAX_EXPONENT, MAX_EXPONENT))

    def log(self, value: Expression) -> Expression:
        return Call("log", value)

    def plus(self, value: Expression, number: float) -> Expression:
        return plus(value, number)

    def quotient(self, above: Expression, below: Expression) -> Expression:
        return Quotient(above, below)


def _prediction(model: Predictor, score: Sum, exposure: Step | None) -> Step:
    mean = model.family.mean_expression(score, _Algebra())
    return Step("prediction", "", mean if exposure is None else Sum([(1, (exposure, mean))]))


def _probabilities(scores: list[Sum], classes: list[Any]) -> list[Step]:
    labels = list(map(str, classes))
    if len(classes) == 2:
        log_odds = Step("log_odds", "", scores[0])
        odds = Step("odds", "", _Algebra().exp(log_odds))
        shares: list[Expression] = [Sum([(1, ())]), odds]
        total = plus(odds, 1)
    else:
        named = [Step("score", label, score) for label, score in zip(labels, scores, strict=True)]
        largest = Step("largest", "", Largest(named))
        gaps = [Sum([(1, (score,)), (-1, (largest,))]) for score in named]
        shares = [
            Step("odds", label, Call("exp", Clamp(gap, -MAX_EXPONENT, math.inf)))
            for label, gap in zip(labels, gaps, strict=True)
        ]
        total = Step("total", "", Sum([(1, (share,)) for share in shares]))
    pairs = zip(labels, shares, strict=True)
    return [Step("probability", label, Quotient(share, total)) for label, share in pairs]
