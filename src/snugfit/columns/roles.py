"""Decide which columns are the target, the weights and the inputs, and which rows are in use."""

from collections.abc import Collection, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from snugfit.columns.checks import Place, as_offset, as_weights
from snugfit.columns.selection import Selection
from snugfit.rows.arrays import spread, take
from snugfit.rows.reading import find_name
from snugfit.rows.table import Chunk, Labels, Values
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import Note, SnugfitError, listed
from snugfit.spec.spelling import setting
from snugfit.spec.weights import Weighting
from snugfit.spec.words import counted

# The keys under which values that were given beside a table join its chunks.
GIVEN_TARGET, GIVEN_WEIGHTS, GIVEN_EXPOSURE = "\0y", "\0weights", "\0exposure"


class RowsInUse(NamedTuple):
    """A chunk's rows in use. `rows` are their positions in it, or None if that is every row."""

    chunk: Chunk
    y: Values
    weights: Floats | None
    rows: Ints | None
    without_target: int
    place: Place
    offset: Floats | None


class Roles(NamedTuple):
    """The names of the columns that are the target, the weights, the exposure and the inputs.

    others : the use of each column that cannot be an input, such as "target" or "dropped".
    strict : whether gaps are refused, as in an array.
    target_codes : the values of the target that stand for a missing one.
    """

    target: str
    weights: str | None
    inputs: Sequence[str]
    others: dict[str, str]
    strict: bool = False
    exposure: str | None = None
    weighting: Weighting = "precision"
    target_codes: Sequence[float] = ()

    @property
    def target_name(self) -> str:
        return self.target.lstrip("\0")

    @property
    def filtering(self) -> list[str]:
        """The columns that decide which rows are in use and how they count, the target first."""
        return [name for name in (self.target, self.weights, self.exposure) if name is not None]

    def positions(self, names: Sequence[str]) -> dict[str, int]:
        """Each column's place among these `names`, leaving out those that are `filtering`."""
        filtering = self.filtering
        return {name: at for at, name in enumerate(n for n in names if n not in filtering)}

    def in_use(self, chunk: Chunk, place: Place) -> RowsInUse:
        """Leave out the rows that have no target or a weight of 0."""
        y = chunk.values[self.target]
        lacking = blank_rows(y)
        if self.target_codes and not isinstance(y, Labels):
            lacking |= np.isin(y, self.target_codes)
        without_target = int(np.count_nonzero(lacking))
        if without_target and self.strict:
            raise SnugfitError(
                f"In {place(int(lacking.argmax()))}, {self.target_name} is missing (NaN). "
                "Remove the row."
            )
        rows = np.flatnonzero(~lacking) if without_target else None
        weights = None
        if self.weights is not None:
            given = take(chunk.values[self.weights], slice(None) if rows is None else rows)
            weights = as_weights(
                given, self.weights.lstrip("\0"), among(rows, place), self.weighting
            )
            if not weights.all():
                positive = np.flatnonzero(weights)
                rows, weights = positive if rows is None else rows[positive], weights[positive]
        if rows is not None:
            chunk = Chunk(len(rows), {name: take(v, rows) for name, v in chunk.values.items()})
        place, offset = among(rows, place), None
        if self.exposure is not None:
            offset = as_offset(chunk.values[self.exposure], self.exposure.lstrip("\0"), place)
        return RowsInUse(
            chunk, chunk.values[self.target], weights, rows, without_target, place, offset
        )


def blank_rows(values: Values) -> Any:
    """Which rows hold nothing, or only spaces."""
    if not isinstance(values, Labels):
        return np.isnan(values)
    blank = [isinstance(level, str) and not level.strip() for level in values.levels]
    return spread(values, np.array(blank, bool), True)


def among(rows: Ints | None, place: Place) -> Place:
    """A function that says where the user finds the i-th of these rows."""
    return place if rows is None else lambda row: place(int(rows[row]))


def _as_names(names: Any, known: Collection[str]) -> list[str]:
    # An array's column 3 is x3.
    return [
        find_name(f"x{n}" if isinstance(n, Integral) and f"x{n}" in known else n, known)
        for n in names
    ]


def _key(given: Any, names: Sequence[str], of_values: str) -> str | None:
    """Return the chunk's key for a keyword: the column that it names, `of_values`, or None."""
    if given is None:
        return None
    return find_name(given, names) if isinstance(given, str) else of_values


def _refuse_several_targets(y: Any, names: Sequence[str]) -> None:
    """Refuse a `y` that lists column names. A list of class labels would have repeats."""
    if not isinstance(y, list | tuple) or len(y) > len(names):
        return
    if all(isinstance(v, str) for v in y) and len(set(y)) == len(y) and set(y) & set(names):
        each = ", and fit again for each of the others" * (len(y) > 1)
        raise SnugfitError(
            f"y lists {listed(map(repr, y))}, but a fit has one target. "
            f"Give its name alone, as in y={y[0]!r}{each}."
        )


def assign_roles(names: Sequence[str], y: Any, selection: Selection) -> Roles:
    """Match what the user named to a table's `names`."""
    _refuse_several_targets(y, names)
    target = find_name(y, names) if isinstance(y, str) else GIVEN_TARGET
    weights = _key(selection.weights, names, GIVEN_WEIGHTS)
    exposure = _key(selection.exposure, names, GIVEN_EXPOSURE)
    beside = {key: use for key, use in [(weights, "weights"), (exposure, "exposure")] if key}
    if target in beside:
        raise SnugfitError(f"{target} cannot be both the target and the {beside[target]}.")
    known, others = dict.fromkeys(names), dict[str, str]()
    for use, named in ("validation", selection.aside), ("dropped", selection.drop):
        if named:
            others |= dict.fromkeys(_as_names(named, known), use)
    others |= {target: "target"} | beside
    if selection.columns is None:
        inputs = [name for name in names if name not in others]
    else:
        asked = dict.fromkeys(_as_names(selection.columns, known))
        if target in asked:
            raise SnugfitError(f"{target} is the target, so it cannot also be among the columns.")
        inputs = [name for name in asked if others.get(name) != "dropped" and name not in beside]
    if not inputs:
        remedy = "At least one input is needed."
        if aside := [name for name, use in others.items() if use == "validation"]:
            remedy = f"To use {aside[0]} as an input too, name it in {setting('columns')}."
        raise SnugfitError(f"No column is left to predict from. {remedy}")
    return Roles(target, weights, inputs, others, exposure=exposure, weighting=selection.weighting)


def notes_on_rows(name: str, given: int, used: int, without_target: int = 0) -> list[Note]:
    """Count the rows that were left out, or refuse data that has no others."""
    weightless = given - used - without_target
    if not given:
        raise SnugfitError("X has no rows, so there is nothing to fit.")
    if without_target == given:
        raise SnugfitError(f"{name} is missing in every row, so there is nothing to fit.")
    if not used:
        raise SnugfitError("Every weight is zero. At least one must be positive.")
    return [
        Note(f"Left out {counted(count, 'row')} of {given:,} {why}.")
        for count, why in [(without_target, f"with no {name}"), (weightless, "with a weight of 0")]
        if count
    ]
