"""Labels are put in the order of time, or refused."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import snugfit as sf
from snugfit.columns.prepare import Selection, prepare

MONTHS = ["Jan", "Feb", "Mar", "Apr"]


def times_of(labels):
    """The ranks of labels that are given in order, each way that they can reach a fit."""
    x = np.arange(len(labels), dtype=float)
    frame = (pl if isinstance(labels, pl.Series) else pd).DataFrame({"x": x, "t": labels, "y": x})
    table = prepare(frame, "y", Selection(aside=["t"], task="regression"))
    array = prepare(x[:, None], x, Selection(task="regression"))
    return [lambda: table.times("t"), lambda: table.times(labels), lambda: array.times(labels)]


@pytest.mark.parametrize(
    "labels",
    [
        ["week 1", "Week 2", "week 10"],
        ["day -10", "day -2", "day 3"],
        ["0.25", "0.5", "10"],
        ["2023-W9", "2023-W10", "2024-W1"],
        ["FY2023 Q4", "FY2024 Q1", "FY2024 Q2"],
        ["Q3 2023", "Q4 2023", "Q1 2024"],
        ["30/01/2023", "02/02/2023", "01/01/2024"],
        ["9:30", "10:15", "23:00"],
        pd.Series(pd.period_range("2023-11", periods=3, freq="M")),
        pd.Series(pd.Categorical(MONTHS, MONTHS, ordered=True)),
        pl.Series(MONTHS, dtype=pl.Enum(MONTHS)),
    ],
)
def test_labels_follow_time(labels):
    for times in times_of(labels):
        np.testing.assert_array_equal(times(), np.arange(len(labels)))


@pytest.mark.parametrize(
    "labels",
    [
        MONTHS,
        pd.Series(MONTHS, dtype="category"),
        ["Q3 23", "Q4 23", "Q1 24"],
        ["day 1.25", "day 1.5", "day 1.75"],
        ["10 days ago", "3 days ago", "2 days ago"],
        ["pre 1", "pre 2", "post 1"],
    ],
)
def test_labels_of_unclear_order_are_refused(labels):
    for times in times_of(labels):
        with pytest.raises(sf.SnugfitError, match="as dates, as numbers"):
            times()


def test_weeks_as_text_validate_as_their_numbers_do():
    rng = np.random.default_rng(0)
    week, x = np.repeat(np.arange(1, 13), 5), rng.normal(size=60)
    table = {"x": x, "y": x + rng.normal(size=60), "t": [f"week {n}" for n in week]}
    by_text, by_number = (
        sf.fit(table, "y", columns=["x"], degree=1, cv=sf.TimeOrder(t)) for t in ("t", week)
    )
    assert by_text.cv_error == by_number.cv_error
    assert by_text.expected_error == by_number.expected_error


def test_a_parquet_file_orders_time_only_by_an_ordered_category(tmp_path):
    for ordered in True, False:
        months = pd.Categorical(MONTHS[::-1], MONTHS, ordered=ordered)
        table = pd.DataFrame({"t": months, "x": [1.0, 2, 4, 8], "y": [0.5, 1, 3, 7]})
        table.to_parquet(tmp_path / str(ordered))
    times = prepare(tmp_path / "True", "y", Selection(aside=["t"])).times("t")
    np.testing.assert_array_equal(times, [3, 2, 1, 0])
    with pytest.raises(sf.SnugfitError, match="cannot tell which label"):
        prepare(tmp_path / "False", "y", Selection(aside=["t"])).times("t")
