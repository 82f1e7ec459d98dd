"""What the libraries with scikit-learn's interface have in common."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.problems import Floats, Problem, powers


def coefficients(model: Any) -> Floats:
    """(outputs, 1 + terms), the intercept first."""
    return np.column_stack([np.atleast_1d(model.intercept_), np.atleast_2d(model.coef_)])


def best_degree(
    problem: Problem, fit: Callable[[Floats], Any], error: Callable[[Any], float]
) -> Any:
    """The model of least validation error among the race's degrees."""
    degrees = problem.race.degrees
    if degrees == 1:
        return fit(problem.X)
    terms = powers(problem.X, degrees)
    return min((fit(terms[:, :degree]) for degree in range(1, degrees + 1)), key=error)
