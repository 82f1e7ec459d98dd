"""Ridge and unpenalised fits of a likelihood, at every penalty."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from snugfit.solvers.dependence import dependence_notes, spare_terms
from snugfit.solvers.glm import leave_one_out as logistic_loo
from snugfit.solvers.glm.covariance import sandwich
from snugfit.solvers.glm.fits import TOLERANCE, Fits, LogisticSolver, constant_coordinates
from snugfit.solvers.glm.likelihood import Likelihood
from snugfit.solvers.glm.outline import Outline, hermite, suits_outline
from snugfit.solvers.glm.separation import separates, separating_terms
from snugfit.solvers.ridge.canonical import canonical
from snugfit.solvers.ridge.lam_range import eigenvalue_range, least_lam_of
from snugfit.spec import progress
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import Note
from snugfit.spec.numbers import values_of
from snugfit.terms.design import Design
from snugfit.terms.ranges import measure_ranges
from snugfit.validation.choice import criterion
from snugfit.validation.path import Candidates, Path, Problem
from snugfit.validation.scoring import HeldOut, Scores, score_rows, unscored
from snugfit.validation.splits import ShortcutUnreliable

# The ratio between penalties that each get a Hessian, in an automatic range or a dense list.
STEP = 10**0.45
# A list of no more penalties than this is validated at every one.
SHORT_LIST = 24
# An outline is trusted this far below the best penalty, if it missed there by under this share.
FAR_BEYOND, MAX_MISFIT = 30, 0.005
# The approximation is checked once it adds this share to the training error, and must then be
# within the second share of true refits.
CHECK_FROM = 0.08
MAX_APPROXIMATION_ERROR = 0.01


@dataclass(frozen=True)
class _Solved:
    """One penalty's results. `fit` is kept only where it has a Hessian that may be used again.

    is_rough : whether the row is estimated or interpolated.
    """

    coef: Floats
    converged: Any
    row: Sequence[Any]  # dof, train_error, cv_error, cv_se
    fit: Fits | None = None
    is_rough: bool = False


class LogisticPath(Path):
    def __init__(self, problem: Problem, design: Design) -> None:
        super().__init__(problem, design)
        penalty, validation = problem.penalty, problem.validation
        self.basis = canonical(problem, design, least_lam_of(penalty))
        roughness = self.basis.roughness
        likelihood, baseline = Likelihood(self.basis.rows, problem.family), problem.baseline(design)
        start = constant_coordinates(self.basis.rows, baseline.score, problem.family.outputs)
        solver = LogisticSolver(likelihood, roughness, problem.weight, baseline, start)
        self.approximate = validation.kind == "loo" and validation.shortcut
        if self.approximate and not solver.likelihood.has_hessian:
            raise ShortcutUnreliable("the model has too many coefficients for its shortcut")
        # Hessians in float32 serve where they are well-conditioned, as they are with many rows for
        # each coefficient or where an outline succeeds, unless weights are extreme.
        penalised = least_lam_of(penalty) != 0 and np.count_nonzero(roughness == 0) < 2
        mild = penalised and problem.has_mild_weights
        single = replace(solver, likelihood=replace(solver.likelihood, curvature_type=np.float32))
        tall = problem.rows.count > max(100 * len(roughness), 5_000)
        self.solver = self.careful = single if mild and tall else solver
        many = penalty.lam is None or len(values_of(penalty.lam)) > SHORT_LIST
        self.outline: Outline | None = None
        if mild and many and suits_outline(problem, solver):
            self.solver, self.outline = single, Outline(single)
        self.solved: dict[float, _Solved] = {}
        self.estimated: dict[float, Sequence[float]] = {}
        self.latest: Fits | None = None
        if penalty.budget is not None:
            lams = np.array([self.solver.lam_for(each) for each in values_of(penalty.budget)])
        else:
            lams = self._find_range() if penalty.lam is None else values_of(penalty.lam)
        self._solve_list(lams)
        while (lam := self._least_sure(lams)) is not None:
            self._anchor(lam)
            self._correct_estimates()
        self.outline = None
        self.candidates = self._table(lams)

    def _table(self, lams: Floats) -> Candidates:
        rows = np.array([self.solved[lam].row for lam in lams.tolist()])
        return Candidates(lams, np.full(len(lams), self.basis.terms), *rows.T)

    def _best(self, lams: Floats) -> int:
        return int(criterion(self.problem, self._table(lams)).argmin())

    def _estimate(self, outline: Outline, lams: Floats) -> Floats:
        """Outline these descending penalties. Returns those that have proved too hard for it."""
        while len(lams):
            progress.report("Fitting penalties", len(self.solved), len(self.solved) + len(lams))
            fits = outline.fit(lams[: outline.batch(lams)])
            rows = outline.estimate(fits)
            done = int(np.cumprod(fits.converged & np.isfinite(rows).all(axis=1)).sum())
            for lam, coef, row in zip(lams[:done].tolist(), fits.coef, rows, strict=False):
                self.solved[lam], self.estimated[lam] = _Solved(coef, True, row, is_rough=True), row
            lams = lams[done:]
            if done < len(fits.lam):
                self.solver, self.outline = self.careful, None
                self.latest = self._validate(fits.only(done))
                return lams[1:]
        return lams

    def _least_sure(self, lams: Floats) -> float | None:
        """The next penalty to validate: the best, and then, if the estimates were off or run far
        beyond it, the weakest, so that the others lie between two that are known.
        """
        if self.solved[best := float(lams[self._best(lams)])].is_rough:
            return best
        weakest, ratios = min(self.estimated, default=best), self._gap_ratios().values()
        doubted = weakest < best / FAR_BEYOND or any(abs(r - 1) > MAX_MISFIT for r in ratios)
        return weakest if doubted and self.solved[weakest].is_rough else None

    def _gap_ratios(self) -> dict[float, float]:
        """The gap from training to validation error over its estimate, where both are known."""
        return {
            lam: max(self.solved[lam].row[2] - train, 1e-12) / max(error - train, 1e-12)
            for lam, (_, train, error, _) in self.estimated.items()
            if not self.solved[lam].is_rough
        }

    def _correct_estimates(self) -> None:
        ratios = {max(self.solved) * STEP: 1.0} | self._gap_ratios()
        known, values = np.transpose(sorted(ratios.items()))
        for lam, (dof, train, error, se) in self.estimated.items():
            if self.solved[lam].is_rough:
                gap = (error - train) * np.interp(np.log(lam), np.log(known), values)
                self.solved[lam] = replace(self.solved[lam], row=(dof, train, train + gap, se))

    def _solve(self, lams: Floats) -> None:
        """Fit and validate these descending penalties: in outline, or each with its own Hessian."""
        lams = self._estimate(self.outline, lams) if self.outline else lams
        solver, validated = self.solver, self.problem.validation.kind != "none"
        for start in range(0, len(lams), solver.batch):
            progress.report("Fitting penalties", start, len(lams))
            fits = solver.fit(lams[start : start + solver.batch], self.latest)
            fits = self.latest = solver.with_exact_inverse(fits)[0] if validated else fits
            dof = solver.dof(fits) if validated else np.full(len(fits.lam), np.nan)
            columns = dof, solver.train_errors(fits), *self._score(fits)
            rows = np.array(columns).T.tolist()
            for at, lam in enumerate(fits.lam.tolist()):
                affordable = len(self.solved) * fits.inverse[at].size < 2**26
                fit = fits.only(at) if affordable else None
                self.solved[lam] = _Solved(fits.coef[at], fits.converged[at], tuple(rows[at]), fit)

    def _score(self, fits: Fits) -> Scores:
        solver, validation = self.solver, self.problem.validation
        if validation.kind == "none":
            return unscored(len(fits.lam))
        if validation.holdout:
            return self.score_by_rows(self.basis.lift(solver.by_class(fits.coef))[:, None])
        if self.approximate:
            return logistic_loo.approximate(solver, fits, validation.unscored)
        coefs = solver.refit(
            fits, validation.folds, 1e-7 if validation.automatic else TOLERANCE
        ).coef
        return score_rows(self.basis.rows, self.problem.family, validation, solver.by_class(coefs))

    def _find_range(self) -> Floats:
        """Step down from a penalty that leaves nothing, until the error has clearly turned."""
        extremes = eigenvalue_range(self.basis.roughness)
        if extremes is None:
            return np.zeros(1)
        (smallest, largest), count = extremes, self.problem.counted_rows
        # The range was set for the log loss, and moves with the curvature of any other.
        gain = 4 * self.solver.baseline.curvature if self.solver.outputs == 1 else 1
        smallest, largest = gain * smallest, gain * largest
        # Beyond this, even the weakest direction may take log odds in the hundreds. Numbers may
        # have far less noise than classes, and then deserve far less penalty.
        depth = 1e-4 if self.problem.family.has_classes else 1e-16
        floor = max(depth * smallest / count, gain * self.basis.least_lam / count)
        lams = 25 * largest / STEP ** np.arange(np.log(25 * largest / floor) / np.log(STEP))
        # Most minima lie above the penalty that is one row's worth of the strongest direction.
        batch = self.outline.batch(lams) if self.outline else self.solver.batch
        done = min(int(np.count_nonzero(lams > 0.1 * largest / count)), batch)
        self._solve(lams[:done])
        while done < len(lams) and not self._has_turned(lams[:done]):
            more = lams[done : done + (2 if self.outline else min(4, self.solver.batch))]
            self._solve(more)
            done += len(more)
        return lams[:done]

    def _has_turned(self, lams: Floats) -> bool:
        table, count = self._table(lams), self.problem.counted_rows
        if len(lams) < 6:
            return False
        errors, settled = table.cv_error, table.dof[-1] > 0.999 * table.dof[-2]
        # A total loss under half a row's is a perfect fit, which no penalty improves on.
        slight = 0.5 * self.problem.family.noise(errors.min()) / count
        perfect = errors[-1] < max(slight, 1e-20 * errors[0])
        flat = abs(errors[-2] - errors[-1]) < 1e-4 * errors[-1] and settled
        risen = self._best(lams) < len(lams) - 2 and errors[-1] > errors.min() + slight
        return bool(perfect or ((flat or risen) and not self._holds_back(float(lams[-1]))))

    def _holds_back(self, lam: float) -> bool:
        """Whether the loss still slopes along some direction far more than noise could make it.

        Signal in a weak direction, such as the difference of two similar columns, is let in only
        long after the strong directions' noise has made the error rise.
        """
        solved, problem = self.solved[lam], self.problem
        slopes = self.solver.ridge(np.array([lam]))[0] * solved.coef
        baseline, loss = self.solver.baseline, solved.row[1] / problem.family.error_scale
        variance = 2 * baseline.steepness * loss
        variance = min(variance, 0.25) if problem.family.has_classes else variance
        variance *= problem.weight / problem.counted_rows
        return bool((slopes**2).max() > (2 * np.log(len(slopes)) + 12) * variance)

    def _solve_list(self, lams: Floats) -> None:
        wanted = np.array(sorted(set(lams.tolist()) - set(self.solved), reverse=True))
        few = len(wanted) <= SHORT_LIST or not self.problem.validation.automatic
        if few or (self.solver.unknowns**2 * SHORT_LIST > 2**26 and not self.outline):
            self._solve(wanted)
            return
        positive = wanted[wanted > 0]
        _, first = np.unique(np.log(positive[0] / positive) // np.log(STEP), return_index=True)
        anchored = np.isin(wanted, [*positive[first], positive[-1], 0])
        self._solve(wanted[anchored])
        if self.outline:
            self._solve(wanted[~anchored])
        elif not anchored.all():
            self._fill(wanted[~anchored], wanted[anchored & (wanted > 0)][::-1])

    def _fill(self, lams: Floats, anchors: Floats) -> None:
        """Fit penalties that lie between ascending anchors, on those anchors' Hessians.

        The gap between training and validation error changes slowly, and is interpolated.
        """
        fits = Fits(*map(np.concatenate, zip(*map(self._fit, anchors.tolist()), strict=True)))
        solver, known = self.solver, self._table(anchors)
        x, at = np.log(anchors), np.log(lams)
        guesses = hermite(x, fits.coef, solver.slopes(fits), at)
        # Each anchor's neighbours make a group, padded with repeats to one size.
        used, group = np.unique(np.abs(at[:, None] - x).argmin(axis=1), return_inverse=True)
        neighbours = [np.flatnonzero(group == index) for index in range(len(used))]
        size = max(map(len, neighbours))
        members = np.array([each[np.arange(size) % len(each)] for each in neighbours])
        found = solver.settle(lams[members], guesses[members], fits.inverse[used], 1e-7)
        gap = np.maximum(known.cv_error - known.train_error, 1e-300)
        smooth = np.column_stack([known.dof, np.log(gap), known.cv_se])
        dof, log_gap, se = hermite(x, smooth, np.gradient(smooth, x, axis=0), at).T
        trains = solver.mean_errors(found.loss, found.coef)
        for place, index in np.ndenumerate(members):
            train = trains[place]
            row = dof[index], train, train + np.exp(log_gap[index]), se[index]
            self.solved[float(lams[index])] = _Solved(
                found.coef[place], found.converged[place], row, is_rough=True
            )

    def _anchor(self, lam: float) -> Fits:
        """Give a penalty a Hessian of its own, and its true score."""
        if self.outline:
            return self._validate(self.outline.fit(np.array([lam]), TOLERANCE))
        solved = self.solved[lam]
        kept = [each.fit for each in self.solved.values() if each.fit]
        near = min(kept, key=lambda fit: abs(np.log((fit.lam[0] + 1e-300) / (lam + 1e-300))))
        guess = near._replace(lam=np.array([lam]), coef=solved.coef[None])
        return self._validate(self.solver.finish(guess))

    def _validate(self, fit: Fits) -> Fits:
        fit = self.solver.with_exact_inverse(fit)[0]
        if not fit.converged[0]:
            fit = self.solver.with_exact_inverse(self.solver.finish(fit))[0]
        row = self.solver.dof(fit), self.solver.train_errors(fit), *self._score(fit)
        solved = _Solved(fit.coef[0], fit.converged[0], tuple(np.ravel(row)), fit)
        self.solved[float(fit.lam[0])] = solved
        return fit

    def _fit(self, lam: float) -> Fits:
        return self.solved[lam].fit or self._anchor(lam)

    def _fit_at(self, index: int) -> Fits:
        return self._fit(float(self.candidates.lam[index]))

    def coef(self, index: int) -> Floats:
        return self.basis.lift(self.solver.by_class(self._fit_at(index).coef[0]))

    def dof(self, index: int) -> float:
        if self.problem.validation.kind != "none":
            return super().dof(index)
        return float(self.solver.dof(self.solver.with_exact_inverse(self._fit_at(index))[0])[0])

    def coefs(self) -> Floats:
        coefs = np.array([self.solved[lam].coef for lam in self.candidates.lam.tolist()])
        return self.basis.lift(self.solver.by_class(coefs))

    def split_coefs(self, index: int) -> Floats:
        found = self.solver.refit(self._fit_at(index), self.problem.validation.folds, 1e-9)
        return self.basis.lift(self.solver.by_class(found.coef[0]))

    @cached_property
    def _scored_sample(self) -> Ints:
        sample, unscored = self.problem.sample, self.problem.validation.unscored
        return np.setdiff1d(sample, unscored) if unscored else sample

    def held_out(self, index: int) -> HeldOut:
        if not self.approximate:
            return super().held_out(index)
        fit = self._fit_at(index)
        return logistic_loo.approximate_rows(self.solver, fit, self._scored_sample)[1]

    def confirm(self, index: int) -> None:
        found = self.candidates
        if (
            not self.approximate
            or found.train_error[index] > (1 - CHECK_FROM) * found.cv_error[index]
        ):
            return
        error = logistic_loo.relative_error(self.solver, self._fit_at(index), self._scored_sample)
        if not error <= MAX_APPROXIMATION_ERROR:
            raise ShortcutUnreliable(
                f"its fast approximation was about {error:.0%} off when checked against refits"
            )

    def covariance_factor(self, index: int) -> Floats | None:
        solver = self.solver
        if self.notes(index) or not solver.likelihood.has_hessian:
            return None
        fit = self._fit_at(index)
        ridge = solver.ridge(fit.lam)
        if solver.outputs == 1:
            covariance = sandwich(self.problem, self.basis.rows, fit.coef, ridge)
        else:
            inverse = solver.with_exact_inverse(fit)[0].inverse[0]
            covariance = inverse - (inverse * ridge) @ inverse
        values, vectors = np.linalg.eigh(covariance)
        steps = solver.by_class((vectors * np.sqrt(np.maximum(values, 0))).T)
        return self.basis.lift(steps - steps.mean(axis=1, keepdims=True) * (solver.outputs > 1))

    def notes(self, index: int) -> Sequence[Note]:
        fit, roughness = self._fit_at(index), self.basis.roughness
        notes = dependence_notes(spare_terms(self, index, len(roughness)))
        if fit.lam[0] == 0 or np.count_nonzero(roughness == 0) > 1:
            step = self.solver.by_class(self.solver.with_exact_inverse(fit)[1][0])
            if separates(self.basis.rows, self.problem.family, step):
                return [*notes, self._separation_note(self.basis.lift(step))]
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
