"""Files of every route and layout, and the errors that name what is wrong with one."""

import csv
import gzip
import io
import pickle
import subprocess
import sys
from datetime import UTC, datetime, time

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from snugfit import SnugfitError
from snugfit.rows.reading import open_table, reading_route
from snugfit.rows.table import Column

COUNT = 300
CITIES = ["Tromsø", "New York", "Zürich"]
TABLE = {
    "x": [at / 4 for at in range(COUNT)],
    "city": [CITIES[at % 3] for at in range(COUNT)],
    "y": [None if at == 150 else 7.0 * at for at in range(COUNT)],
}
HEADER = "x,city,y\n"
BODY = "".join(
    f"{x},{c},{'' if y is None else y}\n" for x, c, y in zip(*TABLE.values(), strict=True)
)
TEXT = HEADER + BODY
FULL = TEXT.replace(",\n", ",1\n")

SAVED = {
    "plain": TEXT,
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "unended": TEXT.rstrip(),
    "tabs": TEXT.replace(",", "\t"),
    "bars": TEXT.replace(",", " | "),
    "european": TEXT.replace(",", ";").replace(".", ","),
    "declared": "sep=;\n" + TEXT.replace(",", ";"),
    "spaces": TEXT.replace(",\n", ",?\n").replace(",", "   ").replace("New York", '"New York"'),
    "spaced quotes": TEXT.replace("New York", ' "New York"'),
    "late marker": TEXT.replace(",\n", ",n.a.\n"),
    "trailing": TEXT.replace("\n", ",\n"),
    "trailing below": HEADER + BODY.replace("\n", ",\n"),
    "title": "Sales, by city\n\nExported,2024-01-31,\n\n" + TEXT,
    "padded title": "Sales,,\n,,\n" + TEXT,
    "comments": "# a, b, c\n" + TEXT.replace("\n50.0", "\n# more\n50.0"),
    "commented header": "# " + TEXT,
    "groups": "In,In,Out\n" + TEXT,
    "units": HEADER + "m,,kg\n" + BODY,
    "empty rows": TEXT.replace("\n5.0", "\n\n5.0").replace("\n55.0", "\n,,\n55.0") + " \n,,\n",
    "footer": TEXT + "Total,,99\n\nSource: a survey\n",
    "padded total": TEXT + ",Total,99\n" + ",,\n" * 40,
    "bom": TEXT.encode("utf-8-sig"),
    "cp1252": TEXT.encode("cp1252"),
    "utf-16": TEXT.replace(",", "\t").encode("utf-16"),
    "utf-32": TEXT.encode("utf-32"),
    "gzip": gzip.compress(TEXT.encode()),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_is_the_same_however_it_is_saved(read, write, route, way):
    assert read(write(SAVED[way])) == TABLE


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(
    rows=st.lists(
        st.tuples(st.floats(allow_nan=False), st.text('ab"\n,;| é枷#', max_size=6)), min_size=1
    ),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_comes_back(read, write, route, rows, separator, quoting):
    rows = [(0.5, "word"), *((number, f"<{text}>") for number, text in rows)] * 60
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, quoting=quoting).writerows([("x", "t"), *rows])
    found = read(write(stream.getvalue()))
    assert list(zip(found["x"], found["t"], strict=True)) == rows


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,2\n3,4\n", {"column1": [1, 3], "column2": [2, 4]}),
        ("x\n1,5\n2\n", {"x": [1.5, 2]}),
        ('x\n1\n""\n2\n', {"x": [1, None, 2]}),
        ("name\nAnn Lee\nBo\n", {"name": ["Ann Lee", "Bo"]}),
        ("a,b\nred,big\n", {"a": ["red"], "b": ["big"]}),
        (",y\n0,5\n1,6\n", {"column1": [0, 1], "y": [5, 6]}),
        ("0,1,2\n0.5,1.5,2.5\n", {"0": [0.5], "1": [1.5], "2": [2.5]}),
        ("land,2020,2021\nPeru,1,2\n", {"land": ["Peru"], "2020": [1], "2021": [2]}),
        ("# x y\n1 2\n3 4\n", {"x": [1, 3], "y": [2, 4]}),
        ("Site:,Oslo\nx,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("By,Ann\n\nx,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("t,x,y\na,,\nb,1,2\n", {"t": ["a", "b"], "x": [None, 1], "y": [None, 2]}),
        ("s,t,y\na,a,\nb,c,NA\nd,e,1\n", {"s": [*"abd"], "t": [*"ace"], "y": [None, None, 1]}),
        ("On,2024-01-31\nx,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("name\n" + "Ann Lee\n" * 9, {"name": ["Ann Lee"] * 9}),
        ("at\n" + "1970-01-01 00:01\n" * 9, {"at": [60] * 9}),
        ("t,y\nTotal,1\nTotal,2\n", {"t": ["Total", "Total"], "y": [1, 2]}),
        ("1,5;2,5\n3,5;4,5\n", {"column1": [1.5, 3.5], "column2": [2.5, 4.5]}),
        ("t,y\n枷锅毕肋,1\n", {"t": ["枷锅毕肋"], "y": [1]}),
        ('t,y\n5" nail,1\n6" nail,2\n', {"t": ['5" nail', '6" nail'], "y": [1, 2]}),
    ],
)
def test_small_layouts(read, write, route, text, expected):
    assert read(write(text)) == expected


def test_skipped_lines_and_absent_names_are_noted(read, write, route):
    table = open_table(write("Title\n" + BODY + "Total,,99\n"))
    assert len(list(table.written_rows(table.names))) == COUNT
    title, names, total = (note.text for note in table.notes)
    assert ("line 1 " in title, "--names" in names, f"line {COUNT + 2} " in total) == (True,) * 3
    assert read(write(BODY), names=list(TABLE)) == TABLE
    assert read(write(FULL + ",Total,99\n"))["x"] == TABLE["x"]


@pytest.mark.parametrize("text", [TEXT, FULL], ids=["gaps", "full"])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("60.0,Oslo", "line 243 of .*table.csv has 2 cells, where 3"),
        ("60.0,Oslo,1,2", "line 243 of .* has 4 cells"),
        ("sixty,Oslo,1", "'x' holds numbers, but line 243 of .* has 'sixty'.*--missing sixty"),
        ('60.0,"Oslo,1', "quote on line 243 "),
    ],
)
def test_a_late_fault_is_named_by_its_line(read, write, route, text, line, message):
    lines = ["Title", *text.splitlines()]
    lines[242] = line
    with pytest.raises(SnugfitError, match=message):
        read(write("\n".join(lines)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (",,\n\n", "is empty"),
        (HEADER, "no rows"),
        (np.random.default_rng(0).bytes(3_000), "binary"),
        (bytes(100), "binary"),
        (TEXT + "75.0,Tro", "line 302 .*truncated"),
        (gzip.compress(TEXT.encode())[:-40], "truncated gzip"),
        ("x,y,x\n1,2,3\n", "Columns 1 and 3 in line 1 .* named 'x'"),
        ("x,y\n1,2,3\n4,5,6\n", "line 2 .* has 3 cells, where 2"),
        ("t,y\na,oops\nb,1\nc,2\nd,3\n", "line 2 .* has 'oops'"),
        ('[{"x": 1}]', "holds JSON"),
        (b"PAR1 and no more", "is not Parquet"),
        (b"PK\x03\x04 and no more", "is not an Excel workbook"),
    ],
    ids=lambda value: repr(value[:16]),
)
def test_bad_files_are_refused(read, write, route, content, message):
    with pytest.raises(SnugfitError, match=message):
        read(write(content))


