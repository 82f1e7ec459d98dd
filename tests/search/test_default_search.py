import numpy as np
import pytest
from numpy.testing import assert_allclose

import snugfit as sf


def sample(truth, rows, inputs, seed=0, noise=0.3):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (rows, inputs))
    return X, rng.normal(truth(X), noise)


def test_linear_truth_stays_linear():
    fits = [sf.fit(*sample(lambda X: X.sum(axis=1), 150, 4, seed)) for seed in range(20)]
    assert [fit.degree for fit in fits].count(1) >= 18


def test_one_input_gets_the_lowest_degree_that_will_do():
    assert sf.fit(*sample(lambda X: X[:, 0] ** 3 - X[:, 0], 200, 1)).degree == 3


@pytest.mark.parametrize("rows", [500, 15_000], ids=["whole", "screened"])
def test_interactions_are_found(rows):
    def truth(X):
        return X[:, 0] * X[:, 1] + X[:, 2] ** 2

    fit, (X, _) = sf.fit(*sample(truth, rows, 5)), sample(truth, 1000, 5, seed=1)
    assert np.mean((fit.predict(X) - truth(X)) ** 2) < 0.02
    assert fit.cv_error == pytest.approx(0.3**2, rel=0.15)


def test_a_skewed_input_is_logged():
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 1.5, 300)
    fit = sf.fit(x, rng.normal(2 * np.log(x), 0.2))
    assert fit.terms == ["log(x0)"]
    assert_allclose(fit.coef, 2, rtol=0.02)
    assert np.isfinite(fit.predict([-1.0, 0.0])).all()


def test_beyond_the_range_a_found_curve_goes_straight_and_a_given_one_does_not():
    X, y = sample(lambda X: X[:, 0] ** 3, 200, 1)
    with pytest.warns(sf.FitWarning, match="3 values lie outside.*trend"):
        found = sf.fit(X, y).predict([10, 20, 30])
    assert_allclose(np.diff(found), np.polyfit(X[:, 0], y, 1)[0] * 10, rtol=0.01)
    with pytest.warns(sf.FitWarning, match="swing wildly"):
        assert sf.fit(X, y, degree=3).predict([10])[0] == pytest.approx(1000, rel=0.05)


def test_a_holdouts_error_is_that_of_the_predictions():
    X, y = sample(lambda X: np.exp(X[:, 0]) * X[:, 1], 300, 2)
    held = 1.3 * X[200:], y[200:]
    fit = sf.fit(X[:200], y[:200], cv=sf.Holdout(*held))
    assert fit.cv_error == pytest.approx(np.mean((fit.predict(held[0]) - held[1]) ** 2))
    assert fit.train_error == pytest.approx(np.mean((fit.predict(X[:200]) - y[:200]) ** 2))


@pytest.mark.parametrize("effect", [0, 0.04])
def test_a_sample_passes_on_a_faint_real_gain_and_seldom_luck(effect):
    passed_on = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(100_000, 4))
        fit = sf.fit(X, X[:, :3].sum(axis=1) + effect * X[:, 0] * X[:, 1] + rng.normal(size=len(X)))
        assert (fit.degree > 1) == (effect > 0)
        passed_on += fit.curve["degree"].max() > 1
    assert passed_on == 6 if effect else passed_on <= 1
