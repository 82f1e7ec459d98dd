"""Invert penalised Hessians. For each group of fits there is a diagonal, a whole matrix, or a
matrix for each class, so the stack has 2, 3 or 4 axes.
"""

from contextlib import suppress

import numpy as np

from snugfit.rows.threads import MIN_LENT_WIDTH, in_order, lent_blas
from snugfit.spec.arrays import Floats

# Keeps a Hessian of scale about 1 invertible when the classes are separated.
JITTER = 1e-14
# NumPy inverts a whole stack of smaller matrices in one call, and spares them SciPy's import.
MIN_CHOLESKY_UNKNOWNS = 48


def invert(hessians: Floats, ridge: Floats) -> Floats:
    """Return the inverse of each Hessian plus its diagonal `ridge`, shape (count, unknowns)."""
    if hessians.ndim == 2:
        return 1 / (hessians + ridge + JITTER)
    if hessians.ndim == 4:
        width = hessians.shape[-1]
        blocks = invert(hessians.reshape(-1, width, width), ridge.reshape(-1, width))
        return blocks.reshape(hessians.shape)
    matrices = hessians.copy()
    np.einsum("gii->gi", matrices)[...] += ridge + JITTER
    if ridge.shape[1] < MIN_CHOLESKY_UNKNOWNS:
        with suppress(np.linalg.LinAlgError):  # A steep loss can round the jitter away.
            return np.linalg.inv(matrices)
    # Imported before the threads start, so that they hold SciPy's own BLAS to one thread too.
    from scipy.linalg.lapack import dtrtri

    def invert_in_place(matrix: Floats) -> None:
        # SciPy's dpotrf and dpotri would hold the GIL throughout, so NumPy does all that it can.
        with lent_blas(len(matrix) >= MIN_LENT_WIDTH):
            try:
                root = dtrtri(np.linalg.cholesky(matrix).T, overwrite_c=True)[0]
            except np.linalg.LinAlgError:
                root = _floored_inverse_root(matrix)
            np.matmul(root, root.T, out=matrix)

    list(in_order(invert_in_place, list(matrices)))
    return matrices


def _floored_inverse_root(matrix: Floats) -> Floats:
    """Return R with RR' = matrix⁻¹, for a matrix that rounding has left indefinite."""
    scale = matrix.diagonal() ** -0.5
    values, vectors = np.linalg.eigh(matrix * scale * scale[:, None])
    return scale[:, None] * vectors / np.sqrt(np.maximum(values, JITTER))


def apply_inverse(inverse: Floats, vectors: Floats) -> Floats:
    """Multiply vectors (groups, members, unknowns) by their group's inverse."""
    if inverse.ndim < 4:
        return vectors * inverse[:, None] if inverse.ndim == 2 else vectors @ inverse
    # A shift that all the classes share changes no probability, so it is kept out on both sides.
    by_class = vectors.reshape(*vectors.shape[:2], *inverse.shape[1:3]).swapaxes(1, 2)
    products = (by_class - by_class.mean(axis=1, keepdims=True)) @ inverse
    products -= products.mean(axis=1, keepdims=True)
    return products.swapaxes(1, 2).reshape(vectors.shape)


def diagonals(matrices: Floats) -> Floats:
    """Return (groups, unknowns), whichever form the matrices have."""
    if matrices.ndim == 2:
        return matrices
    return matrices.diagonal(axis1=-2, axis2=-1).reshape(len(matrices), -1)