def test_a_missing_file_or_match_is_named(write, tmp_path):
    write(TEXT)
    with pytest.raises(SnugfitError, match=r"no file .*tabel.csv. Did you mean .*table.csv"):
        open_table(tmp_path / "tabel.csv")
    with pytest.raises(SnugfitError, match=r"No file matches .*\*.parquet"):
        open_table(f"{tmp_path}/*.parquet")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["ÄÖÜ", "×", "É ™", "€", "“x”", "µg/m³", "é"])
def test_a_few_odd_letters_do_not_sway_the_encoding(read, write, encoding, word):
    assert read(write(f"y,t\n1,{word}\n".encode(encoding))) == {"y": [1], "t": [word]}


def test_a_wrong_encoding_is_refused(read, write, route):
    with pytest.raises(SnugfitError, match=r"another encoding than utf-8.*--encoding"):
        read(write(TEXT.encode("cp1252")), encoding="utf-8")


def test_a_cell_may_be_longer_than_the_csv_module_allows(read, write, route):
    limit, cell = csv.field_size_limit(), "a, b; " * 30_000 + "c"
    assert read(write(f'y,t\n1,a\n2,"{cell}"\n3,b\n'))["t"] == ["a", cell, "b"]
    assert csv.field_size_limit() == limit


def test_other_encodings_are_named_or_met_late(read, write, route):
    assert read(write("t\nЖизнь\n".encode("cp1251")), encoding="cp1251") == {"t": ["Жизнь"]}
    late = ("t,y\n" + "plain,1\n" * 900 + "Zürich,2\n" + "plain,1\n" * 900).encode("cp1252")
    assert read(write(late))["t"][900] == "Zürich"


