"""The loss's Hessian in a sum of shapes, and the posterior covariance that its inverse gives.

It is full among the dense terms of each output. Outputs, and the levels of large categories, are
taken as independent of everything else. Newton's steps use exact gradients, so that changes only
how fast they converge, and not where.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from snugfit.rows.source import add
from snugfit.rows.threads import held_blas, in_order
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import SnugfitError

# Rows are taken this many at a time, so that their terms stay in cache.
ROWS = 1_024
# Products of fewer cells than this are done before a second thread could help.
MIN_SHARED_CELLS = 2**17
# In units of the terms' precision, the share of its diagonal that keeps a Hessian positive.
JITTER, EPSILON = 16, float(np.finfo(float).eps)
# NumPy has no triangular inverse. SciPy's is worth its slow import from this many terms.
MIN_SCIPY_WIDTH = 300
# A triangle of up to this many terms is inverted as any matrix is.
PLAIN_WIDTH = 32
# The matrices of several classes are inverted in one call up to this width, and then on threads.
MAX_STACKED_WIDTH = 100


def row_stretches(terms: Floats) -> tuple[Any, list[slice]]:
    """Return a `map`, threaded if the terms (width, rows) are many, and slices of rows for it."""
    count = terms.shape[1]
    if terms.size < MIN_SHARED_CELLS:
        return map, [slice(0, count)]
    size = -(-count // (2 * -(-count // (2 * 3 * ROWS))))
    return in_order, [slice(first, first + size) for first in range(0, count, size)]


def extended_gram(known: Floats, terms: Floats, weights: Floats) -> Floats:
    """terms · diag(weights) · terms', of which the leading block is `known`.

    Products are taken in the precision of the terms.
    """
    old, scale = len(known), float(weights.max()) or 1.0
    roots = None if weights.min() == scale else np.sqrt(weights / scale).astype(terms.dtype)

    def of_rows(rows: slice) -> tuple[Floats, Floats]:
        new = terms[old:, rows] if roots is None else terms[old:, rows] * roots[rows]
        weighted = new if roots is None or not old else new * roots[rows]
        return new @ new.T, weighted @ terms[:old, rows].T

    run, stretches = row_stretches(terms)
    corner, side = reduce(add, run(of_rows, stretches))
    gram = np.empty((len(terms), len(terms)))
    gram[old:, old:], gram[old:, :old] = corner, side
    gram[old:] *= scale
    gram[:old, :old], gram[:old, old:] = known, gram[old:, :old].T
    return gram


def weighted_gram(terms: Floats, weights: Floats) -> Floats:
    return extended_gram(np.empty((0, 0)), terms, weights)


class Hessian(NamedTuple):
    """The block-diagonal approximation to the loss's Hessian, without the penalty.

    grams : for each output, (dense width, dense width).
    diagonal : (outputs, the other terms).
    weights : (outputs, rows), each sampled row's curvature, times its weight.
    precision : the rounding of the terms that made it.
    """

    grams: Sequence[Floats]
    diagonal: Floats
    weights: Floats
    precision: float

    def times(self, vector: Floats) -> Floats:
        dense = len(self.grams[0])
        first = [gram @ own[:dense] for gram, own in zip(self.grams, vector, strict=True)]
        return np.hstack([first, self.diagonal * vector[:, dense:]])

    def inverse(self, penalties: Floats) -> "Covariance":
        """Invert it, once these `penalties`, (width,), are added to its diagonal."""
        dense = len(self.grams[0])
        root_of = partial(inverse_root, penalties=penalties[:dense], precision=self.precision)
        roots: Any
        if len(self.grams) > 1 and dense <= MAX_STACKED_WIDTH:
            roots = root_of(np.array(self.grams))
        else:
            run: Any = in_order if len(self.grams) > 1 else map
            roots = run(root_of, list(self.grams))
        return Covariance(list(roots), 1 / (self.diagonal + penalties[dense:]))


def inverse_root(
    gram: Floats, penalties: Floats | float = 0.0, precision: float = EPSILON
) -> Floats:
    """The lower triangular R for which R'R inverts the penalised matrix, or each of a stack."""
    return _jittered(_inverse_cholesky, gram, penalties, precision)


