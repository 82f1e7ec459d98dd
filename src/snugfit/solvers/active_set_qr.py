"""The active-set method on a QR of the columns, for terms too alike for their cross-products.

It keeps twice the digits, which raw powers need, and factorises afresh at every step.
"""

import numpy as np
from scipy.linalg import solve_triangular

from snugfit.solvers.optimality import Penalties
from snugfit.spec.arrays import Bools, Floats

# On columns of unit length and relative to y: the rounding in a slope, and a ridge of that size
# which keeps dependent columns solvable.
ROUNDING = 1e-14
# A slope within this share of its penalty is a tie, as a repeated column's is.
TIE = 1e-9
STEPS_PER_TERM = 20


def solve_factored(
    factor: Floats, start: Floats, penalties: Penalties, live: Bools
) -> tuple[Floats, bool]:
    """The minimum over the `live` terms, and whether it was reached.

    factor : any F with F'F = [Z y]'[Z y]. penalties : with lam included.
    """
    norms = np.linalg.norm(factor[:, :-1], axis=0)
    norms[norms == 0] = 1
    l1, coef = penalties.l1 / norms, start * norms
    ridge = np.diag(np.sqrt(penalties.l2) / norms + ROUNDING)
    columns = np.vstack([factor[:, :-1] / norms, ridge])
    y = np.append(factor[:, -1], np.zeros(len(coef)))
    signs = np.sign(coef)
    for _ in range(STEPS_PER_TERM * len(coef)):
        active = np.flatnonzero(signs)
        q, r = np.linalg.qr(columns[:, active])
        fitted = y @ q - solve_triangular(r, (l1 * signs)[active], trans="T")
        target = np.zeros_like(coef)
        target[active] = solve_triangular(r, fitted)
        crossing = np.flatnonzero((target * signs < 0) & (l1 > 0))
        if len(crossing):
            shares = coef[crossing] / (coef - target)[crossing]
            coef += shares.min() * (target - coef)
            coef[crossing[shares.argmin()]] = signs[crossing[shares.argmin()]] = 0
            continue
        coef, slope = target, (y - q @ fitted) @ columns
        excess = np.where(live & (signs == 0), np.abs(slope) - (1 + TIE) * l1, 0)
        if excess.max() <= ROUNDING * np.linalg.norm(y):
            return coef / norms, True
        signs[excess.argmax()] = np.sign(slope[excess.argmax()])
    return coef / norms, False
