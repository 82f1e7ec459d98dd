"""Fits do not disturb each other or BLAS, and are not disturbed by their caller."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from combinations.draws import Draw, predictions
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

import snugfit as sf

LAZY = {
    "cv_error": lambda fit, X: fit.cv_error,
    "expected_error": lambda fit, X: fit.expected_error,
    "curve": lambda fit, X: fit.curve["cv_error"],
    "interval": lambda fit, X: fit.predict_interval(X),
    "summary": lambda fit, X: fit.summary()["stderr"],
    "importance": lambda fit, X: fit.importance()["importance"],
    "learning_curve": lambda fit, X: fit.learning_curve()["cv_error"],
}
# A small X is copied, and a large one is watched.
SHAPES = {"small": (60, 3), "large": (14_000, 40)}


def arrays(shape):
    rng = np.random.default_rng(0)
    X, held = rng.normal(size=(2, *shape))
    return {
        "X": X,
        "y": X[:, 0] + rng.normal(size=len(X)),
        "weights": rng.uniform(1, 2, len(X)),
        "groups": rng.integers(8, size=len(X)),
        "times": rng.normal(size=len(X)),
        "train": np.arange(len(X) // 2),
        "held X": held,
        "held y": held[:, 0].copy(),
    }


def fixed_fit(given, changed):
    cv = {
        "groups": sf.Groups(given["groups"]),
        "times": sf.TimeOrder(given["times"]),
        "train": [(given["train"], given["train"] + len(given["train"]))],
    }.get(changed, sf.Holdout(given["held X"], given["held y"]) if "held" in changed else 3)
    settings = {"degree": 1, "penalty": sf.Ridge(1), "weights": given["weights"], "cv": cv}
    return sf.fit(given["X"], given["y"], **settings)


@pytest.mark.parametrize("size", SHAPES)
@pytest.mark.parametrize("changed", arrays((2, 1)))
def test_lazy_results_stay_right_or_refuse_after_the_caller_changes_an_array(size, changed):
    given = arrays(SHAPES[size])
    fit, untouched = fixed_fit(given, changed), fixed_fit(arrays(SHAPES[size]), changed)
    new = given["X"][:5].copy()
    given[changed][1::2] = given[changed][::2]
    for result in LAZY.values():
        if (size, changed) == ("large", "X"):
            with pytest.raises(sf.SnugfitError, match="X has been changed"):
                result(fit, new)
        else:
            assert_allclose(result(fit, new), result(untouched, new), rtol=1e-12)


def test_fits_on_several_threads_agree_and_leave_blas_as_it_was():
    draws = [
        Draw.of(seed, kind="array", factors="none", cv="folds", degree=2) for seed in range(12)
    ]

    def result(draw):
        fit = draw.fit()
        return np.append(predictions(fit, draw.data()[1].X), fit.cv_error)

    alone = list(map(result, draws))
    with threadpool_limits(3, "blas"), ThreadPoolExecutor(4) as pool:
        before = threadpool_info()
        together = list(pool.map(result, draws))
        assert threadpool_info() == before
    assert_allclose(np.concatenate(together), np.concatenate(alone), rtol=1e-10)


@pytest.mark.parametrize("classes", [False, True])
def test_a_default_search_on_many_rows_is_the_same_on_any_number_of_threads(classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 3))
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=len(X))
    results = []
    for threads in (1, 3):
        with threadpool_limits(threads):
            results.append(predictions(sf.fit(X, y > 0 if classes else y), X[:50]))
    assert_allclose(*results, atol=1e-8)
