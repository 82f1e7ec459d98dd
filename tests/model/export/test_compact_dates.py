"""The exports read dates without separators, as the model's training table had them."""

import engines
import numpy as np
import pandas as pd
import pytest
from fitted_models import Case

import snugfit as sf


@pytest.fixture(scope="module", params=["%Y%m%d", "%Y%m%d%H%M%S", "%Y%m%d:%H%M"])
def dated(request):
    texts = pd.date_range("2023-12-20", periods=30, freq="1871min").strftime(request.param)
    rows = {"day": [int(text) if len(text) == 8 else text for text in texts]}
    return Case(sf.fit(rows, np.arange(30) + 0.5, degree=1, penalty=None).model, rows)


def test_python(dated):
    engines.assert_agrees(dated, *engines.run_python(*dated))


def test_sql(dated, database):
    engines.assert_agrees(dated, *engines.run_sql(*dated, database))


def test_excel(dated, tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    engines.fill_sheet(book.create_sheet("dated"), *dated)
    sheet = engines.calculated(book, tmp_path)["dated"]
    engines.assert_agrees(dated, *engines.read_sheet(sheet, dated.rows), 7)
