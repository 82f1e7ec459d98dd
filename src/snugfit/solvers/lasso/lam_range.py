"""Find the range of penalties for an elastic net: from no terms at all to past the best fit."""

from collections.abc import Callable

import numpy as np

from snugfit.solvers.lasso.headroom import headroom
from snugfit.solvers.lasso.optimality import TINY
from snugfit.solvers.lasso.path_solver import PathSolver, Segment
from snugfit.spec.arrays import Floats
from snugfit.spec.penalties.weighted import WeightedPenalty

# Penalties to a decade: for the lasso of least squares, for other losses and the elastic net, and
# for ridge or wherever the error is flat.
STEPS = 20
SMOOTH_STEPS = 10
COARSE_STEPS = 4
# Ridge starts at this many times the curvature, where it has shrunk everything away.
RIDGE_TOP = 100.0
SWAMPED = 10.0
# The range ends at this share of the penalty that matters to the most heavily penalised term.
DEPTH = 1e-9
# Errors within this share of each other are flat. They are flat near the top lam too, so that ends
# the path only below this share of the top.
FLAT = 1e-5
FLAT_DEPTH = 1e-4
# Beyond the minimum and MARGIN more penalties, an end that moves by less than this is not shown.
VISIBLE = 5e-3
MARGIN = 5
# A sketch of the path is filled in if it finds an error that is lower by this share.
LATE_GAIN = 1e-3
# The minimum is passed when a penalty this much smaller is worse by a standard error.
PAST = 0.5
# Where fits are dear, it is also passed when no penalty down to this much smaller is better.
LONG_PAST = 0.03
# Where a score test finds no signal left, a penalty this much smaller need only be no better.
TESTED_PAST = 0.3
# The path has nowhere left to go when no penalty at all would lower the loss by this share.
NO_HEADROOM = 1e-6
# Classes fitted to this share of the first loss are separated, and can only be more so.
SEPARATED = 1e-4
# A slope of this many standard errors is signal that the penalty still holds back.
SIGNAL = 6.0

# Fits every split at these penalties, from the end of an earlier segment if there is one.
Extend = Callable[[Floats, Segment | None], Segment]


def removal_lams(solver: PathSolver, penalty: WeightedPenalty) -> Floats:
    """Return for each penalised term a lam that removes it or, in ridge, roughly halves it."""
    tolerance, l1 = solver.tolerance, penalty.l1
    if l1.any():
        largest = tolerance.residual_size(tolerance.null_loss) * tolerance.norms
        return penalty.entry_slopes(largest)[l1 > 0] / l1[l1 > 0]
    return _halving_lams(solver, penalty)


def _halving_lams(solver: PathSolver, penalty: WeightedPenalty) -> Floats:
    tolerance, l2 = solver.tolerance, penalty.l2
    return max(solver.curvature, 1) * tolerance.weight * tolerance.norms[l2 > 0] ** 2 / l2[l2 > 0]


def top_lam(solver: PathSolver, penalty: WeightedPenalty) -> float:
    """Return the smallest lam that zeroes every penalised term, or 0 if lam changes nothing."""
    removal, l1 = removal_lams(solver, penalty), penalty.l1
    if not removal.any():
        return 0.0
    if not l1.any():
        return RIDGE_TOP * max(removal.max(), removal.sum() / solver.problem.rows.count)
    slope = penalty.entry_slopes(solver.solve_one(penalty, 2 * removal.max(), solver.start).slope)
    # Just above the boundary, so that rounding lets no term in.
    return float(np.max(slope[l1 > 0] / l1[l1 > 0])) * (1 + 1e-9)


def budget_lam(solver: PathSolver, penalty: WeightedPenalty, budget: float) -> float:
    """Find the lam at which ridge just meets a budget, or a negligible one if none is needed."""
    from scipy.optimize import brentq

    coef, budget = solver.start, max(budget, TINY)

    def excess(log_lam: float) -> float:
        nonlocal coef
        coef = solver.solve_one(penalty, np.exp(log_lam), coef).coefs[0]
        return float(np.log(2 * penalty.values(coef) + TINY**2) - np.log(budget))

    # The penalty, lam · budget / 2, cannot exceed the loss before any term is fitted.
    high = np.log(4 * solver.tolerance.null_loss / budget + TINY)
    bottom = np.log(DEPTH * removal_lams(solver, penalty).min(initial=np.exp(high)))
    for low in np.arange(high, bottom, -np.log(10))[1:]:
        if excess(low) > 0:
            return float(np.exp(brentq(excess, low, low + np.log(10), xtol=1e-8)))
    return float(np.exp(bottom))


