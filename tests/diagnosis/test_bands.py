"""Confidence bands, inverse prediction, R² and the worst residual."""

import json
import pickle
import shlex

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from sklearn.metrics import r2_score

import snugfit as sf
from snugfit import cli

LINE = {"degree": 1, "penalty": None}


def readings(count=25, seed=0, truth=lambda x: 1 + 2 * x, noise=0.2):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 1, count)
    return x, truth(x) + rng.normal(0, noise, count)


def textbook(x, y, degree, at):
    """The prediction, its variance, the noise's, and the t multiplier at 90%."""
    design, new = np.vander(x, degree + 1), np.vander(np.atleast_1d(at), degree + 1)
    coef, (squares,), *_ = np.linalg.lstsq(design, y)
    spare = len(x) - degree - 1
    leverage = np.sum(new @ np.linalg.inv(design.T @ design) * new, axis=1)
    return new @ coef, squares / spare * leverage, squares / spare, stats.t.ppf(0.95, spare)


@pytest.mark.parametrize("degree", [1, 3])
def test_an_unpenalised_band_is_the_textbook_one(degree):
    (x, y), at = readings(), np.linspace(0.1, 0.9, 7)
    mean, variance, _, t = textbook(x, y, degree, at)
    band = sf.fit(x, y, degree=degree, penalty=None).confidence_band(at)
    np.testing.assert_allclose(band, mean[:, None] + t * np.sqrt(variance)[:, None] * [-1, 1])


def test_a_poisson_band_is_walds_on_the_log_scale_times_the_exposure():
    rng = np.random.default_rng(0)
    x, years = rng.uniform(0, 1, 200), rng.uniform(1, 3, 200)
    y = rng.poisson(years * np.exp(x))
    fit = sf.fit(x, y, family="poisson", exposure=years, **LINE)
    design, mean = np.vander(x, 2), fit.predict(x, years)
    errors = np.sqrt(np.sum(design @ np.linalg.inv(design.T * mean @ design) * design, axis=1))
    expected = mean[:, None] * np.exp(stats.norm.ppf([0.05, 0.95]) * errors[:, None])
    np.testing.assert_allclose(fit.confidence_band(x, exposure=years), expected, rtol=1e-5)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize("sigma", [None, 0, 0.05])
def test_the_inverse_is_where_the_prediction_limits_cross_the_reading(sign, degree, sigma):
    x, y = readings(noise=0.1)
    y, wanted = sign * y, sign * 2.0

    def miss(at, side):
        mean, variance, noise, t = textbook(x, y, degree, at)
        own = noise if sigma is None else sigma**2
        return (mean + side * t * np.sqrt(variance + own))[0] - wanted

    expected = [optimize.brentq(miss, 0, 1, (side,), xtol=1e-13) for side in (0, sign, -sign)]
    found = sf.fit(x, y, degree=degree, penalty=None).inverse(wanted, sigma=sigma)
    np.testing.assert_allclose(found, [expected], rtol=1e-9)


def saturating(x):
    return 3 + 3 * np.tanh(3 * (x - 0.4)) + x


def noisy(rng, mean):
    return mean + rng.normal(0, 0.2, len(mean))


@pytest.mark.parametrize(
    ("settings", "truth", "draw"),
    [
        ({"degree": 2}, lambda x: 2 * x + x**2, noisy),
        ({}, saturating, noisy),
        ({"shapes": "curve"}, saturating, noisy),
        ({"shapes": "curve", "family": "poisson"}, lambda x: 40 * saturating(x), "poisson"),
        ({"degree": 1, "family": "gamma"}, np.exp, lambda rng, mean: rng.gamma(400, mean / 400)),
    ],
    ids=["ridge", "found", "shapes", "poisson", "gamma"],
)
def test_bands_and_inverse_intervals_cover_as_often_as_they_say(settings, truth, draw):
    rng, bands, intervals = np.random.default_rng(1), [], []
    draw = np.random.Generator.poisson if draw == "poisson" else draw
    for _ in range(300 if "degree" in settings else 80):
        x, new = rng.uniform(0, 1, 100), rng.uniform(0.25, 0.65, 20)
        fit, along = sf.fit(x, draw(rng, truth(x)), **settings), np.linspace(x.min(), x.max(), 40)
        low, high = fit.confidence_band(along).T
        bands.append((low < truth(along)) & (truth(along) < high))
        _, low, high = fit.inverse(draw(rng, truth(new))).T
        intervals.append((low < new) & (new < high))
    assert 0.87 < np.mean(bands) < 0.93
    assert 0.87 < np.mean(intervals) < 0.93


