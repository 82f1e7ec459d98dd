"""The elastic net for a likelihood on tall data, by proximal Newton steps.

Many splits and lams are stepped together, so that each pass over the rows is a matrix product.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from snugfit.rows.source import Block, MemoryRows, block_rows, sample_numbers
from snugfit.solvers.glm.likelihood import Likelihood
from snugfit.solvers.lasso.active_set import threads_for
from snugfit.solvers.lasso.columns import MIN_CURVATURE
from snugfit.solvers.lasso.optimality import NEARLY_PERFECT
from snugfit.solvers.lasso.path_solver import Job, PathSolver, Segment, Totals
from snugfit.solvers.lasso.proximal_newton import (
    HESSIAN_BYTES,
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
CLUSTER_RATIO = 0.55
# Streamed rows start from the path of a sample of this many cells, with this tolerance.
SAMPLE_CELLS = 2**23
SAMPLE_TOLERANCE = 1e-4
# With this few coefficients, fitting some needless lams costs less than one more round would.
FEW = 32
# The splits start from a fit on every row that has this many times their tolerance.
ROUGHLY = 10
# With more splits than this, or more sets of rows that they treat alike, they share Hessians.
MAX_CELLS = 64
NO_FITS = np.empty(0, dtype=np.intp)

# The coefficients, losses, slopes and convergence of some fits, each of shape (splits, lams, ...).
Round = tuple[Floats, Floats, Floats, Bools]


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
        self.likelihood = Likelihood(rows, loss, folds, damped=True)
        self.streamed = not isinstance(rows, MemoryRows)
        narrow = design.width * loss.outputs <= FEW
        self.decades = 4 if self.streamed else 1 if narrow else 0.5
        self._last_hessian: Floats | None = None

        def of_block(block: Block) -> tuple[Floats, Floats, Floats, Any]:
            counts = block.counts
            cells = np.bincount(folds.cell_of(block.numbers), counts, folds.cells)
            return counts @ block.X, counts @ block.X**2, loss.targets(block.y) @ counts, cells

        sums, squares, targets, cells = rows.reduce(of_block, block_rows(design.width))
        norms, weights = np.sqrt(squares / sums[0]), np.append(folds.train @ cells, sums[0])
        super().__init__(
            problem, design, Totals(*moments(sums, squares), norms, weights, targets / sums[0])
        )
        self._floor = MIN_CURVATURE * sums[0] * np.nan_to_num(self.tolerance.norms, posinf=0) ** 2
        self.sample = self._sample() if self.streamed else None

    def _sample(self) -> Likelihood | None:
        """Return the loss on a sample of the rows, or None if its targets are too alike."""
        rows, loss = self.likelihood.rows, self.problem.family
        block = rows.pick(sample_numbers(rows.count, SAMPLE_CELLS // max(rows.width, 64)))
        if len(np.unique(block.y)) < max(loss.outputs, 2):
            return None
        weights = block.counts * (self.tolerance.weight / block.counts.sum())
        return Likelihood(MemoryRows(block._replace(weights=weights)), loss, damped=True)

    def solve(self, job: Job) -> Segment:
        if not self.streamed:
            return self._in_rounds(self.likelihood, job)
        starts = extrapolate(job.known_lams, job.known, job.lams)
        if self.sample and job.known_lams[-1] != job.lams[0] and _may_share_starts(job):
            rough = job._replace(
                splits=job.splits[WHOLE:],
                known=job.known[WHOLE:],
                tolerances=np.array([SAMPLE_TOLERANCE]),
            )
            starts[:] = self._in_rounds(self.sample, rough).coefs
        return _segment(job.lams, *self._solve_together(self.likelihood, job, starts))

    def _in_rounds(self, likelihood: Likelihood, job: Job) -> Segment:
        """Fit a few lams at a time, warm-starting each round from the last."""
        lams, rounds = job.lams, list[Round]()
        spans = _clusters(lams, 10 ** -(min(self.decades, 1) - 1e-6))
        for span in np.unique(spans):
            progress.report("Fitting penalties", int(np.sum(spans < span)), len(lams))
            job = job._replace(lams=lams[spans == span])
            starts = extrapolate(job.known_lams, job.known, job.lams)
            hessians = None
            if len(job.splits) > 1 and _may_share_starts(job):
                starts, hessians = self._split_starts(job, starts)
            rounds.append(self._solve_together(likelihood, job, starts, hessians))
            job = job._replace(
                known_lams=np.append(job.known_lams, job.lams)[-2:],
                known=np.hstack([job.known, rounds[-1][0]])[:, -2:],
            )
        return _segment(lams, *(np.hstack(parts) for parts in zip(*rounds, strict=True)))

    def _split_starts(self, job: Job, starts: Floats) -> tuple[Floats, Floats | None]:
        """Improve the `starts` of every split, by way of the fit on all the rows.

        A split's minimum is about one Newton step from that fit, and a single pass gives the
        slopes and Hessians of all those steps. Most splits then need only be checked. Returns the
        starts and, if they were found, the Hessians (splits, clusters of lams, ...).
        """
        alone = job._replace(splits=job.splits[WHOLE:], tolerances=ROUGHLY * job.tolerances[:1])
        clusters = _clusters(job.lams)
        last = None
        if self._last_hessian is not None and job.known_lams[-1] < np.inf:
            last = np.broadcast_to(
                self._last_hessian, (1, clusters[-1] + 1, *self._last_hessian.shape)
            )
        [whole], [loss], *_ = self._solve_together(self.likelihood, alone, starts[WHOLE:], last)
        if loss[-1] < NEARLY_PERFECT * self.tolerance.null_loss:
            return starts, None  # Every split would pass its test there, test rows and all.
        parts = max(self.likelihood.folds.cells, len(job.splits))
        if (
            parts > MAX_CELLS
            or 8 * parts * (clusters[-1] + 1) * whole.shape[1] ** 2 > HESSIAN_BYTES
        ):
            return whole + (job.known[:, -1:] - job.known[WHOLE, -1]) * (whole != 0), None
        members = [np.flatnonzero(clusters == each) for each in range(clusters[-1] + 1)]
        middles = np.array([each[len(each) // 2] for each in members])
        by_output = whole.reshape(len(whole), -1, self.design.width)
        losses, gradients, hessians = self.likelihood.on_splits(by_output, job.splits, middles)
        shares = self.weights[job.splits] / self.weights[WHOLE]
        hessians = self._scaled(hessians, shares[:, None])
        slopes = -gradients.reshape(starts.shape) / shares[:, None, None]
        lams = np.outer(self.shares(job) / shares, job.lams)
        tolerance = self.tolerance._replace(share=job.tolerances[:, None] / 4)
        allowed, live = tolerance.allowed(losses / shares[:, None]), np.isfinite(tolerance.norms)

        def step(place: int) -> None:
            for hessian, rows in zip(hessians[place], members, strict=True):
                at = place, slice(rows[0], rows[-1] + 1)
                # The same quadratic model, entered where fewer terms have to come and go.
                slopes[at] -= (starts[at] - whole[rows]) @ hessian
                solve = quadratic_solver(job.penalty, hessian, live)
                solve(starts[at], slopes[at], lams[at], allowed[at])

        starts = np.ascontiguousarray(starts)
        list(threads_for(whole.shape[1])(step, range(len(job.splits))))
        self._last_hessian = hessians[WHOLE, -1].copy()
        return starts, hessians

    def _scaled(self, hessians: Floats, shares: Floats) -> Floats:
        """Scale the Hessians of splits with these `shares` of the weight up to all of it."""
        hessians /= shares[..., None, None]
        hessians += np.diag(self._floor)
        return hessians

    def _solve_together(
        self, likelihood: Likelihood, job: Job, starts: Floats, known: Floats | None = None
    ) -> Round:
        """Step all the job's fits together.

        known : (splits, clusters of lams, ...), Hessians to begin with.
        """
        shape, count = starts.shape[:2], len(job.lams)
        splits, tolerances = np.repeat(job.splits, count), np.repeat(job.tolerances, count)
        shares = self.weights[splits] / self.weights[WHOLE]
        lams = np.outer(self.shares(job), job.lams).ravel() / shares
        by_output = -1, self.problem.family.outputs, self.design.width
        every, near = np.arange(len(lams)), np.tile(_clusters(job.lams), shape[0])

        def evaluate(fits: Ints, coefs: Floats) -> Evaluation:
            found = likelihood.evaluate(coefs.reshape(by_output), splits[fits], NO_FITS)
            losses, slopes = found.loss / shares[fits], -found.gradient.reshape(coefs.shape)
            allowed = self.tolerance._replace(share=tolerances[fits]).allowed(losses)
            return Evaluation(losses, slopes / shares[fits, None], allowed)

        def fresh(fits: Ints, coefs: Floats, levels: Ints) -> Floats:
            # The first shared Hessians are of every row, or of a sample that stands for them.
            source = self.sample if self.sample and count > 1 and not levels.any() else likelihood
            on = np.where(levels > 0, splits[fits], WHOLE)
            found = source.evaluate(coefs.reshape(by_output), on, np.arange(len(fits)))
            return self._scaled(found.hessian, self.weights[on] / self.weights[WHOLE])

        def from_known(fits: Ints, coefs: Floats, levels: Ints) -> Floats:
            assert known is not None
            hessians = known[fits // count, near[fits]]
            # A slow fit is mostly one whose rare levels have changed their curvature, so it tries
            # a new diagonal before it pays for a whole Hessian.
            if len(some := np.flatnonzero(levels == 1)):
                diagonals = (
                    replace(likelihood, diagonal=True)
                    .evaluate(
                        coefs[some].reshape(by_output), splits[fits[some]], np.arange(len(some))
                    )
                    .hessian
                )
                if diagonals.ndim > 2:  # Many classes give a block for each.
                    diagonals = diagonals.diagonal(axis1=-2, axis2=-1).reshape(len(some), -1)
                scaled = diagonals / shares[fits[some], None] + self._floor
                hessians[some] = _rescaled(hessians[some], scaled)
            if len(some := np.flatnonzero(levels > 1)):
                hessians[some] = fresh(fits[some], coefs[some], levels[some])
            return hessians

        by_split = near * shape[0] + every // count
        hessians, clusters = fresh, np.array([near, by_split, every])
        if known is not None:
            hessians, clusters = from_known, np.array([by_split, every, every])
        propose = SharedHessians(hessians, clusters, lams, job.penalty, self.problem.family.outputs)
        method = Method(evaluate, propose, negligible=job.negligible * (splits != WHOLE))
        found = minimise(method, starts.reshape(len(lams), -1), lams, job.penalty)
        coefs, slopes = found.coef.reshape(starts.shape), -found.gradient.reshape(starts.shape)
        return coefs, found.loss.reshape(shape), slopes, found.converged.reshape(shape)


def _may_share_starts(job: Job) -> bool:
    """With no penalty, nothing would make a split forget what only its test rows determine."""
    return len(job.splits) == 1 or bool(job.lams[-1] > 0)


def _rescaled(hessians: Floats, diagonals: Floats) -> Floats:
    """Scale the rows and columns of each Hessian, so that it has this diagonal."""
    old = hessians.diagonal(axis1=1, axis2=2)
    scales = np.sqrt(np.divide(diagonals, old, out=np.ones_like(old), where=old > 0))
    return hessians * scales[:, None] * scales[..., None]


def _clusters(lams: Floats, ratio: float | None = None) -> Ints:
    """Number descending lams from 0, so that those within about this ratio have one number."""
    logs = np.log(np.maximum(lams, np.finfo(float).tiny))
    steps = np.diff(((logs - logs[0]) / np.log(ratio or CLUSTER_RATIO)).astype(np.intp), prepend=0)
    return np.cumsum(steps > 0)


def _segment(
    lams: Floats, coefs: Floats, losses: Floats, slopes: Floats, converged: Bools
) -> Segment:
    slope, scores = slopes[WHOLE, -1].copy(), unscored(len(lams))
    return Segment(
        lams, coefs[WHOLE], losses[WHOLE], slope, lambda row: coefs[:, row], converged.T, scores
    )
