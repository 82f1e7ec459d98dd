"""Convert the user's arrays and lists to a few plain forms, and refuse those that have none."""

from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from snugfit.rows.table import Labels, Values
from snugfit.spec.arrays import Matrix, dense, is_sparse
from snugfit.spec.errors import SnugfitError


def as_array(given: Any, name: str) -> Any:
    """Return `given` as a plain NumPy array, without a copy where it already is one."""
    if type(given) is not np.ndarray:
        if hasattr(given, "mask") and isinstance(given, np.ma.MaskedArray) and given.mask.any():
            raise SnugfitError(
                f"{name} has masked values, the first in row {np.nonzero(given.mask)[0][0]}. "
                "Remove those rows, or pass a data frame with gaps in their place."
            )
        try:
            given = np.asarray(dense(_without_128_bits(given)))
        except ValueError as error:
            raise SnugfitError(
                f"The rows of {name} differ in length. Give every row the same number of values."
            ) from error
    if given.dtype.kind == "c":
        raise SnugfitError(
            f"Complex data not supported: {name} holds complex numbers. "
            "Pass the real and imaginary parts separately."
        )
    return given


def _without_128_bits(given: Any) -> Any:
    """Return Polars' 128-bit integers, which it cannot give to NumPy, as Python's."""
    if type(given).__module__.startswith("polars."):
        dtypes = given.dtypes if hasattr(given, "rows") else [getattr(given, "dtype", None)]
        if any(str(dtype).endswith("Int128") for dtype in dtypes):
            return given.rows() if hasattr(given, "rows") else given.to_list()
    return given


def in_seconds(durations: Any) -> Any:
    """Return a NumPy duration, or an array of them, in seconds. NaT becomes NaN."""
    if np.datetime_data(durations.dtype)[0] in ("Y", "M"):
        durations = durations.astype("timedelta64[s]")
    return durations / np.timedelta64(1, "s")


def seconds_of(items: Sequence[Any]) -> list[float] | None:
    """Return the items in seconds if all are durations, of Python, pandas or NumPy."""
    if not items or not all(isinstance(item, timedelta | np.timedelta64) for item in items):
        return None
    return [v.total_seconds() if isinstance(v, timedelta) else float(in_seconds(v)) for v in items]


def as_grid(X: Any) -> Matrix:
    """Return X with two dimensions, whatever type it holds. A flat list becomes one column."""
    if not is_sparse(X):
        X = as_array(X, "X")
    if X.ndim == 0 and X.dtype.kind not in "fiu":
        raise SnugfitError(
            f"X must be an array, a list, a table or a path, not {type(X.item()).__name__}."
        )
    if X.ndim > 2:
        raise SnugfitError(
            f"X has {X.ndim} dimensions, with shape {X.shape}. Reshape it to (rows, columns)."
        )
    return X.reshape(-1, 1) if X.ndim < 2 else X


