"""Huber's loss finds its own scale, and fits through outliers."""

import numpy as np
import pytest
import statsmodels.api as sm

import snugfit as sf


def spoiled(size, count=600, noise=0.5):
    """A tenth of the rows are too high by `size`."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(count, 5))
    return X, 2 + X[:, 0] - X[:, 1] + noise * rng.normal(size=count) + size * (X[:, 4] % 0.1 < 0.01)


def test_it_agrees_with_statsmodels():
    X, y = spoiled(20)
    fit = sf.fit(X, y, degree=1, penalty=None, family="huber")
    expected = sm.RLM(y, sm.add_constant(X), sm.robust.norms.HuberT()).fit()
    assert fit.family.scale == pytest.approx(expected.scale, rel=0.02)
    np.testing.assert_allclose([fit.intercept, *fit.coef], expected.params, atol=2e-3)
    np.testing.assert_allclose(fit.summary()["stderr"], expected.bse, rtol=0.2)


@pytest.mark.parametrize("penalty", [None, "ridge", "lasso", "elastic-net", "subset"])
@pytest.mark.parametrize("family", ["huber", "quantile"])
def test_the_size_of_outliers_does_not_matter(family, penalty):
    near, far = (sf.fit(*spoiled(v), degree=1, penalty=penalty, family=family) for v in (30, 1e7))
    np.testing.assert_allclose(near.coef, [1, -1, 0, 0, 0], atol=0.1)
    np.testing.assert_allclose(far.coef, near.coef, atol=0.03)
    assert (far.verdict, far.doubts) == ("good", [])
    assert any(note.startswith("Outliers make 100% of the validation error") for note in far.notes)


def test_outliers_do_not_flatten_a_plot():
    fit = sf.fit(*spoiled(1e4), degree=1, family="huber")
    for kind in "fit", "residuals":
        assert np.ptp(fit.plot(kind).axes[0].get_ylim()) < 40


@pytest.mark.parametrize("size", [30, 1e5, 1e9])
def test_outliers_do_not_hide_a_curve(size):
    X, y = spoiled(size, noise=0.1)
    y += X[:, 2] ** 2
    fit = sf.fit(X, y, family="huber")
    assert fit.family.scale < 0.16
    assert sf.fit(X, y, degree=1, family="huber").verdict == "underfit"


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_units_of_the_target_do_not_matter(unit):
    X, y = spoiled(20)
    usual, scaled = (sf.fit(X, each, degree=1, family="huber") for each in (y, unit * y))
    np.testing.assert_allclose(scaled.coef / unit, usual.coef, rtol=1e-5)


@pytest.mark.parametrize("family", ["huber", "quantile"])
def test_an_exact_line_is_found_among_outliers(family):
    X, y = spoiled(50, noise=0)
    fit = sf.fit(X, y, degree=1, family=family)
    np.testing.assert_allclose([fit.intercept, *fit.coef], [2, 1, -1, 0, 0, 0], atol=1e-3)


@pytest.mark.parametrize("family", ["huber", "quantile"])
def test_a_constant_target_is_predicted(family):
    X = spoiled(0)[0]
    np.testing.assert_allclose(sf.fit(X, np.full(len(X), 3.0), family=family).predict(X), 3)


@pytest.mark.parametrize("family", ["huber", "share"])
def test_gradient_descent_reaches_the_same_fit(family):
    X, y = spoiled(5, count=100)
    options = {"degree": 1, "penalty": sf.Ridge(1), "family": family}
    y = y if family == "huber" else 1 / (1 + np.exp(2 - y))
    descended = sf.fit(X, y, solver=sf.GradientDescent(), **options)
    np.testing.assert_allclose(descended.coef, sf.fit(X, y, **options).coef, atol=1e-6)
