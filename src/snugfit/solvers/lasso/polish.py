"""Refine a likelihood's lasso fit where the penalty is too small for the optimality test to see.

On nearly collinear terms, such as high raw powers, the gradient can be tiny far from the minimum,
and forming a Hessian squares the condition number. Proximal Newton steps on a QR factorisation of
the weighted rows keep twice the digits.
"""

from functools import partial

import numpy as np

from snugfit.families.family import Family
from snugfit.rows.source import Block, block_rows
from snugfit.solvers.glm.likelihood import Likelihood
from snugfit.solvers.lasso.columns import MIN_CURVATURE
from snugfit.solvers.lasso.path_solver import FINAL, MAX_QR_WIDTH, PathSolver, Segment
from snugfit.solvers.newton import driver
from snugfit.solvers.newton.driver import Point, Proposal, Step
from snugfit.solvers.summaries import triangular
from snugfit.spec.arrays import Bools, Floats, Ints
from snugfit.spec.penalties.weighted import WeightedPenalty
from snugfit.validation.splits import WHOLE

MAX_STEPS = 40
# The fit is finished when a step would gain less than this share of the null model's loss.
NO_GAIN = 1e-9


def polished(solver: PathSolver, penalty: WeightedPenalty, fit: Segment) -> Segment:
    """Refine the fit on every row, if the optimality test was too coarse to vouch for it.

    A fit that needs this but is too wide for a QR is marked as not converged.
    """
    penalty = penalty.times(fit.lams[0])
    powers = solver.design.degree > 1
    unresolved = solver.unresolved(penalty.l1, FINAL)
    if solver.tolerance.squared or not np.any(unresolved & (powers | (penalty.l1 > 0))):
        return fit
    if len(unresolved) > MAX_QR_WIDTH or not penalty.separable:
        doubtful = powers and np.any(unresolved & (penalty.l1 > 0))
        return fit._replace(converged=fit.converged & (not doubtful))
    coef, loss, converged = _minimise(solver, penalty, fit.coefs[0])
    return fit._replace(
        coefs=coef[None], losses=np.array([loss]), converged=np.array([[converged]])
    )


def _minimise(
    solver: PathSolver, penalty: WeightedPenalty, coef: Floats
) -> tuple[Floats, float, bool]:
    """Return the coefficients, their loss, and whether they are at the minimum."""
    rows, family = solver.problem.term_rows(solver.design), solver.problem.family
    # The loss ignores a free term's sum over several classes, so equations hold it at zero.
    width, norms = solver.design.width, solver.tolerance.norms
    live = np.isfinite(norms)
    free = ((penalty.l1 + penalty.l2 == 0) & live)[:width] & (family.outputs > 1)
    constraints = np.tile(np.diag(norms[:width])[free], family.outputs)
    by_class = coef.reshape(-1, width)
    start = (by_class - free * by_class.mean(axis=0)).reshape(1, -1)
    least_gain = NO_GAIN * solver.tolerance.null_loss
    step = QrStep(Likelihood(rows, family), penalty, live, constraints, least_gain)
    found = driver.minimise(step, start, MAX_STEPS)
    return found.coef[0], float(found.loss[0]), bool(found.converged[0]) and step.solved


class QrStep(Step):
    """The proximal Newton step for one fit, from a QR factor of the weighted rows.

    live : which coefficients may be non-zero.
    constraints : (equations, coefficients), each a combination to hold at zero.
    least_gain : the fit has converged when a step would lower the objective by less.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        penalty: WeightedPenalty,
        live: Bools,
        constraints: Floats,
        least_gain: float,
    ) -> None:
        self.likelihood, self.penalty, self.live = likelihood, penalty, live
        self.constraints, self.least_gain = np.pad(constraints, [(0, 0), (0, 1)]), least_gain
        # The latest model's minimum, what it gains, and whether it was found exactly.
        self.target: Floats = np.empty(0)
        self.gain, self.solved = np.inf, False

    def evaluate(self, problems: Ints, coef: Floats) -> Point:
        by_class = coef.reshape(1, self.likelihood.family.outputs, -1)
        loss, gradient, _ = self.likelihood.evaluate(by_class, np.array([WHOLE]), problems[:0])
        objective = loss + self.penalty.values(coef)
        return Point(problems, coef, loss, objective, gradient.reshape(coef.shape))

    def suboptimality(self, here: Point) -> Floats:
        from snugfit.solvers.lasso.active_set_qr import FactoredSet

        coef, family = here.coef[0], self.likelihood.family
        factor = self.likelihood.rows.reduce(
            partial(_model, family, coef),
            block_rows(len(coef) * family.outputs),
            lambda *both: triangular(both),
        )
        factor = np.vstack([factor, self.constraints])
        self.target, self.solved = FactoredSet(factor, self.live).solve(coef, self.penalty)
        before, after = (
            np.sum((factor @ np.append(at, -1)) ** 2) / 2 + self.penalty.values(at)
            for at in (coef, self.target)
        )
        self.gain = before - after
        return np.array([self.gain / self.least_gain])

    def propose(self, here: Point) -> Proposal:
        return Proposal(self.target - here.coef, np.array([self.gain]))

    def retire(self, here: Point, done: Bools, converged: Bools) -> Point:
        """The last step is already known, so it is taken if it helps."""
        last = self.evaluate(here.problems, self.target[None])
        return last if last.objective[0] < here.objective[0] else here


def _model(family: Family, coef: Floats, block: Block) -> Floats:
    """A factor of the least-squares problem that matches the loss to second order at `coef`.

    With several classes, a row's curvature is the sum over them of p (e - means)(e - means)',
    where e is the class's target. So it gives an equation for each class.
    """
    means = family.mean(block.scores(coef.reshape(family.outputs, -1)))
    if family.outputs == 1:
        roots = np.sqrt(family.curvature(means, block.y)[0] + MIN_CURVATURE**2)
        system = roots[:, None] * block.X
        wanted = system @ coef - family.gradient(means, block.y)[0] / roots
        return triangular([np.sqrt(block.counts)[:, None] * np.column_stack([system, wanted])])
    classes = np.arange(family.outputs, dtype=float)
    roots = np.sqrt(means + MIN_CURVATURE**2)
    # (classes, rows, outputs), then a row of the system for each class and row.
    directions = roots[..., None] * (family.targets(classes).T[:, None] - means.T)
    system = (directions[..., None] * block.X[:, None]).reshape(-1, len(coef))
    wanted = system @ coef + ((classes[:, None] == block.y) / roots).ravel()
    weights = np.tile(np.sqrt(block.counts), len(classes))
    return triangular([weights[:, None] * np.column_stack([system, wanted])])
