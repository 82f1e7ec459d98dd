"""Best subsets for least squares on all rows and in every split, proven where work allows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial

import numpy as np

from snugfit.rows.source import MAX_CACHED_CELLS, Block, MemoryRows, block_rows
from snugfit.rows.threads import in_order
from snugfit.solvers.ridge.least_squares import LeastSquares
from snugfit.solvers.ridge.spectrum import well_conditioned_factor
from snugfit.solvers.subset.best import BestSubsets, SubsetFits, local_search
from snugfit.solvers.subset.fits import GramSquares, RowSquares, Squares
from snugfit.solvers.subset.search import Found, Searcher, pool_of
from snugfit.solvers.summaries import augmented, moments, triangular
from snugfit.spec import progress
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import SnugfitError
from snugfit.spec.spelling import setting_as
from snugfit.terms.design import Design
from snugfit.terms.polynomial.designer import MAX_CELLS
from snugfit.validation.path import Problem
from snugfit.validation.scoring import Scores, fold_scores
from snugfit.validation.splits import WHOLE

# The bounds on the work of proofs, on all rows and in all the splits together. A core does
# about 10⁹ units in a second.
PROOF_WORK = 2e9
SPLIT_PROOF_WORK = 8e9
# The default search tries many curved designs, each with this share of those bounds.
CURVED_SHARE = 0.03
# A split may take this many times its even share.
SPLIT_ALLOWANCE = 3
# Past this width, or this many splits, a matrix of cross-products for each costs more than rows.
MAX_SUMMARY_WIDTH = 2_000
MAX_SUMMARY_SPLITS = 32
# Splits are dealt to threads in at least this many batches, where there are as many.
BATCHES = 64


class _Source(ABC):
    """A source of each split's training and test rows."""

    # The products of the constant with each column, and of each column with itself.
    sums: Floats
    squares: Floats

    @abstractmethod
    def trainings(self, splits: Ints) -> Iterator[Squares]:
        """Yield the training rows of each of these splits, or of WHOLE."""

    @abstractmethod
    def test_squares(self, split: int, coefs: Floats) -> tuple[Floats, float]:
        """As `LeastSquares.test_squares`."""


class _FromSummaries(_Source):
    """Holds the cross-products of each fold, which suits tall data and few splits."""

    def __init__(self, problem: Problem, design: Design) -> None:
        folds = problem.validation.folds
        self.source = LeastSquares(problem.rows, design, problem.y_shift(design), folds)
        gram = self.source.grams.whole
        self.sums, self.squares = gram[0, :-1], gram.diagonal()[:-1]
        used = np.concatenate([*pool_of(design, *moments(self.sums, self.squares)), [-1]])
        accurate = well_conditioned_factor(gram[used][:, used]) is not None
        self.summaries = self.source.grams if accurate else self.source.factors

    def trainings(self, splits: Ints) -> Iterator[Squares]:
        summaries = self.summaries
        for split in splits:
            summary = summaries.train(split)
            ones = np.ones(len(summary))
            yield RowSquares(summary, ones) if summaries.factored else GramSquares(summary)

    def test_squares(self, split: int, coefs: Floats) -> tuple[Floats, float]:
        return self.source.test_squares(split, coefs)


class _FromRows(_Source):
    """Holds the rows themselves, which suits wide data or many splits."""

    def __init__(self, problem: Problem, design: Design) -> None:
        count, shift = problem.rows.count, problem.y_shift(design)
        if count * design.width > MAX_CELLS:
            raise SnugfitError(
                f"A subset search among {design.width - 1:,} terms holds them in memory, and on "
                f"{count:,} rows that is past the limit of {MAX_CELLS:,} cells. Use fewer "
                f"columns, or {setting_as('penalty', 'lasso')}."
            )
        self.rows = rows = np.empty((count, design.width + 1))

        def fill(block: Block) -> None:
            rows[block.first : block.first + len(block.y)] = augmented(design.basis, block, shift)

        MemoryRows(problem.rows.whole()).reduce(fill, block_rows(design.width))
        self.folds = problem.validation.folds
        self.cells = self.folds.cell_of(np.arange(count))
        self.sums, self.squares = (rows[:, 0] @ rows)[:-1], np.einsum("ij,ij->j", rows, rows)[:-1]

    def trainings(self, splits: Ints) -> Iterator[Squares]:
        rows = self.rows
        times = np.ones((len(splits), len(rows)))
        times[splits != WHOLE] = self.folds.train[splits[splits != WHOLE]][:, self.cells]
        shared = (times == 1).all(axis=0)
        if rows.shape[1] <= MAX_SUMMARY_WIDTH and shared.sum() > 2 * rows.shape[1]:
            # The rows that all these splits train on shrink to their factor.
            rows = np.vstack([triangular([rows[shared]]), rows[~shared]])
            times = np.hstack([np.ones((len(splits), rows.shape[1])), times[:, ~shared]])
        return map(partial(RowSquares, rows), times)

    def test_squares(self, split: int, coefs: Floats) -> tuple[Floats, float]:
        times = self.folds.test[split, self.cells]
        rows, times = self.rows[times > 0], times[times > 0]
        return (coefs @ rows[:, :-1].T - rows[:, -1]) ** 2 @ times, float(rows[:, 0] ** 2 @ times)


