"""Elastic-net paths on many columns, few of which matter at a time.

A split fits a few penalties on its working set of coefficients, and then checks the optimality
of every other. Fits that pass are final, and the coefficients nearest to failing join the set.
"""

from typing import NamedTuple

import numpy as np

from snugfit.solvers.lasso.columns import Columns, columns_of
from snugfit.solvers.lasso.optimality import TINY, Penalties, Tolerance
from snugfit.solvers.lasso.proximal_newton import MAX_STEPS, extrapolate
from snugfit.solvers.lasso.restricted import GrowingGram, Restricted, Solved, Training
from snugfit.spec.arrays import Bools, Floats, Ints, Matrix, is_sparse

# Penalties solved between checks: at most WAVE, and within a ratio of WAVE_RATIO.
WAVE = 8
WAVE_RATIO = 0.65
# Descent shares no work between penalties, so it loses less by checking sooner.
DESCENT_WAVE = 4
# A term is worth a place if its slope is this near to its penalty.
NEAR = 0.92
# The zero terms in a working set: this share of the non-zero ones, and this many more.
SPARE_SHARE = 0.6
SPARE = 30
# A Hessian is formed if it has at most this many entries for each of the columns' own, or is
# small anyway, and never beyond MAX_HESSIAN_TERMS.
HESSIAN_ENTRIES = 1.5
SMALL_HESSIAN_TERMS = 300
MAX_HESSIAN_TERMS = 2500
# Descent gives way to a Hessian after this many steps, and one more for so many terms.
TRIAL_STEPS = 10
TERMS_PER_STEP = 150


