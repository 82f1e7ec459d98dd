"""Shares between 0 and 1: the binomial deviance, with a logit link and an unknown dispersion."""

import numpy as np

from snugfit.families.links import LogitLink
from snugfit.spec.arrays import Floats


class Share(LogitLink):
    """The loss is half the deviance, y·log(y / mean) + (1 − y)·log((1 − y) / (1 − mean))."""

    name = "share"
    error_name = "mean binomial deviance"

    def value_and_mean(self, scores: Floats, y: Floats) -> tuple[Floats, Floats]:
        score, rest = scores[..., 0, :], 1 - y
        entropy = -y * np.log(y + (y == 0)) - rest * np.log(rest + (rest == 0))
        # The odds of the less likely outcome cannot overflow.
        odds, positive = np.exp(-np.abs(score)), score > 0
        value = np.log1p(odds) + score * (positive - y) - entropy
        mean = np.maximum(odds, positive) / (1 + odds)
        return np.maximum(value, 0, out=value), mean[..., None, :]
