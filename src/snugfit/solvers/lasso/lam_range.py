"""Find the range of penalties for an elastic net: from no terms at all to past the best fit."""

from collections.abc import Callable

import numpy as np

from snugfit.solvers.lasso.optimality import TINY, Penalties
from snugfit.solvers.lasso.tracing import Route, Stretch
from snugfit.spec.arrays import Floats

# Penalties to a decade. The error changes smoothly in ridge, and not at all where it is flat.
STEPS = 20
COARSE_STEPS = 4
# Ridge starts at this many times the curvature, where it has shrunk everything away.
RIDGE_TOP = 100.0
# The range ends at this share of the penalty that matters to the most heavily penalised term.
DEPTH = 1e-9
# Errors that differ by this share are the same. They may be so at the top too, which is no end.
FLAT = 1e-5
FLAT_DEPTH = 1e-4
# Beyond the minimum and MARGIN more penalties, an end that moves by less than this is not shown.
VISIBLE = 5e-3
MARGIN = 5
# The minimum is passed when a penalty this much smaller is worse by a standard error.
PAST = 0.5
# Where fits are dear, it is also passed when no penalty down to this much smaller is better.
LONG_PAST = 0.03
# Signal in the difference of two similar columns enters long after noise has raised the error. So
# tall likelihood problems of up to this many coefficients are followed until nothing changes.
MAX_FULLY_TRACED = 300
# Classes fitted to this share of the first loss are separated, and can only be more so.
SEPARATED = 1e-4
# A slope of this many standard errors is signal that the penalty still holds back.
HELD_BACK = 6.0

# Fits every row at this lam, from these coefficients.
Solve = Callable[[float, Floats], Stretch]
# Fits every split at these penalties, from the end of an earlier stretch if there is one.
Extend = Callable[[Floats, Stretch | None], Stretch]


def reaches(route: Route, penalties: Penalties) -> Floats:
    """For each penalised term, a lam that removes it or, in ridge, shrinks it to about half."""
    test, (l1, l2) = route.test, penalties
    if l1.any():
        return test.residual_size(test.null_loss) * test.norms[l1 > 0] / l1[l1 > 0]
    return max(route.curvature, 1) * test.weight * test.norms[l2 > 0] ** 2 / l2[l2 > 0]


def top_lam(route: Route, penalties: Penalties, solve: Solve) -> float:
    """The smallest lam that zeroes every penalised term, or 0 if lam makes no difference."""
    reach, l1 = reaches(route, penalties), penalties.l1
    if not reach.any():
        return 0.0
    if not l1.any():
        return RIDGE_TOP * max(reach.max(), reach.sum() / route.problem.rows.count)
    slope = solve(2 * reach.max(), route.start).slope
    # Just above the boundary, so that rounding lets no term in.
    return float(np.max(np.abs(slope[l1 > 0]) / l1[l1 > 0])) * (1 + 1e-9)


def budget_lam(route: Route, penalties: Penalties, budget: float, solve: Solve) -> float:
    """The lam at which ridge just meets a budget, or one too small to matter if it does unaided."""
    from scipy.optimize import brentq

    coef, budget = route.start, max(budget, TINY)

    def excess(log_lam: float) -> float:
        nonlocal coef
        coef = solve(np.exp(log_lam), coef).coefs[0]
        return float(np.log(2 * penalties.values(coef) + TINY**2) - np.log(budget))

    # The penalty, lam · budget / 2, cannot exceed the loss before any term is fitted.
    high = np.log(4 * route.test.null_loss / budget + TINY)
    bottom = np.log(DEPTH * reaches(route, penalties).min(initial=np.exp(high)))
    for low in np.arange(high, bottom, -np.log(10))[1:]:
        if excess(low) > 0:
            return float(np.exp(brentq(excess, low, low + np.log(10), xtol=1e-8)))
    return float(np.exp(bottom))


