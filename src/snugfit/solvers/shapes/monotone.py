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
from snugfit.solvers.shapes.elimination import Elimination, penalised_gram
from snugfit.solvers.shapes.evidence import STALE, Posterior, posterior_at
from snugfit.solvers.shapes.hessian import Covariance, inverse_root
from snugfit.solvers.shapes.projection import Inequalities, Rows, project
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.caching import cached_property
from snugfit.terms.shapes.monotone import Steps, monotone_curves, steps_along
from snugfit.terms.shapes.predictor import Predictor
from snugfit.terms.shapes.tabulation import Tabulation

# A fit takes at most so many steps, and remembers so many of them.
MAX_STEPS, MEMORY = 200, 4
# The fit ends this near its minimum, in log likelihood, plus this for each dof.
TOLERANCE, DOF_TOLERANCE = 1e-3, 1e-3
# A projection takes about this many steps.
PROJECTION_STEPS = 20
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
    """The `inequalities` on the floors and then the coefficients of the `bound` terms.

    firsts : (floors + 1,), the first row that bounds each floor, and then the curves' first row.
    """

    inequalities: Inequalities
    firsts: Ints
    bound: Ints

    @classmethod
    def of(cls, tabulation: Tabulation, signs: Floats) -> "Constraint":
        columns = list(_steps_of_terms(tabulation, monotone_curves(tabulation, signs)))
        floors = sum(steps.values.shape[1] for column in columns for _, steps in column[1:])
        moving = [own for column in columns for own, _ in column]
        bound = np.unique(np.concatenate([np.empty(0, int), *moving]))
        bounds, totals, sizes = [], [], []  # type: ignore[var-annotated]
        for (terms, curve), *products in columns:
            first, shares = len(sizes), []
            for own, steps in products:
                _, intervals, cells = steps.values.shape
                places = np.append(
                    len(sizes) + np.arange(intervals), floors + bound.searchsorted(own)
                )
                identity, values = (
                    np.eye(intervals),
                    steps.values.reshape(len(own), intervals * cells),
                )
                bounds.append(Rows(places, np.hstack([-identity.repeat(cells, axis=0), values.T])))
                shares.append(identity[steps.within] * steps.shares[:, None])
                sizes += [cells] * intervals
            places = np.append(np.arange(first, len(sizes)), floors + bound.searchsorted(terms))
            totals.append(Rows(places, np.hstack([*shares, curve.values[..., 0].T])))
        inequalities = Inequalities([*bounds, *totals], floors + len(bound))
        return cls(inequalities, np.cumsum([0, *sizes]), bound)

    def _with_floors(self, coef: Floats) -> Floats:
        """The highest floors that these coefficients, (width,), allow, and then the bound ones."""
        *firsts, last = self.firsts
        point = np.append(np.zeros(len(firsts)), coef[self.bound])
        if firsts:
            steps = self.inequalities.times(point)[:last]
            point[: len(firsts)] = np.minimum.reduceat(steps, firsts)
        return point

    def holds(self, coef: Floats) -> bool:
        if not self.inequalities.count:
            return True
        return bool(
            (self.inequalities.times(self._with_floors(coef))[self.firsts[-1] :] >= 0).all()
        )

    def nearest(
        self, coef: Floats, reduced: Elimination, dispersion: float, tolerance: float
    ) -> tuple[Floats, Floats]:
        """Project the coefficients, and also return the inequalities' weights at the result."""
        inequalities, (*firsts, last) = self.inequalities, self.firsts
        floors, start = len(firsts), self._with_floors(coef)
        covariance, metric = (
            np.pad(matrix, (floors, 0))
            for matrix in (reduced.root.T @ reduced.root, reduced.metric)
        )
        errors = np.sqrt(np.abs(inequalities.variances(covariance)))
        if floors:
            # The cells under one floor share a scale, since some of them no term moves.
            shared = np.maximum.reduceat(errors[:last], firsts)
            errors[:last] = shared.repeat(np.diff(self.firsts))
        errors = np.maximum(errors, 1e-6 * errors.max())
        # In units of the noise, the objective is a log likelihood whatever the target's scale.
        noise = dispersion**0.5
        point, weights = project(inequalities, metric, start / noise, errors, tolerance)
        return coef + reduced.completed((noise * point - start)[floors:]), weights

    def bound_root(self, fit: Posterior, weights: Floats | None) -> Floats:
        """The root of the dense terms' covariance, if the inequalities that bind are equalities."""
        if weights is None:
            return fit.covariance.roots[0]
        floors = len(self.firsts) - 1
        total = np.pad(penalised_gram(fit), (floors, 0))
        places = np.append(np.arange(floors), floors + self.bound)
        own = np.ix_(places, places)
        total[own] = self.inequalities.added_to(total[own], weights)
        return inverse_root(total)[floors:, floors:]

    def imposed_on(self, fit: Posterior) -> "MonotonePosterior":
        step, objective = _ProjectedStep(fit, self), fit.objective
        start, converged = step.projected(fit.point.coef), True
        exact = objective.family.quadratic and not objective.passes and len(objective.levels) < 2
        if (moved := (start != fit.point.coef).any()) and exact:
            step.fit = replace(fit, point=objective.at(start))  # The quadratic model is the loss.
        elif moved:
            converged = bool(driver.minimise(step, start, MAX_STEPS).converged[0])
        fit = step.fit
        known = fit.objective, fit.point, fit.variances, fit.dispersion, fit.hessian, fit.covariance
        work = step.projections * PROJECTION_STEPS * self.inequalities.work
        root = self.bound_root(fit, step.weights)
        return MonotonePosterior(*known, fit.penalties, self, root, work, converged)


