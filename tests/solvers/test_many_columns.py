"""The shortcuts that only large problems take, against plain formulas."""

import warnings

import numpy as np
import pytest
import reference as ref
from numpy.testing import assert_allclose
from seeded_data import columns_and_classes
from threadpoolctl import threadpool_info, threadpool_limits

import snugfit as sf
from snugfit.solvers import routes

pytestmark = pytest.mark.filterwarnings("ignore::snugfit.FitWarning")


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("rows", "inputs", "lams", "stray"),
    [
        (5_003, 6, 30, 1),
        (12_001, 12, 30, 1e3),
        (22_000, 100, 20, 1),
        (22_000, 100, 3, 1e3),
        (1_500, 100, 1, 1),
    ],
    ids=["tiles", "float32 tiles", "float32", "high leverage", "kept residuals"],
)
def test_leave_one_out_on_many_rows_is_the_plain_formula(rows, inputs, lams, stray, weighted):
    X, _, w = columns_and_classes(rows, inputs)
    w = w / w.mean() if weighted else np.ones(rows)
    y = X[:, 0] + 20 * np.random.default_rng(1).normal(size=rows)
    X[7, 3] += (stray - 1) * X[:, 3].std()
    lams = np.geomspace(1e5, 1, lams)
    fit = sf.fit(X, y, degree=1, penalty=sf.Ridge(lams), weights=w if weighted else None)
    Z, _, l2 = ref.terms(X, w, 1)
    gram, residuals = Z.T * w @ Z, []
    for lam in lams:
        solved = Z @ np.linalg.inv(gram + np.diag(lam * l2))
        residuals.append((y - solved @ (w * y @ Z)) / (1 - w * np.vecdot(solved, Z)))
    errors = np.square(residuals)
    mean = np.average(errors, axis=1, weights=w)
    assert_allclose(fit.curve["cv_error"], mean, rtol=3e-9)
    se = np.linalg.norm(w * (errors - mean[:, None]), axis=1) / w.sum() * (1 - 1 / rows) ** -0.5
    assert_allclose(fit.curve["cv_se"], se, rtol=1e-6)
    held = fit._study.validated.held_out
    assert_allclose(held.y - held.scores[0], residuals[mean.argmin()][held.numbers], atol=1e-4)


def test_threads_lent_to_blas_are_taken_back():
    X, y, _ = columns_and_classes(650, 620)
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        fit = sf.fit(X, y, degree=1, task="regression")
        assert threadpool_info() == before
    with threadpool_limits(1):
        assert_allclose(sf.fit(X, y, degree=1, task="regression").coef, fit.coef, atol=1e-12)


@pytest.mark.parametrize("cv", ["loo", ref.interleaved_folds(6_000, 3)], ids=["loo", "folds"])
@pytest.mark.parametrize("closest", [1e-5, 1e-7, 1e-9, 0])
def test_many_rows_of_nearly_equal_columns_keep_the_digits_of_a_qr(closest, cv):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6_000, 12))
    X = X[:, :1] + X * np.append(np.geomspace(1, closest or 0.1, 11), closest)
    X[:, -1] = X[:, -1] if closest else X[:, 0] + X[:, 1]
    y = X.sum(axis=1) + rng.normal(size=len(X))
    fit = sf.fit(X, y, degree=1, penalty=None, cv=cv)
    Z = np.column_stack([np.ones(len(X)), X[:, : None if closest else -1]])
    Q = np.linalg.qr(Z)[0]
    assert_allclose(fit.predict(X), Q @ (y @ Q), atol=1e-14 / (closest or 1e-3))
    if cv == "loo":
        expected = np.mean(((y - Q @ (y @ Q)) / (1 - np.vecdot(Q, Q))) ** 2)
    else:
        expected = ref.cv_error(Q, y, np.ones(len(y)), np.zeros(Q.shape[1]), cv)
    assert fit.cv_error == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("lam", [1e-6, 3.0, 1e9])
