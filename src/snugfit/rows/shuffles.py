"""Compute a Dask collection so that its rows come in the same order at every pass.

Folds, samples and groups go by row number. Dask's usual shuffles, which merges use too, order a
partition's rows by when they arrive. Its shuffle by tasks always gives the same order.
"""

from typing import Any

_BY_TASKS = {"dataframe.shuffle.method": "tasks"}


def partitions_of(collection: Any) -> Any:
    """Return a frame's or a series' partitions, as delayed objects."""
    import dask

    with dask.config.set(_BY_TASKS):
        return collection.to_delayed()


def computed(collection: Any) -> Any:
    import dask

    with dask.config.set(_BY_TASKS):
        return collection.compute()
