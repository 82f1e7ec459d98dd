"""Scan a matrix for values that cannot be fitted, for its range, and for later changes."""

from functools import cache
from typing import Any

import numpy as np

from snugfit.rows.source import scramble
from snugfit.rows.threads import in_order
from snugfit.spec.arrays import Floats, Ints, Matrix, is_sparse, product
from snugfit.spec.errors import SnugfitError

# Fitting sums squares over the rows, and float64 spans only 1e-308 to 1e308.
SMALLEST, LARGEST = 1e-145, 1e145
# A scan takes about this many values at a time; fewer if they must be copied to change type.
SCAN_VALUES, CAST_VALUES = 2**20, 2**17
SCAN_ROWS = (64, 2**16)
# NumPy has an overhead for each row of a row-major array, so short rows are joined to this length.
LONG_ROW = 1024


def fault_of(value: float) -> str:
    """Say why this number cannot be fitted, and the remedy, in words that follow "X[3, 1] is"."""
    if np.isnan(value):
        return "NaN. Remove the row or fill the gap; a data frame's gaps are handled for you"
    if np.isinf(value):
        return f"{'-' if value < 0 else ''}infinity. Remove the row or correct the value"
    return f"{value:.3g}, so large that its square overflows. Rescale it to below {LARGEST:g}"


def unusable(values: Any) -> Any:
    """Which values are NaN, infinite, or too large to square."""
    return ~(np.abs(values) <= np.float64(LARGEST))


def surely_usable(values: Any) -> bool:
    """Test quickly that no value is `unusable`. True is certain, and False only a suspicion."""
    flat = values.ravel("K")
    return flat.dtype.kind != "f" or float(np.vdot(flat, flat)) < LARGEST**2


def column_ends(X: Any) -> tuple[Any, Any]:
    """Return the minimum and maximum of each column of a dense X. A NaN makes both NaN."""
    count, width = X.shape
    side_by_side = min(LONG_ROW // width, count // 8) if X.flags.c_contiguous else 0
    if side_by_side < 2:
        return np.minimum.reduce(X), np.maximum.reduce(X)
    even = count - count % side_by_side
    long_rows = X[:even].reshape(-1, side_by_side * width)
    low, high = (
        end.reduce(np.concatenate([end.reduce(long_rows).reshape(-1, width), X[even:]]))
        for end in (np.minimum, np.maximum)
    )
    return low, high


def _require_usable(X: Matrix, first: int, kept: Ints | None, used: Ints | None) -> None:
    """Name the first unusable value in the `kept` rows and `used` columns. X starts at `first`."""
    if is_sparse(X):
        entries = np.flatnonzero(unusable(X.data))
        rows, columns = np.searchsorted(X.indptr, entries, "right") - 1, X.indices[entries]
    else:
        rows, columns = np.nonzero(unusable(X))
    matters = np.ones(len(rows), bool) if used is None else np.isin(columns, used)
    if kept is not None:
        matters &= kept.take(np.searchsorted(kept, rows + first), mode="clip") == rows + first
    if matters.any():
        row, column = int(rows[matters][0]), int(columns[matters][0])
        raise SnugfitError(
            f"In X, row {first + row}, column {column} is {fault_of(float(X[row, column]))}."
        )


@cache
def _row_weights(dtype: type) -> Floats:
    """Fixed pseudo-random numbers between 1 and 2."""
    return (1 + scramble(np.arange(SCAN_ROWS[1])) / 2**63).astype(dtype)


def scan_rows(X: Matrix) -> int:
    values = SCAN_VALUES if X.dtype in (np.float32, np.float64) else CAST_VALUES
    return min(max(values // max(X.shape[1], 1), SCAN_ROWS[0]), SCAN_ROWS[1])


def fingerprint(
    X: Matrix, kept: Ints | None = None, used: Ints | None = None, check: bool = True
) -> bytes:
    """Return a checksum of X: its randomly weighted column sums, for each block of rows.

    An unusable value makes its sum unusable too. So with `check`, the same pass also refuses such
    values in the `kept` rows and `used` columns.
    """
    size = scan_rows(X)
    weights = _row_weights(np.float32 if X.dtype == np.float32 else np.float64)

    def scan(first: int) -> bytes:
        rows = X[first : first + size]
        with np.errstate(all="ignore"):
            sums: Floats = product(weights[: len(rows)], rows).astype(np.float64)
        if not surely_usable(sums):
            if check:
                _require_usable(rows, first, kept, used)
            sums = weights[: len(rows)] @ np.where(unusable(rows), 0, rows.astype(np.float64))
        return sums.tobytes()

    return b"".join(in_order(scan, range(0, len(X), size)))


def check_matrix(X: Matrix, kept: Ints | None = None, used: Ints | None = None) -> None:
    """Raise unless every value in the `kept` rows and `used` columns of X can be fitted."""
    if not is_sparse(X) and X.size > SCAN_VALUES:
        fingerprint(X, kept, used)
    elif not surely_usable(X.data if is_sparse(X) else X):
        _require_usable(X, 0, kept, used)