def automatic_range(
    solver: PathSolver, penalty: WeightedPenalty, top: float, extend: Extend
) -> list[tuple[Segment, int]]:
    """Extend the path down from `top`, a segment at a time, until the best lam is behind it.

    Returns the lams worth showing, each as a segment and a row of it.
    """
    if top == 0:
        return [(extend(np.ones(1), None), 0)]
    problem = solver.problem
    bottom = DEPTH * min(removal_lams(solver, penalty).min(), top)
    validated = problem.validation.kind != "none" and problem.rule not in ("aic", "bic")
    segments: list[Segment] = []
    flat, fine = False, STEPS if problem.family.quadratic and not penalty.l2.any() else SMOOTH_STEPS
    # Above this, an elastic net's squared part alone shrinks every term to nearly nothing.
    swamped = SWAMPED * _halving_lams(solver, penalty).max() if penalty.l2.any() else np.inf
    settled, least = False, np.inf

    def next_segment(before: Segment | None, steps: int) -> Segment:
        start = before.lams[-1] if before else top
        powers = (np.arange(round(solver.decades * steps)) + (before is not None)) / steps
        if (
            before is None
            and penalty.l1.any()
            and (idle := np.log10(start / min(swamped, start))) > 1
        ):
            powers = np.append(np.arange(0, idle - 0.25, 0.5), idle + powers)
        return extend(start / 10**powers, before)

    while True:
        before = segments[-1] if segments else None
        steps = COARSE_STEPS if flat or settled or not penalty.l1.any() else fine
        last = next_segment(before, steps)
        if settled and not flat and last.scores.error.min() < (1 - LATE_GAIN) * least:
            last = next_segment(before, steps := fine)
        segments.append(last)
        errors = np.concatenate([_errors(each, validated) for each in segments])
        # Once the error has stopped falling, the rest of an exact path is first only sketched.
        least = errors.min()
        settled = (
            solver.exact
            and validated
            and errors[:-MARGIN].min(initial=np.inf) < (1 + LATE_GAIN) * least
        )
        errors -= errors.min() - problem.family.ordinary_error(errors.min())
        flat = _is_flat(errors[-1 - steps // 2 :]) and last.lams[-1] < FLAT_DEPTH * top
        if last.lams[-1] < bottom or not last.converged[-1].all() or _saturated(solver, segments):
            break
        ended = flat and not _may_move_again(solver, last)
        if _is_finished(solver, segments, validated, ended) and not _hides_signal(solver, last):
            break
    places = [(each, row) for each in segments for row in range(len(each.lams))]
    return places[: _worth_showing(errors, VISIBLE if validated else FLAT)]


def _worth_showing(errors: Floats, visible: float) -> int:
    """Return how many lams to keep: enough to pass the minimum, and then level off."""
    best = np.argmax(errors <= (1 + FLAT) * errors.min())
    moving = np.flatnonzero(np.abs(errors - errors[-1]) > visible * errors[-1])
    return int(max(best + MARGIN, moving.max(initial=0) + 1)) + 1


def _errors(segment: Segment, validated: bool) -> Floats:
    return segment.scores.error if validated else segment.losses


def _is_flat(errors: Floats) -> bool:
    return bool(np.ptp(errors) <= FLAT * errors[-1])


def _is_level(errors: Floats) -> bool:
    return bool(np.ptp(errors[-MARGIN:]) <= VISIBLE * errors[-1])


def _saturated(solver: PathSolver, segments: list[Segment]) -> bool:
    """Whether the classes are now separated, so that a smaller lam only inflates the fit."""
    first, last = segments[0].losses[0], segments[-1].losses[-1]
    return solver.problem.family.has_classes and bool(last < SEPARATED * first)


def _may_move_again(solver: PathSolver, segment: Segment) -> bool:
    """Whether a term may still enter. One that is nearly a sum of others enters very late."""
    live = np.isfinite(solver.tolerance.norms)
    tall = int(live.sum()) < solver.problem.rows.count
    return solver.ill_conditioned and tall and not bool(segment.coefs[-1, live].all())


def _is_finished(solver: PathSolver, segments: list[Segment], validated: bool, ended: bool) -> bool:
    """Whether the path has clearly passed its best lam. It has `ended` if its errors are flat."""
    lams, rows = np.concatenate([each.lams for each in segments]), solver.problem.rows.count
    errors, se = np.hstack([each.scores for each in segments])
    sizes = np.concatenate([np.count_nonzero(each.coefs, axis=1) for each in segments])
    if not validated and solver.problem.family.has_classes:
        # This is half of AIC, whose best lam is no larger than BIC's.
        losses = np.concatenate([each.losses for each in segments])
        errors = losses + sizes * solver.tolerance.weight / solver.problem.observations
    best = errors.argmin()
    beyond = lams[-1] / lams[best]
    if validated:
        ended |= beyond < PAST and errors[-1] > errors[best] + se[best]
        ended |= beyond < LONG_PAST and not solver.exact
    else:
        # The information criteria mean nothing once wide data is on its way to being memorised.
        ended |= solver.design.width > rows and 2 * sizes[-1] > rows
    passed = ended or (beyond < TESTED_PAST and not np.isnan(errors[best]))
    if (
        not solver.exact
        and (passed or _is_level(errors))
        and (left := headroom(solver, segments[-1]))
    ):
        return bool((passed and not left.is_signal) or left.share < NO_HEADROOM)
    return bool(ended)


def _hides_signal(solver: PathSolver, segment: Segment) -> bool:
    """Return whether some slope is far above noise, so that a term is still to enter.

    Without standardising, a column in small units may enter decades after the rest.
    """
    if solver.design.standardize and np.isnan(solver.design.factors).all():
        return False
    squares = 2 * (solver.tolerance.steepness or 1) * segment.losses[-1]
    noise = np.sqrt(squares * solver.tolerance.weight / solver.problem.rows.count)
    return bool((np.abs(segment.slope) / solver.tolerance.norms > SIGNAL * noise).any())
