"""Newton's method for one ridge-penalised fit, with each step found by conjugate gradients.

It needs only products with the Hessian, so nothing is ever squared or factorised. That is far
quicker on many columns, unless they are ill-conditioned, and then it gives up.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from snugfit.rows.threads import check_interrupt
from snugfit.spec.arrays import EPSILON, Floats

# The objective ends within this share of its minimum.
TOLERANCE = 1e-14
MAX_STEPS = 50
# A step is solved until this share of its squared residual is left, or less as the end nears.
LOOSEST, TIGHTEST = 0.1, 1e-6


class Local(NamedTuple):
    """A loss at some point. `times` multiplies by its Hessian, whose diagonal is near `typical`."""

    loss: float
    gradient: Floats
    times: Callable[[Floats], Floats]
    typical: float


def _step(
    here: Local, ridge: Floats, gradient: Floats, left: float, most: int
) -> tuple[Floats, int]:
    """Newton's step, solved until this share is `left`, and the products used, up to `most`."""
    scale = 1 / (here.typical + ridge)
    step, residual = np.zeros_like(gradient), -gradient
    direction = scale * residual
    size = np.vdot(residual, direction)
    goal = left * size
    for used in range(1, most):
        pushed = here.times(direction) + ridge * direction
        length = size / np.vdot(direction, pushed)
        step += length * direction
        residual -= length * pushed
        scaled = scale * residual
        size, before = np.vdot(residual, scaled), size
        if size <= goal:
            return step, used
        direction = scaled + size / before * direction
    return step, most


def minimise(
    evaluate: Callable[[Floats], Local], start: Floats, ridge: Floats, products: int
) -> tuple[Floats, float] | None:
    """The minimum of loss + Σ ridge·coef² / 2 and the loss there, or None if that would take more
    than so many Hessian `products`. Only the intercept may be free.
    """

    def at(coef: Floats) -> tuple[Local, float]:
        local = evaluate(coef)
        return local, local.loss + float(np.vdot(coef, ridge * coef)) / 2

    coef, (here, objective) = start, at(start)
    for _ in range(MAX_STEPS):
        check_interrupt()
        gradient = here.gradient + ridge * coef
        # No direction curves less than its penalty does, which bounds what is left to gain.
        gain = float(np.sum(gradient**2 / np.where(ridge > 0, ridge, here.typical)) / objective)
        if gain <= TOLERANCE:
            return coef, here.loss
        left = min(max(gain**0.5, TIGHTEST, 0.1 * TOLERANCE / gain), LOOSEST)
        # Several steps remain, so none may take more than half of the products that are left.
        step, used = _step(here, ridge, gradient, left, products // 2)
        if used == products // 2 or not np.isfinite(step).all():
            return None
        products -= used
        while not (tried := at(coef + step))[1] <= objective * (1 + 64 * EPSILON):
            step /= 4
        coef, (here, objective) = coef + step, tried
    return None
