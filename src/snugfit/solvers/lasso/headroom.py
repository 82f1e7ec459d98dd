"""What a smaller penalty could still gain, by a score test at the end of a path.

Validation error may rise with noise and then fall again, when signal enters that lies in the
difference of two similar columns. Following the path until nothing changes would find it, but the
last fits are the dearest, and they diverge where a rare level separates the classes. One Hessian
tells instead how far the loss could yet fall, and whether chance explains that.
"""

from typing import NamedTuple

import numpy as np

from snugfit.solvers.glm.likelihood import Likelihood
from snugfit.solvers.lasso.path_solver import PathSolver, Segment
from snugfit.solvers.lasso.suitability import has_sparse_terms
from snugfit.validation.splits import WHOLE

# The test needs this many rows for each coefficient.
MIN_ROWS_PER_COEFFICIENT = 3
# The Hessian is summed over dense blocks, which costs more than sparse fits past this many.
MAX_SPARSE = 300
# Directions with less than this share of the largest curvature are exact dependencies.
DEPENDENT = 1e-13
# A chi-squared statistic is signal if it passes what noise would give by this much.
MARGIN = 12.0


class Headroom(NamedTuple):
    """How much the fit could improve with no penalty.

    share : the fall in training loss, as a share of what that loss is without outliers.
    is_signal : whether that is more than chance would give, in one direction or in all.
    """

    share: float
    is_signal: bool


def headroom(solver: PathSolver, segment: Segment) -> Headroom | None:
    """Test the last fit of the segment. Returns None if there are too many coefficients."""
    problem, tolerance, coef = solver.problem, solver.tolerance, segment.coefs[-1]
    likelihood = Likelihood(problem.term_rows(solver.design), problem.family)
    if MIN_ROWS_PER_COEFFICIENT * len(coef) > problem.rows.count or not likelihood.has_hessian:
        return None
    if len(coef) > MAX_SPARSE and has_sparse_terms(problem, solver.design):
        return None
    by_output = coef.reshape(1, problem.family.outputs, -1)
    [loss], gradient, [hessian] = likelihood.evaluate(by_output, np.array([WHOLE]), np.array([0]))
    if (signs := problem.slope_signs(solver.design)) is not None:
        # No smaller penalty frees a slope that its bound holds at 0.
        free = (coef != 0) | (signs * gradient.ravel() <= 0)
        gradient, hessian = gradient.ravel() * free, hessian * free * free[:, None]
    values, vectors = np.linalg.eigh(hessian / tolerance.norms / tolerance.norms[:, None])
    real = values > DEPENDENT * values[-1]
    # Twice the fall in loss that a Newton step would bring, along each eigenvector.
    gains = (gradient.ravel() / tolerance.norms @ vectors[:, real]) ** 2 / values[real]
    dispersion = tolerance.weight / problem.rows.count
    if tolerance.steepness is not None:
        dispersion = 2 * tolerance.steepness * loss / solver.curvature / problem.rows.count
    unused = max(len(gains) - int(np.count_nonzero(coef)), 0)
    # The largest of k such gains is about 2 log k by chance, and AIC asks 2 of each new term.
    in_one = gains.max(initial=0) > (2 * np.log(len(coef)) + MARGIN) * dispersion
    in_all = gains.sum() > (2 * unused + MARGIN) * dispersion
    to_error = problem.family.error_scale / tolerance.weight
    error = problem.family.ordinary_error(to_error * loss)
    return Headroom(
        to_error * gains.sum() / 2 / error if error > 0 else 0.0, bool(in_one or in_all)
    )
