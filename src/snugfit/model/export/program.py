"""Describe a model's computation, from the user's columns to its outputs."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from snugfit.columns.sources import Source
from snugfit.model.export.inputs import ColumnInputs, Read
from snugfit.model.predictor import Predictor
from snugfit.spec.expressions import (
    Call,
    Expression,
    Largest,
    Logistic,
    Product,
    Quotient,
    Step,
    Sum,
    operands,
)
from snugfit.terms.scores import ExportedScores


class Program(NamedTuple):
    """A model's computation as named steps, in no particular language.

    columns : every column that the model reads, and `live` the positions of those that matter.
    inputs : the model's inputs in order, of which some may go unused.
    scores : the linear predictor, or that of each class if there are many.
    largest : the largest score of many classes.
    outputs : the prediction, or the probability of each of `classes`.
    threshold : the probability above which the second of two classes is predicted, if chosen.
    """

    target: str
    classes: list[Any] | None
    columns: Sequence[Source]
    live: list[int]
    inputs: list[Step]
    scores: list[Step]
    largest: Step | None
    outputs: list[Step]
    threshold: float | None = None


def program_of(model: Predictor, by_level: bool = True, single: bool = False) -> Program:
    """Gather what each of the model's blocks computes, and apply its link.

    by_level : whether a category's linear terms become one number to look up.
    single : whether the program will compute in float32.
    """
    sources = list(model.encoding.used)
    if model.exposure:
        sources.append(Source(model.exposure, model.encoding.width))
    columns = [ColumnInputs(source, at) for at, source in enumerate(sources)]
    inputs = [step for column in columns for step in column.steps]
    gathered = ExportedScores(model.encoding, inputs, model.family.outputs, single)
    for part in model.formula.parts:
        part.basis.export(part.coef, gathered)
    gathered.finish()
    categories = [v for v in columns if by_level and v.source.levels and not v.source.indexed]
    sums = [Sum(tuple(_terms(gathered, at, categories))) for at in range(model.family.outputs)]
    classes, largest = _classes(model), None
    if classes is None:
        scores, outputs = _prediction(model, sums[0], inputs[-1] if model.exposure else None)
    else:
        scores, largest, outputs = _probabilities(sums, list(map(str, classes)))
    live = sorted({read.position for read in _reads(outputs, set())})
    return Program(
        model.target, classes, sources, live, inputs, scores, largest, outputs, model.threshold
    )


def _classes(model: Predictor) -> list[Any] | None:
    if model.classes is None:
        return None
    labels = model.classes.tolist() if model.classes.dtype.kind not in "mM" else model.classes
    return [v if isinstance(v, bool | int | float) else str(v) for v in labels]


def _terms(
    scores: ExportedScores, output: int, categories: Sequence[ColumnInputs]
) -> Iterator[Product]:
    """One score's terms that are not zero. A category's effect stands where its first one did."""
    coefs = {factors: float(coef[output]) for factors, coef in scores.terms.items() if coef[output]}
    owner: dict[Any, ColumnInputs] = {(step,): v for v in categories for step in v.steps}
    done = set()
    for factors, coef in coefs.items():
        if (category := owner.get(factors)) is None:
            yield coef, factors
        elif category not in done:
            done.add(category)
            yield 1, (category.effect(np.array([coefs.get((v,), 0.0) for v in category.steps])),)


def _prediction(
    model: Predictor, total: Sum, exposure: Step | None
) -> tuple[list[Step], list[Step]]:
    score = Step("score", "", total)
    mean = model.family.mean_expression(score)
    if mean is score:
        prediction = Step("prediction", "", total)
        return [prediction], [prediction]
    mean = mean if exposure is None else Sum(((1, (exposure, mean)),))
    return [score], [Step("prediction", "", mean)]


def _probabilities(
    sums: list[Sum], labels: list[str]
) -> tuple[list[Step], Step | None, list[Step]]:
    shares: list[Expression]
    if len(labels) == 2:
        scores, largest = [Step("log_odds", "", sums[0])], None
        shares = [Logistic(scores[0], -1), Logistic(scores[0])]
    else:
        scores = [Step("score", label, v) for label, v in zip(labels, sums, strict=True)]
        largest = Step("largest", "", Largest(tuple(scores)))
        odds = [
            Step("odds", v.label, Call("exp", Sum(((1, (v,)), (-1, (largest,)))))) for v in scores
        ]
        total = Step("total", "", Sum(tuple((1, (v,)) for v in odds)))
        shares = [Quotient(v, total) for v in odds]
    pairs = zip(labels, shares, strict=True)
    return scores, largest, [Step("probability", label, share) for label, share in pairs]


def _reads(expressions: Sequence[Expression], seen: set[Step]) -> Iterator[Read]:
    for expression in expressions:
        if isinstance(expression, Read):
            yield expression
        elif not (isinstance(expression, Step) and expression in seen):
            seen.update([expression] if isinstance(expression, Step) else [])
            yield from _reads(operands(expression), seen)
