"""Past each limit of docs/limits.md the refusal is clear, and takes next to no memory."""

import itertools
import tracemalloc

import numpy as np
import pytest
from sklearn.model_selection import LeaveOneOut

import snugfit as sf

# Each of these requests would take gigabytes.
ALLOWED_BYTES = 128e6


def data(rows, columns, classes=0):
    """Every row is a window on one short array, so that even a huge X takes no memory."""
    values = np.random.default_rng(0).normal(size=rows + columns)
    X = np.lib.stride_tricks.sliding_window_view(values, columns)[:rows]
    return X, (np.arange(rows) % classes).astype(str) if classes else values[-rows:]


def fit(shape, **settings):
    return sf.fit(*data(*shape), **{"degree": 1} | settings)


def lams(count):
    return np.geomspace(0.01, 100, count)


SMALL = 30, 2
PAST = {
    "degree": (lambda: fit(SMALL, degree=201), "from 0 to 200"),
    "terms": (lambda: fit((30, 100), degree=5), "9.66e.07 terms, too many"),
    "terms on many rows": (lambda: fit((21_000, 10), degree=8), "too many to fit in memory"),
    "ridge": (lambda: fit((20_001, 20_001)), "limit of 20,000"),
    "subset cells": (lambda: fit((20_001, 20_001), penalty="subset"), "limit of 400,000,000"),
    "classes": (lambda: fit((3_003, 2, 1_001)), "limit is 1,000"),
    "classes of a subset": (lambda: fit((620, 2, 31), penalty="subset"), "limit of 30"),
    "endless list": (lambda: sf.Ridge(itertools.count()), "more than 1,000,000"),
    "candidates": (
        lambda: fit(SMALL, degree=range(1, 12), penalty=sf.ElasticNet(lams(1000), lams(10) / 100)),
        "110,000 candidates, and the limit is 100,000",
    ),
    "candidates by terms": (
        lambda: fit((20, 10_000), penalty=sf.Lasso(lams(30_000))),
        "limit is 268,435,456",
    ),
    "candidates by splits": (
        lambda: fit((1_000, 300), penalty=sf.Ridge(lams(10_000)), cv=100),
        "limit is 268,435,456",
    ),
    "hessians by splits": (
        lambda: fit((2_000, 900, 2), penalty=None, cv=400).cv_error,
        "limit is 268,435,456",
    ),
    "folds": (lambda: fit((6_000, 2), cv=5_001), "limit of 5,000 splits"),
    "listed splits": (lambda: fit((100_000, 2), cv=LeaveOneOut()), "limit of 1,342 splits"),
    "refits": (lambda: fit((5_001, 2), penalty="lasso", cv="loo"), "limit is 5,000"),
    "cells of refits": (
        lambda: fit((1_000, 20_000), penalty="lasso", cv="loo"),
        "limit of 10,000,000,000 cells",
    ),
    "summaries": (lambda: fit((5_000, 2_000), cv=200), "200 splits of 2,000 terms"),
    "steps": (lambda: sf.GradientDescent(steps=10_000_001), "1 to 10,000,000"),
    "large values": (lambda: sf.fit([1e146, 1, 2], [1, 2, 4]), "1e.145"),
    "small values": (lambda: sf.fit([1e-150, 2e-150, 4e-150], [1, 2, 4]), "1e-145"),
    "raw powers": (
        lambda: sf.fit([1e20, 2e20, 3e20], [1, 2, 4], degree=8, standardize=False),
        "beyond the range of float64",
    ),
}


@pytest.fixture(scope="module", autouse=True)
def _loaded_solvers():
    """Imports are not part of a refusal's memory."""
    for penalty in ("lasso", "subset"):
        fit(SMALL, penalty=penalty)


def peak_of_refusal(attempt, words):
    tracemalloc.start()
    try:
        with pytest.raises(sf.SnugfitError, match=words):
            attempt()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", PAST)
def test_past_a_limit_the_refusal_is_clear_and_light(name):
    assert peak_of_refusal(*PAST[name]) < ALLOWED_BYTES


def test_an_oversized_model_file_is_refused_unread(tmp_path):
    path = tmp_path / "model.json"
    with path.open("wb") as file:
        file.truncate(2**30 + 1)
    assert peak_of_refusal(lambda: sf.load(path), "limit of 1 GiB") < ALLOWED_BYTES


def test_a_category_past_its_limit_is_pooled():
    city = [f"city {at % 600}" for at in range(7_200)]
    fitted = sf.fit({"city": city}, np.arange(7_200) % 600 / 7, degree=1, penalty=sf.Ridge(1))
    assert len(fitted.terms) == 500
    assert any("at most 500 levels" in note for note in fitted.notes)


def test_a_factor_may_be_listed_for_each_of_very_many_terms():
    factors = np.append(0, np.ones(120_000))
    fitted = fit((10, len(factors)), penalty=sf.Ridge(1e12, factors=factors))
    assert abs(fitted.coef[0]) > 1e6 * np.abs(fitted.coef[1:]).max()


def test_the_default_search_on_very_wide_data_stays_within_its_size():
    X, y = data(100, 20_000)
    tracemalloc.start()
    fitted = sf.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fitted.degree == 1
    assert peak < 3 * X.nbytes
