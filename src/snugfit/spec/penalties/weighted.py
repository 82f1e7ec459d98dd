"""A penalty as solvers see it: a function of the coefficients, with a weight for each."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from snugfit.spec.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class WeightedPenalty:
    """The function Σ l1·|b| + l2·b²/2, which `lam` multiplies.

    Throughout, a slope is minus the gradient of the loss.
    """

    l1: Floats
    l2: Floats

    # Whether it is a sum over single coefficients, so that each may enter or leave alone.
    separable: ClassVar[bool] = True

    def take(self, chosen: Ints) -> Self:
        """Return the penalty on just these coefficients."""
        return replace(self, l1=self.l1[chosen], l2=self.l2[chosen])

    def times(self, lam: float) -> Self:
        return replace(self, l1=lam * self.l1, l2=lam * self.l2)

    def values(self, coefs: Floats) -> Floats:
        """Return the penalty of each fit, for coefs (..., coefficients)."""
        return np.abs(coefs) @ self.l1 + coefs**2 @ self.l2 / 2

    def violations(self, coefs: Floats, slopes: Floats, lams: Floats) -> Floats:
        """Return how far each coefficient, (fits, coefficients), is from its optimality condition.

        At the minimum none is above 0. These are the Karush-Kuhn-Tucker conditions.
        """
        l1 = lams[:, None] * self.l1
        pulls = slopes - lams[:, None] * self.l2 * coefs if self.l2.any() else slopes
        return np.abs(pulls - l1 * np.sign(coefs)) - l1 * (coefs == 0)

    def entry_slopes(self, slopes: Floats) -> Floats:
        """Return the slope sizes to compare with lam · l1. A zero coefficient enters above that."""
        return np.abs(slopes)

    def curvatures(self, coefs: Floats) -> Floats:
        """Return a diagonal approximation to the penalty's Hessian at the non-zero `coefs`."""
        return self.l2

    def with_their_groups(self, chosen: Bools) -> Bools:
        """Mark these coefficients, and any that enter and leave with them."""
        return chosen
