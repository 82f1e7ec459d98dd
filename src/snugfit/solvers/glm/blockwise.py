"""The route for a search on many classes: fit and estimate every penalty class by class.

A Hessian has a block for every pair of classes, so its cost grows as their square. Each class's
own block is enough to precondition the steps, and to estimate the leave-one-out error. Only the
best penalty and its neighbours are then validated in full, and the estimates are scaled to agree.
"""

from dataclasses import replace

import numpy as np

from snugfit.rows.source import MemoryRows
from snugfit.solvers.glm import leave_one_out
from snugfit.solvers.glm.diagonal import ESTIMATE_TOLERANCE, on_diagonal, rescaled, validated
from snugfit.solvers.glm.fits import Fits
from snugfit.solvers.glm.lam_range import next_in_range
from snugfit.solvers.glm.likelihood import has_room_for_blocks
from snugfit.solvers.glm.path import GlmPath
from snugfit.solvers.glm.search import search, solve_range
from snugfit.solvers.glm.tall import for_tall_rows
from snugfit.solvers.glm.task import Results, Task, estimated, prepare
from snugfit.solvers.newton.quasi_newton import MAX_STEPS
from snugfit.spec import progress
from snugfit.terms.design import Design
from snugfit.validation.path import Problem

# With fewer classes, or rows times coefficients squared, whole Hessians are as quick.
MIN_CLASSES, MIN_WORK = 6, 5e7


def blockwise_pays(problem: Problem, design: Design) -> bool:
    """Return whether Hessians would be the main cost of a search with `cv="auto"`."""
    rows, classes = problem.rows, problem.family.outputs
    width = min(design.width, rows.count)
    automatic = problem.validation.automatic and problem.rule in ("auto", "min")
    costly = classes >= MIN_CLASSES and rows.count * (classes * width) ** 2 >= MIN_WORK
    # It takes many more passes than whole Hessians do, which would be slow from a file.
    held = isinstance(rows, MemoryRows)
    return automatic and costly and held and has_room_for_blocks(classes, width)


def blockwise_path(problem: Problem, design: Design) -> GlmPath:
    task = prepare(problem, design)
    if not task.is_well_scaled:
        return search(for_tall_rows(task))
    results = estimates = _estimate_range(task)
    while (lam := _next_to_validate(task, results)) is not None:
        results = rescaled(validated(task, results, lam), estimates, exact_at_top=False)
    if task.best(results, np.array(list(results))) == min(results):
        results = solve_range(task, results)  # The estimates may have turned up too soon.
    return GlmPath(task, np.array(list(results)), results)


def _estimate_range(task: Task) -> Results:
    solver = replace(on_diagonal(task.solver), max_steps=MAX_STEPS)
    estimates: Results = {}
    start = solver.start[None]
    while len(lams := next_in_range(task, estimates, 1, 1)):
        progress.report("Fitting penalties", len(estimates), None)
        found = solver.solve_from(lams[:, None], start[:, None], None, ESTIMATE_TOLERANCE)
        fit = solver.with_exact_inverse(Fits.of(lams, found))[0]
        scores = leave_one_out.approximate(solver, fit, task.problem.validation.unscored)
        row = np.array([solver.dof(fit), solver.train_errors(fit), *scores]).T
        estimates |= estimated(lams, fit.coef, row)
        start = fit.coef - solver.derivatives(fit)
    return estimates


def _next_to_validate(task: Task, results: Results) -> float | None:
    """Return the best penalty, or one of its neighbours, if it is only an estimate."""
    ordered = list(results)
    at = ordered.index(task.best(results, np.array(ordered)))
    near = ordered[at], *ordered[max(at - 1, 0) : at + 2]
    return next((lam for lam in near if results[lam].is_estimate), None)
