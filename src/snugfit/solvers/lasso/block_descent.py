"""The group lasso of a quadratic, by block coordinate descent with Newton steps in reserve.

The unpenalised coefficients are eliminated first. What is left, in coordinates u = l1·b, is

    minimise  u'Gu/2 − c'u + lam · (Σ over groups of ‖u‖₂  +  Σ l2·u²/2).

A sweep minimises over each group in turn, in the eigenvectors of that group's block of G. Sweeps
soon settle which groups are zero, but crawl where groups are correlated. The objective is smooth
in the non-zero groups, so a Newton step on those then takes over.
"""

from typing import NamedTuple

import numpy as np

from snugfit.rows.threads import check_interrupt
from snugfit.solvers.compiled import kernel
from snugfit.spec.arrays import Bools, Floats, Ints
from snugfit.spec.penalties.grouped import GroupPenalty

# A Newton step is taken after this many sweeps, and one more for every so many coefficients.
MIN_SWEEPS, COEFFICIENTS_PER_SWEEP = 30, 8
# A fit is given up after this many Newton steps.
MAX_STEPS = 50
# This share of the curvature is added in each step, since a category's levels are dependent.
DAMPING = 1e-12
# The shares of a Newton step that are tried.
LENGTHS = 0.5 ** np.arange(12)
# Multiplications between looks for Ctrl-C: a fraction of a second.
WORK_PER_CALL = 1e9


class _Blocks(NamedTuple):
    """The reduced problem, with its coefficients sorted by group.

    starts : (groups + 1,), where each group begins.
    values : each group's eigenvalues, in the places of its coefficients.
    vectors : (coefficients, largest group). A group's rows hold its eigenvectors.
    """

    gram: Floats
    l2: Floats
    starts: Ints
    values: Floats
    vectors: Floats


def _blocks(gram: Floats, l2: Floats, groups: Ints) -> _Blocks:
    starts = np.flatnonzero(np.diff(groups, prepend=-1, append=-1))
    sizes = np.diff(starts)
    values, vectors = np.empty(len(gram)), np.zeros((len(gram), sizes.max(initial=0)))
    for size in np.unique(sizes):
        members = starts[:-1][sizes == size, None] + np.arange(size)
        own, axes = np.linalg.eigh(gram[members[:, :, None], members[:, None]])
        values[members] = np.maximum(own, DAMPING * np.abs(own[:, -1:]))
        vectors[members, :size] = axes.swapaxes(1, 2)
    return _Blocks(gram, l2, starts, values, vectors)


class BlockDescent:
    """Solves many problems that share `gram` and `penalty`, and differ in lam and in c.

    live : which coefficients may be non-zero.
    """

    def __init__(self, gram: Floats, penalty: GroupPenalty, live: Bools) -> None:
        free = self.free = np.flatnonzero(live & (penalty.l1 == 0))
        grouped = np.flatnonzero(live & (penalty.l1 > 0))
        order = self.order = grouped[np.argsort(penalty.groups[grouped], kind="stable")]
        l1 = self.l1 = penalty.l1[order]
        corner, side = gram[np.ix_(free, free)], gram[np.ix_(free, order)] / l1
        norms = np.sqrt(np.where(corner.diagonal() > 0, corner.diagonal(), 1))
        scale = norms * norms[:, None]
        self.inverse = np.linalg.pinv(corner / scale, 100 * DAMPING, hermitian=True) / scale
        # How the free coefficients give way as each of the others grows.
        self.response = self.inverse @ side
        reduced = gram[order].take(order, axis=1) / l1 / l1[:, None] - side.T @ self.response
        self.blocks = _blocks(reduced, penalty.l2[order] / l1**2, penalty.groups[order])

    def solve(self, coefs: Floats, slopes: Floats, lams: Floats, allowed: Floats) -> Bools:
        """Move each row of `coefs`, whose slopes are c − Gb, to the minimum, in place.

        A row of NaN starts from the answers above it, as along a path. Returns whether each fit
        came within its row of `allowed` of the optimality conditions.
        """
        free, order, l1 = self.free, self.order, self.l1
        given = ~np.isnan(coefs[:, 0])
        source = np.maximum.accumulate(np.arange(len(lams)) * given)
        coefs[:], free_slopes = coefs[source], slopes[source][:, free]
        starts = coefs.take(order, axis=1) * l1
        pulls = slopes[source].take(order, axis=1) / l1 - free_slopes @ self.response
        found, limits = starts.copy(), allowed.take(order, axis=1) / l1
        converged, steps = np.ones(len(lams), np.bool_), np.zeros(len(lams), np.int64)
        sweeps, fit = MIN_SWEEPS + len(order) // COEFFICIENTS_PER_SWEEP, 0
        while fit < len(lams):
            check_interrupt()
            fit, stalled = _descend(self.blocks, found, pulls, lams, limits, given, fit, sweeps)
            if stalled:
                _newton_step(self.blocks, found[fit], pulls[fit], lams[fit])
                steps[fit] += 1
                converged[fit] = steps[fit] < MAX_STEPS
                fit += not converged[fit]
        coefs[:, order] = found / l1
        coefs[:, free] += free_slopes @ self.inverse - (found - starts) @ self.response.T
        return converged


