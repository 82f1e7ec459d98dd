"""The routes for many classes, against the plain route and against formulas."""

import numpy as np
import pytest
import reference as ref
from numpy.testing import assert_allclose
from scipy.special import softmax

import snugfit as sf
from snugfit.solvers import routes
from snugfit.solvers.glm import likelihood
from snugfit.solvers.lasso import working_set
from snugfit.terms.shapes import table


def classes_of(rows, columns, classes, strength=0.8, alike=1, seed=0):
    """Off-centre, correlated columns. Classes come in sets of `alike` that share their slopes."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))
    slopes = np.repeat(rng.normal(size=(columns, classes // alike)), alike, axis=1)
    scores = strength * X @ slopes + rng.gumbel(size=(rows, classes))
    return 3 + X * np.geomspace(0.1, 10, columns), scores.argmax(axis=1)


def line(X, y, route, **settings):
    with routes.using(route):
        return sf.fit(X, y, degree=1, task="classification", **settings)


@pytest.mark.parametrize(
    ("shape", "strength", "alike"),
    [((900, 5, 10), 0.8, 1), ((1000, 6, 12), 5, 2), ((400, 30, 8), 0.1, 1), ((700, 3, 45), 0.5, 1)],
)
def test_blocks_choose_and_fit_as_whole_hessians_do(shape, strength, alike):
    X, y = classes_of(*shape, strength, alike)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    quick, plain = (line(X, y, name, weights=weights) for name in ("blockwise newton", "newton"))
    assert quick.lam == pytest.approx(plain.lam)
    assert quick.cv_error == pytest.approx(plain.cv_error, rel=1e-4)
    assert_allclose(quick.predict_proba(X), plain.predict_proba(X), atol=1e-6)
    near = np.abs(np.log(quick.curve["lam"] / quick.lam)) < 2.5
    errors = np.interp(-quick.curve["lam"], -plain.curve["lam"], plain.curve["cv_error"])
    assert_allclose(quick.curve["cv_error"][near], errors[near], rtol=0.03)


@pytest.mark.parametrize("block_width", [150, 0], ids=["blocks", "diagonal"])
def test_without_a_hessian_the_fit_has_no_slope_left(monkeypatch, block_width):
    monkeypatch.setattr(likelihood, "MAX_BLOCK_WIDTH", block_width)
    X, y = classes_of(900, 4, 45, strength=0.4)
    fit = line(X, y, "newton", penalty=sf.Ridge(3))
    residuals = softmax(X @ fit.coef.T + fit.intercept, axis=1) - (y[:, None] == fit.classes)
    slope, ridge = X.T @ residuals / X.std(axis=0)[:, None], 3 * (fit.coef * X.std(axis=0)).T
    assert_allclose(slope, -ridge, atol=2e-3)
    assert not np.allclose(slope, -1.01 * ridge, atol=2e-3)


def test_a_lasso_is_the_same_when_its_rounds_hold_one_penalty(monkeypatch):
    X, y = classes_of(600, 4, 12)
    settings = {"penalty": sf.Lasso([8, 7, 6, 5]), "cv": 3}
    plain = line(X, y, "lasso by passes", **settings)
    monkeypatch.setattr(working_set, "MAX_ROUND_SCORES", 1)
    fit = line(X, y, "lasso by gradient steps", **settings)
    assert_allclose(fit.curve["cv_error"], plain.curve["cv_error"], rtol=1e-4)
    assert_allclose(fit.predict_proba(X), plain.predict_proba(X), atol=1e-6)


def test_a_constant_is_each_class_share_in_every_split():
    y, X = np.arange(900) ** 2 // 7 % 47, np.zeros((900, 1))
    weights, splits = 1.0 + np.arange(900) % 3, ref.interleaved_folds(900, 4)
    settings = {"degree": 0, "task": "classification", "weights": weights, "cv": splits}
    with routes.using("class shares"):
        fit = sf.fit(X, y, **settings)
    total = 0
    for train, test in splits:
        shares = np.bincount(y[train], weights[train]) / weights[train].sum()
        total -= weights[test] @ np.log(shares[y[test]])
    assert fit.cv_error == pytest.approx(total / weights.sum())
    shares = np.bincount(y, weights)[fit.classes] / weights.sum()
    assert_allclose(fit.predict_proba(X[:1])[0], shares)
    assert fit.train_error == pytest.approx(-shares @ np.log(shares))


def test_shapes_are_the_same_whichever_way_residuals_are_summed(monkeypatch):
    X, y = classes_of(1_500, 3, 12)
    X[:, 0] = np.exp(10 * X[:, 0] - 30)
    fit = sf.fit(X, y, task="classification", shapes={})
    monkeypatch.setattr(table, "MANY_SETS", 10**6)
    plain = sf.fit(X, y, task="classification", shapes={})
    assert_allclose(fit.predict_proba(X), plain.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("classes", [3, 8, 20])
def test_straight_shapes_are_as_optimistic_as_a_line_whose_hessian_is_whole(classes):
    X, y = classes_of(1_500, 5, classes)
    shapes = sf.fit(X, y, task="classification", shapes="line", interactions=False)
    exact = line(X, y, "newton")
    optimism = [fit.cv_error - fit.train_error for fit in (shapes, exact)]
    assert optimism[0] == pytest.approx(optimism[1], rel=0.06)


def test_shapes_among_too_many_classes_for_a_hessian_say_how_they_were_validated():
    X, y = classes_of(1_500, 2, 45, strength=2)
    fit = sf.fit(X, y, task="classification", shapes="line")
    assert "by leave-one-out" in str(fit)
    assert not any("in place of" in note for note in fit.notes)
