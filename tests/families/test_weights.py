"""Plain weights are relative precisions. Counts and Sigma say otherwise."""

import numpy as np
import pytest
import statsmodels.api as sm

import snugfit as sf

PLAIN = {"degree": 1, "penalty": None}


def rows(count=60, seed=0):
    rng = np.random.default_rng(seed)
    X, sigma = rng.normal(size=(count, 2)), rng.uniform(0.1, 2, count)
    return X, 1 + X @ [2, -1] + sigma * rng.normal(size=count), sigma, rng.integers(1, 9, count)


@pytest.mark.parametrize("change", [lambda w: w, lambda w: w + 0.001, lambda w: 1000 * w])
def test_plain_weights_are_precisions_whether_or_not_they_are_whole(change):
    X, y, _, weights = rows()
    found = sf.fit(X, y, weights=change(weights), **PLAIN).summary()
    expected = sm.WLS(y, sm.add_constant(X), weights).fit()
    np.testing.assert_allclose(found["stderr"], expected.bse, rtol=1e-3)
    assert "relative precisions" in found.caption


@pytest.mark.parametrize("classes", [False, True])
def test_counts_equal_repeated_rows(classes):
    X, y, _, counts = rows()
    y = y + 3 * np.sin(99 * y) > 1 if classes else y
    found = sf.fit(X, y, weights=sf.Counts(counts), **PLAIN).summary()
    expected = sf.fit(np.repeat(X, counts, axis=0), np.repeat(y, counts), **PLAIN).summary()
    for column in ("coef", "stderr", "p_value"):
        np.testing.assert_allclose(found[column], expected[column], rtol=1e-6)


def test_the_fit_is_the_same_whatever_the_weights_stand_for():
    X, y, sigma, _ = rows()
    kinds = sigma**-2, sf.Counts(sigma**-2), sf.Sigma(sigma)
    plain, *others = (sf.fit(X, y, weights=weights, degree=1) for weights in kinds)
    for other in others:
        np.testing.assert_allclose(other.coef, plain.coef, rtol=1e-10)


def test_a_criterion_ignores_the_scale_of_plain_weights():
    X, y, _, weights = rows()
    options = {"degree": range(1, 6), "penalty": None, "rule": "bic"}
    assert [sf.fit(X, y, weights=k * weights, **options).degree for k in (1, 500)] == [1, 1]
    assert sf.fit(X, y, weights=sf.Counts(500 * weights), **options).degree == 5


def test_sigma_gives_chi_squared_and_absolute_errors():
    X, y, sigma, _ = rows()
    fit = sf.fit(X, y, weights=sf.Sigma(sigma), **PLAIN)
    expected = sm.WLS(y, sm.add_constant(X), sigma**-2).fit(cov_type="fixed scale")
    np.testing.assert_allclose(fit.summary()["stderr"], expected.bse, rtol=1e-9)
    assert fit.chi_squared == pytest.approx(expected.ssr)
    assert f"{expected.ssr:.4g} on 57 degrees of freedom" in str(fit)
    assert sf.fit(X, y, weights=sigma**-2, **PLAIN).chi_squared is None


@pytest.mark.parametrize("understated", [1, 3])
def test_an_interval_follows_the_new_rows_own_sigma(understated, tmp_path):
    (X, y, sigma, _), (new, actual, own, _) = rows(300), rows(20_000, seed=1)
    table = {"a": X[:, 0], "b": X[:, 1], "s": sigma / understated, "y": y}
    fit = sf.fit(table, "y", weights=sf.Sigma("s"), **PLAIN)
    assert ("too small" in fit.summary().caption) == (understated > 1)
    fit.save(tmp_path / "model.json")
    new = {"a": new[:, 0], "b": new[:, 1]}
    low, high = sf.load(tmp_path / "model.json").predict_interval(new | {"s": own / understated}).T
    inside = (low <= actual) & (actual <= high)
    for part in own < 0.5, own > 1.5:
        assert 0.86 < inside[part].mean() < 0.94
    np.testing.assert_array_equal(fit.predict_interval(new, sigma=own / understated)[:, 0], low)
    low, high = fit.predict_interval(new).T
    assert 0.86 < np.mean((low <= actual) & (actual <= high)) < 0.94


def test_sigmas_are_drawn_as_error_bars():
    X, y, sigma, _ = rows(12)
    drawn = sf.fit(X[:, 0], y, weights=sf.Sigma(sigma), **PLAIN).plot().axes[0].collections
    (bars,) = (each for each in drawn if hasattr(each, "get_segments"))
    lengths = [np.ptp(segment[:, 1]) for segment in bars.get_segments()]
    np.testing.assert_allclose(lengths, 2 * sigma)


def test_skewed_whole_weights_do_not_narrow_intervals():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(6000, 3))
    y = X[:, 0] + rng.normal(size=6000)
    fit = sf.fit(X[:1000], y[:1000], weights=np.ceil(rng.lognormal(0, 3, 1000)), degree=1)
    low, high = fit.predict_interval(X[1000:]).T
    assert 0.87 < np.mean((low <= y[1000:]) & (y[1000:] <= high)) < 0.93


@pytest.mark.parametrize(
    ("bad", "options", "message"),
    [
        (0, {}, "row 4 is 0. A standard deviation must be above 0"),
        (np.nan, {}, "row 4 is missing"),
        (1e-99, {}, "row 4 is beyond the limits"),
        (1, {"task": "classification"}, "need a numeric target"),
    ],
)
def test_a_bad_sigma_is_refused(bad, options, message):
    X, y, sigma, _ = rows()
    sigma[4] = bad
    with pytest.raises(sf.SnugfitError, match=message):
        sf.fit(X, y, weights=sf.Sigma(sigma), **options)
