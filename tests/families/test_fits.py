"""Every family reaches the optimum of its own objective, by every route."""

import itertools

import numpy as np
import pytest
import statsmodels.api as sm
from family_reference import REFERENCES, gradient, losses, sample
from scipy import sparse

import snugfit as sf
from snugfit.solvers import routes

GLMS = [name for name, reference in REFERENCES.items() if reference.glm]
SMOOTH = [name for name in REFERENCES if name != "quantile"]


def glm(name, data, columns=slice(None), **options):
    inputs = sm.add_constant(data.X[:, columns])
    model = sm.GLM(data.y, inputs, REFERENCES[name].glm, offset=data.offset, **options)
    return model.fit(tol=1e-13, scale=None if name == "poisson" else "X2")


@pytest.mark.parametrize("rows", [200, 30_000])
@pytest.mark.parametrize("name", GLMS)
def test_unpenalised_fits_agree_with_statsmodels(name, rows):
    data = sample(name, rows)
    fit, expected = sf.fit(data.X, data.y, degree=1, penalty=None, **data.options), glm(name, data)
    table = fit.summary()
    np.testing.assert_allclose(table["coef"], expected.params, rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose(table["stderr"], expected.bse, rtol=1e-6)
    np.testing.assert_allclose(table[fit.family.ratio_name], np.exp(expected.params), rtol=1e-6)
    np.testing.assert_allclose(fit.predict(data.X, **data.beside), expected.mu, rtol=1e-6)
    assert fit.train_error == pytest.approx(expected.deviance / rows, rel=1e-8)


@pytest.mark.parametrize("name", GLMS)
def test_counted_rows_agree_with_statsmodels(name):
    data, counts = sample(name), np.arange(200) % 3 + 1
    options = {"degree": 1, "penalty": None, "weights": sf.Counts(counts), **data.options}
    table, expected = (
        sf.fit(data.X, data.y, **options).summary(),
        glm(name, data, freq_weights=counts),
    )
    np.testing.assert_allclose(table["coef"], expected.params, rtol=1e-6)
    if "overdispersed" not in table.caption:
        np.testing.assert_allclose(table["stderr"], expected.bse, rtol=1e-6)


@pytest.mark.parametrize(
    ("route", "mix", "shape"),
    [
        ("newton", 0, (200, 5)),
        ("newton", 0, (40, 90)),
        ("truncated newton", 0, (400, 300)),
        ("sparse ridge", 0, (200, 5)),
        ("lasso by passes", 1, (200, 5)),
        ("lasso by passes", 0.4, (200, 5)),
        ("lasso by columns", 1, (200, 5)),
        ("lasso by columns", 0.4, (40, 90)),
    ],
)
@pytest.mark.parametrize("name", SMOOTH)
def test_penalised_fits_meet_the_optimality_conditions(name, route, mix, shape):
    data, lam = sample(name, *shape), 4.0
    weights = np.random.default_rng(1).uniform(0.5, 2, len(data.y))
    penalty = sf.ElasticNet(lam, mix=mix) if mix else sf.Ridge(lam)
    options = {"degree": 1, "penalty": penalty, "weights": weights, **data.options}
    # Finding a family's settings takes other fits, which the named route may not support.
    options["family"] = sf.fit(data.X, data.y, **options).family
    with routes.using(route):
        fit = sf.fit(data.X, data.y, **options)
    spread = np.sqrt(np.cov(data.X.T, aweights=weights, ddof=0).diagonal())
    first, *slopes = gradient(name, fit, data, weights)

    def violation(lam):
        pull = -np.array(slopes) / spread - lam * (1 - mix) * spread * fit.coef
        at_zero = np.maximum(np.abs(pull) - lam * mix, 0)
        return np.where(fit.coef == 0, at_zero, np.abs(pull - lam * mix * np.sign(fit.coef))).max()

    assert max(abs(first), violation(lam)) < 1e-4 < violation(1.01 * lam)
    error = REFERENCES[name].error_scale * np.average(losses(name, fit, data), weights=weights)
    assert fit.train_error == pytest.approx(error, rel=1e-6)


@pytest.mark.parametrize("name", ["poisson", "huber"])
def test_a_long_path_on_many_rows_agrees_between_routes(name):
    """On this many rows, each round of lams borrows the last one's Hessian and slopes."""
    data = sample(name, 4000, inputs=40)
    options = {"degree": 1, "penalty": sf.Lasso(np.geomspace(2000, 2, 60)), **data.options}
    options["family"] = sf.fit(data.X, data.y, **options).family
    curves = []
    for route in "lasso by passes", "lasso by columns":
        with routes.using(route):
            curves.append(sf.fit(data.X, data.y, **options).curve)
    for column in "train_error", "cv_error":
        np.testing.assert_allclose(curves[0][column], curves[1][column], rtol=2e-4)


@pytest.mark.parametrize("name", GLMS)
def test_a_subset_is_the_best_of_all(name):
    data = sample(name, inputs=7)
    fit = sf.fit(data.X, data.y, degree=1, penalty=sf.Subset(2), **data.options)
    fits = {pair: glm(name, data, list(pair)) for pair in itertools.combinations(range(7), 2)}
    best = min(fits, key=lambda pair: fits[pair].deviance)
    assert tuple(np.flatnonzero(fit.coef)) == best
    np.testing.assert_allclose(fit.coef[list(best)], fits[best].params[1:], rtol=1e-4)
    assert fit.train_error == pytest.approx(fits[best].deviance / 200)


def refitted_error(name, data, splits, penalty):
    """By a separate fit for each split. An L1 penalty follows the split's share of the rows."""
    total = []
    for train, test in splits:
        beside = {key: values[train] for key, values in data.beside.items()}
        options = {"degree": 1, "standardize": False, "family": data.options["family"], **beside}
        fit = sf.fit(data.X[train], data.y[train], penalty=penalty(len(train)), **options)
        total += losses(name, fit, data)[test].tolist()
    return REFERENCES[name].error_scale * np.mean(total)


PENALTIES = {
    "none": lambda rows: None,
    "ridge": lambda rows: sf.Ridge(3),
    "lasso": lambda rows: sf.Lasso(3 * rows / 120),
    "subset": lambda rows: sf.Subset(2),
}


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("name", GLMS)
def test_folds_agree_with_separate_fits(name, penalty):
    data, fold = sample(name, 120), np.arange(120) % 4
    splits = [(np.flatnonzero(fold != at), np.flatnonzero(fold == at)) for at in range(4)]
    options = {"degree": 1, "standardize": False, "cv": splits, **data.options}
    fit = sf.fit(data.X, data.y, penalty=PENALTIES[penalty](120), **options)
    expected = refitted_error(name, data, splits, PENALTIES[penalty])
    assert fit.cv_error == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("name", GLMS)
def test_approximate_leave_one_out_agrees_with_refits(name):
    data, rows = sample(name, 120), np.arange(120)
    fit = sf.fit(data.X, data.y, degree=1, penalty=sf.Ridge(3), standardize=False, **data.options)
    splits = [(np.delete(rows, row), [row]) for row in rows]
    expected = refitted_error(name, data, splits, PENALTIES["ridge"])
    assert "leave-one-out" in str(fit)
    assert fit.cv_error == pytest.approx(expected, rel=0.01)
    assert fit.train_error != pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("penalty", ["ridge", "lasso", "elastic-net", "subset"])
@pytest.mark.parametrize("name", REFERENCES)
def test_a_holdout_is_scored_with_its_own_exposure(name, penalty):
    data, held = sample(name, 260), slice(200, None)
    train = {key: values[:200] for key, values in data.beside.items()}
    test = {key: values[held] for key, values in data.beside.items()}
    options = {"degree": 1, "penalty": penalty, "family": data.options["family"], **train}
    cv = sf.Holdout(data.X[held], data.y[held], **test)
    fit = sf.fit(data.X[:200], data.y[:200], cv=cv, **options)
    expected = REFERENCES[name].error_scale * losses(name, fit, data)[held].mean()
    assert fit.score(data.X[held], data.y[held], **test).error == pytest.approx(expected)
    assert fit.cv_error == pytest.approx(expected, rel=0.05 if name == "quantile" else 1e-3)


@pytest.mark.parametrize("cv", ["auto", "loo", 5, sf.Groups(np.arange(90) // 6), sf.TimeOrder()])
@pytest.mark.parametrize("penalty", [None, "ridge", "lasso", "elastic-net", "subset"])
@pytest.mark.parametrize("name", REFERENCES)
def test_every_search_finds_the_signal(name, penalty, cv):
    data = sample(name, 90, inputs=4)
    fit = sf.fit(data.X, data.y, degree=1, penalty=penalty, cv=cv, **data.options)
    assert (fit.coef[0] > 0 > fit.coef[1], fit.doubts) == (True, [])
    assert 0.9 * fit.train_error < fit.cv_error < 1.8 * fit.train_error


@pytest.mark.parametrize("penalty", [None, "ridge", "lasso", "subset"])
@pytest.mark.parametrize("slope", [0, 1])
@pytest.mark.parametrize("name", GLMS)
def test_a_target_without_noise_is_fitted_without_doubts(name, slope, penalty):
    X = np.random.default_rng(0).normal(size=(100, 3))
    y = REFERENCES[name].glm.link.inverse(slope * (X[:, 0] - X[:, 1]))
    fit = sf.fit(X, y, degree=1, penalty=penalty, family=REFERENCES[name].family)
    np.testing.assert_allclose(fit.coef, [slope, -slope, 0], atol=1e-4)
    assert (fit.verdict, fit.doubts) == ("good" if slope else "no signal", [])


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
@pytest.mark.parametrize("name", REFERENCES)
def test_sparse_rows_give_the_dense_fit(name, penalty):
    data = sample(name, 300, inputs=8)
    X, options = data.X * (data.X > 2), {"degree": 1, "penalty": penalty, "cv": 5, **data.options}
    dense, thin = (sf.fit(each, data.y, **options) for each in (X, sparse.csr_array(X)))
    assert thin.cv_error == pytest.approx(dense.cv_error, rel=1e-4)
    np.testing.assert_allclose(thin.coef, dense.coef, atol=1e-5)
