"""Workbooks as spreadsheet programs and libraries save them."""

import shutil
import subprocess
import zipfile
from datetime import UTC, datetime, time, timedelta

import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from snugfit import SnugfitError
from snugfit.rows.reading import open_table
from snugfit.rows.table import Column


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def saved(book, folder):
    book.save(path := folder / "book.xlsx")
    return path


def converted(path, form):
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not installed")
    profile = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
    command = [
        "soffice",
        profile,
        "--headless",
        "--convert-to",
        form,
        "--outdir",
        path.parent,
        path,
    ]
    subprocess.run(command, check=True, capture_output=True)
    return path.with_suffix(f".{form}")


@pytest.mark.parametrize("form", ["xlsx", "1904", "ods"])
def test_merged_cells_times_and_durations(read, tmp_path, form):
    book = workbook(
        [
            [],
            [None, "Shifts"],
            [None, "team", "start", "worked", "day"],
            [None, "red", time(6, 30), timedelta(hours=3), datetime(2024, 2, 1)],
            [None, None, time(0, 0), timedelta(hours=30, seconds=1.5), datetime(2024, 2, 2)],
            [None, "blue", time(23, 59), timedelta(hours=-2), datetime(2024, 2, 3)],
            [None, None, time(12), timedelta(0), datetime(2024, 2, 4)],
        ]
    )
    book.active.merge_cells("B2:E2")
    book.active.merge_cells("B4:B5")
    if form == "1904":
        book.epoch = CALENDAR_MAC_1904
    path = saved(book, tmp_path)
    assert read(converted(path, form) if form == "ods" else path) == {
        "team": ["red", "red", "blue", None],
        "start": [23_400, 0, 86_340, 43_200],
        "worked": [10_800, 108_001.5, -7_200, 0],
        "day": [datetime(2024, 2, day, tzinfo=UTC).timestamp() for day in (1, 2, 3, 4)],
    }


def test_short_durations_are_seconds_too_and_may_stand_for_times(read, tmp_path):
    path = saved(workbook([["wait"], [timedelta(hours=1)], [timedelta(hours=2)]]), tmp_path)
    assert open_table(path).columns(["wait"])[0].describe() == "number, in seconds"
    assert read(path) == read(path, [Column("wait", "time")]) == {"wait": [3_600, 7_200]}


def test_a_hidden_sheet_is_read_only_by_name(read, tmp_path):
    book = workbook([["a", "b"], *[[1, 2]] * 20])
    book.create_sheet("now").append(["c"])
    book["now"].append([3])
    book["Sheet"].sheet_state, book.active = "hidden", 1
    path = saved(book, tmp_path)
    assert (read(path), list(read(path, sheet="Sheet"))) == ({"c": [3]}, ["a", "b"])


@pytest.mark.parametrize("error", ["#SPILL!", "#CALC!", "#DIV/0!"])
def test_an_error_cell_is_a_gap_in_a_sheet_and_in_its_text(read, write, tmp_path, error):
    book = workbook([["a", "b"], [1, 2], [error, 3], [4, 5]])
    book.active["A3"].data_type = "e"
    expected = {"a": [1, None, 4], "b": [2, 3, 5]}
    assert read(saved(book, tmp_path)) == read(write(f"a,b\n1,2\n{error},3\n4,5\n")) == expected


def with_saved_values(path, values):
    """A copy whose formulas have these values stored, in turn."""
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(path.with_stem("new"), "w") as new:
        for name in old.namelist():
            xml = old.read(name).replace(b"<v></v>", b"<v />").replace(b"<v/>", b"<v />")
            for value in values:
                xml = xml.replace(b"<v />", b"<v>%d</v>" % value, 1)
            new.writestr(name, xml)
    return path.with_stem("new")


def test_a_formula_with_no_saved_value_is_refused_where_it_is_read(read, tmp_path):
    rows = [[None, "a", "b"], [None, 1, 2], [None, 2, "=2*B3"], [None, 0, "=2*B4"]]
    path = saved(workbook([*rows, [None, "Total", "=SUM(C2:C4)"]]), tmp_path)
    for unsaved in (lambda: path), (lambda: with_saved_values(path, [0, 0, 0])):
        with pytest.raises(SnugfitError, match="'b' has a formula with no saved value in row 3 "):
            read(unsaved())
    assert read(path, [Column("a", "number")]) == {"a": [1, 2, 0]}
    assert read(with_saved_values(path, [4, 0]))["b"] == [2, 4, 0]


def test_a_row_of_unsaved_formulas_is_not_taken_for_an_empty_one(tmp_path):
    header, values, formulas = ["a", "b"], [1, 2], ["=1+1", "=2+2"]
    for rows in [formulas], [values, formulas, values], [values, formulas, formulas]:
        with pytest.raises(SnugfitError, match=r"Row [23] .* only formulas with no saved value"):
            open_table(saved(workbook([header, *rows]), tmp_path))
    (note,) = open_table(saved(workbook([header, values, values, formulas]), tmp_path)).notes
    assert note.text.startswith("Row 4 ")