class Wide(NamedTuple):
    """terms : (terms, rows), row-major or CSR. Coefficients run through them output by output."""

    terms: Matrix
    penalties: Penalties
    test: Tolerance

    def columns(self, chosen: Ints) -> Columns:
        return columns_of(self.terms, chosen, len(self.test.norms) // self.terms.shape[0])

    def slopes(self, residuals: Floats) -> Floats:
        """From (fits, outputs, rows) to (fits, coefficients)."""
        products = self.terms @ residuals.reshape(-1, residuals.shape[-1]).T
        return np.ascontiguousarray(products.T).reshape(len(residuals), -1)

    def suits_hessian(self, chosen: Ints) -> bool:
        if is_sparse(self.terms):
            terms = chosen % self.terms.shape[0]
            entries = np.sum(self.terms.indptr[terms + 1] - self.terms.indptr[terms])
        elif self.penalties.l2.any():
            entries = len(chosen) * self.terms.shape[1]
        else:
            return True  # The lasso never has more non-zero terms than rows.
        return bool(len(chosen) ** 2 <= max(HESSIAN_ENTRIES * entries, SMALL_HESSIAN_TERMS**2))


class Wave(NamedTuple):
    """Final fits at consecutive penalties, on the coefficients `working`, and the last slopes."""

    working: Ints
    fits: Solved
    slope: Floats


class Chain:
    """One split's way along `lams`, from the fits `known` (one or two) at `known_lams`."""

    def __init__(
        self, wide: Wide, training: Training, lams: Floats, known_lams: Floats, known: Floats
    ) -> None:
        self.wide, self.training, self.lams, self.known_lams = wide, training, lams, known_lams
        working = known.any(axis=0) | (np.isfinite(wide.test.norms) & (wide.penalties.l1 == 0))
        working[0] = True  # It is never empty.
        self.working: Ints = np.flatnonzero(working)
        self.known = known[:, self.working]
        self.guesses = self.known[:0]
        self.gram: GrowingGram | None = None
        self.crawled = False

    def next_lams(self, most: int) -> Floats:
        return self.lams[:most][self.lams[:most] >= WAVE_RATIO * self.lams[0]]

    def starts(self, lams: Floats) -> Floats:
        """Any guesses left by the last wave, and then the line through the last two fits."""
        guesses = self.guesses[: len(lams)]
        before = np.append(self.known_lams, lams[: len(guesses)]), np.vstack([self.known, guesses])
        return np.vstack([guesses, extrapolate(*before, lams[len(guesses) :])])

    def adopt(self, working: Ints) -> None:
        """Change to this sorted working set, which contains the present one."""
        coefs = np.zeros((len(self.known) + len(self.guesses), len(working)))
        coefs[:, np.searchsorted(working, self.working)] = np.vstack([self.known, self.guesses])
        self.known, self.guesses = np.split(coefs, [len(self.known)])
        self.working, self.gram = working, None

    def restart(self) -> None:
        """Forget the guesses, and the terms that only they used."""
        self.guesses = self.known[:0]
        self._renew(self.working[:0], np.zeros(len(self.working), np.bool_), prune=True)

    def solve(self) -> Solved:
        """Fit the next few penalties on the working set."""
        wide, working = self.wide, self.working
        lams = self.next_lams(WAVE)
        parts = self.training, wide.penalties.take(working), wide.test.take(working)
        feasible = len(working) <= MAX_HESSIAN_TERMS
        if not (feasible and (self.crawled or wide.suits_hessian(working))):
            steps = TRIAL_STEPS + len(working) // TERMS_PER_STEP if feasible else MAX_STEPS
            fits = Restricted(wide.columns(working), *parts).by_descent(
                self.known_lams, self.known, lams[:DESCENT_WAVE], self.guesses, steps
            )
            self.gram = None
            if fits.met.all() or not feasible:
                return fits
            self.crawled, self.guesses = True, fits.coefs
        if self.training.family.quadratic and not is_sparse(wide.terms):
            return self._by_gram(Restricted(self._extend_gram(), *parts), lams)
        return Restricted(wide.columns(working), *parts).by_hessians(self.starts(lams), lams)

    def _extend_gram(self) -> Columns:
        count = len(self.working)
        self.gram = self.gram or GrowingGram(len(self.training.y))
        new = self.wide.terms[self.working[self.gram.count :]]
        return Columns(self.gram.extend(new, self.training.weights), np.ones((1, count), np.bool_))

    def _by_gram(self, problem: Restricted, lams: Floats) -> Solved:
        assert self.gram
        start = self.guesses[:1] if len(self.guesses) else self.known[-1:]
        slope = problem.columns.gather(problem.fitted(start).residuals)[0]
        path = self.gram.solver.follow(start[0], slope, lams, problem.penalties, problem.test)
        return problem.solved(*path)

    def review(self, fits: Solved, slopes: Floats, finished: Bools) -> Wave:
        """Keep the leading `finished` fits that no outside term breaks, and renew the set."""
        working, lams = self.working, self.lams[: len(slopes)]
        l1 = self.wide.penalties.l1
        near = np.any(np.abs(slopes) > NEAR * lams[:, None] * l1, axis=0)
        outside = np.setdiff1d(np.flatnonzero(near), working, assume_unique=True)
        allowed = self.wide.test.take(outside).allowed(fits.errors @ self.training.weights)
        with np.errstate(invalid="ignore", divide="ignore"):
            nearness = (np.abs(slopes[:, outside]) - allowed) / (lams[:, None] * l1[outside] + TINY)
        done = int(np.append((nearness > 1).any(axis=1) | ~finished, True).argmax())
        self.known_lams = np.append(self.known_lams, lams[:done])[-2:]
        self.known = np.vstack([self.known, fits.coefs[:done]])[-2:]
        self.lams, self.guesses = self.lams[done:], fits.coefs[done:]
        nearness = nearness[min(done, len(lams) - 1) :].max(axis=0)
        spare = int(SPARE + SPARE_SHARE * np.count_nonzero(fits.coefs[-1]))
        nearest = np.argsort(-nearness)[: min(spare, np.count_nonzero(nearness > NEAR))]
        near = np.abs(slopes[-1, working]) > NEAR * lams[-1] * l1[working]
        self._renew(outside[nearest], near, prune=done > 0)
        return Wave(working, Solved._make(part[:done] for part in fits), slopes[done - 1])

    def _renew(self, joining: Ints, near: Bools, prune: bool) -> None:
        """Add to the working set. Terms leave it only after progress, so that it cannot cycle."""
        kept: Ints = np.arange(len(self.working))
        full = self.gram and len(self.working) + len(joining) > len(self.gram.gram)
        if prune and (full or not len(self.lams)):
            self.gram = None
        if prune and not self.gram:
            used = self.known.any(axis=0) | self.guesses.any(axis=0) | (self.working == 0)
            kept = np.flatnonzero(used | near | (self.wide.penalties.l1[self.working] == 0))
        self.working = np.append(self.working[kept], joining)
        self.known, self.guesses = (
            np.hstack([coefs[:, kept], np.zeros((len(coefs), len(joining)))])
            for coefs in (self.known, self.guesses)
        )