def coverage(x, truth, noise, places, **settings):
    """The shares of true means in the band, and of true places in the inverse's interval."""
    rng, inside = np.random.default_rng(2), []
    middle = np.resize(places[len(places) // 3 : -len(places) // 3], len(places))
    for _ in range(80):
        fit = sf.fit(x, rng.normal(truth(x), noise), **settings)
        low, high = fit.confidence_band(places).T
        _, first, last = fit.inverse(rng.normal(truth(middle), noise)).T
        inside.append(
            [(low < truth(places)) & (truth(places) < high), (first < middle) & (middle < last)]
        )
    return np.mean(inside, axis=(0, 2))


@pytest.mark.parametrize("settings", [{}, {"shapes": "curve"}])
def test_a_curve_through_a_few_standards_allows_for_its_bends_between_them(settings):
    standards, between = np.repeat([0, 0.1, 0.3, 1, 3, 10, 30, 100], 3), np.geomspace(0.3, 30, 25)
    shares = coverage(standards, lambda c: 2 * c / (c + 5), 0.02, between, **settings)
    np.testing.assert_allclose(shares, 0.9, atol=0.05)


@pytest.mark.parametrize("monotone", [None, {0: "rising"}])
def test_a_line_that_the_search_took_for_a_slight_bend_allows_for_that(monotone):
    x, places = np.linspace(0, 1, 60), np.linspace(0, 1, 15)
    shares = coverage(x, lambda x: 2 * x + 0.8 * x**2, 0.3, places, monotone=monotone)
    np.testing.assert_allclose(shares, 0.9, atol=0.05)


def test_a_band_for_two_classes_allows_for_a_sharp_bend_at_one_end():
    def chance(x):
        return special.expit(1.5 + x - 5 * np.exp(-9 * x))

    rng, x, inside = np.random.default_rng(3), np.linspace(0, 1, 300), []
    for _ in range(60):
        fit = sf.fit(x, rng.random(300) < chance(x))
        (low, high), predicted = fit.confidence_band(x).T, fit.predict_proba(x)[:, 1]
        assert ((low < predicted) & (predicted < high)).all()
        inside.append((low < chance(x)) & (chance(x) < high))
    assert 0.87 < np.mean(inside) < 0.93


def test_a_cubic_that_the_search_took_for_an_s_curve_has_an_inverse():
    rng, cubics = np.random.default_rng(0), 0
    for _ in range(20):
        x = rng.uniform(size=1500)
        fit = sf.fit(x, rng.logistic(2.25 * np.tanh(6 * (x - 0.5))) > 0)
        assert fit.inverse(0.5)[0, 0] == pytest.approx(0.5, abs=0.04)
        cubics += fit.degree == 3
    assert cubics > 5


def test_two_classes_have_a_band_and_a_dose_for_a_probability():
    x, y = readings(400, noise=0.5)
    fit = sf.fit(x, y > 2, **LINE)
    ((dose, low, high),) = fit.inverse(0.5)
    assert dose == pytest.approx(-fit.intercept / fit.coef[0])
    np.testing.assert_allclose(fit.confidence_band([high, low]).diagonal(), 0.5)


@pytest.mark.parametrize("settings", [{}, {"shapes": "curve"}, {"degree": 1}])
@pytest.mark.parametrize("levels", [4, 400])
def test_a_band_takes_categories_gaps_and_unseen_levels(settings, levels):
    x, y = readings(1500)
    codes = np.minimum(np.arange(1500) % levels, np.arange(1500) // 2)
    frame = pd.DataFrame({"x": x, "site": [f"s{v}" for v in codes], "y": y + np.sin(codes)})
    frame.loc[:20, "site"], frame.loc[21:23, "site"] = None, ["a", "b", "c"]
    fit, new = sf.fit(frame, "y", columns=["x", "site"], **settings), frame.iloc[18:40].copy()
    new.loc[39, "site"] = "elsewhere"
    with pytest.warns(sf.FitWarning, match="elsewhere"):
        (low, high), mean = fit.confidence_band(new).T, fit.predict(new)
    assert ((low < mean) & (mean < high)).all()
    assert fit.confidence_band(new[:0]).shape == (0, 2)
    assert np.median(high - low) < (0.1 if levels == 4 else 1)


def test_a_band_widens_along_the_tails_and_outlasts_a_pickle():
    x, y = readings(200, truth=saturating)
    fit = sf.fit(x, y, shapes="curve")
    with pytest.warns(sf.FitWarning, match="outside the range"):
        widths = np.diff(fit.confidence_band([0.9, 1.2, 2.0]))[:, 0]
    assert (widths[1:] > 1.5 * widths[:-1]).all()
    copy = pickle.loads(pickle.dumps(fit))
    np.testing.assert_array_equal(copy.confidence_band(x), fit.confidence_band(x))


def test_a_wiggle_on_a_plateau_is_no_turn():
    x, y = readings(20_000, truth=lambda x: np.tanh(10 * x - 5), noise=0.1)
    fit = sf.fit(x, y, degree=13)
    assert (np.diff(fit.predict(np.sort(x))) < 0).any()
    ((_, low, high),) = fit.inverse(0)
    assert 0.47 < low < 0.5 < high < 0.53


def test_a_slope_that_may_be_zero_gives_an_endless_interval():
    x, y = readings(10, noise=5)
    fit = sf.fit(x, y, **LINE)
    assert fit.inverse(y.mean())[0].tolist() == [pytest.approx(x.mean()), -np.inf, np.inf]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda x, y: sf.fit(np.c_[x, x**2], y, **LINE).inverse(2), "one input.*x0 and x1"),
        (lambda x, y: sf.fit(x, y + 9 * (x - 0.6) ** 2, degree=2).inverse(3), "turns at.* = 0.4"),
        (lambda x, y: sf.fit(x, y + np.sin(9 * x), shapes="curve").inverse(2), "turns"),
        (lambda x, y: sf.fit(x, y, **LINE).inverse([2, 50]), "never reaches 50 "),
        (lambda x, y: sf.fit(x, y, degree=0).inverse(2), "does not change"),
        (lambda x, y: sf.fit(x, y, **LINE).inverse([2, np.nan]), "Value 1 .* missing"),
        (lambda x, y: sf.fit(x, y, **LINE).inverse("high"), "takes numbers"),
        (lambda x, y: sf.fit(x, y, **LINE).inverse(2, sigma=-1), "sigma must be"),
        (lambda x, y: sf.fit({"c": np.where(x > 0.5, "a", "b")}, y).inverse(2), "c is a text"),
        (lambda x, y: sf.fit(x, y, **LINE).confidence_band(x, 90), "between 0 and 1"),
        (lambda x, y: sf.fit(x, y, degree=2, penalty="lasso").confidence_band(x), "choosing"),
    ],
)
def test_what_has_no_answer_is_refused(ask, message):
    with pytest.raises(sf.SnugfitError, match=message):
        ask(*readings(80))


