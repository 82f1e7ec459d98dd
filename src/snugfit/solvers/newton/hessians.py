"""Invert penalised Hessians, which are whole matrices or only their diagonals."""

import numpy as np

from snugfit.rows.threads import MIN_LENT_WIDTH, in_order, lent_blas
from snugfit.solvers.cholesky import inverse_root
from snugfit.spec.arrays import Floats

# Keeps a Hessian of scale about 1 invertible when the classes are separated.
JITTER = 1e-14


def _invert_one(matrix: Floats) -> Floats:
    scale = matrix.diagonal() ** -0.5
    scaled = matrix * scale
    scaled *= scale[:, None]
    with lent_blas(len(matrix) >= MIN_LENT_WIDTH):
        root = inverse_root(scaled)
        if root is None:
            values, vectors = np.linalg.eigh(scaled)
            root = (vectors / np.sqrt(np.maximum(values, JITTER))).T
        root *= scale
        return root.T @ root


def invert(hessians: Floats, ridge: Floats) -> Floats:
    """The inverse of each Hessian plus its diagonal `ridge`, shape (count, unknowns)."""
    if hessians.ndim == 2:
        return 1 / (hessians + ridge + JITTER)
    matrices = hessians.copy()
    np.einsum("gii->gi", matrices)[...] += ridge + JITTER
    if ridge.shape[1] < 48:
        return np.linalg.inv(matrices)
    for at, inverse in enumerate(in_order(_invert_one, list(matrices))):
        matrices[at] = inverse
    return matrices


def apply_inverse(inverse: Floats, vectors: Floats) -> Floats:
    """Multiply vectors (groups, members, unknowns) by their group's inverse."""
    return vectors * inverse[:, None] if inverse.ndim == 2 else vectors @ inverse
