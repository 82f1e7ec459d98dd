"""The search when no degree is given: linear, unless something richer is clearly better."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from snugfit.model.formula import Formula
from snugfit.rows.source import Block, MemoryRows, Rows, block_rows, sample_numbers
from snugfit.rows.threads import in_order
from snugfit.search.blending import blend_shares, blended_formula
from snugfit.search.comparison import compare
from snugfit.search.edges import edge_notes
from snugfit.search.families import Ladder, curved_families, family_name, term_limit
from snugfit.search.outcome import Member, Outcome
from snugfit.search.path import Path, Problem
from snugfit.search.paths import fit_paths
from snugfit.search.rules import Choice, choose
from snugfit.search.scoring import HeldOut
from snugfit.solvers.losses import Loss, Squared
from snugfit.spec import progress
from snugfit.spec.arrays import is_sparse
from snugfit.spec.errors import Note, listed
from snugfit.spec.penalties import Ridge
from snugfit.terms.designer import Designer

# On more rows than these, the families are first compared on a sample of this size.
SCREENED_ROWS = 10_000
SCREENED_ROWS_OF_CLASSES = 5_000
# Fewer rows cannot show that a curve is real.
MIN_CURVED_ROWS = 5


def default_search(problem: Problem, designer: Designer) -> Outcome:
    linear = choose(problem, fit_paths(problem, [designer.design(1)]))
    paths = [linear.path, *_curved_paths(problem, designer, linear)]
    contenders = [choose(problem, [path]) for path in paths]
    if problem.rule == "auto" and len(paths) > 1:
        members = _guarded(problem, contenders, _may_blend(problem, designer))
    else:
        members = [Member(choose(problem, paths))]
    leader = members[0].choice
    leader.path.confirm(leader.at)
    outcome = Outcome.of(paths, leader)
    notes = [*outcome.notes, *edge_notes(problem, designer.request, [leader.path])]
    if len(members) == 1 and leader.path.design.degree == 1:
        return replace(outcome, notes=notes)
    outcome = replace(outcome, members=members, formula=blended_formula(members, linear))
    if len(members) > 1:
        outcome = _rescored(outcome)
        notes.append(_blend_note(members))
    if holdout := problem.validation.holdout:
        outcome = replace(outcome, cv_error=mean_error(holdout, problem.loss, outcome.formula))
    return replace(outcome, notes=notes)


def _curved_paths(problem: Problem, designer: Designer, linear: Choice) -> list[Path]:
    rows, factors = problem.rows, problem.penalty.factors
    sparse = isinstance(rows, MemoryRows) and is_sparse(rows.block.X)
    one_per_term = factors is not None and not isinstance(factors, Mapping)
    most = SCREENED_ROWS if isinstance(problem.loss, Squared) else SCREENED_ROWS_OF_CLASSES
    limit = term_limit(problem, min(rows.count, most))
    if sparse or one_per_term or rows.count < MIN_CURVED_ROWS or rows.width > 4 * limit:
        return []
    slopes = np.abs(linear.path.coef(linear.at)[:, 1:]).max(axis=0)
    ladders = curved_families(designer, slopes * designer.ranges.spread, limit)
    if rows.count <= most or not ladders:
        return _climb(problem, ladders)
    sample = _on_sample(problem, most)
    screened = _climb(sample, [Ladder(linear.path.design, (1,)), *ladders])
    contenders = [choose(sample, [path]) for path in screened]
    # A small gain on the sample may be a clear one on every row, so its best go on regardless.
    finalists = [member.choice.path for member in _blend(sample, contenders)[:3]]
    designs = [path.design for path in finalists if path is not screened[0]]
    return [fit_paths(problem, [design])[0] for design in designs]


def _climb(problem: Problem, ladders: Sequence[Ladder]) -> list[Path]:
    """Fit the ladders side by side, the dearest first so that the threads end together."""
    order = sorted(range(len(ladders)), key=lambda at: -ladders[at].top.width)
    results = in_order(lambda at: fit_paths(problem, ladders[at].designs), order)
    found = {}
    for done, (at, paths) in enumerate(zip(order, results, strict=True), start=1):
        progress.report("Trying families of terms", done, len(ladders))
        found[at] = paths
    return [path for at in range(len(ladders)) for path in found[at]]


def _on_sample(problem: Problem, size: int) -> Problem:
    numbers = sample_numbers(problem.rows.count, size)
    rows = MemoryRows(problem.rows.pick(numbers))
    return replace(problem, rows=rows, validation=problem.validation.restricted(numbers))


def _may_blend(problem: Problem, designer: Designer) -> bool:
    """An average has no one penalty, and would spoil a sparse model or a single plain curve."""
    return problem.penalty == Ridge() and problem.rows.width > 1 and not designer.request.solver


def _held(contenders: Sequence[Choice]) -> list[HeldOut]:
    return list(in_order(lambda choice: choice.held_out, contenders))


def _members(loss: Loss, contenders: Sequence[Choice], held: Sequence[HeldOut]) -> list[Member]:
    shares = blend_shares(loss, held)
    order = np.argsort(-shares, kind="stable")
    return [Member(contenders[at], float(shares[at])) for at in order if shares[at]]


def _blend(problem: Problem, contenders: Sequence[Choice]) -> list[Member]:
    return _members(problem.loss, contenders, _held(contenders))


def _guarded(problem: Problem, contenders: Sequence[Choice], may_blend: bool) -> list[Member]:
    """The simplest contender within a paired standard error of the best. The first is linear."""
    held = dict(zip(contenders, _held(contenders), strict=True))
    best = min(contenders, key=lambda choice: choice.cv_error)
    members, target = [Member(best)], held[best]
    if may_blend:
        members = _members(problem.loss, contenders, list(held.values()))
        scores = sum(share * held[choice].scores for choice, share in members)
        target = target._replace(scores=np.asarray(scores))
    # Sparse models are asked for to be read, so a curve must make a stronger case.
    allowance = 1 if isinstance(problem.penalty, Ridge) else 2
    simplest_first = sorted(contenders, key=lambda choice: choice.path.design.width)
    for choice in simplest_first[:1] if may_blend else simplest_first:
        gap = compare(problem, held[choice], target)
        if gap.excess <= min(allowance * gap.se, gap.other_error) + problem.negligible_error:
            return [Member(choice)]
    return members


def mean_error(rows: Rows, loss: Loss, formula: Formula) -> float:
    def of_block(block: Block) -> tuple[float, float]:
        errors = loss.errors(formula.scores(block.X), block.y)
        return float(errors @ block.counts), float(block.counts.sum())

    total, weight = rows.reduce(of_block, block_rows(12 * rows.width))
    return total / weight


def _rescored(outcome: Outcome) -> Outcome:
    """An average's errors. Held out, it is the leader's less what it gains on the sample."""
    problem, leader = outcome.problem, outcome.choice
    gap = compare(problem, outcome.held_out, leader.held_out)
    train_error = mean_error(problem.rows, problem.loss, outcome.formula)
    ratio = gap.error / gap.other_error if gap.other_error else 1
    return replace(outcome, train_error=train_error, cv_error=leader.cv_error * ratio)


def _blend_note(members: Sequence[Member]) -> Note:
    def described(member: Member) -> str:
        design = member.choice.path.design
        degree = f" to degree {design.degree}" if design.degree > 1 else ""
        return f"{member.share:.0%} {family_name(design)}{degree}"

    return Note(
        f"The model averages {len(members)} fits into one formula: {listed(map(described, members))}"
        ". Its lam is the first one's. Give a degree for a single, shorter polynomial."
    )
