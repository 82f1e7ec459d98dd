"""Fit the elastic net at every setting of a search, in every split, to a modest tolerance."""

from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from snugfit.solvers.lasso.lam_range import automatic_range, budget_lam, top_lam
from snugfit.solvers.lasso.path_solver import FINAL, Job, PathSolver, Segment
from snugfit.solvers.lasso.suitability import is_lone_fit
from snugfit.spec.arrays import Bools, Floats, Ints
from snugfit.spec.numbers import values_of
from snugfit.spec.penalties.weighted import WeightedPenalty
from snugfit.validation.splits import WHOLE

# Fits that are only compared get a tolerance that grows with the data, within the range COMPARED.
# It is never more than NOISE_SHARE of the sampling noise in a slope.
COMPARED = 3e-6, 1e-4
COMPARED_PER_CELL = 1e-10
NOISE_SHARE = 0.015
# An automatic range on linear terms only has to find its best lam, so it may use this
# tolerance, while that is within LAM_SHARE of the penalty.
AUTOMATIC, LAM_SHARE = 3e-4, 0.2
# On few cells, accuracy is cheap, so that tolerance is at most this much for each.
AUTOMATIC_PER_CELL = 1e-7
# The path on every row is shown to the user, so its tolerance is this share of the folds'.
SHOWN = 0.1
# The worst of this many coefficients is several times the typical one, so that path and the folds
# then get these shares instead.
MANY_COEFFICIENTS = 2_000
SLACK = 0.25, 4.0
# A Newton step that gains this many times the squared tolerance, as a share of the loss, leaves
# slopes that are about within it.
GAIN_PER_SQUARE = 400


class Candidate(NamedTuple):
    """One setting of the penalty, and the row of a segment that holds its fits."""

    mix: float
    segment: Segment
    row: int

    @property
    def lam(self) -> float:
        return float(self.segment.lams[self.row])

    @property
    def coef(self) -> Floats:
        return self.segment.coefs[self.row]

    @property
    def loss(self) -> float:
        return float(self.segment.losses[self.row])

    @property
    def converged(self) -> Bools:
        return self.segment.converged[self.row]


def by_segment(found: list[Candidate], values: Callable[[Segment], Any]) -> Any:
    """Stack each candidate's row of the `values` of its segment."""
    runs = (list(run) for _, run in groupby(found, key=lambda each: id(each.segment)))
    return np.concatenate([values(run[0].segment)[[each.row for each in run]] for run in runs])


def search(solver: PathSolver) -> list[Candidate]:
    """Fit every lam at each mix in turn. Lams that were listed come back in the order given."""
    mixes = values_of(solver.problem.penalty.settings.get("mix", 0))
    return [Candidate(mix, *place) for mix in mixes for place in _search_lams(solver, mix)]


def is_solved_at_once(solver: PathSolver) -> bool:
    """Whether the search itself reaches full accuracy, having only one fit to make.

    A likelihood needs a rough fit too: separation shows in the difference between the two.
    """
    return solver.tolerance.squared and is_lone_fit(solver.problem)


def _search_lams(solver: PathSolver, mix: float) -> list[tuple[Segment, int]]:
    asked, penalty = solver.problem.penalty, solver.penalty_at(mix)
    given = asked.lam
    if asked.budget is not None:
        given = [budget_lam(solver, penalty, each) for each in values_of(asked.budget)]
    if given is None:
        extend = partial(_extend, solver, penalty)
        return automatic_range(solver, penalty, top_lam(solver, penalty), extend)
    lams, rows = np.unique(values_of(given), return_inverse=True)
    segment = _extend(solver, penalty, lams[::-1].copy(), None)
    return [(segment, len(lams) - 1 - row) for row in rows.tolist()]


def _extend(
    solver: PathSolver, penalty: WeightedPenalty, lams: Floats, before: Segment | None
) -> Segment:
    """Fit and score every split at these lams, warm-starting from the end of `before`."""
    problem, validation = solver.problem, solver.problem.validation
    splits = np.append(np.arange(validation.folds.count), WHOLE)
    if before:
        known_lams, last = before.lams[-2:], range(len(before.lams))[-2:]
        known = np.stack([before.by_split(row) for row in last], axis=1)
    else:
        known_lams, known = np.array([np.inf]), np.tile(solver.start, (len(splits), 1, 1))
    tolerances = _tolerances(solver, splits, penalty.l1 * lams[-1])
    # A gain in the loss goes as the square of a slope. Unlike a slope, it needs no lam to judge by.
    negligible = GAIN_PER_SQUARE * _tolerances(solver, splits)[0] ** 2
    segment = solver.solve(Job(penalty, lams, splits, known_lams, known, tolerances, negligible))
    if validation.kind == "none" or not np.isnan(segment.scores.error).all():
        return segment
    tested = slice(WHOLE, None) if validation.holdout else slice(WHOLE)
    coefs = np.array([segment.by_split(row)[tested] for row in range(len(lams))])
    return segment._replace(scores=problem.score_by_rows(solver.design, solver.by_output(coefs)))


def _tolerances(solver: PathSolver, splits: Ints, l1: Floats | None = None) -> Floats:
    """Return each split's tolerance, for a segment whose smallest L1 weights are `l1`."""
    if is_solved_at_once(solver):
        return np.array([FINAL])
    count, width = solver.problem.rows.count, solver.design.width
    by_size = np.clip(COMPARED_PER_CELL * count * width, *COMPARED)
    if (
        solver.problem.penalty.lam is None
        and solver.design.degree == 1
        and (l1 is None or l1.any())
    ):
        loose = min(AUTOMATIC, AUTOMATIC_PER_CELL * count * width)
        if l1 is not None:
            largest = solver.tolerance._replace(share=1.0).allowed(solver.tolerance.null_loss)
            loose = min(loose, LAM_SHARE * np.min(l1[l1 > 0] / largest[l1 > 0]))
        by_size = max(by_size, loose)
    shares = SLACK if width > MANY_COEFFICIENTS else (SHOWN, 1.0)
    tolerance = min(by_size, NOISE_SHARE / count**0.5)
    return np.maximum(tolerance * np.where(splits == WHOLE, *shares), COMPARED[0])
