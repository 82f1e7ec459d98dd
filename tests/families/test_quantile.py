"""Quantile fits are exact: they reach the objective of a linear programme."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog, minimize

import snugfit as sf


def pinball(residuals, q):
    return residuals * (q - (residuals < 0))


def programme(X, y, q, weights, lam=0.0):
    """The least objective, from the dual. A lasso's term adds the limit |x·z| ≤ lam."""
    bounds = np.column_stack([(q - 1) * weights, q * weights])
    limits = np.vstack([X.T, -X.T]), np.full(2 * X.shape[1], lam)
    return -linprog(-y, *limits, np.ones((1, len(y))), [0], bounds, method="highs").fun


def rows(kind, count, inputs=6):
    rng = np.random.default_rng(0)
    X = rng.normal(1, 2, size=(count, inputs))
    if kind == "ties":
        X = ([5.5, *[1] * (inputs - 1)] < X) * 1.0
        return X, rng.poisson(1 + 3 * X[:, 0] + X[:, 1]) * 1.0
    noise = rng.standard_cauchy(count) if kind == "outliers" else rng.normal(size=count)
    return X, X[:, 0] - X[:, 1] + noise * np.exp(0.5 * X[:, 2])


@pytest.mark.parametrize("lam", [0, 12])
@pytest.mark.parametrize("q", [0.03, 0.5, 0.9])
@pytest.mark.parametrize(
    ("kind", "count", "inputs"),
    [
        ("funnel", 60, 6),
        ("funnel", 3000, 6),
        ("outliers", 3000, 6),
        ("ties", 3000, 6),
        ("funnel", 40, 70),
    ],
)
def test_the_objective_is_that_of_a_linear_programme(kind, count, inputs, q, lam):
    (X, y), weights = rows(kind, count, inputs), np.arange(count) % 3 + 0.5
    options = {"degree": 1, "weights": weights, "standardize": False, "family": sf.Quantile(q)}
    fit = sf.fit(X, y, penalty=sf.Lasso(lam) if lam else None, **options)
    loss = weights @ pinball(y - fit.predict(X), q)
    least = programme(X, y, q, weights, lam)
    assert loss + lam * np.abs(fit.coef).sum() == pytest.approx(least, rel=1e-9, abs=1e-7)
    assert fit.train_error == pytest.approx(loss / weights.sum())
    assert not any("smoothed" in note for note in fit.notes)
    if lam and kind != "ties":
        assert fit.size == np.count_nonzero(np.abs(fit.coef) > 1e-6)


@pytest.mark.parametrize("mix", [0, 0.5])
def test_a_squared_penalty_leaves_no_duality_gap(mix):
    (X, y), q, lam = rows("funnel", 80), 0.8, 9.0
    penalty = sf.ElasticNet(lam, mix=mix) if mix else sf.Ridge(lam)
    fit = sf.fit(X, y, degree=1, penalty=penalty, standardize=False, family=sf.Quantile(q))
    cost = lam * (mix * np.abs(fit.coef).sum() + (1 - mix) * fit.coef @ fit.coef / 2)

    def dual(z):
        excess = np.maximum(np.abs(z @ X) - lam * mix, 0)
        return excess @ excess / (2 * lam * (1 - mix)) - z @ y

    balanced = {"type": "eq", "fun": np.sum}
    best = minimize(dual, 0 * y, bounds=[(q - 1, q)] * 80, constraints=balanced, tol=1e-12)
    assert pinball(y - fit.predict(X), q).sum() + cost == pytest.approx(-best.fun, rel=1e-6)


def test_a_subset_and_a_polynomial_are_exact_on_their_terms():
    (X, y), ones = rows("funnel", 300), np.ones(300)
    fit = sf.fit(sparse.csr_array(X), y, degree=1, penalty=sf.Subset(2), family="quantile")
    assert 300 * fit.train_error == pytest.approx(programme(X[:, :2], y, 0.5, ones), rel=1e-9)
    fit = sf.fit(X[:, 2], y, degree=4, penalty=None, family="quantile")
    powers = X[:, [2]] ** [1, 2, 3, 4]
    assert 300 * fit.train_error == pytest.approx(programme(powers, y, 0.5, ones), rel=1e-9)


def test_the_fit_is_smoothed_and_says_so_past_the_limit(monkeypatch):
    monkeypatch.setattr("snugfit.solvers.quantile.reduction.MAX_CACHED_CELLS", 100)
    X, y = rows("funnel", 3000)
    fit = sf.fit(X, y, degree=1, penalty=None, family="quantile")
    assert "slightly smoothed" in fit.notes[0]
    assert 1 + 1e-7 < 3000 * fit.train_error / programme(X, y, 0.5, np.ones(3000)) < 1.001


@pytest.mark.parametrize("q", [0.1, 0.5, 0.95])
def test_the_default_search_leaves_that_share_below_a_curve(q):
    rng = np.random.default_rng(1)
    X = rng.uniform(-2, 2, (22_000, 3))
    y = X[:, 0] ** 2 + (1 + 0.4 * X[:, 1]) * rng.exponential(size=len(X))
    fit = sf.fit(X[:2000], y[:2000], family=sf.Quantile(q))
    truth = X[:, 0] ** 2 - (1 + 0.4 * X[:, 1]) * np.log(1 - q)
    assert np.mean(y < fit.predict(X)) == pytest.approx(q, abs=0.025)
    assert fit.score(X, y).error < 1.03 * pinball(y - truth, q).mean()


def test_leave_one_out_is_near_that_of_exact_refits():
    X, y = rows("funnel", 150, 4)
    options = {"degree": 1, "penalty": None, "family": sf.Quantile(0.7)}
    fit = sf.fit(X, y, **options)
    options["family"] = fit.family
    refits = (sf.fit(np.delete(X, at, 0), np.delete(y, at), **options) for at in range(150))
    left_out = [each.predict(X[[at]])[0] for at, each in enumerate(refits)]
    assert fit.cv_error == pytest.approx(pinball(y - left_out, 0.7).mean(), rel=0.03)


@pytest.mark.parametrize("family", [sf.Quantile(0.5), sf.Quantile(0.85), "huber"])
def test_sandwich_errors_match_the_scatter_of_repeated_fits(family):
    rng, tables = np.random.default_rng(2), []
    for _ in range(150):
        x = rng.uniform(0, 2, 600)
        y = x + (0.3 + x) * rng.standard_t(4, 600)
        tables.append(sf.fit(x, y, degree=1, penalty=None, family=family).summary())
    slopes, errors = np.array([(table["coef"][1], table["stderr"][1]) for table in tables]).T
    assert errors.mean() == pytest.approx(slopes.std(), rel=0.15)


@pytest.mark.parametrize("q", [0, 1, -0.2, 90, np.nan, "high", [0.1, 0.9], None])
def test_a_quantile_outside_its_range_is_refused(q):
    with pytest.raises(sf.SnugfitError, match="must lie between 0 and 1"):
        sf.Quantile(q)
