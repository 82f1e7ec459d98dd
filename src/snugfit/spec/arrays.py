"""Names for the array types used throughout."""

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
