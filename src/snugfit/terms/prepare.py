"""Turn the user's X, y and weights into numeric rows."""

from typing import Any

from snugfit.rows.cluster import is_dask
from snugfit.rows.reading import is_table
from snugfit.spec.errors import Note, unknown
from snugfit.terms.dataset import Dataset, Selection
from snugfit.terms.from_arrays import prepare_arrays
from snugfit.terms.from_tables import prepare_table
from snugfit.terms.target import TASKS

__all__ = ["Selection", "prepare"]


def prepare(X: Any, y: Any, selection: Selection) -> Dataset:
    """Check the data, decide how each column is used, and return the rows ready to fit."""
    if selection.task not in TASKS:
        raise unknown("task", selection.task, TASKS)
    tabular = is_table(X) or is_dask(X)
    data = (prepare_table if tabular else prepare_arrays)(X, y, selection)
    if selection.scheduler is not None and not (data.paths or is_dask(X)):
        data.notes.append(Note("X is in memory, so it was fitted here, not on the cluster."))
    return data
