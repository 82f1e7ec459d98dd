"""The shapes solver at given penalties, against plain dense algebra."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import logsumexp

import snugfit as sf
from snugfit.solvers.shapes import validating
from snugfit.terms.shapes.table import Table
from snugfit.validation.splits import Validation, partition


def table(rows, levels=5, seed=0):
    """Two numbers, one with gaps, a category, an hour, and a score with a pair in it."""
    rng = np.random.default_rng(seed)
    a, b, hour = rng.normal(size=rows), rng.lognormal(size=rows), rng.uniform(0, 24, rows)
    level = rng.integers(levels, size=rows)
    score = np.sin(2 * a) + a * np.log(b) + np.cos(hour / 24 * 2 * np.pi)
    score += np.random.default_rng(9).normal(size=levels)[level]
    b[rng.random(rows) < 0.1] = np.nan
    return pd.DataFrame({"a": a, "b": b, "hour": hour, "kind": [f"k{i}" for i in level]}), score


SHAPES = {"shapes": {"hour": sf.Cycle(24)}, "interactions": [("a", "b"), ("a", "b", "hour")]}


def dense_problem(fit):
    """Every term of the fit as a plain column, by way of its table, and its penalty."""
    path, at = fit._study.outcome.choice
    posterior, X = path.fits[at].fit, path.problem.rows.whole().X
    columns = [np.ones((len(X), 1))]
    for component in posterior.objective.layout.components:
        cells = component.table(np.eye(component.width)).reshape(component.width, -1)
        columns.append(Table(component.axes).combine(X, cells).T)
    return np.hstack(columns), posterior.penalties


def ridge(Z, y, weights, penalties):
    return np.linalg.solve(Z.T * weights @ Z + np.diag(penalties), Z.T @ (weights * y))


@pytest.mark.parametrize("levels", [5, 64, 65, 200])
@pytest.mark.parametrize("rows", [1000, 1001, 20_000, 20_001])
def test_the_fit_is_the_penalised_least_squares_solution(rows, levels):
    """On both sides of the sizes at which terms become float32, tables, or a diagonal."""
    X, score = table(rows, levels)
    rng = np.random.default_rng(1)
    y, weights = rng.normal(score), rng.uniform(0.5, 2, rows)
    fit = sf.fit(X, y, weights=weights, **SHAPES)
    Z, penalties = dense_problem(fit)
    reference = Z @ ridge(Z, y, weights, penalties)
    # The distance is in units of the noise, of which the fit itself holds about its dof.
    distance = weights @ (fit.predict(X) - reference) ** 2
    assert distance < (0.01 * fit.dof if rows > 20_000 else 0.02)
    assert weights @ (Z @ ridge(Z, y, weights, 4 * penalties) - reference) ** 2 > 0.01 * fit.dof
    assert fit.train_error == pytest.approx(np.average((y - reference) ** 2, weights=weights), 1e-3)


@pytest.mark.parametrize("cv", ["loo", 4, sf.TimeOrder(folds=3)], ids=str)
def test_validation_equals_refits(cv):
    X, score = table(120)
    y = np.random.default_rng(1).normal(score, 0.5)
    fit = sf.fit(X, y, cv=cv, **SHAPES)
    (Z, penalties), folds = dense_problem(fit), fit._study.validation.folds
    cells, errors = folds.cell_of(np.arange(120)), []
    for train, test in zip(folds.train[:, cells], folds.test[:, cells], strict=True):
        errors += list((Z @ ridge(Z, y, 1.0 * train, penalties) - y)[test > 0] ** 2)
    assert fit.cv_error == pytest.approx(np.mean(errors), rel=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_classes_reach_the_optimum_and_leave_one_out_is_near_that_of_folds(classes):
    X, score = table(700)
    noisy = score + np.random.default_rng(1).logistic(size=700)
    y = np.searchsorted(np.quantile(noisy, np.arange(1, classes) / classes), noisy)
    fit = sf.fit(X, y, task="classification", **SHAPES)
    Z, penalties = dense_problem(fit)

    def chances(flat):
        scores = flat.reshape(-1, Z.shape[1]) @ Z.T
        scores = np.vstack([0 * scores, scores]) if classes == 2 else scores
        return np.exp(scores - logsumexp(scores, axis=0))

    def objective(flat):
        coef, p = flat.reshape(-1, Z.shape[1]), chances(flat)
        gradient = (p - np.eye(classes)[y].T)[-len(coef) :] @ Z + penalties * coef
        return (penalties * coef**2).sum() / 2 - np.log(p[y, range(700)]).sum(), gradient.ravel()

    # Each term is scaled by its curvature, as the penalties span many orders of magnitude.
    unit = np.tile(((Z**2).sum(axis=0) / 4 + penalties) ** -0.5, 1 if classes == 2 else classes)

    def scaled(flat):
        value, gradient = objective(unit * flat)
        return value, unit * gradient

    best = unit * minimize(scaled, 0 * unit, jac=True, method="L-BFGS-B", tol=1e-13).x
    assert_allclose(fit.predict_proba(X), chances(best).T, atol=2e-3)
    path, at = fit._study.outcome.choice
    from_folds = score_in_folds(path, at, 70)
    assert fit.cv_error == pytest.approx(from_folds, rel=0.02)
    assert fit.train_error < 0.96 * from_folds


def score_in_folds(path, at, count):
    folds = partition(lambda numbers: numbers % count, count)
    validation = Validation("folds", "", path.problem.rows.count, folds)
    return validating.score(replace(path.problem, validation=validation), path.fits[at].fit).error


def test_the_learned_penalty_of_levels_is_near_the_true_ratio_of_variances():
    rng = np.random.default_rng(0)
    level = rng.integers(1500, size=9000)
    y = rng.normal(0, 2, 1500)[level] + rng.normal(size=9000)
    fit = sf.fit(pd.DataFrame({"shop": [f"s{i}" for i in level]}), y)
    path, at = fit._study.outcome.choice
    assert path.fits[at].fit.penalties[-1] == pytest.approx(1 / 4, rel=0.15)


def test_lam_multiplies_every_penalty():
    X, score = table(400)
    y = np.random.default_rng(1).normal(score)
    usual, stiff = (sf.fit(X, y, penalty=sf.Ridge(lam), **SHAPES) for lam in (1, 30))
    assert stiff.lam == 30
    assert_allclose(dense_problem(stiff)[1], 30 * dense_problem(usual)[1])
    assert stiff.dof < 0.6 * usual.dof
