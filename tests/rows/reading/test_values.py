"""Numbers, dates and gaps as people write them, and the kind of column that they make."""

import math
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from snugfit import Reading, SnugfitError
from snugfit.rows.reading import find_name, open_table
from snugfit.rows.reading.dates import read_date, read_time
from snugfit.rows.reading.numerals import read_number
from snugfit.rows.table import Column

MOMENTS = st.datetimes(datetime(1700, 1, 1), datetime(2200, 1, 1))


def seconds(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


def trained_on(source, **options):
    table = open_table(source, Reading(**options))
    return table.columns(table.names)


@given(
    cents=st.lists(st.integers(-(10**14), 10**14), min_size=1, max_size=8),
    marks=st.sampled_from(
        [("", "."), (",", "."), ("'", "."), ("", ","), (".", ","), ("\xa0", ",")]
    ),
    around=st.sampled_from(["{}", "${}", "{} €", "R$ {}", "{}%", "{} kg", " {} ", "EUR {}"]),
    negative=st.sampled_from(["-{}", "−{}", "({})", "{}-"]),
)
def test_written_numbers_are_rounded_correctly(read, cents, marks, around, negative):
    amounts = [Decimal(amount) / 100 for amount in cents]
    texts = []
    for amount in amounts:
        text = f"{abs(amount):,.2f}".translate(str.maketrans(dict(zip(",.", marks, strict=True))))
        texts.append(around.format(negative.format(text) if amount < 0 else text))
    assert read({"x": texts})["x"] == [float(amount) for amount in amounts]


@given(st.text("0123456789.,-+e $%()':/Tap", max_size=14))
def test_any_text_gives_a_value_or_nan(text):
    for value in read_number(text, ".")[0], read_number(text, ",")[0], read_time(text):
        assert math.isnan(value) or any(char.isdigit() for char in text)
    assert math.isnan(read_date(text, "day-first")) or len(text) >= 6


@pytest.mark.parametrize("text", ["1_000", "1,23.5", "1.2.3", "--1", "1-2", "12A", "0,123.5", "$"])
def test_near_misses_are_no_numbers(text):
    assert math.isnan(read_number(text, ".")[0])


@given(
    moment=MOMENTS,
    spelling=st.sampled_from(
        ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%a, %d-%b-%Y", "%m/%d/%Y"]
    ),
    clock=st.sampled_from(["", " %H:%M", " %H:%M:%S", " %I:%M:%S %p", "T%H:%M:%S.%f"]),
)
def test_dates_agree_with_strptime(moment, spelling, clock):
    text = moment.strftime(spelling + clock)
    expected = datetime.strptime(text, spelling + clock).replace(tzinfo=UTC).timestamp()
    assert read_date(text, "month-first") == pytest.approx(expected, rel=0, abs=2e-6)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("1/2/2024 9:05", (2024, 2, 1, 9, 5)),
        ("1/2/24,  9:05 PM", (2024, 2, 1, 21, 5)),
        ("13-1-69T10:00", (1969, 1, 13, 10)),
        ("31.12.68 12:30 am", (2068, 12, 31, 0, 30)),
        ("31. 1. 2024 18.00.00", (2024, 1, 31, 18)),
        ("31.01.2024 24:00", (2024, 2, 1)),
        ("2016-12-31 23:59:60", (2017, 1, 1)),
        ("Sun, 1st Sept. 2024 01:00 GMT+0200", (2024, 8, 31, 23)),
        ("2006.03.04", (2006, 3, 4)),
        ("31JAN24", (2024, 1, 31)),
        ("2/2024", (2024, 2, 1)),
    ],
)
def test_dates_as_people_write_them(text, parts):
    assert read_date(text, "day-first") == seconds(*parts)


@pytest.mark.parametrize(
    "text",
    ["2024/02/30", "1/2/24,", "1/2/24 25:00", "1/2/24 noon", "1.2.10", "4711-03", "1/2", "May 24"],
)
def test_near_misses_are_no_dates(text):
    assert math.isnan(read_date(text, "day-first"))


