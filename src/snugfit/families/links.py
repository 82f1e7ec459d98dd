"""Bases for families with a log or a logit link. A family's own default is the identity."""

import numpy as np

from snugfit.families.family import Family
from snugfit.spec.arrays import EPSILON, Floats
from snugfit.spec.expressions import Call, Expression, Logistic, Step

# While fitting, a log link's score counts as no more than this, so that a wild trial step gives a
# large loss and not an overflow, even in float32. Targets must stay well below its exponential.
MAX_LOG_MEAN = 64.0
# Past this an exponential overflows float64.
MAX_EXPONENT = 700.0


class Linked(Family):
    """A base for families whose variance depends on the mean."""

    def residuals(self, mean: Floats, y: Floats) -> tuple[str, Floats]:
        """Return Pearson residuals, whose spread is even when the family is right."""
        return "Pearson residual", np.sign(y - mean[0]) * np.sqrt(self.scatter(mean, y)[0])


class LogLink(Linked):
    """The score is the logarithm of the mean. Effects multiply, and so may an exposure."""

    support = 0.0, np.inf
    magnitudes = 1e-20, 1e20
    takes_exposure = True
    score_words = "log(mean {})"
    ratio_name = "ratio"

    def mean(self, scores: Floats) -> Floats:
        return np.exp(np.clip(scores, -MAX_EXPONENT, MAX_EXPONENT))

    def link(self, mean: Floats) -> Floats:
        """Return the logarithm, kept finite where the mean is 0."""
        return np.log(np.maximum(mean, np.exp(-MAX_LOG_MEAN)))

    def mean_expression(self, score: Step) -> Expression:
        return Call("exp", score)

    def with_residual(self, other: Floats, mean: Floats, y: Floats) -> Floats:
        return y / mean * other

    def margins(self, change: Floats, y: Floats) -> Floats:
        return np.where(y == 0, -change, -np.abs(change))

    def separation(self, names: str) -> str:
        return f"Rows whose target is always 0 are separated from the rest by {names}"

    def stabilised(self, y: Floats) -> Floats:
        return np.sqrt(y)

    def unstabilised(self, values: Floats) -> Floats:
        return np.maximum(values, 0) ** 2


class LogitLink(Linked):
    """The score is the log odds of a mean that lies between 0 and 1."""

    support = 0.0, 1.0
    max_curvature = 0.25
    score_words = "log odds of {}"
    ratio_name = "odds_ratio"

    def mean(self, scores: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(-scores))

    def link(self, mean: Floats) -> Floats:
        """Return the log odds, kept finite where the mean is 0 or 1."""
        mean = np.clip(mean, EPSILON, 1 - EPSILON)
        return np.log(mean / (1 - mean))

    def mean_expression(self, score: Step) -> Expression:
        return Logistic(score)

    def curvature(self, mean: Floats, y: Floats) -> Floats:
        return mean * (1 - mean)

    def margins(self, change: Floats, y: Floats) -> Floats:
        return np.where(y == 1, change, np.where(y == 0, -change, -np.abs(change)))

    def separation(self, names: str) -> str:
        return f"Rows whose target is always 0 or 1 are separated from the rest by {names}"

    def stabilised(self, y: Floats) -> Floats:
        return np.arcsin(np.sqrt(y))

    def unstabilised(self, values: Floats) -> Floats:
        return np.sin(np.clip(values, 0, np.pi / 2)) ** 2
