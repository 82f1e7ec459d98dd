"""The elastic net for tall least squares, from each fold's cross-products."""

import numpy as np

from snugfit.rows.threads import check_interrupt
from snugfit.solvers.lasso.active_set import EXACT, ActiveSet, exactly, threads_for
from snugfit.solvers.lasso.active_set_qr import FactoredSet
from snugfit.solvers.lasso.path_solver import MAX_QR_WIDTH, Job, PathSolver, Segment, Totals
from snugfit.solvers.lasso.quadratic import quadratic_solver
from snugfit.solvers.summaries import Summaries, moments, summarise
from snugfit.spec.arrays import Bools, Floats
from snugfit.spec.caching import cached_property
from snugfit.spec.penalties.weighted import WeightedPenalty
from snugfit.terms.design import Design
from snugfit.validation.path import Problem
from snugfit.validation.scoring import fold_scores, unscored
from snugfit.validation.splits import WHOLE

# Scaled cross-products with an eigenvalue in this range are of terms that are nearly dependent.
# Below it they are exactly so, as the levels of a category are, which does no harm.
ILL_CONDITIONED = 1e-13, 1e-7
# With fewer rows than this for each term, fits become slow soon after the best lam.
NEARLY_SQUARE = 4
# This share of their squares makes dependent terms solvable.
SLIGHT_RIDGE = 1e-8


class SummarySolver(PathSolver):
    """Reads the rows once, and then follows each split's path on its cross-products."""

    def __init__(self, problem: Problem, design: Design) -> None:
        self.shift, folds = problem.y_shift(design), problem.validation.folds
        self.summaries = summarise(problem.rows, design.basis, self.shift, folds)
        whole, uses = self.summaries.whole, self.summaries.uses
        weights = uses[[*range(folds.count), WHOLE]] @ [part[0, 0] for part in self.summaries.parts]
        mean, spread = moments(whole[0, :-1], whole.diagonal()[:-1])
        squares, targets = whole.diagonal() / whole[0, 0], np.array([self.shift])
        totals = Totals(mean, spread, np.sqrt(squares[:-1]), weights, targets, squares[-1])
        super().__init__(problem, design, totals)
        self.exact = self.groups is None and problem.signs is None
        cheap = self.exact and problem.rows.count >= NEARLY_SQUARE * design.width
        self.decades = 3 if cheap else 1

    @cached_property
    def ill_conditioned(self) -> bool:
        if self.design.width > MAX_QR_WIDTH:
            return False
        whole, norms = self.summaries.whole, self.tolerance.norms
        values = np.linalg.eigvalsh(whole[:-1, :-1] / norms / norms[:, None] / whole[0, 0])
        return bool(np.any((ILL_CONDITIONED[0] < values) & (values < ILL_CONDITIONED[1])))

    @cached_property
    def _factors(self) -> Summaries:
        rows, folds = self.problem.rows, self.problem.validation.folds
        return summarise(rows, self.design.basis, self.shift, folds, factored=True)

    def solve(self, job: Job) -> Segment:
        lams = np.outer(self.shares(job), job.lams)
        exact = exactly(self.tolerance, len(job.lams))

        def follow(place: int) -> tuple[Floats, Bools, Floats, float]:
            split, start = job.splits[place], job.known[place, -1].copy()
            summary = self.summaries.train(split)
            start[0] -= self.shift
            if job.penalty.separable:
                coefs, converged = ActiveSet(summary).follow(
                    start, _slope(summary, start), lams[place], job.penalty, exact
                )
            else:
                coefs, converged = self._iterate(job, place, summary, start)
            scored = self.summaries.test(split)
            return coefs, converged, _residual_squares(scored, coefs), scored[0, 0]

        found = threads_for(self.design.width)(follow, range(len(job.splits)))
        coefs, converged, squares, weights = map(np.array, zip(*found, strict=True))
        redone = ~converged | self.unresolved(np.outer(job.lams, job.penalty.l1), EXACT).any(axis=1)
        if job.penalty.separable and redone.any() and self.ill_conditioned:
            for place in np.flatnonzero(redone.any(axis=1)):
                at = place, redone[place]
                split, penalty = job.splits[place], job.penalty
                coefs[at], converged[at], squares[at] = self._by_qr(
                    split, coefs[at], lams[at], penalty
                )
        slope = _slope(self.summaries.whole, coefs[WHOLE, -1])
        coefs[..., 0] += self.shift
        # With one split, the standard error has to come from its rows.
        scores = unscored(len(job.lams))
        if len(job.splits) > 2:
            scores = fold_scores(squares[:WHOLE].T, weights[:WHOLE])
        losses = squares[WHOLE] / 2
        return Segment(
            job.lams, coefs[WHOLE], losses, slope, lambda i: coefs[:, i], converged.T, scores
        )

    def _iterate(
        self, job: Job, place: int, summary: Floats, start: Floats
    ) -> tuple[Floats, Bools]:
        """Follow one split's path to the job's tolerance, for a penalty with no exact method."""
        tolerance = self.tolerance._replace(share=job.tolerances[place])
        coefs, slopes = np.full((2, len(job.lams), len(start)), np.nan)
        coefs[0], slopes[0] = start, _slope(summary, start)
        # A close fit needs a fine tolerance, so it is set by the least loss that could be reached.
        least = min(self._least_loss, _residual_squares(summary, start[None])[0] / 2)
        allowed = tolerance.allowed(np.full(len(job.lams), least))
        solve = quadratic_solver(job.penalty, summary[:-1, :-1], np.isfinite(tolerance.norms))
        return coefs, solve(coefs, slopes, self.shares(job)[place] * job.lams, allowed)

    @cached_property
    def _least_loss(self) -> float:
        whole, norms = self.summaries.whole, self.tolerance.norms
        scaled = whole[:-1, :-1] / norms / norms[:, None]
        scaled.flat[:: len(scaled) + 1] += SLIGHT_RIDGE * whole[0, 0]
        coef = np.linalg.solve(scaled, whole[-1, :-1] / norms) / norms
        loss = _residual_squares(whole, coef[None])[0] / 2
        return float(max(loss, SLIGHT_RIDGE * self.tolerance.null_loss))

    def _by_qr(
        self, split: int, starts: Floats, lams: Floats, penalty: WeightedPenalty
    ) -> tuple[Floats, Bools, Floats]:
        """Solve these lams again from a QR factor, which keeps twice the digits."""
        active_set = FactoredSet(self._factors.train(split), np.isfinite(self.tolerance.norms))
        coefs, converged, coef = np.empty_like(starts), np.empty(len(lams), np.bool_), starts[0]
        for row, lam in enumerate(lams):
            check_interrupt()
            coef, converged[row] = active_set.solve(coef, penalty.times(lam))
            coefs[row] = coef
        scored = self._factors.test(split)
        return coefs, converged, np.sum((coefs @ scored[:, :-1].T - scored[:, -1]) ** 2, axis=1)


def _slope(summary: Floats, coef: Floats) -> Floats:
    return summary[-1, :-1] - summary[:-1, :-1] @ coef


def _residual_squares(summary: Floats, coefs: Floats) -> Floats:
    extended = np.full((len(coefs), len(summary)), -1.0)
    extended[:, :-1] = coefs
    return np.maximum(np.vecdot(extended @ summary, extended), 0)
