"""Check that pandas objects whose rows are paired by position have the same row labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from snugfit.rows.reading.libraries import frame_class
from snugfit.spec.errors import Note, SnugfitError


def check_indexes(given: Mapping[str, Any], strict: bool = False) -> list[Note]:
    """Compare the index of each pandas object in `given` with that of the first.

    The same labels at other positions are refused: either the labels or the positions are wrong,
    and nothing shows which. Labels that cannot be matched leave only the positions, and so get a
    warning, unless `strict` refuses them too.
    """
    indexes = [(name, item.index) for name, item in given.items() if _is_pandas(item)]
    notes = []
    for name, index in indexes[1:]:
        first, expected = indexes[0]
        if len(index) != len(expected) or index.equals(expected):
            continue
        row = next((at for at, odd in enumerate(map(_differ, expected, index)) if odd), None)
        if row is None:
            continue
        found = (
            f"The index of {name} differs from that of {first}: row {row} has the label "
            f"{index[row]} in one and {expected[row]} in the other."
        )
        own, other = index.to_flat_index(), expected.to_flat_index()
        shared = np.concatenate([own.isin(other), other.isin(own)])
        numbered = _is_default(index) or _is_default(expected)
        if strict or shared.all() or (shared.any() and not numbered):
            raise SnugfitError(
                f"{found} To pair rows by label, put them in one frame, as pd.concat([...], "
                "axis=1) does. To pair them by position, pass .to_numpy() of each series."
            )
        remedy = "If that is meant, pass .to_numpy() of the series."
        notes.append(Note(f"{found} Their rows were paired by position. {remedy}", doubt=True))
    return notes


def first_indexed(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the entry of `given` with which `check_indexes` compares the others, if any."""
    return next(({name: item} for name, item in given.items() if _is_pandas(item)), {})


def _is_pandas(item: Any) -> bool:
    return frame_class(item) in ("pandas.Series", "pandas.DataFrame")


def _differ(label: Any, other: Any) -> bool:
    """Return whether two labels differ. Texts are compared too, since NaN is unequal to itself."""
    same = label == other
    return same is not True and same is not np.True_ and str(label) != str(other)


def _is_default(index: Any) -> bool:
    """Return whether an index is 0, 1, 2, ..., as when rows were never labelled."""
    return bool(index.dtype.kind in "iu" and index.tolist() == list(range(len(index))))
