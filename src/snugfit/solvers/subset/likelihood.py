"""Subsets for likelihoods on all rows and in every split, by local search."""

from dataclasses import dataclass, replace

import numpy as np

from snugfit.families.family import Baseline, Family
from snugfit.rows.source import (
    Block,
    MappedRows,
    MemoryRows,
    Rows,
    block_rows,
    linear_predictor,
    part,
)
from snugfit.rows.threads import in_order
from snugfit.solvers.glm.fits import TINY
from snugfit.solvers.glm.likelihood import Likelihood
from snugfit.solvers.newton import quasi_newton
from snugfit.solvers.subset.best import SubsetFits
from snugfit.solvers.subset.likelihood_swaps import Fit, Objective, Quadratic, search_by_refits
from snugfit.solvers.subset.search import Found, Searcher, pool_of
from snugfit.solvers.subset.swaps import RIDGE
from snugfit.spec import progress
from snugfit.spec.arrays import Bools, Floats, Ints
from snugfit.terms.design import Design
from snugfit.terms.ranges import measure_ranges
from snugfit.validation.path import Problem
from snugfit.validation.scoring import Scores, fold_scores
from snugfit.validation.splits import WHOLE, Folds

TOLERANCE = 1e-10
# On fewer cells the time goes to the interpreter, which threads would only fight over.
MIN_THREADED_CELLS = 500_000


@dataclass(frozen=True, eq=False)
class _SplitLoss(Objective):
    """The loss on one split's training rows. `scale` brings each column to unit norm."""

    rows: Rows
    family: Family
    folds: Folds
    split: Ints
    scale: Floats
    weight: float
    baseline: Baseline

    @property
    def outputs(self) -> int:
        return self.family.outputs

    def likelihood(self, columns: Ints) -> Likelihood:
        scale = self.scale[columns]
        rows: Rows = MappedRows(self.rows, lambda X: X[:, columns] * scale, len(columns))
        if isinstance(self.rows, MemoryRows):
            # Picked at once, the few columns come out column-major, which halves a refit's time.
            block = self.rows.block
            rows = MemoryRows(block._replace(X=block.X[:, columns] * scale))
        return Likelihood(rows, self.family, self.folds)

    def refit(self, columns: Ints, start: Floats) -> Fit:
        if len(columns) == 0:
            # With no intercept and no terms, the model is the constant at 0.
            zeros = np.zeros((1, self.outputs, 1))
            flat = self.likelihood(np.array([0])).evaluate(zeros, self.split, columns)
            return Fit(columns, start, float(flat.loss[0]))
        likelihood, shape = self.likelihood(columns), (1, 1, start.size)
        if not start.any():
            start = start + (columns == 0) * self.baseline.score / self.scale[0]

        def evaluate(_: Ints, coef: Floats, curved: Bools) -> quasi_newton.Evaluation:
            found = likelihood.evaluate(
                coef.reshape(1, *start.shape), self.split, curved.nonzero()[0]
            )
            return quasi_newton.Evaluation(
                found.loss[None], found.gradient.reshape(shape), found.hessian
            )

        # The ridge is too small to matter, except that it keeps separated fits finite.
        least = 1e-3 * TOLERANCE * self.weight * self.baseline.loss + TINY
        goal = quasi_newton.Goal(TOLERANCE, least)
        found = quasi_newton.minimise(
            evaluate,
            start.reshape(shape),
            np.full(shape, RIDGE * min(4 * self.baseline.curvature, 1)),
            goal,
        )
        return Fit(columns, found.coef.reshape(start.shape), max(float(found.loss[0, 0]), 0))

    def quadratic_model(self, fit: Fit) -> Quadratic:
        family, folds, split, columns = self.family, self.folds, self.split, fit.columns
        coef = fit.coef * self.scale[columns]

        def of_block(block: Block) -> tuple[Floats, Floats, Floats]:
            X, weights = block.X, folds.train_weights(block, split)[0]
            means = family.mean(linear_predictor(coef @ X[:, columns].T, block.offset))
            hessian_weights = weights * family.curvature(means, block.y).sum(axis=0)
            gradients = weights * family.gradient(means, block.y)
            weighted = weights * means
            between = np.diag(weighted.sum(axis=1)) - weighted @ means.T
            return (
                np.vstack([gradients, X[:, columns].T * hessian_weights]) @ X,
                hessian_weights @ X**2,
                between,
            )

        products, diagonal, between = self.rows.reduce(of_block, block_rows(self.rows.width))
        gradient, cross = np.split(products * self.scale, [family.outputs])
        between = (
            between / between.trace()
            if family.outputs > 1 and between.trace() > 0
            else np.eye(family.outputs)
        )
        return Quadratic(
            gradient, between, cross * self.scale[columns, None], diagonal * self.scale**2
        )


class LikelihoodSearcher(Searcher):
    """Searches by swaps, refitting each promising subset. Nothing is proven."""

    def __init__(self, problem: Problem, design: Design) -> None:
        self.problem, self.design = problem, design
        rows = problem.term_rows(design).cached()
        ranges = measure_ranges(rows)
        self.pool = pool_of(design, ranges.mean, ranges.spread)
        norms = np.hypot(ranges.mean, ranges.spread) * ranges.weight**0.5
        scale, folds = 1 / np.where(norms > 0, norms, 1), problem.validation.folds
        self.whole = _SplitLoss(
            rows,
            problem.family,
            folds,
            np.array([WHOLE]),
            scale,
            ranges.weight,
            problem.baseline(design),
        )

    def search(self, sizes: Ints) -> Found:
        def of_split(split: int) -> SubsetFits:
            objective = replace(self.whole, split=np.array([split]))
            fits = search_by_refits(objective, self.pool, int(sizes.max()))
            coefs = fits.coefs * objective.scale[fits.columns]
            # With many classes, only differences between their coefficients mean anything.
            common = coefs.mean(axis=1, keepdims=True) if objective.outputs > 1 else 0
            return fits._replace(coefs=coefs - common)

        splits, results = [*range(self.whole.folds.count), WHOLE], []
        each = (
            in_order if self.problem.rows.count * self.design.width >= MIN_THREADED_CELLS else map
        )
        for fits in each(of_split, splits):
            results.append(fits)
            progress.report("Searching subsets", len(results), len(splits))
        only_one = (sizes == 0) | (sizes >= len(self.pool.free))
        return Found(sizes, results[WHOLE], only_one, results[:WHOLE])

    def split_scores(self, found: Found) -> Scores:
        rows, family, folds = self.whole.rows, self.problem.family, self.whole.folds
        fits = [(each.columns, each.coefs[found.sizes]) for each in found.splits]

        def of_block(block: Block) -> tuple[Floats, Floats]:
            weights, totals = folds.test_weights(block), np.zeros((len(found.sizes), len(fits)))
            for split in np.flatnonzero(weights.any(axis=1)):
                (columns, coefs), tested = fits[split], np.flatnonzero(weights[split])
                products = coefs @ block.X[np.ix_(tested, columns)].T
                scores = linear_predictor(products, part(block.offset, tested))
                totals[:, split] = family.errors(scores, block.y[tested]) @ weights[split, tested]
            return totals, weights.sum(axis=1)

        return fold_scores(*rows.reduce(of_block, block_rows(rows.width + len(fits))))
