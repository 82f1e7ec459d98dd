"""Huber's loss: squared error for the ordinary rows, and absolute error for the outliers."""

import numpy as np

from snugfit.families.family import Family, Fitted
from snugfit.families.robust import LEAST_CURVATURE, Robust, quantiles, target_spread
from snugfit.spec.arrays import Floats

# With its threshold at this many standard deviations, it is 95% efficient under normal noise.
THRESHOLD = 1.345
# The median size of a standard normal value.
NORMAL_MEDIAN = 0.6744897501960817
# Where most rows are fitted exactly, the scale stops at this share of the target's spread.
LEAST_SCALE = 1e-4


class Huber(Robust):
    """A residual r costs r² / 2 up to the threshold k, and k·(|r| − k / 2) beyond it."""

    name = "huber"
    max_curvature = 1.0

    @property
    def threshold(self) -> float:
        return THRESHOLD * self.scale

    @property
    def error_name(self) -> str:
        return f"mean Huber loss (threshold {self.threshold:.3g})"

    def tuned(self, fitted: Fitted) -> Family:
        """Estimate the scale from the median absolute residual, in units of standard deviation."""
        scale = float(quantiles(np.abs(fitted.residuals), fitted.weights, 0.5)) / NORMAL_MEDIAN
        return Huber(max(scale, LEAST_SCALE * target_spread(fitted)))

    def value_and_mean(self, scores: Floats, y: Floats) -> tuple[Floats, Floats]:
        value = scores[..., 0, :] - y
        clipped = np.clip(value, -self.threshold, self.threshold)
        value -= 0.5 * clipped
        value *= clipped
        return value, scores

    def gradient(self, mean: Floats, y: Floats) -> Floats:
        excess = mean - y
        return np.clip(excess, -self.threshold, self.threshold, out=excess)

    def curvature(self, mean: Floats, y: Floats) -> Floats:
        size = np.maximum(np.abs(mean - y), self.threshold)
        return np.maximum(size == self.threshold, LEAST_CURVATURE * self.threshold / size)

    def ordinary_error(self, error: float) -> float:
        """Cap the error, since outliers add the same large amount to that of every model."""
        return min(error, self.scale**2)
