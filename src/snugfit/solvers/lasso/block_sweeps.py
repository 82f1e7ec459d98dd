"""The compiled sweeps of `block_descent`, whose notation they share."""

from typing import NamedTuple

import numpy as np

from snugfit.solvers.compiled import inner_kernel, kernel
from snugfit.spec.arrays import Bools, Floats, Ints, Singles

# A factor's rows are padded to a multiple of this, which vectorised loops take with no remainder.
LANES = 32
# Multiplications between looks for Ctrl-C: a fraction of a second.
WORK_PER_CALL = 1e9


class Blocks(NamedTuple):
    """The reduced problem, with its coefficients sorted by group.

    starts : (groups + 1,), where each group begins.
    values : each group's eigenvalues, in the places of its coefficients.
    vectors : (coefficients, largest group). A group's rows hold its eigenvectors.
    """

    l2: Floats
    starts: Ints
    values: Floats
    vectors: Floats


@inner_kernel
def _shrunk_norm(scratch: Floats, size: int, lam: float, norm: float) -> float:
    """Return the norm r of one group's minimum, which solves Σ (pull / (curvature·r + lam))² = 1.

    The sum to the power −1/2 is concave in r, so Newton's method finds it from any `norm`.
    `scratch` holds `size` pulls, and under them the curvatures.
    """
    for _ in range(50):
        total = derivative = 0.0
        for k in range(size):
            inverse = 1 / (scratch[1, k] * norm + lam)
            total += (scratch[0, k] * inverse) ** 2
            derivative += (scratch[0, k] * inverse) ** 2 * inverse * scratch[1, k]
        step = (np.sqrt(total) - 1) * total / derivative
        norm = max(norm + step, 0.0) if abs(step) < np.inf else norm
        if not 1e-4 * norm < abs(step) < np.inf:  # The error that is left is the square of that.
            break
    return norm


@inner_kernel
def _minimise_group(
    blocks: Blocks, group: int, coef: Floats, slope: Floats, lam: float, scratch: Floats
) -> bool:
    """Minimise over one group, with the others fixed. Returns False if it stays at 0.

    Otherwise the last row of `scratch` begins with its coefficients' moves.
    """
    first, end = blocks.starts[group], blocks.starts[group + 1]
    size, ridge, before, squares = end - first, 0.0, 0.0, 0.0
    for j in range(first, end):
        ridge, before = max(ridge, lam * blocks.l2[j]), before + coef[j] ** 2
        squares += slope[j] ** 2
    if before == 0 and np.sqrt(squares) <= lam:
        return False
    squares = 0.0
    for k in range(size):
        # The group's largest ridge stands for them all, which can only shorten the step.
        curvature, pull = blocks.values[first + k] + ridge, 0.0
        for j in range(first, end):
            own = slope[j] + (curvature - lam * blocks.l2[j]) * coef[j]
            pull += blocks.vectors[first + k, j - first] * own
        scratch[0, k], scratch[1, k], scratch[2, k] = pull, curvature, 0.0
        squares += pull**2
    if np.sqrt(squares) > lam:
        norm = _shrunk_norm(scratch, size, lam, np.sqrt(before)) if lam > 0 else 1.0
        for k in range(size):
            along = scratch[0, k] * norm / (scratch[1, k] * norm + lam)
            for j in range(size):
                scratch[2, j] += along * blocks.vectors[first + k, j]
    for j in range(first, end):
        scratch[2, j - first], coef[j] = scratch[2, j - first] - coef[j], scratch[2, j - first]
    return True


@inner_kernel
def _is_optimal(
    blocks: Blocks, group: int, coef: Floats, slope: Floats, lam: float, allowed: Floats
) -> bool:
    """Whether the conditions of `GroupPenalty.violations` hold in one group."""
    members = range(blocks.starts[group], blocks.starts[group + 1])
    squares = pulls = 0.0
    for j in members:
        squares, pulls = squares + coef[j] ** 2, pulls + slope[j] ** 2
    optimal = True
    for j in members:
        if squares > 0:
            excess = abs(slope[j] - lam * coef[j] * (blocks.l2[j] + 1 / np.sqrt(squares)))
        else:
            excess = abs(slope[j]) * (1 - lam / np.sqrt(pulls)) if pulls > 0 else 0.0
        optimal &= excess <= allowed[j]
    return optimal


@kernel
def _extrapolate(values: Floats, lams: Floats, fit: int) -> None:
    """Put this fit's row of `values` on the line through the two before it."""
    last, before = fit - 1, max(fit - 2, 0)
    gap = lams[before] - lams[last]
    reach = min((lams[last] - lams[fit]) / gap, 1.0) if gap > 0 else 0.0
    for j in range(values.shape[1]):
        values[fit, j] = values[last, j] + reach * (values[last, j] - values[before, j])


