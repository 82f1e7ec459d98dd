"""The directions that a split's training rows leave undetermined, such as a level that they lack.

Only the ridge acts along them. If it is weak, a refit that starts from the fit on every row meets
its tolerance without moving there, and so keeps what the test rows taught it. The optimum along
them has a closed form: with N the directions and R the ridge, subtract N (N'RN)⁻¹ N'R coef.
"""

from typing import NamedTuple

import numpy as np

from snugfit.families.gaussian import Gaussian
from snugfit.rows.source import Rows
from snugfit.rows.threads import check_interrupt
from snugfit.solvers.glm.likelihood import Likelihood
from snugfit.spec.arrays import Floats, Ints
from snugfit.validation.splits import USUAL_SPLITS, Folds

# A direction is undetermined if the training rows hold less than this share of its sum of squares.
NEGLIGIBLE = 1e-9
# With more rows than this for each column, Gram matrices are smaller than the rows left out.
TALL = 10
MAX_GRAM_CELLS = 2**27


class Undetermined(NamedTuple):
    """One split's `directions` N', and their `shares` (N'RN)⁻¹N'R, both (directions, rank)."""

    directions: Floats
    shares: Floats

    def removed_from(self, coef: Floats) -> Floats:
        """The coefficients, (..., rank), of least penalty that fit the training rows alike."""
        return coef - coef @ self.shares.T @ self.directions


def undetermined(rows: Rows, folds: Folds, roughness: Floats) -> dict[int, Undetermined]:
    """Find them for each split that has any. The `rows` are canonical, and so orthonormal."""
    few = folds.cells <= USUAL_SPLITS and folds.cells * rows.width**2 <= MAX_GRAM_CELLS
    if few and rows.count > TALL * rows.width:
        each = (_null_space(gram) for gram in _training_grams(rows, folds))
    elif rows.count * rows.width <= MAX_GRAM_CELLS:
        cells = folds.cell_of(np.arange(rows.count))
        each = (_only_in(rows, np.flatnonzero(uses[cells] == 0)) for uses in folds.train)
    else:
        return {}
    found = {}
    for split, directions in enumerate(each):
        check_interrupt()
        if len(directions):
            pulls = directions * roughness
            inverse = np.linalg.pinv(pulls @ directions.T, hermitian=True)
            found[split] = Undetermined(directions, inverse @ pulls)
    return found


def _training_grams(rows: Rows, folds: Folds) -> Floats:
    """(splits, rank, rank): the Hessians of squared error."""
    zeros, splits = np.zeros((1, 1, rows.width)), np.arange(folds.count)
    return Likelihood(rows, Gaussian(), folds).on_splits(zeros, splits, np.arange(1)).hessian[:, 0]


def _null_space(gram: Floats) -> Floats:
    try:
        np.linalg.cholesky(gram - NEGLIGIBLE * np.eye(len(gram)))
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(gram)
        return vectors.T[values < NEGLIGIBLE]
    return gram[:0]


def _only_in(rows: Rows, numbers: Ints) -> Floats:
    """The directions whose whole sum of squares lies in these rows."""
    if len(numbers) == 0:
        return np.empty((0, rows.width))
    block = rows.pick(numbers)
    X = block.X * np.sqrt(block.counts)[:, None]
    if len(X) > rows.width:
        return _null_space(np.eye(rows.width) - X.T @ X)
    return _null_space(np.eye(len(X)) - X @ X.T) @ X
