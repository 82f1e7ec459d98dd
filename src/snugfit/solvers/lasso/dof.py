"""The effective degrees of freedom of an elastic-net fit.

For the lasso they are the number of non-zero coefficients. A squared penalty L on those
coefficients, whose Hessian is H, lowers them to the trace of (H + L)⁻¹H.
"""

import numpy as np

from snugfit.rows.source import SAMPLE_ROWS, Block, linear_predictor, sample_numbers
from snugfit.solvers.lasso.by_columns import by_columns
from snugfit.solvers.lasso.columns import Curvature, columns_of
from snugfit.solvers.lasso.tracing import Route
from snugfit.solvers.lasso.working_set import MAX_HESSIAN_TERMS
from snugfit.spec.arrays import Floats, Matrix
from snugfit.spec.caching import cached_property


def _crowded(pulls: Floats, capacity: int) -> Floats:
    """The degrees of freedom of unrelated columns, each under this pull, (fits, coefficients).

    Each column works with only the share of the rows that the others leave, so the answer solves
    dof = Σ 1 / (1 + pull / (1 − dof / capacity)).
    """
    low, high = np.zeros(len(pulls)), np.ones(len(pulls))
    for _ in range(16):
        left = (low + high) / 2
        over = (left[:, None] / (left[:, None] + pulls)).sum(axis=1) > (1 - left) * capacity
        low, high = np.where(over, low, left), np.where(over, left, high)
    return (high[:, None] / (high[:, None] + pulls)).sum(axis=1)


class Freedom:
    """Forms H only where a rule chooses by the answer. Otherwise its diagonal stands for it."""

    def __init__(self, route: Route) -> None:
        self.route = route

    def of(self, coefs: Floats, ridges: Floats) -> Floats:
        """`coefs` and the diagonals of L are both (fits, coefficients)."""
        problem, test = self.route.problem, self.route.test
        curvatures = self.route.curvature * test.weight * test.norms**2
        dof = np.count_nonzero(coefs, axis=1).astype(float)
        if ridges.any():
            capacity = problem.rows.count * problem.family.outputs
            dof = _crowded(np.where(coefs != 0, ridges / curvatures, np.inf), capacity)
        # The classes' intercepts matter only up to a shared shift.
        dof -= problem.family.outputs > 1 and self.route.design.intercept == "free"
        if problem.rule in ("aic", "bic"):
            feasible = np.count_nonzero(coefs, axis=1) <= MAX_HESSIAN_TERMS
            for fit in np.flatnonzero(feasible & (ridges * coefs).any(axis=1)):
                dof[fit] = self._exact(coefs[fit], ridges[fit])
        return np.minimum(dof, problem.rows.count * problem.family.outputs)

    @cached_property
    def _sample(self) -> tuple[Block, Matrix]:
        rows = self.route.problem.rows
        block = rows.pick(sample_numbers(rows.count, SAMPLE_ROWS))
        return block, by_columns(self.route.design, block.X, block.counts / block.counts.sum())[0]

    def _exact(self, coef: Floats, ridge: Floats) -> float:
        route, (block, terms) = self.route, self._sample
        loss, active = route.problem.family, np.flatnonzero(coef)
        products = route.design.basis.combine(block.X, coef.reshape(loss.outputs, -1))
        means = loss.mean(linear_predictor(products, block.offset))
        weights = block.counts * (route.test.weight / block.counts.sum())
        hessian = Curvature(loss, means, block.y, weights).hessian(
            columns_of(terms, active, loss.outputs)
        )
        penalised = hessian + np.diag(ridge[active] + 1e-12 * hessian.diagonal())
        return float(np.trace(np.linalg.solve(penalised, hessian)))
