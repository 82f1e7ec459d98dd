"""Compare two models' held-out errors row by row."""

from typing import NamedTuple

import numpy as np

from snugfit.spec.arrays import Ints
from snugfit.validation.path import Problem
from snugfit.validation.scoring import HeldOut, scores_of, tally
from snugfit.validation.splits import Validation

# With fewer splits than this, a standard error is taken over rows and not over splits.
MIN_SPLITS_AS_UNITS = 3


class Gap(NamedTuple):
    """Two models' mean errors on the same rows, and the standard error of their difference."""

    error: float
    other_error: float
    se: float

    @property
    def excess(self) -> float:
        return self.error - self.other_error


def independent_units(validation: Validation, numbers: Ints) -> Ints | None:
    """Label the rows by their group or split, which is then the unit of a standard error.

    None means that the rows themselves are independent.
    """
    if validation.groups is not None:
        return validation.groups[numbers]
    if validation.structured and validation.folds.count >= MIN_SPLITS_AS_UNITS:
        return validation.folds.test.argmax(axis=0)[validation.folds.cell_of(numbers)]
    return None


def compare(problem: Problem, held: HeldOut, other: HeldOut) -> Gap:
    """Return the paired difference of two models' errors, which is far less noisy than either."""
    if len(held.numbers) != len(other.numbers):
        held, other = held.among(other.numbers), other.among(held.numbers)
    errors = np.array([held.errors, other.errors])
    errors = np.minimum(errors, 1e140)
    differences, weights = errors[0] - errors[1], held.weights
    if (group := independent_units(problem.validation, held.numbers)) is not None:
        weights = np.bincount(group, held.weights).astype(float)
        differences = np.bincount(group, held.weights * differences) / np.maximum(weights, 1e-300)
    se = scores_of(tally(differences[None], weights)).se[0]
    mine, theirs = errors @ held.weights / held.weights.sum()
    return Gap(float(mine), float(theirs), float(se))
