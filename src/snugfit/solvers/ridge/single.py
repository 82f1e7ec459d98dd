"""One ridge fit with nothing to validate: a single linear solve, with no eigendecomposition."""

from functools import partial

import numpy as np

from snugfit.solvers.ridge.canonical import is_wide, live_terms
from snugfit.solvers.ridge.dual import project_out
from snugfit.solvers.ridge.least_squares import LeastSquares, keeps_digits
from snugfit.solvers.ridge.path import ridge_paths
from snugfit.solvers.ridge.refinement import MAX_REFINED_CELLS, NOISY
from snugfit.solvers.ridge.spectrum import MIN_GRAM_RATIO, ridge_terms
from snugfit.solvers.ridge.wide import read_columns
from snugfit.solvers.single_fit import Single, SingleFit
from snugfit.spec.arrays import EPSILON, Floats
from snugfit.spec.numbers import values_of
from snugfit.terms.design import Design
from snugfit.validation.path import Path, Problem

# The estimate of a condition number errs on the high side, so this is above 1 / MIN_GRAM_RATIO.
MAX_CONDITION = 10 / MIN_GRAM_RATIO
# A small unpenalised fit must be accurate to every digit. This route can give that only for a noisy
# linear fit whose condition number is below this.
MAX_FULL_CONDITION = 1_000
# The condition number is estimated from this many pseudo-random right-hand sides.
PROBES = 4


def _solve(system: Floats, right: Floats, max_condition: float) -> Floats | None:
    """Solve a positive definite system, or return None if it is too ill-conditioned.

    The condition number is at most ‖A‖·‖A⁻¹‖ in the Frobenius norm. The second factor is estimated
    by solving for a few more right-hand sides.
    """
    # The probes' mean square is a half.
    sides = np.cos(np.arange((1 + PROBES) * len(right)) ** 2).reshape(-1, len(right))
    sides[0] = right
    try:
        solved = np.linalg.solve(system, sides.T).T
    except np.linalg.LinAlgError:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        squared = np.vdot(system, system) * np.vdot(solved[1:], solved[1:]) * 2 / PROBES
    return solved[0] if squared < max_condition**2 else None


def _inverse_diagonal(system: Floats) -> Floats:
    return np.linalg.inv(system).diagonal()


def _primal(problem: Problem, squares: LeastSquares, lam: float) -> Single | None:
    """Solve the normal equations (Z'Z + lam·l2)b = Z'y, or return None if they lose digits."""
    full = lam == 0 and problem.rows.count * squares.top.width <= MAX_REFINED_CELLS
    if full and squares.top.polynomial.terms is not None:
        return None
    gram, live = squares.grams.whole, squares.l2 < np.inf
    ridge = ridge_terms(np.array([lam]), np.where(live, squares.l2, 0))[0]
    # A column that must stay out gets a scale of 0, and so a row of the identity.
    scale = live * np.maximum(gram.diagonal()[:-1] + ridge, 1e-300) ** -0.5
    system = gram[:-1, :-1] * scale
    system *= scale[:, None]
    system.flat[:: len(system) + 1] = 1
    solved = _solve(system, scale * gram[-1, :-1], MAX_FULL_CONDITION if full else MAX_CONDITION)
    if solved is None:
        return None
    signed = np.append(scale * solved, -1)
    coef, residual = signed[None, :-1], signed @ gram @ signed
    noisy = not full or residual > NOISY * gram[-1, -1]
    if not (noisy and keeps_digits(gram, coef, residual)):
        return None

    def dof() -> float:
        return float(np.count_nonzero(live) - _inverse_diagonal(system) @ (ridge * scale**2))

    return Single(coef, lam, live_terms(squares.l2), residual / squares.weight, dof)


def _dual(problem: Problem, design: Design, lam: float) -> Single | None:
    """Solve (kernel + lam)·duals = y for wide data, or return None if that loses digits.

    The residuals of the fit are lam·duals.
    """
    (wide, system), shift = read_columns(problem, design), problem.y_shift(design)
    units, y = wide.free_units, wide.root * (wide.block.y - shift)
    typical = float(system.diagonal().mean())
    if not lam * EPSILON < typical:
        return None
    # y has no part along the free directions, so any typical eigenvalue will do for them.
    project_out(system, units, typical)
    system.flat[:: len(system) + 1] += lam
    system /= typical + lam
    duals = _solve(system, (y - units @ (y @ units)) / (typical + lam), MAX_CONDITION)
    if duals is None:
        return None
    duals = duals - units @ (duals @ units)
    coef = wide.coefs((y @ units)[None], duals[None])
    error = np.sum((lam * duals) ** 2) / problem.weight

    def dof() -> float:
        return float(
            len(y) - lam / (typical + lam) * (_inverse_diagonal(system).sum() - units.shape[1])
        )

    return Single(coef, lam, live_terms(wide.l2), error, dof)


def _factorised(problem: Problem, design: Design, squares: LeastSquares | None) -> Path:
    return ridge_paths(problem, [design], squares)[0]


def single_ridge(problem: Problem, design: Design) -> Path:
    """Fit ridge at one lam. Where the solve would lose digits, factorise as `ridge_paths` does."""
    shift, lam = problem.y_shift(design), float(values_of(problem.penalty.lam)[0])
    if is_wide(problem, design):
        squares, found = None, _dual(problem, design, lam) if lam else None
    else:
        squares = LeastSquares(problem.rows, design, shift)
        found = _primal(problem, squares, lam)
    if found is None:
        return _factorised(problem, design, squares)
    found.coef[0, 0] += shift
    return SingleFit(problem, design, found, partial(_factorised, squares=squares))
