"""Prepare arrays and lists of numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from snugfit.rows import arrays
from snugfit.rows.source import Block, MemoryRows
from snugfit.rows.table import Labels, Values
from snugfit.spec.arrays import Floats, Ints, Matrix, is_sparse
from snugfit.spec.errors import Note, SnugfitError
from snugfit.terms.dataset import Dataset, Selection
from snugfit.terms.encoding import Encoding
from snugfit.terms.target import (
    Place,
    Target,
    as_numbers,
    as_weights,
    choose_classes,
    code_target,
    count_labels,
    in_sorted_order,
)

# Up to this many values (4 MB), a private copy is cheaper than watching the caller's array.
COPY_VALUES = 2**19
CENTRE_ROWS = 64


def row_place(row: int) -> str:
    return f"row {row}"


def prepare_arrays(X: Any, y: Any, selection: Selection) -> Dataset:
    X = arrays.as_matrix(X)
    given, width = X.shape
    if not given or not width:
        raise SnugfitError(f"X has no {'columns' if given else 'rows'}: its shape is {X.shape}.")
    values = arrays.as_values(y, "y", given)
    weights, kept, notes = None, None, []
    if selection.weights is not None:
        weights = as_weights(
            arrays.as_values(selection.weights, "weights", given), "weights", row_place
        )
        if not weights.all():
            kept = np.flatnonzero(weights)
            if not len(kept):
                raise SnugfitError("Every weight is zero. At least one must be positive.")
            weights, values = weights[kept], arrays.take(values, kept)
            notes.append(Note(f"{given - len(kept):,} rows of weight 0 were left out."))

    def place(row: int) -> str:
        return row_place(row if kept is None else kept[row])

    target, numbers, found = _read_target(values, weights, selection.task, place)
    X, check_unchanged = _secure(X, kept)
    encoding = Encoding(width)

    def side(column: Any) -> Floats:
        found = arrays.as_values(column, "the column for validation", given)
        return ranks(found if kept is None else arrays.take(found, kept), place)

    def held_out(X: Any, y: Any) -> Block:
        matrix = encoding.encode(X)[0].copy()
        return Block(
            matrix, code_target(target, arrays.as_values(y, "y", matrix.shape[0]), row_place)
        )

    return Dataset(
        MemoryRows(Block(X, numbers, weights)),
        encoding,
        target,
        notes + found,
        given,
        lambda: np.arange(given) if kept is None else kept,
        place,
        side,
        held_out,
        check_unchanged,
        rough_centre(X),
    )


def ranks(values: Values, place: Place) -> Floats:
    if isinstance(values, Labels):
        order = {level: at for at, level in enumerate(in_sorted_order(list(values.levels)))}
        values = arrays.spread(values, np.array([order[v] for v in values.levels]), np.nan)
    return np.unique(values, return_inverse=True)[1].astype(np.float64)


def _read_target(
    values: Values, weights: Floats | None, task: str, place: Place
) -> tuple[Target, Floats, list[Note]]:
    labelled = isinstance(values, Labels)
    if isinstance(values, Labels) and values.codes.min() < 0:
        row = place(int(values.codes.argmin()))
        raise SnugfitError(f"In y, {row} is missing (None or NaN). Remove the row or label it.")
    y = None if labelled and task != "regression" else as_numbers(values, "y", place)
    target, notes = choose_classes("y", count_labels(values, task), task, labelled)
    if target is not None:
        return target, code_target(target, values, place), notes
    assert y is not None
    mean = np.add.reduce(y) / len(y) if weights is None else weights @ y / weights.sum()
    return Target("y", mean=float(mean)), y, notes


def _secure(X: Matrix, kept: Ints | None) -> tuple[Matrix, Callable[[], None]]:
    """Check X, and either copy it or return a check that the caller has not changed it."""
    if is_sparse(X) or X.size <= COPY_VALUES or kept is not None:
        arrays.check_matrix(X, kept)
        return (X if kept is None else X[kept]).astype(
            np.float32 if X.dtype == np.float32 else np.float64
        ), _nothing
    before = arrays.fingerprint(X)

    def check_unchanged() -> None:
        if arrays.fingerprint(X, check=False) != before:
            raise SnugfitError("X has changed since it was fitted. Fit it again, or fit a copy.")

    return X, check_unchanged


def _nothing() -> None:
    pass


def rough_centre(X: Matrix) -> Floats:
    sample = X[:: -(-X.shape[0] // CENTRE_ROWS)]
    return np.asarray(sample.sum(axis=0, dtype=np.float64)) / sample.shape[0]