@dataclass(frozen=True, eq=False)
class MonotonePosterior(Posterior):
    """A constrained fit. Its `covariance` ignores the constraint, which keeps bands wide enough.

    bound_root : the root of the covariance that is left when binding inequalities are equalities.
    work : about how many operations its projections took.
    converged : whether it met its tolerance. The constraint holds either way.
    """

    constraint: Constraint
    bound_root: Floats
    work: float
    converged: bool

    def constrain(self, other: Posterior) -> Posterior:
        return self.constraint.imposed_on(other)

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
    return fit if signs is None else Constraint.of(tabulation, signs).imposed_on(fit)


class _ProjectedStep(driver.Step):
    """Steps to the constrained minimum of the quadratic model. `fit` is where it stands."""

    def __init__(self, fit: Posterior, constraint: Constraint) -> None:
        self.fit, self.constraint = fit, constraint
        self.tolerance = (TOLERANCE + DOF_TOLERANCE * fit.dof) * fit.dispersion
        self.latest, self.projections = fit.point, 0
        self.weights: Floats | None = None
        self.proposal: driver.Proposal | None = None
        self.pairs: deque[tuple[Floats, Floats]] = deque(maxlen=MEMORY)

    @cached_property
    def reduced(self) -> Elimination:
        return Elimination(self.fit, self.constraint.bound)

    def projected(self, coef: Floats) -> Floats:
        """The nearest monotone coefficients, (1, width)."""
        dispersion, self.weights = self.fit.dispersion, None
        if self.constraint.holds(coef[0]):
            return coef
        self.projections += 1
        nearest, self.weights = self.constraint.nearest(
            coef[0], self.reduced, dispersion, self.tolerance / dispersion / 2
        )
        return nearest[None]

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
                vars(self).pop("reduced", None)
        self.fit = fit

    def suboptimality(self, here: driver.Point) -> Floats:
        rounding = 8 * np.finfo(self.fit.objective.terms.dtype).eps * abs(here.objective[0])
        enough = 2 * (self.tolerance + rounding + 1e-300)
        while True:
            coef, gradient = self._accelerated(here)
            direction = self.projected(coef + self.reduced.newton_step(gradient[0])) - here.coef
            self.proposal = driver.Proposal(direction, -np.vecdot(here.gradient, direction))
            if not self.pairs or self.proposal.decrease[0] > enough:
                return self.proposal.decrease / enough
            self.pairs.clear()  # Only a plain step can show that the fit has converged.

    def _accelerated(self, here: driver.Point) -> tuple[Floats, Floats]:
        """Return the best point in the span of the last few steps, and its gradient, by secants.

        Plain steps are slow where the Hessian is rough: for a robust loss, or two large categories.
        """
        if not self.pairs:
            return here.coef, here.gradient
        steps, changes = np.array(self.pairs).swapaxes(0, 1)
        shares = np.linalg.lstsq(steps @ changes.T, -steps @ here.gradient[0])[0]
        return here.coef + shares @ steps, here.gradient + shares @ changes

    def propose(self, here: driver.Point) -> driver.Proposal | None:
        return self.proposal

    def update(self, before: driver.Point, after: driver.Point, accepted: Any) -> None:
        self.pairs.append((after.coef[0] - before.coef[0], (after.gradient - before.gradient)[0]))
        self._move()
