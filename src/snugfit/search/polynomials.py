"""Search over polynomials when no degree is given: the line, powers, products and logarithms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from snugfit.rows.source import Block, MemoryRows, block_rows, sample_numbers
from snugfit.rows.threads import in_order
from snugfit.search.designs import Ladder, bounds_for, curved_families, input_ranks
from snugfit.search.outcome import formula_of
from snugfit.search.rules import choose, simplest_as_good
from snugfit.solvers.routes import fit_paths
from snugfit.solvers.subset.designs import able_designs, cut_to
from snugfit.spec import progress
from snugfit.spec.arrays import Floats, is_sparse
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
# A higher degree must lower the error by this share, for the climb to go on.
WORTH_CLIMBING = 0.015
# How many degrees in a row may bring nothing. A symmetric curve gains only at every second.
PATIENCE = 4
# A curve that gains less than this share on the sample is fitted on all the rows only if the other
# rows confirm it by this many standard errors.
TRIFLING, MIN_CONFIRMATION = 0.002, 1.5
# Between two repeated values, a polynomial's variance may be this many times that at either.
MAX_SWING = 1.5
# Limits on that check: the inputs, the distinct values and the rows. More inputs get low powers
# only.
MAX_PINNED_INPUTS, MAX_REPEATED_VALUES, PINNED_ROWS = 12, 50, 2_000


def polynomial_contenders(problem: Problem, designer: Designer, thorough: bool) -> list[Choice]:
    """The best candidate of each design, the line first.

    thorough : whether to try designs of many terms. Beside a sum of shapes, those never win.
    """
    linear = choose(problem, _fitted(problem, [designer.design(1)]))
    if problem.signs is not None:
        return [linear]  # No other polynomial can be kept monotone.
    most = screened_rows(problem)
    ladders = _ladders(problem, designer, linear, min(problem.rows.count, most), thorough)
    plain, ladders = _able(problem, linear, ladders)
    if ladders and problem.rows.count > most:
        ladders = _finalists(_on_sample(problem, most), plain, ladders)
    curves = _climb(problem, ladders)
    return [*plain, *(curves if problem.rule != "auto" else _pinned(problem, curves))]


def _pinned(problem: Problem, curves: list[Choice]) -> list[Choice]:
    """Drop the polynomials that are free to swing between the values of their inputs.

    Where values repeat, as doses do, a held-out row has twins in training, so validation never
    looks between them. A fit is pinned if it is about as sure there as at the values beside.
    """
    if not curves or problem.rows.width > MAX_PINNED_INPUTS:
        return curves
    X, probes = problem.rows.pick(sample_numbers(problem.rows.count, PINNED_ROWS)).X, []
    for index in range(X.shape[1]):
        values, rows = np.unique(X[:, index], return_index=True)
        if 2 < len(values) <= min(len(X) / 2, MAX_REPEATED_VALUES):
            sides = np.array([X[rows[1:]]] * 3, float)
            sides[:, :, index] = values[:-1], (values[:-1] + values[1:]) / 2, values[1:]
            probes.append(sides)
    if not probes:
        return curves
    points = np.concatenate(probes, axis=1).reshape(-1, X.shape[1])

    def is_pinned(curve: Choice) -> bool:
        path, at = curve
        if path.design.degree < 3 or (factor := path.covariance_factor(at)) is None:
            return True
        variances = ((factor @ path.design.basis.evaluate(points).T) ** 2).sum(axis=(0, 1))
        left, middle, right = variances.reshape(3, -1)
        return bool((middle <= MAX_SWING * np.maximum(left, right)).all())

    return list(filter(is_pinned, curves))


def screened_rows(problem: Problem) -> int:
    return SCREENED_ROWS if problem.family.quadratic else SCREENED_ROWS_BY_NEWTON


def _fitted(problem: Problem, designs: Sequence[Design]) -> list[Path]:
    if problem.family.quadratic:
        return fit_paths(cut_to(problem, designs[-1].width - 1), designs)
    # Outside least squares, degrees share no work, so the climb ends once it stops paying.
    paths: list[Path] = []
    for design in designs:
        paths += fit_paths(cut_to(problem, design.width - 1), [design])
        errors = [path.candidates.cv_error.min() for path in paths]
        if min(errors) > (1 - WORTH_CLIMBING) * min(errors[:-PATIENCE], default=np.inf):
            break
    return paths


def _able(
    problem: Problem, linear: Choice, ladders: Sequence[Ladder]
) -> tuple[list[Choice], list[Ladder]]:
    """Return the linear fit and the ladders, without any design too small for the subset."""
    if not problem.penalty.counts_terms:
        return [linear], list(ladders)
    rungs = [ladder.designs for ladder in ladders]
    able = able_designs(problem, [linear.path.design, *chain(*rungs)])
    degrees = [tuple(design.degree for design in each if design in able) for each in rungs]
    kept = [Ladder(ladder.top, left) for ladder, left in zip(ladders, degrees, strict=True) if left]
    return [linear] * (linear.path.design in able), kept


def _ladders(
    problem: Problem, designer: Designer, linear: Choice, screened: int, thorough: bool
) -> list[Ladder]:
    rows, factors, bounds = (
        problem.rows,
        problem.penalty.factors,
        bounds_for(problem, screened, thorough),
    )
    sparse = isinstance(rows, MemoryRows) and is_sparse(rows.block.X)
    one_per_term = factors is not None and not isinstance(factors, Mapping)
    narrow = 0 < rows.width <= 4 * bounds.terms
    if sparse or one_per_term or rows.count < MIN_CURVED_ROWS or not narrow:
        return []
    return curved_families(designer, input_ranks(linear, designer), bounds)


def _climb(problem: Problem, ladders: Sequence[Ladder]) -> list[Choice]:
    """Return each design's best candidate. The widest start first, to balance the threads."""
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


