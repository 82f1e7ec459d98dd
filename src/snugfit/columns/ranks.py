"""Turn a column of groups or times into ranks, from which validation makes its splits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from snugfit.columns.checks import Place
from snugfit.columns.roles import blank_rows
from snugfit.columns.sources import canonical_key
from snugfit.columns.target import in_sorted_order
from snugfit.rows.table import Labels, Values
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import SnugfitError

# What messages call values that were given for validation.
GIVEN_SIDE = "the column of groups or times"


def ranks(values: Values, name: str, place: Place, exact: bool = True) -> Floats:
    """Return numbers that are ordered as the values are. Unless `exact`, spellings merge."""
    _require_all(values, name, place)
    if not isinstance(values, Labels):
        return np.unique(values, return_inverse=True)[1].astype(np.float64)
    keys = [v if exact or not isinstance(v, str) else canonical_key(v) for v in values.levels]
    return _ranked(keys)[values.codes]


def order_of_dtype(column: Any) -> Sequence[Any]:
    """Return the levels of an ordered pandas categorical or a Polars enum, and otherwise none."""
    dtype = getattr(column, "dtype", None)
    ordered = getattr(dtype, "ordered", type(dtype).__name__ == "Enum")
    return list(getattr(dtype, "categories", ())) if ordered else ()


def time_ranks(values: Values, name: str, place: Place, declared: Sequence[Any]) -> Floats:
    """As `ranks`, but sort labels by their `declared` order or by the times they stand for."""
    if not isinstance(values, Labels):
        return ranks(values, name, place)
    from snugfit.columns.times import time_keys

    _require_all(values, name, place)
    used, codes = np.unique(values.codes, return_inverse=True)
    levels = [values.levels[code] for code in used.tolist()]
    return _ranked(time_keys(levels, declared, name))[codes]


def _ranked(keys: Sequence[Any]) -> Floats:
    rank = {key: at for at, key in enumerate(in_sorted_order(list(set(keys))))}
    return np.array([rank[key] for key in keys], np.float64)


def _require_all(values: Values, name: str, place: Place) -> None:
    missing = np.flatnonzero(blank_rows(values))
    if missing.size:
        raise SnugfitError(
            f"In {place(int(missing[0]))}, {name} is missing. Validation needs it in every row: "
            "fill it in, or remove the row."
        )
