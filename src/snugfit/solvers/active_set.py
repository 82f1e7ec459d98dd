"""The exact elastic net of a quadratic, by an active-set method.

Minimise b'Gb/2 - c'b + lam * sum(l1 |b| + l2 b^2 / 2). With the signs of the non-zero
coefficients fixed, that is a linear system. Step toward its solution, drop any coefficient that
reaches zero on the way, then admit those that break the optimality conditions. The system's
Cholesky factor is updated as terms come and go, and lasts from one fit to the next. Unlike
coordinate descent, the method does not slow down as terms grow correlated.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from snugfit.rows.threads import check_interrupt, in_order
from snugfit.solvers.compiled import kernel
from snugfit.solvers.optimality import Penalties, Tolerance
from snugfit.spec.arrays import Bools, Floats, Ints

# A term with less than this share of its curvature left by the active ones depends on them. It
# enters only as the worst offender, and the next step swaps it for another.
DEPENDENT = 1e-9
# G's diagonal is raised by this share, or its rounding could leave the problem unbounded.
DAMPING = 2e-14
# Terms enter together if they break the conditions by this share of the worst one.
ADMITTED_SHARE = 0.1
# A factor serves while the squared penalty is within this ratio of its own. Each step then
# leaves at most a third of the error, and costs far less than a new factor.
STALE_RIDGE = 4 / 3
# The tolerance along a path of least squares, where accuracy is nearly free. Coefficients so
# large that DAMPING moves the slopes by more than LOST cancel beyond what G can resolve.
EXACT = 1e-11
LOST = 1e-9
# A fit still unfinished after this many rounds, and one more for each term, is lost in rounding.
MAX_ROUNDS = 60
# With fewer terms than this, a solve is over before LAPACK or a thread could help.
MANY_TERMS = 64
# Multiplications between looks for Ctrl-C: a fraction of a second.
WORK_PER_CALL = 1e9


def threads_for(terms: int) -> Callable[..., Iterator[Any]]:
    """A `map` for solving several problems of this size."""
    return in_order if terms >= MANY_TERMS else map


class _Factor(NamedTuple):
    """upper' upper = G + ridge * diag(l2), on the terms order[:size], which have non-zero signs."""

    gram: Floats
    upper: Floats
    order: Ints
    signs: Floats
    size: Ints
    ridge: Floats
    work: Floats


class ActiveSet:
    """Solves many problems that share `gram`, or a leading block of it that may grow."""

    def __init__(self, gram: Floats) -> None:
        room = len(gram)
        order, size = np.zeros(room, np.int64), np.zeros(1, np.int64)
        self.factor = _Factor(
            gram, np.empty((room, room)), order, np.zeros(room), size, np.zeros(1), np.zeros(1)
        )

    def solve(
        self, coefs: Floats, slopes: Floats, lams: Floats, penalties: Penalties, allowed: Floats
    ) -> Bools:
        """Move each row of `coefs`, with its `slopes` c - Gb, to the minimum, in place.

        A row of NaN starts from the answer above it, as along a path. Returns whether each fit
        came within its row of `allowed` of the optimality conditions.
        """
        met, rounds = np.zeros(len(lams), np.bool_), np.zeros(len(lams), np.int64)
        done = 0
        if coefs.shape[1] >= MANY_TERMS:
            self._prime(coefs[0], lams[0], penalties.l2)
        while done < len(lams):
            check_interrupt()
            done = _solve(self.factor, coefs, slopes, lams, *penalties, allowed, met, rounds, done)
        return met

    def _prime(self, coef: Floats, lam: float, l2: Floats) -> None:
        """Factorise the non-zero terms afresh, unless the factor in hand will last a while."""
        factor, terms = self.factor, np.flatnonzero(coef)
        if factor.size[0] and (
            factor.ridge[0] <= lam <= STALE_RIDGE * factor.ridge[0] or not l2.any()
        ):
            return
        # Penalties fall along a path, so aim below this one.
        ridge = lam / STALE_RIDGE**0.9
        system = factor.gram.take(terms, axis=0).take(terms, axis=1)
        np.fill_diagonal(system, (1 + DAMPING) * system.diagonal() + ridge * l2[terms])
        # Dependent terms are left to the loops, which take them one at a time.
        with suppress(np.linalg.LinAlgError):
            factor.upper[: len(terms), : len(terms)] = np.linalg.cholesky(system, upper=True)
            factor.order[: len(terms)], factor.size[0], factor.ridge[0] = terms, len(terms), ridge
            factor.signs[:] = 0
            factor.signs[terms] = np.sign(coef[terms])

    def follow(
        self, coef: Floats, slope: Floats, lams: Floats, penalties: Penalties, test: Tolerance
    ) -> tuple[Floats, Bools]:
        """Least squares at each of `lams` in turn, from `coef`, and whether each met the test."""
        coefs, slopes = np.full((2, len(lams), len(coef)), np.nan)
        coefs[0], slopes[0] = coef, slope
        allowed = test._replace(share=EXACT).allowed(np.full(len(lams), test.null_loss))
        met = self.solve(coefs, slopes, lams, penalties, allowed)
        errors = DAMPING * self.factor.gram.diagonal()[: len(coef)] * np.abs(coefs)
        return coefs, met & (errors <= LOST / EXACT * allowed).all(axis=1)


