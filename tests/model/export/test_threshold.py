"""A chosen event and threshold, in every export."""

import engines
import numpy as np
import pytest

import snugfit as sf


@pytest.fixture(scope="module", params=[{"degree": 1}, {"shapes": "curve"}])
def case(request):
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    y = np.where(x + rng.normal(size=400) > 1.5, "bad", "good")
    model = sf.fit({"x": x}, y, positive="bad", threshold=0.15, **request.param).model
    rows = {"x": x[:40].tolist()}
    assert (model.predict(rows) != model.with_threshold(0.5).predict(rows)).any()
    return model, rows


def test_python(case):
    engines.assert_agrees(case, *engines.run_python(*case))


def test_c(case, tmp_path):
    engines.assert_agrees(case, *engines.run_c(*case, tmp_path))
    engines.assert_agrees(case, *engines.run_c(*case, tmp_path, "float"), digits=5)


def test_sql(case, database):
    engines.assert_agrees(case, *engines.run_sql(*case, database))


def test_excel(case, tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    engines.fill_sheet(book.active, *case)
    sheet = engines.calculated(book, tmp_path).active
    engines.assert_agrees(case, *engines.read_sheet(sheet, case[1]))


def test_latex(case):
    assert r"\text{bad}) > 0.15$" in case[0].export("latex")
