import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from snugfit.solvers.newton.hessians import MIN_CHOLESKY_UNKNOWNS, invert


@pytest.mark.parametrize("unknowns", [MIN_CHOLESKY_UNKNOWNS - 1, MIN_CHOLESKY_UNKNOWNS])
def test_the_inverse_includes_the_ridge(unknowns):
    rng = np.random.default_rng(0)
    X, ridge = rng.normal(size=(3, 30, unknowns)), rng.uniform(0.1, 2, (3, unknowns))
    hessians, identity = X.mT @ X, np.eye(unknowns)
    inverses = invert(hessians, ridge)
    assert_allclose(inverses @ (hessians + ridge[:, None] * identity) - identity, 0, atol=1e-10)
    assert not np.allclose(inverses @ hessians, identity, atol=1e-3)


def test_a_hessian_that_rounding_left_indefinite_still_gives_descent():
    X = np.random.default_rng(0).normal(size=(20, 60))
    hessian = X.T @ X - 1e-9 * np.eye(60)
    inverse = invert(hessian[None], np.zeros((1, 60)))[0]
    assert np.all(inverse.diagonal() > 0)
    assert_allclose(X @ inverse @ X.T, np.eye(20), atol=0.1)


def in_new_process(columns, report):
    script = f"""
import sys, numpy as np, snugfit as sf
from threadpoolctl import threadpool_info
from snugfit.rows.threads import held_blas
X = np.random.default_rng(0).normal(size=(1000, {columns} + 1))
with held_blas():
    sf.fit(X[:, 1:], X[:, 0] > X[:, 1], degree=1)
    print({report})
"""
    return subprocess.check_output([sys.executable, "-c", script], text=True).strip()


def test_a_small_search_does_not_wait_for_scipy():
    assert in_new_process(5, "'scipy.linalg' in sys.modules") == "False"


def test_a_wider_search_holds_scipys_blas_and_needs_no_spline():
    threads = "{each['num_threads'] for each in threadpool_info() if each['user_api'] == 'blas'}"
    loaded = "'scipy.linalg' in sys.modules, 'scipy.interpolate' in sys.modules"
    assert in_new_process(60, f"{threads}, {loaded}") == "{1} True False"
