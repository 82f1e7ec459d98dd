"""Project a point onto linear inequalities, in a given metric, by an interior-point method.

    minimise  (x − start)'H(x − start) / 2   subject to  Ax ≥ 0.

Mehrotra's predictor-corrector keeps a slack s and a multiplier λ for each inequality, and takes
their products to 0 together. It needs 10 to 30 steps even where thousands of inequalities bind at
once, as they do on a flat surface, and where an active set would need thousands.
"""

from typing import NamedTuple

import numpy as np

from snugfit.rows.threads import check_interrupt
from snugfit.solvers.shapes.hessian import solver_of
from snugfit.spec.arrays import Floats, Ints

MAX_STEPS = 80
# A step stops at this share of the way to the boundary.
REACH = 0.995
# The objective is found to this share of itself, if that is more than the tolerance.
RELATIVE = 1e-8
# Blocks are joined if the whole matrix has no more cells than this.
MAX_JOINED_CELLS = 50_000


class Rows(NamedTuple):
    """Some rows of A, (rows, len(places)), which are 0 except at these `places`."""

    places: Ints
    values: Floats


class Inequalities:
    """The matrix A, as blocks of rows, on `width` unknowns."""

    def __init__(self, blocks: list[Rows], width: int) -> None:
        ends = np.cumsum([0, *(len(block.values) for block in blocks)]).tolist()
        self.width, self.count = width, ends[-1]
        self.blocks = [(slice(*ends[at : at + 2]), *block) for at, block in enumerate(blocks)]
        if self.count * width <= MAX_JOINED_CELLS:
            whole = np.zeros((self.count, width))
            for rows, places, values in self.blocks:
                whole[rows, places] = values
            self.blocks = [(slice(None), np.arange(width), whole)]

    @property
    def work(self) -> float:
        """About how many operations one step of `project` takes."""
        return self.width**3 / 3 + sum(v.size * len(places) for _, places, v in self.blocks)

    def times(self, x: Floats) -> Floats:
        return np.concatenate([values @ x[places] for _, places, values in self.blocks])

    def transposed_times(self, y: Floats) -> Floats:
        total = np.zeros(self.width)
        for rows, places, values in self.blocks:
            total[places] += y[rows] @ values
        return total

    def added_to(self, metric: Floats, weights: Floats) -> Floats:
        """metric + A' diag(weights) A."""
        total, roots = metric.copy(), np.sqrt(weights)
        for rows, places, values in self.blocks:
            weighted = values * roots[rows, None]
            total[... if len(places) == self.width else np.ix_(places, places)] += (
                weighted.T @ weighted
            )
        return total

    def variances(self, covariance: Floats) -> Floats:
        """The diagonal of A · covariance · A'."""
        parts = (np.vecdot(v @ covariance[at][:, at], v) for _, at, v in self.blocks)
        return np.concatenate(list(parts))


class Projection(NamedTuple):
    """The nearest `point`, and how stiffly the inequalities hold it.

    A small force f moves it by (H + A' diag(weights) A)⁻¹f, which is nothing across one that binds.
    """

    point: Floats
    weights: Floats


def project(
    inequalities: Inequalities, metric: Floats, start: Floats, errors: Floats, tolerance: float
) -> Projection:
    """Stop within `tolerance` of the least objective.

    errors : (inequalities,), about how far each row of Ax moves when the objective rises by 1.
    """
    values, shift = inequalities.times(start), np.zeros(len(start))
    slacks = np.maximum(values, errors)
    multipliers = max((-values / errors).max(), 1) / slacks
    # Both residuals are linear, so every step leaves the same share of each.
    left, gap = 1.0, float(slacks @ multipliers)
    first_gap = gap
    for _ in range(MAX_STEPS):
        check_interrupt()
        weights, pull = multipliers / slacks, metric @ shift
        if max(gap, left * first_gap) <= max(tolerance, RELATIVE * float(shift @ pull)):
            break
        solve = solver_of(inequalities.added_to(metric, weights))
        excess = values + inequalities.times(shift) - slacks
        forces = -weights * excess
        # The predictor aims every product at 0. Its progress sets the corrector's aim.
        for corrector in (False, True):
            step = solve(inequalities.transposed_times(forces) - pull)
            moves = inequalities.times(step)
            slack_step, multiplier_step = moves + excess, forces - weights * moves - multipliers
            falls = -min((slack_step / slacks).min(), (multiplier_step / multipliers).min())
            length = REACH / max(falls, REACH)
            stepped = slacks + length * slack_step, multipliers + length * multiplier_step
            if not corrector:
                aim = (stepped[0] @ stepped[1] / gap) ** 3 * gap / len(slacks)
                forces += (aim - slack_step * multiplier_step) / slacks
        (slacks, multipliers), shift = stepped, shift + length * step
        left, gap = left * (1 - length), float(slacks @ multipliers)
    return Projection(start + shift, weights)
