"""Values that mean the same give the same model, whichever source holds them."""

import sys
import warnings
from datetime import UTC, datetime, timedelta

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import snugfit as sf
from snugfit.rows.reading import open_table

PLAIN = {"degree": 1, "penalty": None}
STEPS = np.arange(40)


@pytest.fixture
def forms(tmp_path):
    """A pandas frame as each kind of source."""

    def forms(frame):
        frame.to_parquet(tmp_path / "t.parquet")
        frame.to_csv(tmp_path / "t.csv", index=False)
        files = [tmp_path / "t.parquet", tmp_path / "t.csv"]
        return [frame, pa.table(frame), pl.read_parquet(files[0]), frame.to_dict("list"), *files]

    return forms


@pytest.mark.parametrize("unit", ["ns", "s"])
def test_a_duration_is_in_seconds(forms, unit):
    wait = pd.Series(STEPS * timedelta(hours=5) - timedelta(days=1)).astype(f"m8[{unit}]")
    frame = pd.DataFrame({"wait": wait, "y": STEPS + 0.5})
    for source in forms(frame):
        fit = sf.fit(source, "y", **PLAIN)
        assert fit.coef == pytest.approx([1 / 18_000])
        assert "wait is used as seconds." in fit.notes
    values = [wait.to_numpy(), list(wait.to_numpy()), wait.tolist(), pl.Series(wait)]
    for given in values:
        assert sf.fit(STEPS, given, **PLAIN).coef == pytest.approx([18_000])
    for new in *forms(frame), values[0], {"wait": values[1]}, {"wait": wait.dt.total_seconds()}:
        np.testing.assert_allclose(fit.predict(new), frame.y)


def test_written_durations(read):
    texts = ["26:30:00", "-0:00:01.5", "1 day, 2:00:00", "-1 days +23:00:00", "PT1H", "2 days"]
    assert read({"t": texts})["t"] == [95_400, -1.5, 93_600, -3_600, 3_600, 172_800]
    assert open_table({"t": ["18:00:00"]}).columns(["t"])[0].kind == "time"


@pytest.mark.parametrize("frequency", ["Y", "Q", "M", "D"])
def test_periods_are_alike_in_every_source(read, forms, frequency):
    frame = pd.DataFrame({"p": [*pd.period_range("1999", periods=5, freq=frequency), None], "k": 1})
    for source in forms(frame):
        assert read(source) == read(frame)


def test_long_integers_are_different_categories_and_groups(forms):
    frame = pd.DataFrame({"code": 2**60 + STEPS % 4, "x": STEPS / 7, "y": (STEPS % 4) ** 2 + 0.5})
    for source in *forms(frame), frame.astype({"code": "category"}):
        fit = sf.fit(source, "y", columns=["code"], reading=sf.Reading(categories="code"), **PLAIN)
        for new in frame, frame[["code"]].to_numpy():
            np.testing.assert_allclose(fit.predict(new), frame.y)
        by_name = sf.fit(source, "y", cv=sf.Groups("code"), **PLAIN)
        by_value = sf.fit(frame[["x"]], frame.y, cv=sf.Groups(STEPS % 4), **PLAIN)
        assert by_name.cv_error == pytest.approx(by_value.cv_error)


@pytest.mark.parametrize("dtype", [pl.Int128, pl.UInt128])
def test_128_bit_integers_are_numbers(dtype):
    frame = pl.DataFrame({"x": STEPS, "y": 3 * STEPS}).cast(dtype)
    for X, y in (frame, "y"), (frame["x"], frame["y"]), (STEPS, frame["y",]):
        assert sf.fit(X, y, weights=frame["x"], **PLAIN).coef == pytest.approx([3])


@pytest.mark.parametrize("form", ["%Y%m%d", "%Y%m%d%H%M", "%Y%m%d:%H%M", "%Y%m%dT%H%M%S"])
def test_dates_without_separators(forms, route, form):
    days = pd.date_range("2023-12-10", periods=40, freq="D" if form == "%Y%m%d" else "31h")
    cells = [int(text) if text.isdecimal() else text for text in days.strftime(form)]
    frame = pd.DataFrame({"when": np.repeat(cells, 20), "y": np.repeat(STEPS + 0.5, 20)})
    for source in forms(frame):
        fit = sf.fit(source, "y", **PLAIN)
        for new in frame, frame[["when"]].to_numpy():
            np.testing.assert_allclose(fit.predict(new), frame.y)


