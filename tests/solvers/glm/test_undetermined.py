"""A split's refit keeps nothing that only its test rows determine."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import snugfit as sf

pytestmark = pytest.mark.filterwarnings("ignore::snugfit.FitWarning")


def wide(rng):
    X = rng.normal(size=(60, 150))
    return X, X[:, :5].sum(axis=1) / 3, np.arange(60) % 5


def in_groups(rng, size, groups=30):
    """Each group has its own indicator, and is left out whole."""
    group = np.repeat(np.arange(groups), size)
    X = np.column_stack([rng.normal(size=len(group)), np.eye(groups)[group]])
    return X, 0.3 * X[:, 0] + rng.normal(size=groups)[group], group % 5


TABLES = {
    "wide": wide,
    "small groups": lambda rng: in_groups(rng, 6),
    "large groups": lambda rng: in_groups(rng, 20),
    "few groups": lambda rng: in_groups(rng, 20, groups=10),
}


def held_out_and_refitted(table, family, lam):
    rng = np.random.default_rng(0)
    X, score, fold = TABLES[table](rng)
    y = np.exp(score + rng.normal(0, 0.2, len(X)))
    splits = [(np.flatnonzero(fold != at), np.flatnonzero(fold == at)) for at in range(5)]
    settings = {"degree": 1, "family": family, "penalty": sf.Ridge(lam), "standardize": False}
    refitted = np.empty(len(y))
    for train, test in splits:
        refitted[test] = sf.fit(X[train], y[train], **settings).predict(X[test])
    return y, sf.fit(X, y, cv=splits, **settings).held_out, refitted


@pytest.mark.parametrize("family", ["poisson", "gamma"])
@pytest.mark.parametrize("table", TABLES)
def test_held_out_predictions_are_those_of_fresh_fits_under_a_weak_ridge(table, family):
    _, held_out, refitted = held_out_and_refitted(table, family, 1e-7)
    assert_allclose(held_out, refitted, rtol=1e-3)


@pytest.mark.parametrize("table", TABLES)
def test_a_median_is_validated_as_by_fresh_fits(table):
    y, held_out, refitted = held_out_and_refitted(table, sf.Quantile(0.5), 1e-3)
    assert np.abs(y - held_out).mean() == pytest.approx(np.abs(y - refitted).mean(), rel=0.05)


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_with_no_penalty_a_split_takes_the_smallest_coefficients_as_a_fresh_fit_does(family):
    X, score, fold = wide(np.random.default_rng(0))
    splits = [(np.flatnonzero(fold != at), np.flatnonzero(fold == at)) for at in range(5)]
    fit = sf.fit(X, np.exp(score), degree=1, family=family, penalty=None, cv=splits)
    for train, test in splits:
        Z, base = (X - X[train].mean(axis=0)) / X.std(axis=0), score[train].mean()
        slopes = np.linalg.lstsq(Z[train], score[train] - base, rcond=1e-10)[0]
        assert_allclose(np.log(fit.held_out[test]), base + Z[test] @ slopes, atol=1e-4)


def test_a_median_that_passes_through_every_row_can_be_validated():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10, 9))
    y = 0.5 * X[:, 0] + 0.3 * rng.normal(size=10)
    medians, means = (
        sf.fit(X, y, degree=1, penalty=None, cv=5, family=v) for v in ("quantile", "gaussian")
    )
    assert 2 * medians.cv_error == pytest.approx(np.abs(y - means.held_out).mean(), rel=0.05)


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_leave_one_out_forgets_a_row_that_has_an_unpenalised_term_to_itself(family):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.eye(40)[:, :4], rng.normal(size=40)])
    y = np.exp(X @ [2, -2, 1, -1, 0.4] + rng.normal(0, 0.1, 40))
    settings = {"degree": 1, "family": family, "penalty": None}
    others = sf.fit(X[4:, 4:], y[4:], **settings).predict(X[:4, 4:])
    assert_allclose(sf.fit(X, y, cv="loo", **settings).held_out[:4], others, rtol=1e-3)
    assert_allclose(sf.fit(X, y, **settings).held_out[:4], others, rtol=0.1)
