"""The lasso's hard cases: many non-zero terms, nearly dependent ones, and the end of its range."""

from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from lasso_reference import column, make, refitted_error, three_folds
from sklearn import linear_model

import snugfit as sf
from snugfit.solvers import routes
from snugfit.solvers.lasso import batch
from snugfit.solvers.lasso.optimality import Tolerance


@pytest.mark.parametrize(("classes", "mix"), [(0, 0.02), (2, 0.9), (3, 0.5)])
@pytest.mark.parametrize("steps", [150, 2], ids=["together", "given up"])
def test_folds_with_many_terms_equal_refitting(classes, mix, steps, monkeypatch):
    monkeypatch.setattr("snugfit.solvers.lasso.proximal_gradient.MAX_STEPS", steps)
    rounds = Mock(wraps=batch.descend)
    monkeypatch.setattr(batch, "descend", rounds)
    data, splits = make(150, 600, 1, classes), three_folds(150)
    data.X[:, 7], lams = 0, np.geomspace(12, 2, 15) / (1 if classes else 0.1)
    fit = data.fit(sf.ElasticNet(lams, mix), cv=splits)
    assert rounds.call_count > (2 if steps > 2 else 0)
    error = column(fit, "cv_error")[-1]
    assert error == pytest.approx(refitted_error(data, splits, lams[-1], mix), rel=2e-4)
    assert error != pytest.approx(refitted_error(data, splits, lams[-5], mix), rel=2e-4)


def test_steps_that_run_away_on_a_common_factor_are_not_kept():
    data, penalty = make(2000, 400, 1, 2), sf.Lasso(np.geomspace(20, 0.5, 40))
    data.X[:] += 2 * np.random.default_rng(1).normal(size=(2000, 1))
    fit = data.fit(penalty, cv=3)
    with routes.using("lasso by columns"):
        by_factors = data.fit(penalty, cv=3)
    np.testing.assert_allclose(column(fit, "cv_error"), column(by_factors, "cv_error"), rtol=5e-3)


def test_a_runaway_loss_does_not_loosen_the_test():
    test = Tolerance(1e-4, np.ones(2), weight=100, null_loss=69, squared=False)
    assert test.allowed(1e9)[0] == test.allowed(69)[0] > test.allowed(10)[0]


def test_the_automatic_range_ends_where_the_error_comes_to_rest():
    data = make(200, 15, 1, 0)
    errors = column(data.fit(sf.Lasso(), cv=5), "cv_error")
    unpenalised = data.fit(sf.Lasso([1e-9, 1e-10]), cv=5).cv_error
    assert np.count_nonzero(np.isclose(errors[errors.argmin() :], unpenalised, rtol=4e-3)) < 3
    assert errors[-1] == pytest.approx(unpenalised, rel=6e-3)


def waves_of_classes(first, classes):
    rng = np.random.default_rng(0)
    x = first + rng.uniform(0, 60 if first else 10, 150)
    scores = np.outer(np.sin(10 * (x - first) / np.ptp(x)), np.linspace(-1, 1, classes))
    return x, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("first", "degree"), [(0, 14), (1960, 5)])
def test_classes_on_raw_powers_reach_the_minimum(classes, first, degree):
    (x, y), lam = waves_of_classes(first, classes), 1e-12
    settings = {"degree": degree, "task": "classification"}
    fit = sf.fit(x, y, penalty=sf.Lasso(lam), standardize=False, **settings)
    # So slight a penalty leaves the plain fit, which a well-conditioned basis finds with ease.
    basis = np.polynomial.legendre.legvander(2 * (x - x.min()) / np.ptp(x) - 1, degree)[:, 1:]
    peer = linear_model.LogisticRegression(C=1e12, solver="newton-cg", tol=1e-10).fit(basis, y)
    expected = -peer.predict_log_proba(basis)[np.arange(len(y)), y].mean()
    assert fit.train_error == pytest.approx(expected, rel=1e-3)


def test_raw_powers_too_many_to_polish_are_doubted(monkeypatch):
    monkeypatch.setattr("snugfit.solvers.lasso.polish.MAX_QR_WIDTH", 0)
    with pytest.warns(sf.FitWarning, match="did not meet its optimality test"):
        sf.fit(*waves_of_classes(1960, 2), degree=5, penalty=sf.Lasso(1e-4), standardize=False)


def test_a_search_on_raw_powers_doubts_its_rough_errors():
    penalty = sf.Lasso([1e-6, 1e-7])
    with pytest.warns(sf.FitWarning) as caught:
        sf.fit(*waves_of_classes(1960, 2), degree=5, penalty=penalty, standardize=False, cv=3)
    assert any("are inexact" in str(each.message) for each in caught)


def test_a_huge_penalty_leaves_the_share_of_each_class():
    data = make(60, 4, 1, 2)
    fit = data.fit(sf.Lasso(1e300), degree=2, weights=None)
    assert fit.size == 0
    assert fit.intercept == pytest.approx(np.log(data.y.sum() / (1 - data.y).sum()))


def test_degrees_of_freedom_of_a_wide_elastic_net_are_near_the_exact_ones():
    X = np.random.default_rng(0).normal(size=(100, 400))
    fit = sf.fit(
        X, X[:, :20].sum(axis=1), degree=1, penalty=sf.ElasticNet(200, 0.01), standardize=False
    )
    active = (X - X.mean(axis=0))[:, fit.coef != 0]
    squares = np.linalg.svd(active, compute_uv=False) ** 2
    assert fit.dof == pytest.approx(1 + np.sum(squares / (squares + 198)), rel=0.03)


def rare_levels(classes, rows=1500):
    """A rare outcome, and a category whose small levels hold only one class."""
    rng = np.random.default_rng(0)
    levels = np.minimum(rng.geometric(0.15, rows), 30)
    frame = pd.DataFrame({"x": rng.normal(size=rows), "level": [f"L{k}" for k in levels]})
    scores = np.outer(frame["x"], np.arange(classes)) - 3 * (np.arange(classes) > 0)
    return frame, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("rule", ["min", "aic"])
def test_the_range_stops_before_rare_levels_separate_the_classes(classes, rule):
    settings = {"degree": 1, "task": "classification", "rule": rule}
    fit = sf.fit(*rare_levels(classes), penalty="lasso", **settings)
    assert 0.03 * fit.lam < fit.curve["lam"][-1] < fit.lam
    assert not any("optimality" in note for note in fit.notes)
    deeper = sf.Lasso(fit.lam * np.geomspace(1, 1e-3, 7))
    assert sf.fit(*rare_levels(classes), penalty=deeper, **settings).lam == pytest.approx(fit.lam)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("gap", [1e-2, 1e-3, 1e-4])
def test_the_range_reaches_signal_in_the_difference_of_two_columns(classes, gap):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 30))
    scores = np.outer(0.5 * X[:, 2] + 2 * X[:, 1], np.arange(classes))
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    settings = {"degree": 1, "task": "classification", "penalty": "lasso"}
    plain = sf.fit(X, y, **settings)
    X[:, 1] = X[:, 0] + gap * X[:, 1]
    assert sf.fit(X, y, **settings).cv_error < 1.15 * plain.cv_error


def test_the_intercepts_of_several_classes_do_not_drift_off_together():
    fit = sf.fit(*rare_levels(4), degree=1, task="classification", penalty="lasso")
    assert max(np.abs(each.coef).max() for each in fit._study.outcome.choice.path.found) < 50
