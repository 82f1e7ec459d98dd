"""The interface of a search for subsets, which least squares and the likelihoods each implement."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from snugfit.solvers.subset.best import BestSubsets, Pool, SubsetFits
from snugfit.spec.arrays import Bools, Floats, Ints
from snugfit.terms.design import Design
from snugfit.validation.path import Problem
from snugfit.validation.scoring import Scores


class Found(NamedTuple):
    """The subsets found on all rows, and afresh in each split.

    sizes : how many free columns each candidate may have.
    proven : (candidates,), whether its subset on all rows is proven best.
    splits_proven : whether every subset of every split is.
    provable : the search on all rows, if branch and bound can continue it.
    """

    sizes: Ints
    whole: SubsetFits
    proven: Bools
    splits: Sequence[SubsetFits] = ()
    splits_proven: bool = False
    provable: BestSubsets | None = None


class Searcher(ABC):
    """Finds subsets of one design's terms, on all rows and in every split."""

    problem: Problem
    design: Design
    pool: Pool
    # What was taken off the target, and must be given back to the intercept.
    shift = 0.0

    @property
    def curved(self) -> bool:
        """Whether this is one of the default search's many designs, which alone clamp inputs."""
        return self.design.polynomial.variables.bounds is not None

    def coefs(self, fits: SubsetFits, sizes: Ints) -> Floats:
        """Return the design's coefficients at these sizes, shape (sizes, outputs, width)."""
        coefs = fits.dense(sizes, self.design.width)
        coefs[..., 0] += self.shift
        return coefs

    @abstractmethod
    def search(self, sizes: Ints) -> Found:
        """Find a good subset of each of these sizes by local search."""

    @abstractmethod
    def split_scores(self, found: Found) -> Scores:
        """Score each split's fits on its test rows. There are at least two splits."""

    def prove(self, found: Found) -> Found:
        """Prove that these subsets are the best, if that is possible within the bound on work."""
        return found

    def prove_one(self, found: Found, index: int) -> Found:
        """Try to prove just this candidate, on all rows, where proving them all was too much."""
        return found


def pool_of(design: Design, mean: Floats, spread: Floats) -> Pool:
    """Sort the columns into kept and free ones, from their moments. Constant terms are neither."""
    usable = design.strengths(mean, spread).l1 < np.inf
    kept = design.factors == 0
    kept[0] = True
    return Pool(np.flatnonzero(usable & kept), np.flatnonzero(usable & ~kept))
