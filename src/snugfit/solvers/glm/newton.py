"""Newton's method for a smooth loss with a diagonal ridge, on many problems at once.

Problems come in groups, shape (groups, members, ...), and every evaluation steps them all, so
that a pass over the rows is a matrix product. A group shares one inverse Hessian, its first
member's, which is renewed only when progress slows. Between renewals, L-BFGS corrects it for
each member. A step that does not lower the objective is shortened, so nothing diverges.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from snugfit.rows.threads import MIN_LENT_WIDTH, check_interrupt, in_order, lent_blas
from snugfit.solvers.cholesky import inverse_root
from snugfit.spec.arrays import EPSILON, Bools, Floats, Ints

MAX_STEPS = 500
MEMORY = 8
# With no more unknowns than this, a Hessian costs little more than a gradient.
ALWAYS_RENEW = 24
# A diagonal is renewed after this many steps. L-BFGS keeps what it has learned.
DIAGONAL_PATIENCE = 4
# Keeps a Hessian of scale about 1 invertible when the classes are separated.
JITTER = 1e-14


class Evaluation(NamedTuple):
    """The loss alone, without its penalty.

    hessian : (curved groups, unknowns, unknowns), or only the diagonals if those are too large.
    """

    loss: Floats
    gradient: Floats
    hessian: Floats


# Given the groups' indices, their coefficients, and which of them need a Hessian.
Evaluate = Callable[[Ints, Floats, Bools], Evaluation]


class Goal(NamedTuple):
    """Stop when a step promises less than `relative` times the objective, plus `absolute`, or
    after so many `steps`.
    """

    relative: float
    absolute: float
    steps: int = MAX_STEPS


class Solution(NamedTuple):
    """
    coef : (groups, members, unknowns).
    loss, converged : (groups, members). The loss is without its penalty.
    inverse : each group's latest inverse Hessian, penalty included.
    """

    coef: Floats
    loss: Floats
    converged: Bools
    inverse: Floats


def _invert_one(matrix: Floats) -> Floats:
    scale = matrix.diagonal() ** -0.5
    scaled = matrix * scale
    scaled *= scale[:, None]
    with lent_blas(len(matrix) >= MIN_LENT_WIDTH):
        root = inverse_root(scaled)
        if root is None:
            values, vectors = np.linalg.eigh(scaled)
            root = (vectors / np.sqrt(np.maximum(values, JITTER))).T
        root *= scale
        return root.T @ root


def invert(hessians: Floats, ridge: Floats) -> Floats:
    """The inverse of each Hessian plus its diagonal `ridge`, shape (count, unknowns)."""
    if hessians.ndim == 2:
        return 1 / (hessians + ridge + JITTER)
    matrices = hessians.copy()
    np.einsum("gii->gi", matrices)[...] += ridge + JITTER
    if ridge.shape[1] < 48:
        return np.linalg.inv(matrices)
    for at, inverse in enumerate(in_order(_invert_one, list(matrices))):
        matrices[at] = inverse
    return matrices


def apply_inverse(inverse: Floats, vectors: Floats) -> Floats:
    """Multiply vectors (groups, members, unknowns) by their group's inverse."""
    return vectors * inverse[:, None] if inverse.ndim == 2 else vectors @ inverse