def _finalists(sample: Problem, plain: Sequence[Choice], ladders: Sequence[Ladder]) -> list[Ladder]:
    """Screen the designs on a sample, and return the few to fit on every row.

    They need no significant gain, since a small one on the sample may be clear on every row.
    """
    fitted = [choice.path.design for choice in plain]
    contenders = _climb(sample, [*map(Ladder.of, fitted), *ladders])
    ranked = sorted(contenders, key=lambda choice: choice.cv_error)
    curved = [choice for choice in ranked if choice.path.design not in fitted]
    if plain and curved and plain[0].path.problem.rows.count >= 2 * sample.rows.count:
        gap = compare(sample, contenders[0].held_out, curved[0].held_out)
        faint = gap.excess < TRIFLING * gap.error
        signs = (_confirmation(plain[0], each, contenders[0]) for each in curved[: FINALISTS - 1])
        if faint and all(sign < MIN_CONFIRMATION for sign in signs):
            return []
    simplest = simplest_as_good(sample, curved, curved[0]) if curved else None
    finalists = dict.fromkeys(filter(None, [*curved[: FINALISTS - 1], simplest]))
    return [Ladder.of(choice.path.design) for choice in finalists]


def _confirmation(linear: Choice, curve: Choice, line: Choice) -> float:
    """Test a curve on the rows outside the sample, without a further fit.

    Return the z-score of the product of `linear`'s residuals with `curve` minus `line`. Those two
    were fitted on the sample.
    """
    problem, loss = linear.path.problem, linear.path.problem.family
    seen = sample_numbers(problem.rows.count, curve.path.problem.rows.count)
    base, after, before = map(formula_of, (linear, curve, line))

    def of_block(block: Block) -> Floats:
        residuals = -loss.gradient(loss.mean(base.linear_predictor(block)), block.y)
        products = (residuals * (after.scores(block.X) - before.scores(block.X))).sum(axis=0)
        products *= block.counts
        products[block.places_of(seen)] = 0
        return np.array([products.sum(), products @ products])

    total, squares = problem.rows.reduce(of_block, block_rows(12 * problem.rows.width))
    return float(total / max(squares**0.5, 1e-300))
