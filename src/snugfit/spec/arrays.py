"""Names for the array types used throughout."""

from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
# A dense array of any real type and order, or a SciPy CSR array.
Matrix: TypeAlias = Any

EPSILON = float(np.finfo(np.float64).eps)


def is_sparse(matrix: object) -> bool:
    """Recognise SciPy's sparse types without paying for SciPy's import."""
    return hasattr(matrix, "tocsr")


def dense(matrix: Matrix) -> Any:
    """An array as it is, and a sparse matrix filled out."""
    return matrix.toarray() if is_sparse(matrix) else matrix


def is_column_major(matrix: Matrix) -> bool:
    """Unlike NumPy's flag, this also holds for a slice of a column-major array's rows."""
    return isinstance(matrix, np.ndarray) and matrix.strides[0] < matrix.strides[1]


def aligned(shape: tuple[int, ...], kind: type = np.float64) -> Floats:
    """An empty array that, if large, starts on a cache line: vector loops are then faster."""
    size = prod(shape)
    if size < 2**15:
        return np.empty(shape, kind)
    memory: Floats = np.empty(size + 15, kind)
    start = -memory.ctypes.data % 64 // memory.itemsize
    return memory[start : start + size].reshape(shape)


def product(left: Floats, right: Floats) -> Floats:
    """`left @ right`, for a small result. There `@` keeps other threads waiting, and `dot` does
    not, but it would copy a matrix that has gaps.
    """
    return np.dot(left, right) if left.flags.forc and right.flags.forc else left @ right
