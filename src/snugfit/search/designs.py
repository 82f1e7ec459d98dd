"""The designs that the default search tries, within a bound on their cost."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from snugfit.rows.source import sample_numbers
from snugfit.solvers.limits import refits
from snugfit.spec.arrays import Bools, Floats
from snugfit.spec.numbers import values_of
from snugfit.terms.design import Design
from snugfit.terms.polynomial.designer import Designer
from snugfit.validation.choice import Choice
from snugfit.validation.path import Problem

MAX_TERMS = 1_200
# When shapes are tried too, rows · terms² stays within this: for least squares, and other losses.
QUICK_WORK = 1e7, 1e6
QUICK_TERMS = 60
# Skewness and correlation are measured on this many rows.
MEASURED_ROWS = 2_000
# The highest power tried with one numeric input, with two, and with more.
HIGHEST_POWER = {1: 15, 2: 12}
USUAL_POWER = 3
# Unpenalised high powers separate the classes, and converge slowly, so they are limited.
HIGHEST_UNPENALISED_LOGISTIC_POWER = {1: 5}
# With many splits, terms · splits stays within the first limit, but the second is always allowed.
MAX_REFITTED_TERMS, FEWEST_TERMS = 30_000, 30
# An input is logged if its skewness is above this, and logging lessens it.
SKEWED = 0.75
# An indicator takes part in interactions only if this many rows are on its rarer side.
MIN_INTERACTING_ROWS = 10


class Ladder(NamedTuple):
    """Several degrees of one nested design, which share their passes over the rows."""

    top: Design
    degrees: tuple[int, ...]

    @classmethod
    def of(cls, design: Design) -> "Ladder":
        return cls(design, (design.degree,))

    @property
    def designs(self) -> list[Design]:
        return [self.top.of_degree(degree) for degree in self.degrees]


class Bounds(NamedTuple):
    """The most terms that a design may have, and its highest power as in `HIGHEST_POWER`.

    thorough : whether the strongest inputs interact where all of them would be too many.
    """

    terms: int
    powers: Mapping[int, int]
    thorough: bool


def bounds_for(problem: Problem, screened_rows: int, thorough: bool) -> Bounds:
    unpenalised = not problem.penalty.shrinks
    separates = unpenalised and problem.family.is_bounded
    powers = HIGHEST_UNPENALISED_LOGISTIC_POWER if separates else HIGHEST_POWER
    # A subset of a given size needs terms to choose from, whatever they cost.
    size = int(values_of(problem.penalty.size or 0).max())
    terms = max(_term_limit(problem, screened_rows), 2 * size)
    if not thorough:
        quick = (QUICK_WORK[not problem.family.quadratic] / screened_rows) ** 0.5
        terms = min(terms, QUICK_TERMS, max(int(quick / problem.family.outputs), HIGHEST_POWER[1]))
    return Bounds(terms, powers, thorough)


def _term_limit(problem: Problem, screened_rows: int) -> int:
    """Return the most terms that are affordable, given that a fit costs about rows · terms²."""
    squared, ridge = problem.family.quadratic, problem.penalty.quadratic
    screening, final = (1e10, 1e12) if squared else (4e8, 1e11)
    affordable = min(screening / screened_rows, final / problem.rows.count) ** 0.5
    refitted = max(MAX_REFITTED_TERMS // max(refits(problem), 1), FEWEST_TERMS)
    most = MAX_TERMS if squared and ridge else MAX_TERMS // 4
    return int(min(most, affordable, refitted) / max(problem.family.outputs - 1, 1))


def input_ranks(linear: Choice, designer: Designer) -> Floats:
    """Return a score for each input, highest for the one that moves the linear fit most."""
    ranges = designer.ranges
    effects = np.abs(linear.path.coef(linear.at)[:, 1:]).max(axis=0) * ranges.spread
    if effects.all():
        return effects
    # The inputs that a sparse fit left out rank by correlation, and not by their order.
    block = designer.rows.pick(sample_numbers(designer.rows.count, MEASURED_ROWS))
    targets = linear.path.problem.family.targets(block.y)
    targets = targets - np.average(targets, axis=1, weights=block.counts, keepdims=True)
    products = np.abs((targets * block.counts) @ (block.X - ranges.mean)).max(axis=0)
    correlations = products / np.where(ranges.constant, np.inf, ranges.spread)
    return np.argsort(np.lexsort((correlations, effects))).astype(float)


def _skewness(values: Floats, weights: Floats) -> Floats:
    centred = values - weights @ values
    centred /= np.maximum(np.abs(centred).max(axis=0), 1e-300)
    return weights @ (centred * centred**2) / np.maximum(weights @ centred**2, 1e-100) ** 1.5


def log_shifts(designer: Designer) -> Floats | None:
    """What to add to each skewed, non-negative input before its log, and NaN for the others."""
    ranges = designer.ranges
    eligible = (ranges.low >= 0) & ~ranges.two_valued & ~ranges.constant
    if not eligible.any():
        return None
    block = designer.rows.pick(sample_numbers(designer.rows.count, MEASURED_ROWS))
    # Weights may hide the rows in a long tail, yet the curve must pass through those too.
    values, weights = block.X[:, eligible].astype(float), np.full(len(block.y), 1 / len(block.y))
    # Zeros need a shift. It is a part of the input's own mean, so that units do not matter.
    shifts = np.where(ranges.low > 0, 0, ranges.mean / 10)[eligible]
    before, after = _skewness(values, weights), _skewness(np.log(values + shifts), weights)
    result = np.full(len(eligible), np.nan)
    result[eligible] = np.where((before > SKEWED) & (np.abs(after) < before), shifts, np.nan)
    return None if np.isnan(result).all() else result


def _clamped(designer: Designer) -> Designer:
    """Clamp each numeric input to its range, which includes 0 if there is no intercept."""
    low, high = designer.ranges.ends
    if designer.intercept == "none":
        low, high = np.minimum(low, 0), np.maximum(high, 0)
    bounds = np.where(designer.encoding.indicator, [[-np.inf], [np.inf]], [low, high])
    return designer.clamped(bounds)


def _strongest(
    designer: Designer, usable: Bools, strength: Floats, degree: int, limit: int
) -> Bools:
    """As many of the strongest usable inputs as can interact within the limit on terms."""
    order = [at for at in np.argsort(-strength, kind="stable") if usable[at]]
    mixes = np.zeros_like(usable)
    for at in order:
        mixes[at] = True
        if designer.monomials(mixes).count(degree) > limit:
            mixes[at] = False
            break
    return mixes


def _curved(designer: Designer, strength: Floats, bounds: Bounds) -> list[Ladder]:
    ranges, wanted, limit = designer.ranges, designer.request.interactions, bounds.terms
    varied = ~ranges.constant
    numeric = np.count_nonzero(varied & ~ranges.two_valued & ~designer.encoding.indicator)
    highest = min(bounds.powers.get(int(numeric), USUAL_POWER), max(designer.rows.count // 2, 2))
    share = (ranges.mean - ranges.low) / np.where(varied, ranges.high - ranges.low, 1)
    rare = ranges.two_valued & (np.minimum(share, 1 - share) * ranges.weight < MIN_INTERACTING_ROWS)
    usable = varied & ~rare
    can_mix = wanted is not False and len(set(designer.encoding.column_of[usable].tolist())) > 1
    ladders = []
    if numeric and not (wanted and can_mix):
        powers = designer.monomials(False)
        degrees = tuple(d for d in range(2, highest + 1) if powers.count(d) <= limit)
        ladders += [Ladder(designer.design(degrees[-1], False), degrees)] if degrees else []
    if not can_mix:
        return ladders
    every = designer.monomials(usable)
    reach = min(highest, 8) if len(usable) == 2 else min(highest, USUAL_POWER)
    counts = {d: every.count(d) for d in range(1, reach + 1)}
    whole = tuple(d for d in range(2, reach + 1) if counts[d - 1] < counts[d] <= limit)
    ladders += [Ladder(designer.design(whole[-1], usable), whole)] if whole else []
    for degree in (2, 3) if bounds.thorough else ():
        if counts.get(degree, 0) > limit:
            mixes = _strongest(designer, usable, strength, degree, limit // 2)
            if np.count_nonzero(mixes) > 1:
                ladders.append(Ladder.of(designer.design(degree, mixes)))
    return ladders


def curved_families(designer: Designer, strength: Floats, bounds: Bounds) -> list[Ladder]:
    """Return every design to try but the line. `strength` ranks the inputs for interactions."""
    clamped = _clamped(designer)
    ladders = _curved(clamped, strength, bounds)
    shifts = log_shifts(designer) if designer.intercept == "free" else None
    if shifts is not None:
        logged = replace(clamped, log_shift=shifts, measured=None)
        ladders += [Ladder.of(logged.design(1)), *_curved(logged, strength, bounds)]
    return ladders


def is_mixed(design: Design) -> bool:
    return any(len(term) > 1 for term in design.polynomial.terms or ())


def family_name(design: Design) -> str:
    """The kind of terms that a design has, in a word or two."""
    if design.prior is not None:
        return "shapes"
    kind = "interactions" if is_mixed(design) else "powers" if design.degree > 1 else "linear"
    return kind if design.polynomial.variables.log_shift is None else f"{kind} of logs"


def shape_name(design: Design) -> str:
    """A design's degree, for a sentence."""
    if design.prior is not None:
        return "a sum of shapes"
    shape = {0: "a constant", 1: "a linear fit"}.get(design.degree, f"degree {design.degree}")
    return shape if design.polynomial.variables.log_shift is None else f"{shape} on logged inputs"
