"""Invert penalised Hessians, which are whole matrices or only their diagonals."""

import numpy as np

from snugfit.rows.threads import MIN_LENT_WIDTH, held_blas, lent_blas
from snugfit.spec.arrays import Floats

# Keeps a Hessian of scale about 1 invertible when the classes are separated.
JITTER = 1e-14
# NumPy inverts a whole stack of smaller matrices in one call, and spares them SciPy's import.
MIN_CHOLESKY_UNKNOWNS = 48


def invert(hessians: Floats, ridge: Floats) -> Floats:
    """Return the inverse of each Hessian plus its diagonal `ridge`, shape (count, unknowns)."""
    if hessians.ndim == 2:
        return 1 / (hessians + ridge + JITTER)
    matrices = hessians.copy()
    np.einsum("gii->gi", matrices)[...] += ridge + JITTER
    if ridge.shape[1] < MIN_CHOLESKY_UNKNOWNS:
        return np.linalg.inv(matrices)
    for matrix in matrices:
        matrix[...] = _cholesky_inverse(matrix)
    return matrices


def _cholesky_inverse(matrix: Floats) -> Floats:
    """Invert a positive definite matrix, even one that rounding has left indefinite."""
    from scipy.linalg import lapack

    # The import may have just loaded SciPy's own BLAS, which a new hold takes in.
    with held_blas(), lent_blas(len(matrix) >= MIN_LENT_WIDTH):
        # The transpose is the same matrix, in LAPACK's order.
        factor, failed = lapack.dpotrf(matrix.T, lower=True)
        if failed:
            scale = matrix.diagonal() ** -0.5
            values, vectors = np.linalg.eigh(matrix * scale * scale[:, None])
            root = scale[:, None] * vectors / np.sqrt(np.maximum(values, JITTER))
            return root @ root.T
        lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse: Floats = lower + lower.T
    np.fill_diagonal(inverse, lower.diagonal())
    return inverse


def apply_inverse(inverse: Floats, vectors: Floats) -> Floats:
    """Multiply vectors (groups, members, unknowns) by their group's inverse."""
    return vectors * inverse[:, None] if inverse.ndim == 2 else vectors @ inverse
