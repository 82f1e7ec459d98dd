"""The elastic net for a likelihood on tall data, by proximal Newton steps.

Many splits and lams are stepped together, so that each pass over the rows is a matrix product.
"""

from typing import Any, NamedTuple

import numpy as np

from snugfit.rows.source import Block, MemoryRows, block_rows, sample_numbers
from snugfit.solvers.glm.likelihood import Likelihood
from snugfit.solvers.lasso.columns import MIN_CURVATURE
from snugfit.solvers.lasso.path_solver import Job, PathSolver, Segment, Totals
from snugfit.solvers.lasso.proximal_newton import (
    Evaluation,
    Method,
    SharedHessians,
    extrapolate,
    minimise,
)
from snugfit.solvers.lasso.quadratic import quadratic_solver
from snugfit.solvers.summaries import moments
from snugfit.spec import progress
from snugfit.spec.arrays import Bools, Floats, Ints
from snugfit.terms.design import Design
from snugfit.validation.path import Problem
from snugfit.validation.scoring import unscored
from snugfit.validation.splits import WHOLE

# Penalties within this ratio start on one Hessian.
CLUSTER_RATIO = 0.75
# Rows in memory are fitted a cluster of lams at a time, or more until a pass has this many scores.
MIN_PASS_SCORES = 40_000
# Streamed rows start from the path of a sample of this many cells, with this tolerance.
SAMPLE_CELLS = 2**23
SAMPLE_TOLERANCE = 1e-4
# With this few coefficients and splits, a Hessian for each split repays its cost.
FEW = 32
NO_FITS = np.empty(0, dtype=np.intp)
# A shared Hessian is renewed once the curvatures of this many rows have changed by this share.
PROBED_ROWS, STALE = 500, 0.1

# The coefficients, losses, slopes and convergence of some fits, each of shape (splits, lams, ...).
Round = tuple[Floats, Floats, Floats, Bools]


class _Shared(NamedTuple):
    """A Hessian of all the rows, and the curvatures of a few of them where it was taken."""

    hessian: Floats
    curvatures: Floats


