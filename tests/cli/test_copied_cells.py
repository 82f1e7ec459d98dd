"""Copied columns come back as they were, but for what a spreadsheet would run."""

import csv
import io

from hypothesis import example, given
from hypothesis import strategies as st

from snugfit.cli.predict import _cells, _lines
from snugfit.spec.spreadsheets import inert


@given(st.lists(st.text('-+=@\uff1d1.e$a ,"\r\n\t\0', max_size=5), min_size=1, max_size=4))
@example(["-1\0=2"])
@example(["-1.5", "-1+1"])
def test_a_column_is_written_as_its_cells_would_be(texts):
    written = _lines([_cells(texts), ["end"] * len(texts)])
    assert list(csv.reader(io.StringIO(written, newline=""))) == [[inert(v), "end"] for v in texts]
