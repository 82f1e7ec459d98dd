"""The result of a ridge search on a generalised linear model, and what can be asked of it."""

from collections.abc import Callable, Sequence
from types import MappingProxyType

import numpy as np

from snugfit.solvers.dependence import dependence_notes, spare_terms
from snugfit.solvers.glm import leave_one_out
from snugfit.solvers.glm.covariance import sandwich
from snugfit.solvers.glm.fits import Fits
from snugfit.solvers.glm.separation import separates, separating_terms
from snugfit.solvers.glm.task import Results, Task
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import Note
from snugfit.terms.ranges import measure_ranges
from snugfit.validation.path import Path
from snugfit.validation.scoring import HeldOut
from snugfit.validation.splits import ShortcutUnreliable

# Approximate leave-one-out is checked once the optimism is this share of the validation error,
# and must then be within the second share of true refits.
CHECK_FROM = 0.08
MAX_APPROXIMATION_ERROR = 0.01
# It may pass over this share of the rows, which it cannot leave out.
MAX_LONE_SHARE = 1e-3


class GlmPath(Path):
    """The finished `results` at these penalties. Its methods never change them."""

    def __init__(self, task: Task, lams: Floats, results: Results) -> None:
        super().__init__(task.problem, task.design)
        self.task, self._results = task, MappingProxyType(dict(results))
        self.candidates = task.candidates(results, lams)
        self._exact_fits: dict[int, Fits] = {}

    def _fit(self, index: int) -> Fits:
        """Return a candidate's exact fit. An estimated candidate is solved now, and cached."""
        if index not in self._exact_fits:
            lam = float(self.candidates.lam[index])
            self._exact_fits[index] = self.task.exact_fit(self._results, lam)
        return self._exact_fits[index]

    def coef(self, index: int) -> Floats:
        return self.task.lift(self._fit(index).coef[0])

    def coefs(self) -> Floats:
        lams = self.candidates.lam.tolist()
        return self.task.lift(np.array([self._results[lam].coef for lam in lams]))

    def split_coefs(self, index: int) -> Floats:
        coefs = self._results[float(self.candidates.lam[index])].split_coefs
        if coefs is None:
            folds = self.problem.validation.folds
            coefs = self.task.solver.refit(self._fit(index), folds, 1e-9).coef[0]
        return self.task.lift(coefs)

    def dof(self, index: int) -> float:
        if self.problem.validation.kind != "none":
            return super().dof(index)
        solver = self.task.solver
        return float(solver.dof(solver.with_exact_inverse(self._fit(index))[0])[0])

    @cached_property
    def _scored_sample(self) -> Ints:
        return self._scored(self.problem.sample)

    def _scored(self, numbers: Ints) -> Ints:
        unscored = self.problem.validation.unscored
        return np.setdiff1d(numbers, unscored) if unscored else numbers

    def held_out_scorer(self, index: int) -> Callable[[Ints], HeldOut]:
        if not self.task.approximates_loo:
            return super().held_out_scorer(index)
        solver, fit = self.task.solver, self._fit(index)
        return lambda numbers: leave_one_out.approximate_rows(solver, fit, self._scored(numbers))[1]

    def confirm(self, index: int) -> None:
        train, validated = self.candidates.train_error[index], self.candidates.cv_error[index]
        if not self.task.approximates_loo:
            return
        lone = leave_one_out.lone_rows(self.task.solver, float(self.candidates.lam[index]))
        if lone > MAX_LONE_SHARE * self.problem.rows.count:
            raise ShortcutUnreliable(
                "its fast approximation cannot leave out a row that alone determines a term"
            )
        if train > (1 - CHECK_FROM) * validated:
            return
        solver, fit = self.task.solver, self._fit(index)
        error = leave_one_out.relative_error(solver, fit, self._scored_sample)
        if not error <= MAX_APPROXIMATION_ERROR:
            off = f"about {error:.0%}" if error < 1 else "over 100%"
            raise ShortcutUnreliable(
                f"its fast approximation was {off} off when checked against refits"
            )

    def covariance_factor(self, index: int) -> Floats | None:
        return self._factor(index, posterior=False)

    def posterior_factor(self, index: int) -> Floats | None:
        return self._factor(index, posterior=True)

    def _factor(self, index: int, posterior: bool) -> Floats | None:
        solver = self.task.solver
        if self.notes(index) or not solver.likelihood.has_hessian:
            return None
        fit = self._fit(index)
        ridge = solver.ridge(fit.lam)
        if solver.outputs == 1:
            covariance = sandwich(self.problem, self.task.basis.rows, fit.coef, ridge, posterior)
        else:
            # With the ridge R and A = (H + R)⁻¹, the sandwich AHA is A - ARA.
            inverse = solver.with_exact_inverse(fit)[0].inverse[0]
            covariance = inverse if posterior else inverse - (inverse * ridge) @ inverse
        values, vectors = np.linalg.eigh(covariance)
        factor = solver.by_class((vectors * np.sqrt(np.maximum(values, 0))).T)
        shared = factor.mean(axis=1, keepdims=True) if solver.outputs > 1 else 0
        return self.task.basis.lift(factor - shared)

    def notes(self, index: int) -> Sequence[Note]:
        fit, solver, basis = self._fit(index), self.task.solver, self.task.basis
        notes = dependence_notes(spare_terms(self, index, len(basis.roughness)))
        free = fit.lam[0] == 0 or np.count_nonzero(basis.roughness == 0) > 1
        if free and self.problem.family.is_bounded:
            step = solver.by_class(solver.with_exact_inverse(fit)[1][0])
            if separates(basis.rows, self.problem.family, step):
                return [*notes, self._separation_note(basis.lift(step))]
        if not fit.converged[0]:
            text = "Newton's method stopped short of the optimum. Raise the penalty."
            notes.append(Note(text, doubt=True))
        return notes

    def _separation_note(self, step: Floats) -> Note:
        spread = measure_ranges(self.problem.term_rows(self.design)).spread
        names = separating_terms(self, step, spread)
        return Note(
            f"{self.problem.family.separation(names)}: some rows can be predicted "
            "perfectly, so without a penalty the best coefficients there are infinite, and those "
            "shown only mark where the solver stopped. Use a ridge penalty, which is the default.",
            doubt=True,
        )
