"""Real files, against counts and means that were computed independently."""

import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from snugfit import Reading
from snugfit.rows.reading import open_table, reading_route

FILES = [
    "AirQualityUCI.csv",
    "auto-mpg.data",
    "GLB.Ts+dSST.csv",
    "NOAA.1850-2025.OCN.csv",
    "life_expectancy_total.csv",
    "cost_revenue_dirty.csv",
    "world-data-2023.csv",
    "Consumo_cerveja.csv",
    "SeoulBikeData.csv",
    "real_estate_valuation.xlsx",
]


@pytest.mark.parametrize("name", FILES)
def test_real_files_are_read_as_expected(name, shared, read, route):
    path = shared / "data/messy" / name
    everything = json.loads((path.parent / "expected.json").read_text("utf-8"))["files"]
    assert set(everything) == set(FILES)
    expected = everything[name]
    layout, names = expected["layout"], [column["name"] for column in expected["columns"]]
    options = {
        "AirQualityUCI.csv": {"missing": ["-200"]},
        "auto-mpg.data": {"names": names},
        "Consumo_cerveja.csv": {"decimal": ","},
    }.get(name, {})

    with reading_route(route, head_bytes=1_000, block_bytes=20_000):
        table = open_table(path, Reading(**options))
        found = read(path, **options)

    assert list(table.names) == names
    for column, wanted in zip(table.columns(names), expected["columns"], strict=True):
        values = found[column.name]
        assert (column.kind, column.unit) == (wanted["type"], wanted.get("sign", ""))
        assert (len(values), values.count(None)) == (expected["rows"], wanted["missing"])
        if "distinct" in wanted:
            assert len(set(values) - {None}) == wanted["distinct"]
        if "format" in wanted:
            frame = pd.read_csv(path, sep=layout["delimiter"], encoding="latin-1", dtype=str)
            zero = datetime(1970 if column.kind == "date" else 1900, 1, 1)
            moments = [datetime.strptime(text, wanted["format"]) for text in frame[column.name]]
            assert values == [(moment - zero).total_seconds() for moment in moments]
    target = [value for value in found[expected["target"]] if value is not None]
    assert np.mean(target) == pytest.approx(expected["target_mean"], rel=1e-10)
    assert not any(note.doubt for note in table.notes)


def test_the_ambiguous_target_is_flagged_and_the_option_settles_it(shared, read, route):
    path, target = shared / "data/messy/Consumo_cerveja.csv", "Consumo de cerveja (litros)"
    table = open_table(path)
    table.columns(table.names)
    [note] = table.notes
    assert note.doubt
    assert all(word in note.text for word in (target, "25.461", "--decimal ,", 'decimal=","'))
    assert read(path)[target][0] == 25461
    as_points = read(path, decimal=".")
    assert (as_points[target][0], as_points["Temperatura Media (C)"][0]) == (25.461, 27.3)
    assert as_points["Data"][0] == datetime(2015, 1, 1, tzinfo=UTC).timestamp()