def _newton_step(blocks: _Blocks, coef: Floats, slope: Floats, lam: float) -> None:
    """Take one Newton step on the non-zero groups, and update `coef` and `slope` in place."""
    starts, sizes = blocks.starts[:-1], np.diff(blocks.starts)
    norms = np.sqrt(np.add.reduceat(coef**2, starts))
    active = np.flatnonzero(np.repeat(norms, sizes))
    if len(active) == 0:
        return
    norms, sizes = norms[norms > 0], sizes[norms > 0]
    own, labels = np.repeat(norms, sizes), np.repeat(np.arange(len(sizes)), sizes)
    here, l2, rows = coef[active], lam * blocks.l2[active], blocks.gram[active]
    gram, unit = rows.take(active, axis=1), here / own
    pull, firsts = slope[active] - l2 * here, np.cumsum(sizes) - sizes
    # The Hessian of a norm is (I − unit·unit') / norm. Where groups repeat each other that leaves
    # flat directions, so each gets curvature along `unit` until it nears its optimum.
    radial = np.repeat(np.minimum(np.abs(np.add.reduceat(pull * unit, firsts) - lam), lam), sizes)
    hessian = gram - np.outer((lam - radial) / own * unit, unit) * (labels == labels[:, None])
    hessian.flat[:: len(active) + 1] += (1 + DAMPING) * (l2 + lam / own) + DAMPING * gram.diagonal()
    try:
        step = np.linalg.solve(hessian, pull - lam * unit)
    except np.linalg.LinAlgError:
        return
    # Changes are computed directly, since near the minimum they are lost beside the objective.
    moves = LENGTHS[:, None] * step
    growth = np.add.reduceat(moves * (2 * here + moves), firsts, axis=1)
    rise = lam * (growth / (np.sqrt(np.abs(norms**2 + growth)) + norms)).sum(axis=1)
    rise += LENGTHS**2 * (step @ gram @ step + l2 @ step**2) / 2 - moves @ pull
    if rise.min() < 0:
        coef[active] += moves[rise.argmin()]
        slope -= moves[rise.argmin()] @ rows


@kernel
def _shrunk_norm(pulls: Floats, curvatures: Floats, lam: float) -> float:
    """Return the norm r of one group's minimum, which solves Σ (pull / (curvature·r + lam))² = 1.

    The sum to the power −1/2 is concave in r, so Newton's method from 0 rises to the root.
    """
    norm = 0.0
    for _ in range(50):
        total = derivative = 0.0
        for k in range(len(pulls)):
            inverse = 1 / (curvatures[k] * norm + lam)
            total += (pulls[k] * inverse) ** 2
            derivative += (pulls[k] * inverse) ** 2 * inverse * curvatures[k]
        step = (np.sqrt(total) - 1) * total / derivative
        if not 1e-14 * norm < step < np.inf:
            break
        norm += step
    return norm


