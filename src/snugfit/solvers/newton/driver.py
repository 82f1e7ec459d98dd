"""The loop that every Newton-type solver runs: test, propose a step, shorten it, move.

A `Step` says what is minimised and how a direction is found. `minimise` does the rest, for a
batch of problems at once, so that one pass over the rows can serve them all. Coefficients have
shape (problems, ..., unknowns). Fits along the middle axes, if there are any, each have their
own step length, but leave the batch together.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from snugfit.rows.threads import check_interrupt
from snugfit.spec.arrays import Bools, Floats, Ints

# Armijo's rule: a step must achieve this share of the decrease that its slope predicts.
SUFFICIENT_DECREASE = 1e-4
# An objective may rise by this share through rounding alone.
ROUNDING = 1e-12
# A rejected step is divided by this factor, and an accepted one lets the next grow by it.
BACKTRACK = 4.0
# A fit has stalled once its steps are cut below this share of their full length.
MIN_LENGTH = 1e-20


class Point(NamedTuple):
    """The current coefficients of some problems, with their objectives and gradients.

    problems : their positions in the original batch.
    coef : (problems, ..., unknowns).
    loss, objective : (problems, ...), without and with the penalty.
    gradient : of the objective or, if the penalty has none, of the loss. Shaped as `coef`.
    """

    problems: Ints
    coef: Floats
    loss: Floats
    objective: Floats
    gradient: Floats

    def take(self, which: Bools) -> "Point":
        return Point._make(field[which] for field in self)

    def moved_to(self, other: "Point", which: Bools) -> "Point":
        """Return this point with the fits in `which` replaced by those of `other`."""
        return Point(
            self.problems,
            np.where(which[..., None], other.coef, self.coef),
            np.where(which, other.loss, self.loss),
            np.where(which, other.objective, self.objective),
            np.where(which[..., None], other.gradient, self.gradient),
        )


class Proposal(NamedTuple):
    """A full step, and the decrease in the objective that is predicted for it to first order.

    For a smooth objective, `decrease` is -gradient·direction: the squared Newton decrement.
    """

    direction: Floats
    decrease: Floats


class Step(ABC):
    """An objective and a way to step towards its minimum. It serves one call of `minimise`."""

    @abstractmethod
    def evaluate(self, problems: Ints, coef: Floats) -> Point:
        """Evaluate these problems at `coef`, which is the start or a trial step."""

    @abstractmethod
    def suboptimality(self, here: Point) -> Floats:
        """Return each fit's distance from its minimum, in units of the tolerance."""

    @abstractmethod
    def propose(self, here: Point) -> Proposal | None:
        """Return the next step, or None to give up. It is called after `suboptimality`."""

    def update(self, before: Point, after: Point, accepted: Bools) -> None:  # noqa: B027
        """Update the step's own state after a move, which only the `accepted` fits made."""

    def retire(self, here: Point, done: Bools, converged: Bools) -> Point:
        """Return the final point of the problems that are `done`, which leave the batch."""
        return here if done.all() else here.take(done)


class Solution(NamedTuple):
    """The final `Point` of every problem, and whether each fit met its tolerance."""

    coef: Floats
    loss: Floats
    gradient: Floats
    converged: Bools


def minimise(step: Step, start: Floats, max_steps: int) -> Solution:
    """Minimise each problem from `start`.

    A fit is returned at its best point, and marked as not converged, if it runs out of steps,
    if no step lowers its objective, if its numbers turn to NaN, or if `step` gives up.
    """
    here = step.evaluate(np.arange(len(start)), start)
    lengths: Floats = np.ones(here.objective.shape)
    finished: list[tuple[Point, Bools]] = []
    for steps_left in range(max_steps, -1, -1):
        check_interrupt()
        distance = step.suboptimality(here)
        # Neither comparison holds for NaN, so such a fit ends here without having converged.
        converged, active = distance <= 1, distance > 1
        active &= lengths >= MIN_LENGTH
        if not (steps_left and _all(active)):
            done = np.logical_or(~active.reshape(len(active), -1).any(axis=1), steps_left == 0)
            if done.any():
                finished.append((step.retire(here, done, converged), converged[done]))
                if _all(done):
                    break
                here, lengths, converged = here.take(~done), lengths[~done], converged[~done]
        proposal = step.propose(here)
        if proposal is None:
            finished.append((here, converged))
            break
        here, lengths = _line_search(step, here, proposal, lengths)
    return _in_order(finished)


def _line_search(
    step: Step, here: Point, proposal: Proposal, lengths: Floats
) -> tuple[Point, Floats]:
    """Backtrack until some fit can move, and return the new point and the next step lengths.

    The fits that cannot move yet stay put, and try a shorter step along with the others' next.
    """
    ceiling = here.objective + ROUNDING * np.abs(here.objective)
    while True:
        trial = step.evaluate(here.problems, here.coef + lengths[..., None] * proposal.direction)
        accepted = trial.objective <= ceiling - SUFFICIENT_DECREASE * lengths * proposal.decrease
        if _all(accepted):
            step.update(here, trial, accepted)
            return trial, np.minimum(BACKTRACK * lengths, 1)
        lengths = np.where(accepted, np.minimum(BACKTRACK * lengths, 1), lengths / BACKTRACK)
        if accepted.any():
            moved = here.moved_to(trial, accepted)
            step.update(here, moved, accepted)
            return moved, lengths
        if lengths.max() < MIN_LENGTH:
            return here, lengths
        check_interrupt()


def _all(flags: Bools) -> bool:
    """`flags.all()`, in a quarter of the time on the few flags of a small fit."""
    return bool(np.count_nonzero(flags) == flags.size)


def _in_order(finished: list[tuple[Point, Bools]]) -> Solution:
    """Join the problems, which finished at different times, in their original order."""
    parts = [Solution(at.coef, at.loss, at.gradient, converged) for at, converged in finished]
    if len(parts) == 1:
        return parts[0]
    order = np.concatenate([at.problems for at, _ in finished]).argsort()
    return Solution._make(np.concatenate(field)[order] for field in zip(*parts, strict=True))
