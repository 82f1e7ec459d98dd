"""A loss's Hessian, and each row's leverage under it, for many fits at once.

With K classes a row's curvature diag(p) − pp' is the sum over pairs k < l of
pₖpₗ·(eₖ − eₗ)(eₖ − eₗ)'. So a Hessian is made of one weighted X'X for each pair, and two
classes are the case of one pair.
"""

from functools import cache

import numpy as np

from snugfit.families.family import Family
from snugfit.rows.source import Block
from snugfit.spec.arrays import Floats, Ints, product


@cache
def _upper(size: int, above: int = 0) -> tuple[Ints, Ints]:
    first, second = np.triu_indices(size, above)
    return first, second


def _worth_pairing(count: int, width: int) -> bool:
    """Return whether `count` weighted Grams are cheaper via all products of two columns."""
    return 2 * count >= width and width <= 128


def _column_pairs(X: Floats) -> Floats:
    """(pairs, rows): the product of every two columns."""
    columns, (first, second) = np.ascontiguousarray(X.T), _upper(X.shape[1])
    products = columns[first]
    products *= columns[second]
    return products


def weighted_grams(X: Floats, weights: Floats) -> Floats:
    """X' diag(w) X for each row w of the non-negative `weights`, in X's precision."""
    width, weights = X.shape[1], weights.astype(X.dtype, copy=False)
    grams = np.empty((len(weights), width, width))
    if _worth_pairing(len(weights), width):
        first, second = _upper(width)
        grams[:, first, second] = grams[:, second, first] = product(weights, _column_pairs(X).T)
        return grams
    scaled = np.empty_like(X)
    for gram, root in zip(grams, np.sqrt(weights), strict=True):
        np.multiply(X, root[:, None], out=scaled)
        gram[...] = product(scaled.T, scaled)
    return grams


def quadratic_forms(X: Floats, matrices: Floats) -> Floats:
    """(matrices, rows): x'Ax for each symmetric matrix A and each row x."""
    if _worth_pairing(len(matrices), X.shape[1]):
        first, second = _upper(X.shape[1])
        packed = matrices[:, first, second] * np.where(first == second, 1, 2).astype(X.dtype)
        return packed @ _column_pairs(X)
    return np.array([np.vecdot(X @ matrix, X) for matrix in matrices])


def assemble(grams: Floats, outputs: int) -> Floats:
    """Build Hessians, ordered class by class, from Grams (fits, pairs, width, width)."""
    fits, _, width, _ = grams.shape
    if outputs == 1:
        return grams[:, 0]
    first, second = _upper(outputs, 1)
    blocks = np.zeros((fits, outputs, outputs, width, width))
    blocks[:, first, second] = blocks[:, second, first] = -grams
    blocks[:, range(outputs), range(outputs)] = -blocks.sum(axis=2)
    return blocks.swapaxes(2, 3).reshape(fits, outputs * width, outputs * width)


def pair_forms(inverse: Floats, outputs: int) -> Floats:
    """(fits, pairs, width, width): each inverse Hessian along each pair's eₖ − eₗ."""
    if outputs == 1:
        return inverse[:, None]
    width = inverse.shape[1] // outputs
    blocks = inverse.reshape(-1, outputs, width, outputs, width).swapaxes(2, 3)
    k, m = _upper(outputs, 1)
    return blocks[:, k, k] + blocks[:, m, m] - blocks[:, k, m] - blocks[:, m, k]


def separate_shifts(family: Family, forms: Floats, mean: Floats, block: Block) -> Floats:
    """As `leave_one_out_shifts`, for scores that each have their own Hessian and so one form."""
    forms = forms * block.counts
    gaps = np.maximum(1 - forms * family.curvature(mean, block.y), 1e-12)
    return forms * family.gradient(mean, block.y) / gaps


def leave_one_out_shifts(family: Family, forms: Floats, mean: Floats, block: Block) -> Floats:
    """How a Newton step moves each row's own scores once that row is left out.

    With A = x'H⁻¹x, curvature W and gradient g, both weighted, it is (I − AW)⁻¹Ag.

    forms : (fits, pairs, rows), the quadratic forms of `pair_forms`.
    mean : (fits, outputs, rows), the fitted values or probabilities.
    """
    outputs = mean.shape[1]
    if outputs == 1:
        return separate_shifts(family, forms, mean, block)
    forms, row_gradient = forms * block.counts, family.gradient(mean, block.y)
    # Scores matter only up to a shared shift, and up to that A is −½ of the pairs' forms.
    first, second = _upper(outputs, 1)
    leverage = np.zeros((len(mean), mean.shape[2], outputs, outputs))
    leverage[..., first, second] = leverage[..., second, first] = -0.5 * forms.swapaxes(1, 2)
    probabilities, gradient = mean.swapaxes(1, 2)[..., None], row_gradient.swapaxes(1, 2)[..., None]
    system = (leverage @ probabilities - leverage) * probabilities.swapaxes(2, 3)
    system += (1 + 1e-12) * np.eye(outputs)
    return np.linalg.solve(system, leverage @ gradient)[..., 0].swapaxes(1, 2)
