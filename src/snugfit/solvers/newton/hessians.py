"""Invert penalised Hessians, which are whole matrices or only their diagonals."""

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
    matrices = hessians.copy()
    np.einsum("gii->gi", matrices)[...] += ridge + JITTER
    if ridge.shape[1] < MIN_CHOLESKY_UNKNOWNS:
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
    return vectors * inverse[:, None] if inverse.ndim == 2 else vectors @ inverse
