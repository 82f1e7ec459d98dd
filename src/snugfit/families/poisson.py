"""Counts: the Poisson deviance, with a log link."""

import numpy as np

from snugfit.families.links import MAX_LOG_MEAN, LogLink
from snugfit.spec.arrays import Floats

# Above this count, the plain formula loses so many digits that a line search would notice.
LARGE_COUNT = 1e3


class Poisson(LogLink):
    """The loss is half the deviance, y·log(y / mean) − (y − mean). `y` need not be whole."""

    name = "poisson"
    error_name = "mean Poisson deviance"
    ratio_name = "rate_ratio"
    unit_dispersion = True

    def value_and_mean(self, scores: Floats, y: Floats) -> tuple[Floats, Floats]:
        capped = np.minimum(scores[..., 0, :], MAX_LOG_MEAN)
        mean = np.exp(capped)
        log_ratio = np.subtract(capped, np.log(y + (y == 0)), out=capped)
        if y.max(initial=0) > LARGE_COUNT:
            excess = np.where(y > 1, y * np.expm1(np.minimum(log_ratio, MAX_LOG_MEAN)), mean - y)
        else:
            excess = mean - y
        excess -= np.multiply(log_ratio, y, out=log_ratio)
        return excess, mean[..., None, :]

    def curvature(self, mean: Floats, y: Floats) -> Floats:
        return mean.copy()
