"""The tables that lie beside the formulas."""

import built_shapes
import engines
import numpy as np
import pytest
from fitted_models import case

import snugfit as sf


def test_a_model_without_shapes_is_two_rows():
    assert len(case("many levels").model.export("excel").splitlines()) == 2


def test_formulas_of_shapes_stay_short():
    formulas = case("large shapes").model.export("excel").splitlines()[1].split("\t")
    assert max(map(len, formulas)) < 600


def test_a_table_that_lost_a_row_gives_no_prediction(tmp_path):
    model, rows = case("shapes")
    rows = {name: values[:2] for name, values in rows.items()}
    book = pytest.importorskip("openpyxl").Workbook()
    engines.fill_sheet(book.active, model, rows)
    for cell in book.active[100]:
        cell.value = None
    assert engines.read_sheet(engines.calculated(book, tmp_path).active, rows)[0] == ["#N/A"] * 2


def test_too_many_columns_are_refused():
    model, _ = built_shapes.large(np.random.default_rng(0), curves=2400, pairs=0, knots=3, levels=2)
    with pytest.raises(sf.SnugfitError, match=r"16,384 columns.*Python or C"):
        model.export("excel")