@pytest.mark.parametrize(
    ("name", "cells", "options", "kind"),
    [
        ("people", [20240131, 20240201], {}, "number"),
        ("start_date", [None, 20240131], {}, "date"),
        ("date", [20240131, 20240132], {}, "number"),
        ("date", [20240131, 99999999], {"missing": "99999999"}, "date"),
        ("date", [20240131], {"numbers": "date"}, "number"),
    ],
)
def test_eight_digits_are_a_date_only_beyond_doubt(name, cells, options, kind):
    for source in {name: cells}, pd.DataFrame({name: cells}):
        assert open_table(source, sf.Reading(**options)).columns([name])[0].kind == kind


def test_a_fraction_for_a_percentage_gets_a_warning():
    fit = sf.fit({"rate": [f"{2 * step}%" for step in STEPS]}, STEPS + 0.5, **PLAIN)
    for new in {"rate": 0.5}, {"rate": "0.5"}, pd.DataFrame({"rate": [0.5]}), [[0.5]]:
        with pytest.warns(sf.FitWarning, match=r"0\.5 was taken as 0\.5%, not as 50%"):
            assert fit.predict(new) == pytest.approx([0.75])
    with warnings.catch_warnings(action="error"):
        assert fit.predict({"rate": ["0.5%", "50", "0"]}) == pytest.approx([0.75, 25.5, 0.5])


def test_the_first_declared_level_is_the_baseline(tmp_path):
    order = ["small", "medium", "large"]
    frame = pd.DataFrame({"size": order[::-1] * 10, "y": [9.5, 4.5, 0.5] * 10})
    declared = frame.astype({"size": pd.CategoricalDtype(["none at all", *order])})
    ordered = frame.astype({"size": pd.CategoricalDtype(order, ordered=True)})
    enum = pl.from_pandas(frame).cast({"size": pl.Enum(order)})
    enum.write_parquet(tmp_path / "t")
    declared.to_parquet(tmp_path / "declared", row_group_size=2)
    ordered.assign(part="a").to_parquet(tmp_path / "folder", partition_cols=["part"])
    for source in (
        tmp_path / "declared",
        tmp_path / "folder",
        declared,
        ordered,
        pa.table(ordered),
        enum,
        tmp_path / "t",
        dd.from_pandas(ordered, 2),
    ):
        fit = sf.fit(source, "y", **PLAIN)
        assert dict(zip(fit.terms, fit.coef.round(6), strict=True)) == {
            "size=medium": 4,
            "size=large": 9,
        }
        assert fit.terms == ["size=medium", "size=large"]
    assert sf.fit(frame.astype({"size": "category"}), "y", **PLAIN).terms[0] == "size=medium"


def test_parquet_levels_are_sorted_where_no_order_is_declared_or_can_be_read(tmp_path, monkeypatch):
    frame = pd.DataFrame({"size": ["small", "medium", "large"] * 10, "y": [0.5, 4.5, 9.5] * 10})
    pl.from_pandas(frame).cast({"size": pl.Categorical}).write_parquet(tmp_path / "polars")
    assert sf.fit(tmp_path / "polars", "y", **PLAIN).terms == ["size=medium", "size=small"]
    order = pd.CategoricalDtype(["small", "medium", "large"], ordered=True)
    frame.astype({"size": order}).to_parquet(tmp_path / "pandas")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    fit = sf.fit(tmp_path / "pandas", "y", **PLAIN)
    assert fit.terms == ["size=medium", "size=small"]
    assert any("install pyarrow" in note for note in fit.notes)


