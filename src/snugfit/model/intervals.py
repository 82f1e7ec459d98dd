"""Prediction intervals: a prediction plus quantiles of its residual, scaled to the local noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from snugfit.spec.arrays import Floats, Matrix, dense
from snugfit.spec.errors import SnugfitError
from snugfit.spec.spelling import spelled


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


@dataclass(frozen=True, eq=False)
class Intervals:
    """The distribution of held-out residuals, each divided by the size that `noise` predicts.

    `quantiles` are its values at the ascending cumulative probabilities in `shares`.
    """

    noise: NoiseModel
    shares: Floats
    quantiles: Floats

    def around(self, X: Matrix, predictions: Floats, level: float) -> Floats:
        """The low and high ends of the interval for each row, (rows, 2)."""
        if isinstance(level, bool) or not isinstance(level, int | float) or not 0 < level < 1:
            name = spelled("level", "--interval")
            raise SnugfitError(f"{name} must lie between 0 and 1, as 0.9 does, not {level!r}.")
        from statistics import NormalDist

        # Past the last residual that was seen, the tails go on as a normal curve's would.
        to_normal = NormalDist().inv_cdf
        wanted = np.array([to_normal((1 - level) / 2), to_normal((1 + level) / 2)])
        # Only the ends of the table, and the entries around those wanted, matter.
        after = self.shares.searchsorted([(1 - level) / 2, (1 + level) / 2]).tolist()
        last = len(self.shares) - 1
        near = sorted(
            {0, last, *(min(at, last) for at in after), *(max(at - 1, 0) for at in after)}
        )
        known = [to_normal(share) for share in self.shares[near].tolist()]
        slope = (self.quantiles[-1] - self.quantiles[0]) / (known[-1] - known[0])
        beyond = wanted - np.minimum(np.maximum(wanted, known[0]), known[-1])
        ends = np.interp(wanted, known, self.quantiles[near]) + slope * beyond
        return (predictions + self.noise.size(X, predictions) * ends[:, None]).T
