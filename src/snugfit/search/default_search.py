"""The search when no degree is given: linear, unless something richer is clearly better."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from snugfit.model.formula import Formula
from snugfit.rows.source import Block, MemoryRows, block_rows, sample_numbers
from snugfit.rows.threads import in_order
from snugfit.search.blending import blend, clamped_outcome, held_out_of
from snugfit.search.edges import edge_notes
from snugfit.search.outcome import Member, Outcome, averaged, formula_of
from snugfit.search.polynomials import Ladder, bounds_for, curved_families, input_ranks, is_mixed
from snugfit.search.relevance import focused, relevance
from snugfit.search.rules import choose
from snugfit.solvers.routes import fit_paths
from snugfit.solvers.subset.designs import able_designs, cut_to
from snugfit.spec import progress
from snugfit.spec.arrays import Floats, is_sparse
from snugfit.spec.penalties import Ridge
from snugfit.terms.design import Design
from snugfit.terms.polynomial.designer import Designer
from snugfit.validation.choice import Choice
from snugfit.validation.comparison import compare
from snugfit.validation.path import Path, Problem

# On more rows than these, the families are first compared on a sample of this size.
SCREENED_ROWS = 10_000
SCREENED_ROWS_BY_NEWTON = 5_000
FINALISTS = 3
# On more rows than this, one design keeps every thread busy. On fewer, several run side by side.
LONG_PASS_ROWS = 5_000
# Fewer rows cannot show that a curve is real.
MIN_CURVED_ROWS = 5
# An average makes a long formula, so it must beat every single candidate by this share.
WORTH_AVERAGING = 0.015
# How many degrees in a row may bring nothing. A symmetric curve gains only at every second.
PATIENCE = 4
# The best of many candidates can gain this many rows' worth of error by luck alone.
LUCKY_ROWS = 6
# Curves that gain less than this share on the sample must show on the other rows, if those are
# as many again, by so many standard errors before they are fitted there.
TRIFLING, MIN_CONFIRMATION = 0.002, 1.5


def default_search(problem: Problem, designer: Designer) -> Outcome:
    linear = choose(problem, _fitted(problem, [designer.design(1)]))
    # An average has no one penalty, and would spoil a sparse model or a single plain curve.
    plain_ridge = problem.penalty == Ridge() and not designer.request.solver
    may_blend = plain_ridge and problem.rule == "auto" and problem.rows.width > 1
    most = SCREENED_ROWS if problem.family.quadratic else SCREENED_ROWS_BY_NEWTON
    ladders = _ladders(problem, designer, linear, min(problem.rows.count, most))
    plain, ladders = _able(problem, linear, ladders)
    screened = bool(ladders) and problem.rows.count > most
    if screened:
        ladders = _finalists(_on_sample(problem, most), plain, ladders, may_blend)
    contenders = [*plain, *_climb(problem, ladders)]
    if problem.rule != "auto" or len(contenders) == 1:
        members = [Member(choose(problem, [choice.path for choice in contenders]))]
    elif not may_blend:
        best = min(contenders, key=lambda choice: choice.cv_error)
        members = _simplest_as_good(problem, contenders, [Member(best)])
    else:
        members = _simplest_as_good(problem, [linear], blend(problem.family, contenders))
        if members != [Member(linear)] and not screened:
            kept = [choice for choice in contenders if not is_mixed(choice.path.design)]
            mixed = [choice.path.design for choice in contenders if choice not in kept]
            sharpened = _sharpened(problem, kept, mixed)
            members = blend(problem.family, [*kept, *sharpened])
            members = _simplest_as_good(problem, contenders, members, WORTH_AVERAGING)
            contenders += sharpened
    paths, leader = [choice.path for choice in contenders], members[0].choice
    leader.path.confirm(leader.at)
    curved = len(members) > 1 or leader.path.design.degree > 1
    outcome = clamped_outcome(paths, members, linear) if curved else Outcome.of(paths, leader)
    edges = edge_notes(problem, designer.request, [leader.path])
    return replace(outcome, notes=[*outcome.notes, *edges])


def _fitted(problem: Problem, designs: Sequence[Design]) -> list[Path]:
    if problem.family.quadratic:
        return fit_paths(cut_to(problem, designs[-1].width - 1), designs)
    # Outside least squares, degrees share no work, so the climb ends once it stops paying.
    paths: list[Path] = []
    for design in designs:
        paths += fit_paths(cut_to(problem, design.width - 1), [design])
        errors = [path.candidates.cv_error.min() for path in paths]
        if min(errors) > (1 - WORTH_AVERAGING) * min(errors[:-PATIENCE], default=np.inf):
            break
    return paths


def _able(
    problem: Problem, linear: Choice, ladders: Sequence[Ladder]
) -> tuple[list[Choice], list[Ladder]]:
    """The linear fit, or none, and the ladders, without what cannot hold the subset asked for."""
    if not problem.penalty.counts_terms:
        return [linear], list(ladders)
    rungs = [ladder.designs for ladder in ladders]
    able = able_designs(problem, [linear.path.design, *chain(*rungs)])
    degrees = [tuple(design.degree for design in each if design in able) for each in rungs]
    kept = [Ladder(ladder.top, left) for ladder, left in zip(ladders, degrees, strict=True) if left]
    return [linear] * (linear.path.design in able), kept


def _ladders(problem: Problem, designer: Designer, linear: Choice, screened: int) -> list[Ladder]:
    rows, factors, bounds = problem.rows, problem.penalty.factors, bounds_for(problem, screened)
    sparse = isinstance(rows, MemoryRows) and is_sparse(rows.block.X)
    one_per_term = factors is not None and not isinstance(factors, Mapping)
    narrow = 0 < rows.width <= 4 * bounds.terms
    if sparse or one_per_term or rows.count < MIN_CURVED_ROWS or not narrow:
        return []
    return curved_families(designer, input_ranks(linear, designer), bounds)


def _climb(problem: Problem, ladders: Sequence[Ladder]) -> list[Choice]:
    """Each design's best candidate. The dearest start first, so that the threads end together."""
    order = sorted(range(len(ladders)), key=lambda at: -ladders[at].top.width)
    run = map if problem.rows.count > LONG_PASS_ROWS else in_order
    results = run(lambda at: _fitted(problem, ladders[at].designs), order)
    found: dict[int, list[Path]] = {}
    for at, paths in zip(order, results, strict=True):
        found[at] = paths
        progress.report("Trying families of terms", len(found), len(ladders))
    return [choose(problem, [path]) for at in range(len(ladders)) for path in found[at]]


