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
from snugfit.solvers.lasso.optimality import Tolerance
from snugfit.spec.arrays import Bools, Floats, Ints
from snugfit.spec.penalties.weighted import WeightedPenalty

# A term with less than this share of its curvature left by the active ones depends on them. It
# enters only as the worst offender, and the next step swaps it for another.
DEPENDENT = 1e-9
# G's diagonal is raised by this share, or its rounding could leave the problem unbounded.
DAMPING = 2e-14
# Terms enter together if they break the conditions by this share of the worst one.
ADMITTED_SHARE = 0.03
# They are added to the factor this many at a time, which stay in cache while it is read.
PANEL = 8
# A pull below this share of the tolerance counts as zero, and so costs nothing to solve for.
NEGLIGIBLE = 0.01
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
    """Return the `map` for solving problems of this size: on threads, unless they are small."""
    return in_order if terms >= MANY_TERMS else map


def exactly(tolerance: Tolerance, count: int) -> Floats:
    """Return the violations allowed, (count, terms), along a path of least squares."""
    return tolerance._replace(share=EXACT).allowed(np.full(count, tolerance.null_loss))


class _Factor(NamedTuple):
    """The Cholesky factor of the active terms, order[:size], with the sign of each.

    upper' upper = G + ridge * diag(l2) on those terms. `work` counts this call's multiplications.
    """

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
        self, coefs: Floats, slopes: Floats, lams: Floats, penalty: WeightedPenalty, allowed: Floats
    ) -> Bools:
        """Move each row of `coefs`, with its `slopes` c - Gb, to the minimum, in place.

        A row of NaN starts from the answer above it, as along a path. Returns whether each fit
        came within its row of `allowed` of the optimality conditions.
        """
        converged, rounds = np.zeros(len(lams), np.bool_), np.zeros(len(lams), np.int64)
        done = 0
        if coefs.shape[1] >= MANY_TERMS:
            self._prime(coefs[0], lams[0], penalty.l2)
        while done < len(lams):
            check_interrupt()
            done = _solve(
                tuple(self.factor),  # Numba is slow to find the type of a named tuple.
                coefs,
                slopes,
                lams,
                penalty.l1,
                penalty.l2,
                allowed,
                converged,
                rounds,
                done,
            )
        return converged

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
        self,
        coef: Floats,
        slope: Floats,
        lams: Floats,
        penalty: WeightedPenalty,
        allowed: Floats,
    ) -> tuple[Floats, Bools]:
        """Solve least squares at each of `lams` in turn, starting from `coef`.

        `allowed` comes from `exactly`. Returns the fits, and whether each converged.
        """
        coefs, slopes = np.full((2, len(lams), len(coef)), np.nan)
        coefs[0], slopes[0] = coef, slope
        converged = self.solve(coefs, slopes, lams, penalty, allowed)
        errors = DAMPING * EXACT / LOST * self.factor.gram.diagonal()[: len(coef)] * np.abs(coefs)
        return coefs, converged & (errors <= allowed).all(axis=1)


@kernel
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@kernel
def _subtract_rows(target: Floats, times: Floats, matrix: Floats, rows: Ints, first: Any) -> None:
    """Take times[k] * matrix[rows[k], first:] off `target`, four rows to each pass over it."""
    whole = len(rows) - len(rows) % 4
    for k in range(0, whole, 4):
        a, b, c, d = times[k], times[k + 1], times[k + 2], times[k + 3]
        p, q = matrix[rows[k], first:], matrix[rows[k + 1], first:]
        r, s = matrix[rows[k + 2], first:], matrix[rows[k + 3], first:]
        for i in range(len(target)):
            target[i] -= a * p[i] + b * q[i] + c * r[i] + d * s[i]
    for k in range(whole, len(rows)):
        a, p = times[k], matrix[rows[k], first:]
        for i in range(len(target)):
            target[i] -= a * p[i]


@kernel
def _forward(upper: Floats, vectors: Floats, size: int) -> None:
    """Solve upper' x = v in place for each of `vectors`, reading `upper` only once."""
    rows = np.empty(4, np.int64)
    for start in range(0, size, 4):
        end = min(start + 4, size)
        for k in range(len(vectors)):
            vector, used = vectors[k], False
            for i in range(start, end):
                for j in range(start, i):
                    vector[i] -= vector[j] * upper[j, i]
                vector[i] /= upper[i, i]
                rows[i - start], used = i, used or vector[i] != 0
            if used and end < size:
                _subtract_rows(vector[end:size], vector[start:end], upper, rows, end)


