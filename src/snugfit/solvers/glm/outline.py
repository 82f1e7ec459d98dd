"""An outline of a logistic path on many columns: every fit, and an estimate of its leave-one-out
error, with no Hessian.

In the canonical basis the Hessian would be diagonal if all rows had the same curvature. So its
diagonal steers the fits. For leverages, the rows' curvatures W are replaced by the one value w
that leaves the sum of the leverages unchanged when any row's own is put back (the coherent
potential approximation).
"""

from dataclasses import replace

import numpy as np

from snugfit.rows.source import MemoryRows
from snugfit.solvers.glm.fits import Fits, LogisticSolver
from snugfit.spec.arrays import Floats
from snugfit.validation.path import Problem
from snugfit.validation.scoring import scores_of, tally

# With fewer coefficients, or rows times their square, Hessians are cheap enough for every penalty.
MIN_UNKNOWNS, MIN_WORK = 48, 2e6
TOLERANCE = 1e-8
# Hessians are the quicker way for fits that need more steps than this.
MAX_STEPS = 30
# Penalties are stepped together up to this many at first, and up to this many scores in all.
BATCH, MAX_BATCH_SCORES = 7, 2**19
# The common curvature is refined so many times.
ROUNDS = 4
# A leverage nearer 1 than this marks a row that a term serves alone, and is not estimated.
MIN_LEVERAGE_GAP = 0.01
# Keeps the curvature of a row that is fitted perfectly within float32's range.
MIN_BEND = 1e-12


def hermite(x: Floats, y: Floats, slopes: Floats, at: Floats) -> Floats:
    """Cubic interpolation of rows y, with these slopes, over ascending x."""
    left = np.clip(np.searchsorted(x, at) - 1, 0, len(x) - 2)
    width = (x[left + 1] - x[left])[:, None]
    t = (at - x[left])[:, None] / width
    rise, first, second = y[left + 1] - y[left], slopes[left] * width, slopes[left + 1] * width
    return y[left] + t * rise + t * (1 - t) * ((1 - t) * (first - rise) - t * (second - rise))


def suits_outline(problem: Problem, solver: LogisticSolver) -> bool:
    """Whether validation is left to us, by leave-one-out, and Hessians are its main cost."""
    validation = problem.validation
    left_to_us = validation.automatic and problem.rule in ("auto", "min")
    plain = validation.kind == "loo" and validation.shortcut and not validation.unscored
    dear = solver.unknowns >= max(MIN_UNKNOWNS, (MIN_WORK / problem.rows.count) ** 0.5)
    held = isinstance(solver.likelihood.rows, MemoryRows)
    return left_to_us and plain and dear and held and solver.outputs == 1 and not solver.on_sample


class Outline:
    """For one score a row, on rows in memory."""

    def __init__(self, solver: LogisticSolver) -> None:
        likelihood = replace(solver.likelihood, diagonal=True)
        self.solver = replace(solver, likelihood=likelihood, max_steps=MAX_STEPS)
        self.block = likelihood.rows.whole()
        self.squares = np.square(self.block.X, dtype=np.float32)
        self.known: dict[float, Floats] = {}

    def _starts(self, lams: Floats) -> Floats:
        """Between the fits so far or, beyond them, the nearest."""
        known = sorted(self.known)
        if len(known) < 2:
            return np.tile(self.solver.start, (len(lams), 1))
        x, coefs = np.log(known), np.array([self.known[lam] for lam in known])
        return hermite(x, coefs, np.gradient(coefs, x, axis=0), np.log(lams).clip(x[0], x[-1]))

    def batch(self, lams: Floats) -> int:
        """How many of these descending penalties to fit together."""
        between = bool(self.known) and lams[-1] > min(self.known)
        return max(MAX_BATCH_SCORES // len(self.block.y), BATCH) if between else BATCH

    def fit(self, lams: Floats, tolerance: float = TOLERANCE) -> Fits:
        found = self.solver.settle(lams[:, None], self._starts(lams)[:, None], None, tolerance)
        self.known.update(zip(lams.tolist(), found.coef[:, 0], strict=True))
        return Fits.of(lams, found)

    def estimate(self, fits: Fits) -> Floats:
        """(fits, 4): the dof, train_error, cv_error and cv_se of each. NaN where unknown."""
        block, loss, ridge = self.block, self.solver.likelihood.family, self.solver.ridge(fits.lam)
        scores = block.scores(fits.coef[:, None])
        mean = loss.mean(scores)
        bends = np.maximum(loss.curvature(mean, block.y)[:, 0], MIN_BEND).astype(np.float32)
        common, counts = bends.mean(axis=1, keepdims=True), block.counts.astype(np.float32)
        for _ in range(ROUNDS):
            forms = (1 / (common + ridge)).astype(np.float32) @ self.squares.T * counts
            gaps = 1 - common * forms
            # Each row's x'H⁻¹x, under the Hessian of the other rows.
            reach = forms / np.maximum(gaps, MIN_LEVERAGE_GAP)
            shares = forms / (1 + bends * reach)
            common = (np.vecdot(shares, bends) / shares.sum(axis=1))[:, None]
        dof = np.sum(1 - 1 / (1 + bends * reach), axis=1, dtype=float)
        errors = loss.errors(scores + reach[:, None] * loss.gradient(mean, block.y), block.y)
        train = self.solver.train_errors(fits)
        rows = np.array([dof, train, *scores_of(tally(errors, block.weights))]).T
        return np.where(gaps.min(axis=1, keepdims=True) < MIN_LEVERAGE_GAP, np.nan, rows)
