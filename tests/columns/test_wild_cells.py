"""A cell far from the rest of its column is named, and the default search withstands it."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import snugfit as sf


def plane(seed, rows, classes=False):
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(rows, 3))
    y = 2 * Z[:, 0] - Z[:, 1] + rng.logistic(size=rows)
    return 100 + 20 * Z, y > 0 if classes else y


def wild_notes(fit):
    return [doubt for doubt in fit.doubts if "The others lie from" in doubt]


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_default_search_is_not_flattened(seed, classes):
    X, y = plane(seed, 3400, classes)
    typed = X[:400].copy()
    typed[17, 0] *= 1000
    clean, dirty = (
        sf.fit(each, y[:400]).score(X[400:], y[400:]).error for each in (X[:400], typed)
    )
    assert dirty < 1.1 * clean


@pytest.mark.parametrize("rows", [30, 20_000, 20_001, 60_000])
@pytest.mark.parametrize("options", [{"penalty": None}, {"penalty": "lasso"}])
def test_every_fit_names_the_cell_at_any_size(rows, options):
    X, y = plane(0, rows)
    assert not wild_notes(sf.fit(X, y, degree=1, **options))
    X[23, 1] = -54_321
    fit = sf.fit(X, y, degree=1, **options)
    assert wild_notes(fit)[0].startswith("x1 has 1 wild value: -54321 in row 23.")
    assert "Use it" not in fit.verdict.advice


def test_a_wild_date_is_named_as_a_date_and_can_be_drawn(tmp_path):
    days = ["9999-12-31", *pd.date_range("2021-03-01", periods=59).astype(str)]
    with pytest.warns(sf.FitWarning, match="9999-12-31 in row 0. .* from 2021-03-01 to 2021-04-28"):
        fit = sf.fit({"due": days}, plane(0, 60)[1], degree=1)
    fit.plot().savefig(tmp_path / "fit.png")
    assert (tmp_path / "fit.png").stat().st_size


def test_long_tails_doses_and_rare_indicators_are_seldom_wild():
    alarms = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        doses = 10.0 ** rng.integers(-3, 4, 200)
        X = np.c_[rng.lognormal(0, 1.5, 200), rng.standard_t(3, 200), doses, np.arange(200) == 5]
        alarms += len(wild_notes(sf.fit(X, rng.normal(size=200), degree=1)))
    assert alarms <= 1


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("rows", [100, 2**19 // 3 + 1])
def test_a_line_on_an_array_warns_outside_its_range(form, rows, tmp_path):
    X, y = plane(0, rows)
    fit = sf.fit(form(X), y, degree=1, penalty=None)
    fit.save(tmp_path / "model.json")
    for model in fit, sf.load(tmp_path / "model.json"):
        with pytest.warns(sf.FitWarning, match="2 values lie outside.*'x0' and 1 in 'x2'"):
            model.predict(form([[0.0, 100, 100], [100, 100, 900]]))


def test_a_large_array_that_was_changed_after_the_fit_still_predicts():
    X, y = plane(0, 2**19 // 3 + 1)
    fit = sf.fit(X, y, degree=1, penalty=None)
    X *= 2
    np.testing.assert_allclose(fit.predict(X[:3]), X[:3] @ fit.coef + fit.intercept)
