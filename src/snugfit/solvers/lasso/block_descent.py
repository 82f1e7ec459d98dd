"""The group lasso of a quadratic, by block coordinate descent with Newton steps in reserve.

The unpenalised coefficients are eliminated first. What is left, in coordinates u = l1·b, is

    minimise  u'Gu/2 − c'u + lam · (Σ over groups of ‖u‖₂  +  Σ l2·u²/2).

A sweep minimises over each group in turn, in the eigenvectors of that group's block of G. Sweeps
soon settle which groups are zero, but crawl where groups are correlated. The objective is smooth
in the non-zero groups, so a Newton step on those then takes over.

With few rows, G is never formed. Sweeps then work on a float32 factor of it. Only changes pass
through that, and the caller tests the true slopes, so it does not limit the final accuracy.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from snugfit.rows.threads import check_interrupt
from snugfit.solvers.lasso.block_sweeps import (
    Blocks,
    descend,
    descend_by_rows,
    reduced_factor,
    row_products,
)
from snugfit.spec.arrays import Bools, Floats, Ints, Singles
from snugfit.spec.caching import cached_property
from snugfit.spec.penalties.grouped import GroupPenalty

# A Newton step is taken after this many sweeps, and one more for every so many coefficients.
MIN_SWEEPS, COEFFICIENTS_PER_SWEEP = 30, 8
# A fit is given up after this many Newton steps.
MAX_STEPS = 50
# This share of the curvature is added in each step, since a category's levels are dependent.
DAMPING = 1e-12
# The shares of a Newton step that are tried.
LENGTHS = 0.5 ** np.arange(12)


class Factor(NamedTuple):
    """The Hessian terms · diag(weights) · terms', of dense `terms`, (coefficients, rows)."""

    terms: Floats
    weights: Floats


def _blocks(l2: Floats, groups: Ints, products: Callable[[Ints], Floats]) -> Blocks:
    """`products` gives the blocks of G for groups of one size, whose members are its rows."""
    starts = np.flatnonzero(np.diff(groups, prepend=-1, append=-1))
    sizes = np.diff(starts)
    values, vectors = np.empty(len(l2)), np.zeros((len(l2), sizes.max(initial=0)))
    for size in np.unique(sizes):
        members = starts[:-1][sizes == size, None] + np.arange(size)
        own, axes = np.linalg.eigh(products(members))
        values[members] = np.maximum(own, DAMPING * np.abs(own[:, -1:]))
        vectors[members, :size] = axes.swapaxes(1, 2)
    return Blocks(l2, starts, values, vectors)


class BlockDescent:
    """Solves many problems that share a `hessian` and a `penalty`, and differ in lam and in c.

    live : which coefficients may be non-zero.
    """

    def __init__(self, hessian: Floats | Factor, penalty: GroupPenalty, live: Bools) -> None:
        free = self.free = np.flatnonzero(live & (penalty.l1 == 0))
        grouped = np.flatnonzero(live & (penalty.l1 > 0))
        order = self.order = grouped[np.argsort(penalty.groups[grouped], kind="stable")]
        self.hessian, self.l1 = hessian, penalty.l1[order]
        rows: Floats
        if isinstance(hessian, Factor):
            rows = (hessian.terms[free] * hessian.weights) @ hessian.terms.T
        else:
            rows = hessian[free]
        corner, self.side = rows[:, free], rows[:, order] / self.l1
        norms = np.sqrt(np.where(corner.diagonal() > 0, corner.diagonal(), 1))
        scale = norms * norms[:, None]
        self.inverse = np.linalg.pinv(corner / scale, 100 * DAMPING, hermitian=True) / scale
        # How the free coefficients give way as each of the others grows.
        self.response = self.inverse @ self.side
        self.l2, self.groups = penalty.l2[order] / self.l1**2, penalty.groups[order]
        self.by_rows = isinstance(hessian, Factor)

    @cached_property
    def _whole(self) -> tuple[Floats, Blocks]:
        """G itself, and its blocks."""
        gram, order, l1 = self.hessian, self.order, self.l1
        if isinstance(gram, Factor):
            weighted = gram.terms * np.sqrt(gram.weights)
            gram = weighted @ weighted.T
        reduced = gram[order].take(order, axis=1) / l1 / l1[:, None] - self.side.T @ self.response
        return reduced, _blocks(
            self.l2, self.groups, lambda at: reduced[at[..., None], at[:, None]]
        )

    @cached_property
    def _factored(self) -> tuple[Singles, Blocks]:
        """The F for which G = FF', and G's blocks."""
        assert isinstance(self.hessian, Factor)
        factor = reduced_factor(*self.hessian, self.free, self.order, self.l1, self.response)
        return factor, _blocks(self.l2, self.groups, partial(row_products, factor))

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
        if self.by_rows:
            fit = descend_by_rows(*self._factored, found, pulls, lams, limits, given, sweeps)
            if fit < len(lams):
                self.by_rows, given[: fit + 1] = False, True
                pulls -= (found - starts) @ self._whole[0]
        while fit < len(lams):
            check_interrupt()
            fit, stalled = descend(*self._whole, found, pulls, lams, limits, given, fit, sweeps)
            if stalled:
                _newton_step(*self._whole, found[fit], pulls[fit], lams[fit])
                steps[fit] += 1
                converged[fit] = steps[fit] < MAX_STEPS
                fit += not converged[fit]
        coefs[:, order] = found / l1
        coefs[:, free] += free_slopes @ self.inverse - (found - starts) @ self.response.T
        return converged


def _newton_step(whole: Floats, blocks: Blocks, coef: Floats, slope: Floats, lam: float) -> None:
    """Take one Newton step on the non-zero groups, and update `coef` and `slope` in place."""
    starts, sizes = blocks.starts[:-1], np.diff(blocks.starts)
    norms = np.sqrt(np.add.reduceat(coef**2, starts))
    active = np.flatnonzero(np.repeat(norms, sizes))
    if len(active) == 0:
        return
    norms, sizes = norms[norms > 0], sizes[norms > 0]
    own, labels = np.repeat(norms, sizes), np.repeat(np.arange(len(sizes)), sizes)
    here, l2, rows = coef[active], lam * blocks.l2[active], whole[active]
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