@kernel
def _append(factor: _Factor, terms: Ints, l2: Floats, directions: Floats, forced: bool) -> None:
    """Add terms to the factor, with the signs of their `directions`, as far as work allows.

    Unless they are `forced`, a dependent term enters only if it is the first, and then alone.
    """
    gram, upper, order = factor.gram, factor.upper, factor.order
    for start in range(0, len(terms), PANEL):
        if start and factor.work[0] >= WORK_PER_CALL / (1 if forced else 2):
            return
        panel, old = terms[start : start + PANEL], factor.size[0]
        columns = np.empty((len(panel), old + PANEL))
        for k, term in enumerate(panel):
            for i in range(old):
                columns[k, i] = gram[term, order[i]]
        _forward(upper, columns, old)
        factor.work[0] += len(panel) * old * old
        for k, term in enumerate(panel):
            size = factor.size[0]
            # The columns of this panel's terms that have entered are packed at its front.
            column = columns[size - old]
            for i in range(old):
                column[i] = columns[k, i]
            for i in range(old, size):
                column[i] = (gram[term, order[i]] - _dot(column[:i], columns[i - old])) / upper[
                    i, i
                ]
            curvature = (1 + DAMPING) * gram[term, term] + factor.ridge[0] * l2[term]
            pivot = curvature - _dot(column[:size], column)
            independent, first = pivot > DEPENDENT * curvature, start + k == 0
            if curvature > 0 and (independent or forced or first):
                column[size] = np.sqrt(max(pivot, DAMPING * curvature))
                for i in range(size + 1):
                    upper[i, size] = column[i]
                order[size], factor.size[0] = term, size + 1
                factor.signs[term] = 1.0 if directions[term] > 0 else -1.0
            if first and not (independent or forced):
                return


@kernel
def _remove(factor: _Factor, place: int, half: Floats) -> None:
    """Delete a column of the factor, and restore the triangle by rotating it and `half`."""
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
        half[i], half[i + 1] = cos * half[i] + sin * half[i + 1], cos * half[i + 1] - sin * half[i]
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
    unused = np.zeros(len(coef))
    for place in range(factor.size[0] - 1, -1, -1):
        if coef[factor.order[place]] == 0 and factor.work[0] < WORK_PER_CALL:
            _remove(factor, place, unused)
    missing, count = np.empty(len(coef), np.int64), 0
    for term in range(len(coef)):
        if coef[term] != 0 and factor.signs[term] == 0:
            missing[count], count = term, count + 1
        elif coef[term] != 0:
            factor.signs[term] = 1.0 if coef[term] > 0 else -1.0
    _append(factor, missing[:count], l2, coef, count > 0)


@kernel
def _descend(factor: _Factor, coef: Floats, pulls: Floats, l1: Floats) -> None:
    """Minimise over the active terms, dropping each that reaches zero."""
    upper, order, signs = factor.upper, factor.order, factor.signs
    step, halves = np.empty(len(coef)), np.empty((1, len(coef)))
    half = halves[0]  # The step solves upper @ step = half.
    for i in range(factor.size[0]):
        half[i] = pulls[order[i]]
    _forward(upper, halves, factor.size[0])
    while factor.work[0] < WORK_PER_CALL:
        size, share, blocker = factor.size[0], 1.0, -1
        for i in range(size - 1, -1, -1):
            step[i] = (half[i] - _dot(upper[i, i + 1 : size], step[i + 1 : size])) / upper[i, i]
            term = order[i]
            if l1[term] > 0 and signs[term] * (coef[term] + share * step[i]) < 0:
                share, blocker = max(-coef[term] / step[i], 0.0), i
        for i in range(size):
            coef[order[i]] += share * step[i]
            half[i] *= 1 - share
        if blocker < 0:
            return
        coef[order[blocker]] = 0.0
        _remove(factor, blocker, half)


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
    """Admit the terms that break the optimality conditions most. Return True if none does."""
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
    entering, count = np.empty(len(coef), np.int64), 1
    entering[0], bar = worst, max(1.0, ADMITTED_SHARE * excess[worst])
    for term in range(len(coef)):
        if excess[term] > bar and term != worst:
            entering[count], count = term, count + 1
    _append(factor, entering[:count], l2, pulls, count == 0)
    return False


@kernel
def _solve(
    fields: Any,
    coefs: Floats,
    slopes: Floats,
    lams: Floats,
    l1: Floats,
    l2: Floats,
    allowed: Floats,
    converged: Bools,
    rounds: Ints,
    first: int,
) -> int:
    """Solve fits from `first` on, until a call's work is spent. Returns how many are finished."""
    factor, count = _Factor(*fields), len(l1)
    pulls, before, moves = np.empty(count), np.empty(count), np.empty(count)
    moved = np.empty(count, np.int64)
    factor.work[0] = 0.0
    for fit in range(first, len(lams)):
        coef, slope, lam = coefs[fit], slopes[fit], lams[fit]
        if np.isnan(coef[0]):
            for term in range(count):
                coef[term], slope[term] = coefs[fit - 1, term], slopes[fit - 1, term]
        _match(factor, coef, lam, l2)
        while not converged[fit] and rounds[fit] < MAX_ROUNDS + count:
            if factor.work[0] >= WORK_PER_CALL:
                return fit
            rounds[fit] += 1
            for term in range(count):
                before[term] = coef[term]
                pull = slope[term] - lam * (l2[term] * coef[term] + l1[term] * factor.signs[term])
                pulls[term] = pull if abs(pull) > NEGLIGIBLE * allowed[fit, term] else 0.0
            _descend(factor, coef, pulls, l1)
            changed = 0
            for term in range(count):
                move = coef[term] - before[term]
                if move != 0:
                    moved[changed], moves[changed], changed = term, move, changed + 1
                    slope[term] -= DAMPING * factor.gram[term, term] * move
            _subtract_rows(slope, moves, factor.gram, moved[:changed], np.int64(0))
            for term in range(count):
                pulls[term] = slope[term] - lam * l2[term] * coef[term]
            factor.work[0] += 2 * count * factor.size[0]
            converged[fit] = _admit(factor, coef, pulls, lam, l1, l2, allowed[fit])
    return len(lams)