@given(moment=MOMENTS, minutes=st.integers(-720, 720))
def test_a_zone_is_taken_into_account(moment, minutes):
    moment = moment.replace(microsecond=0, tzinfo=timezone(timedelta(minutes=minutes)))
    for text in moment.isoformat(), moment.strftime("%d/%m/%Y %H:%M:%S %z"):
        assert read_date(text, "day-first") == moment.timestamp()


@pytest.mark.parametrize(
    ("texts", "description", "values"),
    [
        (["1", " n/a", "-", "#DIV/0!", "2."], "number", [1, None, None, None, 2]),
        (["None", "Some", "NA"], "text", ["None", "Some", None]),
        (["TRUE", "false", ""], "boolean", [True, False, None]),
        (["", "NA"], "empty", [None, None]),
        (["1,5", "1.234"], "number, decimal comma, thousands marks", [1.5, 1234]),
        (["12,34,567", "0"], "number, thousands marks", [1234567, 0]),
        (["$5", "7", "-$2"], "number, in $", [5, 7, -2]),
        (["9:30", "1:15 PM"], "time", [34_200, 47_700]),
        (["1/2/24", "13/2/24"], "date, day-first", [seconds(2024, 2, 1), seconds(2024, 2, 13)]),
        (["2024-02", "Mar 2024"], "date", [seconds(2024, 2, 1), seconds(2024, 3, 1)]),
        (["1", "2"] * 50 + ["7+"] * 3, "text", ["1", "2"] * 50 + ["7+"] * 3),
        (["1st", "2nd", "3rd"], "text", ["1st", "2nd", "3rd"]),
        (["1", "2", "3+"] * 9, "text", ["1", "2", "3+"] * 9),
    ],
)
def test_columns_get_their_kind(read, texts, description, values):
    [column] = trained_on({"x": texts})
    assert (column.describe(), read({"x": texts})["x"]) == (description, values)
    assert msgspec.json.decode(msgspec.json.encode(column), type=Column) == column


@pytest.mark.parametrize("word", ["oops", "5%", "1,5", "3 million"])
def test_a_stray_is_refused_by_its_place(read, word):
    texts = [f"{value}.5" for value in range(9)] + [word]
    with pytest.raises(SnugfitError, match=f"'x' holds numbers, but row 9 has '{word}'"):
        read({"x": texts})
    assert read({"x": texts}, missing=word)["x"][-2:] == [8.5, None]
    assert read({"x": texts}, numbers="X")["x"][-2:] == [8.5, None]
    assert read({"x": texts}, categories="x")["x"][-1] == word


def test_many_words_among_numbers_are_never_silent(read):
    numbers = [str(value) for value in range(50)]
    with pytest.raises(SnugfitError, match="--missing unknown"):
        read({"x": numbers + ["unknown"] * 60})
    table = open_table({"x": numbers + [f"PC {value}" for value in range(20)]})
    assert table.columns(["x"])[0].kind == "text"
    assert table.notes[0].doubt
    assert "'PC 0' on row 50" in table.notes[0].text


def test_ambiguous_dates_need_the_option_or_a_neighbour(read):
    texts = ["01/02/2024", "01/03/2024"]
    with pytest.raises(SnugfitError, match=r"01/02/2024.*--dates day-first"):
        read({"x": texts})
    assert read({"x": texts}, dates="day-first")["x"][0] == seconds(2024, 2, 1)
    assert read({"x": texts, "y": ["1/31/2024", ""]})["x"][0] == seconds(2024, 1, 2)


def test_a_numeric_marker_matches_by_value(read):
    source = {"a": ["-200,0", "1,5", "-200"], "b": [-200, 2, -200.5]}
    assert read(source, missing=-200) == {"a": [None, 1.5, None], "b": [None, 2, -200.5]}
    assert read({"a": -200.0, "b": "-200"}, trained_on(source, missing=-200)) == {
        "a": [None],
        "b": [None],
    }


