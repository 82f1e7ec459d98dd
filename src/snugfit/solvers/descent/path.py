"""A chosen ridge model, fitted again by gradient descent so that its steps can be watched."""

from collections.abc import Sequence

import numpy as np

from snugfit.solvers.descent.iteration import Descent, MeanLoss, Schedule, descend
from snugfit.solvers.glm.likelihood import Likelihood
from snugfit.solvers.ridge.least_squares import LeastSquares
from snugfit.solvers.summaries import moments
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import Note, SnugfitError
from snugfit.spec.request import GradientDescent
from snugfit.spec.spelling import setting_as
from snugfit.validation.choice import Choice
from snugfit.validation.path import Candidates, Path
from snugfit.validation.splits import WHOLE

# A cost this near the optimum's, as a share of it, has reached it for any practical purpose.
NEAR_ENOUGH = 1e-6


class DescentPath(Path):
    """It has one candidate. `exact` is the same model at its true optimum."""

    def __init__(self, exact: Choice, settings: GradientDescent) -> None:
        problem, design = exact.path.problem, exact.path.design
        super().__init__(problem, design)
        if not (problem.family.max_curvature < np.inf and problem.family.reports_loss):
            raise SnugfitError(
                "Gradient descent needs a loss whose curvature has a bound, or no rate is safe, "
                "and this family's has none. Leave the solver out."
            )
        self.exact, self.settings = exact, settings
        self.squares = LeastSquares(problem.rows, design, 0.0, problem.validation.folds)
        # The iteration runs on θ, and the design's coefficients are θ @ to_design.
        gram, self.l2 = self.squares.grams.whole, np.nan_to_num(self.squares.l2, posinf=0)
        self.to_design = np.diag(1.0 * (self.squares.l2 < np.inf))
        self.ridge = exact.lam * self.l2
        if design.standardize:
            mean, spread = moments(gram[0, :-1], gram.diagonal()[:-1])
            scale = np.where(spread > 0, spread, np.where(mean == 0, 1, np.abs(mean)))
            if design.intercept == "free":
                self.to_design[1:, 0] = -mean[1:] * self.to_design.diagonal()[1:]
            self.to_design /= scale[:, None]
            self.ridge /= scale**2
        self.descent = self._descend(np.array([WHOLE]))
        coef = self.coef(0)
        loss = self.descent.history[-1] - self._penalty(coef)
        coefs = self.split_coefs(0) if problem.validation.folds.count else coef[None]
        self.candidates = Candidates(
            np.array([exact.lam]),
            exact.path.candidates.size[[exact.at]],
            np.array([exact.dof]),
            np.array([max(loss, 0) * problem.family.error_scale]),
            *self.score_by_rows(coefs[None]),
        )

    def _penalty(self, coef: Floats) -> float:
        return float(self.exact.lam * (coef**2 @ self.l2).sum() / 2 / self.squares.weight)

    def _descend(self, splits: Ints) -> Descent:
        summaries, loss, change = self.squares.grams, self.problem.family, self.to_design
        grams = np.array([summaries.train(split) for split in splits])
        weights = grams[:, :1, :1]
        ridge = np.repeat(self.ridge / weights, loss.outputs, axis=1)
        curvature = loss.max_curvature * change @ (grams[:, :-1, :-1] / weights) @ change.T
        curvature += ridge[:, :1] * np.eye(len(change))
        safe = 1 / np.maximum(np.linalg.eigvalsh(curvature)[:, -1], 1e-300)
        rate = safe if self.settings.rate == "auto" else np.full_like(safe, self.settings.rate)
        schedule = Schedule(rate, safe, self.settings.steps)
        return descend(self._mean_loss(grams / weights, splits, weights), ridge, schedule)

    def _mean_loss(self, grams: Floats, splits: Ints, weights: Floats) -> MeanLoss:
        problem, change = self.problem, self.to_design

        def from_grams(theta: Floats) -> tuple[Floats, Floats]:
            signed = np.concatenate([theta @ change, -np.ones((len(theta), 1, 1))], axis=2)
            pull = signed @ grams
            return np.vecdot(pull, signed)[:, 0] / 2, pull[..., :-1] @ change.T

        if problem.family.quadratic:
            return from_grams
        rows = problem.term_rows(self.design).cached()
        likelihood = Likelihood(rows, problem.family, problem.validation.folds)

        def from_rows(theta: Floats) -> tuple[Floats, Floats]:
            found = likelihood.evaluate(theta @ change, splits, splits[:0])
            return found.loss / weights.ravel(), found.gradient @ change.T / weights

        return from_rows

    @cached_property
    def _split_coefs(self) -> Floats:
        return self._descend(np.arange(self.problem.validation.folds.count)).coef @ self.to_design

    def coef(self, index: int) -> Floats:
        return self.descent.coef[0] @ self.to_design

    def split_coefs(self, index: int) -> Floats:
        return self._split_coefs

    def snapshots(self) -> dict[int, Floats]:
        """The design's coefficients after some of the steps."""
        return {step: theta @ self.to_design for step, theta in self.descent.snapshots.items()}

    def notes(self, index: int) -> Sequence[Note]:
        path, at = self.exact
        history = self.descent.history
        best = path.candidates.train_error[at] / self.problem.family.error_scale
        best += self._penalty(path.coef(at))
        excess = history[-1] - best
        if excess <= NEAR_ENOUGH * best + 1e-12 * history[0]:
            return path.notes(at)
        scaling = "" if self.design.standardize else f", or {setting_as('standardize', True)}"
        remedy = f"Take more steps{scaling}."
        text = (
            f"Gradient descent stopped short of the optimum after {len(history) - 1:,} steps: the "
            f"cost J is {history[-1]:.6g}, which is {excess:.3g} above its least, {best:.6g}. "
        )
        return [*path.notes(at), Note(text + remedy, doubt=True)]
