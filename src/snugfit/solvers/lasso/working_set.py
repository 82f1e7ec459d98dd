"""Elastic-net paths on many columns, few of which matter at a time.

A split fits a few penalties on its working set of coefficients, and then checks the optimality
of every other. Fits that pass are final, and the coefficients nearest to failing join the set.
"""

from typing import NamedTuple

import numpy as np

from snugfit.rows.threads import in_order
from snugfit.solvers.lasso.active_set import exactly
from snugfit.solvers.lasso.columns import Columns, columns_of
from snugfit.solvers.lasso.optimality import TINY, Tolerance
from snugfit.solvers.lasso.proximal_newton import MAX_STEPS, extrapolate
from snugfit.solvers.lasso.restricted import GrowingGram, Restricted, Solved, Training
from snugfit.spec.arrays import Bools, Floats, Ints, Matrix, is_sparse, product
from snugfit.spec.errors import SnugfitError
from snugfit.spec.penalties.weighted import WeightedPenalty

# A round solves at most this many lams between checks, all within a ratio of ROUND_RATIO.
LAMS_PER_ROUND = 8
ROUND_RATIO = 0.65
# With many classes it solves fewer, so as to hold no more than this many scores.
MAX_ROUND_SCORES = 2**20
# Descent shares no work between penalties, so it loses less by checking sooner.
LAMS_PER_DESCENT_ROUND = 4
# A term joins the working set if its slope is above this share of its penalty.
NEAR = 0.92
# The zero terms in a working set: this share of the non-zero ones, and this many more.
SPARE_SHARE = 0.6
SPARE = 30
# NEAR and SPARE for groups, where a round that must be repeated costs more than some idle terms.
GROUP_NEAR, GROUP_SPARE = 0.75, 90
# A Hessian is formed if it has at most this many entries for each of the columns' own, or is
# small anyway, and never beyond MAX_HESSIAN_TERMS.
HESSIAN_ENTRIES = 1.5
SMALL_HESSIAN_TERMS = 300
MAX_HESSIAN_TERMS = 2500
# Descent gives way to a Hessian after this many steps, and one more for so many terms.
TRIAL_STEPS = 10
TERMS_PER_STEP = 150
# Groups may always need a Hessian, of at most this many coefficients.
MAX_GROUPED_TERMS = 5_000
# Descent crawls among this many classes, so they keep their Hessian up to that size too.
MANY_CLASSES = 40
# Slopes are taken on this many cells of the terms at a time, so that threads can share them.
TILE_CELLS = 2**19


