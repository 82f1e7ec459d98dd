"""Choose the elastic net's route by the shape of the problem."""

from snugfit.rows.source import MemoryRows
from snugfit.solvers.lasso.by_columns import ColumnRoute, stays_sparse
from snugfit.solvers.lasso.by_passes import PassRoute
from snugfit.solvers.lasso.by_summaries import SummaryRoute
from snugfit.solvers.lasso.tracing import Route
from snugfit.spec.errors import SnugfitError
from snugfit.spec.numbers import values_of
from snugfit.terms.design import Design
from snugfit.terms.polynomial.designer import MAX_CELLS
from snugfit.validation.path import Problem

# Routes by rows form the products of all the coefficients. That pays where there are few or, up
# to MAX_BY_ROWS, enough rows for each. Both are given for least squares and then for the rest.
FEW_COEFFICIENTS = 512, 100
ROWS_PER_COEFFICIENT = 0.7, 8
MAX_BY_ROWS = 2000
# Below this share of non-zeros, sparse products beat dense ones.
SPARSE_FILL = 0.03


def route_for(problem: Problem, design: Design) -> Route:
    if not _by_rows(problem, design):
        return ColumnRoute(problem, design)
    return (SummaryRoute if problem.family.quadratic else PassRoute)(problem, design)


def is_lone_fit(problem: Problem) -> bool:
    """Whether there is one given penalty, and no split to fit."""
    lam = getattr(problem.penalty, "lam", None)
    return not problem.validation.folds.count and lam is not None and len(values_of(lam)) == 1


def _by_rows(problem: Problem, design: Design) -> bool:
    rows, newton = problem.rows, not problem.family.quadratic
    count, cells = design.width * problem.family.outputs, design.width * rows.count
    # A lone fit uses the products once, so it needs as many rows as other losses do.
    enough = min(rows.count / ROWS_PER_COEFFICIENT[newton or is_lone_fit(problem)], MAX_BY_ROWS)
    pays = count <= max(FEW_COEFFICIENTS[newton], enough)
    if isinstance(rows, MemoryRows) and stays_sparse(design.basis, rows.block.X):
        return pays and rows.block.X.nnz > SPARSE_FILL * cells
    # Columns take one more copy of the terms, which is too much only if they are not yet held.
    held = isinstance(rows, MemoryRows) and design.width <= rows.width + 1
    if pays or held or cells <= MAX_CELLS:
        return pays
    if newton or count > rows.count:
        raise SnugfitError(
            f"A lasso of {count:,} coefficients must hold its terms in memory, and "
            f"{rows.count:,} rows of them are past the limit of {MAX_CELLS:,} numbers. Use at "
            f"most {MAX_BY_ROWS:,} coefficients, fewer rows, or a sparse matrix."
        )
    return True
