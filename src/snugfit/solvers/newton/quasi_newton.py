"""The Newton step for a smooth loss with a diagonal ridge, with Hessians shared and reused.

Fits come in groups, shape (groups, members, unknowns). A group shares one inverse Hessian, its
first member's, which is recomputed only when progress slows. In between, L-BFGS corrects it for
each member.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from snugfit.solvers.newton import driver
from snugfit.solvers.newton.driver import Point, Proposal, Step
from snugfit.solvers.newton.hessians import apply_inverse, invert
from snugfit.spec.arrays import Bools, Floats, Ints

MAX_STEPS = 500
# How many of the latest steps L-BFGS remembers.
MEMORY = 8
# With no more unknowns than this, a Hessian costs little more than a gradient.
ALWAYS_RENEW = 24
# A Hessian's diagonal is recomputed after this many steps, and its blocks for each class after
# this many. L-BFGS keeps what it has learned.
DIAGONAL_PATIENCE, BLOCK_PATIENCE = 4, 20


class Evaluation(NamedTuple):
    """The loss and its derivatives, without the penalty.

    hessian : (groups that asked for one, unknowns, unknowns), or only their diagonals or blocks.
    """

    loss: Floats
    gradient: Floats
    hessian: Floats


# Takes the groups' indices, their coefficients, and which of them need a Hessian.
Evaluate = Callable[[Ints, Floats, Bools], Evaluation]


class Goal(NamedTuple):
    """When to stop: at a squared Newton decrement below `relative` · objective + `absolute`.

    A fit that takes more than `steps` has not converged.
    """

    relative: float
    absolute: float
    steps: int = MAX_STEPS


class Solution(NamedTuple):
    """The fits that `minimise` returns.

    coef : (groups, members, unknowns).
    loss, converged : (groups, members). The loss is without its penalty.
    inverse : each group's latest inverse Hessian, penalty included.
    """

    coef: Floats
    loss: Floats
    converged: Bools
    inverse: Floats


class Lbfgs:
    """The L-BFGS correction to an approximate inverse Hessian, for a batch of fits."""

    def __init__(self) -> None:
        # Each is (step, change in gradient, 1 / their product). A 0 in the last voids the pair.
        self.pairs: list[tuple[Floats, Floats, Floats]] = []

    def direction(self, gradient: Floats, precondition: Callable[[Floats], Floats]) -> Floats:
        """Run the two-loop recursion. `precondition` multiplies by the approximate inverse."""
        vector, shares = -gradient, []
        for step, change, scale in reversed(self.pairs):
            shares.append(scale * np.vecdot(step, vector))
            vector -= shares[-1][..., None] * change
        vector = precondition(vector)
        for (step, change, scale), share in zip(self.pairs, reversed(shares), strict=True):
            vector += (share - scale * np.vecdot(change, vector))[..., None] * step
        return vector

    def remember(self, before: Point, after: Point) -> None:
        step, change = after.coef - before.coef, after.gradient - before.gradient
        curvature = np.vecdot(step, change)
        scale = 1 / np.where(curvature > 1e-200, curvature, np.inf)
        self.pairs = [*self.pairs[1 - MEMORY :], (step, change, scale)]

    def forget(self, which: Bools) -> None:
        for *_, scale in self.pairs:
            scale[which] = 0

    def keep(self, which: Bools) -> None:
        self.pairs = [(s[which], change[which], scale[which]) for s, change, scale in self.pairs]


class QuasiNewtonStep(Step):
    """The quasi-Newton step. Its arrays, but for `final_inverse`, hold only unfinished groups."""

    def __init__(
        self, loss: Evaluate, ridge: Floats, goal: Goal, inverse: Floats | None, count: int
    ) -> None:
        self.loss, self.ridge, self.goal, self.lbfgs = loss, ridge, goal, Lbfgs()
        self.inverse = np.empty(0) if inverse is None else inverse
        self.final_inverse: Floats = np.empty(0)
        # Which groups want a Hessian at the next point, and the Hessians at the last one.
        self.renew: Bools = np.full(count, inverse is None)
        self.hessians: Floats = np.empty(0)
        # How many steps each group has taken on its present Hessian.
        self.age: Ints = np.zeros(count, dtype=np.intp)
        self.proposal = Proposal(np.empty(0), np.full((count, 1), np.inf))
        self.previous_decrease: Floats = self.proposal.decrease

    def evaluate(self, problems: Ints, coef: Floats) -> Point:
        loss, gradient, self.hessians = self.loss(problems, coef, self.renew)
        shrinkage = self.ridge * coef
        objective = loss + np.vecdot(shrinkage, coef) / 2
        return Point(problems, coef, loss, objective, gradient + shrinkage)

    def suboptimality(self, here: Point) -> Floats:
        if not len(self.inverse):
            self.inverse = invert(self.hessians, self.ridge[:, 0])
        direction = self.lbfgs.direction(here.gradient, lambda v: apply_inverse(self.inverse, v))
        decrease = -np.vecdot(here.gradient, direction)
        self.previous_decrease, self.proposal = (
            self.proposal.decrease,
            Proposal(direction, decrease),
        )
        return decrease / (self.goal.relative * np.abs(here.objective) + self.goal.absolute)

    def propose(self, here: Point) -> Proposal:
        _, members, unknowns = here.coef.shape
        if self.inverse.ndim == 2:
            self.renew = self.age >= DIAGONAL_PATIENCE
        elif self.inverse.ndim == 4:
            self.renew = self.age >= BLOCK_PATIENCE
        elif members == 1 and unknowns <= ALWAYS_RENEW:
            self.renew = np.full(len(self.age), True)
        else:
            # The more that a Hessian costs, the longer a slow group waits for a new one.
            patience = min(unknowns // 40, 10) if members == 1 else 20
            slow = (self.proposal.decrease > 0.1 * self.previous_decrease).any(axis=1)
            self.renew = slow & (self.age >= patience)
        return self.proposal

    def update(self, before: Point, after: Point, accepted: Bools) -> None:
        renewed, full = self.renew & accepted[:, 0], self.inverse.ndim == 3
        self.age = np.where(renewed, 0, self.age + 1)
        if full and renewed.all():
            self.inverse, self.lbfgs = invert(self.hessians, self.ridge[:, 0]), Lbfgs()
            return
        self.lbfgs.remember(before, after)
        if renewed.any():
            self.lbfgs.forget(renewed & full)
            self.inverse = self.inverse.copy()
            hessians = self.hessians[renewed[self.renew]]
            self.inverse[renewed] = invert(hessians, self.ridge[renewed, 0])

    def retire(self, here: Point, done: Bools, converged: Bools) -> Point:
        """Remove finished groups. A converged fit first takes its last, tiny step unchecked."""
        direction, decrease = self.proposal
        coef = np.where(converged[..., None], here.coef + direction, here.coef)
        objective = np.where(converged, here.objective - decrease / 2, here.objective)
        loss = objective - np.vecdot(self.ridge * coef, coef) / 2
        final = Point(here.problems, coef, loss, objective, here.gradient)
        if not len(self.final_inverse):
            # Later groups will write here, which must not change the caller's inverses.
            self.final_inverse = self.inverse if done.all() else self.inverse.copy()
        else:
            self.final_inverse[here.problems[done]] = self.inverse[done]
        if done.all():
            return final
        kept = ~done
        self.ridge, self.inverse = self.ridge[kept], self.inverse[kept]
        self.age, self.previous_decrease = self.age[kept], self.previous_decrease[kept]
        self.proposal = Proposal(direction[kept], decrease[kept])
        self.lbfgs.keep(kept)
        return final.take(done)


def minimise(
    evaluate: Evaluate, start: Floats, ridge: Floats, goal: Goal, inverse: Floats | None = None
) -> Solution:
    """Minimise loss + Σ ridge·coef² / 2, starting on these inverse Hessians if they are given.

    ridge : shaped as `start`, or with one member for each group.
    """
    step = QuasiNewtonStep(evaluate, ridge, goal, inverse, len(start))
    found = driver.minimise(step, start, goal.steps)
    return Solution(found.coef, found.loss, found.converged, step.final_inverse)
