"""The posterior variance of a sum of shapes at any rows, and not only those in its sample."""

from typing import NamedTuple

import numpy as np

from snugfit.rows.source import Block, block_rows, linear_predictor
from snugfit.solvers.shapes.evidence import Posterior
from snugfit.solvers.shapes.hessian import Covariance
from snugfit.solvers.shapes.sample import Sample
from snugfit.solvers.shapes.sums import curvature_of
from snugfit.spec.arrays import Floats, Ints, Matrix
from snugfit.terms.block import TermBlock
from snugfit.terms.shapes.layout import Layout
from snugfit.validation.path import Problem
from snugfit.validation.scoring import HeldOut


class ScoreVariances(NamedTuple):
    """What the variance of a score needs, for a dispersion of 1. It holds no rows.

    unseen : for each large category, the variance of a level that has no rows.
    """

    layout: Layout
    covariance: Covariance
    unseen: list[float]

    @classmethod
    def of(cls, fit: Posterior) -> "ScoreVariances":
        layout = fit.objective.layout
        large = layout.components[len(layout.dense) :]
        return cls(
            layout, fit.covariance, [1 / fit.penalties[layout.places[c].start] for c in large]
        )

    def by_group(self, X: Matrix) -> Floats:
        """(groups, outputs, rows): from the dense terms, and then from each large category."""
        rows = Block(X, np.zeros(X.shape[0])).cut(4 * block_rows(self.layout.dense_width))
        return np.concatenate([self._of_block(block) for block in rows], axis=-1)

    def _of_block(self, block: Block) -> Floats:
        layout, roots, diagonal = self.layout, self.covariance.roots, self.covariance.diagonal
        sample = Sample(block, block.numbers, np.ones(len(block.y)))
        sample.type = np.float64
        terms = sample.terms(layout.dense, after=sample.constant)
        groups = [np.array([np.square(root @ terms).sum(axis=0) for root in roots])]
        for large, unseen in zip(layout.components[len(layout.dense) :], self.unseen, strict=True):
            levels, known = sample.corners(large.axes[0])[0]
            own = diagonal[:, layout.places[large].start - layout.dense_width + levels]
            groups.append(np.where(known > 0, own, unseen))
        return np.array(groups)


def left_out(
    problem: Problem, fit: Posterior, basis: TermBlock, coef: Floats, numbers: Ints
) -> HeldOut:
    """As `Posterior.left_out_scores`, for the training rows with these numbers.

    coef : the fit's coefficients on the columns of `basis`.
    """
    family, numbers = fit.objective.family, np.setdiff1d(numbers, problem.validation.unscored)
    block = problem.rows.pick(numbers)
    parts = [basis.combine(part.X, coef) for part in block.cut(block_rows(basis.cells_per_row))]
    scores = linear_predictor(np.hstack(parts), block.offset)
    mean, variances = family.mean(scores), ScoreVariances.of(fit).by_group(block.X)
    leverages = variances * curvature_of(family, mean, block.y) * block.counts
    odds = (variances / np.maximum(1 - leverages, 1e-6)).sum(axis=0)
    scores += odds * family.gradient(mean, block.y) * block.counts
    return HeldOut(numbers, block.y, block.counts, scores, family)