def test_a_column_that_starts_empty_or_ambiguous_is_judged_later(read, write, route):
    path = write("day,t,y\n" + "01/01/2024,,1\n01/02/2024,,1\n" * 300 + "13/02/2024,a,1\n" * 9)
    found = read(path)
    assert found["day"][1] == datetime(2024, 2, 1, tzinfo=UTC).timestamp()
    assert found["t"][-1] == "a"


def test_trained_text_stays_as_it_is_written(read, write, route):
    path = write("id,y\n" + "007,1.50\n" * 900)
    assert read(path, [Column("id", "text")]) == {"id": ["007"] * 900}
    assert list(open_table(path).written_rows(["y", "id"])) == [("1.50", "007")] * 900


def test_files_join_in_order_whatever_their_form(read, write, route, tmp_path):
    frame = pd.DataFrame(TABLE)
    frame[:100].to_csv(tmp_path / "part1", index=False)
    frame[100:200][["y", "x", "city"]].sample(frac=1).sort_index().to_parquet(tmp_path / "part2")
    frame[200:][["city", "y", "x"]].to_csv(tmp_path / "part10", index=False, sep="\t")
    write("", "_SUCCESS")
    assert read(f"{tmp_path}/part*") == read(tmp_path) == TABLE
    table = open_table(tmp_path)
    assert table.streamed == (route == "streamed")
    assert table.place(150) == f"row 50 of {tmp_path / 'part2'}"
    assert table.place(250) == f"line 52 of {tmp_path / 'part10'}"
    parts = pickle.loads(pickle.dumps(table.parts(table.columns(table.names))))
    assert sum(chunk.count for part in parts for chunk in part()) == COUNT
    write("x,town,y\n1,a,2\n", "part11")
    with pytest.raises(SnugfitError, match="part11 lacks 'city' and adds 'town'"):
        open_table(tmp_path)


@pytest.mark.parametrize("route", ["streamed"], indirect=True)
@pytest.mark.parametrize("save", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet])
def test_a_file_that_changes_between_passes_is_refused(tmp_path, route, save):
    save(pd.DataFrame(TABLE), tmp_path / "data")
    table = open_table(tmp_path / "data")
    part = table.parts(table.columns(["x"]))[0]
    assert list(part())
    save(pd.DataFrame(TABLE)[:200], tmp_path / "data")
    with pytest.raises(SnugfitError, match="data changed while"):
        list(part())


def test_a_damaged_parquet_page_is_refused(read, write, route):
    data = bytearray(pd.DataFrame(TABLE).to_parquet())
    data[4:200] = bytes(196)
    with pytest.raises(SnugfitError, match=r"part\.parquet is damaged"):
        read(write(bytes(data), "part.parquet"))


def test_a_workbook_keeps_its_digits_dates_and_row_numbers(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["A cover"])
    book.active.append(["of two lines"])
    sheet = book.create_sheet("Data")
    for row in [
        [],
        ["A title"],
        ["x", "day", "clock", "ok", "cost", "id", 2020, "many"],
        [1 / 3, datetime(2024, 2, 1), time(0, 2), True, "1,5", "B7", 25.461, "2.021"],
        [],
        [1.5e-12, None, None, False, 2.25, "A7", "n/a"],
    ]:
        sheet.append(row)
    book.create_sheet("Other").append(["z"])
    book["Other"].append([5])
    book.save(path := tmp_path / "book.xlsx")
    assert read(path) == {
        "x": [1 / 3, 1.5e-12],
        "day": [datetime(2024, 2, 1, tzinfo=UTC).timestamp(), None],
        "clock": [120, None],
        "ok": [True, False],
        "cost": [1.5, 2.25],
        "id": ["B7", "A7"],
        "2020": [25.461, None],
        "many": [2021, None],
    }
    assert open_table(path).place(1) == f"row 6 of sheet 'Data' of {path}"
    assert read(path, sheet="other") == read(path, sheet=3) == {"z": [5]}
    with pytest.raises(SnugfitError, match=r"no sheet 'Date'\. Did you mean 'Data'"):
        read(path, sheet="Date")


