"""Compare two models' held-out errors row by row."""

from typing import NamedTuple

import numpy as np

from snugfit.search.path import Problem
from snugfit.search.scoring import HeldOut, scores_of, tally
from snugfit.spec.arrays import Floats


class Gap(NamedTuple):
    """Two mean errors on the same rows, and the standard error of their difference."""

    error: float
    other_error: float
    se: float

    @property
    def excess(self) -> float:
        return self.error - self.other_error


def row_errors(problem: Problem, held: HeldOut) -> Floats:
    return problem.loss.errors(held.scores, held.y)


def compare(problem: Problem, held: HeldOut, other: HeldOut) -> Gap:
    """Hard rows are hard for both, so pairing gives a much smaller standard error."""
    if len(held.numbers) != len(other.numbers):
        held, other = held.among(other.numbers), other.among(held.numbers)
    errors = np.array([row_errors(problem, held), row_errors(problem, other)])
    errors = np.minimum(errors, 1e140)
    differences, weights = errors[0] - errors[1], held.weights
    if problem.validation.groups is not None:
        # A group's rows are not separate evidence.
        group = problem.validation.groups[held.numbers]
        weights = np.bincount(group, held.weights)
        differences = np.bincount(group, held.weights * differences) / np.maximum(weights, 1e-300)
    se = scores_of(tally(differences[None], weights)).se[0]
    mine, theirs = errors @ held.weights / held.weights.sum()
    return Gap(float(mine), float(theirs), float(se))
