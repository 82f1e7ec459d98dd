"""A chosen ridge model, fitted again by gradient descent so that its steps can be watched."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from snugfit.solvers.descent.iteration import Descent, MeanLoss, Schedule, descend
from snugfit.solvers.glm.likelihood import Likelihood
from snugfit.solvers.ridge.least_squares import LeastSquares
from snugfit.solvers.summaries import moments
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import Note, SnugfitError
from snugfit.spec.request import GradientDescent
from snugfit.spec.spelling import setting_as
from snugfit.terms.design import Design
from snugfit.validation.choice import Choice
from snugfit.validation.path import Candidates, Path, Problem
from snugfit.validation.splits import WHOLE

# A cost this near the optimum's, as a share of it, has reached it for any practical purpose.
NEAR_ENOUGH = 1e-6


@dataclass(frozen=True, eq=False)
class _Cost:
    """The cost J of one ridge model, in the coordinates θ on which the iteration runs.

    to_design : the design's coefficients are θ @ to_design.
    l2 : each column's weight in the penalty. ridge : the same for θ, times lam.
    """

    problem: Problem
    design: Design
    settings: GradientDescent
    squares: LeastSquares
    lam: float
    l2: Floats
    ridge: Floats
    to_design: Floats

    def penalty(self, coef: Floats) -> float:
        """Return the penalty's part of J, for the design's coefficients."""
        return float(self.lam * (coef**2 @ self.l2).sum() / 2 / self.squares.weight)

    def descend(self, splits: Ints, may_diverge: bool = False) -> Descent:
        """Run gradient descent on each of these splits' training rows, all at once."""
        summaries, loss, change = self.squares.grams, self.problem.family, self.to_design
        grams = np.array([summaries.train(split) for split in splits])
        weights = grams[:, :1, :1]
        ridge = np.repeat(self.ridge / weights, loss.outputs, axis=1)
        curvature = loss.max_curvature * change @ (grams[:, :-1, :-1] / weights) @ change.T
        curvature += ridge[:, :1] * np.eye(len(change))
        safe = 1 / np.maximum(np.linalg.eigvalsh(curvature)[:, -1], 1e-300)
        rate = safe if self.settings.rate == "auto" else np.full_like(safe, self.settings.rate)
        schedule = Schedule(rate, safe, self.settings.steps, may_diverge)
        return descend(self._mean_loss(grams / weights, splits, weights), ridge, schedule)

    def _mean_loss(self, grams: Floats, splits: Ints, weights: Floats) -> MeanLoss:
        """Return the function that gives the mean loss and its gradient in each split."""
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


def _cost_of(exact: Choice, settings: GradientDescent) -> _Cost:
    problem, design = exact.path.problem, exact.path.design
    squares = LeastSquares(problem.rows, design, 0.0, problem.validation.folds)
    gram, l2 = squares.grams.whole, np.nan_to_num(squares.l2, posinf=0)
    to_design, ridge = np.diag(1.0 * (squares.l2 < np.inf)), exact.lam * l2
    if design.standardize:
        mean, spread = moments(gram[0, :-1], gram.diagonal()[:-1])
        scale = np.where(spread > 0, spread, np.where(mean == 0, 1, np.abs(mean)))
        if design.intercept == "free":
            to_design[1:, 0] = -mean[1:] * to_design.diagonal()[1:]
        to_design /= scale[:, None]
        ridge /= scale**2
    return _Cost(problem, design, settings, squares, exact.lam, l2, ridge, to_design)


def descent_path(exact: Choice, settings: GradientDescent) -> "DescentPath":
    """Fit and validate the candidate `exact` again, by gradient descent from zeros."""
    problem = exact.path.problem
    if not (problem.family.max_curvature < np.inf and problem.family.reports_loss):
        raise SnugfitError(
            "Gradient descent needs a loss whose curvature has a bound, or no rate is safe, "
            "and this family's has none. Leave the solver out."
        )
    cost, splits = _cost_of(exact, settings), np.arange(problem.validation.folds.count)
    descent = cost.descend(np.array([WHOLE]))
    coefs = descent.coef @ cost.to_design
    by_split = cost.descend(splits).coef @ cost.to_design if len(splits) else coefs[:0]
    loss = descent.history[-1] - cost.penalty(coefs[0])
    candidates = Candidates(
        np.array([exact.lam]),
        exact.path.candidates.size[[exact.at]],
        np.array([exact.dof]),
        np.array([max(loss, 0) * problem.family.error_scale]),
        *problem.score_by_rows(cost.design, (by_split if len(splits) else coefs)[None]),
    )
    return DescentPath(exact, cost, descent, by_split, candidates)


class DescentPath(Path):
    """One candidate, as gradient descent left it. `exact` is the same model at its optimum."""

    def __init__(
        self, exact: Choice, cost: _Cost, descent: Descent, by_split: Floats, candidates: Candidates
    ) -> None:
        super().__init__(cost.problem, cost.design)
        self.exact, self.descent, self.candidates = exact, descent, candidates
        self._cost, self._split_coefs = cost, by_split

    def coef(self, index: int) -> Floats:
        return self.descent.coef[0] @ self._cost.to_design

    def split_coefs(self, index: int) -> Floats:
        return self._split_coefs

    def history_at(self, rate: float) -> Floats:
        """The cost at each step had the learning rate been this one, even if it diverges."""
        settings = GradientDescent(rate, max(len(self.descent.history) - 1, 1))
        with np.errstate(over="ignore", invalid="ignore"):
            cost = replace(self._cost, settings=settings)
            return cost.descend(np.array([WHOLE]), may_diverge=True).history

    def snapshots(self) -> dict[int, Floats]:
        """The design's coefficients after some of the steps."""
        return {
            step: theta @ self._cost.to_design for step, theta in self.descent.snapshots.items()
        }

    def notes(self, index: int) -> Sequence[Note]:
        path, at = self.exact
        history = self.descent.history
        best = path.candidates.train_error[at] / self.problem.family.error_scale
        best += self._cost.penalty(path.coef(at))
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
