"""The array types used throughout, and small helpers for dense and sparse matrices."""

from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
# A dense array of any real type and order, or a SciPy CSR array.
Matrix: TypeAlias = Any

EPSILON = float(np.finfo(np.float64).eps)


def is_sparse(matrix: object) -> bool:
    """Recognise SciPy's sparse types without paying for SciPy's import."""
    return hasattr(matrix, "tocsr")


def dense(matrix: Matrix) -> Any:
    """Return a sparse matrix as a dense array, and anything else unchanged."""
    return matrix.toarray() if is_sparse(matrix) else matrix


def is_column_major(matrix: Matrix) -> bool:
    """Return whether columns are contiguous. NumPy's own flag misses a slice of the rows."""
    return isinstance(matrix, np.ndarray) and matrix.strides[0] < matrix.strides[1]


def aligned(shape: tuple[int, ...], kind: type = np.float64) -> Floats:
    """Return an empty array. A large one starts on a cache line, which speeds up vector loops."""
    size = prod(shape)
    if size < 2**15:
        return np.empty(shape, kind)
    memory: Floats = np.empty(size + 15, kind)
    start = -memory.ctypes.data % 64 // memory.itemsize
    return memory[start : start + size].reshape(shape)


def product(left: Floats, right: Floats) -> Floats:
    """Return `left @ right`, releasing the GIL even when the result is small.

    `@` holds the GIL for a small result and `dot` does not. But `dot` would copy a matrix that is
    not contiguous, so such a matrix still uses `@`.
    """
    return np.dot(left, right) if left.flags.forc and right.flags.forc else left @ right


def column_of(X: Matrix, index: int) -> Floats:
    column = X[:, index] if isinstance(X, np.ndarray) else dense(X[:, [index]])[:, 0]
    return column.astype(np.float64, copy=False)
