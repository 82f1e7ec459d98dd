"""Solve a V-shaped loss under a group penalty, by iteratively reweighted ridge.

A group's penalty is the norm s = ‖l1 · coef‖. That lies below s² / 2t + t / 2, and touches it at
t = s. So each ridge fit, with t set to the last fit's norm, lowers the objective.
"""

from collections.abc import Callable

import numpy as np

from snugfit.solvers.quantile.interior_point import Optimum
from snugfit.spec.arrays import Bools, Floats, Ints

MAX_ROUNDS = 300
# The rounds end once they change no group's norm by more than this share of the norms' sum.
TOLERANCE = 1e-6
# A group is 0 once it has shrunk to this share of the largest that it was.
VANISHED = 1e-3
# A group at 0 enters if its slope exceeds its penalty by this share.
SLACK = 1e-3

# Fits the chosen terms under these L1 and ridge weights. Its duals are each term's slope.
Solve = Callable[[Bools, Floats, Floats], Optimum]


def grouped_coef(
    solve: Solve, guess: Floats, l1: Floats, l2: Floats, groups: Ints, live: Bools, unit: Floats
) -> Floats | None:
    """Return the optimum from a nearby `guess`, or None if it is not reached.

    groups : each term's group. One that is alone keeps its L1 penalty, which is solved exactly.
    unit : for each term, a coefficient that would move the fit a little.
    """

    def norms(values: Floats) -> Floats:
        return np.sqrt(np.bincount(groups, values**2))

    joint = (np.bincount(groups) > 1)[groups]
    sizes = largest = norms(l1 * guess * joint)
    entered = np.zeros(len(sizes), bool)
    for _ in range(MAX_ROUNDS):
        working = live & (~joint | (sizes[groups] > 0))
        ridge = l2 + joint * l1**2 / np.where(sizes > 0, sizes, np.inf)[groups]
        coef, slopes, converged = solve(working, l1 * ~joint, ridge)
        if not converged:
            return None
        before, sizes = sizes, norms(l1 * coef * joint)
        largest = np.maximum(largest, sizes)
        vanished = (before > 0) & (sizes < VANISHED * largest)
        sizes[vanished] = 0
        if vanished.any() or np.abs(sizes - before).max() > TOLERANCE * sizes.sum():
            continue
        pulls = norms(slopes / np.where(joint & ~working, l1, np.inf))
        # A group that has entered once and vanished again is at 0 to within the tolerance.
        if not (entering := (pulls > 1 + SLACK) & ~entered).any():
            return coef
        sizes, entered = np.where(entering, norms(l1 * unit), sizes), entered | entering
    return None