def test_standard_input_is_read_without_a_frame_library():
    script = (
        "import sys; from snugfit.rows.reading import open_table; table = open_table('-');"
        "table.columns(table.names);"
        "print(table.place(2), {'polars', 'pandas'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], input=SAVED["gzip"], capture_output=True)
    assert done.stdout.strip() == b"line 4 of standard input set()"


def numbers_in(table):
    columns = [Column(table.names[0], "number")]
    chunks = [chunk for part in table.parts(columns) for chunk in part()]
    return np.concatenate([chunk.values[table.names[0]] for chunk in chunks])


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("rest", ["", ",a"])
@pytest.mark.parametrize(
    "gaps", [[0], [0, 1, 700], [1498], range(1, 1499, 2), range(400, 1400), range(300, 1499, 149)]
)
def test_new_rows_keep_the_empty_ones_among_them(write, route, end, rest, gaps):
    expected = np.arange(1500.0) + 10_000
    expected[list(gaps)] = np.nan
    empty = rest[:1]
    lines = [empty if np.isnan(x) else f"{x:.0f}{rest}" for x in expected]
    if rest:
        lines.insert(900, "")
    path = write(end.join([f"x{rest}", *lines, *[empty] * 7000, "", ""]))
    table = open_table(path, empty_rows=True)
    np.testing.assert_array_equal(numbers_in(table), expected)
    assert [not x for (x,) in table.written_rows(["x"])] == np.isnan(expected).tolist()
    assert table.place(1499).startswith(f"line {len(lines) + 1} ")
    np.testing.assert_array_equal(numbers_in(open_table(path)), expected[~np.isnan(expected)])


def test_an_empty_row_is_kept_wherever_a_block_ends(write, route):
    for gap in range(12):
        expected = np.where(np.arange(30) == gap, np.nan, np.arange(30) + 100)
        path = write("x\n" + "".join(f"{x:.0f}\n" for x in expected).replace("nan", ""))
        with reading_route(route, block_bytes=20, tail_lines=5):
            np.testing.assert_array_equal(numbers_in(open_table(path, empty_rows=True)), expected)


def test_a_sheet_keeps_its_empty_rows_but_not_those_above_a_remark(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Title"], [], ["x", "z"], [1, 2], [], [3, 4], [], ["Source: ours"]]:
        book.active.append(row)
    book.save(path := tmp_path / "book.xlsx")
    np.testing.assert_array_equal(numbers_in(open_table(path, empty_rows=True)), [1, np.nan, 3])
    np.testing.assert_array_equal(numbers_in(open_table(path)), [1, 3])


@pytest.mark.parametrize(
    ("other", "late", "options", "value"),
    [("7", "25.461", {"decimal": ","}, 25461), ("0,5", "25,461", {}, 25.461)],
)
def test_whole_numbers_may_go_on_with_marks(read, write, route, other, late, options, value):
    path = write("v;other\n" + f"12;{other}\n" * 900 + f"{late};{other}\n" * 900)
    assert read(path, **options)["v"] == [12] * 900 + [value] * 900


def test_a_line_that_the_head_cuts_short_does_not_sway_the_separator(read, write, route):
    for spare in range(8):
        path = write(f"v{'v' * spare};w\n" + "12,5;ab\n" * 900)
        assert read(path)["w"] == ["ab"] * 900


def test_a_middling_file_is_judged_whole_if_its_head_leaves_the_mark_open(read, write):
    path = write("v\tw\n" + "25.461\t7\n" * 40_000 + "25.461\t7,5\n")
    assert set(read(path)["v"]) == {25461}
