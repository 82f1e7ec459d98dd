"""Each short cut gives what the careful route gives."""

import csv
import io

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from snugfit import Reading, SnugfitError
from snugfit.rows.reading import open_table, parquet
from snugfit.rows.reading.dates import read_date, read_dates
from snugfit.rows.reading.layout import Grid
from snugfit.rows.reading.numerals import plain_numbers, read_number, read_numbers
from snugfit.rows.reading.text import split_rows
from snugfit.rows.table import Column

COLUMNS = [
    *("1 2 3", "0.1 2.25 1e-3", "1.234 5.678 9", "1.234 5.67 9", "1.5 NA -", "1 inf 3", "NA - ?"),
    *("1 +nan 3", "1 2 NaN", "1_0 2 3", "1.5 2.5 oops", "007 -999 1", "1,5 2 3", "1.5 2 1e999"),
]


@pytest.mark.parametrize("options", [{}, {"decimal": ","}, {"missing": ("-999",)}])
@pytest.mark.parametrize("trained", [None, Column("v", "number", decimal=",", grouped=True)])
def test_bare_numbers_are_read_as_judged_ones(read, write, monkeypatch, trained, options):
    def outcome(cells):
        path = write("k;v\n" + "".join(f"{at};{v}\n" for at, v in enumerate(cells.split())))
        try:
            table = open_table(path, Reading(**options))
            columns = [trained] if trained else table.columns(["v"])
            return columns, read(path, columns, **options), table.notes
        except SnugfitError as error:
            return str(error)

    quick = list(map(outcome, COLUMNS))
    monkeypatch.setattr(Grid, "bare", lambda *_: None)
    assert quick == list(map(outcome, COLUMNS))


@given(
    st.lists(
        st.from_regex(
            r"-?([0-9]{1,3}([.,][0-9]{3}){0,2}|[0-9]{4})([.,][0-9]{1,3})?", fullmatch=True
        ),
        min_size=1,
        max_size=3,
    ),
    st.sampled_from(["${}", "-${}", "{} €", "{}%", "USD {}", "{} m2", "{}e", "({})", "{}", "{}-"]),
    st.sampled_from(".,"),
)
def test_amounts_read_together_are_as_read_alone(digits, form, mark):
    texts = list(map(form.format, digits))
    values, units = zip(*(read_number(text, mark) for text in texts), strict=True)
    together = read_numbers(texts, mark)
    np.testing.assert_array_equal(together.values, values)
    assert tuple(together.units) == units


@pytest.mark.parametrize("order", [None, "day-first", "month-first"])
def test_moments_read_together_are_as_read_alone(order):
    days = ["1/2/2024", "31.12.99", "2024/02/30", "2024-03-01", "13-1-24", "1 Jan 2024", "1/2/24,"]
    clocks = ["", " 9:05", "  9:05 PM", " 23:59:59.5+02:00", " 25:00", "T10:00", " noon"]
    texts = [day + clock for day in days for clock in clocks]
    np.testing.assert_array_equal(read_dates(texts, order), [read_date(t, order) for t in texts])


@pytest.mark.parametrize(("group", "lengths"), [(40, {80, 20}), (250, {83, 84})])
def test_parquet_slices_follow_the_row_groups(tmp_path, monkeypatch, group, lengths):
    monkeypatch.setattr(parquet, "SLICE_CELLS", 100)
    monkeypatch.setattr(parquet, "FEWEST_ROWS", 1)
    pl.DataFrame({"x": np.arange(500.0)}).write_parquet(tmp_path / "t", row_group_size=group)
    table = open_table(tmp_path / "t")
    found = [chunk.values["x"] for part in table.parts(table.columns(["x"])) for chunk in part()]
    assert set(map(len, found)) == lengths
    assert np.concatenate(found).tolist() == list(range(500))


def test_long_identifiers_are_copied_exactly(tmp_path):
    pl.DataFrame({"id": [2**62 + 1, None]}).write_parquet(tmp_path / "t")
    assert list(open_table(tmp_path / "t").written_rows(["id"])) == [(str(2**62 + 1),), ("",)]


@given(st.from_regex(r"[-+]?[0-9]{1,25}(\.[0-9]{0,25})?([eE][-+]?[0-9]{1,3})?", fullmatch=True))
@example("9007199254740993")
@example("18446744073709553665")
@example("2.2250738585072011e-308")
@example("1.00000000000000011102230246251565404236316680908203126")
def test_plain_numbers_are_rounded_as_python_rounds_them(text):
    assert plain_numbers([text], ".") == float(text)


@given(st.text("a1, \r\n\x0c", max_size=20))
def test_lines_without_quotes_are_cut_as_csv_cuts_them(text):
    rows = list(csv.reader(io.StringIO(text, newline=""), skipinitialspace=True))
    filled = [(line, row) for line, row in enumerate(rows, 1) if "".join(row).strip()]
    lines = split_rows(text, ",", "a file")
    assert list(zip(lines.numbers, lines.rows, strict=True)) == filled
    assert len(lines.empty) == len(rows) - len(filled)


@pytest.mark.parametrize("day", ["2024-02-29", "2023-02-29", "1066-10-14", "2024-13-01"])
@pytest.mark.parametrize("clock", ["", " 18:05", "T23:59:59", " 24:00", " 23:59:60", " 25:00"])
def test_iso_dates_read_together_are_as_read_alone(day, clock):
    np.testing.assert_array_equal(read_dates([day + clock], None), [read_date(day + clock, None)])