def test_the_plot_shades_the_band():
    x, y = readings()
    fit = sf.fit(x, y, degree=2)
    (shade,) = fit.plot().axes[0].collections
    corners = shade.get_paths()[0].vertices
    at_end = corners[corners[:, 0] == x.max(), 1]
    np.testing.assert_allclose([at_end.min(), at_end.max()], fit.confidence_band([x.max()])[0])


def test_r_squared_and_the_worst_residual_are_printed():
    x, y = readings()
    y[7] -= 1
    fit = sf.fit(x, y, weights=1 + x, **LINE)
    assert fit.r_squared == pytest.approx(r2_score(y, fit.predict(x), sample_weight=1 + x))
    assert fit.worst_residual == pytest.approx((y - fit.predict(x))[7])
    assert f"worst residual {fit.worst_residual:.4g}, in row 7" in " ".join(str(fit).split())


def test_the_command_gives_the_same(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    x, y = readings()
    pd.DataFrame({"x": x, "y": y}).to_csv("d.csv", index=False)
    options = "--band d.csv --inverse 2,2.5 --level 0.8 --table inverse=i.csv --json"
    assert cli.run(shlex.split(f"fit d.csv --target y --degree 2 {options}")) == 0
    record, fit = json.loads(capsys.readouterr().out), sf.fit(x, y, degree=2)
    np.testing.assert_allclose(record["band"]["high"], fit.confidence_band(x, 0.8)[:, 1])
    np.testing.assert_allclose(pd.read_csv("i.csv").iloc[:, 1:], fit.inverse([2, 2.5], 0.8))
    assert record["r_squared"] == pytest.approx(fit.r_squared)
