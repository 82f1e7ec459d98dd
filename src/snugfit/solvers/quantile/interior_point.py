"""Minimise a V-shaped loss with a diagonal ridge, by a primal-dual interior-point method.

With residuals u = y − Xb split into parts u⁺ and u⁻ ≥ 0, the problem is

    minimise  above·u⁺ + below·u⁻ + Σ ridge·b² / 2.

Its dual has a z in [−below, above] for each row, with X'z = ridge·b. Each step is Mehrotra's
predictor and corrector, which share one Cholesky factor of X'DX + ridge.
"""

from typing import NamedTuple

import numpy as np

from snugfit.rows.threads import check_interrupt
from snugfit.solvers.newton.hessians import invert
from snugfit.spec.arrays import Floats

MAX_STEPS = 100
# The duality gap to reach, as a share of the loss of a typical residual on every row.
TOLERANCE = 1e-11
# A step goes this share of the way to the boundary.
REACH = 0.9995


class Programme(NamedTuple):
    """The problem above: X (rows, width), ridge (width,), and positive slopes for each row."""

    X: Floats
    y: Floats
    above: Floats
    below: Floats
    ridge: Floats


class Optimum(NamedTuple):
    """The solution: `coef` (width,), and `duals` (rows,), minus each row's slope of the loss."""

    coef: Floats
    duals: Floats
    converged: bool


def _longest(values: Floats, changes: Floats) -> float:
    """The longest step, up to 1, that keeps positive values positive."""
    return REACH / max(float(np.max(-changes / values)), REACH)


def solve(programme: Programme, start: Floats, scale: float) -> Optimum:
    """Solve the programme from `start`.

    `scale` is a typical residual at `start`, leaving out outliers.
    """
    X, y, above, below, ridge = programme
    coef, signs = start.copy(), np.array([[1.0], [-1.0]])
    # u⁺ and u⁻, and the dual's distance from each end of its interval: above − z and below + z.
    parts, slacks = np.maximum(signs * (y - X @ coef), 0), np.array([above, below])
    typical = scale * float(np.median(above * below / (above + below)))
    parts += typical / slacks
    for _ in range(MAX_STEPS):
        check_interrupt()
        duals, gap = above - slacks[0], float(np.vdot(parts, slacks))
        primal_excess, dual_excess = y - X @ coef - parts[0] + parts[1], duals @ X - ridge * coef
        if gap <= TOLERANCE * typical * len(y):
            return Optimum(coef, duals, True)
        weights = 1 / (parts / slacks).sum(axis=0)
        scaled = X * np.sqrt(weights)[:, None]
        hessian = scaled.T @ scaled
        # Dependent columns leave directions that no row resists, and that need no step.
        inverse = invert(hessian[None], (ridge + 1e-13 * hessian.diagonal())[None])[0]
        aim = -parts * slacks
        for corrected in (False, True):
            wanted = primal_excess - (signs * aim / slacks).sum(axis=0)
            move = inverse @ ((weights * wanted) @ X + dual_excess)
            slack_moves = -signs * weights * (wanted - X @ move)
            part_moves = (aim - parts * slack_moves) / slacks
            primal, dual = _longest(parts, part_moves), _longest(slacks, slack_moves)
            if ridge.any():
                primal = dual = min(primal, dual)  # The ridge couples the two sides.
            if not corrected:
                reached = np.vdot(parts + primal * part_moves, slacks + dual * slack_moves)
                aim += (reached / gap) ** 3 * gap / parts.size - part_moves * slack_moves
        coef += primal * move
        parts += primal * part_moves
        slacks += dual * slack_moves
    return Optimum(coef, above - slacks[0], False)
