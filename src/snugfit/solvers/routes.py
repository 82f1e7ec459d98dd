"""Send each design to the path that serves its loss, penalty and shape."""

from collections.abc import Sequence

from snugfit.rows.source import MemoryRows, Rows
from snugfit.solvers.glm.path import LogisticPath
from snugfit.solvers.glm.single import single_logistic
from snugfit.solvers.limits import require_room
from snugfit.solvers.ridge.canonical import is_wide
from snugfit.solvers.ridge.path import ridge_paths
from snugfit.solvers.ridge.single import single_ridge
from snugfit.spec import progress
from snugfit.spec.arrays import is_sparse
from snugfit.spec.errors import SnugfitError
from snugfit.spec.penalties import Ridge, Subset
from snugfit.terms.design import Design
from snugfit.terms.polynomial.designer import MAX_CELLS
from snugfit.validation.path import Path, Problem

# Ridge treats sparse input as dense, a block at a time, while that takes no more operations.
MAX_DENSE_WORK = 2e10


def is_large_sparse(rows: Rows) -> bool:
    """Whether these rows are too large a sparse matrix for a factorisation."""
    if not (isinstance(rows, MemoryRows) and is_sparse(rows.block.X)):
        return False
    return rows.count * rows.width * min(rows.count, rows.width) > MAX_DENSE_WORK


def _path(problem: Problem, design: Design, most_terms: int) -> Path:
    # The sparse solvers are imported here, so that ridge never waits for Numba.
    if isinstance(problem.penalty, Subset):
        from snugfit.solvers.subset.path import subset_path

        return subset_path(problem, design, most_terms)
    if not isinstance(problem.penalty, Ridge):
        from snugfit.solvers.lasso.path import lasso_path

        return lasso_path(problem, design)
    if is_large_sparse(problem.rows):
        from snugfit.solvers.lasso.path import sparse_ridge_path

        return sparse_ridge_path(problem, design)
    if min(design.width, problem.rows.count) ** 2 > MAX_CELLS:
        raise SnugfitError(
            f"Ridge on {problem.rows.count:,} rows and {design.width - 1:,} terms is past the "
            f"limit of {int(MAX_CELLS**0.5):,} on the smaller of the two. Use fewer columns, or "
            "penalty='lasso'."
        )
    lam, squared = problem.penalty.lam, problem.family.quadratic
    lone = problem.validation.kind == "none" and design.penalised_terms is None
    if lone and isinstance(lam, float):
        return (single_ridge if squared else single_logistic)(problem, design, lam)
    return ridge_paths(problem, [design])[0] if squared else LogisticPath(problem, design)


def fit_paths(problem: Problem, designs: Sequence[Design]) -> list[Path]:
    """Fit and score designs that are degrees of one another."""
    widest = max(designs, key=lambda design: design.width)
    require_room(problem, widest)
    paths: dict[Design, Path] = {}
    least_squares = problem.family.quadratic and isinstance(problem.penalty, Ridge)
    if least_squares and len(designs) > 1 and not is_large_sparse(problem.rows):
        nested = [design for design in designs if not is_wide(problem, design)]
        if nested:
            paths.update(zip(nested, ridge_paths(problem, nested), strict=True))
    for done, design in enumerate(designs):
        if design not in paths:
            if len(designs) > 1:
                progress.report("Fitting degrees", done, len(designs))
            paths[design] = _path(problem, design, widest.width - 1)
    return [paths[design] for design in designs]
