"""Squared error."""

import numpy as np

from snugfit.families.family import Family
from snugfit.spec.arrays import Floats


class Gaussian(Family):
    name = "gaussian"
    error_name = "mean squared error"
    quadratic = reports_squares = True
    max_curvature = 1.0

    def value_and_mean(self, scores: Floats, y: Floats) -> tuple[Floats, Floats]:
        return 0.5 * (scores[..., 0, :] - y) ** 2, scores

    def curvature(self, mean: Floats, y: Floats) -> Floats:
        return np.ones_like(mean)