@kernel
def _subtract(target: Floats, times: float, row: Floats) -> None:
    for i in range(len(target)):
        target[i] -= times * row[i]


@kernel
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@kernel
def _forward(upper: Floats, vector: Floats, size: int) -> None:
    for i in range(size):
        vector[i] /= upper[i, i]
        _subtract(vector[i + 1 : size], vector[i], upper[i, i + 1 : size])


@kernel
def _append(factor: _Factor, term: int, l2: Floats, sign: float, must: bool) -> bool:
    """Add a term to the factor unless it is dependent and need not enter. Was it independent?"""
    gram, upper, order, size = factor.gram, factor.upper, factor.order, factor.size[0]
    column = np.empty(size)
    for i in range(size):
        column[i] = gram[term, order[i]]
    _forward(upper, column, size)
    factor.work[0] += size * size
    curvature = (1 + DAMPING) * gram[term, term] + factor.ridge[0] * l2[term]
    pivot = curvature - _dot(column, column)
    independent = pivot > DEPENDENT * curvature
    if curvature > 0 and (independent or must):
        for i in range(size):
            upper[i, size] = column[i]
        upper[size, size] = np.sqrt(max(pivot, DAMPING * curvature))
        order[size], factor.signs[term], factor.size[0] = term, sign, size + 1
    return independent


@kernel
def _remove(factor: _Factor, place: int) -> None:
    """Delete a column of the factor, and restore the triangle by Givens rotations."""
    upper, order, size = factor.upper, factor.order, factor.size[0] - 1
    factor.signs[order[place]], factor.size[0] = 0.0, size
    factor.work[0] += size * size
    for i in range(place + 1):
        row = upper[i, place : size + 1]
        for k in range(size - place):
            row[k] = row[k + 1]
    for i in range(place, size):
        order[i] = order[i + 1]
        above, below = upper[i, i:size], upper[i + 1, i : size + 1]
        length = np.sqrt(above[0] * above[0] + below[1] * below[1])
        cos, sin = above[0] / length, below[1] / length
        for k in range(size - i):
            top, bottom = above[k], below[k + 1]
            above[k], below[k] = cos * top + sin * bottom, cos * bottom - sin * top


@kernel
def _match(factor: _Factor, coef: Floats, lam: float, l2: Floats) -> None:
    """Make the factor that of the non-zero coefficients, as far as this call's work allows."""
    ridge = factor.ridge[0]
    if _dot(l2, l2) > 0 and (lam > STALE_RIDGE * ridge or ridge > STALE_RIDGE * lam):
        factor.size[0], factor.ridge[0] = 0, lam
        for term in range(len(coef)):
            factor.signs[term] = 0.0
    for place in range(factor.size[0] - 1, -1, -1):
        if coef[factor.order[place]] == 0 and factor.work[0] < WORK_PER_CALL:
            _remove(factor, place)
    for term in range(len(coef)):
        if coef[term] != 0 and factor.work[0] < WORK_PER_CALL:
            sign = 1.0 if coef[term] > 0 else -1.0
            if factor.signs[term] == 0:
                _append(factor, term, l2, sign, coef[term] != 0)
            else:
                factor.signs[term] = sign


