"""The elastic net for wide or sparse data, which is held in memory by columns."""

from typing import NamedTuple

import numpy as np

from snugfit.rows.source import stack
from snugfit.rows.threads import in_order, with_helpers
from snugfit.solvers.lasso.batch import SplitBatch
from snugfit.solvers.lasso.path_solver import Job, PathSolver, Segment, Totals
from snugfit.solvers.lasso.restricted import Training
from snugfit.solvers.lasso.suitability import stays_sparse
from snugfit.solvers.lasso.working_set import ColumnProblem, SplitPath, Verified
from snugfit.solvers.summaries import moments
from snugfit.spec.arrays import Bools, Floats, Ints, Matrix, is_sparse
from snugfit.terms.design import Design
from snugfit.validation.path import Problem
from snugfit.validation.scoring import Scores, fold_scores, scores_of, tally, unscored
from snugfit.validation.splits import WHOLE

# The most splits that share one matrix product. Sparse products gain nothing.
MAX_BATCH = 6
# Rows turned into columns at a time: enough to fill cache lines, few enough to stay in cache.
TILE_CELLS = 2**18
MIN_TILE_ROWS = 32


class _Piece(NamedTuple):
    """What is kept of one round: the working set's coefficients, and sums over the rows."""

    working: Ints
    coefs: Floats
    converged: Bools
    losses: Floats
    tally: Floats


