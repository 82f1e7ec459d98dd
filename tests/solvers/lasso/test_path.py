"""The lasso and the elastic net through `fit`, against optimality conditions and peers."""

import json
from dataclasses import replace

import mpmath
import numpy as np
import pytest
from lasso_reference import (
    SHAPES,
    coefficients,
    column,
    losses_and_gradients,
    make,
    refit,
    refitted_error,
    strengths,
    three_folds,
    violation,
)
from scipy import sparse
from sklearn import linear_model

import snugfit as sf
from snugfit.solvers import routes

each_shape = pytest.mark.parametrize("shape", SHAPES)
each_loss = pytest.mark.parametrize("classes", [0, 2, 3])


@each_shape
@each_loss
@pytest.mark.parametrize(("lam", "mix"), [(4.0, 1.0), (0.05, 1.0), (1.0, 0.1), (3.0, 0.0)])
@pytest.mark.parametrize("standardize", [True, False])
def test_a_fit_meets_the_optimality_conditions(shape, classes, lam, mix, standardize):
    data = make(*SHAPES[shape], classes)
    factors = np.r_[0, 3, np.ones(data.X.shape[1] - 2)]
    fit = data.fit(sf.ElasticNet(lam, mix, factors=factors), standardize=standardize)
    l1, l2 = strengths(data, lam, mix, factors, standardize)
    assert violation(data, coefficients(fit), l1, l2) < 1e-6
    assert violation(data, coefficients(fit), 1.01 * l1, 1.01 * l2) > 1e-5
    assert not any("optimality" in note for note in fit.notes)


@each_shape
@each_loss
@pytest.mark.parametrize("intercept", ["none", "penalised"])
def test_an_intercept_may_be_absent_or_penalised(shape, classes, intercept):
    data = make(*SHAPES[shape], classes)
    factors = {"intercept": 0.1} if intercept == "penalised" else None
    penalty = sf.Lasso(2, factors=factors)
    fit = data.fit(penalty, intercept=intercept != "none", standardize=False)
    l1, l2 = strengths(data, 2, 1, standardize=False)
    l1[0] = 0.2 if factors else 1e30
    assert violation(data, coefficients(fit), l1, l2) < 1e-6


@each_shape
@each_loss
def test_cross_validation_equals_refitting(shape, classes):
    data = make(*SHAPES[shape], classes)
    splits, factors = three_folds(len(data.y)), np.r_[0.5, 3, np.ones(data.X.shape[1] - 2)]
    fit = data.fit(sf.ElasticNet([6, 30, 9], 0.7, factors=factors), cv=splits)
    assert list(column(fit, "lam")) == [6, 30, 9]
    penalty = 6, 0.7, factors
    expected = refitted_error(data, splits, *penalty)
    assert column(fit, "cv_error")[0] == pytest.approx(expected, rel=1e-4)
    if shape == "tall":
        unscaled = refitted_error(data, splits, *penalty, scaled=False)
        assert unscaled != pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("columns", [5, 520])
@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("kind", ["loo", "groups", "overlapping", "one split", "holdout"])
def test_each_kind_of_validation_equals_refitting(columns, classes, kind):
    data = make(14 if kind == "loo" else 40, columns, 1, classes)
    rows, penalty = np.arange(len(data.y)), (5, 0.9)
    if kind == "holdout":
        held = make(25, columns, 1, classes, seed=1)
        cv = sf.Holdout(held.X, held.y)
        losses = losses_and_gradients(held, refit(data, rows, *penalty))[0]
        expected = losses.mean() * (1 if classes else 2)
    else:
        splits = {
            "loo": [(np.delete(rows, row), [row]) for row in rows],
            "groups": three_folds(len(rows)),
            "overlapping": [(rows[:20], rows[20:30]), (rows[5:30], rows[25:])],
            "one split": [(rows[:25], rows[25:])],
        }[kind]
        cv = {"loo": "loo", "groups": sf.Groups(rows % 3)}.get(kind, splits)
        expected = refitted_error(data, splits, *penalty)
    fit = data.fit(sf.ElasticNet([50, 5], 0.9), cv=cv)
    assert column(fit, "cv_error")[1] == pytest.approx(expected, rel=1e-5)


