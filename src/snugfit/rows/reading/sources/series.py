"""The cells of one pandas, Polars or Arrow column."""

import importlib
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from snugfit.rows.reading.batches import WRITTEN_ROWS
from snugfit.rows.reading.cells import Cells, cells_of_objects, labels_of, relabel
from snugfit.rows.reading.forks import polars_would_hang
from snugfit.rows.reading.libraries import frame_class
from snugfit.rows.reading.sources.sequences import cells_of_sequence, unreadable
from snugfit.rows.table import UNDECLARED, Labels, LevelOrder
from snugfit.spec.errors import SnugfitError

# Up to this many rows, Python's lists are quicker than a frame library's operations.
FEW_ROWS, FEW_POLARS_ROWS = 64, 600
# Polars' names for the types that NumPy takes as they are.
NUMPY_TYPES = frozenset(
    {"Float32", "Float64", *(f"{u}Int{bits}" for u in ("", "U") for bits in (8, 16, 32, 64))}
)
_PERIOD = "pandas.period"


def cells_of_series(series: Any, name: str) -> Cells:
    if hasattr(series, "factorize"):
        return _cells_of_pandas(series, name)
    if frame_class(series) == "polars.Series":
        return _cells_of_polars(series, name)
    if frame_class(series).startswith("pyarrow."):
        return _cells_of_arrow(series, name)
    return cells_of_sequence(np.asarray(series.to_numpy()), name)


def written_by_polars(series: Any) -> Iterator[list[str]]:
    """Yield a Polars series as text, `WRITTEN_ROWS` at a time."""
    for first in range(0, len(series), WRITTEN_ROWS):
        yield series.slice(first, WRITTEN_ROWS).cast(str).fill_null("").to_list()


def _cells_of_pandas(series: Any, name: str) -> Cells:
    dtype = series.dtype
    if dtype.name == "category":
        codes, levels = series.factorize()
        # pandas sorts the categories itself where none are declared.
        declared = dtype.ordered or not dtype.categories.is_monotonic_increasing
        order = (
            LevelOrder(dtype.categories.tolist(), bool(dtype.ordered)) if declared else UNDECLARED
        )
        return Cells("category", Labels(codes, levels.tolist()), order)
    if isinstance(dtype, np.dtype) and dtype.kind in "fiumM":
        return cells_of_sequence(series.to_numpy(), name)
    if dtype.kind in "fiu":
        return Cells("number", series.to_numpy(dtype=np.float64, na_value=np.nan))
    if dtype.kind == "c":
        raise unreadable(name, "complex numbers")
    if dtype.kind == "M" and hasattr(dtype, "tz"):
        return cells_of_sequence(series.to_numpy(dtype=f"datetime64[{dtype.unit}]"), name)
    if len(series) <= FEW_ROWS:
        return cells_of_sequence(series.tolist(), name)
    try:
        codes, levels = series.array.factorize()
    except (TypeError, NotImplementedError):
        raise unreadable(name, "lists or other containers") from None
    return cells_of_objects(Labels(codes, levels.tolist()))


def _cells_of_polars(series: Any, name: str) -> Cells:
    dtype = series.dtype
    kind = type(dtype).__name__
    if kind in NUMPY_TYPES or kind in ("Date", "Datetime", "Duration"):
        return cells_of_sequence(series.to_numpy(), name)
    if kind == "String":
        return Cells("written", _labels_of_polars(series))
    if kind in ("Categorical", "Enum"):
        labels = _labels_of_polars(series if polars_would_hang() else series.cast(str))
        order = LevelOrder(dtype.categories.to_list(), True) if kind == "Enum" else UNDECLARED
        return Cells("category", labels, order)
    if kind == "Extension" and dtype.ext_name() == _PERIOD:
        return _cells_of_periods(series.ext.storage().to_list(), dtype.ext_metadata(), name)
    if kind == "Boolean" and len(series) > FEW_POLARS_ROWS:
        return _cells_of_truths(series.cast(int).to_numpy())
    if dtype.is_numeric():
        return cells_of_sequence(series.cast(float).to_numpy(), name)
    if dtype.is_nested() or kind == "Binary":
        raise unreadable(name, f"values of type {dtype}")
    return cells_of_sequence(series.to_list(), name)


def _labels_of_polars(texts: Any) -> Labels:
    import polars as pl

    if polars_would_hang():
        return labels_of([text or "" for text in texts.to_list()])
    texts = texts.fill_null("") if texts.null_count() else texts
    if len(texts) <= FEW_POLARS_ROWS:
        return labels_of(texts.to_list())
    levels = texts.unique(maintain_order=True)
    if len(levels) == len(texts):
        return Labels(np.arange(len(levels)), levels.to_list())
    codes = texts.cast(pl.Enum(levels)).to_physical().to_numpy()
    return Labels(codes.astype(np.intp), levels.to_list())


def _cells_of_arrow(column: Any, name: str) -> Cells:
    import pyarrow as pa

    column = column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
    dtype, types = column.type, pa.types
    if types.is_integer(dtype) or types.is_floating(dtype) or types.is_decimal(dtype):
        return Cells("number", column.cast("float64", safe=False).to_numpy())
    if types.is_date(dtype) or types.is_timestamp(dtype) or types.is_duration(dtype):
        return cells_of_sequence(column.to_numpy(), name)
    if types.is_dictionary(dtype):
        labels = _labels_of_dictionary(column)
        order = LevelOrder(labels.levels, True) if dtype.ordered else UNDECLARED
        return Cells("category", labels, order)
    if getattr(dtype, "extension_name", None) == _PERIOD:
        return _cells_of_periods(column.to_pylist(), dtype.__arrow_ext_serialize__(), name)
    if str(dtype) in ("string", "large_string", "string_view"):
        return Cells("written", _labels_of_dictionary(column.dictionary_encode()))
    if types.is_boolean(dtype):
        return _cells_of_truths(column.cast("int8").to_numpy())
    if types.is_nested(dtype) or "binary" in str(dtype):
        raise unreadable(name, f"values of type {dtype}")
    return cells_of_sequence(column.to_pylist(), name)


def _labels_of_dictionary(column: Any) -> Labels:
    array = column.combine_chunks()
    codes = array.indices.cast("int64").fill_null(-1).to_numpy()
    levels = array.dictionary.to_pylist()
    return relabel(Labels(codes, levels), levels)


def _cells_of_periods(ordinals: list[int | None], metadata: str | bytes, name: str) -> Cells:
    """Return pandas' periods, which Arrow and Parquet store as counts, as pandas shows them."""
    try:
        pandas = importlib.import_module("pandas")
    except ImportError:
        raise SnugfitError(
            f"Column {name!r} holds pandas periods, which only pandas can read. Install it, or "
            "save the column as dates."
        ) from None
    labels, frequency = labels_of(ordinals), json.loads(metadata)["freq"]
    periods = [
        None if v is None else pandas.Period(ordinal=v, freq=frequency) for v in labels.levels
    ]
    return cells_of_objects(Labels(labels.codes, periods))


def _cells_of_truths(numbers: Any) -> Cells:
    """Return boolean cells, given 0 for false, 1 for true and NaN for missing."""
    levels = [truth if (numbers == truth).any() else None for truth in (False, True)]
    codes = np.fmax(numbers, -1).astype(np.intp)
    return Cells("boolean", relabel(Labels(codes, levels), levels))
