"""The families that the default search may choose by itself, for a target with natural limits.

The links are fitted by quasi-likelihood, which predicts the mean and so does not bias totals as a
logged target would. Their errors stay squared errors in the target's units, to compare with others.
"""

import numpy as np

from snugfit.families.family import Family
from snugfit.families.gaussian import Gaussian
from snugfit.families.poisson import Poisson
from snugfit.families.share import Share
from snugfit.spec.arrays import Floats
from snugfit.spec.expressions import Clamp, Expression, Step


class SquaredErrors(Family):
    """A base for families that are fitted by their own loss, but report squared errors."""

    error_name = "mean squared error"
    reports_loss = unit_dispersion = False
    reports_squares = True

    def errors(self, scores: Floats, y: Floats) -> Floats:
        return np.minimum(np.abs(self.mean(scores)[..., 0, :] - y), 1e70) ** 2


class Positive(SquaredErrors, Poisson):
    """A log link, for a non-negative target whose effects multiply."""

    name = "log link"
    ratio_name = "ratio"


class Proportion(SquaredErrors, Share):
    """A logit link, for a target between 0 and 1."""

    name = "logit link"


class Floored(Gaussian):
    """Clips a least squares model's predictions at 0. It is applied only after fitting."""

    name = "floor at 0"
    limits = 0.0, np.inf

    @property
    def score_words(self) -> str:
        return "{} before its floor"

    def mean(self, scores: Floats) -> Floats:
        return np.clip(scores, *self.limits)

    def mean_expression(self, score: Step) -> Expression:
        return Clamp(score, *self.limits)

    def value_and_mean(self, scores: Floats, y: Floats) -> tuple[Floats, Floats]:
        return super().value_and_mean(self.mean(scores), y)

    def unstabilised(self, values: Floats) -> Floats:
        return self.mean(values)


class Clipped(Floored):
    """Clips a least squares model's predictions to the range from 0 to 1."""

    name = "limits at 0 and 1"
    limits = 0.0, 1.0

    @property
    def score_words(self) -> str:
        return "{} before its limits"