def test_a_list_of_mixes_is_searched_like_each_alone():
    data, lams = make(*SHAPES["tall"], 0), [30, 10, 3]
    alone = [data.fit(sf.ElasticNet(lams, mix), cv=5) for mix in (0.2, 1)]
    both = data.fit(sf.ElasticNet(lams, [0.2, 1]), cv=5)
    expected = np.concatenate([column(fit, "cv_error") for fit in alone])
    np.testing.assert_allclose(column(both, "cv_error"), expected)
    np.testing.assert_allclose(both.coef, min(alone, key=lambda fit: fit.cv_error).coef)


@pytest.mark.parametrize("shape", [(300, 30), (60, 600)])
def test_the_search_agrees_with_scikit_learn(shape):
    data = make(*shape, 1, 0)
    alphas, splits = np.geomspace(2, 0.02, 20), three_folds(len(data.y))
    peer = linear_model.LassoCV(alphas=alphas, cv=splits, tol=1e-12, max_iter=10**6)
    peer.fit(data.X, data.y)
    fit = data.fit(sf.Lasso(len(data.y) * alphas), cv=splits, weights=None, standardize=False)
    np.testing.assert_allclose(column(fit, "cv_error"), peer.mse_path_.mean(axis=1), rtol=1e-8)
    np.testing.assert_allclose(fit.coef, peer.coef_, atol=1e-8)
    assert 0 < fit.size == np.count_nonzero(peer.coef_) < shape[1]


def test_elastic_net_counts_its_degrees_of_freedom_for_aic():
    data, lams = make(40, 25, 1, 0), np.geomspace(100, 0.01, 40)
    data = replace(data, X=data.X + 3 * data.X[:, 9:10], weights=np.ones(40))

    def aic(lam, shrunk):
        fit = data.fit(sf.ElasticNet(lam, 0.05), standardize=False)
        kept = (data.X - data.X.mean(axis=0))[:, fit.coef != 0]
        squares = np.linalg.svd(kept, compute_uv=False) ** 2
        return 40 * np.log(fit.train_error) + 2 * np.sum(squares / (squares + shrunk * 0.95 * lam))

    right, wrong = (lams[np.argmin([aic(lam, shrunk) for lam in lams])] for shrunk in (1, 0))
    fit = data.fit(sf.ElasticNet(lams, 0.05), standardize=False, rule="aic")
    assert fit.lam == right != wrong


@each_shape
@each_loss
def test_the_automatic_range_starts_at_no_terms_and_passes_the_minimum(shape, classes):
    data = make(*SHAPES[shape], classes)
    fit = data.fit(sf.Lasso(), cv=3, rule="min")
    lams = column(fit, "lam")
    assert column(fit, "size")[0] == 0 < data.fit(sf.Lasso(0.999 * lams[0])).size
    assert lams[-1] < fit.lam
    deeper = data.fit(sf.Lasso(lams[-1] * np.geomspace(1, 0.01, 4)), cv=3)
    assert column(deeper, "cv_error").min() > fit.cv_error * (1 - 1e-4)


@pytest.mark.parametrize("classes", [0, 2])
def test_the_automatic_range_reaches_a_column_in_tiny_units(classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 30))
    y = 3 * X[:, 0] + rng.normal(size=400)
    fit = sf.fit(
        X * np.r_[1e-7, np.ones(29)], y > 0 if classes else y,
        degree=1, penalty="lasso", standardize=False, rule="min",
    )  # fmt: skip
    assert fit.cv_error < (0.4 if classes else 1.3)


