"""Each cross-validation shortcut of ridge equals refitting, split by split."""

import numpy as np
import pytest
import reference as ref
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit

import snugfit as sf

LAMS = [30.0, 1.0, 0.01]
SHAPES = {"tall": (40, 4, 1), "wide": (14, 30, 1), "cubic": (40, 2, 3), "sextic": (30, 1, 6)}
SHAPES |= {"square": (12, 11, 1), "wide quadratic": (12, 5, 2)}


def problem(shape, weighted):
    rows, inputs, degree = SHAPES[shape]
    rng = np.random.default_rng(rows + inputs)
    X = rng.normal(0.5, 1, size=(rows, inputs)) * rng.uniform(0.5, 2, inputs)
    y = 5 + X[:, 0] - X[:, -1] ** 2 + rng.normal(size=rows)
    return X, y, rng.uniform(0.3, 3, rows) if weighted else np.ones(rows), degree


def scheme(name, X):
    count = len(X)
    rng, rows = np.random.default_rng(1), np.arange(count)
    if name == "groups":
        ids = rng.permutation(count) % 4
        return sf.Groups(ids), [(rows[ids != g], rows[ids == g]) for g in range(4)]
    if name == "bootstrap":
        drawn = [rng.integers(count, size=count) for _ in range(3)]
        return 2 * [[(train, np.setdiff1d(rows, train)) for train in drawn]]
    if name == "loo":
        return "loo", ref.leave_one_out(count)
    if name == "time":
        return sf.TimeOrder(folds=3), list(TimeSeriesSplit(3).split(X))
    splitter = {
        "folds": KFold(4, shuffle=True, random_state=0),
        "overlapping": ShuffleSplit(6, test_size=0.4, random_state=0),
        "single": ShuffleSplit(1, test_size=0.3, random_state=0),
    }[name]
    return splitter, list(splitter.split(X))


@pytest.mark.parametrize(
    "cv", ["loo", "folds", "groups", "time", "overlapping", "single", "bootstrap"]
)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_errors_match_refits(shape, weighted, cv):
    X, y, w, degree = problem(shape, weighted)
    given, splits = scheme(cv, X)
    fit = sf.fit(
        X, y, degree=degree, penalty=sf.Ridge(LAMS), cv=given, weights=w if weighted else None
    )
    Z, _, l2 = ref.terms(X, w, degree)
    expected = [ref.cv_error(Z, y, w, lam * l2, splits) for lam in LAMS]
    assert_allclose(fit.curve["cv_error"], expected, rtol=1e-7)
    assert_allclose(fit.predict(X), Z @ ref.ridge(Z, y, w, fit.lam * l2), rtol=1e-8, atol=1e-9)
    # A penalty scaled by the share of rows in training is the likely slip.
    wrong = [ref.cv_error(Z, y, w, 0.9 * lam * l2, splits) for lam in LAMS]
    assert not np.allclose(fit.curve["cv_error"], wrong, rtol=1e-7)


@pytest.mark.parametrize("cv", ["loo", "folds"])
@pytest.mark.parametrize("intercept", ["free", "none", "penalised"])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
def test_factors_and_intercepts_match_refits(shape, standardize, intercept, cv):
    X, y, w, degree = problem(shape, weighted=True)
    names = sf.fit(X, y, degree=degree, penalty=None).terms
    factors = np.full(len(names), np.nan)
    factors[[1, -1]] = 0, 7
    named = {names[1]: 0, names[-1]: 7} | ({"intercept": 2} if intercept == "penalised" else {})
    given, splits = scheme(cv, X)
    settings = {"standardize": standardize, "intercept": intercept != "none"}
    fit = sf.fit(
        X, y, degree=degree, penalty=sf.Ridge(LAMS, factors=named), cv=given, weights=w, **settings
    )
    Z, _, l2 = ref.terms(
        X, w, degree, **settings, factors=factors, constant_factor=named.get("intercept", 0)
    )
    assert_allclose(
        fit.curve["cv_error"], [ref.cv_error(Z, y, w, lam * l2, splits) for lam in LAMS], rtol=1e-6
    )
    fitted = Z @ ref.ridge(Z, y, w, fit.lam * l2)
    assert_allclose(fit.predict(X), fitted, rtol=1e-7, atol=1e-8)
    assert fit.train_error == pytest.approx(np.average((y - fitted) ** 2, weights=w), rel=1e-6)


@pytest.mark.parametrize("cv", ["loo", "folds"])
@pytest.mark.parametrize("standardize", [True, False])
def test_each_degree_of_a_search_is_its_own_fit(cv, standardize):
    X, y, w, _ = problem("cubic", weighted=True)
    given, splits = scheme(cv, X)
    degrees = [4, 0, 1, 2, 9]
    fit = sf.fit(
        X / 3,
        y,
        degree=degrees,
        penalty=sf.Ridge(LAMS),
        cv=given,
        weights=w,
        standardize=standardize,
    )
    designs = [ref.terms(X / 3, w, degree, standardize) for degree in degrees]
    expected = [ref.cv_error(Z, y, w, lam * l2, splits) for Z, _, l2 in designs for lam in LAMS]
    assert_allclose(fit.curve["cv_error"], expected, rtol=1e-6)
    assert fit.curve["degree"].tolist() == np.repeat(degrees, 3).tolist()


