"""Rows that are given apart must stay paired."""

import warnings

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import snugfit as sf

PLAIN = {"degree": 1, "penalty": None}


@pytest.fixture
def table():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"x": rng.normal(size=60), "w": rng.uniform(1, 2, 60)})
    frame.index = pd.date_range("2024-01-01", periods=60)
    return frame.assign(y=2 * frame.x + rng.normal(size=60), g=np.arange(60) % 10)


CALLS = {
    "y": lambda t, other: sf.fit(t[["x"]], other.y, **PLAIN),
    "weights": lambda t, other: sf.fit(t[["x"]], t.y, weights=other.w, **PLAIN),
    "weights of an array": lambda t, other: sf.fit(t.x.to_numpy(), t.y, weights=other.w, **PLAIN),
    "sigma": lambda t, other: sf.fit(t[["x"]], t.y, weights=sf.Sigma(other.w), **PLAIN),
    "groups": lambda t, other: sf.fit(t[["x"]], t.y, cv=sf.Groups(other.g), **PLAIN),
    "times": lambda t, other: sf.fit(t[["x"]], t.y, cv=sf.TimeOrder(other.g), **PLAIN),
    "holdout": lambda t, other: sf.fit(
        t[["x"]], t.y, cv=sf.Holdout(t[["x"]] / 2, other.y), **PLAIN
    ),
    "dict": lambda t, other: sf.fit({"x": t.x, "y": other.y}, "y", **PLAIN),
    "score": lambda t, other: sf.fit(t[["x"]], t.y, **PLAIN).score(t[["x"]], other.y),
}


@pytest.mark.parametrize("call", CALLS)
def test_the_same_labels_at_other_positions_are_refused(table, call):
    with warnings.catch_warnings(action="error"):
        CALLS[call](table, table.copy())
    for other in table[::-1], table.shift(freq="D"):
        with pytest.raises(sf.SnugfitError, match=r"index of .* differs .*to_numpy"):
            CALLS[call](table, other)


@pytest.mark.parametrize("call", ["y", "weights", "groups"])
def test_labels_that_cannot_be_matched_are_paired_by_position_with_a_warning(table, call):
    with pytest.warns(sf.FitWarning, match="paired by position"):
        fit = CALLS[call](table, table.reset_index(drop=True))
    np.testing.assert_array_equal(fit.coef, CALLS[call](table, table).coef)


def test_equal_labels_of_another_type_are_no_difference(table):
    X = table[["x"]].reset_index(drop=True)
    with warnings.catch_warnings(action="error"):
        sf.fit(X, table.y.set_axis(pd.Index(range(60), dtype="Float64")), **PLAIN)


@pytest.mark.parametrize("label", [1, 2.5, ("a", "b")])
def test_a_frames_own_column_is_no_input_whatever_its_label(table, label):
    frame = pd.concat([table.x.rename("x"), table.y.rename(label)], axis=1)
    assert sf.fit(frame, frame[label], **PLAIN).terms == ["x"]


@pytest.mark.parametrize("scheduler", ["sync", "threads"])
@pytest.mark.parametrize("inputs", ["x", ["x", "g"]])
def test_the_columns_of_one_shuffled_dask_frame_stay_paired(table, scheduler, inputs):
    expected = sf.fit(table[inputs], table.y, weights=table.w, **PLAIN)
    shuffled = dd.from_pandas(table, 4).shuffle("g")
    with dask.config.set(scheduler=scheduler):
        fit = sf.fit(shuffled[inputs], shuffled.y, weights=shuffled.w, **PLAIN)
        assert fit.terms == expected.terms
        np.testing.assert_allclose(fit.coef, expected.coef)
