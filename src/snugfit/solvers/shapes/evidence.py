"""Learn each component's penalty by maximising the marginal likelihood (the evidence).

A component's coefficients have the prior N(0, variance), and so the penalty dispersion / variance.
MacKay's update sets the variance to the coefficients' sum of squares over their effective degrees
of freedom. Every update needs only the Hessian and the gradient, and no pass over the rows.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from snugfit.solvers.shapes.hessian import Covariance, Hessian
from snugfit.solvers.shapes.objective import Objective, Point
from snugfit.solvers.shapes.sums import left_out_slopes
from snugfit.spec.arrays import Floats
from snugfit.spec.caching import cached_property

# A Hessian is renewed once the rows' curvatures have changed by this share, at most so many times.
STALE, MAX_RENEWALS = 0.3, 12
# While penalties are being learned, a fit takes at most so many steps, and may stop this far from
# its minimum in log likelihood, plus this for each degree of freedom.
ROUGH_STEPS, TOLERANCE, DOF_TOLERANCE = 8, 0.2, 0.005
# The tolerance for each degree of freedom is looser where each step takes a pass over many rows.
DOF_TOLERANCE_OF_PASSES = 0.05
MAX_STEPS = 200
# A quadratic model cannot tell a share of the loss below this from rounding.
MIN_LEFT = 1e-4
# A loss of this many times the quadratic model's may call for a fresh start.
RUNAWAY = 2.0
# One update changes a variance by at most this factor.
MAX_CHANGE = 100.0
# Each line's variance is drawn toward that of all the lines, as if by so many degrees of freedom.
POOLING = 4.0
# Separated classes, or a level of zeros, would drive a variance up for ever. This allows scores of
# about 10.
MAX_LINKED_VARIANCE = 100.0
# No penalty is below this share of the rows' weight, so that an exact fit stays well-posed.
MIN_PENALTY = 1e-12


class Scale(NamedTuple):
    """The size of the data, from which the dispersion is estimated.

    observations : how many independent rows the data stands for.
    weight : their total weight.
    least : a dispersion that is only rounding.
    """

    observations: float
    weight: float
    least: float


@dataclass(frozen=True, eq=False)
class Posterior:
    """A fit, with the variances and dispersion behind its penalties, and its covariance."""

    objective: Objective
    point: Point
    variances: Floats
    dispersion: float
    hessian: Hessian
    covariance: Covariance
    penalties: Floats

    @cached_property
    def term_dof(self) -> Floats:
        """(width,): each term's effective degrees of freedom."""
        outputs = len(self.covariance.variances)
        dof = np.maximum(1 - self.penalties * self.covariance.variances, 0).sum(axis=0)
        # The scores of many classes matter only up to a shared shift, which costs one output.
        return dof * max(outputs - 1, 1) / outputs

    @property
    def dof(self) -> float:
        return float(self.term_dof.sum())

    def constrain(self, other: "Posterior") -> "Posterior":
        """Return `other`, a fit of the same components, under this fit's constraints if any."""
        return other

    @property
    def restricted(self) -> "Posterior":
        """The fit with the covariance that is left when its active constraints are equalities."""
        return self

    def gains(self) -> Floats:
        """(components,): how much each adds to the log evidence, beside all the others.

        This takes the terms as independent. `pruning` has the exact figure.
        """
        variances = self.covariance.variances
        shrunk = np.maximum(self.penalties * variances, 1e-300)
        gains = (self.point.coef**2 / (variances * self.dispersion) + np.log(shrunk)) / 2
        return self.objective.layout.totals(gains.sum(axis=0))

    @cached_property
    def left_out_scores(self) -> Floats:
        """(outputs, sampled rows): each row's scores, one Newton step toward the fit without it.

        For squared error, with no large category, this is exact leave-one-out.
        """
        objective, sample = self.objective, self.objective.sample
        # A sampled row stands for several, but only its own weight is taken out.
        own = self.hessian._replace(weights=self.hessian.weights * sample.chances)
        odds = self.restricted.covariance.leverage_odds(own, objective.terms, objective.levels)
        slopes = left_out_slopes(objective.family, self.point.mean, sample.block.y)
        return self.point.scores + odds * slopes * (sample.weights * sample.chances)


def _penalties(objective: Objective, hessian: Hessian, precisions: Floats) -> Floats:
    least = MIN_PENALTY * max(float(gram[0, 0]) for gram in hessian.grams)
    return objective.layout.each(np.maximum(precisions, least), 0.0)


def scatter_of(objective: Objective, point: Point, weight: float) -> float:
    """Return the numerator of the dispersion: in least squares, the residual sum of squares."""
    if objective.family.quadratic:
        return 2 * point.sums.loss
    top, bottom = objective.family.scatter(point.mean, objective.sample.block.y) @ objective.weights
    return float(weight * top / max(bottom, 1e-300)) * point.loss_share