def test_spellings_of_a_level_are_one_level():
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in "Oslo")
    towns = [
        "Oslo",
        "Oslo",
        wide,
        "Oslo.",
        "Malm\xf6",
        "Malm\xf6",
        "Malmo\u0308",
        "10\xb2x",
        "102x",
    ]
    table = {"town": towns * 5, "y": [*[1.5] * 4, *[2.5] * 3, 3.5, 4.5] * 5}
    fit = sf.fit(table, "y", **PLAIN)
    assert fit.terms == ["town=10\xb2x", "town=Malm\xf6", "town=Oslo"]
    exported = {}
    exec(fit.export("python"), exported)
    np.testing.assert_allclose([exported["predict"]([town]) for town in towns], table["y"][:9])
    with warnings.catch_warnings(action="error"):
        assert fit.predict({"town": [wide.upper() + ".", "MALMO\u0308"]}) == pytest.approx(
            [1.5, 2.5]
        )


def test_a_partitioned_folder_keeps_its_columns(read, route, tmp_path):
    frame = pd.DataFrame(
        {"x": [1.5, 2.5, 3.5], "year": [2023, 2024, 2024], "site": ["a/b c", "d", None]}
    )
    frame.to_parquet(root := tmp_path / "seed=1", partition_cols=["year", "site"])
    for source in root, f"{root}/**/*.parquet", sorted(root.rglob("*.parquet")):
        found = read(source)
        assert list(found) == ["x", "year", "site"]
        assert sorted(zip(*found.values(), strict=True)) == [
            (1.5, 2023, "a/b c"),
            (2.5, 2024, "d"),
            (3.5, 2024, None),
        ]
    assert list(read(root / "year=2024")) == ["x", "site"]


def test_text_files_may_be_partitioned_too(read, route, tmp_path):
    for zone in "01234", "90210":
        (tmp_path / f"zip={zone}").mkdir()
        (tmp_path / f"zip={zone}" / "part.csv").write_text("x,y\n" + "1.5,2\n" * 700)
    assert read(tmp_path) == {
        "x": [1.5] * 1400,
        "y": [2] * 1400,
        "zip": ["01234"] * 700 + ["90210"] * 700,
    }


def test_the_index_that_dask_writes_is_no_column(tmp_path):
    dd.from_pandas(pd.DataFrame({"x": STEPS}), 2).to_parquet(tmp_path)
    assert open_table(tmp_path).names == ["x"]


@pytest.mark.parametrize("title", ["TOA5,North,CR3,7", "TOA5,North,CR3,E7,Std,CPU:a,1,Hourly"])
def test_a_data_loggers_header(read, write, route, title):
    head = f"{title}\nTIMESTAMP,RECORD,Wind,Rain\nTS,RN,m/s,mm\n,,Avg,Tot\n"
    path = write(head + "2024-01-01 00:00:00,1,2.5,0\n" * 300)
    first = [datetime(2024, 1, 1, tzinfo=UTC).timestamp(), 1, 2.5, 0]
    names = ["TIMESTAMP", "RECORD", "Wind", "Rain"]
    assert read(path) == {name: [value] * 300 for name, value in zip(names, first, strict=True)}


@pytest.mark.parametrize("plain", [9, 900])
def test_a_last_column_of_remarks_may_be_left_out_between_spaces(read, write, route, plain):
    rows = "  1.5  2.5\n" * plain
    found = read(write(f"low high flag\n{rows}  3.5  4.5  estimated\n{rows}"))
    assert found["flag"] == [None] * plain + ["estimated"] + [None] * plain
    assert found["high"][plain - 1 : plain + 1] == [2.5, 4.5]
    for text in f"low max temp\n{rows}", f"low mid high\n{rows}1 2 3\n{rows}":
        with pytest.raises(sf.SnugfitError, match=r"line 2 .* has 2 cells, where 3"):
            read(write(text))


def test_several_targets_are_refused():
    frame = pd.DataFrame({"x": STEPS, "a": 2.0 * STEPS, "b": STEPS % 3})
    for y in ["a", "b"], ("a", "b"), frame[["a", "b"]]:
        with pytest.raises(sf.SnugfitError, match="a fit has one target"):
            sf.fit(frame, y)
