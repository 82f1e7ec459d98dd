"""The routes that speed up ridge on a likelihood, against formulas and the plain route."""

import pickle

import numpy as np
import pytest
import reference as ref
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from seeded_data import columns_and_classes

import snugfit as sf
from snugfit.solvers import routes
from snugfit.solvers.glm import diagonal, interpolated
from snugfit.solvers.newton import truncated


def results_of(monkeypatch, owner, name):
    """A list that gathers what this function returns, to show that a shortcut was taken."""
    results, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: results.append(function(*given)) or results[-1])
    return results


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [(500, 150, 2), (200, 400, 2), (400, 60, 4)])
def test_a_fit_without_hessians_has_no_slope_left(monkeypatch, shape, intercept):
    X, y, w = columns_and_classes(*shape)
    X -= (not intercept) * X.mean(axis=0)
    found = results_of(monkeypatch, truncated, "minimise")
    constant = np.full(len(X), 3.0 * intercept)
    settings = {"degree": 1, "task": "classification", "weights": w, "intercept": intercept}
    fit = sf.fit(np.column_stack([X, constant]), y, penalty=sf.Ridge(10), **settings)
    assert found[0] is not None
    coef = np.atleast_2d(fit.coef)
    assert not coef[:, -1].any()
    scores = X @ coef[:, :-1].T + fit.intercept
    chances = expit(scores) if shape[2] == 2 else softmax(scores, axis=1)
    gradient = w[:, None] * (chances - np.eye(shape[2])[y][:, -len(coef) :])
    spread = np.sqrt(np.cov(X.T, aweights=w, ddof=0).diagonal())[:, None]
    slope, ridge = X.T @ gradient / spread, 10 * coef[:, :-1].T * spread
    assert_allclose(slope, -ridge, atol=1e-4)
    assert not np.allclose(slope, -1.001 * ridge, atol=1e-4)
    assert fit.train_error == pytest.approx(np.average(ref.log_losses(scores, y), weights=w))


def test_ill_conditioned_columns_send_a_fit_back_to_hessians(monkeypatch):
    X, y, _ = columns_and_classes(600, 160, strength=3)
    X = np.cumsum(np.cumsum(X / X.std(axis=0), axis=1), axis=1)
    found = results_of(monkeypatch, truncated, "minimise")
    fit = sf.fit(X, y, degree=1, penalty=sf.Ridge(0.001))
    assert found == [None]
    with routes.using("newton"):
        assert_allclose(fit.coef, sf.fit(X, y, degree=1, penalty=sf.Ridge(0.001)).coef)


@pytest.mark.parametrize("inputs", [5, 60, 150])
def test_a_fixed_logistic_fit_has_the_degrees_of_freedom_of_its_own_hessian(inputs):
    X, y, w = columns_and_classes(400, inputs, strength=4)
    fit = sf.fit(X, y, degree=1, penalty=sf.Ridge(10), weights=w)
    Z, _, l2 = ref.terms(X, w, 1)
    hessian = Z.T * (w * fit.predict_proba(X).prod(axis=1)) @ Z
    expected = np.trace(np.linalg.solve(hessian + np.diag(10 * l2), hessian))
    assert pickle.loads(pickle.dumps(fit)).dof == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("lams", [None, np.geomspace(1e4, 1, 40)], ids=["found", "listed"])
