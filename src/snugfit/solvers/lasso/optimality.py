"""The tolerance within which an elastic-net fit must meet its optimality conditions."""

from typing import NamedTuple

import numpy as np

from snugfit.spec.arrays import Floats, Ints

# Slopes are lost in rounding below this share of their size at the start of the path.
SLOPE_ROUNDING = 1e-13
TINY = 1e-150
# A deviance is a difference of far larger numbers once it is below this share of its first value.
# A line search then sees only rounding, unless slopes are this many times larger.
NEARLY_PERFECT, DEVIANCE_ROUNDING = 1e-4, 3e5


class Tolerance(NamedTuple):
    """The violation of the optimality conditions that a fit may leave.

    It is `share` of the largest slope that the residuals could give.

    norms : each column's root mean square. Infinity keeps a term out, as it then never violates.
    weight : the sum of the rows' weights.
    null_loss : the loss before any term is fitted.
    squared : whether the loss is least squares.
    steepness : as in `Baseline`, where gradients shrink as the loss's square root. None for
        classes, whose gradients shrink as the loss does.
    """

    share: float | Floats
    norms: Floats
    weight: float
    null_loss: float
    squared: bool
    steepness: float | None = None

    def take(self, terms: Ints) -> "Tolerance":
        return self._replace(norms=self.norms[terms])

    def residual_size(self, losses: Floats | float) -> Floats:
        """Return a bound on the weighted sum of the absolute residuals, for these losses."""
        if self.steepness is None:
            return np.asarray(losses)
        return np.sqrt(2 * self.steepness * self.weight * np.abs(losses))

    def allowed(self, losses: Floats | float) -> Floats:
        """Return the violation allowed in each term, (..., terms), for fits with these `losses`."""
        floor = SLOPE_ROUNDING * self.residual_size(self.null_loss) + TINY
        if self.steepness and not self.squared:
            floor = floor * np.where(losses < NEARLY_PERFECT * self.null_loss, DEVIANCE_ROUNDING, 1)
        # A fit that has run away must not loosen its own test.
        size = self.residual_size(np.minimum(losses, self.null_loss))
        return (self.share * size + floor)[..., None] * self.norms
