"""The default search, for when no degree is given.

It picks the simplest of a line, one polynomial and a sum of shapes that is as good as the best.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from snugfit.columns.dataset import Dataset
from snugfit.columns.indicators import with_indicators
from snugfit.columns.wild_cells import find_wild_cells
from snugfit.rows.source import MAX_CACHED_CELLS, SAMPLE_ROWS, MemoryRows, sample_numbers
from snugfit.search.edges import edge_notes
from snugfit.search.extrapolation import with_tails
from snugfit.search.limits import within_limits
from snugfit.search.many_levels import suits_sparse_indicators
from snugfit.search.monotone import needs_shapes
from snugfit.search.outcome import Outcome, mean_error
from snugfit.search.polynomials import MIN_CURVED_ROWS, polynomial_contenders
from snugfit.search.problems import problem_of
from snugfit.search.rules import choose, is_as_good, simplest_as_good
from snugfit.search.shapes import Found, search_shapes
from snugfit.solvers.routes import is_large_sparse
from snugfit.spec.arrays import is_sparse
from snugfit.spec.penalties import Ridge
from snugfit.spec.request import Request
from snugfit.terms.polynomial.designer import Designer
from snugfit.terms.ranges import measure_ends
from snugfit.validation.choice import Choice
from snugfit.validation.comparison import compare
from snugfit.validation.path import Path, Problem
from snugfit.validation.splits import ShortcutUnreliable, Validation

# With more inputs than this, shapes are tried only if they are asked for.
MAX_SHAPED_INPUTS = 1_000
# A line or a polynomial is not tried if it needs more indicators than this.
MAX_INDICATORS = 250
# A polynomial of up to this many columns is simpler than shapes. A longer one must beat them by
# this many standard errors.
SHORT_TERMS, CLEARLY = 16, 2.5
# Where shapes lead the line by this share, polynomials are tried only on this many rows at first.
# They go on to the others if they come within this share of the shapes there.
FAR_AHEAD, TRIAL_ROWS, WITHIN_REACH = 0.03, 1_500, 0.03


def default_search(data: Dataset, request: Request, validation: Validation) -> Outcome:
    data = _readied(data.indexed or data)
    if not (request.shapes or _may_have_shapes(data, request)):
        data = with_indicators(data, suits_sparse_indicators(data, request))
        contenders = _contenders(data, request, validation, thorough=True)
        return _outcome(data, request, _best_polynomial(contenders), _paths(contenders))
    problem = problem_of(data, request, validation)
    found = search_shapes(data, problem, request)
    shapes = found.choice
    only_shapes = request.shapes or needs_shapes(request.monotone, data.encoding)
    if only_shapes or not _worth_polynomials(data, request, validation, found):
        return _outcome(data, request, shapes, [shapes.path])
    expanded = with_indicators(data)
    contenders = _contenders(expanded, request, validation, thorough=False)
    paths = _paths([*contenders, shapes])
    best = (
        _best_kind(problem, contenders, found) if problem.rule == "auto" else choose(problem, paths)
    )
    if best.path is not shapes.path and _is_flattened(data, problem, best, found):
        best = shapes
    return _outcome(data if best.path is shapes.path else expanded, request, best, paths)


def _best_kind(problem: Problem, polynomials: Sequence[Choice], found: Found) -> Choice:
    """Choose between the shapes and the polynomials, of which the first is the line.

    A short polynomial need only be as good as the shapes. A long one must be clearly better.
    """
    shapes, line = found.choice, found.line.held
    assert line is not None
    line = problem.in_proportion(line)
    contenders = [
        each
        for each in polynomials
        if each is polynomials[0]
        or each.path.design.width <= SHORT_TERMS
        or (gap := compare(problem, shapes.held_out, each.held_out)).excess > CLEARLY * gap.se
    ]
    # Shapes that have found no more than lines are a linear model, and leave it to that.
    excess = found.line.error - shapes.cv_error
    curved = not is_as_good(problem, line, shapes.held_out, shapes.path.selection_bias, excess)
    if curved and shapes.cv_error < min(each.cv_error for each in contenders):
        best = simplest_as_good(problem, contenders, shapes)
    else:
        best = _best_polynomial(contenders)
    # The shapes' own linear model resists skewed columns and involves no selection, so the winner
    # must be as good as that.
    behind = best.cv_error - found.line.error
    return best if best is shapes or is_as_good(problem, best.held_out, line, 0, behind) else shapes


def _is_flattened(data: Dataset, problem: Problem, polynomial: Choice, found: Found) -> bool:
    """Return whether wild cells make the polynomial worse than the shapes on the other rows.

    Those cells' own held-out errors are extrapolations, which would drown any such difference.
    """
    assert data.ends is not None
    if problem.rule != "auto" or problem.validation.holdout:
        return False
    if not (wild := find_wild_cells(data, data.ends)):
        return False
    others = np.setdiff1d(problem.sample, np.concatenate([cells.numbers for cells in wild]))
    simple, rich = (each.held_out.among(others) for each in (polynomial, found.choice))
    return not is_as_good(problem, simple, rich, found.choice.path.selection_bias)


def _readied(data: Dataset) -> Dataset:
    """Load a small table into memory for the search's many passes, and measure its ranges."""
    rows = data.rows
    few = rows.count <= min(SAMPLE_ROWS, MAX_CACHED_CELLS // (rows.width + 1))
    if few and not isinstance(rows, MemoryRows):
        data = replace(data, rows=MemoryRows(rows.whole()))
    return (
        data
        if data.ends is not None or _is_sparse(data)
        else replace(data, ends=measure_ends(data.rows))
    )


def _is_sparse(data: Dataset) -> bool:
    return isinstance(data.rows, MemoryRows) and is_sparse(data.rows.block.X)


def _may_have_shapes(data: Dataset, request: Request) -> bool:
    """Return whether to try shapes: only under the default penalty, and on dense input."""
    usual = request.penalty == Ridge() and request.obstacle_to_shapes is None
    rows = data.rows
    return (
        usual
        and not _is_sparse(data)
        and rows.count >= MIN_CURVED_ROWS
        and rows.width <= MAX_SHAPED_INPUTS
    )


def _contenders(
    data: Dataset, request: Request, validation: Validation, thorough: bool
) -> list[Choice]:
    designer = Designer(data.rows, data.encoding, data.rough_centre, request)
    return polynomial_contenders(problem_of(data, request, validation), designer, thorough)


def _paths(contenders: Sequence[Choice]) -> list[Path]:
    return [choice.path for choice in contenders]


def _best_polynomial(contenders: Sequence[Choice]) -> Choice:
    problem = contenders[0].path.problem
    if problem.rule != "auto" or len(contenders) == 1:
        return choose(problem, _paths(contenders))
    return simplest_as_good(problem, contenders, min(contenders, key=lambda each: each.cv_error))


def _worth_polynomials(
    data: Dataset, request: Request, validation: Validation, found: Found
) -> bool:
    """Whether a line or a polynomial could be chosen, judged more cheaply than by a fit."""
    if data.extra_indicators > MAX_INDICATORS:
        return False
    shapes = found.choice
    near = shapes.cv_error > (1 - FAR_AHEAD) * found.line.error
    if near or data.rows.count <= 2 * TRIAL_ROWS or validation.holdout:
        return True
    numbers = sample_numbers(data.rows.count, TRIAL_ROWS)
    some = with_indicators(replace(data, rows=MemoryRows(data.rows.pick(numbers))))
    restricted = validation.restricted(numbers)
    if validation.kind == "folds" and not restricted.folds.count:
        return True
    try:
        trials = _contenders(some, request, restricted, thorough=False)
    except ShortcutUnreliable:
        return True
    best = min(trials, key=lambda choice: choice.cv_error)
    held = best.held_out._replace(numbers=numbers[best.held_out.numbers])
    gap = compare(shapes.path.problem, held, shapes.held_out)
    # More rows would close about half of the gap between its training and held-out errors.
    hope = (best.cv_error - best.train_error) / 2
    return gap.excess - hope < WITHIN_REACH * gap.other_error + 2 * gap.se


def _outcome(data: Dataset, request: Request, choice: Choice, paths: Sequence[Path]) -> Outcome:
    choice.path.confirm(choice.at)
    outcome, ends = Outcome.of(paths, choice), data.ends
    if ends is None and data.encoding.sources and not is_large_sparse(data.rows):
        ends = measure_ends(data.rows)
    formula = outcome.formula if ends is None else with_tails(choice, outcome.formula, ends)
    notes = [*outcome.notes, *edge_notes(choice.path.problem, request, [choice.path])]
    if holdout := choice.path.problem.validation.holdout:
        # Its rows may lie beyond the training range, where the tails now act.
        outcome = replace(outcome, cv_error=mean_error(formula, outcome.family, holdout))
    outcome = replace(outcome, formula=formula, notes=notes, ranges=ends, data=data)
    # A line or a polynomial under a given penalty or subset is fitted as it was asked for.
    return within_limits(data, outcome) if request.penalty == Ridge() else outcome
