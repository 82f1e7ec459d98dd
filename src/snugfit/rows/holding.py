"""Guard against changes to the caller's matrix: copy a small one, and checksum a large one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from snugfit.rows.scanning import check_matrix, fingerprint
from snugfit.rows.source import Block, MappedRows, MemoryRows, Rows
from snugfit.spec.arrays import Floats, Ints, Matrix, is_sparse
from snugfit.spec.errors import SnugfitError

# Up to this many values (4 MB), a private copy costs less than checksums of the caller's array.
COPY_VALUES = 2**19
# For its checksum, each array of a sparse matrix is reshaped to rows of this length.
FOLD = 256


class Picked(NamedTuple):
    """Some rows and columns of a matrix. None stands for all of them."""

    rows: Ints | None = None
    columns: Ints | None = None

    def of(self, X: Matrix) -> Matrix:
        X = X if self.rows is None else X[self.rows]
        return X if self.columns is None else X[:, self.columns]


def private_copy(X: Matrix) -> Matrix:
    return X.astype(np.float32 if X.dtype == np.float32 else np.float64)


def hold(
    X: Matrix,
    picked: Picked,
    y: Floats,
    weights: Floats | None,
    offset: Floats | None = None,
    checked: bool = False,
) -> tuple[Rows, Callable[[], None]]:
    """Return the `picked` part of X as rows, and a function that raises if X has changed.

    The values are checked for NaN and infinity, unless they have been `checked` already.
    """
    whole = picked.rows is None and picked.columns is None
    if X.size <= COPY_VALUES or (is_sparse(X) and not whole):
        if not checked:
            check_matrix(X, *picked)
        return MemoryRows(
            Block(private_copy(picked.of(X)), y, weights, offset=offset)
        ), never_changes
    if is_sparse(X):
        check_matrix(X)
    before = _sparse_fingerprint(X) if is_sparse(X) else fingerprint(X, *picked)

    def check_unchanged() -> None:
        if before != (_sparse_fingerprint(X) if is_sparse(X) else fingerprint(X, check=False)):
            raise SnugfitError(
                "X has been changed since it was fitted, and this result needs its rows. "
                "Fit again, or fit a copy of X."
            )

    if whole:
        return MemoryRows(Block(X, y, weights, offset=offset)), check_unchanged
    # The rows hold only their positions, and each block gathers its own values as it passes.
    positions = np.arange(len(X)) if picked.rows is None else picked.rows
    width = X.shape[1] if picked.columns is None else len(picked.columns)
    numbered = MemoryRows(Block(positions[:, None], y, weights, offset=offset))
    rows = MappedRows(numbered, lambda at: Picked(at[:, 0], picked.columns).of(X), width)
    return rows, check_unchanged


def _sparse_fingerprint(X: Matrix) -> list[bytes]:
    prints = []
    for array in (X.data, X.indices, X.indptr):
        even = len(array) // FOLD * FOLD
        prints += [fingerprint(array[:even].reshape(-1, FOLD), check=False), array[even:].tobytes()]
    return prints


def never_changes() -> None:
    """Do nothing: this is the check for rows that the caller cannot change."""
