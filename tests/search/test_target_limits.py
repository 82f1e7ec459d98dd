"""The default search keeps to a target's natural limits, and is not led by a few huge values."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import snugfit as sf


def hinge(rows, high=np.inf, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, 3))
    return X, np.clip(rng.normal(0.3 + X.sum(axis=1) / 3, 0.05), 0, high)


@pytest.mark.parametrize("high", [np.inf, 1])
@pytest.mark.parametrize("rows", [40, 400])
def test_predictions_intervals_and_exports_keep_to_the_limits(rows, high, tmp_path):
    (X, y), (new, truth) = hinge(rows, high), hinge(2000, high, seed=1)
    fit = sf.fit(X, y)
    fit.save(tmp_path / "model.json")
    model, far, exported = sf.load(tmp_path / "model.json"), 2 * new, {}
    for values in model.predict(far), model.predict_interval(far), fit.held_out:
        assert 0 <= values.min() <= values.max() <= high
    low, top = model.predict_interval(new, level=0.9).T
    assert np.mean((low <= truth) & (truth <= top)) > 0.8
    assert fit.train_error == pytest.approx(np.mean((fit.predict(X) - y) ** 2))
    assert fit.cv_error == pytest.approx(np.mean((fit.held_out - y) ** 2), rel=1e-3)
    exec(model.export("python"), exported)
    rows = [dict(zip(["x0", "x1", "x2"], row, strict=True)) for row in far[:50]]
    assert_allclose(list(map(exported["predict"], rows)), model.predict(far[:50]), atol=1e-6)


def test_a_line_near_its_floor_stops_there_and_one_far_above_it_does_not():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 300)
    near, far = np.maximum(rng.normal(x + 1, 3), 0), rng.normal(x + 20, 3)
    assert sf.fit(x, near).predict_interval([0.1])[0, 0] == 0
    assert sf.fit(x, far).predict([-100])[0] < 0
    assert sf.fit(x, near, family="gaussian").predict_interval([0.1])[0, 0] < 0


def test_a_calibration_curve_with_blanks_at_zero_can_be_read_backwards():
    dose = np.repeat(np.arange(8.0), 6)
    fit = sf.fit(dose, np.maximum(np.random.default_rng(0).normal(dose - 0.3, 0.2), 0))
    assert fit.inverse([3.7])[0, 0] == pytest.approx(4, abs=0.15)


def test_a_few_huge_costs_do_not_shape_the_model():
    ratios = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(4000, 8))
        mean = np.exp(0.3 * X[:, 0])
        y = mean[:2000] * rng.lognormal(-2, 2, 2000)
        ratios.append(np.mean((sf.fit(X[:2000], y).predict(X[2000:]) - mean[2000:]) ** 2))
    assert max(ratios) < 0.3


def test_shapes_do_not_use_up_a_few_rows():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(30, 5))
        assert sf.fit(X, rng.normal(X[:, 0] + np.abs(X[:, 1]))).dof < 15


def test_a_level_of_zeros_is_named_and_stays_finite():
    rng = np.random.default_rng(0)
    table = {"x": rng.uniform(0, 10, 400), "g": rng.choice(list("abc"), 400)}
    y = rng.poisson(np.exp(1 + np.sin(table["x"]))) * (table["g"] != "c")
    for settings in {}, {"degree": 1}:
        with pytest.warns(sf.FitWarning, match="always 0.*g=c"):
            fit = sf.fit(table, y, family="poisson", **settings)
        assert 0 < fit.predict({"x": [5], "g": ["c"]})[0] < 0.1


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_intervals_under_a_log_link_neither_collapse_nor_explode_beyond_the_range(family):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 500)
    scale = np.exp(np.sin(x))
    y = rng.poisson(5 * scale) if family == "poisson" else rng.gamma(5, scale)
    low, high = sf.fit(x, y, family=family, shapes="curve").predict_interval([11, 12, 13]).T
    assert (high > low + 1).all()
    assert high.max() < 100 * y.max()


def test_monthly_dates_have_no_weekday():
    months = pd.date_range("2000-01-01", periods=200, freq="MS")
    y = 5 * (months.day_of_week == 4) + np.random.default_rng(0).normal(size=200)
    assert "weekday(month)" not in sf.fit({"month": months}, y, shapes={}).effects()


def test_curves_that_were_asked_for_find_no_signal_in_noise():
    rng = np.random.default_rng(0)
    assert sf.fit(rng.normal(size=(20, 50)), rng.normal(size=20), shapes="curve").verdict != "good"


def test_a_robust_fit_is_useful_by_its_ordinary_rows():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 300)
    y = rng.normal(2 * x, 0.5) + 1e4 * (rng.random(300) < 0.05)
    assert "Usefulness: high" in str(sf.fit(x, y, family="huber"))
