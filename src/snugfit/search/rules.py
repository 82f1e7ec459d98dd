"""The rules that choose among candidates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from snugfit.search.path import Candidates, Path, Problem
from snugfit.search.scoring import HeldOut
from snugfit.solvers.losses import Squared
from snugfit.spec.arrays import Floats

# Scores this close are a tie, which the simpler candidate wins. Those of different designs are
# rounded apart, in part in float32, so they tie sooner.
TIE, TIE_OF_DESIGNS = 1e-12, 1e-7


class Choice(NamedTuple):
    """A candidate: its path, and its position there."""

    path: Path
    at: int

    @property
    def lam(self) -> float:
        return float(self.path.candidates.lam[self.at])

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
            known[self.at] = self.path.held_out(self.at)
        return known[self.at]


def criterion(problem: Problem, candidates: Candidates) -> Floats:
    """What the problem's rule minimises."""
    if problem.rule not in ("aic", "bic"):
        return np.where(np.isnan(candidates.cv_error), np.inf, candidates.cv_error)
    weight, error, dof = problem.observations, candidates.train_error, candidates.dof
    fit = np.log(np.maximum(error, 1e-300)) if isinstance(problem.loss, Squared) else 2 * error
    cost = 2 if problem.rule == "aic" else np.log(weight)
    # Both criteria fall without limit as a fit comes to pass through every row.
    return np.where(dof > 0.9 * problem.rows.count, np.inf, weight * fit + cost * dof)


def _complexity(path: Path) -> tuple[int, int]:
    return path.design.degree, path.design.width


def choose(problem: Problem, paths: Sequence[Path]) -> Choice:
    values = [criterion(problem, path.candidates) for path in paths]
    leasts = [each.min() for each in values]
    margin = 0.0 if problem.rule in ("aic", "bic") else TIE_OF_DESIGNS * min(leasts)
    tied = [at for at, each in enumerate(leasts) if each <= min(leasts) + margin]
    best = min(tied, key=lambda at: (*_complexity(paths[at]), leasts[at]))
    least = leasts[best]
    limit = least + TIE * abs(least)
    if problem.rule == "one-se":
        limit += np.nan_to_num(paths[best].candidates.cv_se[values[best].argmin()])
    admitted = [(path, (v <= limit).nonzero()[0]) for path, v in zip(paths, values, strict=True)]
    path, indices = min(
        (entry for entry in admitted if len(entry[1])),
        key=lambda entry: _complexity(entry[0]),
    )
    found = path.candidates
    return Choice(path, int(indices[np.lexsort((found.size[indices], -found.lam[indices]))[0]]))
