"""The plain route for ridge on any family: fit and validate each penalty on its own Hessian."""

import numpy as np

from snugfit.solvers.glm.lam_range import given_lams, next_in_range, remaining
from snugfit.solvers.glm.path import GlmPath
from snugfit.solvers.glm.task import Results, Task, prepare
from snugfit.spec import progress
from snugfit.spec.arrays import Floats
from snugfit.terms.design import Design
from snugfit.validation.path import Problem

# The inverse Hessians that are kept for later use may hold this many numbers.
MAX_KEPT_CELLS = 2**26


def newton_path(problem: Problem, design: Design) -> GlmPath:
    return search(prepare(problem, design))


def search(task: Task) -> GlmPath:
    """Fit and validate every penalty that was given, or an automatic range."""
    lams = given_lams(task)
    if lams is None:
        results = solve_range(task, {})
        return GlmPath(task, np.array(list(results)), results)
    return GlmPath(task, lams, solve_each(task, lams, {}))


def solve_range(task: Task, results: Results) -> Results:
    """Return `results`, which begin the automatic range, with the rest of that range."""
    batch = task.solver.batch
    while len(lams := next_in_range(task, results, batch, min(4, batch))):
        results = solve_each(task, lams, results)
    return results


def solve_each(task: Task, lams: Floats, results: Results) -> Results:
    """Return `results` with these penalties added, each batch warm-started from the last fit."""
    solver, lams = task.solver, remaining(lams, results)
    for start in range(0, len(lams), solver.batch):
        progress.report("Fitting penalties", start, len(lams))
        latest = next((each.fit for each in reversed(results.values()) if each.fit), None)
        fits = solver.fit(lams[start : start + solver.batch], latest)
        if task.problem.validation.kind != "none":
            fits = solver.with_exact_inverse(fits)[0]
        results = _within_memory(results | task.results_of(fits), fits.inverse[0].size)
    return results


def _within_memory(results: Results, hessian_cells: int) -> Results:
    """Drop the oldest inverse Hessians, if there are more than may be kept."""
    kept = [lam for lam, result in results.items() if result.fit]
    dropped = kept[: -max(MAX_KEPT_CELLS // hessian_cells, 1)]
    return results | {lam: results[lam]._replace(fit=None) for lam in dropped}
