"""The effective degrees of freedom of an elastic-net fit.

For the lasso they are the number of non-zero coefficients. A squared penalty L on those
coefficients, whose Hessian is H, lowers them to the trace of (H + L)⁻¹H.
"""

from typing import NamedTuple

import numpy as np

from snugfit.rows.source import SAMPLE_ROWS, Block, linear_predictor, sample_numbers
from snugfit.solvers.lasso.by_columns import by_columns
from snugfit.solvers.lasso.columns import Curvature, columns_of
from snugfit.solvers.lasso.path_solver import PathSolver
from snugfit.solvers.lasso.working_set import MAX_HESSIAN_TERMS
from snugfit.spec.arrays import Bools, Floats, Ints, Matrix


def _approximate(pulls: Floats, capacity: int) -> Floats:
    """Estimate the degrees of freedom as if the columns were uncorrelated.

    `pulls`, (fits, coefficients), is the squared penalty over the curvature. Each column has only
    the share of the rows that the others leave, so the answer solves dof = Σ 1 / (1 + pull / (1 −
    dof / capacity)).
    """
    low, high = np.zeros(len(pulls)), np.ones(len(pulls))
    for _ in range(16):
        left = (low + high) / 2
        over = (left[:, None] / (left[:, None] + pulls)).sum(axis=1) > (1 - left) * capacity
        low, high = np.where(over, low, left), np.where(over, left, high)
    return (high[:, None] / (high[:, None] + pulls)).sum(axis=1)


def exact_dof(hessian: Floats, ridge: Floats) -> float:
    """Return the trace of (H + L)⁻¹H, where L has the diagonal `ridge`."""
    penalised = hessian + np.diag(ridge + 1e-12 * hessian.diagonal() + 1e-300)
    return float(np.trace(np.linalg.solve(penalised, hessian)))


def degrees_of_freedom(solver: PathSolver, coefs: Floats, ridges: Floats) -> Floats:
    """Return each fit's degrees of freedom. `coefs` and `ridges` are (fits, coefficients).

    H is formed only where AIC or BIC will choose by the answer. Otherwise its diagonal serves.
    """
    problem, tolerance = solver.problem, solver.tolerance
    capacity, sizes = problem.rows.count * problem.family.outputs, np.count_nonzero(coefs, axis=1)
    dof = sizes.astype(float)
    if ridges.any():
        curvatures = solver.curvature * tolerance.weight * tolerance.norms**2
        dof = _approximate(np.where(coefs != 0, ridges / curvatures, np.inf), capacity)
    # The classes' intercepts matter only up to a shared shift.
    dof -= problem.family.outputs > 1 and solver.design.intercept == "free"
    shrunk = np.flatnonzero((sizes <= MAX_HESSIAN_TERMS) & (ridges * coefs).any(axis=1))
    if problem.rule in ("aic", "bic") and len(shrunk):
        sample = SampledLoss.of(solver)
        for fit in shrunk:
            active = np.flatnonzero(coefs[fit])
            dof[fit] = exact_dof(sample.hessian(coefs[fit], active), ridges[fit, active])
    return np.minimum(dof, capacity)


class SampledLoss(NamedTuple):
    """The loss on a sample of the rows, with their terms by columns, (width, rows)."""

    solver: PathSolver
    block: Block
    terms: Matrix

    @classmethod
    def of(cls, solver: PathSolver) -> "SampledLoss":
        rows = solver.problem.rows
        block = rows.pick(sample_numbers(rows.count, SAMPLE_ROWS))
        terms, _ = by_columns(solver.design, block.X, block.counts / block.counts.sum())
        return cls(solver, block, terms)

    def hessian(self, coef: Floats, chosen: Ints) -> Floats:
        """Estimate the Hessian of all the rows' loss at `coef`, in the chosen coefficients."""
        solver, block, terms = self
        family = solver.problem.family
        products = solver.design.basis.combine(block.X, coef.reshape(family.outputs, -1))
        means = family.mean(linear_predictor(products, block.offset))
        weights = block.counts * (solver.tolerance.weight / block.counts.sum())
        curvature = Curvature(family, means, block.y, weights)
        return curvature.hessian(columns_of(terms, chosen, family.outputs))

    def is_strict(self, coef: Floats, ridge: Floats, live: Bools) -> bool:
        """Return whether H + L is positive definite on the `live` coefficients."""
        penalised = self.hessian(coef, np.flatnonzero(live)) + np.diag(ridge[live])
        sizes = np.sqrt(np.maximum(penalised.diagonal(), 1e-300))
        return bool(np.linalg.eigvalsh(penalised / sizes / sizes[:, None]).min(initial=1) > 1e-12)