@kernel
def _minimise_group(
    blocks: _Blocks, group: int, coef: Floats, slope: Floats, lam: float, scratch: Floats
) -> None:
    """Minimise over one group, with the others fixed, and update every slope."""
    first, end = blocks.starts[group], blocks.starts[group + 1]
    size, ridge, is_zero, squares = end - first, 0.0, True, 0.0
    for j in range(first, end):
        ridge, is_zero = max(ridge, lam * blocks.l2[j]), is_zero and coef[j] == 0
        squares += slope[j] ** 2
    if is_zero and np.sqrt(squares) <= lam:
        return
    pulls, curvatures, target = scratch[0, :size], scratch[1, :size], scratch[2, :size]
    squares = 0.0
    for k in range(size):
        # The group's largest ridge stands for them all, which can only shorten the step.
        curvatures[k], target[k], pull = blocks.values[first + k] + ridge, 0.0, 0.0
        for j in range(first, end):
            own = slope[j] + (curvatures[k] - lam * blocks.l2[j]) * coef[j]
            pull += blocks.vectors[first + k, j - first] * own
        pulls[k], squares = pull, squares + pull**2
    if np.sqrt(squares) > lam:
        norm = _shrunk_norm(pulls, curvatures, lam) if lam > 0 else 1.0
        for k in range(size):
            along = pulls[k] * norm / (curvatures[k] * norm + lam)
            for j in range(size):
                target[j] += along * blocks.vectors[first + k, j]
    for j in range(first, end):
        move, row = target[j - first] - coef[j], blocks.gram[j]
        coef[j] = target[j - first]
        for i in range(len(slope)):
            slope[i] -= move * row[i]


@kernel
def _is_optimal(blocks: _Blocks, coef: Floats, slope: Floats, lam: float, allowed: Floats) -> bool:
    """Whether the conditions of `GroupPenalty.violations` hold."""
    for group in range(len(blocks.starts) - 1):
        members = range(blocks.starts[group], blocks.starts[group + 1])
        squares = pulls = 0.0
        for j in members:
            squares, pulls = squares + coef[j] ** 2, pulls + slope[j] ** 2
        for j in members:
            if squares > 0:
                excess = abs(slope[j] - lam * coef[j] * (blocks.l2[j] + 1 / np.sqrt(squares)))
            else:
                excess = abs(slope[j]) * (1 - lam / np.sqrt(pulls)) if pulls > 0 else 0.0
            if not excess <= allowed[j]:
                return False
    return True


@kernel
def _descend(
    blocks: _Blocks,
    coefs: Floats,
    slopes: Floats,
    lams: Floats,
    allowed: Floats,
    started: Bools,
    first: int,
    sweeps: int,
) -> tuple[int, bool]:
    """Solve the fits from `first` on. Return the first that is unfinished, and whether it stalled.

    A fit that has not `started` starts on the line through the two before it.
    """
    scratch, count, work = np.empty((3, blocks.vectors.shape[1])), coefs.shape[1], 0.0
    for fit in range(first, len(lams)):
        coef, slope, lam = coefs[fit], slopes[fit], lams[fit]
        if work > WORK_PER_CALL:
            return fit, False
        if not started[fit]:
            started[fit], last, before = True, fit - 1, max(fit - 2, 0)
            gap = lams[before] - lams[last]
            reach = min((lams[last] - lam) / gap, 1.0) if gap > 0 else 0.0
            for j in range(count):
                coef[j] = coefs[last, j] + reach * (coefs[last, j] - coefs[before, j])
                slope[j] = slopes[last, j] + reach * (slopes[last, j] - slopes[before, j])
        for sweep in range(sweeps + 1):
            if _is_optimal(blocks, coef, slope, lam, allowed[fit]):
                break
            if sweep == sweeps:
                return fit, True
            for group in range(len(blocks.starts) - 1):
                _minimise_group(blocks, group, coef, slope, lam, scratch)
            work += count * count
    return len(lams), False
