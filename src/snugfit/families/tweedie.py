"""Amounts that are often exactly 0, such as claims: the Tweedie deviance, with a log link.

The variance is in proportion to mean^power. Between 1 (Poisson) and 2 (gamma), a value is the sum
of a Poisson number of gamma-distributed amounts.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from snugfit.families.family import Family, Fitted
from snugfit.families.gamma import Gamma
from snugfit.families.links import MAX_LOG_MEAN, LogLink
from snugfit.families.poisson import Poisson
from snugfit.spec.arrays import Bools, Floats
from snugfit.spec.errors import SnugfitError
from snugfit.spec.numbers import checked, values_of

USUAL_POWERS = 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9
MAX_POWERS = 100
# Within this of 1 or 2, the Tweedie formula loses its digits, so Poisson or gamma is used.
NEAR_END = 1e-6
# The series for the density fails at powers 1 and 2, so likelihoods use powers clipped to these.
COMPARED_POWERS = 1.02, 1.99
# The series is summed at this many points on either side of its largest term.
SERIES_REACH = 8


class Tweedie(LogLink):
    """`power` is from 1 to 2. A list searches it by likelihood, and None tries 1.1 to 1.9."""

    name = "tweedie"

    def __init__(self, power: float | Iterable[float] | None = None) -> None:
        powers = values_of(USUAL_POWERS if power is None else checked("power", power))
        if not 1 <= powers.min() <= powers.max() <= 2 or len(powers) > MAX_POWERS:
            raise SnugfitError(
                f"A Tweedie power must be from 1 to 2, or a list of up to {MAX_POWERS} such, not "
                f"{power!r:.60}."
            )
        self.power: Any = float(powers[0]) if len(powers) == 1 else tuple(powers.tolist())

    @property
    def error_name(self) -> str:
        return f"mean Tweedie deviance (power {self.power:g})"

    @property
    def needs_tuning(self) -> bool:
        return isinstance(self.power, tuple)

    def tuned(self, fitted: Fitted) -> Family:
        """Choose the power by profile likelihood, since deviances of two powers do not compare."""
        return Tweedie(max(self.power, key=lambda power: _profile_likelihood(power, fitted)))

    def is_near(self, other: Family, tolerance: float) -> bool:
        return self.settings == other.settings

    def value_and_mean(self, scores: Floats, y: Floats) -> tuple[Floats, Floats]:
        below, above = self.power - 1, 2 - self.power
        if min(below, above) < NEAR_END:
            return (Poisson() if below < above else Gamma()).value_and_mean(scores, y)
        capped = np.clip(scores[..., 0, :], -MAX_LOG_MEAN, MAX_LOG_MEAN)
        mean = np.exp(capped)
        value = np.exp(-below * capped)
        value *= mean / above + y / below
        value -= y**above / (above * below)
        return np.maximum(value, 0, out=value), mean[..., None, :]

    def gradient(self, mean: Floats, y: Floats) -> Floats:
        return (mean - y) * mean ** (1 - self.power)

    def curvature(self, mean: Floats, y: Floats) -> Floats:
        return ((2 - self.power) * mean + (self.power - 1) * y) * mean ** (1 - self.power)

    def information(self, mean: Floats, y: Floats) -> Floats:
        return mean ** (2 - self.power)

    @property
    def _allows_zero(self) -> bool:
        return bool(values_of(self.power).max() <= 2 - NEAR_END)

    def outside(self, y: Floats) -> Bools:
        return y < 0 if self._allows_zero else y <= 0

    @property
    def range_words(self) -> str:
        return "0 or more" if self._allows_zero else "above 0 when its power is 2"

    def stabilised(self, y: Floats) -> Floats:
        return y**self._exponent

    def unstabilised(self, values: Floats) -> Floats:
        return np.maximum(values, 0) ** (1 / self._exponent)

    @property
    def _exponent(self) -> float:
        """The variance-stabilising exponent, 1 − power/2, kept away from 0."""
        return float(max(1 - self.power / 2, 0.1))


def log_density(y: Floats, mean: Floats, dispersion: Floats, power: float) -> Floats:
    """Sum, over the number of amounts n, its Poisson chance times the gamma density of y.

    The terms peak near n = y^(2 − power) / (dispersion · (2 − power)) and fall off as a normal
    curve does, so where the peak is wide every few terms stand for those between them.
    """
    from scipy.special import gammaln

    shape, some = (2 - power) / (power - 1), y > 0
    rate = mean ** (2 - power) / (dispersion * (2 - power))
    scaled = y[some] / (dispersion * (power - 1) * mean ** (power - 1))[some]
    peak = y[some] ** (2 - power) / (dispersion[some] * (2 - power))
    stride = np.maximum(np.floor(np.sqrt(peak / (1 + shape))), 1)
    first = np.maximum(np.round(peak) - SERIES_REACH * stride, 1)
    n = first + stride * np.arange(2 * SERIES_REACH + 1)[:, None]
    terms = n * (np.log(rate[some]) + shape * np.log(scaled)) - gammaln(n + 1) - gammaln(n * shape)
    largest = terms.max(axis=0)
    logs = -rate
    logs[some] += largest + np.log(np.exp(terms - largest).sum(axis=0) * stride / y[some]) - scaled
    return logs


def _profile_likelihood(power: float, fitted: Fitted) -> float:
    """The log likelihood of these predictions, at the dispersion that makes it largest."""
    from scipy.optimize import minimize_scalar

    power, y = float(np.clip(power, *COMPARED_POWERS)), fitted.y
    mean = np.clip(fitted.mean, *np.exp([-MAX_LOG_MEAN, MAX_LOG_MEAN]))
    weights, ones = fitted.weights / fitted.weights.mean(), np.ones(len(y))
    counts, precisions = (weights, ones) if fitted.repeated else (ones, weights)
    deviance = Tweedie(power).errors(np.log(mean)[None], y) @ weights / len(y)
    # The mean deviance is near the dispersion. The floor keeps a perfect fit's series finite.
    usual = np.log(max(deviance, 1e-8 * float(np.mean(mean ** (2 - power)))))

    def cost(log_dispersion: float) -> float:
        return -float(log_density(y, mean, np.exp(log_dispersion) / precisions, power) @ counts)

    bounds, options = (usual - 1, usual + 3), {"xatol": 0.01}
    return -float(minimize_scalar(cost, bounds=bounds, method="bounded", options=options).fun)
