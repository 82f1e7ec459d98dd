"""Prediction intervals: a prediction plus quantiles of its residual, scaled to the local noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from snugfit.families.family import Family
from snugfit.model.drift import Drift
from snugfit.rows.table import Column
from snugfit.spec.arrays import Floats, Matrix, dense
from snugfit.spec.errors import SnugfitError
from snugfit.spec.spelling import spelled

# The intercept and slope at which `end_chances` gives 0, for an end that no row reaches.
NO_MASS = 40.0, 0.0
# Under a log or logit link, the drift's standard deviation stops at this: a factor of 20.
MAX_LINKED_DRIFT = 3.0


def noise_features(X: Matrix, predictions: Floats, inputs: Sequence[int]) -> Floats:
    """(1 + inputs, rows): the prediction, then these inputs."""
    return np.vstack([predictions, dense(X[:, list(inputs)]).T])


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """Predicts a residual's size, whose log is a sum of piecewise linear functions.

    inputs : those among the `noise_features`.
    knots, heights : (1 + inputs, corners), each line's corners. It is level beyond them.
    """

    inputs: tuple[int, ...]
    knots: Floats
    heights: Floats

    def size(self, X: Matrix, predictions: Floats) -> Floats:
        if not self.heights.any():
            return np.ones(len(predictions))
        features = noise_features(X, predictions, self.inputs)
        return np.exp(sum(map(np.interp, features, self.knots, self.heights)))


def end_chances(lines: Floats, scores: Floats) -> Floats:
    """(ends, rows): the chance of a value at each end of the range, exp(−exp(a + b·score)).

    That complementary log-log form is exact for the zeros of a Poisson or a Tweedie target.
    """
    return np.exp(-np.exp(np.minimum(lines[:, :1] + lines[:, 1:] * scores, NO_MASS[0])))


class Mixture(NamedTuple):
    """A prediction as point masses at the ends of the target's range, and a part between them.

    low, high : each row's probability of a value exactly at that end.
    centre : its mean value if it is at neither.
    """

    low: Floats | float
    high: Floats | float
    centre: Floats

    @classmethod
    def of(cls, family: Family, ends: Floats | None, scores: Floats) -> "Mixture":
        mean = family.mean(scores[None])[0]
        if ends is None:
            return cls(0.0, 0.0, mean)
        chances, limits = end_chances(ends, scores), np.array(family.support)
        at_ends = np.where(np.isfinite(limits), limits, 0) @ chances
        centre = (mean - at_ends) / np.maximum(1 - chances.sum(axis=0), 1e-9)
        return cls(chances[0], chances[1], np.clip(centre, *family.support))


def require_level(level: object, flag: str = "--interval") -> None:
    if isinstance(level, bool) or not isinstance(level, Real) or not 0 < float(level) < 1:
        name = spelled("level", flag)
        raise SnugfitError(f"{name} must lie between 0 and 1, as 0.9 does, not {level!r}.")


def normal_scores(shares: Floats) -> Floats:
    """Quantiles of the standard normal. For a few, SciPy's import would be most of the time."""
    if shares.size > 8:
        from scipy.special import ndtri

        return ndtri(shares)
    from statistics import NormalDist

    return np.reshape([NormalDist().inv_cdf(v) for v in shares.ravel().tolist()], shares.shape)


def _drift_reach(family: Family, scores: Floats, variance: Floats, tail: float) -> Floats:
    """Return how far the true mean may lie below and above the predicted one, (2, rows).

    Distances are on the `stabilised` scale, and each is exceeded with probability `tail`.
    """
    if family.is_bounded:
        variance = np.minimum(variance, MAX_LINKED_DRIFT**2)
    moved = scores + normal_scores(np.array([[tail], [1 - tail]])) * np.sqrt(variance)
    return family.stabilised(family.mean(moved)) - family.stabilised(family.mean(scores[None]))


