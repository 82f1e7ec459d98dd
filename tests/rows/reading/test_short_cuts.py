"""Each short cut gives what the careful route gives."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from snugfit import Reading, SnugfitError
from snugfit.rows.reading import open_table, parquet
from snugfit.rows.reading.dates import read_date, read_dates
from snugfit.rows.reading.layout import Grid
from snugfit.rows.reading.numerals import read_number, read_numbers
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
