"""Ridge-penalised fits of a likelihood in the canonical basis, by Newton's method."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from snugfit.families.family import Baseline
from snugfit.rows.source import Rows, block_rows
from snugfit.solvers.glm.likelihood import Likelihood
from snugfit.solvers.glm.undetermined import Undetermined, undetermined
from snugfit.solvers.newton import quasi_newton
from snugfit.solvers.newton.hessians import apply_inverse, diagonals, invert
from snugfit.solvers.newton.quasi_newton import Evaluate, Evaluation, Goal, Solution
from snugfit.solvers.ridge.lam_range import eigenvalue_range
from snugfit.solvers.ridge.spectrum import ridge_terms
from snugfit.spec.arrays import Bools, Floats, Ints
from snugfit.validation.scoring import mean_errors
from snugfit.validation.splits import WHOLE, Folds

# A fit ends within about this share of its objective's minimum. A sample's fit is only a start.
TOLERANCE, SAMPLE_TOLERANCE = 1e-13, 1e-4
# A smoothed loss only gives the exact solver its start, so this share of one row's loss will do.
GUIDE_SHARE = 1e-4
# An absolute tolerance for a constant target, whose loss is too near 0 for a relative one.
TINY = 1e-24
# With many classes, adding the same to every score changes nothing. This curvature, about that
# of the other directions, keeps the Hessian invertible and the steps out of that direction.
SHIFT_CURVATURE = 0.1
# How many numbers the fits that are stepped together may hold in their Hessians.
MAX_BATCH_CELLS = 2**23
# Splits that have not converged in this many steps on a shared Hessian get their own.
SHARED_STEPS = 100
# What a refit keeps of its test rows may move their loss by this share of the baseline's.
HARMLESS_LEAK = 1e-4


class Fits(NamedTuple):
    """Fits on every row, one for each penalty.

    coef : (lams, unknowns), class by class.
    loss : (lams,), summed over the rows.
    inverse : the inverse Hessian of each, penalty included.
    """

    lam: Floats
    coef: Floats
    loss: Floats
    converged: Bools
    inverse: Floats

    def only(self, at: int) -> "Fits":
        return Fits._make(field[at : at + 1] for field in self)

    @classmethod
    def of(cls, lams: Floats, found: Solution) -> "Fits":
        """Collect a solution whose groups have one member each."""
        return cls(lams, found.coef[:, 0], found.loss[:, 0], found.converged[:, 0], found.inverse)


def constant_coordinates(rows: Rows, score: float, outputs: int) -> Floats:
    """The coefficients that give every one of these canonical rows the same `score`."""
    if score == 0:
        return np.zeros(outputs * rows.width)
    sums = rows.reduce(lambda block: block.counts @ block.X, block_rows(rows.width))
    return np.tile(score * sums, outputs)


@dataclass(frozen=True, eq=False)
class GlmSolver:
    """Fits a generalised linear model on canonical rows, where the ridge is diagonal.

    roughness : (rank,), each direction's ridge at lam = 1.
    weight : the sum of the rows' weights.
    start : (unknowns,), the coefficients of the `baseline`.
    sample : the likelihood of a sample of the rows, if fits should start from its minimum.
    """

    likelihood: Likelihood
    roughness: Floats
    weight: float
    baseline: Baseline
    start: Floats
    max_steps: int = quasi_newton.MAX_STEPS
    sample: Likelihood | None = None
    _undetermined: dict[Folds, dict[int, Undetermined]] = field(default_factory=dict)

    @property
    def outputs(self) -> int:
        return self.likelihood.family.outputs

    @property
    def unknowns(self) -> int:
        return self.outputs * len(self.roughness)

    @property
    def batch(self) -> int:
        """How many penalties to fit together. Where Hessians are costly, warm starts save more."""
        cheap = self.likelihood.rows.count * self.unknowns**2 < 2e7
        return max(MAX_BATCH_CELLS // self.unknowns**2, 1) if cheap or self.sample else 1

    def ridge(self, lams: Floats) -> Floats:
        """Return the diagonal of each penalty's ridge, shape (*lams.shape, unknowns)."""
        terms = ridge_terms(lams.ravel(), self.roughness)
        return np.tile(terms, self.outputs).reshape(*lams.shape, -1)

    def by_class(self, coef: Floats) -> Floats:
        """Reshape (..., unknowns) to (..., outputs, rank)."""
        return coef.reshape(*coef.shape[:-1], self.outputs, -1)

    def _evaluator(self, likelihood: Likelihood, splits: Ints) -> Evaluate:
        """Return the loss of each fit on its split. `splits` has shape (groups, members)."""
        outputs, rank = self.outputs, len(self.roughness)

        def evaluate(groups: Ints, coef: Floats, wants_hessian: Bools) -> Evaluation:
            flat, leaders = (
                coef.reshape(-1, outputs, rank),
                wants_hessian.nonzero()[0] * coef.shape[1],
            )
            loss, gradient, hessian = likelihood.evaluate(flat, splits[groups].ravel(), leaders)
            if outputs > 1 and hessian.ndim == 3:
                blocks = hessian.reshape(-1, outputs, rank, outputs, rank)
                np.einsum("gkiji->gkji", blocks)[...] += SHIFT_CURVATURE / outputs
            elif outputs > 1 and hessian.ndim == 2:
                hessian = np.tile(self.by_class(hessian).mean(axis=1), outputs)
            return Evaluation(loss.reshape(coef.shape[:2]), gradient.reshape(coef.shape), hessian)

        return evaluate

    def _goal(self, tolerance: float) -> Goal:
        family, loss = self.likelihood.family, self.baseline.loss
        # Gross outliers swell a robust loss, but must not loosen its tolerance.
        ordinary = family.ordinary_error(loss)
        relative = max(tolerance * ordinary / loss if ordinary < loss else tolerance, TOLERANCE)
        # Separated classes have no optimum, and their objective falls to 0.
        share = GUIDE_SHARE / self.likelihood.rows.count if family.kink else 0.1 * TOLERANCE
        return Goal(relative, share * self.weight * ordinary + TINY, self.max_steps)

    def fit(self, lams: Floats, before: Fits | None = None) -> Fits:
        """Fit these penalties on every row, warm-started from the last fit of `before`."""
        start = np.tile(self.start if before is None else before.coef[-1], (len(lams), 1, 1))
        inverse = None
        if self.sample:
            # A row's worth of ridge keeps the sample's fit finite where it lacks a rare level.
            ridge = self.ridge(lams[:, None]) + self.baseline.curvature / self.sample.rows.count
            evaluate = self._evaluator(self.sample, np.full((len(lams), 1), WHOLE))
            rough = quasi_newton.minimise(evaluate, start, ridge, self._goal(SAMPLE_TOLERANCE))
            start, inverse = rough.coef, rough.inverse
        elif before is not None and len(lams) == 1 and lams[0] > 0 and before.lam[-1] > 0:
            start += self.derivatives(before)[-1] * np.clip(np.log(lams[0] / before.lam[-1]), -1, 1)
            inverse = before.inverse[-1:]
        return Fits.of(lams, self.solve_from(lams[:, None], start, inverse, TOLERANCE))

    def lam_for(self, budget: float) -> float:
        """Return the penalty at which the fit just meets this budget, or 0 if none is needed."""
        from scipy.optimize import brentq

        def excess(log_lam: float) -> float:
            coef = self.fit(np.exp([log_lam])).coef
            size = float((self.by_class(coef) ** 2 @ self.roughness).sum())
            return float(np.log(max(size, 1e-300) / budget))

        extremes = eigenvalue_range(self.roughness)
        if extremes is None or excess(low := np.log(1e-14 * extremes[0])) <= 0:
            return 0.0
        # The baseline's loss bounds lam·budget/2 from above.
        high = np.log(4 * self.weight * (self.baseline.loss + TINY) / budget)
        return float(np.exp(brentq(excess, low, high, xtol=1e-11)))

    def with_exact_inverse(self, fits: Fits) -> tuple[Fits, Floats]:
        """Return the fits with their exact inverse Hessians, and the Newton step that remains."""
        count, ridge = len(fits.lam), self.ridge(fits.lam)
        evaluate = self._evaluator(self.likelihood, np.full((count, 1), WHOLE))
        found = evaluate(np.arange(count), fits.coef[:, None], np.ones(count, dtype=bool))
        inverse = invert(found.hessian, ridge)
        step = -apply_inverse(inverse, found.gradient + (ridge * fits.coef)[:, None])
        return fits._replace(inverse=inverse), step[:, 0]

    def derivatives(self, fits: Fits) -> Floats:
        """The derivative of each fit's coefficients in log(lam)."""
        shrinkage = self.ridge(fits.lam) * fits.coef
        return -apply_inverse(fits.inverse, shrinkage[:, None])[:, 0]

    def train_errors(self, fits: Fits) -> Floats:
        return self.mean_errors(fits.loss, fits.coef)

    def mean_errors(self, loss: Floats, coef: Floats) -> Floats:
        """The training errors of fits with these summed losses and coefficients (..., unknowns)."""
        rows, family = self.likelihood.rows, self.likelihood.family
        if family.reports_loss:
            return family.error_scale * np.maximum(loss, 0) / self.weight
        flat = self.by_class(coef.reshape(-1, self.unknowns))
        return mean_errors(rows, family, flat).reshape(loss.shape)

    def dof(self, fits: Fits) -> Floats:
        """Return the effective degrees of freedom, the trace of (H + ridge)⁻¹H."""
        inverse, ridge = fits.inverse, self.ridge(fits.lam)
        dof = (1 - ridge * diagonals(inverse)).sum(axis=1)
        if self.outputs == 1:
            return dof
        if inverse.ndim != 3:
            return dof * (1 - 1 / self.outputs)
        return dof - (SHIFT_CURVATURE / (SHIFT_CURVATURE + ridge)).sum(axis=1) / self.outputs

    def refit(self, fits: Fits, folds: Folds, tolerance: float = TOLERANCE) -> Solution:
        """Fit each penalty on each split, from its fit on every row: (lams, splits, ...)."""
        found = self._warm_refit(fits, folds, tolerance)
        shared = self.unknowns > quasi_newton.ALWAYS_RENEW  # Otherwise Newton's step sees to it.
        # With no penalty nothing acts along them, yet a real refit takes the smallest coefficients.
        weak = (fits.lam == 0) | (shared & self._may_leak(fits.lam, self._goal(tolerance)))
        if weak.any():
            if folds not in self._undetermined:
                rows = self.likelihood.rows
                self._undetermined[folds] = undetermined(rows, folds, self.roughness)
            for split, own in self._undetermined[folds].items():
                coef = own.removed_from(self.by_class(found.coef[weak, split]))
                found.coef[weak, split] = coef.reshape(-1, self.unknowns)
        return found

    def _may_leak(self, lams: Floats, goal: Goal) -> Bools:
        """Whether each ridge is too weak to make a refit forget what only its test rows determine.

        On the Hessian of every row, an error in their loss shows in the Newton decrement only times
        the square of the ridge's share of the curvature.
        """
        ridge = self.ridge(lams)
        ridge = ridge.min(axis=1, where=ridge > 0, initial=1e200)
        shares = ridge / (ridge + self.baseline.curvature)
        slack = goal.relative + goal.absolute / (self.weight * self.baseline.loss + TINY)
        return HARMLESS_LEAK * shares**2 < slack

    def _warm_refit(self, fits: Fits, folds: Folds, tolerance: float) -> Solution:
        count, unknowns = len(fits.lam), self.unknowns
        splits = np.tile(np.arange(folds.count), (count, 1))
        start = np.repeat(fits.coef[:, None], folds.count, axis=1)
        ridge, goal = self.ridge(fits.lam[:, None]), self._goal(tolerance)
        by_folds, found = replace(self.likelihood, folds=folds), None
        if unknowns > quasi_newton.ALWAYS_RENEW and fits.lam.all():
            too_large = splits.size * unknowns**2 > 16 * MAX_BATCH_CELLS
            first = goal if too_large else goal._replace(steps=min(goal.steps, SHARED_STEPS))
            found = quasi_newton.minimise(
                self._evaluator(by_folds, splits), start, ridge, first, fits.inverse
            )
            if found.converged.all() or too_large:
                return found
        # Each on its own Hessian. With no penalty a split must not inherit, from a warm start,
        # the coefficients that only its test rows determine.
        start = start if found is None else found.coef
        start = np.where((fits.lam > 0)[:, None, None], start, self.start)
        alone = quasi_newton.minimise(
            self._evaluator(by_folds, splits.reshape(-1, 1)),
            start.reshape(-1, 1, unknowns),
            np.repeat(ridge, folds.count, axis=0),
            goal,
        )
        loss, converged = alone.loss.reshape(splits.shape), alone.converged.reshape(splits.shape)
        return Solution(alone.coef.reshape(start.shape), loss, converged, fits.inverse)

    def solve_from(
        self, lams: Floats, start: Floats, inverse: Floats | None, tolerance: float
    ) -> Solution:
        """Fit `lams`, shape (groups, members), on every row. A group shares an inverse Hessian."""
        evaluate = self._evaluator(self.likelihood, np.full(lams.shape, WHOLE))
        return quasi_newton.minimise(
            evaluate, start, self.ridge(lams), self._goal(tolerance), inverse
        )

    def finish(self, guess: Fits) -> Fits:
        """Solve fully from nearby coefficients and inverse Hessians."""
        found = self.solve_from(guess.lam[:, None], guess.coef[:, None], guess.inverse, TOLERANCE)
        return Fits.of(guess.lam, found)