def _on_sample(problem: Problem, size: int) -> Problem:
    numbers = sample_numbers(problem.rows.count, size)
    rows = MemoryRows(problem.rows.pick(numbers))
    return replace(problem, rows=rows, validation=problem.validation.restricted(numbers))


def _finalists(
    sample: Problem, plain: Sequence[Choice], ladders: Sequence[Ladder], may_blend: bool
) -> list[Ladder]:
    """The best need no proof to go on: a small gain here may be a clear one on every row."""
    fitted = [choice.path.design for choice in plain]
    later = [each for each in ladders if may_blend and is_mixed(each.top)]
    contenders = _climb(sample, [*map(Ladder.of, fitted), *(a for a in ladders if a not in later)])
    if later:
        contenders += _sharpened(sample, contenders, [d for each in later for d in each.designs])
    best = blend(sample.family, contenders)
    designs = [member.choice.path.design for member in best[:FINALISTS]]
    finalists = [Ladder.of(design) for design in designs if design not in fitted]
    if plain and finalists and plain[0].path.problem.rows.count >= 2 * sample.rows.count:
        gap = compare(sample, contenders[0].held_out, averaged(best))
        change = [*best, Member(contenders[0], -1.0)]
        if gap.excess < TRIFLING * gap.error and _confirmation(plain[0], change) < MIN_CONFIRMATION:
            return []
    return finalists


def _confirmation(linear: Choice, change: Sequence[Member]) -> float:
    """How strongly a change that was fitted on the sample goes with the linear fit's residuals on
    the other rows, in standard errors. Predicting them costs far less than fitting them.
    """
    problem, loss = linear.path.problem, linear.path.problem.family
    seen = sample_numbers(problem.rows.count, change[0].choice.path.problem.rows.count)
    base = formula_of(linear)
    added = Formula(tuple(member.part for member in change))

    def of_block(block: Block) -> Floats:
        residuals = -loss.gradient(loss.mean(base.linear_predictor(block)), block.y)
        products = (residuals * added.scores(block.X)).sum(axis=0) * block.counts
        products[block.places_of(seen)] = 0
        return np.array([products.sum(), products @ products])

    total, squares = problem.rows.reduce(of_block, block_rows(12 * problem.rows.width))
    return float(total / max(squares**0.5, 1e-300))


def _sharpened(
    problem: Problem, additive: Sequence[Choice], mixed: Sequence[Design]
) -> list[Choice]:
    """Fit designs with interactions so as to favour the inputs that matter without them.

    What matters is learned from every row's target, which flatters the new scores a little. So
    they never decide whether the model is curved at all.
    """
    weights = relevance(min(additive, key=lambda choice: choice.cv_error))
    return _climb(problem, [Ladder.of(focused(design, weights)) for design in mixed])


def _simplest_as_good(
    problem: Problem, simpler: Sequence[Choice], best: list[Member], within: float | None = None
) -> list[Member]:
    """The first of `simpler`, by number of terms, that is within this share of the best's error
    or, if no share is given, within a paired standard error or plain luck.
    """
    held_out_of(simpler)
    target = averaged(best)
    # Sparse models are asked for to be read, so a curve must make a stronger case.
    allowance = 1 if problem.penalty.quadratic else 2
    for choice in sorted(simpler, key=lambda choice: choice.path.design.width):
        gap = compare(problem, choice.held_out, target)
        luck = LUCKY_ROWS * gap.other_error / target.weights.sum().clip(len(target.y))
        margin = min(max(allowance * gap.se, luck), gap.other_error)
        margin = within * gap.other_error if within else margin
        if gap.excess <= margin + problem.negligible_error:
            return [Member(choice)]
    return best
