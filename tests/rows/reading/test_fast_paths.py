"""Each short cut gives what the careful route gives."""

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from snugfit import Reading, SnugfitError
from snugfit.rows.reading import open_table, reading_route
from snugfit.rows.reading.dates import read_date, read_dates
from snugfit.rows.reading.numerals import plain_numbers, read_number, read_numbers
from snugfit.rows.table import Column

COLUMNS = [
    *("1 2 3", "0.1 2.25 1e-3", "1.234 5.678 9", "1.234 5.67 9", "1.5 NA -", "1 inf 3", "NA - ?"),
    *("1 +nan 3", "1 2 NaN", "1_0 2 3", "1.5 2.5 oops", "007 -999 1", "1,5 2 3", "1.5 2 1e999"),
]


@pytest.mark.parametrize("options", [{}, {"decimal": ","}, {"missing": ("-999",)}])
@pytest.mark.parametrize("trained", [None, Column("v", "number", decimal=",", grouped=True)])
def test_plain_numbers_are_read_as_inferred_ones(read, write, trained, options):
    def outcome(cells, padding):
        path = write(
            "k;v\n" + "".join(f"{at};{v}{padding}\n" for at, v in enumerate(cells.split()))
        )
        try:
            table = open_table(path, Reading(**options))
            columns = [trained] if trained else table.columns(["v"])
            return columns, read(path, columns, **options), table.notes
        except SnugfitError as error:
            return str(error)

    # A zero-width space means nothing, but keeps a column from being parsed all at once.
    for cells in COLUMNS:
        assert outcome(cells, "") == outcome(cells, "\u200b")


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


@pytest.mark.parametrize(("group", "lengths"), [(40, {80, 20}), (250, {83, 84})])
def test_parquet_slices_follow_the_row_groups(tmp_path, group, lengths):
    pl.DataFrame({"x": np.arange(500.0)}).write_parquet(tmp_path / "t", row_group_size=group)
    with reading_route("polars", slice_cells=100, least_slice_rows=1):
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


@pytest.mark.parametrize("day", ["2024-02-29", "2023-02-29", "1066-10-14", "2024-13-01"])
@pytest.mark.parametrize("clock", ["", " 18:05", "T23:59:59", " 24:00", " 23:59:60", " 25:00"])
def test_iso_dates_read_together_are_as_read_alone(day, clock):
    np.testing.assert_array_equal(read_dates([day + clock], None), [read_date(day + clock, None)])
