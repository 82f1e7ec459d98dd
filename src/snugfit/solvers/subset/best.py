"""The best subset of each size for least squares: a local search, and then its proof."""

import math
from typing import NamedTuple

import numpy as np

from snugfit.solvers.subset import branch_bound
from snugfit.solvers.subset.fits import Squares, fit_subsets
from snugfit.solvers.subset.swaps import search_by_swaps
from snugfit.spec.arrays import EPSILON, Floats, Ints
from snugfit.spec.caching import cached_property

# A residual below this share of its column's norm is rounding.
RESIDUAL_NOISE = 1e-12
# Terms that help only together are found by growing past the largest size, and shrinking back.
OVERSHOOT = 4


class Pool(NamedTuple):
    """The columns that every subset has, and those to choose from. Sizes count only the latter."""

    kept: Ints
    free: Ints


class SubsetFits(NamedTuple):
    """A fit for each size from 0 up.

    columns : those that any fit uses.
    coefs : (sizes, outputs, columns).
    errors : (sizes,), the weighted sum of squared errors or log losses.
    """

    columns: Ints
    coefs: Floats
    errors: Floats

    def dense(self, sizes: Ints, width: int) -> Floats:
        """(sizes, outputs, width)."""
        coefs = np.zeros((len(sizes), self.coefs.shape[1], width))
        coefs[..., self.columns] = self.coefs[sizes]
        return coefs


class SubsetSearch:
    """Holds the best known fit with at most each number of free columns, up to `most`.

    offsets : (columns + 1,), the norm that centring took off each column and the target.
    """

    def __init__(self, squares: Squares, pool: Pool, most: int, offsets: Floats) -> None:
        self.squares, self.pool = squares, pool
        self.noise = RESIDUAL_NOISE**2 * squares.diagonal + (4 * EPSILON * offsets) ** 2
        found = search_by_swaps(squares, pool.kept, pool.free, most + OVERSHOOT)
        self._adopt(found[: most + 1, :most])

    def _adopt(self, members: Ints) -> None:
        """members : (sizes, most), the free columns of each subset, padded with −1."""
        kept = np.broadcast_to(self.pool.kept, (len(members), len(self.pool.kept)))
        columns, coefs, errors = fit_subsets(self.squares, self.noise, np.hstack([kept, members]))
        # A size that gains nothing but rounding repeats a smaller one.
        gains = errors < np.minimum.accumulate(np.append(np.inf, errors[:-1])) - self.noise[-1]
        source = np.maximum.accumulate(np.arange(len(members)) * gains)
        self.members = members[source]
        self.fits = SubsetFits(columns, coefs[source, None], errors[source])

    @cached_property
    def _root(self) -> Floats:
        """The factor of the free columns and the target, with the kept ones projected out."""
        kept = self.pool.kept
        while True:
            factor = self.squares.factor(np.append(kept, self.pool.free))
            dependent = factor.diagonal()[: len(kept)] ** 2 <= self.noise[kept]
            if not dependent.any():
                return factor[len(kept) :, len(kept) :]
            kept = np.delete(kept, dependent.argmax())

    def prove(self, sizes: Ints, budget: float) -> float:
        """Prove these sizes, improving on the local search. Return the work, or infinity."""
        count = len(self.pool.free)
        hard = sizes[(sizes > 1) & (sizes < count)]
        if not branch_bound.fits_in_memory(count, int(sizes.max())):
            # The local search has tried every single column, and all of them together.
            return math.inf if len(hard) else 0
        if not all(self._has_a_chance(size, budget) for size in np.sort(hard)[::-1]):
            return math.inf
        best = branch_bound.Incumbents(np.full_like(self.members, -1), self.fits.errors.copy())
        noise = self.noise[np.append(self.pool.free, -1)]
        work = branch_bound.prove(self._root, noise, best, sizes, budget)
        improved = best.squares < self.fits.errors
        if improved.any():
            found = np.append(self.pool.free, -1)[best.members]
            self._adopt(np.where(improved[:, None], found, self.members))
        return work

    def _has_a_chance(self, size: int, budget: float) -> bool:
        return branch_bound.likely_work(self._root, self.fits.errors[: size + 1]) <= budget
