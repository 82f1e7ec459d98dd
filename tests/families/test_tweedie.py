"""The Tweedie family's density and its search of powers, and each family's range."""

import numpy as np
import pytest
from family_reference import draw_tweedie, sample
from scipy import stats

import snugfit as sf
from snugfit.families.tweedie import log_density


@pytest.mark.parametrize("dispersion", [0.002, 0.1, 1, 20])
@pytest.mark.parametrize("power", [1.05, 1.5, 1.95])
def test_the_density_is_a_poisson_mixture_of_gammas(power, dispersion):
    y, n = np.array([0, 1.7, 2, 2.4]), np.arange(1, 30_000)[:, None]
    rate = 2 ** (2 - power) / (dispersion * (2 - power))
    size, shape = dispersion * (power - 1) * 2 ** (power - 1), (2 - power) / (power - 1)
    mixture = (stats.poisson.pmf(n, rate) * stats.gamma.pdf(y[1:], n * shape, scale=size)).sum(0)
    found = log_density(y, np.full(4, 2.0), np.full(4, float(dispersion)), power)
    np.testing.assert_allclose(found, [-rate, *np.log(mixture)], atol=1e-3)


@pytest.mark.parametrize("power", [1.2, 1.5, 1.8])
def test_a_list_of_powers_finds_the_true_one(power):
    rng = np.random.default_rng(0)
    x = rng.normal(size=1500)
    y = draw_tweedie(rng, 1 + 0.7 * x, power, dispersion=3)
    for family in sf.Tweedie([1.2, 1.5, 1.8]), "tweedie":
        fit = sf.fit(x, y, degree=1, family=family)
        assert fit.family.power == power
    assert f"power {power}" in str(fit)
    np.testing.assert_allclose(fit.coef, sf.fit(x, y, degree=1, family=sf.Tweedie(power)).coef)


@pytest.mark.parametrize(("power", "name"), [(1, "poisson"), (2, "gamma")])
def test_the_ends_of_the_range_are_poisson_and_gamma(power, name):
    X, y = sample(name)[:2]
    fit, expected = (sf.fit(X, y, degree=1, family=each) for each in (sf.Tweedie(power), name))
    np.testing.assert_allclose(fit.coef, expected.coef, rtol=1e-6)
    assert fit.cv_error == pytest.approx(expected.cv_error)


@pytest.mark.parametrize("power", [0.5, 3, [1.5, 2.5], [], "high", np.nan])
def test_a_bad_power_is_refused(power):
    with pytest.raises(sf.SnugfitError, match="power"):
        sf.Tweedie(power)


@pytest.mark.parametrize(
    ("family", "value", "needed"),
    [
        ("gamma", 0, "above 0"),
        ("tweedie", -3, "0 or more"),
        (sf.Tweedie([1.5, 2]), 0, "above 0 when its power is 2"),
        ("share", 1.5, "from 0 to 1"),
        ("share", -0.1, "from 0 to 1"),
    ],
)
def test_a_target_outside_the_range_is_placed_in_its_file(family, value, needed, tmp_path):
    path = tmp_path / "costs.csv"
    path.write_text(f"x,y\n1,0.5\n2,0.25\n3,{value}\n4,0.75\n")
    with pytest.raises(sf.SnugfitError, match=f"line 4 of .*costs.csv is {value}, .* is {needed}"):
        sf.fit(path, "y", family=family)


@pytest.mark.parametrize(("family", "value"), [("tweedie", 0), ("share", 0), ("share", 1)])
def test_a_target_that_stays_at_its_limit_is_refused(family, value):
    with pytest.raises(sf.SnugfitError, match=f"y is {value} in every row"):
        sf.fit(np.arange(9), np.full(9, value), family=family)


@pytest.mark.parametrize("penalty", [None, "ridge", "lasso", "subset"])
@pytest.mark.parametrize("unit", [1e-12, 1e12])
@pytest.mark.parametrize("name", ["gamma", "tweedie"])
def test_the_unit_of_an_amount_moves_only_the_intercept(name, unit, penalty):
    X, y, _, options, _ = sample(name)
    usual, scaled = (sf.fit(X, v, degree=1, penalty=penalty, **options) for v in (y, unit * y))
    np.testing.assert_allclose(scaled.coef, usual.coef, atol=1e-4)
    assert scaled.intercept == pytest.approx(usual.intercept + np.log(unit), abs=1e-3)


@pytest.mark.parametrize(("family", "limit"), [(sf.Tweedie(1.5), 0), ("share", 0), ("share", 1)])
def test_a_level_that_stays_at_a_limit_is_named(family, limit):
    y = np.where(np.arange(90) % 3 == 2, limit, np.random.default_rng(0).random(90))
    fit = sf.fit({"shop": ["a", "b", "c"] * 30}, y, degree=1, penalty=None, family=family)
    assert "separated from the rest by 'shop=c'" in fit.doubts[0]
    np.testing.assert_allclose(fit.predict({"shop": ["c"]}), limit, atol=1e-6)
