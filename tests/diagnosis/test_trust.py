"""Warnings that the error estimate cannot be trusted."""

import numpy as np
import pytest
import reference as ref

import snugfit as sf


def ordinary(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rng.choice([25, 60, 300]), rng.choice([1, 2, 6])))
    X = X.round() if seed % 5 == 0 else X
    y = X @ rng.normal(size=X.shape[1]) + rng.normal(size=len(X))
    order = [np.arange(len(y)), np.argsort(X[:, 0]), np.argsort(y)][seed % 3]
    return X[order], y[order]


def test_ordinary_data_raises_few_alarms_even_if_sorted():
    assert sum(bool(sf.fit(*ordinary(seed)).doubts) for seed in range(120)) < 6


def test_repeated_subjects(shared):
    case = ref.load_case(shared, "repeated_subjects")
    with pytest.warns(sf.FitWarning, match="Rows look repeated.*30 groups"):
        sf.fit(case.X, case.y)
    fit = sf.fit(case.X, case.y, cv=sf.Groups(case.table["subject"]))
    assert fit.cv_error**0.5 >= case.checks[0]["at_least"]
    assert ref.r_squared(case.y_test, fit.predict(case.X_test)) >= case.checks[1]["at_least"]
    assert not fit.doubts


@pytest.mark.parametrize("degree", [1, "auto"])
def test_time_ordered(shared, degree):
    case = ref.load_case(shared, "time_ordered")
    with pytest.warns(sf.FitWarning, match="Neighbouring rows are dependent"):
        sf.fit(case.X, case.y, degree=degree, penalty="lasso")
    fit = sf.fit(case.X, case.y, degree=degree, penalty="lasso", cv=sf.TimeOrder())
    assert fit.cv_error**0.5 >= case.checks[0]["at_least"]


def test_a_row_that_makes_most_of_the_error_is_named():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    y = x + rng.normal(size=200) + 60 * (np.arange(200) == 137)
    with pytest.warns(sf.FitWarning, match="One row makes 9.%.*row 137"):
        sf.fit(x, y)


def test_expected_error_keeps_to_the_users_own_splits():
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(20), 4)
    X = rng.normal(size=(20, 25))[subject] + rng.normal(0, 0.01, (80, 25))
    y, rows = rng.normal(size=20)[subject], np.arange(80)
    splits = [(rows[subject % 5 != fold], rows[subject % 5 == fold]) for fold in range(5)]
    fit = sf.fit(X, y, degree=1, cv=splits)
    assert fit.expected_error > 0.95 * fit.cv_error > 0.5 * y.var()
    flattered = sf.fit(X, y, degree=1)
    assert flattered.cv_error < 0.01 * y.var()
    assert flattered.verdict.advice.startswith("First see to the warnings")
