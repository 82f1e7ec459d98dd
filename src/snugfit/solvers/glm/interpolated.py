"""The route for a long list of penalties: validate a few, and interpolate between them.

Every penalty is fitted, but only about two in each factor of ten, the anchors, get a Hessian and
are validated. The others borrow the nearest anchor's Hessian. Their optimism (validation error
minus training error) changes slowly, and is interpolated. The best penalty is always validated.
"""

import numpy as np

from snugfit.solvers.glm.fits import Fits
from snugfit.solvers.glm.lam_range import remaining, sparse_subset
from snugfit.solvers.glm.path import GlmPath
from snugfit.solvers.glm.search import MAX_KEPT_CELLS, solve_each
from snugfit.solvers.glm.tall import for_tall_rows
from snugfit.solvers.glm.task import COMPARISON_TOLERANCE, Results, Task, estimated, prepare
from snugfit.spec.arrays import Floats
from snugfit.spec.numbers import values_of
from snugfit.terms.design import Design
from snugfit.validation.path import Candidates, Problem

# A list of no more penalties than this is validated at every one.
SHORT_LIST = 24


def interpolation_pays(problem: Problem, design: Design) -> bool:
    """Return whether the list of penalties is long, and the validation is `cv="auto"`."""
    return problem.validation.automatic and len(values_of(problem.penalty.lam)) > SHORT_LIST


def interpolated_path(problem: Problem, design: Design) -> GlmPath:
    task, lams = for_tall_rows(prepare(problem, design)), values_of(problem.penalty.lam)
    results = solve_list(task, lams, {})
    while results[best := task.best(results, lams)].is_estimate:
        results |= task.results_of(task.exact_fit(results, best))
    return GlmPath(task, lams, results)


def solve_list(task: Task, lams: Floats, results: Results) -> Results:
    """Return `results` with these penalties added, by interpolation where there are many."""
    lams = remaining(lams, results)
    # Interpolation holds all the anchors' Hessians at once.
    if len(lams) <= SHORT_LIST or task.solver.unknowns**2 * SHORT_LIST > MAX_KEPT_CELLS:
        return solve_each(task, lams, results)
    anchors = sparse_subset(lams)
    results = solve_each(task, anchors, results)
    between, anchors = remaining(lams, results), anchors[anchors > 0][::-1]
    known = task.candidates(results, anchors)
    if len(between) and len(anchors) > 1 and np.isfinite([known.cv_error, known.cv_se]).all():
        return results | _interpolate(task, results, known, between)
    return solve_each(task, between, results)


def _interpolate(task: Task, results: Results, known: Candidates, lams: Floats) -> Results:
    """Fit penalties between the ascending anchors of `known`, and estimate their scores."""
    solver, x, at = task.solver, np.log(known.lam), np.log(lams)
    each = (task.exact_fit(results, lam) for lam in known.lam.tolist())
    fits = Fits(*map(np.concatenate, zip(*each, strict=True)))
    starts = hermite_spline(x, fits.coef, at, solver.derivatives(fits))
    # Each anchor's neighbours make a group, padded with repeats to one size.
    used, group = np.unique(np.abs(at[:, None] - x).argmin(axis=1), return_inverse=True)
    neighbours = [np.flatnonzero(group == index) for index in range(len(used))]
    size = max(map(len, neighbours))
    members = np.array([each[np.arange(size) % len(each)] for each in neighbours])
    found = solver.solve_from(
        lams[members], starts[members], fits.inverse[used], COMPARISON_TOLERANCE
    )
    log_optimism = np.log(np.maximum(known.cv_error - known.train_error, 1e-300))
    smooth = np.column_stack([known.dof, log_optimism, known.cv_se])
    dof, log_optimism, se = hermite_spline(x, smooth, at).T
    train = np.empty(len(lams))
    train[members] = solver.mean_errors(found.loss, found.coef)
    coefs = np.empty_like(starts)
    coefs[members] = found.coef
    rows = np.column_stack([dof, train, train + np.exp(log_optimism), se])
    return estimated(lams, coefs, rows)


def hermite_spline(x: Floats, y: Floats, at: Floats, slopes: Floats | None = None) -> Floats:
    """Interpolate the rows of y over ascending x. The slopes default to finite differences."""
    from scipy.interpolate import CubicHermiteSpline

    slopes = np.gradient(y, x, axis=0) if slopes is None else slopes
    values: Floats = CubicHermiteSpline(x, y, slopes)(at)
    return values