def widen(
    route: Route, penalties: Penalties, top: float, extend: Extend
) -> list[tuple[Stretch, int]]:
    """The penalties worth showing from `top` down, each as a stretch and a row of it."""
    if top == 0:
        return [(extend(np.ones(1), None), 0)]
    problem = route.problem
    bottom = DEPTH * min(reaches(route, penalties).min(), top)
    validated = problem.validation.kind != "none" and problem.rule not in ("aic", "bic")
    stretches: list[Stretch] = []
    flat = False
    while True:
        before = stretches[-1] if stretches else None
        steps = COARSE_STEPS if flat or not penalties.l1.any() else STEPS
        powers = (np.arange(round(route.decades * steps)) + (before is not None)) / steps
        stretches.append(last := extend((before.lams[-1] if before else top) / 10**powers, before))
        errors = np.concatenate([_errors(each, validated) for each in stretches])
        flat = _is_flat(errors[-1 - steps // 2 :]) and last.lams[-1] < FLAT_DEPTH * top
        if last.lams[-1] < bottom or not last.met[-1].all() or _saturated(route, stretches):
            break
        ended = flat and not _may_move_again(route, last)
        if (ended or _is_past(route, stretches, validated)) and not _holds_back(route, last):
            break
    places = [(each, row) for each in stretches for row in range(len(each.lams))]
    return places[: _worth_showing(errors, VISIBLE if validated else FLAT)]


def _worth_showing(errors: Floats, visible: float) -> int:
    """How many of these errors it takes to pass their minimum and to come to rest."""
    best = np.argmax(errors <= (1 + FLAT) * errors.min())
    moving = np.flatnonzero(np.abs(errors - errors[-1]) > visible * errors[-1])
    return int(max(best + MARGIN, moving.max(initial=0) + 1)) + 1


def _errors(stretch: Stretch, validated: bool) -> Floats:
    return stretch.scores.error if validated else stretch.losses


def _is_flat(errors: Floats) -> bool:
    return bool(np.ptp(errors) <= FLAT * errors[-1])


def _saturated(route: Route, stretches: list[Stretch]) -> bool:
    first, last = stretches[0].losses[0], stretches[-1].losses[-1]
    return route.problem.family.has_classes and bool(last < SEPARATED * first)


def _may_move_again(route: Route, stretch: Stretch) -> bool:
    """A term that is nearly a sum of others, as a high power is, enters long after them."""
    live = np.isfinite(route.test.norms)
    tall = int(live.sum()) < route.problem.rows.count
    return route.delicate and tall and not bool(stretch.coefs[-1, live].all())


def _is_past(route: Route, stretches: list[Stretch], validated: bool) -> bool:
    if not validated:
        # The information criteria mean nothing once wide data is on its way to being memorised.
        rows = route.problem.rows.count
        size = int(np.count_nonzero(stretches[-1].coefs[-1]))
        return route.design.width > rows and 2 * size > rows
    unknowns = route.design.width * route.problem.family.outputs
    if not route.test.squared and unknowns <= min(route.problem.rows.count / 5, MAX_FULLY_TRACED):
        return False
    lams = np.concatenate([each.lams for each in stretches])
    errors, se = np.hstack([each.scores for each in stretches])
    best = errors.argmin()
    if lams[-1] < LONG_PAST * lams[best] and not route.exact:
        return True
    return bool(lams[-1] < PAST * lams[best] and errors[-1] > errors[best] + se[best])


def _holds_back(route: Route, stretch: Stretch) -> bool:
    """Without standardising, a column in small units may enter decades after the rest."""
    if route.design.standardize and np.isnan(route.design.factors).all():
        return False
    squares = 2 * (route.test.steepness or 1) * stretch.losses[-1]
    noise = np.sqrt(squares * route.test.weight / route.problem.rows.count)
    return bool((np.abs(stretch.slope) / route.test.norms > HELD_BACK * noise).any())
