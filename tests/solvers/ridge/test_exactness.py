"""Awkward columns, against 60-digit arithmetic."""

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import snugfit as sf


def precise_ridge(X, y, lam, degree=1):
    """Intercept and coefficients for raw powers of each column, and the fitted values."""
    with mpmath.workdps(200):
        powers = range(1, degree + 1)
        Z = mpmath.matrix(
            [[1] + [mpmath.mpf(v) ** d for d in powers for v in r] for r in X.tolist()]
        )
        penalty = mpmath.diag([0] + [lam] * (Z.cols - 1))
        coef = (Z.T * Z + penalty) ** -1 * (Z.T * mpmath.matrix(y.tolist()))
        return np.array(list(coef), dtype=float), np.array(list(Z * coef), dtype=float)


def noisy(rows, inputs, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, inputs))
    return X, X.sum(axis=1) + np.sin(2 * X[:, 0]) + rng.normal(size=rows)


@pytest.mark.parametrize("lam", [0, 1e-20, 1e-6, 1.0, 1e12])
@pytest.mark.parametrize("rows", [40, 6])
def test_raw_ridge_with_units_from_1e_minus_15_to_1e15(rows, lam):
    X, y = noisy(rows, 7)
    X *= 10.0 ** np.array([5, -15, 0, 15, -5, 10, -10])
    if rows < 8 and lam == 0:
        lam = 1e-28
    fit = sf.fit(X, y, degree=1, penalty=sf.Ridge(lam), standardize=False)
    assert_allclose([fit.intercept, *fit.coef], precise_ridge(X, y, lam)[0], rtol=1e-7)


@pytest.mark.parametrize("lam", [1e-8, 1.0, 1e8])
@pytest.mark.parametrize(
    ("origin", "unit", "degree"),
    [(1990, 20, 5), (1.7e9, 1e6, 3), (0, 1e-3, 6), (0, 1e4, 6), (3, 1, 12), (0, 1e-15, 2)],
)
def test_raw_ridge_on_powers_far_from_unit_scale(origin, unit, degree, lam):
    X, y = noisy(50, 1)
    X = origin + unit * X
    fit = sf.fit(X, y, degree=degree, penalty=sf.Ridge(lam), standardize=False)
    coef, fitted = precise_ridge(X, y, lam, degree)
    assert_allclose(fit.predict(X), fitted, atol=1e-8)
    assert_allclose([fit.intercept, *fit.coef], coef, rtol=1e-5, atol=1e-7 * abs(coef[1:]).max())


@given(
    exponents=st.lists(st.integers(-15, 15), min_size=3, max_size=3),
    origin=st.sampled_from([0, 2000, 1e6]),
    degree=st.sampled_from([1, 2, 4]),
    penalty=st.sampled_from([None, "ridge"]),
)
def test_units_and_origins_do_not_change_a_standardised_fit(exponents, origin, degree, penalty):
    X, y = noisy(80, 3)
    moved = (X + origin) * 10.0 ** np.array(exponents)
    plain, other = (sf.fit(Z, y, degree=degree, penalty=penalty) for Z in (X, moved))
    assert_allclose(other.predict(moved), plain.predict(X), atol=1e-6)
    assert other.cv_error == pytest.approx(plain.cv_error, rel=1e-5)


@pytest.mark.parametrize("cv", ["loo", 5])
@pytest.mark.parametrize("degree", [1, 2, 4, "auto"])
@pytest.mark.parametrize("penalty", [None, "ridge"])
def test_constant_columns_change_nothing(degree, penalty, cv):
    X, y = noisy(60, 3)
    rounding = np.where(np.arange(60) % 2, 0.1 + 0.2, 0.3)
    padded = np.column_stack([np.zeros(60), X, np.full(60, 1.7e9), rounding])
    plain, other = (sf.fit(Z, y, degree=degree, penalty=penalty, cv=cv) for Z in (X, padded))
    assert_allclose(other.predict(padded), plain.predict(X), atol=1e-8)
    assert other.cv_error == pytest.approx(plain.cv_error)
    assert other.size == plain.size


@pytest.mark.parametrize("origin", [0, 1e9])
@pytest.mark.parametrize("degree", [1, 4])
def test_dependent_columns_share_the_fit(origin, degree):
    X, y = noisy(80, 2)
    padded = np.column_stack([X, X[:, 0], X[:, 0] / 3 - X[:, 1]]) + origin * (degree == 1)
    plain, other = (sf.fit(Z, y, degree=degree, penalty=None) for Z in (X, padded))
    assert_allclose(other.predict(padded), plain.predict(X), atol=1e-5)
    assert other.cv_error == pytest.approx(plain.cv_error, rel=1e-5)
    assert other.coef[0] == pytest.approx(other.coef[2], rel=1e-5)


@pytest.mark.parametrize("cv", ["loo", 5])
def test_noise_free_data_is_fitted_to_rounding(cv):
    X, _ = noisy(200, 4)
    fit = sf.fit(X, 3 + X @ [1, -2, 0.5, 4], cv=cv)
    assert fit.degree == 1
    assert_allclose(fit.coef, [1, -2, 0.5, 4], rtol=1e-11)
    assert 0 <= fit.cv_error < 1e-20


@pytest.mark.parametrize("shape", [(30, 3), (5, 12)])
@pytest.mark.parametrize("cv", ["loo", 3])
def test_a_constant_target_is_predicted(shape, cv):
    X, _ = noisy(*shape)
    fit = sf.fit(X, np.full(len(X), 7.5), cv=cv)
    assert_allclose(fit.predict(X), 7.5)
    assert fit.cv_error < 1e-20


def test_callers_arrays_are_left_alone():
    X, y = noisy(30, 40)
    w = np.linspace(1, 2, 30)
    for array in X, y, w:
        array.flags.writeable = False
    for columns in 1, 20, 40:
        assert np.isfinite(sf.fit(X[:, :columns], y, weights=w).cv_error)
