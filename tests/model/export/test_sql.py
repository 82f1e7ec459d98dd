"""The query, on what real tables hold besides plain numbers and text."""

import datetime

import built_shapes
import engines
import numpy as np
import pytest
from built_shapes import Axis, Column, Source, Table
from fitted_models import case

import snugfit as sf

PLAIN = {"degree": 1, "penalty": None}
HOURS = [datetime.datetime(2024, 1, 1) + datetime.timedelta(hours=at) for at in range(99)]


def answer(database, model, cell, *before):
    setup = [*before, "DROP TABLE IF EXISTS data", f"CREATE TABLE data AS SELECT {cell} AS d"]
    found = database.run(setup, model.export("sql"))[1][0][-1]
    return None if found is None else float(found)


def assert_reads(database, model, text):
    expected = pytest.approx(model.predict({"d": [text]})[0], abs=1e-8)
    assert answer(database, model, f"CAST('{text}' AS TEXT)") == expected
    assert engines.module_of(model)["predict"]({"d": text}) == expected


def test_iso_text_is_read_as_predict_reads_it(database):
    model = sf.fit({"d": HOURS}, np.arange(99) + 0.5, **PLAIN).model
    zones = ["", "Z", "+02:00", "-05:30", "+0100", "-08", ".250+02:00", " UTC", " +02:00"]
    for text in ["2024-02", "2024-02-29", "1969-12-31 23:59", " 2024-03-01 ", ""]:
        assert_reads(database, model, text)
    for zone in zones:
        assert_reads(database, model, f"2024-01-02T10:00:07{zone}")


def test_text_that_is_no_iso_date_gives_no_prediction(database):
    for model in sf.fit({"d": HOURS}, np.arange(99) + 0.5, **PLAIN).model, dated_shapes():
        assert answer(database, model, "CAST('02/03/2024' AS TEXT)") is None


def dated_shapes():
    source = Source(Column("d", "date"), 0, 0.0, 1704067200.0, 86_400.0)
    weekday = Axis(0, np.arange(7.0), True, period=7.0, part="weekday")
    return built_shapes.model_of([source], [Table((weekday,))], np.random.default_rng(0))


@pytest.mark.parametrize("database", ["duckdb", "postgres"], indirect=True)
def test_typed_cells(database):
    times = sf.fit({"d": HOURS}, np.arange(99) + 0.5, **PLAIN).model
    for zone in "Europe/Oslo", "America/St_Johns", "UTC":
        cell, setting = "TIMESTAMPTZ '2024-01-02 10:00:00+02'", f"SET timezone = '{zone}'"
        assert answer(database, times, cell, setting) == pytest.approx(32.5)
    reading = sf.Reading(categories=["d"])
    codes = sf.fit({"d": [0, 2.5, 30] * 20}, [1.5, 4.5, 9.5] * 20, reading=reading, **PLAIN).model
    for code, expected in (0, 1.5), (2.5, 4.5), (30, 9.5):
        for kind in "DECIMAL(5, 2)", "DOUBLE PRECISION":
            assert answer(database, codes, f"CAST({code} AS {kind})") == pytest.approx(expected)
    line = sf.fit({"d": [1, 2, 6]}, [2, 4, 12], **PLAIN).model
    assert answer(database, line, "CAST('NaN' AS DOUBLE PRECISION)") == pytest.approx(6)


@pytest.mark.parametrize(("others", "where"), [(1000, "the last"), (1450, "the first and last")])
def test_the_limit_on_columns_counts_those_that_the_model_ignores(others, where, postgres):
    rng = np.random.default_rng(0)
    sources = [Source(Column(f"x{at}", "number"), at, fill=0.0) for at in range(120)]
    curves = [Table((Axis(at, np.arange(3.0)),)) for at in range(120)]
    model = built_shapes.model_of(sources, curves, rng, width=120 + others)
    rows = {f"x{at}": rng.normal(size=2).round(2).tolist() for at in range(120)}
    # A row of the table must fit a page, so the other columns are small.
    rows |= {f"other{at}": [True, False] for at in range(others)}
    assert f"add them to {where} SELECT" in model.export("sql")
    engines.assert_agrees((model, rows), *engines.run_sql(model, rows, postgres))


def test_a_key_can_be_kept_and_rows_stay_in_order(database):
    model, rows = case("shapes")
    rows = {name: values * 5 for name, values in rows.items()} | {"key": list(range(300))}
    head, _, tail = model.export("sql").rpartition("\nSELECT\n")
    headings, found = engines.query_rows(f"{head} SELECT key, {tail}", rows, database)
    assert headings[0] == "key"
    assert [int(row[0]) for row in found] == rows["key"]
    engines.assert_agrees((model, rows), [row[-1] for row in found])


def test_dates_without_separators(database):
    days = [20240101 + day for day in range(20)]
    model = sf.fit({"d": days}, np.arange(20) + 0.5, **PLAIN).model
    for text in "20240229", "20240229.0", "20240229T0630", "20240229063005", "2024-02-29":
        assert_reads(database, model, text)
    assert answer(database, model, "20240201") == pytest.approx(31.5)


def test_durations_are_seconds(database):
    waits = [datetime.timedelta(minutes=at) for at in range(20)]
    model = sf.fit({"d": waits}, np.arange(20) + 0.5, **PLAIN).model
    texts = "26:30:00", "1 days 02:30:00.5", "-1 day, 23:00:00", "-00:01:30", "2 days", "90.5", ""
    for text in texts:
        assert_reads(database, model, text)
    assert answer(database, model, "600") == pytest.approx(10.5)
    assert answer(database, model, "CAST('soon' AS TEXT)") is None
    for wait in datetime.timedelta(minutes=10), np.timedelta64(600 * 10**9, "ns"), 600:
        assert engines.module_of(model)["predict"]({"d": wait}) == pytest.approx(10.5)
