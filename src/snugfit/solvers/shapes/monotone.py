"""Fit a sum of shapes, at its learned penalties, under the constraint that it is monotone.

Each interval of each product gets a further unknown, its floor, which no cell's step may be below.
The curve's step plus the floors must not be negative. Every Newton step is projected onto those
inequalities, in the metric of the penalised Hessian.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from snugfit.solvers.newton import driver
from snugfit.solvers.shapes.evidence import STALE, Posterior, posterior_at
from snugfit.solvers.shapes.hessian import Covariance
from snugfit.solvers.shapes.projection import Inequalities, Projection, Rows, project
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.caching import cached_property
from snugfit.terms.shapes.monotone import Steps, monotone_curves, steps_along
from snugfit.terms.shapes.predictor import Predictor
from snugfit.terms.shapes.tabulation import Tabulation

# A fit takes at most so many steps, and remembers so many of them.
MAX_STEPS, MEMORY = 50, 4
# The fit ends this near its minimum, in log likelihood, plus this for each dof.
TOLERANCE, DOF_TOLERANCE = 1e-3, 1e-3
# Terms are turned into tables this many at a time.
TERMS = 128


def _steps_of_terms(
    tabulation: Tabulation, curves: list[tuple[Predictor, float]]
) -> Iterator[list[tuple[Ints, Steps]]]:
    """For each curve and then each of its products: the terms that move it, and their steps."""
    layout, places = tabulation.layout, np.arange(tabulation.layout.width)
    bound = {curve for curve, _ in curves}
    own = [places[layout.places[c]] for c in layout.dense if not bound.isdisjoint(c.predictors)]
    terms, parts = np.concatenate([places[:0], *own]), [[] for _ in curves]  # type: ignore[var-annotated]
    for first in range(0, len(terms), TERMS):
        some = terms[first : first + TERMS]
        tables = tabulation.tables(1.0 * (some[:, None] == places))[1]
        for found, (curve, sign) in zip(parts, curves, strict=True):
            found.append([])
            for steps in steps_along(tabulation, tables, curve, sign):
                moving = steps.values.any(axis=(1, 2))
                found[-1].append((some[moving], steps._replace(values=steps.values[moving])))
    for found in parts:
        yield [
            (
                np.concatenate([terms for terms, _ in same]),
                same[0][1]._replace(values=np.concatenate([steps.values for _, steps in same])),
            )
            for same in zip(*found, strict=True)
        ]


class Constraint(NamedTuple):
    """The `inequalities` on the floors and then the dense coefficients.

    firsts : (floors + 1,), the first row that bounds each floor, and then the curves' first row.
    """

    inequalities: Inequalities
    firsts: Ints

    @classmethod
    def of(cls, tabulation: Tabulation, signs: Floats) -> "Constraint":
        columns = list(_steps_of_terms(tabulation, monotone_curves(tabulation, signs)))
        floors = sum(steps.values.shape[1] for column in columns for _, steps in column[1:])
        bounds, totals, sizes = [], [], []  # type: ignore[var-annotated]
        for (terms, curve), *products in columns:
            first, shares = len(sizes), []
            for own, steps in products:
                _, intervals, cells = steps.values.shape
                places = np.append(len(sizes) + np.arange(intervals), floors + own)
                identity, values = (
                    np.eye(intervals),
                    steps.values.reshape(len(own), intervals * cells),
                )
                bounds.append(Rows(places, np.hstack([-identity.repeat(cells, axis=0), values.T])))
                shares.append(identity[steps.within] * steps.shares[:, None])
                sizes += [cells] * intervals
            places = np.append(np.arange(first, len(sizes)), floors + terms)
            totals.append(Rows(places, np.hstack([*shares, curve.values[..., 0].T])))
        width = floors + tabulation.layout.dense_width
        return cls(Inequalities([*bounds, *totals], width), np.cumsum([0, *sizes]))

    def nearest(
        self, coef: Floats, root: Floats, dispersion: float, tolerance: float
    ) -> Projection:
        """Project dense coefficients whose covariance is `dispersion` times root'root."""
        inequalities, (*firsts, last) = self.inequalities, self.firsts
        floors, width = len(firsts), inequalities.width
        start = np.append(np.zeros(floors), coef)
        if not inequalities.count:
            return Projection(coef, root)
        if floors:
            start[:floors] = np.minimum.reduceat(inequalities.times(start)[:last], firsts)
        if (inequalities.times(start)[last:] >= 0).all():
            return Projection(coef, root)
        # In units of the noise, the objective is a log likelihood whatever the target's scale.
        noise, (covariance, metric) = dispersion**0.5, np.zeros((2, width, width))
        factor = np.linalg.inv(root)
        covariance[floors:, floors:], metric[floors:, floors:] = root.T @ root, factor @ factor.T
        errors = np.sqrt(np.abs(inequalities.variances(covariance)))
        if floors:
            # The cells under one floor share a scale, since some of them no term moves.
            shared = np.maximum.reduceat(errors[:last], firsts)
            errors[:last] = shared.repeat(np.diff(self.firsts))
        errors = np.maximum(errors, 1e-6 * errors.max())
        found = project(inequalities, metric, start / noise, errors, tolerance)
        return Projection(noise * found.point[floors:], found.root[floors:, floors:])


