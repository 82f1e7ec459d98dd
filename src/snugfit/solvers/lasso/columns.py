"""The loss as a function of a few coefficients, whose columns are in memory, dense or sparse."""

from dataclasses import dataclass

import numpy as np

from snugfit.families.family import Family
from snugfit.spec.arrays import Bools, Floats, Ints, Matrix, is_sparse
from snugfit.spec.caching import cached_property

# Added to each row's curvature, so that a step from a hopeless start is finite, and rounding in
# 1 - p cannot make a Hessian of several classes indefinite.
MIN_CURVATURE = 1e-12


@dataclass(frozen=True)
class Columns:
    """The columns of data behind some coefficients.

    matrix : (coefficients, rows), row-major or CSR: each coefficient's column of data.
    feeds : (outputs, coefficients), the one score that each coefficient adds to.
    """

    matrix: Matrix
    feeds: Bools

    @cached_property
    def _transposed(self) -> Matrix:
        return self.matrix.T

    def take(self, chosen: Ints) -> "Columns":
        return Columns(self.matrix[chosen], self.feeds[:, chosen])

    def scores(self, coefs: Floats) -> Floats:
        """Return the linear predictors, (..., outputs, rows), of coefs (..., coefficients)."""
        spread = coefs[..., None, :] * self.feeds
        scores = self._transposed @ spread.reshape(-1, spread.shape[-1]).T
        return np.ascontiguousarray(scores.T).reshape(*spread.shape[:-1], -1)

    def gather(self, by_row: Floats) -> Floats:
        """Multiply `by_row`, (..., outputs, rows), by the columns: the transpose of `scores`."""
        sums = self.matrix @ by_row.reshape(-1, by_row.shape[-1]).T
        return (sums.T.reshape(*by_row.shape[:-1], -1) * self.feeds).sum(axis=-2)

    def products(self, roots: Floats) -> Floats:
        """The cross-products of the columns, each first multiplied by its output's `roots`."""
        outputs = self.feeds.argmax(axis=0)
        if not is_sparse(self.matrix):
            scaled = self.matrix * (roots if len(roots) == 1 else roots[outputs])
            return scaled @ scaled.T
        scaled = self.matrix.copy()
        scaled.data *= roots[np.repeat(outputs, np.diff(scaled.indptr)), scaled.indices]
        return (scaled @ scaled.T).toarray(order="C")


def columns_of(terms: Matrix, chosen: Ints, outputs: int) -> Columns:
    """`chosen` numbers the coefficients of `terms`, (terms, rows), output by output."""
    output, term = np.divmod(chosen, terms.shape[0])
    return Columns(terms[term], output == np.arange(outputs)[:, None])


class Curvature:
    """The loss's second derivatives in the scores, for one fit with these `means`."""

    def __init__(self, family: Family, means: Floats, y: Floats, weights: Floats) -> None:
        self.means, self.weights = means, weights
        if family.quadratic:
            self.diagonal = weights[None, :]
        else:
            self.diagonal = weights * (family.curvature(means, y) + MIN_CURVATURE)

    def times(self, change: Floats) -> Floats:
        """Return the change in the gradient by row for this `change` in the scores."""
        answer = self.diagonal * change
        if len(change) > 1:
            own = self.means * change
            answer -= self.weights * self.means * (own.sum(axis=0) - own)
        return answer

    def hessian(self, columns: Columns) -> Floats:
        within = columns.products(np.sqrt(self.diagonal))
        if len(self.means) == 1:
            return within
        outputs = columns.feeds.argmax(axis=0)
        between = columns.products(np.sqrt(self.weights) * self.means)
        return np.where(outputs[:, None] == outputs, within, -between)
