"""Every kind of table in memory gives the same columns."""

import pickle
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from snugfit import Reading, SnugfitError
from snugfit.rows.reading import is_table, open_table

NOON = datetime(2024, 3, 1, 12, tzinfo=UTC).timestamp()
AHEAD = timezone(timedelta(hours=2))
# For each column a value as given, and as it is read.
CELLS = {
    "real": (0.1, 0.1),
    "whole": (3, 3),
    "exact": (Decimal("1.25"), 1.25),
    "word": (" Oslo", "Oslo"),
    "money": ("$1,250.50", 1250.5),
    "flag": (True, True),
    "day": (date(2024, 3, 1), NOON - 43_200),
    "moment": (datetime(2024, 3, 1, 12), NOON),
    "zoned": (datetime(2024, 3, 1, 14, tzinfo=AHEAD), NOON),
    "clock": (time(0, 1, 30), 90),
    "span": (timedelta(minutes=2), 120),
}
MAKERS = {
    "dict": dict,
    "records": lambda data: pa.table(data).to_pylist(),
    "pandas": pd.DataFrame,
    "nullable": lambda data: pd.DataFrame(data).convert_dtypes(),
    "arrow-backed": lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda data: pl.from_arrow(pa.table(data)),
    "lazy": lambda data: pl.from_arrow(pa.table(data)).lazy(),
    "arrow": pa.table,
    "batch": pa.record_batch,
}


@pytest.mark.parametrize("pairs", [1, 50])
@pytest.mark.parametrize("maker", MAKERS)
def test_every_container_gives_the_same_values(read, maker, pairs):
    data = {name: [given, None] * pairs for name, (given, _) in CELLS.items()}
    data["zoned"] = [datetime(2024, 3, 1, 12, tzinfo=UTC), None] * pairs
    source = MAKERS[maker](data)
    assert is_table(source)
    assert read(source) == {name: [value, None] * pairs for name, (_, value) in CELLS.items()}


def test_one_row_and_one_column(read):
    row = {name: given for name, (given, _) in CELLS.items()}
    for source in row, pd.DataFrame([row]):
        assert read(source) == {name: [value] for name, (_, value) in CELLS.items()}
    for series in pd.Series([1, 2]), pl.Series([1, 2]), pa.array([1, 2]):
        assert is_table(series)
        assert read(series) == {"x0": [1, 2]}


def test_declared_categories_keep_their_levels(read):
    frame = pd.DataFrame(
        {"n": pd.Categorical([3, None, 1]), "t": pd.Categorical(["07", "1", None])}
    )
    expected = {"n": [3, None, 1], "t": ["07", "1", None]}
    assert read(frame) == read(pa.table(frame)) == expected
    assert read(pl.from_pandas(frame[["t"]])) == {"t": expected["t"]}


def test_arrays_are_no_tables():
    for source in np.ones(2), [[1.0]], [], (1, 2), sparse.dok_array((2, 2)), None, range(2):
        assert not is_table(source)


def test_the_matrix_is_a_view_where_it_can_be():
    numbers = np.arange(60_000.0).reshape(-1, 3)
    frame = pd.DataFrame(numbers, columns=list("abc"))
    assert np.shares_memory(open_table(frame).matrix(["a", "b"]), frame["a"].to_numpy())
    mixed = frame.assign(t="word")
    for source in frame, frame[:2], mixed, pl.from_pandas(mixed), pa.table(mixed):
        matrix = open_table(source).matrix(["c", "A"])
        np.testing.assert_array_equal(matrix, numbers[: len(source), [2, 0]])
    assert open_table(mixed).matrix(["a", "t"]) is None
    assert open_table(frame, Reading(missing=[0])).matrix(["a"]) is None
    assert open_table(frame, Reading(categories=["a"])).matrix(["a"]) is None


def test_a_column_that_nobody_asks_for_causes_no_error():
    data = {"x": [1, 2], "lists": [[1], [2]]}
    for source in data, pd.DataFrame(data), pl.DataFrame(data):
        table = open_table(source)
        assert table.columns(["x"])[0].kind == "number"
        with pytest.raises(SnugfitError, match="'lists' holds"):
            table.columns(["lists"])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"a": [1, 2], "b": [1]}, "'b' has 1 values, but column 'a' has 2"),
        (pd.DataFrame([[1, 2]], columns=["a", "a "]), "Columns 1 and 2 .* named 'a'"),
        ([{"a": 1}, 2], "Row 1 is 2"),
        ({}, "no columns"),
    ],
)
def test_bad_tables_are_refused(source, message):
    with pytest.raises(SnugfitError, match=message):
        open_table(source)


def test_a_dask_frame_has_a_part_for_each_partition(read):
    frame = pd.DataFrame({"x": np.arange(6.0), "t": [None] * 3 + ["1,5", "2", "3"]})
    source = dd.from_pandas(frame, npartitions=2)
    assert read(source) == read(frame)
    table = open_table(source)
    _, second = table.parts(table.columns(["t"]))
    [chunk] = pickle.loads(pickle.dumps(second.read))(second.partition.compute())
    assert chunk.values["t"].tolist() == [1.5, 2, 3]
    assert table.place(4) == "row 1 of partition 1"


def test_arrow_views_and_long_integers_are_read(read):
    columns = {"x": pa.array(["a", None] * 50, pa.string_view()), "z": [2**60, None] * 50}
    assert read(pa.table(columns)) == {"x": ["a", None] * 50, "z": [2.0**60, None] * 50}