class _Search:
    """The groups that have not converged yet."""

    def __init__(self, start: Floats, ridge: Floats, found: Evaluation, inverse: Floats) -> None:
        self.groups = np.arange(len(start))
        self.coef, self.ridge, self.inverse = start, ridge, inverse
        self.objective, self.gradient = self._penalised(start, found)
        self.length: Floats = np.ones(start.shape[:2])
        self.promise: Floats = np.full(start.shape[:2], np.inf)
        self.age = np.zeros(len(start), dtype=int)
        # Recent (step, change in gradient, 1 / their product), the last 0 where void.
        self.memory: list[tuple[Floats, Floats, Floats]] = []

    def _penalised(self, coef: Floats, found: Evaluation) -> tuple[Floats, Floats]:
        pull = self.ridge * coef
        return found.loss + np.vecdot(pull, coef) / 2, found.gradient + pull

    def direction(self) -> Floats:
        vector, shares = -self.gradient, []
        for step, change, scale in reversed(self.memory):
            shares.append(scale * np.vecdot(step, vector))
            vector -= shares[-1][..., None] * change
        vector = apply_inverse(self.inverse, vector)
        for (step, change, scale), share in zip(self.memory, reversed(shares), strict=True):
            vector += (share - scale * np.vecdot(change, vector))[..., None] * step
        return vector

    def keep(self, kept: Bools) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                setattr(self, name, value[kept])
        self.memory = [(s[kept], change[kept], scale[kept]) for s, change, scale in self.memory]

    def _due(self, promise: Floats) -> Bools:
        """Which groups should renew their Hessian. The larger it is, the longer they wait."""
        _, members, unknowns = self.coef.shape
        if self.inverse.ndim == 2:
            return self.age >= DIAGONAL_PATIENCE
        if members == 1 and unknowns <= ALWAYS_RENEW:
            return np.ones(len(promise), dtype=bool)
        patience = min(unknowns // 40, 10) if members == 1 else 20
        return (promise > 0.1 * self.promise).any(axis=1) & (self.age >= patience)

    def step(self, evaluate: Evaluate, direction: Floats, promise: Floats) -> None:
        renew = self._due(promise)
        step = self.length[..., None] * direction
        found = evaluate(self.groups, self.coef + step, renew)
        objective, gradient = self._penalised(self.coef + step, found)
        enough = 1e-4 * self.length * promise - 64 * EPSILON * np.abs(self.objective)
        lower = objective <= self.objective - enough
        self.length = np.where(lower, np.minimum(4 * self.length, 1), self.length / 4)
        if not lower.all():
            step[~lower] = 0
            objective[~lower], gradient[~lower] = self.objective[~lower], self.gradient[~lower]
        renewed = renew & lower[:, 0]
        whole = self.inverse.ndim == 3
        if whole and renewed.all():
            self.inverse, self.memory = invert(found.hessian, self.ridge[:, 0]), []
        else:
            self._remember(step, gradient - self.gradient, renewed & whole)
            if renewed.any():
                self.inverse = self.inverse.copy()
                self.inverse[renewed] = invert(
                    found.hessian[renewed[renew]], self.ridge[renewed, 0]
                )
        self.age = np.where(renewed, 0, self.age + 1)
        self.coef, self.objective, self.gradient = self.coef + step, objective, gradient
        self.promise = promise

    def _remember(self, step: Floats, change: Floats, forget: Bools) -> None:
        curvature = np.vecdot(step, change)
        scale = 1 / np.where(curvature > 1e-200, curvature, np.inf)
        self.memory = [*self.memory[1 - MEMORY :], (step, change, scale)]
        for *_, kept in self.memory:
            kept[forget] = 0


def minimise(
    evaluate: Evaluate, start: Floats, ridge: Floats, goal: Goal, inverse: Floats | None = None
) -> Solution:
    """Minimise loss + Σ ridge·coef² / 2. `ridge` has the shape of `start`, or one member."""
    count = len(start)
    found = evaluate(np.arange(count), start, np.full(count, inverse is None))
    inverse = invert(found.hessian, ridge[:, 0]) if inverse is None else inverse
    search = _Search(start, ridge, found, inverse)
    shape = start.shape[:2]
    result = Solution(start.copy(), np.empty(shape), np.empty(shape, bool), np.empty_like(inverse))
    for steps_left in reversed(range(goal.steps)):
        check_interrupt()
        direction = search.direction()
        promise = -np.vecdot(search.gradient, direction)
        met = promise <= goal.relative * search.objective + goal.absolute
        done = met.all(axis=1) if steps_left else np.ones(len(met), dtype=bool)
        if done.any():
            # The last step is too small to need checking, and its gain is known.
            groups, last = search.groups[done], met[done]
            coef = search.coef[done] + direction[done] * last[..., None]
            objective = search.objective[done] - promise[done] * last / 2
            result.coef[groups], result.converged[groups] = coef, last
            result.loss[groups] = objective - np.vecdot(search.ridge[done] * coef, coef) / 2
            result.inverse[groups] = search.inverse[done]
            if done.all():
                break
            search.keep(~done)
            direction, promise = direction[~done], promise[~done]
        search.step(evaluate, direction, promise)
    return result
