"""One design made ready for a ridge search: its solver, and how its fits are scored."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from snugfit.solvers.glm import leave_one_out
from snugfit.solvers.glm.fits import TOLERANCE, Fits, GlmSolver, constant_coordinates
from snugfit.solvers.glm.likelihood import Likelihood
from snugfit.solvers.ridge.canonical import Canonical, canonical
from snugfit.solvers.ridge.lam_range import least_lam_of
from snugfit.spec.arrays import Floats
from snugfit.terms.design import Design
from snugfit.validation.choice import criterion
from snugfit.validation.path import Candidates, Problem
from snugfit.validation.scoring import Scores, score_rows, unscored
from snugfit.validation.splits import ShortcutUnreliable

# Fits that are only compared with one another stop at this tolerance.
COMPARISON_TOLERANCE = 1e-7


class Result(NamedTuple):
    """The fit at one penalty, in the canonical basis, and its row of `Candidates`.

    is_estimate : whether `dof`, `cv_error` and `cv_se` were estimated, and not computed.
    fit : the fit with its inverse Hessian, where that is known and has been kept.
    split_coefs : (splits, unknowns), where validation refitted it.
    """

    coef: Floats
    dof: float
    train_error: float
    cv_error: float
    cv_se: float
    is_estimate: bool = False
    fit: Fits | None = None
    split_coefs: Floats | None = None

    @property
    def optimism(self) -> float:
        """How far the training error falls short of the validation error."""
        return self.cv_error - self.train_error


# The results so far by penalty, in the order in which they were found.
Results = dict[float, Result]


def estimated(lams: Floats, coefs: Floats, scores: Floats) -> Results:
    """Collect estimates. `scores` has columns dof, train_error, cv_error and cv_se."""
    return {
        lam: Result(coef, dof, train, error, se, is_estimate=True)
        for lam, coef, (dof, train, error, se) in zip(lams.tolist(), coefs, scores, strict=True)
    }


@dataclass(frozen=True, eq=False)
class Task:
    """A problem and a design, with the canonical basis and the solver that works in it."""

    problem: Problem
    design: Design
    basis: Canonical
    solver: GlmSolver

    @property
    def approximates_loo(self) -> bool:
        """Whether validation is by leave-one-out, approximated by a Newton step for each row."""
        return self.problem.validation.kind == "loo" and self.problem.validation.shortcut

    @property
    def is_well_scaled(self) -> bool:
        """Whether no coefficient can run off to infinity, and the Hessian's size suits float32."""
        free = np.count_nonzero(self.basis.roughness == 0)
        penalised = least_lam_of(self.problem.penalty) != 0 and free < 2
        mild = self.problem.has_mild_weights and 1e-12 < self.solver.baseline.curvature < 1e12
        return bool(mild and (penalised or not self.problem.family.is_bounded))

    def with_float32_hessians(self) -> "Task":
        likelihood = replace(self.solver.likelihood, curvature_type=np.float32)
        return replace(self, solver=replace(self.solver, likelihood=likelihood))

    def lift(self, coef: Floats) -> Floats:
        """Turn canonical coefficients (..., unknowns) into the design's (..., outputs, width)."""
        return self.basis.lift(self.solver.by_class(coef))

    def results_of(self, fits: Fits) -> Results:
        """Score fits. Unless nothing is validated, their inverse Hessians must be exact."""
        validated = self.problem.validation.kind != "none"
        dof = self.solver.dof(fits) if validated else np.full(len(fits.lam), np.nan)
        scores, refitted = self._validate(fits)
        rows = np.array([dof, self.solver.train_errors(fits), *scores]).T.tolist()
        splits = [None] * len(rows) if refitted is None else list(refitted)
        return {
            lam: Result._make([fits.coef[at], *rows[at], False, fits.only(at), splits[at]])
            for at, lam in enumerate(fits.lam.tolist())
        }

    def _validate(self, fits: Fits) -> tuple[Scores, Floats | None]:
        """Return the scores and, if that took refits, their coefficients in each split."""
        solver, family, validation = self.solver, self.problem.family, self.problem.validation
        if validation.kind == "none":
            return unscored(len(fits.lam)), None
        if validation.holdout:
            return self.problem.score_by_rows(self.design, self.lift(fits.coef)[:, None]), None
        if self.approximates_loo:
            return leave_one_out.approximate(solver, fits, validation.unscored), None
        tolerance = COMPARISON_TOLERANCE if validation.automatic else TOLERANCE
        coefs = solver.refit(fits, validation.folds, tolerance).coef
        return score_rows(self.basis.rows, family, validation, solver.by_class(coefs)), coefs

    def exact_fit(self, results: Mapping[float, Result], lam: float) -> Fits:
        """Return the fit at one of these penalties with its inverse Hessian.

        Where that was not kept, the fit is finished from the nearest Hessian that was.
        """
        if fit := results[lam].fit:
            return fit
        kept = [result.fit for result in results.values() if result.fit]
        nearest = min(kept, key=lambda fit: abs(np.log((fit.lam[0] + 1e-300) / (lam + 1e-300))))
        guess = nearest._replace(lam=np.array([lam]), coef=results[lam].coef[None])
        return self.solver.with_exact_inverse(self.solver.finish(guess))[0]

    def candidates(self, results: Results, lams: Floats) -> Candidates:
        rows = [results[lam] for lam in lams.tolist()]
        table = np.array([(row.dof, row.train_error, row.cv_error, row.cv_se) for row in rows])
        return Candidates(lams, np.full(len(lams), self.basis.terms), *table.T)

    def best(self, results: Results, lams: Floats) -> float:
        """Return the penalty that minimises the problem's criterion."""
        return float(lams[criterion(self.problem, self.candidates(results, lams)).argmin()])


def prepare(problem: Problem, design: Design) -> Task:
    """Find the design's canonical basis, and set up the plain solver in it."""
    basis = canonical(problem, design, least_lam_of(problem.penalty))
    likelihood, baseline = Likelihood(basis.rows, problem.family), problem.baseline(design)
    start = constant_coordinates(basis.rows, baseline.score, problem.family.outputs)
    solver = GlmSolver(likelihood, basis.roughness, problem.weight, baseline, start)
    task = Task(problem, design, basis, solver)
    if task.approximates_loo and not likelihood.has_hessian:
        raise ShortcutUnreliable("the model has too many coefficients for its shortcut")
    return task
