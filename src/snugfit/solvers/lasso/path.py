"""Paths of the lasso and the elastic net, and of ridge on many sparse columns."""

from collections.abc import Sequence

import numpy as np

from snugfit.solvers.glm.covariance import sandwich
from snugfit.solvers.glm.separation import separates, separating_terms
from snugfit.solvers.lasso.by_columns import ColumnSolver
from snugfit.solvers.lasso.by_passes import PassSolver
from snugfit.solvers.lasso.by_summaries import SummarySolver
from snugfit.solvers.lasso.dof import SampledLoss, degrees_of_freedom, exact_dof
from snugfit.solvers.lasso.path_solver import PathSolver
from snugfit.solvers.lasso.polish import polished
from snugfit.solvers.lasso.search import Candidate, by_segment, is_solved_at_once, search
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import Note
from snugfit.terms.design import Design
from snugfit.validation.path import Candidates, Path, Problem
from snugfit.validation.splits import WHOLE

# If solving the chosen fit in full moves its loss by this share of the null loss, the path's other
# fits were inexact.
MOVED = 1e-3

UNFINISHED = (
    "The fit at lam={:.3g} did not meet its optimality test, so its coefficients may be far from "
    "the minimum. "
)
OTHERS_UNFINISHED = (
    "Some fits at lam={:.3g} or below did not meet their optimality test, so the errors shown "
    "there may be inexact. "
)
ROUGH = (
    "The terms are so nearly dependent that the errors shown at lam={:.3g} and below are inexact, "
    "though the chosen fit was then solved in full. "
)
REMEDY = "Raise lam, lower the degree, standardise, or drop columns that nearly repeat others."
SEPARATED = (
    "{}, which the penalty leaves free, so the best coefficients "
    "there are infinite. Give each a factor above 0, and a lam above 0."
)


def path_by_summaries(problem: Problem, design: Design) -> Path:
    return _searched(SummarySolver(problem, design))


def path_by_passes(problem: Problem, design: Design) -> Path:
    return _searched(PassSolver(problem, design))


def path_within_bounds(problem: Problem, design: Design) -> Path:
    solver = (SummarySolver if problem.family.quadratic else PassSolver)(problem, design)
    return _searched(solver, BoundedRidgePath if problem.penalty.quadratic else LassoPath)


def path_by_gradient_steps(problem: Problem, design: Design) -> Path:
    return _searched(ColumnSolver(problem, design, gradient_steps=True))


def path_by_columns(problem: Problem, design: Design) -> Path:
    return _searched(ColumnSolver(problem, design, gradient_steps=False))


def _searched(solver: PathSolver, kind: type["LassoPath"] | None = None) -> Path:
    problem, found = solver.problem, search(solver)
    columns = by_segment(
        found, lambda each: np.column_stack([each.lams, each.losses, *each.scores])
    )
    mixes, (lams, losses, error, se) = np.array([each.mix for each in found]), columns.T.copy()
    coefs = by_segment(found, lambda each: each.coefs)
    by_output = solver.by_output(coefs)
    ridges = np.empty_like(coefs)
    for mix in np.unique(mixes):
        own = mixes == mix
        ridges[own] = lams[own, None] * solver.penalty_at(mix).curvatures(coefs[own])
    candidates = Candidates(
        lams,
        _sizes(by_output),
        degrees_of_freedom(solver, coefs, ridges),
        problem.train_errors(solver.design, losses, lambda: by_output),
        error,
        se,
        {"mix": mixes} if "mix" in problem.penalty.settings else {},
    )
    return (kind or LassoPath)(solver, found, candidates)


def _sizes(coefs: Floats) -> Ints:
    """Count the non-zero terms of coefs (..., outputs, width)."""
    return np.count_nonzero(coefs[..., 1:].any(axis=-2), axis=-1)