@each_shape
@pytest.mark.parametrize("classes", [0, 2])
def test_repeated_and_constant_columns_change_no_prediction(shape, classes):
    data = make(*SHAPES[shape], classes)
    X = np.c_[data.dense, -data.dense[:, :3], np.full(len(data.y), 0.1)]
    padded = replace(data, X=sparse.csr_array(X) if shape == "sparse" else X)
    plain, fit = data.fit(sf.Lasso(1.0)), padded.fit(sf.Lasso(1.0))
    assert fit.train_error == pytest.approx(plain.train_error, rel=1e-5)
    assert fit.coef[-1] == 0


@pytest.mark.parametrize(("first", "degree", "lam"), [(0, 7, 0.01), (0, 14, 1e-3), (1960, 5, 1e-4)])
def test_raw_powers_are_solved_exactly(first, degree, lam):
    rng = np.random.default_rng(0)
    x = first + rng.uniform(0, 60 if first else 10, 80)
    y = np.sin(10 * (x - first) / np.ptp(x)) + rng.normal(0, 0.1, 80)
    fit = sf.fit(x, y, degree=degree, penalty=sf.Lasso(lam), standardize=False)
    signs, active = np.r_[0, np.sign(fit.coef)], np.flatnonzero(np.r_[1, fit.coef])
    # Given the signs, the minimum solves a linear system, and must then bear those signs out.
    with mpmath.workdps(80):
        powers = np.vander([mpmath.mpf(value) for value in x], degree + 1, increasing=True)
        kept = powers[:, active]
        solved = mpmath.lu_solve((kept.T @ kept).tolist(), list(y @ kept - lam * signs[active]))
        slopes = (y - kept @ list(solved)) @ powers
    assert max(abs(slopes)) <= lam * (1 + 1e-9)
    np.testing.assert_allclose(coefficients(fit)[0, active], np.array(list(solved), float), 1e-3)


@pytest.mark.parametrize("classes", [0, 2])
def test_a_fit_that_misses_its_test_says_so(classes, monkeypatch):
    monkeypatch.setattr("snugfit.solvers.lasso.working_set.MAX_HESSIAN_TERMS", 0)
    monkeypatch.setattr("snugfit.solvers.lasso.working_set.MAX_STEPS", 2)
    with pytest.warns(sf.FitWarning, match="did not meet its optimality test"):
        make(*SHAPES["sparse"], classes).fit(sf.ElasticNet(0.01, 0.01))


def test_a_free_term_that_separates_the_classes_is_named():
    data = make(*SHAPES["tall"], 2)
    data.X[:, 5] = data.y * (data.X[:, 5] > 1)
    with pytest.warns(sf.FitWarning, match="separated by 'x5'"):
        data.fit(sf.Lasso(1.0, factors={"x5": 0}))
    assert not any("separated" in note for note in data.fit(sf.Lasso(1, factors={"x0": 0})).notes)


@pytest.mark.parametrize("classes", [2, 3])
def test_streamed_rows_give_the_answer_from_memory(classes, monkeypatch):
    data, penalty = make(3000, 8, 1, classes), sf.Lasso(np.geomspace(500, 0.5, 12))
    in_memory = data.fit(penalty, cv=4)
    monkeypatch.setattr("snugfit.rows.source.MAX_CACHED_CELLS", 0)
    monkeypatch.setattr("snugfit.solvers.lasso.by_passes.SAMPLE_CELLS", 64 * 500)
    streamed = data.fit(penalty, cv=4)
    np.testing.assert_allclose(column(streamed, "cv_error"), column(in_memory, "cv_error"), 1e-5)
    np.testing.assert_allclose(streamed.coef, in_memory.coef, atol=1e-7)


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("shape", [(120, 400), (400, 250)], ids=["wide", "tall"])
@pytest.mark.parametrize("standardize", [True, False])
def test_sparse_ridge_gives_the_dense_answer(classes, shape, standardize):
    data = make(*shape, 0.03, classes)
    data = replace(data, X=data.X @ sparse.diags_array(np.geomspace(1, 100, shape[1])))
    for penalty in sf.Ridge([300, 3]), sf.Ridge(budget=1e-3):
        settings = {"cv": three_folds(shape[0]), "standardize": standardize}
        with routes.using("sparse ridge"):
            fit = data.fit(penalty, **settings)
        dense = replace(data, X=data.dense).fit(penalty, **settings)
        assert fit.lam == pytest.approx(dense.lam, rel=1e-5)
        np.testing.assert_allclose(column(fit, "cv_error"), column(dense, "cv_error"), rtol=1e-4)
        np.testing.assert_allclose(coefficients(fit), coefficients(dense), atol=1e-5)


