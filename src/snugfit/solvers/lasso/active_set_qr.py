"""The active-set method on a QR of the columns, for terms too alike for their cross-products.

It keeps twice the digits, which raw powers need, and factorises afresh whenever the set changes.
"""

import numpy as np
from scipy.linalg.lapack import dgeqrf, dorgqr, dtrtrs

from snugfit.spec.arrays import Bools, Floats, Ints
from snugfit.spec.penalties.weighted import WeightedPenalty

# On columns of unit length and relative to y: the rounding in a slope, and a ridge of that size
# which keeps dependent columns solvable.
ROUNDING = 1e-14
# A slope within this share of its penalty is a tie, as a repeated column's is.
TIE = 1e-9
STEPS_PER_TERM = 20


class FactoredSet:
    """Solves problems over the `live` terms of one `factor`: any F with F'F = [Z y]'[Z y]."""

    def __init__(self, factor: Floats, live: Bools) -> None:
        self.norms = np.linalg.norm(factor[:, :-1], axis=0)
        self.norms[self.norms == 0] = 1
        width = len(self.norms)
        self.columns = np.vstack([factor[:, :-1] / self.norms, ROUNDING * np.eye(width)])
        self.y, self.live = np.append(factor[:, -1], np.zeros(width)), live
        self.rounding = ROUNDING * np.linalg.norm(self.y)
        self.latest: tuple[bytes, Floats, Floats] | None = None

    def _qr(self, active: Ints, l2: Floats) -> tuple[Floats, Floats]:
        """Return Q and R of the active columns. What lies below the diagonal of R is junk."""
        key = active.tobytes() + l2.tobytes()
        if self.latest is None or self.latest[0] != key:
            np.fill_diagonal(self.columns[-len(l2) :], np.sqrt(l2) / self.norms + ROUNDING)
            packed, scales = dgeqrf(self.columns[:, active])[:2]
            self.latest = key, dorgqr(packed, scales)[0], np.asfortranarray(packed[: len(active)])
        return self.latest[1:]

    def _target(self, signs: Floats, l1: Floats, l2: Floats) -> tuple[Floats, Floats]:
        """Return the minimum among coefficients with these signs, and its residuals."""
        active, target = signs.nonzero()[0], np.zeros(len(signs))
        if len(active) == 0:
            return target, self.y
        q, r = self._qr(active, l2)
        fitted = self.y @ q - dtrtrs(r, (l1 * signs)[active], trans=1)[0]
        target[active] = dtrtrs(r, fitted)[0]
        return target, self.y - q @ fitted

    def solve(self, start: Floats, penalty: WeightedPenalty) -> tuple[Floats, bool]:
        """Return the minimum, with lam included in `penalty`, and whether it was reached."""
        l1, coef = penalty.l1 / self.norms, start * self.norms
        signs = np.sign(coef)
        for _ in range(STEPS_PER_TERM * len(coef)):
            target, residuals = self._target(signs, l1, penalty.l2)
            crossing = ((target * signs < 0) & (l1 > 0)).nonzero()[0]
            if len(crossing):
                shares = coef[crossing] / (coef - target)[crossing]
                coef += shares.min() * (target - coef)
                coef[crossing[shares.argmin()]] = signs[crossing[shares.argmin()]] = 0
                continue
            coef, slope = target, residuals @ self.columns
            excess = np.where(self.live & (signs == 0), np.abs(slope) - (1 + TIE) * l1, 0)
            if excess[worst := excess.argmax()] <= self.rounding:
                return coef / self.norms, True
            signs[worst] = np.sign(slope[worst])
        return coef / self.norms, False
