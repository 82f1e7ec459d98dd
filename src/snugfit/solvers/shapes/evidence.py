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
from snugfit.spec.arrays import Floats
from snugfit.spec.caching import cached_property

# A Hessian is renewed once the rows' curvatures have changed by this share, at most so many times.
STALE, MAX_RENEWALS = 0.3, 12
# While penalties are being learned, a fit takes at most so many steps, and may stop this far from
# its minimum in log likelihood, plus this for each degree of freedom.
ROUGH_STEPS, TOLERANCE, DOF_TOLERANCE = 8, 0.2, 0.005
MAX_STEPS = 200
# A quadratic model cannot tell a share of the loss below this from rounding.
MIN_LEFT = 1e-4
# One update changes a variance by at most this factor.
MAX_CHANGE = 100.0
# Each line's variance is drawn toward that of all the lines, as if by so many degrees of freedom.
POOLING = {"line": 4.0}
# Separated classes would drive a variance up for ever. This allows log odds of about 10.
MAX_CLASS_VARIANCE = 100.0
# No penalty is below this share of the rows' weight, so that an exact fit stays well-posed.
MIN_PENALTY = 1e-12


class Scale(NamedTuple):
    """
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
        outputs = len(self._variances)
        dof = np.maximum(1 - self.penalties * self._variances, 0).sum(axis=0)
        # The scores of many classes matter only up to a shared shift, which costs one output.
        return dof * max(outputs - 1, 1) / outputs

    @cached_property
    def _variances(self) -> Floats:
        return self.covariance.variances()

    @property
    def dof(self) -> float:
        return float(self.term_dof.sum())

    def gains(self) -> Floats:
        """(components,): how much each adds to the log evidence, beside all the others.

        This takes the terms as independent. `pruning` has the exact figure.
        """
        variances = self._variances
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
        odds = self.covariance.leverage_odds(own, objective.terms, objective.levels)
        slopes = objective.family.gradient(self.point.mean, sample.block.y)
        return self.point.scores + odds * slopes * (sample.weights * sample.chances)


def _penalties(objective: Objective, hessian: Hessian, precisions: Floats) -> Floats:
    least = MIN_PENALTY * max(float(gram[0, 0]) for gram in hessian.grams)
    return objective.layout.each(np.maximum(precisions, least), 0.0)


def _scatter(objective: Objective, point: Point, weight: float) -> float:
    """What the dispersion is estimated from: in least squares, the residuals' sum of squares."""
    if objective.family.quadratic:
        return 2 * point.sums.loss
    top, bottom = objective.family.scatter(point.mean, objective.sample.block.y) @ objective.weights
    return float(weight * top / max(bottom, 1e-300))


def _updated(fit: Posterior, coef: Floats) -> Floats:
    """MacKay's update of the variances, for these coefficients."""
    objective, layout, variances = fit.objective, fit.objective.layout, fit.variances
    squares, dof = layout.totals((coef**2).sum(axis=0)), layout.totals(fit.term_dof)
    sorts = np.array(
        [
            f"{c.kind}{len(c.predictors)}{c.band}" if c.kind == "product" else c.kind
            for c in layout.components
        ]
    )
    for sort, strength in POOLING.items():
        alike = sorts == sort
        if alike.sum() > 1:
            shared = squares[alike].sum() / max(dof[alike].sum(), 1e-12)
            squares, dof = squares + strength * shared * alike, dof + strength * alike
    fresh = np.clip(
        squares / np.maximum(dof, 1e-12), variances / MAX_CHANGE, variances * MAX_CHANGE
    )
    return np.clip(fresh, 1e-300, MAX_CLASS_VARIANCE if objective.family.has_classes else np.inf)


def _tuned(fit: Posterior, scale: Scale, updates: int) -> tuple[Posterior, float]:
    """Update the variances and the dispersion on the quadratic model of the loss at `fit.point`.

    The point stays where it is. Also returns the share of its loss that a step should leave.
    """
    objective, point, hessian, variances = fit.objective, fit.point, fit.hessian, fit.variances
    family, (loss, gradient, _) = objective.family, point.sums
    scatter = 0.0 if family.has_classes else _scatter(objective, point, scale.weight)
    for _ in range(updates):
        step = -fit.covariance.times(gradient + fit.penalties * point.coef)
        fall = -np.vdot(step, gradient + hessian.times(step) / 2)
        left = max(1 - fall / max(loss, 1e-300), MIN_LEFT if family.quadratic else 0.1)
        variances, dispersion = _updated(fit, point.coef + step), fit.dispersion
        if not family.has_classes:
            dispersion = max(left * scatter / max(scale.observations - fit.dof, 0.5), scale.least)
        fit = _at(objective, point, hessian, variances, dispersion)
    return fit, left


def _at(
    objective: Objective, point: Point, hessian: Hessian, variances: Floats, dispersion: float
) -> Posterior:
    penalties = _penalties(objective, hessian, dispersion / variances)
    covariance = hessian.inverse(penalties)
    return Posterior(objective, point, variances, dispersion, hessian, covariance, penalties)


def _stepped(fit: Posterior, tolerance: float, steps: int) -> tuple[Posterior, bool]:
    """Minimise under the fit's penalties, and say if that has left its Hessian behind."""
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
    coef: Floats,
    variances: Floats,
    dispersion: float,
    tolerance: float,
    hessian: Hessian | None = None,
) -> Posterior:
    """Fit from `coef` under given variances, on this `hessian` for as long as it serves.

    tolerance : how near the minimum to stop, in units of log likelihood.
    """
    point = objective.at(coef)
    for _ in range(MAX_RENEWALS):
        fit = _at(objective, point, hessian or objective.hessian(point), variances, dispersion)
        fit, stale = _stepped(fit, tolerance, MAX_STEPS)
        point, hessian = fit.point, None
        if not stale:
            break
    return fit


def first_dispersion(objective: Objective, coef: Floats, scale: Scale) -> float:
    """The dispersion that goes with a fit that has few degrees of freedom."""
    if objective.family.has_classes:
        return scale.weight / scale.observations
    scatter = _scatter(objective, objective.at(coef), scale.weight)
    return max(scatter / scale.observations, scale.least)


def learn(
    objective: Objective,
    coef: Floats,
    variances: Floats,
    dispersion: float,
    scale: Scale,
    updates: int,
) -> Posterior:
    """Fit from `coef`, with so many `updates` of the variances for each Hessian."""
    point = objective.at(coef)
    fit = _at(objective, point, objective.hessian(point), variances, dispersion)
    for _ in range(MAX_RENEWALS):
        fit, left = _tuned(fit, scale, updates)
        fit, stale = _stepped(fit, TOLERANCE + fit.dof * DOF_TOLERANCE, ROUGH_STEPS)
        if stale:
            hessian = objective.hessian(fit.point)
            fit = _at(objective, fit.point, hessian, fit.variances, fit.dispersion)
        elif left > MIN_LEFT:
            break
    return fit
