"""With many levels, a line's memory follows the table, and sparse indicators give the same fit."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import snugfit as sf
from snugfit.search import many_levels


def shops(rows, levels, columns=1):
    rng = np.random.default_rng(0)
    codes = rng.integers(levels, size=(columns, rows))
    table = pd.DataFrame({f"c{at}": [f"s{v}" for v in own] for at, own in enumerate(codes)})
    table["x"] = 50 + rng.normal(size=rows)
    table["y"] = table.x - 50 + rng.normal(size=levels)[codes[0]] + rng.normal(size=rows)
    table.loc[::40, ["c0", "x"]] = None
    return table


@pytest.fixture
def sparse_early(monkeypatch):
    def switch():
        for limit in "MAX_DENSE_WORK", "MAX_DENSE_FOR_RIDGE", "MAX_CURVED_INPUTS":
            monkeypatch.setattr(many_levels, limit, 0)
        monkeypatch.setattr("snugfit.solvers.routes.MAX_DENSE_WORK", 0)

    return switch


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("penalty", [sf.Ridge(30), sf.Lasso(20)])
def test_sparse_indicators_give_the_dense_fit(penalty, classes, sparse_early):
    table = shops(2_000, 90, 2)
    table = table.assign(y=table.y > 0) if classes else table
    dense = sf.fit(table, "y", degree=1, penalty=penalty)
    verdict, error = dense.verdict, dense.cv_error
    sparse_early()
    sparse = sf.fit(table, "y", degree=1, penalty=penalty)
    assert sparse._study.data.rows.block.X.nnz < 4 * len(table)
    assert sparse.terms == dense.terms
    np.testing.assert_allclose(sparse.coef, dense.coef, atol=2e-4)
    assert (sparse.verdict, sparse.doubts) == (verdict, dense.doubts)
    assert sparse.cv_error == pytest.approx(error, rel=0.04)


@pytest.mark.parametrize("options", [{"degree": 1}, {"penalty": "lasso"}])
def test_every_result_works_on_sparse_indicators(options, sparse_early, tmp_path):
    sparse_early()
    table = shops(1_500, 150)
    table.loc[7, "x"] = 5e4
    for cv in "auto", sf.Holdout(table[1_200:], "y"):
        fit = sf.fit(table[:1_200], "y", cv=cv, **options)
        assert any("50000 in row 7" in doubt for doubt in fit.doubts)
        assert "c0" in str(fit)
        assert set(fit.effects()) <= {"c0", "x"}
        assert fit.predict_interval(table[:3]).shape == (3, 2)
        assert len(fit.summary()["term"]) == len(fit.terms) + 1
    fit.report(tmp_path / "report.html")
    assert "c0" in (tmp_path / "report.html").read_text()


def test_more_rows_cost_a_line_and_its_printing_far_less_than_their_indicators():
    def peak(table):
        tracemalloc.start()
        try:
            str(sf.fit(table, "y", degree=1))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(shops(160_000, 400)) - peak(shops(60_000, 400)) < 100_000 * 400 * 8 / 3


@pytest.mark.parametrize("levels", [180, 230])
def test_a_lasso_of_two_classes_chooses_alike_on_either_side_of_its_limit(levels, monkeypatch):
    table = shops(2_500, levels).assign(y=lambda table: table.y > 0)
    usual = sf.fit(table, "y", degree=1, penalty="lasso", cv=5)
    monkeypatch.setattr(many_levels, "MAX_DENSE_FOR_HESSIANS", 0 if levels < 200 else 10_000)
    other = sf.fit(table, "y", degree=1, penalty="lasso", cv=5)
    assert other.cv_error == pytest.approx(usual.cv_error, rel=1e-3)
    np.testing.assert_allclose(other.predict_proba(table), usual.predict_proba(table), atol=1e-4)