@kernel
def descend(
    gram: Floats,
    blocks: Blocks,
    coefs: Floats,
    slopes: Floats,
    lams: Floats,
    allowed: Floats,
    started: Bools,
    start: int,
    sweeps: int,
) -> tuple[int, bool]:
    """Solve the fits from `start` on. Return the first that is unfinished, and whether it stalled.

    A fit that has not `started` starts on the line through the two before it.
    """
    scratch, count, work = np.empty((3, blocks.vectors.shape[1])), coefs.shape[1], 0.0
    for fit in range(start, len(lams)):
        coef, slope, lam = coefs[fit], slopes[fit], lams[fit]
        if work > WORK_PER_CALL:
            return fit, False
        if not started[fit]:
            started[fit] = True
            _extrapolate(coefs, lams, fit)
            _extrapolate(slopes, lams, fit)
        groups, limits = len(blocks.starts) - 1, allowed[fit]
        for sweep in range(sweeps + 1):
            group = 0
            while group < groups and _is_optimal(blocks, group, coef, slope, lam, limits):
                group += 1
            if group >= groups:
                break
            if sweep == sweeps:
                return fit, True
            for group in range(groups):
                first = blocks.starts[group]
                if _minimise_group(blocks, group, coef, slope, lam, scratch):
                    for j in range(first, blocks.starts[group + 1]):
                        move = scratch[2, j - first]
                        for i in range(count):
                            slope[i] -= move * gram[j, i]
            work += count * count
    return len(lams), False


@kernel
def reduced_factor(
    terms: Floats, weights: Floats, free: Ints, order: Ints, l1: Floats, response: Floats
) -> Singles:
    """Each grouped term, less what the free terms explain, on the rows that have weight."""
    rows = np.flatnonzero(weights).astype(np.uint64)
    roots, row = np.sqrt(weights), np.empty(len(weights))
    factor = np.zeros((len(order), -(-len(rows) // LANES) * LANES), np.float32)
    for j in range(len(order)):
        term, unit = order[j], 1 / l1[j]
        for i in range(len(row)):
            row[i] = terms[term, i] * unit * roots[i]
        for k in range(len(free)):
            term, share = free[k], response[k, j]
            for i in range(len(row)):
                row[i] -= share * terms[term, i] * roots[i]
        for i in range(len(rows)):
            factor[j, i] = row[rows[i]]
    return factor


@kernel
def row_products(factor: Singles, members: Ints) -> Floats:
    """The lower triangles of FF' among each row of `members`."""
    count, size = members.shape
    products = np.zeros((count, size, size))
    for group in range(count):
        for j in range(size):
            for k in range(j + 1):
                one, other, total = members[group, j], members[group, k], np.float32(0)
                for i in range(factor.shape[1]):
                    total += factor[one, i] * factor[other, i]
                products[group, j, k] = total * (1 + 1e-5 * (j == k))  # Rounding must not lower it.
    return products


@kernel
def descend_by_rows(
    factor: Singles,
    blocks: Blocks,
    coefs: Floats,
    slopes: Floats,
    lams: Floats,
    allowed: Floats,
    started: Bools,
    sweeps: int,
) -> int:
    """As `descend`, with `slopes` left as they were. Returns the first fit that stalls, if any.

    A fit is finished by a sweep in which each group was optimal when its turn came.
    """
    count, rows = factor.shape
    scratch, slope = np.empty((3, blocks.vectors.shape[1])), np.empty(count)
    change = np.empty(rows, np.float32)
    for fit in range(len(lams)):
        coef, lam, limits, origin = coefs[fit], lams[fit], allowed[fit], coefs[fit].copy()
        if not count or limits[0] == np.inf:
            continue
        if not started[fit]:
            _extrapolate(coefs, lams, fit)
        change[:] = 0
        for j in range(count):
            if coef[j] != origin[j]:
                move = np.float32(coef[j] - origin[j])
                for i in range(rows):
                    change[i] += move * factor[j, i]
        for sweep in range(sweeps + 1):
            if sweep == sweeps:
                return fit
            optimal = True
            for group in range(len(blocks.starts) - 1):
                first, end = blocks.starts[group], blocks.starts[group + 1]
                for j in range(first, end):
                    total = np.float32(0)
                    for i in range(rows):
                        total += factor[j, i] * change[i]
                    slope[j] = slopes[fit, j] - total
                optimal = optimal and _is_optimal(blocks, group, coef, slope, lam, limits)
                if _minimise_group(blocks, group, coef, slope, lam, scratch):
                    for j in range(first, end):
                        move = np.float32(scratch[2, j - first])
                        for i in range(rows):
                            change[i] += move * factor[j, i]
            if optimal:
                break
    return len(lams)
