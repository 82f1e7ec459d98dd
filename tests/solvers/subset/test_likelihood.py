"""Subsets for logistic models, against exhaustive search with scikit-learn."""

from itertools import combinations

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import snugfit as sf


def fit(X, y, size=None, keep=(), **options):
    penalty = sf.Subset(size, keep=keep)
    return sf.fit(X, y, degree=1, penalty=penalty, task="classification", **options)


def problem(seed, classes, rows=400, columns=6):
    """Column 0 is a noisy sum of columns 1 and 2, so greedy search takes it and must let it go."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    X[:, 0] = X[:, 1] + X[:, 2] + 0.9 * X[:, 0]
    scores = np.outer(X[:, 1] + X[:, 2], 1.5 * np.arange(classes))
    scores += X[:, 3:5] @ rng.normal(0, 0.1, (2, classes))
    return X + 0.1, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def exhaustive(X, y, size, weights=None, intercept=True):
    """The least log loss of any subset of this size, with its columns and model."""
    found = []
    for columns in map(list, combinations(range(X.shape[1]), size)):
        model = LogisticRegression(
            C=np.inf, solver="newton-cholesky", tol=1e-10, fit_intercept=intercept
        ).fit(X[:, columns], y, weights)
        loss = log_loss(y, model.predict_proba(X[:, columns]), sample_weight=weights)
        found.append((loss, columns, model))
    return min(found, key=lambda each: each[0])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("weighted", "intercept"), [(False, True), (True, True), (False, False)])
def test_small_problems_match_exhaustive_search(classes, weighted, intercept):
    X, y = problem(classes, classes)
    weights = np.random.default_rng(0).uniform(0.3, 3, len(y)) if weighted else None
    options = {"weights": weights, "intercept": intercept}
    best = [exhaustive(X, y, size, **options) for size in range(1, 5)]
    assert best[0][1] == [0]
    assert 0 not in best[1][1]
    curve = fit(X, y, range(1, 5), cv=3, **options).curve
    np.testing.assert_allclose(curve["train_error"], [each[0] for each in best], rtol=1e-8)
    pair, (_, columns, model) = fit(X, y, 2, **options), best[1]
    np.testing.assert_allclose(pair.predict_proba(X), model.predict_proba(X[:, columns]), atol=1e-7)
    assert any("local search" in note and "not proven" in note for note in pair.notes)


@pytest.mark.parametrize("classes", [2, 3])
def test_validation_repeats_the_search_in_every_split(classes):
    rng, rows = np.random.default_rng(1), np.arange(90)
    X, y = rng.normal(size=(90, 6)), rng.integers(classes, size=90)
    splits = [(rows[rows % 3 != fold], rows[rows % 3 == fold]) for fold in range(3)]
    losses, subsets = [], set()
    for train, test in splits:
        _, columns, model = exhaustive(X[train], y[train], 2)
        losses.append(log_loss(y[test], model.predict_proba(X[test][:, columns])))
        subsets.add(tuple(columns))
    assert len(subsets) > 1
    assert fit(X, y, 2, cv=splits).cv_error == pytest.approx(np.mean(losses), rel=1e-6)


def test_kept_constant_and_duplicate_columns():
    X, y = problem(0, 2)
    X = np.column_stack([X, X[:, 1], np.full(len(y), 7.0)])
    assert np.flatnonzero(fit(X, y, 2, keep="x5").coef).tolist() == [0, 5]
    everything = fit(X, y, 8)
    assert everything.size == 6
    assert everything.train_error == pytest.approx(exhaustive(X[:, :6], y, 6)[0])


def test_separation_is_named_and_stays_finite():
    X, _ = problem(0, 2, rows=60)
    result = fit(X, X[:, 3] > 0.5, 2)
    assert any("separated by 'x3'" in note for note in result.notes)
    assert np.isfinite(result.coef).all()
    assert np.isfinite(result.cv_error)


def test_automatic_size_among_more_columns_than_rows():
    X, y = problem(1, 2, rows=150, columns=400)
    result = fit(X, y, cv=5)
    assert result.coef[:3].any()
    assert result.size <= min(3, max(result.curve["size"]) - 5)
    assert result.cv_error < 0.8 * np.log(2)
