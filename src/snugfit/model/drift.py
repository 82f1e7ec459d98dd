"""Drift: how far the truth may stray from a model's scores beyond the training range."""

from dataclasses import dataclass

import numpy as np

from snugfit.spec.arrays import Floats, Ints, Matrix, dense


def swing_growth(distances: Floats, power: int) -> Floats:
    """Return the most that a polynomial bounded by ±1 on a range can exceed 1 beyond it.

    Chebyshev's polynomial attains that bound. Distances are in units of the range's width.
    """
    return np.cosh(np.minimum(power * np.arccosh(1 + 2 * distances), 100)) - 1


@dataclass(frozen=True, eq=False)
class Drift:
    """How far the truth may have drifted from the scores, beyond the training range.

    At a distance of u ranges beyond one end of an input, that has the variance
    (slope · u)² + (bend · u^1.5)² + (swing · `swing_growth`)². The inputs' variances add up.

    ends, slope, bend, swing : (2, inputs), for the low and the high end. The last three are the
        scales of an error in the slope, of curvature that wanders, and of a polynomial's growth.
    """

    inputs: Ints
    ends: Floats
    slope: Floats
    bend: Floats
    swing: Floats
    power: int

    def variance(self, X: Matrix) -> Floats:
        """Return each row's drift variance, which is 0 within the training range."""
        values, (low, high) = dense(X[:, self.inputs]), self.ends
        rows, at = np.nonzero((values < low) | (values > high))
        x = values[rows, at]
        end = (x > high[at]).astype(np.intp), at
        u = np.minimum(np.abs(x - self.ends[end]) / (high - low)[at], 1e30)
        each = (self.slope[end] * u) ** 2 + self.bend[end] ** 2 * u**3
        each += (self.swing[end] * swing_growth(u, self.power)) ** 2
        return np.bincount(rows, each, X.shape[0]).astype(float)
