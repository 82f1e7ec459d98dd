"""Average several candidates, with the non-negative shares that predict held-out rows best."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from snugfit.model.formula import Formula, Part
from snugfit.search.outcome import Member, part_of
from snugfit.search.rules import Choice
from snugfit.search.scoring import HeldOut
from snugfit.solvers.losses import Loss
from snugfit.spec.arrays import Floats
from snugfit.terms.basis import Basis, Term, degree_of

# Shares are dealt out in this many lots. Stopping there guards against fitting them to noise.
LOTS = 10


def blend_shares(loss: Loss, held: Sequence[HeldOut]) -> Floats:
    """Give each lot in turn to the candidate that most lowers the error of the average."""
    scores, (_, y, weights, _) = np.array([each.scores for each in held]), held[0]
    lots, total = np.zeros(len(held)), np.zeros_like(scores[0])
    for dealt in range(1, LOTS + 1):
        best = np.argmin(loss.errors((total + scores) / dealt, y) @ weights)
        lots[best] += 1
        total += scores[best]
    return lots / LOTS


def _joined(parts: Sequence[Part]) -> Part:
    """Add up polynomials in the same variables."""
    if len(parts) == 1:
        return parts[0]
    terms = sorted({t: None for part in parts for t in part.basis.listed_terms}, key=degree_of)
    column: dict[Term, int] = {term: at for at, term in enumerate([(), *terms])}
    coef = np.zeros((len(parts[0].coef), len(column)))
    for part in parts:
        coef[:, [0, *(column[term] for term in part.basis.listed_terms)]] += part.coef
    return Part(Basis(parts[0].basis.variables, tuple(terms)), coef, parts[0].origin)


def _trend(linear: Choice, bounds: Floats, share: float) -> list[Part]:
    """The linear fit's slopes, acting only on what the clamps cut off."""
    basis, coef = linear.path.design.basis, share * linear.path.coef(linear.at)
    clamped = Basis(replace(basis.variables, bounds=bounds))
    return [Part(basis, coef), Part(clamped, -coef)]


def blended_formula(members: Sequence[Member], linear: Choice) -> Formula:
    """The members' average. Beyond the clamps it goes on as the linear fit does."""
    parts = [part_of(c.path, share * c.path.coef(c.at)) for c, share in members]
    curved = [member for member in members if member.choice.path.design.degree > 1]
    if curved:
        bounds = curved[0].choice.path.design.basis.variables.bounds
        assert bounds is not None
        parts = _trend(linear, bounds, sum(member.share for member in curved)) + parts
    alike: dict[bytes, list[Part]] = {}
    for part in parts:
        alike.setdefault(part.basis.variables.signature, []).append(part)
    return Formula(tuple(map(_joined, alike.values())))