def test_sparse_input_far_too_large_to_be_dense():
    rng = np.random.default_rng(0)
    X = sparse.random_array((100_000, 200_000), density=2e-5, format="csr", rng=rng)
    y = 10 * X[:, :50].sum(axis=1) + rng.normal(0, 0.1, 100_000)
    fit = sf.fit(X, y, degree=1, penalty=sf.Lasso(1.0), standardize=False)
    residuals = y - fit.intercept - X @ fit.coef
    assert np.abs(X.T @ residuals).max() == pytest.approx(1.0, rel=1e-6)
    assert fit.coef[:50].any()


def read_case(shared, name):
    cases = json.loads((shared / "cases" / "cases.json").read_text())["cases"]
    checks = next(case["checks"] for case in cases if case["name"] == name)
    table = np.loadtxt(shared / "cases" / f"{name}.csv", delimiter=",", skiprows=1)
    answers = [check for check in checks if check.get("quantity") == "coefficients"]
    return table[:, :-1], table[:, -1], [list(check["value"].values()) for check in answers]


def test_the_intercept_is_not_penalised(shared):
    X, y, answers = read_case(shared, "intercept_not_penalised")
    for alpha, expected in zip([0.5, 100], answers, strict=True):
        fit = sf.fit(X, y, degree=1, penalty=sf.Lasso(alpha * len(y)))
        np.testing.assert_allclose(coefficients(fit)[0], expected, rtol=1e-6)


def test_a_small_penalty_on_correlated_columns(shared):
    X, y, [expected] = read_case(shared, "lasso_small_penalty")
    fit = sf.fit(X, y, degree=1, penalty=sf.Lasso(1e-4 * len(y)), standardize=False)
    np.testing.assert_allclose(coefficients(fit)[0], expected, atol=1e-7)


@pytest.mark.parametrize("standardize", [True, False])
def test_sparse_columns_of_mixed_scales(shared, standardize, monkeypatch):
    X, y, [expected] = read_case(shared, "sparse_mixed_scales")
    for most in 2500, 0:
        monkeypatch.setattr("snugfit.solvers.lasso.working_set.MAX_HESSIAN_TERMS", most)
        penalty = sf.Ridge(1e-4)
        with routes.using("sparse ridge"):
            fit = sf.fit(sparse.csr_array(X), y, degree=1, penalty=penalty, standardize=standardize)
        np.testing.assert_allclose(coefficients(fit)[0], expected, rtol=1e-4)


def test_the_published_lasso_on_prostate(shared):
    answers = json.loads((shared / "data/esl/answers.json").read_text())
    answer = answers["prostate"]["lasso_table_3_3"]
    table = np.genfromtxt(shared / "data/esl/prostate.csv", None, delimiter=",", names=True)
    X = np.column_stack([table[name] for name in answer["terms"][1:]])
    X, train = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1), table["train"] == "T"
    penalty = sf.Lasso(67 * answer["alpha"]["computed"])
    fit = sf.fit(X[train], table["lpsa"][train], degree=1, penalty=penalty)
    printed = [f"{value:.3f}" for value in coefficients(fit)[0]]
    assert printed == answer["coefficients"]["published"]
    np.testing.assert_allclose(coefficients(fit)[0], answer["coefficients"]["computed"], rtol=1e-7)
