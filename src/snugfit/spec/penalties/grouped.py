"""The group lasso's penalty, which keeps or drops groups of coefficients whole."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from snugfit.spec.arrays import Bools, Floats, Ints
from snugfit.spec.caching import cached_property
from snugfit.spec.penalties.weighted import WeightedPenalty


@dataclass(frozen=True, eq=False)
class GroupPenalty(WeightedPenalty):
    """The function Σ over groups of ‖l1·b‖₂, plus Σ l2·b²/2.

    groups : each coefficient's label. One with `l1` = 0 is free, and alone in its group.
    """

    groups: Ints

    separable = False

    def take(self, chosen: Ints) -> Self:
        return replace(super().take(chosen), groups=self.groups[chosen])

    @cached_property
    def _runs(self) -> tuple[Ints, Ints, Ints]:
        """The order that sorts by group, each group's start in it, and each coefficient's group."""
        _, numbers, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        return np.argsort(numbers, kind="stable"), np.cumsum(sizes) - sizes, numbers

    def _norms(self, values: Floats) -> Floats:
        """Return each group's Euclidean norm, (..., groups), of values (..., coefficients)."""
        order, starts, _ = self._runs
        return np.sqrt(np.add.reduceat(values.take(order, axis=-1) ** 2, starts, axis=-1))

    def _own_norms(self, values: Floats) -> Floats:
        """Return for each coefficient the norm of its group's values."""
        return self._norms(values).take(self._runs[2], axis=-1)

    def values(self, coefs: Floats) -> Floats:
        return self._norms(self.l1 * coefs).sum(axis=-1) + coefs**2 @ self.l2 / 2

    def entry_slopes(self, slopes: Floats) -> Floats:
        weights = np.where(self.l1 > 0, self.l1, 1)
        return weights * self._own_norms(slopes / weights)

    def violations(self, coefs: Floats, slopes: Floats, lams: Floats) -> Floats:
        l1, pulls = lams[:, None] * self.l1, slopes - lams[:, None] * self.l2 * coefs
        scaled = self.l1 * coefs
        norms, entry = self._own_norms(scaled), self.entry_slopes(pulls)
        # Optimality: a non-zero group's slope must balance the gradient of its norm. A zero group
        # may have any slope whose norm is within the threshold.
        active = np.abs(pulls - l1 * scaled / np.where(norms > 0, norms, 1))
        return np.where(norms > 0, active, np.abs(pulls) * (1 - l1 / np.where(entry, entry, 1)))

    def curvatures(self, coefs: Floats) -> Floats:
        # The Hessian of a norm is 0 along the group's own direction. This diagonal approximates
        # that direction by the group's largest coefficient.
        scaled, (order, starts, numbers) = np.abs(self.l1 * coefs), self._runs
        largest = np.maximum.reduceat(scaled[..., order], starts, axis=-1)[..., numbers]
        return self.l2 + self.l1**2 / np.where(scaled < largest, self._own_norms(scaled), np.inf)

    def with_their_groups(self, chosen: Bools) -> Bools:
        return np.isin(self.groups, self.groups[chosen])
