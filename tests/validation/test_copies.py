"""The default validation keeps copies and replicates together, and only those."""

import numpy as np
import pytest
from scipy import sparse

import snugfit as sf


def kept_together(fit):
    assert fit.cv_error > 0
    return [note.split()[2] for note in fit.notes if note.startswith("Validation keeps")]


def noisy(rows, width, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, width))
    return X, X[:, 0] + rng.normal(size=rows)


@pytest.mark.parametrize("penalty", ["ridge", "lasso", None, sf.Ridge(1e-3)])
def test_every_automatic_validation_is_honest_about_copies(penalty):
    X, y = noisy(60, 40)
    rows = np.random.default_rng(0).permutation(240) // 4
    fit = sf.fit(X[rows], y[rows], degree=1, penalty=penalty)
    assert kept_together(fit) == ["copies"]
    assert fit.cv_error > 0.7  # The noise is 1.
    assert sf.fit(X[rows], y[rows], degree=1, penalty=penalty, cv=10).cv_error < 0.6


def test_a_fixed_line_is_not_judged_against_a_rival_that_memorises():
    X, y = noisy(80, 4)
    assert sf.fit(np.tile(X, (3, 1)), np.tile(y, 3), degree=1, penalty=None).verdict == "good"


def test_a_small_oversampled_class_gains_no_auc():
    X, _ = noisy(1000, 30)
    rows = np.r_[:1000, np.tile(np.arange(12), 3)]
    fit = sf.fit(X[rows], rows < 12, degree=1)
    assert kept_together(fit) == ["copies"]
    assert fit.auc < 0.7 < sf.fit(X[rows], rows < 12, degree=1, cv=10).auc


def test_replicates_with_their_own_noise_and_sparse_copies():
    X, y = noisy(50, 30)
    measured = y.repeat(3) + np.random.default_rng(1).normal(0, 0.1, 150)
    assert kept_together(sf.fit(X.repeat(3, axis=0), measured, degree=1)) == ["replicates"]
    thin = sparse.csr_array((X * (X > 0.5)).repeat(3, axis=0))
    assert kept_together(sf.fit(thin, y.repeat(3), degree=1)) == ["copies"]


@pytest.mark.parametrize("order", ["adjacent", "appended", "shuffled"])
@pytest.mark.parametrize("rows", [20_000, 20_002, 80_002])
def test_copies_are_found_at_any_size_and_in_any_order(rows, order):
    X, y = noisy(rows // 2, 2)
    taken = {
        "adjacent": np.arange(rows) // 2,
        "appended": np.arange(rows) % len(y),
        "shuffled": np.random.default_rng(0).permutation(rows) // 2,
    }[order]
    fit = sf.fit(X[taken], y[taken], degree=1)
    assert f"{rows // 2:,} rows of {rows:,} repeat" in fit.notes[0]


@pytest.mark.parametrize("seed", range(5))
def test_rows_that_share_categories_or_doses_are_not_copies(seed):
    rng = np.random.default_rng(seed)
    levels, noise = rng.integers(0, 4, (600, 4)), rng.normal(size=600)
    severity = rng.exponential(size=(600, 1)) ** 2
    grades = np.minimum(rng.poisson(severity, (600, 9)), 9)
    doses = np.arange(30.0).repeat(20)
    for X, y in [
        (levels, levels[:, 0] + noise),
        (levels, levels.sum(axis=1) > 6),
        (levels, noise > 2),
        (grades, severity[:, 0] > 2),
        (doses, doses + noise),
    ]:
        assert not kept_together(sf.fit(X, y, degree=1))
