"""One candidate of a path, and the criterion by which candidates are ranked."""

from typing import NamedTuple

import numpy as np

from snugfit.spec.arrays import Floats
from snugfit.validation.path import Candidates, Path, Problem
from snugfit.validation.scoring import HeldOut


class Choice(NamedTuple):
    """A candidate: its path, and its position there."""

    path: Path
    at: int

    @property
    def lam(self) -> float:
        return float(self.path.candidates.lam[self.at])

    @property
    def settings(self) -> dict[str, float]:
        return {name: float(each[self.at]) for name, each in self.path.candidates.settings.items()}

    @property
    def dof(self) -> float:
        return self.path.dof(self.at)

    @property
    def cv_error(self) -> float:
        return float(self.path.candidates.cv_error[self.at])

    @property
    def train_error(self) -> float:
        return float(self.path.candidates.train_error[self.at])

    @property
    def held_out(self) -> HeldOut:
        known = self.path.known_held_out
        if self.at not in known:
            known[self.at] = self.path.problem.in_proportion(self.path.held_out(self.at))
        return known[self.at]


def criterion(problem: Problem, candidates: Candidates) -> Floats:
    """Return each candidate's score under the problem's rule: its validation error, AIC or BIC."""
    if problem.rule not in ("aic", "bic"):
        return np.where(np.isnan(candidates.cv_error), np.inf, candidates.cv_error)
    weight, error, dof = problem.observations, candidates.train_error, candidates.dof
    fit = problem.family.information_fit(error)
    if problem.weighting == "sigma":
        fit = error * problem.weight / weight  # Chi-squared, since the noise is known.
    cost = 2 if problem.rule == "aic" else np.log(weight)
    # Both criteria fall without limit as a fit comes to pass through every row.
    return np.where(dof > 0.9 * problem.rows.count, np.inf, weight * fit + cost * dof)
