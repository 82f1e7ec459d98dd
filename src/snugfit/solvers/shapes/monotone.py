"""Fit a sum of shapes, at its learned penalties, under the constraint that it is monotone.

Each interval of each product gets a further unknown, its floor, which no cell's step may be below.
The curve's step plus the floors must not be negative. Those inequalities are many, so they are
added as they are violated (the cutting-plane method). Every Newton step is projected onto them, in
the metric of the penalised Hessian.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from snugfit.rows.threads import check_interrupt
from snugfit.solvers.newton import driver
from snugfit.solvers.shapes.evidence import STALE, Posterior, posterior_at
from snugfit.solvers.shapes.hessian import Covariance
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.caching import cached_property
from snugfit.terms.shapes.monotone import Steps, monotone_curves, steps_along
from snugfit.terms.shapes.predictor import Predictor
from snugfit.terms.shapes.tabulation import Tabulation

# A floor is as free to move as a step with this many times its standard error.
FLOOR_FREEDOM = 100.0
# An inequality may be missed by this many standard errors. The model's tables then make that up.
SLACK = 1e-5
# A round adds at most so many cuts for each floor. One that does not bind lasts so many rounds.
CUTS_PER_FLOOR, IDLE_ROUNDS = 4, 2
MAX_CUTTING_ROUNDS, MAX_STEPS = 200, 50
# The fit ends this near its minimum, in log likelihood, plus this for each dof.
TOLERANCE, DOF_TOLERANCE = 1e-3, 1e-3
# Terms are turned into tables this many at a time.
TERMS = 128


class Column(NamedTuple):
    """A monotone column: the `terms` that involve it, and the steps that each gives each table.

    floors : for each of `products`, its floors' places among the unknowns.
    """

    terms: Ints
    curve: Steps
    products: list[Steps]
    floors: list[Ints]

    @classmethod
    def of(cls, tabulation: Tabulation, curve: Predictor, sign: float, place: int) -> "Column":
        """Its floors start at this `place`."""
        layout, places = tabulation.layout, np.arange(tabulation.layout.width)
        own = [places[layout.places[c]] for c in layout.dense if curve in c.predictors]
        terms, parts = np.concatenate(own), []
        for first in range(0, len(terms), TERMS):
            tables = tabulation.tables(1.0 * (terms[first : first + TERMS, None] == places))[1]
            parts.append(list(steps_along(tabulation, tables, curve, sign)))
        alone, *products = (
            same[0]._replace(values=np.concatenate([each.values for each in same]))
            for same in zip(*parts, strict=True)
        )
        ends = np.cumsum([place, *(each.values.shape[1] for each in products)])
        return cls(terms, alone, products, [np.arange(*pair) for pair in pairwise(ends)])

    def least_steps(self, coef: Floats) -> Iterator[Floats]:
        for product in self.products:
            yield np.tensordot(coef[self.terms], product.values, 1).min(axis=1)

    def step_errors(self, root: Floats) -> Iterator[Floats]:
        """For each floor, the standard error of the step that the terms move most."""
        for values, _, _ in self.products:
            cells = np.einsum("tic,tic->ic", values, values).argmax(axis=1)
            rows = values[:, np.arange(len(cells)), cells]
            yield np.linalg.norm(root[:, self.terms] @ rows, axis=0)

    def violated(self, unknowns: Floats) -> Iterator[Floats]:
        """(cuts, unknowns): the inequalities that these coefficients and floors break most."""
        totals = np.zeros((len(self.curve.shares), len(unknowns)))
        totals[:, self.terms] = self.curve.values[..., 0].T
        for (values, within, shares), floors in zip(self.products, self.floors, strict=True):
            totals[np.arange(len(totals)), floors[within]] = shares
            room = np.tensordot(unknowns[self.terms], values, 1) - unknowns[floors, None]
            worst = np.argsort(room, axis=1)[:, :CUTS_PER_FLOOR]
            intervals, ranks = np.nonzero(np.take_along_axis(room, worst, 1) < 0)
            cuts = np.zeros((len(intervals), len(unknowns)))
            cuts[:, self.terms] = values[:, intervals, worst[intervals, ranks]].T
            cuts[np.arange(len(cuts)), floors[intervals]] = -1
            yield cuts
        yield totals[totals @ unknowns < 0]


def _root_with_floors(fit: Posterior, columns: list[Column]) -> Floats:
    """A root of the covariance of the unknowns: the dense coefficients, and then the floors."""
    (root,) = fit.covariance.roots
    errors = [each for column in columns for each in column.step_errors(root)]
    whole = np.diag(FLOOR_FREEDOM * np.concatenate([np.zeros(len(root)), *errors]))
    whole[: len(root), : len(root)] = root
    return whole


@dataclass(frozen=True, eq=False)
class MonotonePosterior(Posterior):
    """A constrained fit. Its `covariance` ignores the constraints, which keeps bands wide enough.

    active : (cuts, unknowns), the inequalities that hold the fit back.
    """

    columns: list[Column]
    active: Floats

    def constrain(self, other: Posterior) -> Posterior:
        return _solved(other, self.columns, self.active)

    @cached_property
    def _restricted(self) -> Posterior:
        covariance, dense = self.covariance, self.objective.layout.dense_width
        if len(self.active):
            root = _root_with_floors(self, self.columns)
            _, sizes, directions = np.linalg.svd(_whitened(self.active, root)[0], False)
            held, root = directions[sizes > 1e-9 * sizes[0]], root[:, :dense]
            # A trace of the free root keeps the factor invertible.
            root = np.vstack([root - held.T @ (held @ root), 1e-6 * root[:dense]])
            # Reversing the columns makes the factor lower triangular, as a root must be.
            factor: Any = np.linalg.qr(root[:, ::-1], mode="r")
            covariance = Covariance([factor[::-1, ::-1].copy()], covariance.diagonal)
        known = self.objective, self.point, self.variances, self.dispersion, self.hessian
        return Posterior(*known, covariance, self.penalties)

    @property
    def restricted(self) -> Posterior:
        return self._restricted

    @cached_property
    def term_dof(self) -> Floats:
        covariance, hessian = self.restricted.covariance, self.hessian
        (root,), (gram,) = covariance.roots, hessian.grams
        dense = np.einsum("ij,ij->j", root, root @ gram)
        return np.append(dense, covariance.diagonal[0] * hessian.diagonal[0])


def constrained(fit: Posterior, tabulation: Tabulation, signs: Floats | None) -> Posterior:
    """The same fit, made to rise or fall with each input that has a sign."""
    if signs is None:
        return fit
    columns, unknowns = [], fit.objective.layout.dense_width
    for curve, sign in monotone_curves(tabulation, signs):
        columns.append(Column.of(tabulation, curve, sign, unknowns))
        unknowns += sum(map(len, columns[-1].floors))
    return _solved(fit, columns, np.empty((0, unknowns)))


def _solved(fit: Posterior, columns: list[Column], cuts: Floats) -> MonotonePosterior:
    """Constrain an unconstrained `fit`. The `cuts` of a similar one save some rounds."""
    step = _ProjectedStep(fit, columns, cuts)
    start = step.projected(fit.point.coef)
    objective = fit.objective
    exact = objective.family.quadratic and not objective.passes and not objective.levels
    if len(step.cuts) and exact:  # The quadratic model is then the loss itself.
        step.fit = replace(fit, point=objective.at(start))
    elif len(step.cuts):
        driver.minimise(step, start, MAX_STEPS)
    fit = step.fit
    known = fit.objective, fit.point, fit.variances, fit.dispersion, fit.hessian, fit.covariance
    return MonotonePosterior(*known, fit.penalties, columns, step.cuts)


def _whitened(cuts: Floats, root: Floats) -> tuple[Floats, Floats]:
    """The cuts' unit normals where the covariance is the identity, and their former lengths."""
    normals = cuts @ root.T
    lengths = np.maximum(np.linalg.norm(normals, axis=1), 1e-300)
    return normals / lengths[:, None], lengths