def test_many_blocks_give_the_plain_answer():
    rng = np.random.default_rng(0)
    X = rng.normal(3, 1, size=(30_000, 20)).astype(np.float32)
    y, w = X[:, 0] + rng.normal(size=len(X)), rng.uniform(0.5, 2, len(X))
    Z, _, l2 = ref.terms(X, w, 1)
    splits = ref.interleaved_folds(len(X), 3)
    for layout in X, np.asfortranarray(X):
        fit = sf.fit(layout, y, degree=1, penalty=sf.Ridge(500), cv=splits, weights=w)
        assert fit.cv_error == pytest.approx(ref.cv_error(Z, y, w, 500 * l2, splits), rel=1e-10)
    leverage = w * np.vecdot(Z @ np.linalg.inv(Z.T * w @ Z + np.diag(500 * l2)), Z)
    errors = ((y - Z @ ref.ridge(Z, y, w, 500 * l2)) / (1 - leverage)) ** 2
    fit = sf.fit(X, y, degree=1, penalty=sf.Ridge(500), weights=w)
    assert fit.cv_error == pytest.approx(np.average(errors, weights=w), rel=1e-9)


def test_a_row_of_leverage_one_is_refitted():
    X, y, w, _ = problem("tall", weighted=False)
    X[:, 2] = np.arange(len(X)) == 5
    fit = sf.fit(X, y, degree=1, penalty=sf.Ridge([0, 1e9]))
    Z, _, l2 = ref.terms(X, w, 1)
    Z[:, 3] = X[:, 2]
    assert fit.cv_error == pytest.approx(ref.cv_error(Z, y, w, 0 * l2, ref.leave_one_out(len(X))))
    assert any("leverage 1" in note for note in fit.notes)


def test_unpenalised_wide_fit_is_the_limit_of_ridge():
    X, y, _, _ = problem("wide", weighted=False)
    plain, nearly = (sf.fit(X, y, degree=1, penalty=sf.Ridge(lam)) for lam in (0, 1e-9))
    assert_allclose(plain.coef, nearly.coef, rtol=1e-6)
    assert plain.cv_error == pytest.approx(nearly.cv_error, rel=1e-6)
    assert any("cannot tell the terms apart" in note for note in plain.notes)


def test_whole_weights_are_repeated_rows_and_zero_weights_are_absent_rows():
    X, y, _, degree = problem("cubic", weighted=False)
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    settings = {"degree": degree, "penalty": sf.Ridge(2.0)}
    weighted = sf.fit(X, y, weights=counts, **settings)
    repeated = sf.fit(np.repeat(X, counts, axis=0), np.repeat(y, counts), **settings)
    assert_allclose(weighted.coef, repeated.coef, rtol=1e-9)
    assert weighted.train_error == pytest.approx(repeated.train_error)


@pytest.mark.parametrize(("rule", "cost"), [("aic", 2), ("bic", np.log(60))])
def test_information_criteria(rule, cost):
    rng = np.random.default_rng(7)
    x = rng.uniform(-1, 1, 60)
    y = np.exp(2 * x) + rng.normal(0, 0.2, 60)
    errors = [np.mean((np.polyval(np.polyfit(x, y, d), x) - y) ** 2) for d in range(9)]
    best = np.argmin(60 * np.log(errors) + cost * np.arange(9))
    assert sf.fit(x, y, degree=range(9), penalty=None, rule=rule).degree == best


def test_one_standard_error_rule_takes_the_largest_penalty_within_it():
    X, y, _, _ = problem("tall", weighted=False)
    fit = sf.fit(X, y, degree=1, penalty=sf.Ridge(np.geomspace(1e-2, 1e4, 30)), rule="one-se")
    lams, errors = fit.curve["lam"], fit.curve["cv_error"]
    assert fit.lam == lams[errors <= errors.min() + fit.curve["cv_se"][errors.argmin()]].max()
    assert fit.lam > lams[errors.argmin()]


@pytest.mark.parametrize("lam", [0, 3.0])
@pytest.mark.parametrize("duplicate", [False, True])
def test_a_single_fit_of_many_columns_equals_the_searched_one(lam, duplicate):
    rng = np.random.default_rng(0)
    X = rng.normal(2, 1, size=(300, 120)) * rng.uniform(0.1, 10, 120)
    X[:, 1], X[:, 2] = 5, X[:, 2 + duplicate]
    y, w = X[:, 0] + rng.normal(size=300), rng.uniform(0.5, 2, 300)
    fit = sf.fit(X, y, degree=1, penalty=sf.Ridge(lam), weights=w)
    Z, _, l2 = ref.terms(np.delete(X, 1, axis=1), w, 1)
    assert_allclose(fit.predict(X), Z @ ref.ridge(Z, y, w, lam * l2), rtol=1e-9)
    assert (fit.dof, fit.train_error) == pytest.approx(
        (fit.curve["dof"][0], fit.curve["train_error"][0])
    )
