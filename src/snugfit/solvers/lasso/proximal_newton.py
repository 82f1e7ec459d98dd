"""Proximal Newton for many elastic nets at once, so that each evaluation is a matrix product.

Each step minimises a quadratic model of the loss plus the exact penalty. The model may be rough,
because a step is kept only if the objective falls, and the test for stopping uses true slopes.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from snugfit.solvers.lasso.active_set import threads_for
from snugfit.solvers.lasso.quadratic import QuadraticSolver, quadratic_solver
from snugfit.solvers.newton import driver
from snugfit.solvers.newton.driver import Point, Proposal, Solution, Step
from snugfit.spec.arrays import Bools, Floats, Ints
from snugfit.spec.penalties.weighted import WeightedPenalty

MAX_STEPS = 200
# A step that leaves more than this share of the violation asks for a better model.
SLOW = 0.4
# A model is solved until this share of the violation is left: more would be lost on a rough one.
FORCING = 0.03
# The most memory that one step's new Hessians may take.
HESSIAN_BYTES = 2**27


class Evaluation(NamedTuple):
    """The loss of some fits, without the penalty.

    losses : (fits,).
    slopes : (fits, terms), minus the gradient.
    allowed : (fits, terms), how far each optimality condition may be violated.
    """

    losses: Floats
    slopes: Floats
    allowed: Floats


class Points(NamedTuple):
    """The fits that need another step.

    fits : their positions in the batch.
    allowed : the violations to which their quadratic models should be solved.
    slow : which of them gained little from their last step, and need a more exact model.
    """

    fits: Ints
    coefs: Floats
    slopes: Floats
    allowed: Floats
    slow: Bools


class Method(NamedTuple):
    """How to evaluate the loss, and how to minimise its quadratic model.

    evaluate : takes the fits' positions in the batch, and their coefficients.
    propose : returns the minimum of each fit's model, and may overwrite its `Points`.
    negligible : for each fit, a share of its loss. A step that is predicted to gain less is taken
        unchecked, and is the last. That fit's final loss and slopes are those from before it.
    """

    evaluate: Callable[[Ints, Floats], Evaluation]
    propose: Callable[[Points], Floats]
    steps: int = MAX_STEPS
    negligible: Floats | None = None


class ProximalStep(Step):
    """Steps to the minimum of a quadratic model of the loss plus the exact penalty."""

    def __init__(self, method: Method, lams: Floats, penalty: WeightedPenalty) -> None:
        self.method, self.lams, self.penalty = method, lams, penalty
        # The violations allowed at the last point evaluated, and where each fit now stands.
        self.trial_allowed: Floats = np.empty(0)
        self.allowed: Floats = np.empty(0)
        # Each fit's worst violation over the one allowed, and whether its last step did little.
        self.excess, self.slow = np.full(len(lams), np.inf), np.zeros(len(lams), dtype=bool)
        # The fits whose last step needs no check, and the point that it is taken to reach.
        self.settled = np.zeros(len(lams), dtype=bool)
        self.expected: Point | None = None

    def evaluate(self, problems: Ints, coef: Floats) -> Point:
        checked = ~self.settled[problems]
        if self.expected is None or checked.all():
            return self._measured(problems, coef)
        point, allowed = self.expected._replace(coef=coef), self.allowed[problems]
        if checked.any():
            found = self._measured(problems[checked], coef[checked])
            point.loss[checked], point.objective[checked] = found.loss, found.objective
            point.gradient[checked], allowed[checked] = found.gradient, self.trial_allowed
        self.trial_allowed = allowed
        return point

    def _measured(self, problems: Ints, coef: Floats) -> Point:
        losses, slopes, self.trial_allowed = self.method.evaluate(problems, coef)
        if not len(self.allowed):
            self.allowed = self.trial_allowed
        objective = losses + self.lams[problems] * self.penalty.values(coef)
        return Point(problems, coef, losses, objective, -slopes)

    def suboptimality(self, here: Point) -> Floats:
        fits = here.problems
        violations = self.penalty.violations(here.coef, -here.gradient, self.lams[fits])
        excess = (np.maximum(violations, 0) / self.allowed[fits]).max(axis=1, initial=0)
        excess[self.settled[fits]] = 0
        self.slow[fits], self.excess[fits] = excess > SLOW * self.excess[fits], excess
        return excess

    def propose(self, here: Point) -> Proposal:
        fits = here.problems
        enough = self.allowed[fits] * np.maximum(FORCING * self.excess[fits], 0.5)[:, None]
        points = Points(fits, here.coef.copy(), -here.gradient, enough, self.slow[fits])
        targets = self.method.propose(points)
        direction = targets - here.coef
        # The penalty has no gradient, so its change over the whole step stands in for one.
        rise = self.lams[fits] * self.penalty.values(targets) - (here.objective - here.loss)
        decrease = np.maximum(-np.vecdot(here.gradient, direction) - rise, 0)
        if (negligible := self.method.negligible) is not None:
            self.settled[fits] = decrease < negligible[fits] * here.loss
            objective = here.objective - decrease / 2
            self.expected = Point(fits, targets, here.loss.copy(), objective, here.gradient.copy())
        return Proposal(direction, decrease)

    def update(self, before: Point, after: Point, accepted: Bools) -> None:
        self.allowed[after.problems[accepted]] = self.trial_allowed[accepted]


def minimise(method: Method, starts: Floats, lams: Floats, penalty: WeightedPenalty) -> Solution:
    """Minimise one elastic net for each of `lams`, from `starts`, shape (fits, terms)."""
    return driver.minimise(ProximalStep(method, lams, penalty), starts, method.steps)


class SharedHessians:
    """Proposes steps from Hessians that similar fits share, and keep while they serve.

    compute : returns the Hessians of these fits at these coefficients, for these levels.
    clusters : (levels, fits). Fits with the same number in a row share a Hessian. Each time a fit
        is slow it moves down a row, to a smaller cluster and a new Hessian.
    """

    def __init__(
        self,
        compute: Callable[[Ints, Floats, Ints], Iterable[Floats]],
        clusters: Ints,
        lams: Floats,
        penalty: WeightedPenalty,
        outputs: int,
    ) -> None:
        self.outputs = outputs
        self.compute, self.clusters, self.lams, self.penalty = compute, clusters, lams, penalty
        self.levels = np.full(len(lams), -1)
        self.models: dict[int, QuadraticSolver] = {}

    def __call__(self, points: Points) -> Floats:
        if points.slow.any() or not self.models:
            self._renew(points)
        users: dict[QuadraticSolver, list[int]] = {}
        for row, fit in enumerate(points.fits.tolist()):
            users.setdefault(self.models[fit], []).append(row)

        def step(model: QuadraticSolver) -> None:
            rows = users[model]
            coefs, lams = points.coefs[rows], self.lams[points.fits[rows]]
            model(coefs, points.slopes[rows], lams, points.allowed[rows])
            points.coefs[rows] = coefs

        list(threads_for(points.coefs.shape[1])(step, list(users)))
        return points.coefs

    def _anchored(self, hessian: Floats, live: Bools) -> Floats:
        """Give curvature to a shift of a free term in every class, which the loss cannot see.

        Without it, rounding would carry the intercepts off together until they lost their digits.
        """
        if self.outputs > 1:
            free = np.flatnonzero(live & (self.penalty.l1 + self.penalty.l2 == 0))
            for term in free.reshape(self.outputs, -1).T:
                hessian[np.ix_(term, term)] += hessian[term, term].mean()
        return hessian

    def _renew(self, points: Points) -> None:
        clusters: dict[tuple[int, int], list[int]] = {}
        wanting = np.flatnonzero(points.slow | (not self.models))
        levels = np.minimum(self.levels[points.fits[wanting]] + 1, len(self.clusters) - 1)
        numbers = self.clusters[levels, points.fits[wanting]]
        for row, level, number in np.transpose([wanting, levels, numbers]).tolist():
            clusters.setdefault((level, number), []).append(row)
        chosen = list(clusters.items())
        if self.models:
            chosen = chosen[: 1 + HESSIAN_BYTES // (8 * points.coefs.shape[1] ** 2)]
        live = np.isfinite(points.allowed[0])
        middles = [rows[len(rows) // 2] for _, rows in chosen]
        levels = np.array([level for (level, _), _ in chosen])
        hessians = self.compute(points.fits[middles], points.coefs[middles], levels)
        for ((level, _), rows), hessian in zip(chosen, hessians, strict=True):
            self.levels[points.fits[rows]] = level
            model = quadratic_solver(self.penalty, self._anchored(hessian, live), live)
            self.models |= dict.fromkeys(points.fits[rows].tolist(), model)


def extrapolate(known_lams: Floats, known: Floats, lams: Floats) -> Floats:
    """Return warm starts for `lams`, (..., lams, terms), from the last two `known` fits.

    Coefficients are extrapolated linearly in log lam, for a limited distance and never past zero.
    """
    last = known[..., -1:, :]
    if len(known_lams) < 2 or not 0 < known_lams[-1] < known_lams[-2]:
        return np.repeat(last, len(lams), axis=-2)
    with np.errstate(divide="ignore"):
        lengths = np.log(lams / known_lams[-1]) / np.log(known_lams[-1] / known_lams[-2])
    starts = last + np.minimum(lengths, len(lams))[:, None] * (last - known[..., -2:-1, :])
    return np.where(starts * last > 0, starts, 0)
