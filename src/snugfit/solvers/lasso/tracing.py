"""A route fits the elastic net in every split at a stretch of penalties.

Coefficients here are flat: a design's (outputs, width), output by output.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from snugfit.families.family import Baseline
from snugfit.solvers.lasso.optimality import Penalties, Tolerance
from snugfit.spec.arrays import EPSILON, Bools, Floats, Ints
from snugfit.spec.caching import cached_property
from snugfit.terms.design import Design
from snugfit.validation.path import Problem
from snugfit.validation.scoring import Scores
from snugfit.validation.splits import WHOLE

# The tolerance of the chosen fit.
FINAL = 1e-10
# A tolerance of more than this share of a term's penalty cannot tell whether the term belongs.
BLURRED = 1e-3
# Such fits are redone by QR, if they have at most this many coefficients.
MAX_QR_WIDTH = 200


class Job(NamedTuple):
    """lams : descending. splits : those to fit, of which the last is WHOLE.
    known : (splits, fits, coefficients), one or two earlier fits of each, at `known_lams`.
    tolerances : (splits,), the `share` of each one's `Tolerance`.
    """

    penalties: Penalties
    lams: Floats
    splits: Ints
    known_lams: Floats
    known: Floats
    tolerances: Floats


class Stretch(NamedTuple):
    """A job's results.

    coefs : (lams, coefficients), of the fit on every row. `losses`, (lams,), are its sums of
        loss, and `slope`, (coefficients,), is its slope at the last penalty.
    by_split : returns (splits, coefficients) at the penalty of this index.
    met : (lams, splits), whether each fit met its optimality test.
    scores : the validation, which is `unscored` unless the route had it to hand.
    """

    lams: Floats
    coefs: Floats
    losses: Floats
    slope: Floats
    by_split: Callable[[int], Floats]
    met: Bools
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


class Route(ABC):
    """decades : how far a stretch of an automatic range should run.
    exact : whether fits are as accurate as they can be, whatever the job's tolerance.
    curvature : that of a typical row's loss.
    """

    decades: float
    exact = False

    def __init__(self, problem: Problem, design: Design, totals: Totals) -> None:
        self.problem, self.design, self.weights = problem, design, totals.weights
        loss, weight = problem.family, float(totals.weights[WHOLE])
        l1, l2 = design.strengths(totals.mean, totals.spread)
        live = np.isfinite(l1)
        self.strengths = Penalties(*(np.tile(np.where(live, s, 0), loss.outputs) for s in (l1, l2)))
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
        self.test = Tolerance(0.0, norms, weight, weight * baseline.loss, squared, steepness)
        self.curvature = baseline.curvature
        self.start = np.zeros(len(norms))
        if design.intercept == "free":
            self.start[:: design.width] = (
                loss.link(totals.targets) if loss.has_classes else baseline.score
            )

    @cached_property
    def delicate(self) -> bool:
        """Whether some terms are known to be very nearly sums of others, as high powers are."""
        return False

    def shares(self, job: Job) -> Floats:
        """What each split's lam is multiplied by: its share of the weight, except in ridge."""
        if not job.penalties.l1.any():
            return np.ones(len(job.splits))
        return self.weights[job.splits] / self.weights[WHOLE]

    def blurred(self, l1: Floats, tolerance: float) -> Bools:
        """Which terms' penalties, (..., coefficients), are too slight for this tolerance."""
        allowed = self.test._replace(share=tolerance).allowed(self.test.null_loss)
        is_term = np.arange(len(allowed)) % self.design.width > 0
        return (BLURRED * l1 < allowed) & np.isfinite(allowed) & is_term

    @abstractmethod
    def trace(self, job: Job) -> Stretch: ...
