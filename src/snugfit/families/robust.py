"""The base of the robust losses, which grow only linearly in a large residual."""

import numpy as np

from snugfit.families.family import Family, Fitted
from snugfit.rows.source import SAMPLE_ROWS, Rows, sample_numbers
from snugfit.spec.arrays import Floats

# Far from the fit such a loss has no curvature, so Newton's step could be infinite. Each row
# therefore keeps at least this share of its IRLS weight. The minimum is the same.
LEAST_CURVATURE = 0.01


def quantiles(values: Floats, weights: Floats, shares: float | list[float]) -> Floats:
    """Weighted quantiles. With equal weights, the median is the usual one."""
    order = np.argsort(values)
    below = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    return np.asarray(np.interp(shares, below, values[order]))


def target_spread(fitted: Fitted) -> float:
    """Return a robust measure of the target's spread, which is positive even with ties."""
    gaps = np.abs(fitted.y - np.median(fitted.y))
    return float(np.median(gaps[gaps > 0])) if gaps.any() else abs(float(fitted.y[0])) or 1.0


class Robust(Family):
    """A robust loss. `scale` is the standard deviation of the inliers, or 0 until it is tuned."""

    error_scale = 1.0
    is_likelihood = False

    def __init__(self, scale: float | None = None) -> None:
        if scale is not None and not 0 < scale < np.inf:
            raise ValueError(f"The scale must be positive, not {scale!r}.")
        self.scale = scale or 0.0

    @property
    def needs_tuning(self) -> bool:
        return not self.scale

    @property
    def level(self) -> float:
        return 0.5

    def start(self, rows: Rows) -> float:
        block = rows.pick(sample_numbers(rows.count, SAMPLE_ROWS))
        return float(quantiles(block.y, block.counts, self.level))

    def scatter(self, mean: Floats, y: Floats) -> Floats:
        return np.vstack([self.gradient(mean, y) ** 2, self.curvature(mean, y)])
