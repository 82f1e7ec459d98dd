"""A line or a polynomial as it is written out, with the digits that its predictions need."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from snugfit.diagnosis.coefficients import coefficient_rows
from snugfit.model.formula import Formula
from snugfit.model.model import Model
from snugfit.rows.source import Block, sample_numbers
from snugfit.spec.arrays import EPSILON, Floats, dense

FEWEST_DIGITS, MOST_DIGITS = 6, 17
# Rounding the coefficients may move a score by this share of the scores' spread.
TOLERANCE = 1e-5
# That is tested on this many rows, or on fewer where they would hold more than so many values.
ROWS, MOST_VALUES = 500, 2**21
# clip(...) around a name that may hold two more levels of brackets, as in clip(log(area (m2))).
_CLIP = re.compile(r"clip\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)")


class Written(NamedTuple):
    """The terms that are not 0, as they read within the training range.

    terms : (name, a coefficient for each output), the intercept first.
    digits : how many significant digits each coefficient needs.
    note : what else a reader needs to compute with them, if anything.
    """

    terms: Sequence[tuple[str, Sequence[float]]] = ()
    digits: int = FEWEST_DIGITS
    note: str = ""


def _within(model: Model) -> tuple[list[str], Floats]:
    """The names and coefficients of the intercept and the terms, without the tails."""
    within = np.append(True, model.acts_within)
    return ["intercept", *model.terms][: within.sum()], coefficient_rows(model)[:, within]


def _digits(model: Model, sample: Block) -> int | None:
    """The fewest significant digits that reproduce the scores, or None if float64 cannot."""
    basis, coef = model.formula.parts[0].basis, _within(model)[1]
    X = sample.X[sample_numbers(len(sample.y), int(np.clip(MOST_VALUES // basis.width, 2, ROWS)))]
    scores, columns = model.formula.scores(X), basis.named_columns(dense(X))
    allowed = TOLERANCE * (scores.std() or np.abs(scores).max())
    if EPSILON * (np.abs(coef) @ np.abs(columns).T).max() > 10 * allowed:
        return None
    for digits in range(FEWEST_DIGITS, MOST_DIGITS):
        short = np.array([[float(f"{value:.{digits}g}") for value in row] for row in coef.tolist()])
        if np.abs((short - coef) @ columns.T).max() <= allowed:
            return digits
    return MOST_DIGITS


def _recentred(model: Model) -> Model:
    parts = (replace(part, basis=part.basis.recentred()) for part in model.formula.parts)
    return replace(model, formula=Formula(tuple(parts)))


def written(model: Model, sample: Block) -> Written:
    """Write a line or a polynomial out, so that a reader can compute its predictions.

    If plain powers would cancel beyond float64's digits, they are powers of centred columns.
    """
    inputs = model.encoding.inputs if model.encoding.sources else ()
    notes = [f"{made.name} counts {made.scale}." for made in inputs if made.scale]
    with np.errstate(all="ignore"):
        digits = _digits(model, sample)
        if digits is None and (digits := _digits(other := _recentred(model), sample)):
            model = other
            notes.append("Powers are centred here, since plain ones would cancel too closely.")
    if digits is None:
        notes.append("These terms cancel too closely to compute with. Export the model instead.")
    names, coef = _within(model)
    if len(model.formula.parts) > 1:
        names = [_CLIP.sub(r"\1", name) for name in names]
        notes.append("Beyond the training range each curve goes on in a straight line.")
    terms = [(name, own) for name, own in zip(names, coef.T.tolist(), strict=True) if any(own)]
    return Written(terms, digits or MOST_DIGITS, " ".join(notes))
