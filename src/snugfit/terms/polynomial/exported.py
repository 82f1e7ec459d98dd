"""A polynomial as expressions, in the plainest powers that keep its digits."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from snugfit.spec.arrays import Floats
from snugfit.spec.expressions import Call, Clamp, Expression, Power, Step, plus, times
from snugfit.terms.polynomial.expansion import expand
from snugfit.terms.polynomial.variables import Term, Variables, degree_of
from snugfit.terms.scores import ExportedScores

# b·(x − c) is written as b·x if |b·c| is at most this times the constant, which loses two digits.
HARMLESS_SHIFT = 100
# Plainer powers may magnify rounding errors this many times: four of float64's digits.
HARMLESS_GROWTH = 1e4
# The same two limits for float32, which has no digits to spare.
SINGLE_SHIFT, SINGLE_GROWTH = 2, 30
# Nobody reads a longer polynomial term by term, so it stays as it was fitted.
MAX_READABLE_TERMS = 200


def export_polynomial(
    variables: Variables,
    terms: Sequence[Term],
    origin: Floats | None,
    coef: Floats,
    scores: ExportedScores,
) -> None:
    """Add the constant and `terms`, times `coef` (outputs, width), to the scores."""
    kept = {terms[at]: coef[:, 1 + at] for at in np.flatnonzero(coef[:, 1:].any(axis=0)).tolist()}
    curved = {index for term in kept if degree_of(term) > 1 for index, _ in term}
    curves = {(): coef[:, 0]} | {term: v for term, v in kept.items() if term[0][0] in curved}
    shown = variables
    if curved and len(curves) <= MAX_READABLE_TERMS:
        shown, curves = next(_plainer(variables, origin, curves, scores), (variables, curves))
    scores.add(curves.pop(()))
    shift = SINGLE_SHIFT if scores.single else HARMLESS_SHIFT
    harmless = shift * np.abs(scores.terms[()])
    for term in sorted(kept.keys() | curves.keys(), key=_ascending):
        if term[0][0] not in curved:
            _add_line(variables, term[0][0], kept[term], harmless, scores)
        elif term in curves:
            scores.add(curves[term], *(_power(shown, *factor, scores) for factor in term))


def _ascending(term: Term) -> tuple[int, list[tuple[int, int]]]:
    return degree_of(term), [(index, -power) for index, power in term]


def _plainer(
    variables: Variables, origin: Floats | None, coef: Mapping[Term, Floats], scores: ExportedScores
) -> Iterator[tuple[Variables, dict[Term, Floats]]]:
    """Yield the polynomial in the user's units, and then in plain powers of its own variables,
    where that loses few digits.

    Rounding errors are in proportion to the summed sizes of the terms, so those are compared.
    """
    if variables.gain is None:
        return
    zeros, terms = np.zeros_like(variables.centre), list(coef)[1:]
    fitted = np.array(list(coef.values()))
    allowed = (SINGLE_GROWTH if scores.single else HARMLESS_GROWTH) * np.abs(fitted).sum(axis=0)

    def is_harmless(restated: Mapping[Term, Floats], reach: Floats) -> bool:
        sizes = (np.abs(v) * math.prod(reach[i] ** d for i, d in t) for t, v in restated.items())
        return bool((np.sum(list(sizes), axis=0) <= allowed).all())

    # In the user's units a power may overflow, and float32's soon does.
    if not scores.single:
        # Powers that were never centred are in those units already.
        if not (variables.chebyshev or variables.centre.any() or (variables.gain != 1).any()):
            return
        about = zeros if origin is None else origin
        with np.errstate(all="ignore"):
            raw = expand(variables, terms, fitted, about)
            # `expand` gives linear terms about 0, and here they are about the origin too.
            raw[()] = raw[()] + sum(v * about[t[0][0]] for t, v in raw.items() if degree_of(t) == 1)
            usable = is_harmless(raw, np.abs(variables.centre - about) + 1 / np.abs(variables.gain))
        if usable:
            yield replace(variables, centre=about, gain=None, chebyshev=False), raw
    if variables.chebyshev:
        plain = expand(Variables(zeros, chebyshev=True), terms, fitted, zeros)
        if is_harmless(plain, zeros + 1):
            yield replace(variables, chebyshev=False), plain


def _add_line(
    variables: Variables, index: int, coef: Floats, harmless: Floats, scores: ExportedScores
) -> None:
    slope = coef if variables.gain is None else coef * variables.gain[index]
    value, centre = _transformed(variables, index, scores), float(variables.centre[index])
    if scores.encoding.indicator[index] or (np.abs(slope * centre) <= harmless).all():
        scores.add(-slope * centre)
        scores.add(slope, value)
    else:
        scores.add(slope, plus(value, -centre))


def _transformed(variables: Variables, index: int, scores: ExportedScores) -> Step:
    """An input, clamped and logged."""
    step = scores.inputs[index]
    if variables.bounds is not None:
        low, high = variables.bounds[:, index].tolist()
        least, most = (0, 1) if scores.encoding.indicator[index] else (-math.inf, math.inf)
        if low > least or high < most:
            step = scores.step("clamped", step.label, Clamp(step, low, high))
    shift = math.nan if variables.log_shift is None else float(variables.log_shift[index])
    if not math.isnan(shift):
        step = scores.step("logged", step.label, Call("log", plus(step, shift)))
    return step


def _power(variables: Variables, index: int, degree: int, scores: ExportedScores) -> Expression:
    step, centre = _transformed(variables, index, scores), float(variables.centre[index])
    gain = 1.0 if variables.gain is None else float(variables.gain[index])
    role = "centred" if gain == 1 else "scaled"
    step = scores.step(role, step.label, times(plus(step, -centre), gain))
    return step if degree == 1 else Power(step, degree, variables.chebyshev)
