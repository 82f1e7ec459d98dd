"""Batch gradient descent on the regularised cost J, as the textbooks write it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from snugfit.rows.threads import check_interrupt
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import SnugfitError
from snugfit.spec.spelling import setting_as

# Without a given number of steps, stop when the gradient has shrunk by this, or give up.
CONVERGED = 1e-9
MOST_STEPS = 100_000
# Each snapshot is this much later than the last, since the early steps change the most.
SNAPSHOT_RATIO = 1.08
# A descent that is allowed to diverge stops once its cost is this many times the first.
DIVERGED = 1e3

# From coefficients (fits, outputs, width) to each fit's mean loss and its gradient.
MeanLoss = Callable[[Floats], tuple[Floats, Floats]]


class Schedule(NamedTuple):
    """How gradient descent steps.

    rate, safe_rate : each fit's learning rate, and one that cannot raise its cost.
    steps : how many to take. With None, the iteration runs until it converges.
    may_diverge : whether a rising cost is allowed, as it is for a picture, or is an error.
    """

    rate: Floats
    safe_rate: Floats
    steps: int | None
    may_diverge: bool = False


class Descent(NamedTuple):
    """The result of gradient descent.

    coef : (fits, outputs, width), after the last step.
    history : the first fit's cost before the first step and after each.
    penalties : the part of each of those costs that is the penalty. The rest is the loss.
    snapshots : the first fit's coefficients after some of the steps, 0 and the last among them.
    """

    coef: Floats
    history: Floats
    penalties: Floats
    snapshots: dict[int, Floats]


def descend(mean_loss: MeanLoss, ridge: Floats, schedule: Schedule) -> Descent:
    """Minimise from zeros. `ridge`, (fits, outputs, width), is each coefficient's lam/m."""
    rate, coef = schedule.rate[:, None, None], np.zeros_like(ridge)
    history: list[float] = []
    penalties: list[float] = []
    snapshots: dict[int, Floats] = {}
    for step in range((schedule.steps or MOST_STEPS) + 1):
        loss, gradient = mean_loss(coef)
        penalty = (ridge * coef**2).sum(axis=(1, 2)) / 2
        cost = loss + penalty
        slope = np.abs(gradient + ridge * coef).max(axis=(1, 2))
        if step == 0:
            before, first_cost, first_slope = cost, cost, slope
        if not (schedule.may_diverge or (cost <= before + 1e-12 * first_cost).all()):
            raise SnugfitError(
                f"The cost J rose at step {step:,} of gradient descent, so the rate "
                f"{schedule.rate.max():g} is too large. A rate of "
                f"{0.99 * schedule.safe_rate.min():.3g} is safe, and "
                f"{setting_as('rate', 'auto')} finds it."
            )
        history.append(cost[0])
        penalties.append(penalty[0])
        before = cost
        if step >= SNAPSHOT_RATIO * next(reversed(snapshots), 0):
            snapshots[step] = coef[0]
            check_interrupt()
        converged = schedule.steps is None and (slope <= CONVERGED * first_slope).all()
        diverged = schedule.may_diverge and not cost[0] <= DIVERGED * first_cost[0]
        if converged or diverged or step == (schedule.steps or MOST_STEPS):
            snapshots[step] = coef[0]
            break
        coef = coef * (1 - rate * ridge) - rate * gradient
    return Descent(coef, np.array(history), np.array(penalties), snapshots)
