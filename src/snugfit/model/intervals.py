"""Prediction intervals: a prediction plus quantiles of its residual, scaled to the local noise."""

from dataclasses import dataclass

import numpy as np

from snugfit.spec.arrays import Floats, Matrix
from snugfit.spec.errors import SnugfitError


@dataclass(frozen=True, eq=False)
class Noise:
    """The typical size of a residual: the exponential of a quadratic in each feature.

    The features are the prediction, then the inputs listed in `inputs`. Each is clamped to its
    range in training and mapped onto −1 to 1.

    low, high : (features,).
    coef : (1 + 2 · features,), of the constant, the features, and their squares.
    """

    inputs: tuple[int, ...]
    low: Floats
    high: Floats
    coef: Floats

    def columns(self, X: Matrix, predictions: Floats) -> Floats:
        chosen = X[:, list(self.inputs)]
        features = np.column_stack([predictions, getattr(chosen, "toarray", lambda: chosen)()])
        span = np.where(self.high > self.low, self.high - self.low, np.inf)
        unit = 2 * (np.clip(features, self.low, self.high) - self.low) / span - 1
        return np.column_stack([np.ones(len(unit)), unit, unit**2])

    def size(self, X: Matrix, predictions: Floats) -> Floats:
        return np.exp(self.columns(X, predictions) @ self.coef)


@dataclass(frozen=True, eq=False)
class Intervals:
    """`quantiles` of held-out residuals over their `noise`, at the ascending `shares`."""

    noise: Noise
    shares: Floats
    quantiles: Floats

    def around(self, X: Matrix, predictions: Floats, level: float) -> Floats:
        """(rows, 2)."""
        if isinstance(level, bool) or not isinstance(level, int | float) or not 0 < level < 1:
            raise SnugfitError(f"level must lie between 0 and 1, as 0.9 does, not {level!r}.")
        from statistics import NormalDist

        # Past the last residual that was seen, the tails go on as a normal curve's would.
        to_normal = NormalDist().inv_cdf
        wanted = np.array([to_normal((1 - level) / 2), to_normal((1 + level) / 2)])
        known = np.array([to_normal(share) for share in self.shares.tolist()])
        slope = (self.quantiles[-1] - self.quantiles[0]) / (known[-1] - known[0])
        beyond = wanted - np.clip(wanted, known[0], known[-1])
        ends = np.interp(wanted, known, self.quantiles) + slope * beyond
        return predictions[:, None] + self.noise.size(X, predictions)[:, None] * ends
