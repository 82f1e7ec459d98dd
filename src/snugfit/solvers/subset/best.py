"""The best subset of each size for least squares: a local search, and then its proof."""

import math
from dataclasses import dataclass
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

    @property
    def kept_terms(self) -> int:
        """How many columns are kept, not counting the constant."""
        return int(np.count_nonzero(self.kept))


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
        """Return the coefficients at these sizes, zeros included: (sizes, outputs, width)."""
        coefs = np.zeros((len(sizes), self.coefs.shape[1], width))
        coefs[..., self.columns] = self.coefs[sizes]
        return coefs


@dataclass(frozen=True, eq=False)
class BestSubsets:
    """The best known least-squares fit with at most each number of free columns.

    noise : (columns + 1,), the squares below which each column's residual is only rounding.
    members : (sizes, most), the free columns of each subset, padded with −1.
    """

    squares: Squares
    pool: Pool
    noise: Floats
    members: Ints
    fits: SubsetFits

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

    def prove(self, sizes: Ints, budget: float) -> tuple["BestSubsets", float]:
        """Prove these sizes by branch and bound, which may find better subsets on the way.

        Returns the best subsets now known, and the work spent: infinity if there is no proof.
        """
        count = len(self.pool.free)
        hard = sizes[(sizes > 1) & (sizes < count)]
        if not branch_bound.fits_in_memory(count, int(sizes.max())):
            # The local search has tried every single column, and all of them together.
            return self, math.inf if len(hard) else 0
        if not all(self._has_a_chance(size, budget) for size in np.sort(hard)[::-1]):
            return self, math.inf
        best = branch_bound.Incumbents(np.full_like(self.members, -1), self.fits.errors.copy())
        noise = self.noise[np.append(self.pool.free, -1)]
        work = branch_bound.prove(self._root, noise, best, sizes, budget)
        improved = best.squares < self.fits.errors
        if not improved.any():
            return self, work
        found = np.append(self.pool.free, -1)[best.members]
        members = np.where(improved[:, None], found, self.members)
        return _fitted(self.squares, self.pool, self.noise, members), work

    def _has_a_chance(self, size: int, budget: float) -> bool:
        return branch_bound.likely_work(self._root, self.fits.errors[: size + 1]) <= budget


def local_search(squares: Squares, pool: Pool, most: int, offsets: Floats) -> BestSubsets:
    """Find a good subset with at most each number of free columns, up to `most`.

    offsets : (columns + 1,), the norm that centring took off each column and the target.
    """
    noise = RESIDUAL_NOISE**2 * squares.diagonal + (4 * EPSILON * offsets) ** 2
    found = search_by_swaps(squares, pool.kept, pool.free, most + OVERSHOOT)
    return _fitted(squares, pool, noise, found[: most + 1, :most])


def _fitted(squares: Squares, pool: Pool, noise: Floats, members: Ints) -> BestSubsets:
    kept = np.broadcast_to(pool.kept, (len(members), len(pool.kept)))
    columns, coefs, errors = fit_subsets(squares, noise, np.hstack([kept, members]))
    # A size that gains nothing but rounding repeats a smaller one.
    gains = errors < np.minimum.accumulate(np.append(np.inf, errors[:-1])) - noise[-1]
    source = np.maximum.accumulate(np.arange(len(members)) * gains)
    fits = SubsetFits(columns, coefs[source, None], errors[source])
    return BestSubsets(squares, pool, noise, members[source], fits)