@pytest.mark.parametrize("shape", [(1200, 80, 2, 1), (250, 600, 2, 3), (900, 100, 2, 9)])
def test_a_diagonal_search_agrees_with_validating_every_penalty(monkeypatch, shape, lams):
    X, y, w = columns_and_classes(*shape)
    estimates = results_of(monkeypatch, diagonal, "estimated")
    fit = sf.fit(X, y, degree=1, penalty=sf.Ridge(lams), weights=w)
    assert estimates[0]
    each = sf.fit(X, y, degree=1, penalty=sf.Ridge(fit.curve["lam"]), weights=w, cv="loo")
    assert_allclose(fit.curve["train_error"], each.curve["train_error"], rtol=1e-3)
    assert_allclose(fit.curve["cv_error"], each.curve["cv_error"], rtol=0.02)
    assert_allclose(fit.curve["dof"], each.curve["dof"], rtol=0.02)
    assert fit.cv_error <= 1.001 * each.cv_error
    same = sf.fit(X, y, degree=1, penalty=sf.Ridge([fit.lam]), weights=w, cv="loo")
    assert fit.cv_error == pytest.approx(same.cv_error, rel=1e-5)
    assert_allclose(fit.predict_proba(X), same.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("lams", [None, np.geomspace(1e4, 1e-3, 40)], ids=["found", "listed"])
def test_hessians_take_over_where_the_diagonal_is_slow(monkeypatch, lams):
    X, y, _ = columns_and_classes(1500, 60, strength=25)
    quick = fit_by("newton", X, y, penalty=sf.Ridge(lams))
    fits = results_of(monkeypatch, diagonal, "_fit")
    slow = fit_by("diagonal newton", X, y, penalty=sf.Ridge(lams))
    assert not all(each.converged.all() for each in fits)
    assert slow.lam == quick.lam
    assert_allclose(slow.coef, quick.coef, rtol=1e-4, atol=1e-8)


def test_the_diagonal_route_leaves_levels_of_one_row_to_hessians():
    X, y, _ = columns_and_classes(2_000, 55, strength=7)
    X[:, -5:] = np.eye(2_000, 5)
    settings = {"degree": 1, "penalty": sf.Ridge(np.geomspace(1e4, 1e-4, 40))}
    expected = sf.fit(X, y, cv="loo", **settings).curve["cv_error"]
    assert_allclose(sf.fit(X, y, **settings).curve["cv_error"], expected, rtol=0.02)


def fit_by(route, *given, **settings):
    with routes.using(route):
        return sf.fit(*given, degree=1, **settings)


LONG_LIST = np.geomspace(1e4, 0.1, 25)


@pytest.mark.parametrize(
    ("shape", "lam", "route"),
    [
        ((400, 20), 1.0, "newton"),
        ((400, 200), 1.0, "truncated newton"),
        ((1_000, 46), None, "newton"),
        ((1_000, 47), None, "diagonal newton"),
        ((1_000, 47, 3), None, "newton"),
        ((300, 4), LONG_LIST[1:], "newton"),
        ((300, 4), LONG_LIST, "interpolated newton"),
        ((3_999, 4), None, "newton"),
        ((4_000, 4), None, "tall newton"),
    ],
)
def test_each_side_of_a_change_of_route_gives_the_plain_fit(monkeypatch, shape, lam, route):
    X, y, w = columns_and_classes(*shape)
    taken = results_of(monkeypatch, routes, "route_for")
    settings = {"penalty": sf.Ridge(lam), "weights": w, "task": "classification"}
    fit = sf.fit(X, y, degree=1, **settings)
    assert taken[0].name == route
    plain = fit_by("newton", X, y, **settings)
    assert fit.lam == pytest.approx(plain.lam)
    assert_allclose(fit.predict_proba(X), plain.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("route", ["diagonal newton", "interpolated newton"])
@pytest.mark.parametrize(
    "lams",
    [
        np.append(LONG_LIST, np.nextafter(LONG_LIST, 0)),
        np.linspace(3, 3.001, 30),
        np.append(LONG_LIST, 0),
        np.random.default_rng(0).permutation(np.repeat(LONG_LIST, 2)),
    ],
    ids=["pairs a rounding apart", "all nearly equal", "with zero", "shuffled and repeated"],
)
def test_an_awkward_list_is_estimated_as_well_as_an_even_one(route, lams):
    X, y, _ = columns_and_classes(1_000, 50)
    fit, plain = (fit_by(each, X, y, penalty=sf.Ridge(lams)) for each in (route, "newton"))
    assert_allclose(fit.curve["cv_error"], plain.curve["cv_error"], rtol=5e-3)
    assert fit.cv_error == pytest.approx(plain.cv_error, rel=1e-5)


def test_asking_about_an_estimated_penalty_leaves_the_path_as_it_was(monkeypatch):
    X, y, _ = columns_and_classes(300, 4)
    paths = results_of(monkeypatch, interpolated, "GlmPath")
    fit_by("interpolated newton", X, y, penalty=sf.Ridge(LONG_LIST))
    before = paths[0].coefs()
    exact = [paths[0].coef(index) for index in range(len(LONG_LIST))]
    assert np.array_equal(paths[0].coefs(), before)
    assert_allclose(before, exact, atol=1e-3 * np.abs(before).max())


@pytest.mark.parametrize("strength", [25, 60])
def test_poor_estimates_on_nearly_separated_classes_do_not_move_the_choice(strength):
    X, y, _ = columns_and_classes(1_500, 60, strength=strength)
    penalty = sf.Ridge(np.geomspace(1e4, 1e-4, 60))
    fit, plain = (fit_by(route, X, y, penalty=penalty) for route in ("diagonal newton", "newton"))
    assert fit.lam == plain.lam