def _widened(ends: Floats, median: Floats, reach: Floats) -> Floats:
    """Widen intervals, (2, rows), by an independent error: distances add in quadrature."""
    middle = np.clip(median, *ends)
    wider = middle + np.array([[-1], [1]]) * np.hypot(ends - middle, reach)
    return np.where(reach != 0, wider, ends)


@dataclass(frozen=True, eq=False)
class Intervals:
    """The distribution of held-out residuals, each divided by the size that `noise` predicts.

    `quantiles` are its values at the ascending cumulative probabilities in `shares`.
    Residuals are on the family's `stabilised` scale, so intervals keep to the target's range.

    ends : (2, 2), the lines of `end_chances`, where rows lie at the very ends of that range, as
        zero counts do. The residuals are then those of the other rows.
    whole : whether the target is a whole number, so that an interval's ends should be too.
    drift : what widens the intervals beyond the training range.
    """

    noise: NoiseModel
    shares: Floats
    quantiles: Floats
    ends: Floats | None = None
    whole: bool = False
    drift: Drift | None = None

    def around(self, family: Family, X: Matrix, scores: Floats, level: float) -> Floats:
        """The low and high ends of the interval for each row, (rows, 2)."""
        require_level(level)
        low, high, centre = Mixture.of(family, self.ends, scores)
        # If a point mass outweighs one tail, the interval includes it, and the other tail doubles.
        tail = (1 - level) / 2
        below, above = tail * (low <= tail), tail * (high <= tail)
        wanted = np.array([below * (1 + (above == 0)), 1 - above * (1 + (below == 0))])
        inner = (wanted.reshape(2, -1) - low) / np.maximum(1 - low - high, 1e-9)
        size, centre = self.noise.size(X, centre), family.stabilised(centre)
        stable: Floats = centre + size * self._quantiles(np.clip(inner, 1e-16, 1 - 1e-16))
        if self.ends is not None:
            least, most = family.stabilised(np.array(family.support))
            stable = np.where(inner <= 0, least, stable)
            stable = np.where((inner >= 1) & np.isfinite(most), most, stable)
        if self.drift and (variance := self.drift.variance(X)).any():
            median = centre + size * self._quantiles(np.array([0.5]))
            stable = _widened(stable, median, _drift_reach(family, scores, variance, tail))
        found = family.unstabilised(stable)
        if self.whole:
            # Keep the whole numbers inside the interval. If there are none, take the nearest.
            inside = np.array([np.ceil(found[0]), np.floor(found[1])])
            found = np.where(inside[0] > inside[1], np.round(found.mean(axis=0)), inside)
        return found.T

    def _quantiles(self, shares: Floats) -> Floats:
        """Interpolate the residuals' quantiles, and extrapolate them with normal tails."""
        # Only the ends of the table, and the entries around those wanted, matter.
        after, last = self.shares.searchsorted(shares.ravel()), len(self.shares) - 1
        near = np.unique(np.concatenate([[0, last], after, after - 1]).clip(0, last))
        known, wanted = normal_scores(self.shares[near]), normal_scores(shares)
        slope = (self.quantiles[-1] - self.quantiles[0]) / (known[-1] - known[0])
        beyond = wanted - np.clip(wanted, known[0], known[-1])
        return np.interp(wanted, known, self.quantiles[near]) + slope * beyond


@dataclass(frozen=True)
class KnownSigma:
    """Normal intervals for new rows whose own standard deviation is known.

    column : where a table holds it.
    excess : how many times their given variance the training rows showed; 1 if they agreed.
    fit_variance : the variance of a typical fitted value, by the given sigmas.
    """

    column: Column
    excess: float
    fit_variance: float

    def around(
        self, predictions: Floats, sigma: Floats, drift: Floats | float, level: float
    ) -> Floats:
        """The low and high ends of the interval for each row, (rows, 2). `drift` is a variance."""
        require_level(level)
        spread = np.sqrt(self.excess * (sigma**2 + self.fit_variance) + drift)
        ends = normal_scores(np.array([1 - level, 1 + level]) / 2)
        return predictions[:, None] + spread[:, None] * ends