def _source_for(problem: Problem, design: Design) -> _Source:
    count, width = problem.rows.count, design.width
    in_memory = count * width <= MAX_CACHED_CELLS
    many_splits = problem.validation.folds.count > MAX_SUMMARY_SPLITS
    if width > min(MAX_SUMMARY_WIDTH, count) and (in_memory or width > MAX_SUMMARY_WIDTH):
        return _FromRows(problem, design)
    return (_FromRows if many_splits and in_memory else _FromSummaries)(problem, design)


class SquaresSearcher(Searcher):
    """Searches by swaps, and then proves by branch and bound."""

    def __init__(self, problem: Problem, design: Design) -> None:
        self.problem, self.design = problem, design
        self.source = source = _source_for(problem, design)
        self.pool = pool_of(design, *moments(source.sums, source.squares))
        self.shift = problem.y_shift(design)
        self.effort = CURVED_SHARE if self.curved else 1.0
        self.offsets = np.abs(np.append(design.offsets, self.shift)) * source.sums[0] ** 0.5

    def _start(self, squares: Squares, sizes: Ints) -> BestSubsets:
        return local_search(squares, self.pool, int(sizes.max()), self.offsets)

    def search(self, sizes: Ints) -> Found:
        (squares,) = self.source.trainings(np.array([WHOLE]))
        best, unproven = self._start(squares, sizes), np.zeros(len(sizes), dtype=bool)
        return self._with_splits(Found(sizes, best.fits, unproven, provable=best))

    def prove(self, found: Found) -> Found:
        progress.report("Proving subsets")
        assert found.provable
        best, work = found.provable.prove(found.sizes, self.effort * PROOF_WORK)
        proven = np.full(len(found.sizes), work < math.inf)
        found = found._replace(whole=best.fits, proven=proven, provable=best)
        share = self.effort * SPLIT_PROOF_WORK / max(len(found.splits), 1)
        return self._with_splits(found, SPLIT_ALLOWANCE * share) if work <= share else found

    def prove_one(self, found: Found, index: int) -> Found:
        # With a single size, `prove` has already made this same attempt.
        if len(found.sizes) == 1 and self.effort == 1:
            return found
        assert found.provable
        best, work = found.provable.prove(found.sizes[[index]], PROOF_WORK)
        proven = (found.sizes == found.sizes[index]) & (work < math.inf)
        return found._replace(whole=best.fits, proven=proven, provable=best)

    def _with_splits(self, found: Found, budget: float = 0) -> Found:
        """Search every split afresh, since a subset found with its test rows would flatter it.

        With a `budget` of work for each split, prove their subsets too.
        """

        def of_split(squares: Squares) -> tuple[SubsetFits, bool]:
            best, work = self._start(squares, found.sizes), math.inf
            if budget > 0:
                best, work = best.prove(found.sizes, budget)
            return best.fits, work < math.inf

        count, results = self.problem.validation.folds.count, []
        batches = np.array_split(np.arange(count), min(count, BATCHES)) if count else []
        for batch in in_order(lambda at: [*map(of_split, self.source.trainings(at))], batches):
            results += batch
            progress.report(
                "Proving subsets" if budget else "Searching subsets", len(results), count
            )
        splits = [fits for fits, _ in results]
        return found._replace(splits=splits, splits_proven=all(proven for _, proven in results))

    def split_scores(self, found: Found) -> Scores:
        tested = [
            self.source.test_squares(split, fits.dense(found.sizes, self.design.width)[:, 0])
            for split, fits in enumerate(found.splits)
        ]
        totals, weights = map(np.array, zip(*tested, strict=True))
        return fold_scores(totals.T, weights)
