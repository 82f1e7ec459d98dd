"""Past each limit of docs/limits.md the refusal is clear, and takes next to no memory."""

import itertools
import os
import subprocess
import sys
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


def interaction_of(levels):
    rows = np.arange(20 * levels)
    table = {"a": [f"a{row % levels}" for row in rows], "b": [f"b{row // 20}" for row in rows]}
    return sf.fit(table, np.sin(rows), shapes={}, interactions=[("a", "b")])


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
    "cells of a subset's refits": (
        lambda: fit((4_000, 10, 2), penalty="subset", cv="loo"),
        "limit of 100,000,000 cells",
    ),
    "a monotone line": (
        lambda: fit((30, 2_000), monotone={"x0": "rising"}),
        "2,001 coefficients is past the limit of 2,000",
    ),
    "a named interaction": (lambda: interaction_of(317), "100,489 cells, and the limit is 100,000"),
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


CAPPED = """
import resource
import numpy as np
import snugfit as sf

resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, 4 * 10**9))
values = np.random.default_rng(0).normal(size=40_000)
X, y = np.lib.stride_tricks.sliding_window_view(values, 15_000)[:16_000], values[:16_000]
try:
    sf.fit(X, y, degree=1, penalty=None)
except sf.SnugfitError as error:
    print(error)
print(sf.fit(X[:2_000, :500], y[:2_000], degree=1, penalty=None).size)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap.")
def test_under_a_cap_on_memory_a_large_fit_is_refused_and_a_small_one_runs():
    alone = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    refusal, size = subprocess.check_output(
        [sys.executable, "-c", CAPPED], env=alone, text=True
    ).splitlines()
    assert "15,000 terms needs at least 5.4 GB of memory" in refusal
    assert size == "500"


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("can't start new thread")])
def test_memory_that_runs_out_part_way_is_explained(error):
    def run_out(*_):
        raise error

    with sf.on_progress(run_out), pytest.raises(sf.SnugfitError, match="not enough memory") as info:
        fit((30, 2, 2), degree=[1, 2])
    assert isinstance(info.value, MemoryError)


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
