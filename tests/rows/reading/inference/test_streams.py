"""A fit of a streamed file concludes what a fit of the same rows in memory does."""

import numpy as np
import pandas as pd
import pytest

import snugfit as sf
from snugfit.rows.reading import open_table, reading_route
from snugfit.rows.reading.inference.summary import MOST_TEXTS
from snugfit.spec.progress import on_progress

ROWS = 1_200
X = np.random.default_rng(0).uniform(1, 9, ROWS)
# For each kind of column, how it is written in its first 400 rows and in the others.
CHANGES = {
    "units": ("{:.1f} kg", "{:.1f}"),
    "late zeros": ("1{:.0f}0", "0{:.0f}1"),
    "word first": ("unknown", "{:.2f}"),
    "words later": ("{:.2f}", "lot {:.1f}"),
    "late currency": ("{:.2f}", "${:.2f}"),
    "late comma": ("{:.0f}", "{:.1f}"),
    "dates after words": ("soon", "2024-01-0{:.0f}"),
    "truths then words": ("true", "kind {:.0f}"),
    "open mark": ("{:.0f},125", "{:.0f},5"),
    "none then nothing": ("none", ""),
    "postcodes without zeros": ("9021{:.0f}", "1000{:.0f}"),
}


def outcome(source, route):
    with reading_route(
        route, head_bytes=1_000, block_bytes=2_000, slice_cells=1, least_slice_rows=250
    ):
        try:
            fit = sf.fit(source, "y", degree=1, penalty=sf.Ridge(1))
        except sf.SnugfitError as error:
            return str(error)
    return fit.terms, fit.coef.round(8).tolist(), sorted(fit.notes)


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_column_that_changes_late_is_read_as_in_memory(tmp_path, change, form):
    cells = [CHANGES[change][row >= 400].format(x) for row, x in enumerate(X)]
    cells = [cell.replace(".", ",") for cell in cells] if change == "late comma" else cells
    frame = pd.DataFrame({"zip": cells, "k": np.arange(ROWS) % 7, "y": X.round(2)})
    getattr(frame, f"to_{form}")(path := tmp_path / "table", index=False)
    assert outcome(path, "streamed") == outcome(path, "csv")


def test_columns_that_do_not_change_cost_no_pass(write):
    rows = (f"{x:.2f},{'abc'[at % 3]},{at},0{at % 9}21,{x:.1f}\n" for at, x in enumerate(X))
    path, tasks = write("x,town,count,code,y\n" + "".join(rows)), set()
    with on_progress(lambda task, *_: tasks.add(task)):
        terms, *_ = outcome(path, "streamed")
    assert "code=0021" in terms
    assert "Surveying columns" in tasks
    assert "Checking columns" not in tasks


def test_a_rare_mark_survives_among_more_texts_than_are_counted(read, write):
    cells = [*map(str, range(2 * MOST_TEXTS))]
    cells[70_001] = "10,5"
    with reading_route("streamed", block_bytes=100_000):
        path = write("u;v\n" + "".join(f"a;{cell}\n" for cell in cells))
        assert open_table(path).columns(["v"])[0].decimal == ","
