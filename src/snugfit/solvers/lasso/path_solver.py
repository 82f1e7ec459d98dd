"""The interface of a solver of elastic-net paths, which fits every split at a list of lams.

Coefficients here are flat: a design's (outputs, width), output by output. A slope is minus the
gradient of the loss.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from snugfit.families.family import Baseline
from snugfit.solvers.lasso.groups import column_groups
from snugfit.solvers.lasso.optimality import Tolerance
from snugfit.spec.arrays import EPSILON, Bools, Floats, Ints
from snugfit.spec.caching import cached_property
from snugfit.spec.penalties.grouped import GroupPenalty
from snugfit.spec.penalties.signed import SignedPenalty
from snugfit.spec.penalties.weighted import WeightedPenalty
from snugfit.terms.design import Design, Strengths
from snugfit.validation.path import Problem
from snugfit.validation.scoring import Scores
from snugfit.validation.splits import WHOLE

# The tolerance of the chosen fit.
FINAL = 1e-10
# A tolerance of more than this share of a term's penalty cannot tell whether the term belongs.
UNRESOLVED = 1e-3
# Such fits are redone by QR, if they have at most this many coefficients.
MAX_QR_WIDTH = 200


class Job(NamedTuple):
    """A segment of the path to be fitted.

    lams : descending. splits : those to fit, of which the last is WHOLE.
    known : (splits, fits, coefficients), one or two earlier fits of each, at `known_lams`.
    tolerances : (splits,), the `share` of each one's `Tolerance`.
    negligible : any split but WHOLE may also stop once it could gain only this share of its loss.
    """

    penalty: WeightedPenalty
    lams: Floats
    splits: Ints
    known_lams: Floats
    known: Floats
    tolerances: Floats
    negligible: float = 0.0


class Segment(NamedTuple):
    """The fits along one segment of the path.

    coefs : (lams, coefficients), of the fit on every row. `losses`, (lams,), are its sums of
        loss, and `slope`, (coefficients,), is its slope at the last penalty.
    by_split : returns (splits, coefficients) at the penalty of this index.
    converged : (lams, splits), whether each fit met its optimality test.
    scores : the validation, which is `unscored` unless the solver had it to hand.
    """

    lams: Floats
    coefs: Floats
    losses: Floats
    slope: Floats
    by_split: Callable[[int], Floats]
    converged: Bools
    scores: Scores


class Totals(NamedTuple):
    """Weighted sums over all the rows.

    mean, spread : (width,), of the design's columns. norms : their root mean squares.
    weights : (splits + 1,), the training weight of each split and then of WHOLE.
    targets : (outputs,), the mean of the loss's targets.
    y_squares : the mean square of y, about its mean if the intercept is free.
    """

    mean: Floats
    spread: Floats
    norms: Floats
    weights: Floats
    targets: Floats
    y_squares: float = 0.0


class PathSolver(ABC):
    """Holds the data of one design in the form that its method needs.

    decades : how many factors of ten each segment of an automatic range should span.
    exact : whether fits are as accurate as they can be, whatever the job's tolerance.
    strengths : each coefficient's weight in the L1 and in the squared penalty.
    groups : each coefficient's group, unless all are alone.
    curvature : the second derivative of a typical row's loss.
    start : the fit with no terms.
    """

    decades: float
    exact = False

    def __init__(self, problem: Problem, design: Design, totals: Totals) -> None:
        self.problem, self.design, self.weights = problem, design, totals.weights
        loss, weight = problem.family, float(totals.weights[WHOLE])
        l1, l2 = design.strengths(totals.mean, totals.spread)
        live = np.isfinite(l1)
        self.strengths = Strengths(*(np.tile(np.where(live, s, 0), loss.outputs) for s in (l1, l2)))
        self.groups: Ints | None = None
        if problem.penalty.by == "column":
            groups = column_groups(problem, design, self.strengths.l1 > 0)
            # The square root of its size keeps a large group from entering on noise alone.
            roots = np.sqrt(np.bincount(groups))[groups]
            self.strengths = Strengths(*(roots * each for each in self.strengths))
            self.groups = groups if roots.max() > 1 else None
        norms = np.tile(np.where(live & (totals.norms > 0), totals.norms, np.inf), loss.outputs)
        squared = loss.quadratic
        # Even a constant y leaves residuals the size of its rounding.
        y_squares = totals.y_squares + (EPSILON * totals.targets[0]) ** 2
        baseline = (
            Baseline(totals.targets[0], y_squares / 2, 1, 1)
            if squared
            else problem.baseline(design)
        )
        steepness = None if loss.has_classes else baseline.steepness
        self.tolerance = Tolerance(0.0, norms, weight, weight * baseline.loss, squared, steepness)
        self.curvature = baseline.curvature
        self.start = np.zeros(len(norms))
        if design.intercept == "free":
            self.start[:: design.width] = (
                loss.link(totals.targets) if loss.has_classes else baseline.score
            )

    def penalty_at(self, mix: float) -> WeightedPenalty:
        """Return the penalty at lam = 1, with this share of it on the L1 part."""
        l1, l2 = mix * self.strengths.l1, (1 - mix) * self.strengths.l2
        if (signs := self.problem.slope_signs(self.design)) is not None:
            return SignedPenalty(l1, l2, signs)
        if self.groups is None or mix == 0:
            return WeightedPenalty(l1, l2)
        return GroupPenalty(l1, l2, self.groups)

    @cached_property
    def ill_conditioned(self) -> bool:
        """Whether some terms are known to be very nearly sums of others, as high powers are."""
        return False

    def shares(self, job: Job) -> Floats:
        """Return the multiplier of each split's lam: its share of the weight, or 1 in ridge."""
        if not job.penalty.l1.any():
            return np.ones(len(job.splits))
        return self.weights[job.splits] / self.weights[WHOLE]

    def unresolved(self, l1: Floats, share: float) -> Bools:
        """Mark the terms whose L1 weights, (..., coefficients), are lost in this tolerance."""
        allowed = self.tolerance._replace(share=share).allowed(self.tolerance.null_loss)
        is_term = np.arange(len(allowed)) % self.design.width > 0
        return (UNRESOLVED * l1 < allowed) & np.isfinite(allowed) & is_term

    @abstractmethod
    def solve(self, job: Job) -> Segment:
        """Fit each of the job's splits at each of its lams."""

    def solve_one(self, penalty: WeightedPenalty, lam: float, start: Floats) -> Segment:
        """Fit all the rows at one lam, to full accuracy."""
        lams, splits = np.array([lam]), np.array([WHOLE])
        return self.solve(Job(penalty, lams, splits, lams, start[None, None], np.array([FINAL])))

    def by_output(self, coefs: Floats) -> Floats:
        """Reshape flat coefficients to (..., outputs, width).

        With several classes, a free term's coefficients are shifted to sum to 0.
        """
        coefs = coefs.reshape(*coefs.shape[:-1], -1, self.design.width)
        if coefs.shape[-2] == 1:
            return coefs
        free = self.strengths.l1[: self.design.width] == 0
        return coefs - free * coefs.mean(axis=-2, keepdims=True)
