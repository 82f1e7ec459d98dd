"""The links that the default search may choose by itself, for a target with natural limits.

They are fitted by quasi-likelihood, which predicts the mean and so does not bias totals as a logged
target would. Their errors stay squared errors in the target's units, to compare with any other.
"""

import numpy as np

from snugfit.families.family import Family
from snugfit.families.poisson import Poisson
from snugfit.families.share import Share
from snugfit.spec.arrays import Floats


class SquaredErrors(Family):
    error_name = "mean squared error"
    reports_loss = unit_dispersion = False
    reports_squares = True

    def errors(self, scores: Floats, y: Floats) -> Floats:
        return np.minimum(np.abs(self.mean(scores)[..., 0, :] - y), 1e70) ** 2


class Positive(SquaredErrors, Poisson):
    """For a target with a floor at 0, whose effects multiply."""

    name = "log link"
    ratio_name = "ratio"


class Proportion(SquaredErrors, Share):
    """For a target between 0 and 1."""

    name = "logit link"
