"""The wide lasso uses as many threads as it is given, and its result does not depend on them."""

import threading
import time

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import snugfit as sf
from snugfit.rows.threads import check_interrupt, in_order, with_helpers
from snugfit.solvers.lasso import proximal_gradient, working_set


def wide_fit(classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(160, 700))
    y = X[:, :60].sum(axis=1) + rng.normal(size=160)
    penalty = sf.ElasticNet([12, 9, 7, 5] if classes else [120, 90, 70, 50], 0.3)
    fit = sf.fit(X, y > 0 if classes else y, degree=1, penalty=penalty, cv=3)
    return np.concatenate([fit.coef, fit.curve["cv_error"]])


@pytest.fixture(autouse=True)
def _small_tiles(monkeypatch):
    monkeypatch.setattr(working_set, "TILE_CELLS", 1)
    monkeypatch.setattr(proximal_gradient, "TILE_CELLS", 1)
    monkeypatch.setattr(proximal_gradient, "MIN_TILE_ROWS", 20)


@pytest.mark.parametrize("classes", [False, True])
def test_every_digit_is_the_same_on_any_number_of_threads(classes):
    results = []
    for threads in (1, 2, 3, 8):
        with threadpool_limits(threads):
            results.append(wide_fit(classes).tolist())
    assert results[1:] == results[:-1]
    assert np.count_nonzero(results[0]) > 40


@pytest.mark.parametrize("threads", [2, 4, 8])
@pytest.mark.parametrize("place", [(working_set, "product"), (proximal_gradient, "part")])
def test_as_many_products_run_at_once_as_there_are_threads(monkeypatch, threads, place):
    """Each call waits until one has begun on every thread, which too few could never do."""
    plain, busy, met = getattr(*place), set(), threading.Event()

    def waiting(*given):
        busy.add(threading.get_ident())
        if len(busy) >= threads:
            met.set()
        assert met.wait(20)
        return plain(*given)

    monkeypatch.setattr(*place, waiting)
    with threadpool_limits(threads):
        wide_fit(classes=True)
    assert met.is_set()


def test_helpers_stop_when_the_caller_has_gone():
    began, ended = threading.Event(), threading.Event()

    def endless(_):
        began.set()
        while True:
            check_interrupt()
            time.sleep(0.001)

    def task(fails):
        if not fails:
            try:
                return list(in_order(endless, range(2)))
            finally:
                ended.set()
        began.wait(20)
        raise KeyError

    with threadpool_limits(4):
        with pytest.raises(KeyError):
            with_helpers(task, [True, False])
        # A task restores BLAS's threads as it ends, which must come before this limit is lifted.
        assert ended.wait(20)