def solver_of(gram: Floats) -> Callable[[Floats], Floats]:
    """Return a function that solves gram · x = b. It is quicker to make than an inverse."""
    if len(gram) < MIN_SCIPY_WIDTH:
        root = inverse_root(gram)
        return lambda vector: (root @ vector) @ root
    from scipy.linalg import lapack

    factor = _jittered(_cholesky, gram, 0.0, EPSILON)
    return lambda vector: lapack.dpotrs(factor, vector, lower=True)[0]


def _jittered(
    factorise: Callable[[Floats], Floats], gram: Floats, penalties: Floats | float, precision: float
) -> Floats:
    """Factorise the penalised matrix, and raise its diagonal for as long as that fails."""
    for attempt in range(16):
        matrix, jitter = gram.copy(), JITTER * precision * 16.0**attempt
        diagonal = np.einsum("...ii->...i", matrix)
        diagonal += penalties + jitter * np.abs(diagonal) + 1e-300
        with suppress(np.linalg.LinAlgError):
            return factorise(matrix)
    raise SnugfitError(
        "The numbers are too extreme to fit shapes to. Rescale the target or the weights."
    )


def _cholesky(matrix: Floats) -> Floats:
    """The matrix is used up."""
    from scipy.linalg import lapack

    # The import may have just loaded SciPy's own BLAS, so limit BLAS's threads again.
    with held_blas():
        factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError
    return factor


def _inverse_cholesky(matrix: Floats) -> Floats:
    """Return the inverse of the matrix's Cholesky factor. The matrix may be overwritten."""
    if matrix.shape[-1] < MIN_SCIPY_WIDTH:
        return _inverted(np.linalg.cholesky(matrix))
    from scipy.linalg import lapack

    with held_blas():
        return lapack.dtrtri(_cholesky(matrix), lower=True, overwrite_c=True)[0]


def _inverted(lower: Floats) -> Floats:
    """Invert a triangle in place, by halves."""
    if lower.shape[-1] <= PLAIN_WIDTH:
        lower[:] = np.tril(np.linalg.inv(lower))
        return lower
    half = lower.shape[-1] // 2
    first, second = _inverted(lower[..., :half, :half]), _inverted(lower[..., half:, half:])
    lower[..., half:, :half] = -(second @ lower[..., half:, :half]) @ first
    return lower


@dataclass(frozen=True, eq=False)
class Covariance:
    """The inverse of a penalised Hessian: R'R for each output's triangular R, then a diagonal."""

    roots: Sequence[Floats]
    diagonal: Floats

    def times(self, vector: Floats) -> Floats:
        dense = len(self.roots[0])
        first = [(root @ own[:dense]) @ root for root, own in zip(self.roots, vector, strict=True)]
        return np.hstack([first, self.diagonal * vector[:, dense:]])

    @cached_property
    def variances(self) -> Floats:
        """(outputs, width)."""
        return np.hstack([[np.einsum("ij,ij->j", r, r) for r in self.roots], self.diagonal])

    def leverage_odds(self, hessian: Hessian, terms: Floats, levels: Sequence[Ints]) -> Floats:
        """(outputs, rows): the variance of each row's score if that row is left out.

        With v its variance when it is left in, and w its weight, that is v / (1 − vw). Independent
        groups of terms each add their own.

        levels : for each large category, every row's place in `diagonal`.
        """
        variances = [np.array([_forms(root, terms) for root in self.roots])]
        variances += [self.diagonal[:, at] for at in levels]
        return sum((v / np.maximum(1 - v * hessian.weights, 1e-6) for v in variances), np.zeros(1))


def _forms(root: Floats, terms: Floats) -> Floats:
    """z'R'Rz for the terms z of each row. R is lower triangular, so it goes by bands of rows."""
    scale = float(np.abs(root.diagonal()).max())
    scaled = (root / scale).astype(terms.dtype)
    edges = np.linspace(0, len(root), 1 + -(-len(root) // 160)).astype(int).tolist()

    def of_rows(rows: slice) -> Floats:
        total: Any = 0
        for first, end in pairwise(edges):
            whitened = scaled[first:end, :end] @ terms[:end, rows]
            total += np.einsum("ij,ij->j", whitened, whitened)
        return total

    run, stretches = row_stretches(terms)
    return np.concatenate(list(run(of_rows, stretches)), dtype=np.float64) * scale**2
