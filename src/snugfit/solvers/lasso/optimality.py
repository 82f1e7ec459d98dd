"""The elastic net's penalty, and the test that a fit has reached its minimum.

Throughout the elastic net's solvers, a `slope` is minus the gradient of the loss.
"""

from typing import NamedTuple

import numpy as np

from snugfit.spec.arrays import Floats, Ints

# Slopes are lost in rounding below this share of their size at the start of the path.
SLOPE_ROUNDING = 1e-13
TINY = 1e-150


class Penalties(NamedTuple):
    """For each coefficient, the weights of |b| and of b^2 / 2 at lam = 1."""

    l1: Floats
    l2: Floats

    def take(self, terms: Ints) -> "Penalties":
        return Penalties(self.l1[terms], self.l2[terms])

    def times(self, lam: float) -> "Penalties":
        return Penalties(lam * self.l1, lam * self.l2)

    def values(self, coefs: Floats) -> Floats:
        return np.abs(coefs) @ self.l1 + coefs**2 @ self.l2 / 2

    def violations(self, coefs: Floats, slopes: Floats, lams: Floats) -> Floats:
        """How far each coefficient, (fits, terms), is from its optimality condition."""
        l1 = lams[:, None] * self.l1
        pulls = slopes - lams[:, None] * self.l2 * coefs if self.l2.any() else slopes
        return np.abs(pulls - l1 * np.sign(coefs)) - l1 * (coefs == 0)


class Tolerance(NamedTuple):
    """A violation is allowed up to `share` of the largest slope that the residuals could give.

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
        """A bound on the weighted sum of the residuals' sizes."""
        if self.steepness is None:
            return np.asarray(losses)
        return np.sqrt(2 * self.steepness * self.weight * np.abs(losses))

    def allowed(self, losses: Floats | float) -> Floats:
        """(..., terms) for `losses` (...)."""
        floor = SLOPE_ROUNDING * self.residual_size(self.null_loss) + TINY
        # A fit that has run away must not loosen its own test.
        size = self.residual_size(np.minimum(losses, self.null_loss))
        return (self.share * size + floor)[..., None] * self.norms
