"""Prepare arrays and lists of numbers."""

from dataclasses import replace
from typing import Any

import numpy as np

from snugfit.columns.checks import (
    Place,
    as_numbers,
    as_offset,
    as_weights,
    row_place,
    within_family,
)
from snugfit.columns.dataset import Dataset
from snugfit.columns.encoding import Encoding
from snugfit.columns.held_out import HeldOutEncoder, given_values
from snugfit.columns.missing_codes import find_codes, notes_on_codes
from snugfit.columns.ranks import GIVEN_SIDE, order_of_dtype, ranks, time_ranks
from snugfit.columns.references import not_a_category, references_by_column
from snugfit.columns.roles import among, assign_roles, notes_on_rows
from snugfit.columns.selection import Selection
from snugfit.columns.tallies import NumberTally
from snugfit.columns.target import (
    Target,
    choose_classes,
    code_target,
    count_labels,
    given_column,
    numeric_target,
)
from snugfit.rows import arrays
from snugfit.rows.holding import Picked, hold
from snugfit.rows.reading import find_name
from snugfit.rows.table import Labels, Values
from snugfit.spec.arrays import Floats, Ints, Matrix
from snugfit.spec.errors import Note, SnugfitError

# The rough centre is the mean of about this many evenly spaced rows.
CENTRE_ROWS = 64


def prepare_arrays(X: Any, y: Any, selection: Selection) -> Dataset:
    X = arrays.as_matrix(X)
    given = X.shape[0]
    if not X.shape[1] or not given:
        raise SnugfitError(f"X has no {'columns' if given else 'rows'}: its shape is {X.shape}.")
    values = given_values(y, "y", given)
    weights, kept = _read_weights(selection, given)
    notes = [] if kept is None else notes_on_rows("y", given, len(kept))
    place = among(kept, row_place)
    target, numbers, found = _read_target(_among(values, kept), weights, selection, place)
    notes += found
    target = replace(
        target,
        exposure=None if selection.exposure is None else given_column("exposure"),
        weighting=selection.weighting,
        sigma=given_column("sigma") if selection.weighting == "sigma" else None,
    )
    encoding, columns = _choose_columns(X.shape[1], selection)
    if selection.reference is not None:
        for name in references_by_column(selection.reference, encoding.columns):
            raise not_a_category(name)
    offset = None
    if selection.exposure is not None:
        exposure = given_values(selection.exposure, "exposure", given)
        offset = as_offset(_among(exposure, kept), "exposure", place)
    rows, check_unchanged = hold(X, Picked(kept, columns), numbers, weights, offset)

    def side(column: Any) -> Values:
        if isinstance(column, str):
            column = X[:, [int(find_name(column, Encoding(X.shape[1]).columns)[1:])]]
        return _among(arrays.as_values(column, GIVEN_SIDE, given), kept)

    return Dataset(
        rows,
        encoding,
        target,
        notes,
        given,
        lambda: np.arange(given) if kept is None else kept,
        place,
        lambda column: ranks(side(column), GIVEN_SIDE, place),
        lambda column: time_ranks(side(column), GIVEN_SIDE, place, order_of_dtype(column)),
        HeldOutEncoder(encoding, target, notes),
        check_unchanged,
        _rough_centre(X, kept, columns),
        not_missing=selection.reading.not_missing,
    )


def _among(values: Values, kept: Ints | None) -> Values:
    return values if kept is None else arrays.take(values, kept)


def _read_weights(selection: Selection, count: int) -> tuple[Floats | None, Ints | None]:
    """Return the positive weights, and the rows that have them if some weights are 0."""
    if (given := selection.weights) is None:
        return None, None
    weights = as_weights(
        given_values(given, "weights", count), "weights", row_place, selection.weighting
    )
    if weights.all():
        return weights, None
    kept = np.flatnonzero(weights)
    return weights[kept], kept


def _read_target(
    values: Values, weights: Floats | None, selection: Selection, place: Place
) -> tuple[Target, Floats, list[Note]]:
    labelled, task = isinstance(values, Labels), selection.task
    if isinstance(values, Labels) and values.codes.min() < 0:
        row = place(int(values.codes.argmin()))
        raise SnugfitError(f"In y, {row} is missing (None or NaN). Remove the row or label it.")
    y = None if labelled and task != "regression" else as_numbers(values, "y", place)
    target, notes = choose_classes(
        "y", count_labels(values, task), task, labelled, selection.positive
    )
    if target is not None:
        return target, code_target(target, values, place), notes
    assert y is not None
    within_family(y, selection.family, "y", place)
    tally = NumberTally.of(y, weights)
    if tally.code_tally:
        codes = find_codes({"y": tally.code_tally}, selection.reading.not_missing)
        notes = [*notes, *notes_on_codes(codes, taken=False)]
    return numeric_target("y", tally.mean, selection.family), y, notes


def _choose_columns(width: int, selection: Selection) -> tuple[Encoding, Ints | None]:
    """Return the encoding of the chosen columns, and their positions unless all are used."""
    whole = Encoding(width)
    if selection.columns is None and not (selection.drop or selection.aside):
        return whole, None
    roles = assign_roles(whole.columns, None, selection)
    positions = [int(name[1:]) for name in roles.inputs]
    return whole.only(positions), np.array(positions)


def _rough_centre(X: Matrix, kept: Ints | None, columns: Ints | None) -> Floats:
    spaced = slice(None, None, -(-(X.shape[0] if kept is None else len(kept)) // CENTRE_ROWS))
    sample = Picked(None, columns).of(X[spaced if kept is None else kept[spaced]])
    return np.asarray(sample.sum(axis=0, dtype=np.float64)) / sample.shape[0]
