"""What is said of a sparse model: its columns, their stability, and their copies."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import snugfit as sf


def planted(rows, columns, strength=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, strength * (X[:, 0] - X[:, 1]) + rng.normal(size=rows)


def test_noise_that_the_fit_keeps_is_not_stable():
    stable = 0
    for seed in range(3):
        fit = sf.fit(*planted(100, 1000, 0, seed), degree=1, penalty=sf.Lasso(18))
        assert fit.size > 15
        stable += np.sum(fit.kept_shares >= 0.8)
    assert stable <= 1


@pytest.mark.parametrize("penalty", ["lasso", sf.ElasticNet(mix=[0.5, 0.9]), sf.Subset(3)])
@pytest.mark.parametrize("classes", [False, True])
def test_signal_is_stable_and_luck_is_counted(penalty, classes):
    X, y = planted(300, 100, 2)
    fit = sf.fit(X, y > 0 if classes else y, degree=1, penalty=penalty, rule="one-se")
    shares = fit.kept_shares
    assert shares[:2].tolist() == [1, 1]
    assert np.median(shares) < 0.3
    count, luck = re.search(
        r"(\d+) terms reached 80%.* most (\S+) w", fit.summary().caption
    ).groups()
    assert int(count) == np.sum(shares >= 0.8)
    assert float(luck) == pytest.approx(shares.sum() ** 2 / 0.6 / 100, rel=0.05)


@pytest.mark.parametrize("kind", [sf.Groups, sf.TimeOrder])
def test_halves_keep_repeated_rows_together(kind):
    X, y = planted(60, 200, 0)
    ids = np.repeat(np.arange(60), 8)
    settings = {"degree": 1, "penalty": sf.Lasso(8 * 6)}
    assert np.sum(sf.fit(X[ids], y[ids], cv=10, **settings).kept_shares >= 0.8) > 2
    assert np.sum(sf.fit(X[ids], y[ids], cv=kind(ids), **settings).kept_shares >= 0.8) <= 1


def test_three_rows_are_too_few_to_halve():
    fit = sf.fit(*planted(3, 2), degree=1, penalty=sf.Lasso(0.1))
    assert fit.kept_shares.tolist() == (fit.coef != 0).tolist()
    assert "too few" in fit.summary().caption


def copies(fit):
    return [note.partition(": ")[2] for note in fit.notes if "exact copies" in note]


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.float32, sparse.csr_array])
def test_copies_of_kept_columns_are_named(form):
    X, y = planted(500, 21)
    X[:, 20], X[:, 6], X[:, 7] = X[:, 0], X[:, 5], X[:, 1]
    X[333, 7] += 0.01
    assert copies(sf.fit(form(X), y, degree=1, penalty=sf.Lasso(150))) == ["'x0' = 'x20'."]
    assert copies(sf.fit(form(X), y, degree=1)) == []


def towns():
    X, y = planted(300, 3)
    frame = pd.DataFrame(X, columns=["age", "size", "noise"])
    frame["town"] = np.array(["a", "b", "c"])[np.arange(300) % 3]
    frame["day"] = np.array(["u", "v", "w"])[np.arange(300) // 100]
    return frame, y + 3 * (frame["town"] == "b")


def test_a_renamed_category_is_a_copy():
    frame, y = towns()
    frame["code"] = frame["town"].map({"a": "z", "b": "x", "c": "y"})
    assert copies(sf.fit(frame, y, degree=1, penalty="lasso")) == ["'town' = 'code'."]


def test_print_names_the_columns_and_lists_only_non_zero_terms():
    text = str(sf.fit(*towns(), degree=1, penalty=sf.Lasso(60, by="column")))
    assert "lasso by column with lam 60" in text
    assert re.search(r"Kept +3 of 5 columns: age, size and town\n", text)
    assert re.search(r"Dropped +2 of 5 columns: noise and day\n", text)
    assert "town=c" in text
    assert "day=" not in text
