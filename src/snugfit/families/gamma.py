"""Positive amounts whose scatter is in proportion to their size: the gamma deviance."""

import numpy as np

from snugfit.families.links import MAX_LOG_MEAN, LogLink
from snugfit.spec.arrays import Bools, Floats


class Gamma(LogLink):
    """The loss is half the deviance, y / mean − 1 − log(y / mean), with a log link."""

    name = "gamma"
    error_name = "mean gamma deviance"
    range_words = "above 0 (the Tweedie family allows zeros)"

    def value_and_mean(self, scores: Floats, y: Floats) -> tuple[Floats, Floats]:
        capped = np.clip(scores[..., 0, :], -MAX_LOG_MEAN, MAX_LOG_MEAN)
        mean = np.exp(capped)
        value = y / mean
        value += scores[..., 0, :]
        value -= np.log(y) + 1
        # Where a very low score was clipped, this formula turns negative though the true loss
        # rises.
        return np.abs(value, out=value), mean[..., None, :]

    def gradient(self, mean: Floats, y: Floats) -> Floats:
        return 1 - y / mean

    def curvature(self, mean: Floats, y: Floats) -> Floats:
        return y / mean

    def information(self, mean: Floats, y: Floats) -> Floats:
        return np.ones_like(mean)

    def outside(self, y: Floats) -> Bools:
        return y <= 0

    def stabilised(self, y: Floats) -> Floats:
        return np.log(y)

    def unstabilised(self, values: Floats) -> Floats:
        return self.mean(values)