def _least_distance(normals: Floats, bounds: Floats) -> tuple[Floats, Floats]:
    """The shortest z with normals · z ≥ bounds, and a multiple of the Lagrange multipliers.

    Lawson and Hanson's reduction to non-negative least squares allows dependent normals.
    """
    from scipy.optimize import nnls

    if (scale := bounds.max(initial=0)) <= 0:
        return np.zeros(normals.shape[1]), np.zeros(len(bounds))
    system = np.vstack([normals.T, bounds / scale])
    target = np.append(np.zeros(normals.shape[1]), 1)
    multipliers = nnls(system, target, maxiter=100 * len(bounds))[0]
    residual = system @ multipliers - target
    return -scale * residual[:-1] / residual[-1], multipliers


class _ProjectedStep(driver.Step):
    """Steps to the constrained minimum of the quadratic model. `fit` is where it stands."""

    def __init__(self, fit: Posterior, columns: list[Column], cuts: Floats) -> None:
        self.fit, self.columns, self.cuts = fit, columns, cuts
        self.tolerance = (TOLERANCE + DOF_TOLERANCE * fit.dof) * fit.dispersion
        self.latest = fit.point
        self.proposal: driver.Proposal | None = None

    def projected(self, coef: Floats) -> Floats:
        """The nearest monotone coefficients, (1, width). The cuts that bind there are kept."""
        root, nearest = _root_with_floors(self.fit, self.columns), coef.copy()
        dense, slack = self.fit.objective.layout.dense_width, SLACK * self.fit.dispersion**0.5
        floors = [each for column in self.columns for each in column.least_steps(coef[0])]
        free, idle = np.concatenate([coef[0, :dense], *floors]), np.zeros(len(self.cuts))
        cuts, (normals, lengths) = self.cuts, _whitened(self.cuts, root)
        for _ in range(MAX_CUTTING_ROUNDS):
            check_interrupt()
            shift, multipliers = _least_distance(normals, -(cuts @ free) / lengths)
            unknowns, idle = free + shift @ root, np.where(multipliers > 0, 0, idle + 1)
            nearest[0, :dense] = unknowns[:dense]
            self.cuts, kept = cuts[idle == 0], idle < IDLE_ROUNDS
            new = np.vstack([cuts[:0], *(v for c in self.columns for v in c.violated(unknowns))])
            new_normals, new_lengths = _whitened(new, root)
            if not (missed := new @ unknowns < -slack * new_lengths).any():
                break
            cuts = np.vstack([cuts[kept], new[missed]])
            idle = np.append(idle[kept], np.zeros(missed.sum()))
            normals = np.vstack([normals[kept], new_normals[missed]])
            lengths = np.append(lengths[kept], new_lengths[missed])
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
        direction = self.projected(here.coef - self.fit.covariance.times(here.gradient)) - here.coef
        self.proposal = driver.Proposal(direction, -np.vecdot(here.gradient, direction))
        rounding = 8 * np.finfo(self.fit.objective.terms.dtype).eps * abs(here.objective[0])
        return self.proposal.decrease / 2 / (self.tolerance + rounding + 1e-300)

    def propose(self, here: driver.Point) -> driver.Proposal | None:
        return self.proposal

    def update(self, before: driver.Point, after: driver.Point, accepted: Any) -> None:
        self._move()
