"""Refuse, before anything is allocated, a search that would exhaust memory or run for hours."""

from snugfit.rows.source import MemoryRows
from snugfit.solvers.glm.likelihood import MAX_HESSIAN
from snugfit.solvers.subset.designs import require_sizes
from snugfit.spec.arrays import is_sparse
from snugfit.spec.errors import SnugfitError
from snugfit.spec.memory import require_memory
from snugfit.spec.spelling import setting_as
from snugfit.terms.design import Design
from snugfit.terms.polynomial.designer import MAX_CELLS
from snugfit.validation.path import Problem
from snugfit.validation.splits import USUAL_SPLITS

# Two gigabytes.
MAX_HELD_NUMBERS = 2**28
# With more splits than `USUAL_SPLITS`, one step of all their fits may read at most this many cells.
MAX_REFIT_CELLS = 10**10
# A subset outside least squares takes hundreds of times as many steps.
MAX_SUBSET_REFIT_CELLS = 10**8
# Every move of a subset search inverts a matrix with a block for each pair of classes.
MAX_SUBSET_CLASSES = 30
# Ridge holds at least this many square matrices at once: to solve, and to validate.
SQUARE_MATRICES = 3, 5


def refits(problem: Problem) -> int:
    """How many times validation fits each candidate again."""
    validation = problem.validation
    has_formula = problem.penalty.quadratic and validation.shortcut and problem.signs is None
    by_row = validation.kind == "loo" and not has_formula
    return validation.folds.count if by_row else validation.given_folds.count


def require_room(problem: Problem, design: Design) -> None:
    """Check the limits that hold on every route. `design` is the widest of the search."""
    classes = problem.family.outputs
    if problem.penalty.counts_terms and classes > MAX_SUBSET_CLASSES:
        raise SnugfitError(
            f"A subset search for {classes:,} classes is past the limit of {MAX_SUBSET_CLASSES}. "
            f"Use {setting_as('penalty', 'lasso')}, or group the classes."
        )
    _require_memory(problem, design)
    _require_time(problem, design)
    if problem.penalty.size is not None:
        require_sizes(problem, design)


def require_factorisable(problem: Problem, design: Design) -> None:
    """Ridge factorises a square matrix, of the terms or of the rows, whichever are fewer."""
    cells = min(design.width, problem.rows.count) ** 2
    name = "A fit with no penalty" if problem.penalty.absent else "Ridge"
    job = f"{name} on {problem.rows.count:,} rows and {design.width - 1:,} terms"
    remedy = f"Use fewer columns or levels, or {setting_as('penalty', 'lasso')}."
    if cells > MAX_CELLS:
        most = int(MAX_CELLS**0.5)
        raise SnugfitError(
            f"{job} is past the limit of {most:,} on the smaller of the two. {remedy}"
        )
    validated = problem.validation.kind != "none"
    # One penalised fit of any other loss can do without a square matrix.
    if problem.family.quadratic or validated or problem.penalty.absent:
        require_memory(SQUARE_MATRICES[validated] * cells, job, remedy)


def _require_memory(problem: Problem, design: Design) -> None:
    outputs, splits = problem.family.outputs, refits(problem)
    candidates = problem.penalty.listed_candidates
    # A split's fit is held by its non-zero terms or, in ridge, by one number for each row.
    unknowns = outputs * min(design.width, problem.rows.count)
    held = candidates * (outputs * design.width + splits * unknowns)
    if not problem.family.quadratic and problem.penalty.absent and unknowns <= MAX_HESSIAN:
        held += splits * unknowns**2  # Each split has a Hessian of its own.
    if held > MAX_HELD_NUMBERS:
        raise SnugfitError(
            f"With {outputs * design.width:,} coefficients, {candidates:,} values of the penalty "
            f"and {splits:,} splits, the search would hold {held:,} numbers, and the limit is "
            f"{MAX_HELD_NUMBERS:,}. List fewer values, or use fewer folds, terms or classes."
        )


def _require_time(problem: Problem, design: Design) -> None:
    rows, splits = problem.rows, refits(problem)
    cells = rows.count * design.width
    if isinstance(rows, MemoryRows) and is_sparse(rows.block.X) and design.degree == 1:
        cells = rows.block.X.nnz
    if problem.family.quadratic:
        cells = min(cells, design.width**2)  # Tall rows are read once, into their products.
    swaps = problem.penalty.counts_terms and not problem.family.quadratic
    most = MAX_SUBSET_REFIT_CELLS if swaps else MAX_REFIT_CELLS
    if splits > USUAL_SPLITS and splits * cells * problem.family.outputs > most:
        raise SnugfitError(
            f"Refitting {design.width - 1:,} terms on {rows.count:,} rows in each of {splits:,} "
            f"splits is past the limit of {most:,} cells in all. "
            f"Use {setting_as('cv', 10)}."
        )