@pytest.mark.parametrize("kind", ["plain", "repeated row", "free term", "no intercept", "near 0"])
def test_a_single_wide_ridge_fit_equals_the_stacked_solution(kind, lam):
    X, _, w = columns_and_classes(40, 90)
    X -= 20 * (kind == "near 0")
    X[1] = X[1 - (kind == "repeated row")]
    y = X[:, 0] + np.random.default_rng(1).normal(size=40)
    free, intercept = kind == "free term", kind != "no intercept"
    penalty = sf.Ridge(lam, factors={"x3": 0} if free else None)
    fit = sf.fit(X, y, degree=1, penalty=penalty, weights=w, intercept=intercept)
    Z, _, l2 = ref.terms(X, w, 1, intercept=intercept, factors=1 - free * np.eye(90)[3])
    expected = ref.ridge(Z, y, w, lam * l2)
    spread = np.sqrt(np.cov(X.T, aweights=w, ddof=0).diagonal())
    assert_allclose(fit.coef * spread, expected[1:], atol=1e-8 * np.abs(expected[1:]).max())
    assert_allclose(fit.predict(X), Z @ expected, atol=1e-8)
    assert fit.dof == pytest.approx(fit.curve["dof"][0], abs=1e-6)
    assert fit.train_error == pytest.approx(
        w @ (y - Z @ expected) ** 2 / w.sum(), abs=1e-12, rel=1e-7
    )


@pytest.mark.parametrize(("noise", "unit"), [(30, 1), (1, 1e-9), (1, 1e40), (0.05, 1), (1e-4, 1)])
def test_float32_neither_reorders_nor_moves_a_flat_curve(noise, unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50_000, 10))
    y = unit * (X.sum(axis=1) + noise * rng.normal(size=len(X)))
    settings = {"degree": [1, 2], "penalty": sf.Ridge(np.geomspace(1e5, 1e-4, 40))}
    quick = sf.fit(X, y, **settings)
    with routes.using("ridge"):
        plain = sf.fit(X, y, **settings)
    chosen = (plain.curve["degree"] == quick.degree) & (plain.curve["lam"] == quick.lam)
    assert plain.curve["cv_error"][chosen] == pytest.approx(plain.cv_error, rel=3e-11, abs=0)
    assert_allclose(quick.curve["cv_error"], plain.curve["cv_error"], rtol=1e-9)
    assert_allclose(quick.curve["cv_se"], plain.curve["cv_se"], rtol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_degrees_that_are_the_same_model_tie_on_many_rows(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(2, size=(20_000, 20)).astype(float)
    y = X.sum(axis=1) + rng.normal(size=len(X))
    fit = sf.fit(X, y, degree=[1, 2, 3], interactions=False, penalty=None)
    assert (fit.degree, fit.doubts) == (1, [])


def test_a_fixed_ridge_fit_knows_its_degrees_of_freedom_after_its_rows_change():
    X, _, w = columns_and_classes(60_000, 10)
    Z, _, l2 = ref.terms(X, np.ones(len(X)), 1)
    fit = sf.fit(X, w, degree=1, penalty=sf.Ridge(5e4))
    X[:] = 0
    assert fit.dof == pytest.approx(np.trace(np.linalg.solve(Z.T @ Z + np.diag(5e4 * l2), Z.T @ Z)))


def test_nearly_equal_columns_keep_their_coefficients_under_noise():
    rng = np.random.default_rng(0)
    # Whole numbers, so that the difference of the two is exact and gives an independent answer.
    base, other, gap = rng.integers(-(10**8), 10**8, size=(3, 21_000)).astype(float)
    gap = np.round(gap * 1e-7)
    y = base + other + 1e8 * rng.normal(size=len(base))
    fit = sf.fit(np.column_stack([base, other, base + gap]), y, degree=1, penalty=None)
    Z = np.column_stack([np.ones(len(y)), base / 1e8, other / 1e8, gap])
    assert fit.coef[2] == pytest.approx(np.linalg.lstsq(Z, y)[0][3], rel=3e-8)


def test_intervals_of_float32_columns_raise_no_numerical_warning():
    X, _, w = columns_and_classes(300, 20)
    X[:, 4] = 1
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        assert np.isfinite(sf.fit(X.astype(np.float32), w, degree=1).predict_interval(X)).all()