class PassSolver(PathSolver):
    """Needs only passes over the rows, which may be streamed.

    Each split's loss is divided by its share of the weight, so that splits can share Hessians.
    """

    def __init__(self, problem: Problem, design: Design) -> None:
        rows, folds, loss = (
            problem.term_rows(design).cached(),
            problem.validation.folds,
            problem.family,
        )
        self.likelihood = Likelihood(rows, loss, folds)
        self.streamed = not isinstance(rows, MemoryRows)
        self.decades = 4 if self.streamed else 0.5

        def of_block(block: Block) -> tuple[Floats, Floats, Floats, Any]:
            counts = block.counts
            cells = np.bincount(folds.cell_of(block.numbers), counts, folds.cells)
            return counts @ block.X, counts @ block.X**2, loss.targets(block.y) @ counts, cells

        sums, squares, targets, cells = rows.reduce(of_block, block_rows(design.width))
        norms, weights = np.sqrt(squares / sums[0]), np.append(folds.train @ cells, sums[0])
        super().__init__(
            problem, design, Totals(*moments(sums, squares), norms, weights, targets / sums[0])
        )
        self.sample = self._sample() if self.streamed else None

    def _sample(self) -> Likelihood | None:
        """Return the loss on a sample of the rows, or None if its targets are too alike."""
        rows, loss = self.likelihood.rows, self.problem.family
        block = rows.pick(sample_numbers(rows.count, SAMPLE_CELLS // max(rows.width, 64)))
        if len(np.unique(block.y)) < max(loss.outputs, 2):
            return None
        weights = block.counts * (self.tolerance.weight / block.counts.sum())
        return Likelihood(MemoryRows(block._replace(weights=weights)), loss)

    def solve(self, job: Job) -> Segment:
        if not self.streamed:
            return self._in_rounds(self.likelihood, job)
        starts = extrapolate(job.known_lams, job.known, job.lams)
        if self.sample and job.known_lams[-1] != job.lams[0]:
            rough = job._replace(
                splits=job.splits[WHOLE:],
                known=job.known[WHOLE:],
                tolerances=np.array([SAMPLE_TOLERANCE]),
            )
            starts[:] = self._in_rounds(self.sample, rough).coefs
        return _segment(job.lams, *self._solve_together(self.likelihood, job, starts))

    def _in_rounds(self, likelihood: Likelihood, job: Job) -> Segment:
        """Fit a few lams at a time, warm-starting each round from the last."""
        scores = likelihood.rows.count * len(job.splits) * self.problem.family.outputs
        lams, rounds, done, shared = job.lams, list[Round](), 0, None
        costly = scores > MIN_PASS_SCORES and self.design.width > FEW
        while done < len(lams):
            progress.report("Fitting penalties", done, len(lams))
            count = max(int(np.sum(_clusters(lams[done:]) == 0)), MIN_PASS_SCORES // scores)
            job = job._replace(lams=lams[done : done + count])
            starts = extrapolate(job.known_lams, job.known, job.lams)
            if costly and self.problem.family.outputs == 1:
                shared = self._shared_at(likelihood, starts[WHOLE, len(job.lams) // 2], shared)
                if rounds:
                    starts = self._predicted(
                        job, rounds[-1], lams[done - rounds[-1][0].shape[1] : done], shared.hessian
                    )
            rounds.append(self._solve_together(likelihood, job, starts, shared))
            job = job._replace(
                known_lams=np.append(job.known_lams, job.lams)[-2:],
                known=np.hstack([job.known, rounds[-1][0]])[:, -2:],
            )
            done += count
        return _segment(lams, *(np.hstack(parts) for parts in zip(*rounds, strict=True)))

    def _hessians(self, likelihood: Likelihood, coefs: Floats, splits: Ints) -> Floats:
        """The Hessian of each fit on its split, scaled up to the weight of all the rows."""
        by_output = coefs.reshape(len(splits), -1, self.design.width)
        found = likelihood.evaluate(by_output, splits, np.arange(len(splits))).hessian
        norms = np.nan_to_num(self.tolerance.norms, posinf=0)
        floor = np.diag(MIN_CURVATURE * self.tolerance.weight * norms**2)
        return found * (self.weights[WHOLE] / self.weights[splits])[:, None, None] + floor

    def _shared_at(self, likelihood: Likelihood, coef: Floats, last: _Shared | None) -> _Shared:
        """Keep the `last` Hessian, unless the rows' curvatures have changed since it was taken."""
        rows, family = likelihood.rows, self.problem.family
        block = rows.pick(sample_numbers(rows.count, PROBED_ROWS))
        now = family.curvature(family.mean(block.scores(coef[None])), block.y)[0] * block.counts
        if last and np.abs(now - last.curvatures).sum() < STALE * now.sum():
            return last
        return _Shared(self._hessians(likelihood, coef, np.array([WHOLE]))[0], now)

    def _predicted(self, job: Job, last: Round, last_lams: Floats, hessian: Floats) -> Floats:
        """Return starts that are already a Newton step along, without a pass over the rows.

        Coefficients and slopes are extrapolated together from the `last` round, and the step
        then puts right the terms that enter or leave.
        """
        count, shares = len(job.lams), self.weights[job.splits] / self.weights[WHOLE]
        span = last_lams[0] - last_lams[-1]
        ahead = np.minimum((last_lams[-1] - job.lams) / span, 2) if span else np.zeros(count)
        coefs, slopes = (
            np.concatenate(part[:, -1:] + ahead[:, None] * (part[:, -1:] - part[:, :1]))
            for part in (last[0], last[2])
        )
        losses = np.repeat(last[1][:, -1], count)
        lams = np.outer(self.shares(job) / shares, job.lams).ravel()
        allowed = self.tolerance._replace(share=np.repeat(job.tolerances, count)).allowed(losses)
        solve = quadratic_solver(job.penalty, hessian.copy(), np.isfinite(allowed[0]))
        solve(coefs, slopes, lams, allowed / 4)
        return coefs.reshape(len(job.splits), count, -1)

    def _solve_together(
        self, likelihood: Likelihood, job: Job, starts: Floats, shared: _Shared | None = None
    ) -> Round:
        """Step all the job's fits together, at first on the `shared` Hessian if there is one."""
        shape, count = starts.shape[:2], len(job.lams)
        splits, tolerances = np.repeat(job.splits, count), np.repeat(job.tolerances, count)
        shares = self.weights[splits] / self.weights[WHOLE]
        lams = np.outer(self.shares(job), job.lams).ravel() / shares
        own = starts.shape[-1] <= FEW and shape[0] <= FEW and not self.streamed
        rough = not own
        by_output = -1, self.problem.family.outputs, self.design.width

        def evaluate(fits: Ints, coefs: Floats) -> Evaluation:
            found = likelihood.evaluate(coefs.reshape(by_output), splits[fits], NO_FITS)
            losses, slopes = found.loss / shares[fits], -found.gradient.reshape(coefs.shape)
            allowed = self.tolerance._replace(share=tolerances[fits]).allowed(losses)
            return Evaluation(losses, slopes / shares[fits, None], allowed)

        def hessians(fits: Ints, coefs: Floats) -> Floats:
            # Those first shared are of every row, or of a sample that stands for them.
            nonlocal rough
            source = self.sample if rough and self.sample and count > 1 else likelihood
            on = np.full(len(fits), WHOLE) if rough else splits[fits]
            first, rough = rough, False
            if first and shared:
                return np.tile(shared.hessian, (len(fits), 1, 1))
            return self._hessians(source, coefs, on)

        fits, near = np.arange(len(lams)), np.tile(_clusters(job.lams), shape[0])
        clusters = np.array([fits // count if own else near, near * shape[0] + fits // count, fits])
        if shared:
            # It may be out of date, so a slow fit tries a fresh one before it gets its split's own.
            clusters = np.vstack([near, clusters])
        propose = SharedHessians(hessians, clusters, lams, job.penalty, self.problem.family.outputs)
        method = Method(evaluate, propose)
        found = minimise(method, starts.reshape(len(lams), -1), lams, job.penalty)
        coefs, slopes = found.coef.reshape(starts.shape), -found.gradient.reshape(starts.shape)
        return coefs, found.loss.reshape(shape), slopes, found.converged.reshape(shape)


def _clusters(lams: Floats) -> Ints:
    """Label descending lams, so that those near enough to share a Hessian have one label."""
    logs = np.log(np.maximum(lams, np.finfo(float).tiny))
    return ((logs - logs[0]) / np.log(CLUSTER_RATIO)).astype(np.intp)


def _segment(
    lams: Floats, coefs: Floats, losses: Floats, slopes: Floats, converged: Bools
) -> Segment:
    slope, scores = slopes[WHOLE, -1].copy(), unscored(len(lams))
    return Segment(
        lams, coefs[WHOLE], losses[WHOLE], slope, lambda row: coefs[:, row], converged.T, scores
    )