class ColumnSolver(PathSolver):
    """Solves each split on a working set of terms, and checks the others by a matrix product.

    Held-out rows stay among the others with weight 0, so each fit scores them as it goes.

    gradient_steps : whether splits with many terms may take proximal gradient steps together.
    """

    decades = 0.5

    def __init__(self, problem: Problem, design: Design, gradient_steps: bool) -> None:
        self.gradient_steps = gradient_steps
        self.block = block = problem.rows.whole()
        holdout, folds = problem.validation.holdout, problem.validation.folds
        every = stack([block, holdout.whole()]) if holdout else block
        self.shift = problem.y_shift(design) if problem.family.quadratic else 0.0
        self.y, self.counts, self.row_offset = every.y - self.shift, every.counts, every.offset
        weights = self._padded(block.counts)
        shares = weights / weights.sum()
        self.terms, self.offsets = by_columns(design, every.X, shares)
        if is_sparse(self.terms):
            squares = self.terms**2 @ shares
        else:
            squares = np.einsum("tr,tr,r->t", self.terms, self.terms, shares)
        mean, spread = moments(self.terms @ shares, squares)
        cells = np.bincount(folds.cell_of(block.numbers), block.counts, folds.cells)
        totals = Totals(
            *(mean - self.offsets, spread, np.sqrt(squares)),
            weights=np.append(folds.train @ cells, cells.sum()),
            targets=problem.family.targets(every.y) @ shares,
            y_squares=float(self.y**2 @ shares),
        )
        super().__init__(problem, design, totals)

    def _padded(self, weights: Floats) -> Floats:
        """Give the rows of any holdout set weight 0."""
        return np.append(weights, np.zeros(len(self.y) - len(weights)))

    def _shift_intercepts(self, coefs: Floats, direction: int) -> Floats:
        """Convert intercepts from our columns to the design's (1), or back (-1), in place."""
        by_output = coefs.reshape(-1, self.design.width)
        by_output[:, 0] += direction * (by_output @ self.offsets + self.shift)
        return coefs

    def _batches(self, count: int) -> list[Ints]:
        """Divide this many splits into batches, each led by one thread."""
        if is_sparse(self.terms):
            return np.array_split(np.arange(count), count)
        # Fits in a batch affect each other's last digits, so batches must not follow the threads.
        # Further threads share the work within a batch.
        return np.array_split(np.arange(count), min(count, 2 * -(-count // (2 * MAX_BATCH))))

    def solve(self, job: Job) -> Segment:
        # The fit on every row takes longest, so it starts first.
        batches = self._batches(len(job.splits))[::-1]
        solved = with_helpers(lambda batch: self._solve_batch(job, batch), batches)[::-1]
        pieces = [split for batch, _ in solved for split in batch]

        def coefs_of(split: list[_Piece], index: int) -> Floats:
            coef = np.zeros(len(self.start))
            for piece in split:
                if 0 <= index < len(piece.coefs):
                    coef[piece.working] = piece.coefs[index]
                index -= len(piece.coefs)
            return self._shift_intercepts(coef, 1)

        sums = np.array([np.hstack([piece.tally for piece in split]) for split in pieces])
        tested = sums[WHOLE:] if self.problem.validation.holdout else sums[:WHOLE]
        return Segment(
            lams=job.lams,
            coefs=np.array([coefs_of(pieces[WHOLE], index) for index in range(len(job.lams))]),
            losses=np.concatenate([piece.losses for piece in pieces[WHOLE]]),
            slope=solved[-1][1],
            by_split=lambda index: np.array([coefs_of(split, index) for split in pieces]),
            converged=np.array(
                [np.concatenate([piece.converged for piece in split]) for split in pieces]
            ).T,
            scores=_scores(tested) if self.problem.family.reports_loss else unscored(len(job.lams)),
        )

    def _solve_batch(self, job: Job, batch: Ints) -> tuple[list[list[_Piece]], Floats]:
        """Solve a batch of splits. Returns each one's pieces, and the last one's final slopes."""
        weights = self.problem.validation.folds.train_weights(self.block, job.splits[batch])
        paths = {
            SplitPath(
                ColumnProblem(
                    self.terms, job.penalty, self.tolerance._replace(share=job.tolerances[place])
                ),
                Training(self.problem.family, self.y, self._padded(train), self.row_offset),
                *(share * job.lams, share * job.known_lams),
                self._shift_intercepts(job.known[place].copy(), -1),
            ): self._test_weights(job.splits[place])
            for place, train, share in zip(batch, weights, self.shares(job)[batch], strict=True)
        }
        pieces: dict[SplitPath, list[_Piece]] = {each: [] for each in paths}
        slopes = {}
        for each, verified in SplitBatch(list(paths), self.gradient_steps).rounds():
            pieces[each].append(self._piece(verified, each.training.weights, paths[each]))
            slopes[each] = verified.slope
        return list(pieces.values()), slopes[list(paths)[-1]]

    def _test_weights(self, split: int) -> Floats:
        if split == WHOLE:
            return self.counts - self._padded(self.block.counts)
        folds = self.problem.validation.folds
        return folds.test[split, folds.cell_of(self.block.numbers)] * self.counts

    def _piece(self, verified: Verified, train: Floats, held: Floats) -> _Piece:
        fits, tested = verified.fits, np.flatnonzero(held)
        sums = tally(self.problem.family.error_scale * fits.errors[:, tested], held[tested])
        return _Piece(
            verified.working, fits.coefs.copy(), fits.converged, fits.errors @ train, sums
        )


def _scores(sums: Floats) -> Scores:
    """Return the validation scores, from the `tally` of each split that has test rows."""
    if len(sums) > 1:
        return fold_scores(sums[:, 3].T, sums[:, 1, 0])
    return scores_of(sums[0]) if len(sums) else unscored(sums.shape[2])


def by_columns(design: Design, X: Matrix, shares: Floats) -> tuple[Matrix, Floats]:
    """Return the design's columns as (width, rows), and the constant added to each."""
    if stays_sparse(design.basis, X):
        return _sparse_columns(design, X, shares)
    count, size = X.shape[0], max(TILE_CELLS // design.width, MIN_TILE_ROWS)
    terms = np.empty((design.width, count))

    def fill(start: int) -> None:
        terms[:, start : start + size] = design.basis.evaluate(X[start : start + size]).T

    list(in_order(fill, range(0, count, size)))
    return terms, np.zeros(design.width)


def _sparse_columns(design: Design, X: Matrix, shares: Floats) -> tuple[Matrix, Floats]:
    """Return sparse columns, centring only those over half filled, which may be near constant."""
    from scipy import sparse

    inputs = sparse.csr_array(X.T, dtype=np.float64)
    ones = sparse.csr_array(np.ones((1, len(shares))))
    centre = np.zeros(inputs.shape[0])
    if design.intercept == "free":
        centre = np.where(2 * np.diff(inputs.indptr) > len(shares), inputs @ shares, 0)
    terms = sparse.vstack([ones, inputs - sparse.csr_array(centre[:, None]) @ ones], format="csr")
    return terms, np.append(0, design.polynomial.variables.centre - centre)