class ColumnProblem(NamedTuple):
    """An elastic net whose terms are held by columns.

    terms : (terms, rows), row-major or CSR. Coefficients run through them output by output.
    """

    terms: Matrix
    penalty: WeightedPenalty
    tolerance: Tolerance

    def columns(self, chosen: Ints) -> Columns:
        return columns_of(self.terms, chosen, len(self.tolerance.norms) // self.terms.shape[0])

    def slopes(self, residuals: Floats) -> Floats:
        """Return every coefficient's slope, (fits, coefficients), from weighted residuals of shape
        (fits, outputs, rows).
        """
        terms, flat = self.terms, residuals.reshape(-1, residuals.shape[-1]).T
        if is_sparse(terms):
            return np.ascontiguousarray((terms @ flat).T).reshape(len(residuals), -1)
        slopes, size = np.empty((flat.shape[1], len(terms))), max(TILE_CELLS // len(flat), 64)

        def fill(start: int) -> None:
            slopes[:, start : start + size] = product(terms[start : start + size], flat).T

        list(in_order(fill, range(0, len(terms), size)))
        return slopes.reshape(len(residuals), -1)

    def suits_hessian(self, chosen: Ints) -> bool:
        """Whether a Hessian of these coefficients is cheaper than coordinate descent."""
        if is_sparse(self.terms):
            terms = chosen % self.terms.shape[0]
            entries = np.sum(self.terms.indptr[terms + 1] - self.terms.indptr[terms])
        elif self.penalty.l2.any():
            entries = len(chosen) * self.terms.shape[1]
        else:
            return True  # The lasso never has more non-zero terms than rows.
        return bool(len(chosen) ** 2 <= max(HESSIAN_ENTRIES * entries, SMALL_HESSIAN_TERMS**2))


class Verified(NamedTuple):
    """Fits at consecutive lams that passed the check on every term.

    working : the coefficients that `fits` holds. All the others are 0.
    slope : the slopes of the last fit.
    """

    working: Ints
    fits: Solved
    slope: Floats


class SplitPath:
    """Solves the path of one split, warm-starting each lam from the last two fits.

    lams : those still to be fitted, descending.
    known : the last one or two final fits, at `known_lams`, on the working set.
    guesses : fits at the next lams that failed the check, and now serve as starts.
    """

    def __init__(
        self,
        problem: ColumnProblem,
        training: Training,
        lams: Floats,
        known_lams: Floats,
        known: Floats,
    ) -> None:
        self.problem, self.training = problem, training
        self.lams, self.known_lams = lams, known_lams
        free = np.isfinite(problem.tolerance.norms) & (problem.penalty.l1 == 0)
        working = known.any(axis=0) | free
        working[0] = True  # It is never empty.
        self.working: Ints = np.flatnonzero(problem.penalty.with_their_groups(working))
        self.known = known[:, self.working]
        self.guesses = self.known[:0]
        self.gram: GrowingGram | None = None
        self.descent_stalled = False

    def next_lams(self, most: int) -> Floats:
        if (classes := self.training.family.outputs) > 1:
            most = min(most, max(MAX_ROUND_SCORES // (classes * len(self.training.y)), 1))
        return self.lams[:most][self.lams[:most] >= ROUND_RATIO * self.lams[0]]

    def starts(self, lams: Floats) -> Floats:
        """Return a start for each lam: its guess, or else the line through the last two fits."""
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
        problem, working = self.problem, self.working
        lams = self.next_lams(LAMS_PER_ROUND)
        parts = self.training, problem.penalty.take(working), problem.tolerance.take(working)
        if not problem.penalty.separable:
            _require_hessian(len(working))
            grouped = Restricted(problem.columns(working), *parts)
            if self.training.family.quadratic:
                starts = grouped.along_model(self.known_lams, self.known, lams, self.guesses)
                return grouped.by_hessians(starts, lams)
            return grouped.by_hessians(self.starts(lams), lams)
        many = self.training.family.outputs >= MANY_CLASSES
        feasible = len(working) <= (MAX_GROUPED_TERMS if many else MAX_HESSIAN_TERMS)
        if not (feasible and (self.descent_stalled or problem.suits_hessian(working))):
            steps = TRIAL_STEPS + len(working) // TERMS_PER_STEP if feasible else MAX_STEPS
            fits = Restricted(problem.columns(working), *parts).by_descent(
                self.known_lams, self.known, lams[:LAMS_PER_DESCENT_ROUND], self.guesses, steps
            )
            self.gram = None
            if fits.converged.all() or not feasible:
                return fits
            self.descent_stalled, self.guesses = True, fits.coefs
        if self.training.family.quadratic and not is_sparse(problem.terms):
            return self._by_gram(Restricted(self._extend_gram(), *parts), lams)
        return Restricted(problem.columns(working), *parts).by_hessians(self.starts(lams), lams)

    def _extend_gram(self) -> Columns:
        count = len(self.working)
        self.gram = self.gram or GrowingGram(len(self.training.y))
        new = self.problem.terms[self.working[self.gram.count :]]
        return Columns(self.gram.extend(new, self.training.weights), np.ones((1, count), np.bool_))

    def _by_gram(self, problem: Restricted, lams: Floats) -> Solved:
        assert self.gram
        start = self.guesses[:1] if len(self.guesses) else self.known[-1:]
        slope = problem.columns.gather(problem.fitted(start).residuals)[0]
        path = self.gram.active_set.follow(
            start[0], slope, lams, problem.penalty, exactly(problem.tolerance, len(lams))
        )
        return problem.solved(*path)

    def review(self, fits: Solved, slopes: Floats, finished: Bools) -> Verified:
        """Check `fits` against the terms outside the working set, and renew the set.

        The leading fits that are `finished` and pass the check become final, and are returned.
        """
        working, lams = self.working, self.lams[: len(slopes)]
        penalty = self.problem.penalty
        l1, sizes = penalty.l1, penalty.entry_slopes(slopes)
        share, least = (NEAR, SPARE) if penalty.separable else (GROUP_NEAR, GROUP_SPARE)
        near = np.any(sizes > share * lams[:, None] * l1, axis=0)
        outside = np.setdiff1d(np.flatnonzero(near), working, assume_unique=True)
        allowed = self.problem.tolerance.take(outside).allowed(fits.errors @ self.training.weights)
        with np.errstate(invalid="ignore", divide="ignore"):
            nearness = (sizes[:, outside] - allowed) / (lams[:, None] * l1[outside] + TINY)
        done = int(np.append((nearness > 1).any(axis=1) | ~finished, True).argmax())
        self.known_lams = np.append(self.known_lams, lams[:done])[-2:]
        self.known = np.vstack([self.known, fits.coefs[:done]])[-2:]
        self.lams, self.guesses = self.lams[done:], fits.coefs[done:]
        nearness = nearness[min(done, len(lams) - 1) :].max(axis=0)
        spare = int(least + SPARE_SHARE * np.count_nonzero(fits.coefs[-1]))
        nearest = np.argsort(-nearness)[: min(spare, np.count_nonzero(nearness > share))]
        near = sizes[-1, working] > share * lams[-1] * l1[working]
        joining = outside[nearest]
        if not penalty.separable:
            joining = np.flatnonzero(
                penalty.with_their_groups(np.isin(np.arange(len(l1)), joining))
            )
        self._renew(joining, near, prune=done > 0)
        return Verified(working, Solved._make(part[:done] for part in fits), slopes[done - 1])

    def _renew(self, joining: Ints, near: Bools, prune: bool) -> None:
        """Add to the working set. Terms leave it only after progress, so that it cannot cycle."""
        kept: Ints = np.arange(len(self.working))
        full = self.gram and len(self.working) + len(joining) > len(self.gram.gram)
        if prune and (full or not len(self.lams)):
            self.gram = None
        if prune and not self.gram:
            used = self.known.any(axis=0) | self.guesses.any(axis=0) | (self.working == 0)
            penalty = self.problem.penalty.take(self.working)
            kept = np.flatnonzero(penalty.with_their_groups(used | near | (penalty.l1 == 0)))
        self.working = np.append(self.working[kept], joining)
        self.known, self.guesses = (
            np.hstack([coefs[:, kept], np.zeros((len(coefs), len(joining)))])
            for coefs in (self.known, self.guesses)
        )


def _require_hessian(count: int) -> None:
    if count > MAX_GROUPED_TERMS:
        raise SnugfitError(
            f"A lasso by column has {count:,} coefficients in play, and the limit is "
            f"{MAX_GROUPED_TERMS:,}. Give larger values of lam, or select by term."
        )