class LassoPath(Path):
    """The fits of a search. One is solved to full accuracy when its coefficients are asked for."""

    def __init__(self, solver: PathSolver, found: list[Candidate], candidates: Candidates) -> None:
        super().__init__(solver.problem, solver.design)
        self.solver, self.found, self.candidates = solver, found, candidates
        self._final: dict[int, Candidate] = {}

    def confirm(self, index: int) -> None:
        """Bring the chosen candidate's size and training error to those of its full solution."""
        if (final := self._finished(index)) is not self.found[index]:
            losses, coefs = np.array([final.loss]), self.coef(index)[None]
            self.candidates.size[index] = _sizes(coefs[0])
            errors = self.problem.train_errors(self.design, losses, lambda: coefs)
            self.candidates.train_error[index] = errors[0]

    def _finished(self, index: int) -> Candidate:
        solver, rough = self.solver, self.found[index]
        if solver.exact or is_solved_at_once(solver):
            return rough
        if index not in self._final:
            penalty = solver.penalty_at(rough.mix)
            final = solver.solve_one(penalty, rough.lam, rough.coef)
            # Rounding may deny the last digits to a fit that has met the path's own test.
            final = final._replace(converged=final.converged | rough.converged[WHOLE])
            self._final[index] = Candidate(rough.mix, polished(solver, penalty, final), 0)
        return self._final[index]

    def coef(self, index: int) -> Floats:
        return self.solver.by_output(self._finished(index).coef)

    def coefs(self) -> Floats:
        return self.solver.by_output(by_segment(self.found, lambda each: each.coefs))

    def split_coefs(self, index: int) -> Floats:
        _, segment, row = self.found[index]
        return self.solver.by_output(segment.by_split(row))[:WHOLE]

    def notes(self, index: int) -> Sequence[Note]:
        rough = self.found[index]
        if names := self._separating(index):
            return [Note(SEPARATED.format(self.problem.family.separation(names)), doubt=True)]
        final = self._finished(index)
        if not final.converged[WHOLE]:
            return [Note(UNFINISHED.format(rough.lam) + REMEDY, doubt=True)]
        moved = abs(final.loss - rough.loss) > MOVED * self.solver.tolerance.null_loss
        if moved and len(self.found) > 1:
            return [Note(ROUGH.format(rough.lam) + REMEDY, doubt=True)]
        if (missed := ~by_segment(self.found, lambda each: each.converged.all(axis=1))).any():
            text = OTHERS_UNFINISHED.format(self.candidates.lam[missed].max()) + REMEDY
            return [Note(text, doubt=not rough.converged.all())]
        return ()

    def _separating(self, index: int) -> str:
        """Name any unpenalised terms that separate classes, whose coefficients never settle."""
        problem, rough, tolerance = self.problem, self.found[index], self.solver.tolerance
        free = np.isfinite(tolerance.norms) & (rough.lam * self.solver.strengths.l1 == 0)
        if tolerance.squared or not free[1 : self.design.width].any():
            return ""
        step = self.coef(index) - self.solver.by_output(rough.coef)
        if not separates(problem.term_rows(self.design), problem.family, step):
            return ""
        norms = np.where(free, tolerance.norms, 0)[: self.design.width]
        return separating_terms(self, step, norms)


class BoundedRidgePath(LassoPath):
    """Ridge, or no penalty, with bounds on the slopes' signs.

    Its covariance ignores the bounds. A slope that they hold at 0 might be free in another sample.
    """

    def _ridge(self, index: int) -> Floats:
        return self.found[index].lam * self.solver.strengths.l2

    def confirm(self, index: int) -> None:
        """Also count every fit's degrees of freedom, on the chosen one's Hessian."""
        super().confirm(index)
        coefs, every = self.coefs()[:, 0], np.arange(self.design.width)
        coefs[index] = self.coef(index)[0]
        if isinstance(self.solver, SummarySolver):
            hessian = self.solver.summaries.whole[:-1, :-1]
        else:
            hessian = SampledLoss.of(self.solver).hessian(coefs[index], every)
        for at, free in enumerate(coefs != 0):
            self.candidates.dof[at] = exact_dof(hessian[np.ix_(free, free)], self._ridge(at)[free])

    def covariance_factor(self, index: int) -> Floats | None:
        return self._factor(index, posterior=False)

    def posterior_factor(self, index: int) -> Floats | None:
        return self._factor(index, posterior=True)

    def _factor(self, index: int, posterior: bool) -> Floats | None:
        coef, ridge = self.coef(index), self._ridge(index)
        live = np.isfinite(self.solver.tolerance.norms)
        if self.notes(index) or not SampledLoss.of(self.solver).is_strict(coef[0], ridge, live):
            return None
        # A term that cannot enter, such as an absent intercept, is pinned by a huge penalty.
        rows, pinned = self.problem.term_rows(self.design), np.where(live, ridge, 1e150)
        covariance = sandwich(self.problem, rows, coef, pinned[None], posterior)
        sizes = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
        values, vectors = np.linalg.eigh(covariance / sizes / sizes[:, None])
        return ((vectors * np.sqrt(np.maximum(values, 0))).T * sizes * live)[:, None]
