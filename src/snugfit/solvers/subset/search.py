"""What a search for subsets gives its path, whatever the loss."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from snugfit.solvers.subset.best import Pool, SubsetFits
from snugfit.spec.arrays import Bools, Floats, Ints
from snugfit.terms.design import Design
from snugfit.validation.path import Problem
from snugfit.validation.scoring import Scores


class Found(NamedTuple):
    """The subsets found on all rows, and afresh in each split.

    sizes : how many free columns each candidate may have.
    proven : (candidates,), whether its subset on all rows is proven best.
    splits_proven : whether every subset of every split is.
    """

    sizes: Ints
    whole: SubsetFits
    proven: Bools
    splits: Sequence[SubsetFits] = ()
    splits_proven: bool = False


class Searcher(ABC):
    problem: Problem
    design: Design
    pool: Pool
    # What was taken off the target, and must be given back to the intercept.
    shift = 0.0

    @property
    def curved(self) -> bool:
        """Whether this is one of the default search's many designs, which alone clamp inputs."""
        return self.design.polynomial.variables.bounds is not None

    @abstractmethod
    def search(self, sizes: Ints) -> Found:
        """The local search."""

    @abstractmethod
    def split_scores(self, found: Found) -> Scores:
        """Score each split's fits on its test rows. There are at least two splits."""

    def prove(self, found: Found) -> Found:
        """Prove the latest search's subsets, if that is possible within the bound on work."""
        return found

    def prove_one(self, found: Found, index: int) -> Found:
        """Where proofs of them all were too much, try the chosen one on all rows."""
        return found


def pool_of(design: Design, mean: Floats, spread: Floats) -> Pool:
    """From each column's moments. Constant terms are in neither part."""
    usable = design.strengths(mean, spread).l1 < np.inf
    kept = design.factors == 0
    kept[0] = True
    return Pool(np.flatnonzero(usable & kept), np.flatnonzero(usable & ~kept))
