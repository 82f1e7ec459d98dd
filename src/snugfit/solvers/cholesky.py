"""Invert a positive definite matrix through its Cholesky factor."""

import numpy as np

from snugfit.spec.arrays import Floats


def _invert_lower(lower: Floats) -> Floats:
    """By halves, so that the work is in matrix products. NumPy has no triangular solver."""
    half = len(lower) // 2
    if half < 24:
        return np.linalg.inv(lower)
    inverse = np.zeros_like(lower)
    first = inverse[:half, :half] = _invert_lower(lower[:half, :half])
    second = inverse[half:, half:] = _invert_lower(lower[half:, half:])
    inverse[half:, :half] = -(second @ lower[half:, :half]) @ first
    return inverse


def inverse_root(matrix: Floats) -> Floats | None:
    """The lower triangular R with R'R = matrix⁻¹, or None if rounding has left it indefinite."""
    try:
        return _invert_lower(np.linalg.cholesky(matrix))
    except np.linalg.LinAlgError:
        return None
