"""The loss of a sum of shapes, and its minimum under given penalties."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from snugfit.families.family import Family
from snugfit.rows.source import Block, linear_predictor
from snugfit.solvers.newton import driver
from snugfit.solvers.newton.quasi_newton import Lbfgs
from snugfit.solvers.shapes.hessian import Covariance, Hessian, weighted_gram
from snugfit.solvers.shapes.sample import Sample
from snugfit.solvers.shapes.sums import Sums, curvature_of
from snugfit.spec.arrays import Floats, Ints
from snugfit.terms.shapes.layout import Layout
from snugfit.validation.path import Problem
from snugfit.validation.splits import NO_FOLDS, WHOLE, Folds

if TYPE_CHECKING:
    from snugfit.solvers.shapes.passes import Passes


class Point(NamedTuple):
    """Coefficients, the sums there over all rows, and the sample's scores and means.

    loss_share : the loss as a share of that at the scores, which lag once the point has `moved`.
    """

    coef: Floats
    sums: Sums
    scores: Floats
    mean: Floats
    loss_share: float = 1.0

    def moved(self, step: Floats, hessian: Hessian) -> "Point":
        """The point after this step, with the sums that the quadratic model predicts."""
        (loss, gradient, curvature), change = self.sums, hessian.times(step)
        share = max(1 + np.vdot(step, gradient + change / 2) / max(loss, 1e-300), 1e-12)
        sums = Sums(share * loss, gradient + change, curvature)
        return Point(self.coef + step, sums, self.scores, self.mean, share * self.loss_share)


def scaled_product(left: Floats, terms: Floats) -> Floats:
    """`left @ terms` in the terms' precision, whose range `left` may exceed."""
    if terms.dtype == np.float64:
        return left @ terms
    scale = float(np.abs(left).max(initial=0)) or 1.0
    return np.multiply((left / scale).astype(terms.dtype) @ terms, scale, dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Objective:
    """The family's loss on the training rows of one `split` of the `folds`, or on all rows.

    terms : (dense width, sampled rows), the constant first.
    passes : set where the sample is not all the rows.
    """

    family: Family
    sample: Sample
    layout: Layout
    terms: Floats
    passes: "Passes | None"
    folds: Folds = NO_FOLDS
    split: int = WHOLE

    @property
    def weights(self) -> Floats:
        """Each sampled row's weight in this split's training."""
        if self.split == WHOLE:
            return self.sample.weights
        cells = self.folds.cell_of(self.sample.numbers)
        return self.folds.train[self.split, cells] * self.sample.weights

    @property
    def levels(self) -> list[Ints]:
        """For each large category, every sampled row's term, counted from the first such term."""
        layout = self.layout
        large = layout.components[len(layout.dense) :]
        return [self.sample.levels(c) + layout.places[c].start - layout.dense_width for c in large]

    def scores(self, coef: Floats) -> Floats:
        """(outputs, sampled rows)."""
        dense = self.layout.dense_width
        scores = coef[:, :1] + scaled_product(coef[:, 1:dense], self.terms[1:])
        for at in self.levels:
            scores += coef[:, dense:].take(at, axis=1)
        return linear_predictor(scores, self.sample.block.offset)

    def at(self, coef: Floats) -> Point:
        family, y, scores = self.family, self.sample.block.y, self.scores(coef)
        with np.errstate(over="ignore", invalid="ignore"):
            losses, mean = family.value_and_mean(scores, y)
            if self.passes is not None:
                folds, split = self.folds, np.array([self.split])

                def weigh(block: Block) -> Floats:
                    return folds.train_weights(block, split)[0] if folds.count else block.counts

                return Point(coef, self.passes.sums(family, self.layout, coef, weigh), scores, mean)
            weights = self.weights
            slopes = family.gradient(mean, y) * weights
            curvature: Floats = slopes[:, :0]
            gradient = scaled_product(slopes, self.terms.T)
            gradient[:, 0] = slopes.sum(axis=1)
            if self.layout.width > self.layout.dense_width:
                gradient = np.hstack([gradient, self._by_level(slopes)])
                curvature = self._by_level(curvature_of(family, mean, y) * weights)
            return Point(coef, Sums(float(losses @ weights), gradient, curvature), scores, mean)

    def _by_level(self, amounts: Floats) -> Floats:
        count, levels = self.layout.width - self.layout.dense_width, self.levels
        return np.array([sum(np.bincount(at, own, count) for at in levels) for own in amounts])

    def curvatures(self, point: Point) -> Floats:
        """(outputs, sampled rows), each times its row's weight."""
        return curvature_of(self.family, point.mean, self.sample.block.y) * self.weights

    def hessian(self, point: Point) -> Hessian:
        weights = self.curvatures(point)
        grams = [weighted_gram(self.terms, own) for own in weights]
        return Hessian(grams, point.sums.curvature, weights, float(np.finfo(self.terms.dtype).eps))

    def total(self, point: Point, function: Callable[[Block, Floats], Any]) -> Any:
        """Add up `function` of each block of all the rows, and its scores."""
        if self.passes is None:
            return function(self.sample.block, point.scores)
        return self.passes.reduce(self.layout, point.coef, function)

    def minimise(
        self, start: Point, penalties: Floats, covariance: Covariance, tolerance: float, steps: int
    ) -> Point:
        """Add Σ penalty · coef² / 2, and stop within `tolerance` of the least objective."""
        step = _PreconditionedStep(self, start, penalties, covariance, tolerance)
        driver.minimise(step, start.coef.reshape(1, -1), steps)
        return step.best


def objective_of(problem: Problem, sample: Sample, layout: Layout) -> Objective:
    passes = None
    if len(sample.numbers) < problem.rows.count:
        from snugfit.solvers.shapes.passes import Passes  # Only many rows wait for Numba.

        passes = Passes(problem.rows)
    return Objective(
        problem.family, sample, layout, sample.terms(layout.dense, after=sample.constant), passes
    )


class _PreconditionedStep(driver.Step):
    """L-BFGS on an approximate inverse Hessian. If that is exact, this is Newton's step."""

    def __init__(
        self,
        objective: Objective,
        start: Point,
        penalties: Floats,
        covariance: Covariance,
        tolerance: float,
    ) -> None:
        self.objective, self.penalties, self.covariance = objective, penalties, covariance
        self.tolerance, self.lbfgs = tolerance, Lbfgs()
        self.best = self.latest = start
        self.proposal: driver.Proposal | None = None

    def evaluate(self, problems: Ints, coef: Floats) -> driver.Point:
        shaped = coef.reshape(self.best.coef.shape)
        if self.proposal is not None:
            self.latest = self.objective.at(shaped)
        loss, gradient, _ = self.latest.sums
        shrinkage = self.penalties * shaped
        objective = np.array([loss + np.vdot(shrinkage, shaped) / 2])
        flat = (gradient + shrinkage).reshape(1, -1)
        return driver.Point(problems, coef, np.array([loss]), objective, flat)

    def suboptimality(self, here: driver.Point) -> Floats:
        shape = self.best.coef.shape
        direction = self.lbfgs.direction(
            here.gradient, lambda flat: self.covariance.times(flat.reshape(shape)).reshape(1, -1)
        )
        self.proposal = driver.Proposal(direction, -np.vecdot(here.gradient, direction))
        # A gain within the rounding of the terms could never be confirmed.
        weight = self.objective.sample.weights.sum()
        ordinary = weight * self.objective.family.ordinary_error(here.objective[0] / weight)
        rounding = 8 * np.finfo(self.objective.terms.dtype).eps * ordinary
        # A split starts from the fit on every row, which has seen its test rows. So it must take at
        # least one step.
        tolerance = self.tolerance if self.lbfgs.pairs or self.objective.split == WHOLE else 0.0
        return self.proposal.decrease / 2 / (tolerance + rounding + 1e-300)

    def propose(self, here: driver.Point) -> driver.Proposal | None:
        return self.proposal

    def update(self, before: driver.Point, after: driver.Point, accepted: Any) -> None:
        self.lbfgs.remember(before, after)
        self.best = self.latest