@kernel
def _descend(factor: _Factor, coef: Floats, pulls: Floats, l1: Floats) -> None:
    """Minimise over the active terms, dropping each that reaches zero. Spends `pulls`."""
    upper, order, signs = factor.upper, factor.order, factor.signs
    step = np.empty(len(coef))
    while factor.work[0] < WORK_PER_CALL:
        size = factor.size[0]
        for i in range(size):
            step[i] = pulls[order[i]]
        _forward(upper, step, size)
        share, blocker = 1.0, -1
        for i in range(size - 1, -1, -1):
            step[i] = (step[i] - _dot(upper[i, i + 1 : size], step[i + 1 : size])) / upper[i, i]
            term = order[i]
            if l1[term] > 0 and signs[term] * (coef[term] + share * step[i]) < 0:
                share, blocker = max(-coef[term] / step[i], 0.0), i
        for i in range(size):
            coef[order[i]] += share * step[i]
            pulls[order[i]] *= 1 - share
        if blocker < 0:
            return
        coef[order[blocker]] = 0.0
        _remove(factor, blocker)


@kernel
def _admit(
    factor: _Factor,
    coef: Floats,
    pulls: Floats,
    lam: float,
    l1: Floats,
    l2: Floats,
    allowed: Floats,
) -> bool:
    """Admit the terms that break the optimality conditions most. Are the conditions all met?"""
    excess = np.empty(len(coef))
    worst, settled = 0, True
    for term in range(len(coef)):
        if factor.signs[term] == 0:
            excess[term] = (abs(pulls[term]) - lam * l1[term]) / allowed[term]
        else:
            excess[term] = 0.0
            settled &= abs(pulls[term] - lam * l1[term] * factor.signs[term]) <= allowed[term]
        if excess[term] > excess[worst]:
            worst = term
    if excess[worst] <= 1:
        return settled
    if _append(factor, worst, l2, 1.0 if pulls[worst] > 0 else -1.0, excess[worst] > 1):
        bar = max(1.0, ADMITTED_SHARE * excess[worst])
        for term in range(len(coef)):
            if excess[term] > bar and term != worst and factor.work[0] < WORK_PER_CALL / 2:
                _append(factor, term, l2, 1.0 if pulls[term] > 0 else -1.0, term == worst)
    return False


@kernel
def _solve(
    factor: _Factor,
    coefs: Floats,
    slopes: Floats,
    lams: Floats,
    l1: Floats,
    l2: Floats,
    allowed: Floats,
    met: Bools,
    rounds: Ints,
    first: int,
) -> int:
    """Solve fits from `first` on, until a call's work is spent. Returns how many are finished."""
    count = len(l1)
    pulls, before = np.empty(count), np.empty(count)
    factor.work[0] = 0.0
    for fit in range(first, len(lams)):
        coef, slope, lam = coefs[fit], slopes[fit], lams[fit]
        if np.isnan(coef[0]):
            for term in range(count):
                coef[term], slope[term] = coefs[fit - 1, term], slopes[fit - 1, term]
        _match(factor, coef, lam, l2)
        while not met[fit] and rounds[fit] < MAX_ROUNDS + count:
            if factor.work[0] >= WORK_PER_CALL:
                return fit
            rounds[fit] += 1
            for term in range(count):
                before[term] = coef[term]
                pulls[term] = slope[term] - lam * (
                    l2[term] * coef[term] + l1[term] * factor.signs[term]
                )
            _descend(factor, coef, pulls, l1)
            for term in range(count):
                move = coef[term] - before[term]
                if move != 0:
                    _subtract(slope, move, factor.gram[term])
                    slope[term] -= DAMPING * factor.gram[term, term] * move
            for term in range(count):
                pulls[term] = slope[term] - lam * l2[term] * coef[term]
            factor.work[0] += 2 * count * factor.size[0]
            met[fit] = _admit(factor, coef, pulls, lam, l1, l2, allowed[fit])
    return len(lams)
