"""A route fits the elastic net in every split at a stretch of penalties. This file has what the
routes share, and the simplest of them.

Coefficients here are flat: a design's (outputs, width), output by output.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from snugfit.rows.threads import in_order
from snugfit.search.path import Problem
from snugfit.search.scoring import Scores, fold_scores, unscored
from snugfit.search.splits import WHOLE
from snugfit.search.summaries import moments, summarise
from snugfit.solvers.active_set import ActiveSet
from snugfit.solvers.losses import Squared
from snugfit.solvers.optimality import Penalties, Tolerance
from snugfit.spec.arrays import Bools, Floats, Ints
from snugfit.terms.design import Design

# With fewer columns than this, handing a split to a thread costs more than solving it.
MIN_THREADED_WIDTH = 50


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
    """

    decades: float
    exact = False

    def __init__(self, problem: Problem, design: Design, totals: Totals) -> None:
        self.problem, self.design, self.weights = problem, design, totals.weights
        loss, weight = problem.loss, float(totals.weights[WHOLE])
        l1, l2 = design.strengths(totals.mean, totals.spread)
        live = np.isfinite(l1)
        self.strengths = Penalties(*(np.tile(np.where(live, s, 0), loss.outputs) for s in (l1, l2)))
        norms = np.tile(np.where(live & (totals.norms > 0), totals.norms, np.inf), loss.outputs)
        squared = isinstance(loss, Squared)
        null_loss = weight * (totals.y_squares / 2 if squared else np.log(max(loss.outputs, 2)))
        self.test = Tolerance(0.0, norms, weight, null_loss, squared)
        self.start = np.zeros(len(norms))
        if design.intercept == "free":
            self.start[:: design.width] = totals.targets if squared else _log_odds(totals.targets)

    def shares(self, job: Job) -> Floats:
        """What each split's lam is multiplied by: its share of the weight, except in ridge."""
        if not job.penalties.l1.any():
            return np.ones(len(job.splits))
        return self.weights[job.splits] / self.weights[WHOLE]

    @abstractmethod
    def trace(self, job: Job) -> Stretch: ...


def _log_odds(shares: Floats) -> Floats:
    return np.log(shares / (1 - shares)) if len(shares) == 1 else np.log(shares)


class SummaryRoute(Route):
    """Least squares from each fold's cross-products, which take one pass over the rows."""

    decades = 3
    exact = True

    def __init__(self, problem: Problem, design: Design) -> None:
        self.shift, folds = problem.y_shift(design), problem.validation.folds
        self.summaries = summarise(problem.rows, design.basis, self.shift, folds)
        whole, uses = self.summaries.whole, self.summaries.uses
        weights = uses[[*range(folds.count), WHOLE]] @ [part[0, 0] for part in self.summaries.parts]
        squares = whole.diagonal()
        mean, spread = moments(whole[0, :-1], squares[:-1])
        squares = squares / whole[0, 0]
        targets = np.array([self.shift])
        totals = Totals(mean, spread, np.sqrt(squares[:-1]), weights, targets, squares[-1])
        super().__init__(problem, design, totals)

    def trace(self, job: Job) -> Stretch:
        shares = self.shares(job)

        def follow(place: int) -> tuple[Floats, Bools, Floats, float]:
            split, start = job.splits[place], job.known[place, -1].copy()
            summary = self.summaries.whole if split == WHOLE else self.summaries.train(split)
            start[0] -= self.shift
            slope = summary[-1, :-1] - summary[:-1, :-1] @ start
            coefs, met = ActiveSet(summary).follow(
                start, slope, shares[place] * job.lams, job.penalties, self.test
            )
            scored = summary if split == WHOLE else self.summaries.test(split)
            return coefs, met, _residual_squares(scored, coefs), scored[0, 0]

        each = in_order if self.design.width >= MIN_THREADED_WIDTH else map
        coefs, met, squares, weights = map(
            np.array, zip(*each(follow, range(len(job.splits))), strict=True)
        )
        whole = self.summaries.whole
        slope = whole[-1, :-1] - whole[:-1, :-1] @ coefs[WHOLE, -1]
        coefs[..., 0] += self.shift
        # With one split, the standard error has to come from its rows.
        scores = unscored(len(job.lams))
        if len(job.splits) > 2:
            scores = fold_scores(squares[:-1].T, weights[:-1])
        return Stretch(
            job.lams,
            coefs[WHOLE],
            squares[WHOLE] / 2,
            slope,
            lambda index: coefs[:, index],
            met.T,
            scores,
        )


def _residual_squares(summary: Floats, coefs: Floats) -> Floats:
    extended = np.column_stack([coefs, np.full(len(coefs), -1.0)])
    return np.maximum(np.vecdot(extended @ summary, extended), 0)
