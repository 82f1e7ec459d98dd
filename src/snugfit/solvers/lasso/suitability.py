"""Judge from a problem's shape whether the elastic net is quicker by rows or by columns.

This module is read by the table of routes on every fit, so it must not import Numba.
"""

from snugfit.rows.source import MemoryRows
from snugfit.spec.arrays import Matrix, is_sparse
from snugfit.spec.errors import SnugfitError
from snugfit.spec.numbers import is_fixed
from snugfit.terms.block import TermBlock
from snugfit.terms.design import Design
from snugfit.terms.polynomial.designer import MAX_CELLS
from snugfit.validation.path import Problem

# Routes by rows form the products of all the coefficients. That pays where there are few or, up
# to MAX_BY_ROWS, enough rows for each. Both are given for least squares and then for other losses.
FEW_COEFFICIENTS = 512, 250
ROWS_PER_COEFFICIENT = 0.7, 8
MAX_BY_ROWS = 2000
# Below this share of non-zeros, sparse products beat dense ones.
SPARSE_FILL = 0.03


def is_lone_fit(problem: Problem) -> bool:
    """Whether there is one given penalty, and no split to fit."""
    return not problem.validation.folds.count and is_fixed(problem.penalty.lam)


def stays_sparse(basis: TermBlock, X: Matrix) -> bool:
    """Whether the terms are the columns of a sparse matrix, unchanged."""
    return is_sparse(X) and basis.centres is not None


def has_sparse_terms(problem: Problem, design: Design) -> bool:
    return isinstance(problem.rows, MemoryRows) and stays_sparse(design.basis, problem.rows.block.X)


def is_quicker_by_rows(problem: Problem, design: Design) -> bool:
    """Whether to form the cross-products of all the terms, and not only those of a working set."""
    rows, iterative = problem.rows, not problem.family.quadratic
    count = design.width * problem.family.outputs
    if not _fits_by_columns(problem, design) and not iterative and count <= rows.count:
        return True
    # A lone fit uses the products once, so it needs as many rows as an iterative one does.
    enough = min(rows.count / ROWS_PER_COEFFICIENT[iterative or is_lone_fit(problem)], MAX_BY_ROWS)
    pays = count <= max(FEW_COEFFICIENTS[iterative], enough)
    if isinstance(rows, MemoryRows) and stays_sparse(design.basis, rows.block.X):
        return pays and rows.block.X.nnz > SPARSE_FILL * design.width * rows.count
    return pays


def _fits_by_columns(problem: Problem, design: Design) -> bool:
    """Return whether a copy of the terms by columns fits in memory."""
    rows = problem.rows
    held = isinstance(rows, MemoryRows) and design.width <= rows.width + 1
    return held or design.width * rows.count <= MAX_CELLS


def require_room_for_columns(problem: Problem, design: Design) -> None:
    if not _fits_by_columns(problem, design):
        raise SnugfitError(
            f"A lasso of {design.width * problem.family.outputs:,} coefficients must hold its "
            f"terms in memory, and {problem.rows.count:,} rows of them are past the limit of "
            f"{MAX_CELLS:,} numbers. Use at most {MAX_BY_ROWS:,} coefficients, fewer rows, or a "
            "sparse matrix."
        )


def require_room_for_bounds(problem: Problem, design: Design) -> None:
    if design.width > MAX_BY_ROWS:
        raise SnugfitError(
            f"A monotone linear fit of {design.width:,} coefficients is past the limit of "
            f"{MAX_BY_ROWS:,}. Use fewer columns, or group a category's levels."
        )
