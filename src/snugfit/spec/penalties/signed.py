"""An elastic net whose coefficients may be bound to one side of zero."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.penalties.weighted import WeightedPenalty


@dataclass(frozen=True, eq=False)
class SignedPenalty(WeightedPenalty):
    """`signs` is 1 for a coefficient that must not be negative, -1 for the reverse, or else 0."""

    signs: Floats

    # The solvers for separable penalties do not handle sign bounds, so they must not be chosen.
    separable = False

    def take(self, chosen: Ints) -> Self:
        return replace(super().take(chosen), signs=self.signs[chosen])

    def violations(self, coefs: Floats, slopes: Floats, lams: Floats) -> Floats:
        """As in the base class, but a slope that points out of the allowed side is no violation."""
        blocked = (coefs == 0) & (self.signs * slopes < 0)
        return super().violations(coefs, np.where(blocked, 0, slopes), lams)
