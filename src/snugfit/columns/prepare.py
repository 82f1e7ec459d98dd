"""Turn the user's X, y and weights into numeric rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from snugfit.columns.dataset import Dataset
from snugfit.columns.from_arrays import prepare_arrays
from snugfit.columns.from_tables import prepare_table
from snugfit.columns.indicators import with_indicators
from snugfit.columns.ranks import GIVEN_SIDE
from snugfit.columns.selection import Selection
from snugfit.columns.target import TASKS
from snugfit.rows.arrays import as_array
from snugfit.rows.cluster import is_dask
from snugfit.rows.reading import is_table
from snugfit.rows.reading.indexes import check_indexes, first_indexed
from snugfit.rows.scanning import SMALLEST
from snugfit.rows.source import Block, block_rows
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import Note, SnugfitError, unknown

__all__ = ["Selection", "prepare"]


def prepare(X: Any, y: Any, selection: Selection) -> Dataset:
    """Check the data, decide how each column is used, and return the rows ready to fit."""
    if selection.task not in TASKS:
        raise unknown("task", selection.task, TASKS)
    tabular = is_table(X) or is_dask(X)
    given = {"X": X, "y": y, "the weights": selection.weights, "the exposure": selection.exposure}
    notes = check_indexes(given)
    data = (prepare_table if tabular else prepare_arrays)(X, y, selection)
    data.notes.extend(notes)
    data = _checking_side_indexes(data, first_indexed(given))
    _require_magnitudes(data)
    if selection.scheduler is not None and not (data.paths or is_dask(X)):
        data.notes.append(Note("X is in memory, so it was fitted here, not on the cluster."))
    return data if selection.indexed else with_indicators(data)


def _checking_side_indexes(data: Dataset, indexed: dict[str, Any]) -> Dataset:
    """Make the dataset compare the index of any groups or times with that of the `indexed` rows."""

    def checking(read: Callable[[Any], Floats]) -> Callable[[Any], Floats]:
        def checked(column: Any) -> Floats:
            found = check_indexes(indexed | {GIVEN_SIDE: column})
            data.notes.extend(note for note in found if note not in data.notes)
            return read(column)

        return checked

    return replace(data, side=checking(data.side), times=checking(data.times)) if indexed else data


def _require_magnitudes(data: Dataset) -> None:
    """Refuse numbers so small that their squares vanish, which would pass for a constant.

    Only a column with a tiny centre can be one, so most data needs no pass for this.
    """
    centres = np.abs(data.rough_centre)
    small = (centres < SMALLEST).nonzero()[0]
    suspects = small[centres[small] > 0] if len(small) else small
    if not len(suspects) and not 0 < abs(data.target.mean) < SMALLEST:
        return

    def largest(block: Block) -> Floats:
        return np.abs(np.column_stack([as_array(block.X[:, suspects], "X"), block.y])).max(axis=0)

    sizes = data.rows.reduce(largest, block_rows(data.rows.width), lambda a, b: np.maximum(a, b))
    names = [*(data.encoding.names[at] for at in suspects), data.target.name]
    for name, size in zip(names, sizes, strict=True):
        if 0 < size < SMALLEST:
            raise SnugfitError(
                f"{name} is at most {size:.3g}, so small that its square underflows. "
                f"Rescale it to above {SMALLEST:g}."
            )