def as_matrix(X: Any) -> Matrix:
    """X as a 2-D array of real numbers, or a CSR array. It may share the caller's memory."""
    X = as_grid(X)
    if is_sparse(X):
        return _as_csr(X)
    if X.dtype.kind in "fiub":
        return X
    if X.dtype.kind == "m":
        return in_seconds(X)
    if X.dtype.kind == "O":
        try:
            return X.astype(np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            cause = f"X holds something that is not a number ({error})"
    else:
        cause = f"X holds values of type {X.dtype}, not numbers"
    raise SnugfitError(f"{cause}. To use text, dates or gaps, pass a data frame.")


def _as_csr(X: Any) -> Matrix:
    from scipy import sparse

    # Ask before wrapping: the caller's matrix may have cached this, and a new one has not.
    canonical = X.format == "csr" and X.has_canonical_format
    X = sparse.csr_array(X)
    if as_array(X.data, "X").dtype not in (np.float32, np.float64):
        X = X.astype(np.float64)
    if not (canonical or X.has_canonical_format):
        X = X.copy()
        X.sum_duplicates()
    return X


def as_vector(given: Any, name: str, count: int | None = None) -> Any:
    """One value for each of `count` rows, as a 1-D array."""
    vector = as_array(given, name)
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim == 2 and name == "y":
        raise SnugfitError(
            f"y has shape {vector.shape}, but a fit has one target, with one value for each row. "
            "Fit each of its columns in turn."
        )
    if vector.ndim != 1:
        found = f"has shape {vector.shape}" if vector.ndim else f"is {given!r}"
        raise SnugfitError(f"{name} must have one value for each row, but it {found}.")
    if count is not None:
        require_length(name, len(vector), count)
    return vector


def require_length(name: str, length: int, count: int) -> None:
    if length != count:
        raise SnugfitError(
            f"X has {count:,} rows but {name} has {length:,}. They must have the same length."
        )


def as_values(given: Any, name: str, count: int | None = None) -> Values:
    """A column's values: numbers in their own type, or `Labels` for anything else."""
    vector = as_vector(given, name, count)
    kind = vector.dtype.kind
    categorical = not isinstance(given, np.ndarray) and _is_categorical(given)
    if kind in "fiu" and not categorical:
        return vector
    if kind == "b":
        return Labels(vector.astype(np.intp), [False, True])
    if kind == "m":
        return in_seconds(vector)
    labels = _factorise(vector, name)
    if seconds := seconds_of(labels.levels):
        return spread(labels, seconds, np.nan)
    numeric = all(
        not isinstance(level, bool) and isinstance(level, Real | Decimal) for level in labels.levels
    )
    if numeric and not categorical:
        numbers = np.array(labels.levels)
        if numbers.dtype == object:
            numbers = np.array([as_float(level) for level in labels.levels])
        return spread(labels, numbers, np.nan)
    return labels


def as_float(number: Any) -> float:
    """An integer beyond float64 becomes infinity, which is later refused with its place."""
    try:
        return float(number)
    except OverflowError:
        return np.inf


def _is_categorical(series: Any) -> bool:
    kind = getattr(series, "dtype", None) or getattr(series, "type", "")
    return str(kind).lower().startswith(("categor", "enum", "dictionary"))


def _factorise(vector: Any, name: str) -> Labels:
    if vector.dtype.kind == "O":
        seen: dict[Any, int] = {}
        try:
            codes = np.array([seen.setdefault(value, len(seen)) for value in vector], np.intp)
        except TypeError as error:
            raise SnugfitError(f"{name} must hold single values ({error}).") from error
        levels = [_as_python(value) for value in seen]
    else:
        distinct, codes = np.unique(vector, return_inverse=True)
        levels = list(distinct) if distinct.dtype.kind in "mM" else distinct.tolist()
    present = np.array([not is_gap(level) for level in levels], bool)
    renumbered = np.where(present, np.cumsum(present) - 1, -1)
    return Labels(renumbered[codes], [levels[at] for at in np.flatnonzero(present)])


def _as_python(value: Any) -> Any:
    """Convert a NumPy scalar to Python, but not a duration, which could become a bare integer."""
    convertible = isinstance(value, np.generic) and not isinstance(value, np.timedelta64)
    return value.item() if convertible else value


def is_gap(value: Any) -> bool:
    """Return whether a value is missing: None, or one unequal to itself, such as NaN or NA."""
    same = value == value
    return value is None or not (same is True or same is np.True_)


def spread(labels: Labels, per_level: Any, gap: float) -> Any:
    """Map each row to the entry of `per_level` for its level, or to `gap` if it is missing."""
    if len(labels.codes) and labels.codes.min() < 0:
        per_level = np.append(per_level, gap)
    return np.asarray(per_level)[labels.codes]


def as_labels(values: Values) -> Labels:
    """Factorise numbers into `Labels`, with each distinct value as a level."""
    if isinstance(values, Labels):
        return values
    distinct, codes = np.unique(values, return_inverse=True)
    return Labels(np.where(np.isnan(values), -1, codes), distinct[~np.isnan(distinct)].tolist())


def take(values: Values, rows: Any) -> Values:
    return values._replace(codes=values.codes[rows]) if isinstance(values, Labels) else values[rows]


def compact(values: Values) -> Values:
    """Copy the values, dropping any view of a larger array and any unused level."""
    if not isinstance(values, Labels):
        return values.copy()
    found = as_labels(np.where(values.codes < 0, np.nan, values.codes))
    return Labels(found.codes, [values.levels[int(code)] for code in found.levels])


def join(pieces: list[Values]) -> Values:
    """Concatenate the pieces of one column. The result may list a level more than once."""
    if not isinstance(pieces[0], Labels):
        return np.concatenate(pieces)
    codes, levels = [], list[Any]()
    for piece in map(as_labels, pieces):
        codes.append(np.where(piece.codes < 0, -1, piece.codes.astype(np.intp) + len(levels)))
        levels += piece.levels
    return Labels(np.concatenate(codes), levels)


def length(values: Values) -> int:
    return len(values.codes if isinstance(values, Labels) else values)
