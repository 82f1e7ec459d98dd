"""Minimise a quadratic plus an elastic net under sign bounds, by the exact penalty method.

A forbidden sign is charged a steep L1 weight, the wall. Once that exceeds the bound's Lagrange
multiplier, the minimum is exactly the bounded one. An L1 penalty with a different weight on each
side is a symmetric one plus a linear term, so the usual active set solves it.
"""

import numpy as np

from snugfit.solvers.lasso.active_set import ActiveSet
from snugfit.solvers.lasso.optimality import TINY
from snugfit.spec.arrays import Bools, Floats
from snugfit.spec.penalties.signed import SignedPenalty
from snugfit.spec.penalties.weighted import WeightedPenalty

# A wall that is crossed is raised by this factor, at most so many times.
RAISE, MAX_RAISES = 8.0, 20


class SignedSet:
    """Solves many problems that share `gram` and a penalty."""

    def __init__(self, gram: Floats, penalty: SignedPenalty) -> None:
        self.gram, self.penalty = gram, penalty
        self.norms = np.sqrt(np.maximum(gram.diagonal(), TINY))
        # A factor lasts from one fit to the next, so fits with no penalty keep their own.
        self.methods = ActiveSet(gram), ActiveSet(gram)

    def solve(self, coefs: Floats, slopes: Floats, lams: Floats, allowed: Floats) -> Bools:
        """As `ActiveSet.solve`. The starts need not be within the bounds, but the answers are."""
        converged = np.zeros(len(lams), np.bool_)
        for row, lam in enumerate(lams.tolist()):
            if np.isnan(coefs[row, 0]):
                coefs[row], slopes[row] = coefs[row - 1], slopes[row - 1]
            own = slice(row, row + 1)
            converged[row] = self._solve_one(coefs[own], slopes[own], lam, allowed[own])
        return converged

    def _solve_one(self, coef: Floats, slope: Floats, lam: float, allowed: Floats) -> bool:
        """The arrays have one row each."""
        signs, penalised = self.penalty.signs, lam > TINY
        penalty, lam = (self.penalty, lam) if penalised else (self.penalty.times(0), 1.0)
        live = np.isfinite(allowed[0])
        pulls = (np.abs(slope[0]) + allowed[0])[live] / self.norms[live]
        walls = np.abs(signs) * live * self.norms * pulls.max(initial=0)
        for _ in range(MAX_RAISES):
            slope += signs * walls
            steep = WeightedPenalty(penalty.l1 + walls / lam, penalty.l2)
            converged = self.methods[penalised].solve(coef, slope, np.array([lam]), steep, allowed)
            slope -= signs * walls
            if not (crossed := signs * coef[0] < 0).any():
                return bool(converged[0])
            walls *= RAISE
        slope += coef[:, crossed] @ self.gram[: len(signs), : len(signs)][crossed]
        coef[:, crossed] = 0
        return False
