"""A text file reads alike whether Python or Polars parses it, however late it shows its ways."""

import csv
import io
import random
import subprocess
import sys

import pytest

from snugfit import Reading, SnugfitError
from snugfit.rows.reading import open_table, reading_route
from snugfit.rows.reading.inference.counts import SAMPLE_TEXTS
from snugfit.rows.reading.routes import Sizes
from snugfit.rows.table import Column

CELLS = {
    "whole": lambda draw: str(draw.randrange(999)),
    "point": lambda draw: f"{draw.random() * 99:.2f}",
    "comma": lambda draw: f"{draw.random() * 99:.2f}".replace(".", ","),
    "open point": lambda draw: f"{draw.randrange(1, 99)}.{draw.randrange(1, 1000):03}",
    "open comma": lambda draw: f"{draw.randrange(1, 99)},{draw.randrange(1, 1000):03}",
    "price": lambda draw: f"${draw.randrange(99)}",
    "gap": lambda draw: draw.choice(["", "NA", "-"]),
    "word": lambda draw: draw.choice(["a b", "c", "Total"]),
    "code": lambda draw: draw.choice(["01234", "90210"]),
    "open date": lambda draw: f"0{draw.randrange(1, 9)}/01/2020",
    "date": lambda draw: f"{draw.randrange(13, 28)}/01/2020",
}
OPTIONS = [
    *[{}] * 5,
    *({"decimal": mark} for mark in ".,"),
    *({way: ["u"]} for way in ("numbers", "categories")),
]


def drawn_table(draw, rows):
    """Three columns, whose cells may change their kind well after the rows that Polars is shown."""
    kinds = [*CELLS, *list(CELLS)[:5] * 3]
    columns = [(*draw.choices(kinds, k=2), draw.choice([0, 0.02, 1])) for _ in range(3)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=draw.choice(",;\t"))
    writer.writerow("uvw")
    for row in range(rows):
        writer.writerow(
            CELLS[late if row > 0.6 * rows and draw.random() < share else early](draw)
            for early, late, share in columns
        )
    return text.getvalue()


def test_values_notes_and_refusals_are_the_same(read, write):
    def outcome(path, trained, options):
        try:
            table = open_table(path, Reading(**options))
            columns = trained or table.columns(table.names)
            table.parts(columns)
            return read(path, trained, **options), list(map(Column.describe, columns)), table.notes
        except SnugfitError as error:
            return str(error)

    for seed in range(250):
        draw = random.Random(seed)
        # Now and then a table is so long that only a sample of its texts is looked at.
        rows = 2 * SAMPLE_TEXTS if seed % 10 == 0 else 240
        sizes = {
            "head_bytes": 1_000,
            "tail_lines": 3,
            "block_bytes": draw.choice([4 * rows, 2**23]),
        }
        path, options = write(drawn_table(draw, rows)), draw.choice(OPTIONS)
        trained = [Column("u", "number", decimal=draw.choice(".,"), grouped=True)]
        trained = trained if seed % 4 == 0 else None
        with reading_route("csv"):
            expected = outcome(path, trained, options)
        with reading_route("polars", **sizes):
            assert outcome(path, trained, options) == expected, seed


def test_a_late_cell_of_another_column_settles_the_mark(read, write, route):
    path = write("u\tv\n" + "7\t11234\n" * 900 + "7\t10,054\n" + "7,5\t90210\n")
    assert read(path)["v"][900] == 10.054
    if route == "streamed":
        with pytest.raises(SnugfitError, match=r"line 902 .* has '10,054'. Say which"):
            read(path, [Column("v", "number")])


def test_a_stream_is_read_as_the_same_rows_in_memory(read, write):
    def outcome(path, options):
        try:
            table = open_table(path, Reading(**options))
            kinds = [(c.kind, c.unit, c.coded, c.grouped) for c in table.columns(table.names)]
            return read(path, **options), kinds, sorted(table.notes)
        except SnugfitError as error:
            return str(error)

    for seed in range(120):
        draw = random.Random(seed)
        path, options = write(drawn_table(draw, 600)), draw.choice(OPTIONS)
        with reading_route("csv"):
            expected = outcome(path, options)
        with reading_route("streamed", head_bytes=1_000, tail_lines=3, block_bytes=1_500):
            assert outcome(path, options) == expected, seed


def test_a_stream_takes_late_marks_as_its_other_columns_show(read, write, route):
    path = write("u\tv\n" + "0.5\t11\n" * 900 + "0.5\t10,054\n")
    assert read(path)["v"][900] == 10_054


@pytest.mark.parametrize(("grouped", "value"), [(True, 25_461), (False, 25.461)])
def test_a_late_point_marks_thousands_only_if_it_did_in_training(
    read, write, route, grouped, value
):
    path = write("v,k\n" + "12,a\n" * 900 + "25.461,a\n" * 900)
    trained = [Column("v", "number", decimal=",", grouped=grouped)]
    assert read(path, trained)["v"] == [12] * 900 + [value] * 900


def test_one_marked_cell_among_many_numbers_is_not_missed(read, write):
    cells = [*map(str, range(3 * SAMPLE_TEXTS))]
    cells[4_001] = "10,054"
    assert read(write("u\tv\n" + "".join(f"0,5\t{cell}\n" for cell in cells)))["v"][4_001] == 10.054


def test_a_last_row_stays_if_rows_far_above_share_its_label(read, write, route):
    path = write("part,v\nTotal,1\n" + "a,2\n" * 900 + "Total,3\n")
    assert read(path)["v"] == [1, *[2] * 900, 3]


def test_a_late_letter_is_noted_if_it_is_not_utf8(write, route):
    table = open_table(write(b"town,v\n" + b"Bern,2\n" * 900 + b"Z\xfcrich,3\n"))
    for part in table.parts(table.columns(table.names)):
        list(part())
    assert ["is not UTF-8" in note.text for note in table.notes] == [True]


@pytest.mark.parametrize("after", [0, 900])
@pytest.mark.parametrize("end", ["\n", "\r\n", ",\n"])
def test_an_unnamed_column_may_start_late(read, write, route, end, after):
    path = write(end.join(["u,v,", *["1,2,"] * 900, "1,2,3", *["1,2,"] * after, ""]))
    assert read(path)["column3"] == [None] * 900 + [3] + [None] * after


def test_the_route_depends_on_the_size_alone(write):
    """A file of just the limit never needs Polars, however often it is read. One byte more does."""
    text = "u,vv\n" + "1,2\n" * (Sizes().csv_bytes // 4 - 1)
    script = (
        "import sys; from snugfit.rows.reading import open_table;"
        "[open_table(sys.argv[1]) for _ in range(17)]; print('polars' in sys.modules);"
        "open_table(sys.argv[2]); print('polars' in sys.modules)"
    )
    paths = write(text[:-1], "limit.csv"), write(text, "over.csv")
    done = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True)
    assert done.stdout.split() == ["False", "True"]
