"""Ridge's leave-one-out error on many rows, with most of the arithmetic in float32.

The error is the training error, which is already known in float64, plus a small excess. Only the
excess is summed row by row, so float32 moves the result by about 1 in 10⁹. Residuals and leverages
are computed as changes from those at the weakest penalty, so that similar penalties are rounded
alike and keep their order.
"""

import numpy as np

from snugfit.solvers.ridge.spectrum import Spectrum
from snugfit.spec.arrays import Bools, Floats, aligned

# Limits that keep the excess small beside the error, and cancellation in float32 mild.
MIN_ROWS_PER_DIRECTION, MAX_LEVERAGE, MAX_CANCELLATION = 16, 0.25, 100
# Fewer rows or steps than these are not worth the set-up.
MIN_ROWS, MIN_WORK = 8_000, 5e6
# The lengths of the columns and of the residuals must lie within so many factors of ten from 1.
MAX_DECADES = 15


class Workspace:
    """One block of rows in float32, and scratch arrays that each degree uses in turn.

    matrix : (width + 1, rows), the transpose of the block's `augmented` matrix.
    """

    def __init__(self, matrix: Floats, lams: int) -> None:
        width, rows = matrix.shape
        self.matrix, self.rounded = matrix, np.empty_like(matrix[:-1], np.float32)
        # Only columns that no `Excess` uses can overflow.
        with np.errstate(over="ignore"):
            self.rounded[...] = matrix[:-1]
        self.units = aligned((width, rows), np.float32)
        self.by_lam = [aligned((lams, rows), np.float32) for _ in range(3)]


class Excess:
    """Sums the excess of leave-one-out error over training error, on unweighted rows.

    scale : (lams,), the residuals' unit: near their size, and a power of 2 to add no rounding.
    """

    def __init__(self, spectrum: Spectrum, lams: Floats, count: int) -> None:
        weakest, lost = int(lams.argmin()), spectrum.lost(lams)
        changes, ones = lost - lost[weakest], np.ones((len(lams), 1))
        self.beyond_weakest = changes * (lost + lost[weakest]) @ spectrum.target**2
        self.scale = 2 ** np.round(np.log2(spectrum.residual_squares(lams) / count) / 2)
        self.unit, self.coef = self.scale[weakest], spectrum.coef(lams[[weakest]])
        residual = np.hstack([changes * spectrum.target, self.unit * ones]) / self.scale[:, None]
        self.residual, self.leverage = _single(residual), _single(np.hstack([-changes, ones]))
        self.kept, self.directions = _single(1 - lost[[weakest]]), _single(spectrum.directions.T)

    @classmethod
    def of(cls, spectrum: Spectrum, lams: Floats, count: int, norms: Floats) -> "Excess | None":
        """Return None where float32 would be unsafe or no quicker. `norms` are the columns'."""
        rank, noise = len(spectrum.roughness), spectrum.unexplained**0.5
        if count < max(
            MIN_ROWS, MIN_ROWS_PER_DIRECTION * rank, MIN_WORK / (1 + rank * (rank + len(lams)))
        ):
            return None
        if not noise > 1e-6 * np.linalg.norm(spectrum.target):
            return None
        extreme = np.abs(np.log10([noise, *norms[norms > 0]])).max() > MAX_DECADES
        if extreme or (norms**2 @ spectrum.directions**2).max() > MAX_CANCELLATION**2:
            return None
        return cls(spectrum, lams, count)

    def tally(self, space: Workspace) -> tuple[Floats, Floats, Bools | None]:
        """Return a block's totals for `finish`, and its leave-one-out residuals, (lams, rows).

        Rows of large leverage need float64. They are left out of both, and a third result marks
        them.
        """
        (rank, width), lams = self.directions.shape, len(self.scale)
        units = space.units[: rank + 1]
        terms, last = units[:-1], units[-1:]
        residuals, leverage, spare = (each[:lams] for each in space.by_lam)
        own = space.matrix[-1:] - self.coef @ space.matrix[:width]
        last[...] = own / self.unit
        np.matmul(self.directions, space.rounded[:width], out=terms)
        np.matmul(self.residual, units, out=residuals)
        left, count = None, units.shape[1]
        if np.matmul(self.kept, np.square(terms, out=terms), out=last).max() > MAX_LEVERAGE:
            left = last[0] > MAX_LEVERAGE
            count -= int(np.count_nonzero(left))
            for each in own, units, residuals:
                each[:, left] = 0
        np.matmul(self.leverage, units, out=leverage)
        residuals /= np.subtract(1, leverage, out=spare)
        errors = np.square(residuals, out=spare)
        totals = np.empty((5, lams))
        totals[0], totals[1] = count, np.vdot(own, own)
        totals[2], totals[3] = np.vecdot(errors, errors), np.vecdot(errors, leverage)
        totals[4] = np.vecdot(errors, np.square(leverage, out=leverage))
        return totals, residuals, left

    def finish(self, totals: Floats) -> Floats:
        """Turn the totals of all the blocks into the sums that `scoring.tally` would give."""
        rows, weakest_squares, errors_squared, by_leverage, by_its_square = totals
        # Leaving a row out adds 1 − (1 − leverage)² of its error.
        excess = (2 * by_leverage - by_its_square) * self.scale**2
        total = weakest_squares + self.beyond_weakest + excess
        return np.array([rows, rows, rows, total, total, errors_squared * self.scale**4])


def _single(values: Floats) -> Floats:
    """Round to float32, flushing tiny values to 0 because subnormal numbers are very slow."""
    return np.where(np.abs(values) < 1e-25, 0, values).astype(np.float32)