@dataclass(frozen=True, eq=False)
class MonotonePosterior(Posterior):
    """A constrained fit. Its `covariance` ignores the constraint, which keeps bands wide enough.

    bound_root : the root of the covariance that is left when binding inequalities are equalities.
    """

    constraint: Constraint
    bound_root: Floats

    def constrain(self, other: Posterior) -> Posterior:
        return _solved(other, self.constraint)

    @property
    def restricted(self) -> Posterior:
        covariance = Covariance([self.bound_root], self.covariance.diagonal)
        known = self.objective, self.point, self.variances, self.dispersion, self.hessian
        return Posterior(*known, covariance, self.penalties)

    @cached_property
    def term_dof(self) -> Floats:
        root, (gram,) = self.bound_root, self.hessian.grams
        dense = np.einsum("ij,ij->j", root, root @ gram)
        return np.append(dense, self.covariance.diagonal[0] * self.hessian.diagonal[0])


def constrained(fit: Posterior, tabulation: Tabulation, signs: Floats | None) -> Posterior:
    """The same fit, made to rise or fall with each input that has a sign."""
    return fit if signs is None else _solved(fit, Constraint.of(tabulation, signs))


def _solved(fit: Posterior, constraint: Constraint) -> MonotonePosterior:
    step, objective = _ProjectedStep(fit, constraint), fit.objective
    start = step.projected(fit.point.coef)
    exact = objective.family.quadratic and not objective.passes and not objective.levels
    if (moved := (start != fit.point.coef).any()) and exact:
        step.fit = replace(fit, point=objective.at(start))  # The quadratic model is the loss.
    elif moved:
        driver.minimise(step, start, MAX_STEPS)
    fit = step.fit
    known = fit.objective, fit.point, fit.variances, fit.dispersion, fit.hessian, fit.covariance
    return MonotonePosterior(*known, fit.penalties, constraint, step.bound_root)


class _ProjectedStep(driver.Step):
    """Steps to the constrained minimum of the quadratic model. `fit` is where it stands."""

    def __init__(self, fit: Posterior, constraint: Constraint) -> None:
        self.fit, self.constraint = fit, constraint
        self.tolerance = (TOLERANCE + DOF_TOLERANCE * fit.dof) * fit.dispersion
        self.latest, (self.bound_root,) = fit.point, fit.covariance.roots
        self.proposal: driver.Proposal | None = None
        self.pairs: deque[tuple[Floats, Floats]] = deque(maxlen=MEMORY)

    def projected(self, coef: Floats) -> Floats:
        """The nearest monotone coefficients, (1, width)."""
        (root,), dispersion, nearest = self.fit.covariance.roots, self.fit.dispersion, coef.copy()
        nearest[0, : len(root)], self.bound_root = self.constraint.nearest(
            coef[0, : len(root)], root, dispersion, self.tolerance / dispersion / 2
        )
        return nearest

    def evaluate(self, problems: Ints, coef: Floats) -> driver.Point:
        self.latest = self.fit.objective.at(coef)
        if self.proposal is None:
            self._move()
        (loss, gradient, _), shrinkage = self.latest.sums, self.fit.penalties * coef
        objective = np.array([loss + np.vdot(shrinkage, coef) / 2])
        return driver.Point(problems, coef, np.array([loss]), objective, gradient + shrinkage)

    def _move(self) -> None:
        """Go to the point last evaluated, with a new Hessian if the old one is stale there."""
        fit, objective = replace(self.fit, point=self.latest), self.fit.objective
        if not objective.family.quadratic:
            now = objective.curvatures(fit.point)
            if np.abs(now - fit.hessian.weights).sum() > STALE * now.sum():
                hessian = objective.hessian(fit.point)
                fit = posterior_at(objective, fit.point, hessian, fit.variances, fit.dispersion)
        self.fit = fit

    def suboptimality(self, here: driver.Point) -> Floats:
        rounding = 8 * np.finfo(self.fit.objective.terms.dtype).eps * abs(here.objective[0])
        enough = 2 * (self.tolerance + rounding + 1e-300)
        while True:
            coef, gradient = self._accelerated(here)
            direction = self.projected(coef - self.fit.covariance.times(gradient)) - here.coef
            self.proposal = driver.Proposal(direction, -np.vecdot(here.gradient, direction))
            if not self.pairs or self.proposal.decrease[0] > enough:
                return self.proposal.decrease / enough
            self.pairs.clear()  # Only a plain step can show that the fit has converged.

    def _accelerated(self, here: driver.Point) -> tuple[Floats, Floats]:
        """The best point along the last few steps, and its gradient, as secants predict them.

        The Hessian ignores how a large category overlaps the other terms, so plain steps zigzag.
        """
        if not self.pairs:
            return here.coef, here.gradient
        steps, changes = np.array(self.pairs).swapaxes(0, 1)
        shares = np.linalg.lstsq(steps @ changes.T, -steps @ here.gradient[0])[0]
        return here.coef + shares @ steps, here.gradient + shares @ changes

    def propose(self, here: driver.Point) -> driver.Proposal | None:
        return self.proposal

    def update(self, before: driver.Point, after: driver.Point, accepted: Any) -> None:
        if self.fit.objective.levels:
            self.pairs.append(
                (after.coef[0] - before.coef[0], (after.gradient - before.gradient)[0])
            )
        self._move()
