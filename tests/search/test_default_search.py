import itertools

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
    assert fit.terms[0] == "log(x0)"
    assert fit.size == 1
    assert_allclose(fit.coef[0], 2, rtol=0.02)
    assert np.isfinite(fit.predict([-1.0, 0.0])).all()


def test_beyond_the_range_a_found_curve_goes_straight_and_a_given_one_does_not():
    X, y = sample(lambda X: X[:, 0] ** 3, 200, 1)
    with pytest.warns(sf.FitWarning, match="3 values lie outside.*trend"):
        found = sf.fit(X, y).predict([10, 20, 30])
    assert_allclose(np.diff(found), 10 * 3 * X.max() ** 2, rtol=0.05)  # Its slope at the edge.
    with pytest.warns(sf.FitWarning, match="swing wildly"):
        assert sf.fit(X, y, degree=3).predict([10])[0] == pytest.approx(1000, rel=0.05)


def test_a_holdouts_error_is_that_of_the_predictions():
    X, y = sample(lambda X: np.exp(X[:, 0]) * X[:, 1], 300, 2)
    held = 1.3 * X[200:], y[200:]
    fit = sf.fit(X[:200], y[:200], cv=sf.Holdout(*held))
    assert fit.cv_error == pytest.approx(np.mean((fit.predict(held[0]) - held[1]) ** 2))
    assert fit.train_error == pytest.approx(np.mean((fit.predict(X[:200]) - y[:200]) ** 2))


@pytest.mark.parametrize("penalty", ["ridge", sf.Ridge(1.0)], ids=["with shapes", "polynomials"])
@pytest.mark.parametrize("effect", [0, 0.04])
def test_a_sample_passes_on_a_faint_real_gain_and_seldom_luck(effect, penalty):
    passed_on = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(100_000, 4))
        y = X[:, :3].sum(axis=1) + effect * X[:, 0] * X[:, 1] + rng.normal(size=len(X))
        fit = sf.fit(X, y, penalty=penalty)
        assert (fit.kind != "linear") == (effect > 0)
        passed_on += any(path.design.degree > 1 for path in fit._study.outcome.paths)
    assert passed_on == 6 if effect else passed_on <= 1


@pytest.mark.parametrize(("rows", "inputs", "slope"), [(100, 100, 0), (200, 20, 1), (1000, 10, 1)])
def test_the_best_of_many_useless_shapes_is_not_believed(rows, inputs, slope):
    fits = [sf.fit(*sample(lambda X: slope * X[:, 0], rows, inputs, seed)) for seed in range(10)]
    assert [fit.kind for fit in fits].count("linear") >= 8


def test_a_product_of_two_idle_columns_is_found_among_many():
    X, y = sample(lambda X: X[:, :25].sum(axis=1) / 5 + X[:, 40] * X[:, 55], 2000, 60)
    assert "x40*x55" in sf.fit(X, y).effects()


def test_a_designed_experiment_gets_its_interactions():
    runs = np.array(list(itertools.product([-1.0, 1], repeat=5)))
    truth = 4 * runs[:, 0] - 3 * runs[:, 2] + 5 * runs[:, 0] * runs[:, 3]
    fit = sf.fit(runs, np.random.default_rng(0).normal(truth))
    assert np.mean((fit.predict(runs) - truth) ** 2) < 1


@pytest.mark.parametrize("seed", range(8))
def test_a_curve_does_not_swing_between_repeated_doses(seed):
    dose = np.repeat(0.1 * 2.0 ** np.arange(7), 3)
    level = np.random.default_rng(seed).normal(0, 0.02, 7).repeat(3) + 2 * dose / (dose + 1.5)
    fit = sf.fit(dose, np.random.default_rng(seed).normal(level, 0.01))
    between = fit.predict(np.linspace(3.2, 6.4, 30))
    assert level[-4] - 0.1 < between.min() <= between.max() < level[-1] + 0.1


@pytest.mark.parametrize("wiggle", [0, 2], ids=["polynomial", "shapes"])
def test_a_curve_goes_on_from_its_own_end(wiggle):
    X, y = sample(lambda X: (X[:, 0] - 1) ** 2 + wiggle * np.sin(6 * X[:, 1]), 2000, 3)
    fit = sf.fit(X, y)
    assert fit.kind == ("shapes" if wiggle else "polynomial")
    below, low, high, above = fit.predict(np.outer([-3, -2, 2, 3], [1, 0, 0]))
    assert below - low == pytest.approx(6, rel=0.25)
    assert above - high == pytest.approx(2, rel=0.4)


def test_effects_that_multiply_get_a_log_link_and_unbiased_totals():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 4))
    mean = np.exp(X[:, 0] + 0.5 * np.abs(X[:, 1]) - 0.7 * X[:, 2])
    fit = sf.fit(X[:2000], (mean * rng.gamma(8, 1 / 8, 6000))[:2000])
    assert fit.predict(X).min() > 0
    assert fit.predict(X[2000:]).sum() == pytest.approx(mean[2000:].sum(), rel=0.05)
    assert fit.train_error < 0.5 * mean.var()


def test_copied_rows_are_kept_together():
    X, y = sample(lambda X: X[:, 0], 150, 5, noise=1)
    fit = sf.fit(np.tile(X, (3, 1)), np.tile(y, 3))
    assert fit.kind == "linear"
    assert fit.cv_error > 0.8
