"""A quantile of the target in place of its mean: the pinball loss.

The pinball loss has a kink, so searches fit a smoothed form, in which a residual's size |r| is
√(r² + width²). Errors are always those of the pinball loss, on which the chosen model is solved.
"""

from numbers import Real
from statistics import NormalDist

import numpy as np

from snugfit.families.family import Baseline, Family, Fitted
from snugfit.families.robust import LEAST_CURVATURE, Robust, quantiles, target_spread
from snugfit.rows.source import Rows
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import SnugfitError

# The smoothing width is WIDTH · scale · ((dof + log rows) / rows)^0.4. That rate balances the bias
# of smoothing against the variance.
WIDTH = 0.7
# Where many rows tie at the quantile, the scale stops at this share of the target's spread.
LEAST_SCALE = 1e-3


class Quantile(Robust):
    """Predicts the value below which a share `q` of the rows lie. The default is the median.

    `scale` and the smoothing's `width` are found from the data.
    """

    name = "quantile"
    reports_loss = False

    def __init__(self, q: float = 0.5, *, scale: float | None = None, width: float = 0) -> None:
        given: object = q
        if not (isinstance(given, Real) and 0 < q < 1):
            raise SnugfitError(f"A quantile must lie between 0 and 1, as 0.9 does, not {q!r:.60}.")
        if scale is not None and not 0 < width < np.inf:
            raise ValueError(f"The width must be positive, not {width!r}.")
        self.q = float(q)
        super().__init__(scale)
        self.width = width

    def __repr__(self) -> str:
        return f"Quantile({self.q!r})"

    @property
    def error_name(self) -> str:
        return f"mean pinball loss (quantile {self.q:g})"

    @property
    def score_words(self) -> str:
        return f"{self.q:g} quantile of {{}}"

    @property
    def level(self) -> float:
        return self.q

    @property
    def kink(self) -> tuple[float, float]:
        return self.q, 1 - self.q

    @property
    def _normal_density(self) -> float:
        """The standard normal's density at this quantile."""
        return NormalDist().pdf(NormalDist().inv_cdf(self.q))

    def tuned(self, fitted: Fitted) -> Family:
        """Estimate the scale: that of a normal with the residuals' density at this quantile."""
        reach = max(min(self.q, 1 - self.q) / 2, min(5 / len(fitted.y), 0.25))
        low, high = max(self.q - reach, 0), min(self.q + reach, 1)
        gap = float(np.ptp(quantiles(fitted.residuals, fitted.weights, [low, high])))
        scale = max(gap / (high - low) * self._normal_density, LEAST_SCALE * target_spread(fitted))
        rate = min((fitted.dof + np.log(fitted.rows)) / fitted.rows, 1) ** 0.4
        return Quantile(self.q, scale=scale, width=float(WIDTH * scale * rate))

    def is_near(self, other: Family, tolerance: float) -> bool:
        """Accept a width within a factor of 2, since it only guides the search."""
        return 0.5 < self.width / other.settings["width"] < 2

    def _size(self, excess: Floats) -> Floats:
        size = excess * excess
        size += self.width**2
        return np.sqrt(size, out=size)

    def value_and_mean(self, scores: Floats, y: Floats) -> tuple[Floats, Floats]:
        excess = scores[..., 0, :] - y
        value = self._size(excess)
        value *= 0.5
        value += np.multiply(excess, 0.5 - self.q, out=excess)
        return value, scores

    def gradient(self, mean: Floats, y: Floats) -> Floats:
        slope = mean - y
        slope /= self._size(slope)
        slope *= 0.5
        slope += 0.5 - self.q
        return slope

    def curvature(self, mean: Floats, y: Floats) -> Floats:
        inverse = 1 / self._size(mean - y)
        return 0.5 * inverse * np.maximum((self.width * inverse) ** 2, 0.1 * LEAST_CURVATURE)

    def errors(self, scores: Floats, y: Floats) -> Floats:
        excess = scores[..., 0, :] - y
        return np.maximum((1 - self.q) * excess, -self.q * excess)

    def baseline(self, rows: Rows, intercept: bool) -> Baseline:
        """Use the residuals' density at the quantile, the curvature near a good fit."""
        return (
            super().baseline(rows, intercept)._replace(curvature=self._normal_density / self.scale)
        )

    def ordinary_error(self, error: float) -> float:
        """Cap the error, since outliers add the same large amount to that of every model."""
        return min(error, 2 * self.scale)

    def information_fit(self, error: Floats) -> Floats:
        """Use the asymmetric Laplace likelihood, whose log density is the pinball loss."""
        return 2 * super().information_fit(error)