def _updated(fit: Posterior, coef: Floats) -> Floats:
    """MacKay's update of the variances, for these coefficients."""
    objective, layout, variances = fit.objective, fit.objective.layout, fit.variances
    squares, dof = layout.totals((coef**2).sum(axis=0)), layout.totals(fit.term_dof)
    if (lines := layout.lines).sum() > 1:
        shared = squares[lines].sum() / max(dof[lines].sum(), 1e-12)
        squares, dof = squares + POOLING * shared * lines, dof + POOLING * lines
    fresh = np.clip(
        squares / np.maximum(dof, 1e-12), variances / MAX_CHANGE, variances * MAX_CHANGE
    )
    return np.clip(fresh, 1e-300, MAX_LINKED_VARIANCE if objective.family.is_bounded else np.inf)


def _tuned(fit: Posterior, scale: Scale, updates: int) -> tuple[Posterior, float]:
    """Update the variances and the dispersion on the quadratic model of the loss at `fit.point`.

    The point stays where it is. Also returns the share of its loss that a step should leave.
    """
    objective, point, hessian, family = fit.objective, fit.point, fit.hessian, fit.objective.family
    scatter = 0.0 if family.has_classes else scatter_of(objective, point, scale.weight)
    for _ in range(updates):
        best, dispersion = _predicted_minimum(fit), fit.dispersion
        left = best.loss_share / point.loss_share
        left = max(left, MIN_LEFT if family.quadratic else 0.1)
        if not family.has_classes:
            dispersion = max(left * scatter / max(scale.observations - fit.dof, 0.5), scale.least)
        fit = posterior_at(objective, point, hessian, _updated(fit, best.coef), dispersion)
    return fit, left


def _predicted_minimum(fit: Posterior) -> Point:
    point = fit.point
    step = -fit.covariance.times(point.sums.gradient + fit.penalties * point.coef)
    return point.moved(step, fit.hessian)


def retuned(fit: Posterior, scale: Scale, updates: int) -> Posterior:
    """Update the variances and move to the minimum, all on the quadratic model of the loss."""
    fit = _tuned(fit, scale, updates)[0]
    return replace(fit, point=_predicted_minimum(fit))


def posterior_at(
    objective: Objective, point: Point, hessian: Hessian, variances: Floats, dispersion: float
) -> Posterior:
    penalties = _penalties(objective, hessian, dispersion / variances)
    covariance = hessian.inverse(penalties)
    return Posterior(objective, point, variances, dispersion, hessian, covariance, penalties)


def _stepped(fit: Posterior, tolerance: float, steps: int) -> tuple[Posterior, bool]:
    """Minimise under the fit's penalties. Also return whether its Hessian is now stale."""
    objective, weights = fit.objective, fit.hessian.weights
    tolerance *= fit.dispersion
    point = objective.minimise(fit.point, fit.penalties, fit.covariance, tolerance, steps)
    stale = False
    if not objective.family.quadratic:
        now = objective.curvatures(point)
        stale = np.abs(now - weights).sum() > STALE * now.sum()
    return replace(fit, point=point), stale


def solve(
    objective: Objective,
    point: Point,
    variances: Floats,
    dispersion: float,
    tolerance: float,
    hessian: Hessian | None = None,
) -> Posterior:
    """Fit from `point` under given variances, on this `hessian` for as long as it serves.

    tolerance : how near the minimum to stop, in units of log likelihood.
    """
    for _ in range(MAX_RENEWALS):
        fit = posterior_at(
            objective, point, hessian or objective.hessian(point), variances, dispersion
        )
        fit, stale = _stepped(fit, tolerance, MAX_STEPS)
        point, hessian = fit.point, None
        if not stale:
            break
    return fit


def _roughly_stepped(fit: Posterior) -> tuple[Posterior, bool]:
    """As `_stepped`, to the accuracy that learning needs. A stale Hessian is renewed."""
    each = DOF_TOLERANCE_OF_PASSES if fit.objective.passes else DOF_TOLERANCE
    fit, stale = _stepped(fit, TOLERANCE + fit.dof * each, ROUGH_STEPS)
    if stale:
        hessian = fit.objective.hessian(fit.point)
        fit = posterior_at(fit.objective, fit.point, hessian, fit.variances, fit.dispersion)
    return fit, stale


def settled(fit: Posterior) -> Posterior:
    """Recompute the scores of a fit that was moved only on the quadratic model.

    Rows beyond the sample keep the sums that the model predicts, which spares a pass over them.
    """
    objective, point = fit.objective, fit.point
    if objective.passes and objective.family.quadratic:
        scores = objective.scores(point.coef)
        return replace(fit, point=Point(point.coef, point.sums, scores, scores))
    actual = objective.at(point.coef)
    if not actual.sums.loss <= RUNAWAY * point.sums.loss:
        # Under a link, the quadratic model cannot see a wild row's loss explode.
        constant = objective.at(point.coef * (np.arange(point.coef.shape[1]) == 0))
        if not actual.sums.loss <= constant.sums.loss:
            return solve(objective, constant, fit.variances, fit.dispersion, TOLERANCE)
    return _roughly_stepped(replace(fit, point=actual))[0]


def learn(fit: Posterior, scale: Scale, updates: int) -> Posterior:
    """Learn the variances and the coefficients together, with so many updates for each Hessian."""
    for _ in range(MAX_RENEWALS):
        fit, left = _tuned(fit, scale, updates)
        fit, stale = _roughly_stepped(fit)
        if not stale and left > MIN_LEFT:
            break
    return fit