def test_the_training_settles_what_new_rows_leave_open(read):
    trained = trained_on(
        {"n": ["1.250,5"], "m": ["2,5"], "day": ["31/01/2024"], "id": ["A7"], "ok": [True]}
    )
    expected = {"n": [1250], "m": [2.5], "day": [seconds(2024, 2, 1)], "id": ["7"], "ok": [False]}
    same_way = {"N": "1.250", "m": "2,5", "day": "01/02/2024", "id": "7", "ok": "no"}
    other_way = {"n": "1,250", "m": "2.5", "day": "Feb 1, 2024", "id": 7.0, "ok": "FALSE"}
    typed = {"n": 1250, "m": 2.5, "day": datetime(2024, 2, 1), "id": 7, "ok": 0}
    for row in same_way, other_way, typed:
        assert read(row, trained) == expected
    assert read({"day": ["01/02/2024", "01/31/2024"]}, trained[2:3])["day"][0] == seconds(
        2024, 1, 2
    )


@pytest.mark.parametrize(
    ("training", "new", "message"),
    [
        ("$5", "€5", "row 0 has '€5'"),
        ("0.25", "25%", "row 0 has '25%'"),
        ("2024-01-31", "01/02/2024", "--dates day-first"),
        ("2024-01-31", 45000, "holds dates"),
    ],
)
def test_new_rows_that_could_be_misread_are_refused(read, training, new, message):
    with pytest.raises(SnugfitError, match=message):
        read({"x": new}, trained_on({"x": training}))


def test_a_mark_that_the_training_never_met_is_not_taken_for_thousands(read, write):
    assert read(write("x;t\n1,250;a\n"), trained_on({"x": "0.5"})) == {"x": [1.25]}
    assert read({"x": "25.461"}, trained_on({"x": "0,5"})) == {"x": [25.461]}


def test_numbered_categories_match_however_they_are_written(read):
    trained = trained_on({"zip": [2134, 10001]}, categories=["zip"])
    found = read({"zip": ["02134", "10001.0", "other", ""]}, trained)
    assert found["zip"] == [2134, 10001, "other", None]


def test_names_are_found_whatever_their_case():
    assert find_name(" PRICE", ["price", "area"]) == "price"
    assert find_name("a", ["A", "a"]) == "a"
    with pytest.raises(SnugfitError, match="'Ab' and 'aB'"):
        find_name("ab", ["Ab", "aB"])
    with pytest.raises(SnugfitError, match="Did you mean 'price'"):
        find_name("prise", ["price", "area"])


@pytest.mark.parametrize("field", ["decimal", "dates", "separator", "encoding"])
def test_a_wrong_option_is_refused(field):
    with pytest.raises(SnugfitError, match=f"--{field}.*'nonsense'"):
        Reading(**{field: "nonsense"})


def test_numbered_labels_are_text_without_a_warning():
    labels = ["1. Never Married", "2. Married", "3. Widowed", "4. Divorced", "5. Separated"]
    table = open_table(pd.DataFrame({"status": labels * 40}))
    assert table.columns(["status"]) == [Column("status", "text")]
    assert not table.notes


def test_a_power_is_not_taken_for_more_digits(read):
    with pytest.raises(SnugfitError, match="row 0 has '10²'"):
        read({"x": ["10²", "5", "7"]})


def test_bytes_are_text_and_a_vast_integer_is_infinite(read):
    found = read({"x": np.array([b"ab", b"c"]), "z": [10**400, 1]})
    assert found == {"x": ["ab", "c"], "z": [np.inf, 1]}


@pytest.mark.parametrize("column", [{"first": 1.5, "second": 2.5}, {1.5, 2.5}])
def test_the_keys_of_a_dict_or_set_are_no_column(read, column):
    with pytest.raises(SnugfitError, match="Give its values as a list"):
        read({"x": column})
