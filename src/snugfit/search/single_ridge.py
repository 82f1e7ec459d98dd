"""One ridge fit with nothing to validate, for which a Cholesky factor is the quickest route."""

import numpy as np

from snugfit.rows.threads import lent_blas
from snugfit.search.canonical import WideColumns, is_wide, live_terms
from snugfit.search.least_squares import LeastSquares, keeps_digits
from snugfit.search.path import Path, Problem
from snugfit.search.refinement import MAX_REFINED_CELLS
from snugfit.search.ridge_path import ridge_paths
from snugfit.search.single_fit import SingleFit
from snugfit.solvers.cholesky import inverse_root
from snugfit.solvers.dual import project_out
from snugfit.solvers.ridge import MIN_GRAM_RATIO, ridge_terms
from snugfit.spec.arrays import EPSILON
from snugfit.terms.design import Design

# A small unpenalised fit is given every digit, which this route can do only for a plain line whose
# condition number is below this, and that leaves this share of the target unexplained.
MAX_FULL_CONDITION, MIN_FULL_NOISE = 1_000, 0.01


def _factorised(problem: Problem, design: Design) -> Path:
    return ridge_paths(problem, [design])[0]


def _by_rows(problem: Problem, design: Design, lam: float) -> Path | None:
    """Solve (kernel + lam)·duals = y, if that is accurate. The residuals are lam·duals."""
    wide, shift = WideColumns(problem, design), problem.y_shift(design)
    system, units, y = wide.kernel, wide.free_units, wide.root * (wide.block.y - shift)
    largest = float(np.linalg.norm(system))
    if not lam < largest / EPSILON:
        return None
    # The free directions get any ordinary eigenvalue: y has no part along them.
    typical, count = float(system.diagonal().mean()), units.shape[1]
    project_out(system, units, typical)
    np.einsum("ii->i", system)[...] += lam
    root = inverse_root(system / (largest + lam))
    if root is None or not MIN_GRAM_RATIO * (trace := np.vdot(root, root)) < 10:
        return None
    duals = root @ (y - units @ (y @ units)) @ root / (largest + lam)
    coef = wide.coefs((y @ units)[None], (duals - units @ (duals @ units))[None])
    coef[0, 0] += shift
    dof = len(y) - lam * (trace / (largest + lam) - count / (typical + lam))
    summary = lam, live_terms(wide.l2), dof, np.sum((lam * duals) ** 2) / problem.weight
    return SingleFit(problem, design, coef, summary, _factorised)


def single_ridge(problem: Problem, design: Design, lam: float) -> Path:
    """Solve (Z'Z + lam·l2)b = Z'y directly if that is accurate, and otherwise in the usual way."""
    if is_wide(problem, design):
        return (lam > 0 and _by_rows(problem, design, lam)) or _factorised(problem, design)
    squares = LeastSquares(problem.rows, design, problem.y_shift(design))
    gram, live = squares.grams.whole, squares.l2 < np.inf
    ridge = ridge_terms(np.array([lam]), np.where(live, squares.l2, 0))[0]
    # A column that must stay out gets a scale of 0, and so a row of the identity.
    scale = live * np.maximum(gram.diagonal()[:-1] + ridge, 1e-300) ** -0.5
    system = gram[:-1, :-1] * scale
    system *= scale[:, None]
    np.fill_diagonal(system, 1)
    with lent_blas(len(system) // 2):
        root = inverse_root(system)
    if root is not None:
        # The system's largest eigenvalue is at most its norm, and its inverse's at most its trace.
        variances = np.einsum("ij,ij->j", root, root)
        condition = np.add.reduce(variances) * np.vdot(system, system) ** 0.5
        signed = np.full(len(gram), -1.0)
        signed[:-1] = scale * (root @ (scale * gram[-1, :-1]) @ root)
        coef, residual = signed[None, :-1], signed @ gram @ signed
        accurate = MIN_GRAM_RATIO * condition < 10 and keeps_digits(gram, coef, residual)
        if lam == 0 and problem.rows.count * design.width <= MAX_REFINED_CELLS:
            plain = design.basis.terms is None and condition < MAX_FULL_CONDITION
            accurate = accurate and plain and residual > MIN_FULL_NOISE * gram[-1, -1]
        if accurate:
            dof = np.count_nonzero(live) - variances @ (ridge * scale**2)
            coef[0, 0] += squares.shift
            summary = lam, live_terms(squares.l2), dof, residual / squares.weight
            return SingleFit(problem, design, coef, summary, _factorised)
    return ridge_paths(problem, [design], squares)[0]
