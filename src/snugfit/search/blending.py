"""Average several candidates into one formula, and say how it goes on beyond its clamps."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from snugfit.families.family import Family
from snugfit.model.formula import Formula, Part
from snugfit.rows.source import Block, Rows, block_rows
from snugfit.rows.threads import in_order
from snugfit.search.outcome import Member, Outcome
from snugfit.search.polynomials import family_name
from snugfit.spec.errors import Note, listed
from snugfit.terms.polynomial.basis import Polynomial
from snugfit.terms.polynomial.variables import Term, degree_of
from snugfit.validation.choice import Choice
from snugfit.validation.comparison import compare
from snugfit.validation.path import Path
from snugfit.validation.scoring import HeldOut

# Shares are dealt out in this many lots. Stopping there guards against fitting them to noise.
LOTS = 10


def held_out_of(choices: Sequence[Choice]) -> list[HeldOut]:
    return list(in_order(lambda choice: choice.held_out, choices))


def blend(family: Family, contenders: Sequence[Choice]) -> list[Member]:
    """Give each lot in turn to the contender that most lowers the average's held-out error."""
    held = held_out_of(contenders)
    scores, y, weights = np.array([each.scores for each in held]), held[0].y, held[0].weights
    lots, total = np.zeros(len(held)), np.zeros_like(scores[0])
    for dealt in range(1, LOTS + 1):
        best = np.argmin(family.errors((total + scores) / dealt, y) @ weights)
        lots[best] += 1
        total += scores[best]
    order = np.argsort(-lots, kind="stable")
    return [Member(contenders[at], float(lots[at] / LOTS)) for at in order if lots[at]]


def _joined(parts: Sequence[Any]) -> Part:
    """Add up polynomials in the same variables."""
    if len(parts) == 1:
        return parts[0]
    terms = sorted({t: None for part in parts for t in part.basis.listed_terms}, key=degree_of)
    column: dict[Term, int] = {term: at for at, term in enumerate([(), *terms])}
    coef = np.zeros((len(parts[0].coef), len(column)))
    for part in parts:
        coef[:, [0, *(column[term] for term in part.basis.listed_terms)]] += part.coef
    return Part(Polynomial(parts[0].basis.variables, tuple(terms), parts[0].basis.origin), coef)


def _with_linear_trend(members: Sequence[Member], linear: Choice) -> Formula:
    """What the clamps cut off an input acts with the slope of the linear fit."""
    parts: list[Any] = [member.part for member in members]
    curved = [member for member in members if member.choice.path.design.degree > 1]
    if curved:
        basis, bounds = (
            linear.path.design.polynomial,
            curved[0].choice.path.design.polynomial.variables.bounds,
        )
        coef = sum(member.share for member in curved) * linear.path.coef(linear.at)
        parts[:0] = (
            Part(basis, coef),
            Part(Polynomial(replace(basis.variables, bounds=bounds)), -coef),
        )
    alike: dict[bytes, list[Part]] = {}
    for part in parts:
        alike.setdefault(part.basis.variables.signature, []).append(part)
    return Formula(tuple(map(_joined, alike.values())))


def _with_own_trend(part: Any) -> Formula:
    """Only the linear terms escape the clamps, so a sparse model gains no term."""
    variables, first = part.basis.variables, 1 + len(part.basis.variables.centre)
    higher = Polynomial(variables, tuple(part.basis.listed_terms[first - 1 :]), part.basis.origin)
    rest = np.hstack([0 * part.coef[:, :1], part.coef[:, first:]])
    linear = Part(Polynomial(variables.unclamped()), part.coef[:, :first])
    return Formula((linear, Part(higher, rest)))


def _mean_error(rows: Rows, family: Family, formula: Formula) -> float:
    def of_block(block: Block) -> tuple[float, float]:
        errors = family.errors(formula.linear_predictor(block), block.y)
        return float(errors @ block.counts), float(block.counts.sum())

    total, weight = rows.reduce(of_block, block_rows(12 * rows.width))
    return total / weight


def _blend_note(members: Sequence[Member]) -> Note:
    def described(member: Member) -> str:
        design = member.choice.path.design
        degree = f" to degree {design.degree}" if design.degree > 1 else ""
        return f"{member.share:.0%} {family_name(design)}{degree}"

    return Note(
        f"The model averages {len(members)} fits into one formula: "
        f"{listed(map(described, members))}. Its lam is the first one's. Give a degree for a "
        "single, shorter polynomial."
    )


def clamped_outcome(paths: Sequence[Path], members: Sequence[Member], linear: Choice) -> Outcome:
    """The outcome for members of the default search that are curved, or several."""
    leader = members[0].choice
    outcome, problem = Outcome.of(paths, leader), leader.path.problem
    if problem.penalty.quadratic and problem.penalty.factors is None:
        outcome = replace(outcome, members=members, formula=_with_linear_trend(members, linear))
    else:
        outcome = replace(outcome, formula=_with_own_trend(outcome.formula.parts[0]))
    if len(members) > 1:
        # The average is scored on the sample of rows, so its gain there is carried over.
        gap = compare(problem, outcome.held_out, leader.held_out)
        outcome = replace(
            outcome,
            train_error=_mean_error(problem.rows, problem.family, outcome.formula),
            cv_error=leader.cv_error * (gap.error / gap.other_error if gap.other_error else 1),
            notes=[*outcome.notes, _blend_note(members)],
        )
    if holdout := problem.validation.holdout:
        outcome = replace(outcome, cv_error=_mean_error(holdout, problem.family, outcome.formula))
    return outcome
