"""The truncated Newton step for one ridge-penalised fit, found by conjugate gradients.

It needs only products with the Hessian, so nothing is ever squared or factorised. That is far
quicker on many columns, unless they are ill-conditioned, and then it gives up.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from snugfit.solvers.newton import driver
from snugfit.solvers.newton.driver import Point, Proposal, Solution, Step
from snugfit.spec.arrays import Floats, Ints

# The objective ends within this share of its minimum.
TOLERANCE = 1e-14
MAX_STEPS = 50
# A step is solved until this share of its squared residual is left, or less as the end nears.
LOOSEST, TIGHTEST = 0.1, 1e-6


class Quadratic(NamedTuple):
    """A loss to second order at one point.

    hessian_product : multiplies a vector by the Hessian.
    diagonal : a typical value on the Hessian's diagonal, for preconditioning.
    """

    loss: float
    gradient: Floats
    hessian_product: Callable[[Floats], Floats]
    diagonal: float


class TruncatedStep(Step):
    """The truncated Newton step. All steps together may use so many Hessian `products`."""

    # The loss at the last point evaluated, which is where each step starts.
    model: Quadratic

    def __init__(self, loss: Callable[[Floats], Quadratic], ridge: Floats, products: int) -> None:
        self.loss, self.ridge, self.products = loss, ridge, products

    def evaluate(self, problems: Ints, coef: Floats) -> Point:
        self.model, shrinkage = self.loss(coef[0]), self.ridge * coef
        loss = np.array([self.model.loss])
        objective = loss + np.vecdot(shrinkage, coef) / 2
        return Point(problems, coef, loss, objective, self.model.gradient + shrinkage)

    def suboptimality(self, here: Point) -> Floats:
        # No direction curves less than its penalty does, which bounds what is left to gain.
        curvature = np.where(self.ridge > 0, self.ridge, self.model.diagonal)
        return np.sum(here.gradient**2 / curvature, axis=1) / (TOLERANCE * np.abs(here.objective))

    def propose(self, here: Point) -> Proposal | None:
        from scipy.sparse.linalg import LinearOperator, cg

        distance = float(self.suboptimality(here)[0])
        residual = min(max((distance * TOLERANCE) ** 0.5, TIGHTEST, 0.1 / distance), LOOSEST)
        # Scaling both sides preconditions the system, and SciPy's test of the residual with it.
        scale = (self.model.diagonal + self.ridge) ** -0.5

        def product(vector: Floats) -> Floats:
            self.products -= 1
            vector = scale * vector
            return scale * (self.model.hessian_product(vector) + self.ridge * vector)

        system = LinearOperator((len(scale), len(scale)), product, dtype=float)
        # Several steps remain, so none may take more than half of the products that are left.
        most = max(self.products // 2, 1)
        scaled, unfinished = cg(system, -scale * here.gradient[0], rtol=residual**0.5, maxiter=most)
        if unfinished or not np.isfinite(scaled).all():
            return None
        direction = scale * scaled[None]
        return Proposal(direction, -np.vecdot(here.gradient, direction))


def minimise(
    loss: Callable[[Floats], Quadratic], start: Floats, ridge: Floats, products: int
) -> Solution | None:
    """Minimise loss + Σ ridge·coef² / 2, where only intercepts may have no ridge.

    Returns None if that would take more than so many Hessian `products`.
    """
    found = driver.minimise(TruncatedStep(loss, ridge, products), start[None], MAX_STEPS)
    return found if found.converged[0] else None
