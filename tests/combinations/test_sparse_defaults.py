"""Subsets and lassos together with the default search for a degree."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import snugfit as sf


def straight(rows=60, columns=2):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    return X, X[:, 0] + rng.normal(size=rows)


@pytest.mark.parametrize(("rows", "size"), [(60, 1), (60, 2), (60, 3), (60, 7), (12_000, 4)])
def test_a_subset_has_the_size_asked_for_even_beyond_the_linear_terms(rows, size):
    assert sf.fit(*straight(rows), penalty=sf.Subset(size)).size == size


def test_a_kept_power_is_in_the_model_though_a_line_would_do():
    fit = sf.fit(*straight(), penalty=sf.Subset(keep="x1^2"))
    assert any("x1" in term and "^2" in term for term in np.array(fit.terms)[fit.coef != 0])


def test_only_degrees_that_can_hold_the_subset_compete():
    assert sf.fit(*straight(), degree=[1, 2], penalty=sf.Subset(3)).size == 3


def test_a_subset_larger_than_a_small_refit_still_has_a_learning_curve():
    fit = sf.fit(*straight(12, 9), degree=1, penalty=sf.Subset(8))
    assert np.isfinite(fit.learning_curve()["cv_error"]).all()


def test_every_term_of_a_curved_lasso_has_its_share_of_the_folds():
    X, y = straight(200)
    fit = sf.fit(X, 3 * y + 3 * X[:, 1] ** 2, penalty="lasso")
    assert fit.degree > 1
    assert fit.kept_shares[fit.terms.index("clip(x0)")] == 1
    assert np.isfinite(fit.kept_shares).all()


def test_which_inputs_may_interact_does_not_depend_on_their_order():
    X, y = straight(300, 40)
    y += 3 * X[:, 0] * X[:, 1] + 0.6 * X[:, 1]
    forward, backward = (sf.fit(each, y, penalty=sf.Subset(1)) for each in (X, X[:, ::-1]))
    assert_allclose(forward.predict(X), backward.predict(X[:, ::-1]), atol=1e-9)
    assert forward.train_error < y.var() / 3


@pytest.mark.parametrize("degree", ["auto", 4])
def test_importance_is_the_change_when_a_column_is_shuffled(degree):
    X, y = straight(1_500, 3)
    X[:, 2] = np.exp(X[:, 2] / 2)
    fit = sf.fit(X, y + X[:, 0] * X[:, 1] + 3 * np.log(X[:, 2]), degree=degree)
    table, rng = fit.importance(), np.random.default_rng(1)
    for name, importance in zip(table["column"], table["importance"], strict=True):
        shuffled = np.where(np.arange(3) == int(name[1:]), rng.permutation(X), X)
        change = fit.predict(shuffled) - fit.predict(X)
        assert_allclose(importance, np.sqrt(np.mean(change**2) / 2), rtol=0.12)


def test_a_subset_finds_a_product_of_inputs_that_do_nothing_alone():
    X, y = straight(300, 14)
    fit = sf.fit(X, y + 2 * X[:, 5] * X[:, 9], penalty="subset")
    assert fit.cv_error < 1.5
