import numpy as np
import pytest
import reference as ref
from numpy.testing import assert_allclose

import snugfit as sf


def data(logistic):
    rng = np.random.default_rng(0)
    X = rng.normal(1, [1, 2], size=(50, 2))
    y = X @ [1, -0.5] + rng.normal(size=50)
    return X, (y > 0.5) * 1.0 if logistic else y


def test_course_exercise_1(shared):
    table = ref.read_csv(shared / "data/course/ex1data1.csv")
    settings = {"degree": 1, "penalty": None, "standardize": False}
    with pytest.warns(sf.FitWarning, match="stopped short.*1,500 steps"):
        fit = sf.fit(
            table["population"], table["profit"], solver=sf.GradientDescent(0.01, 1500), **settings
        )
    assert_allclose([fit.intercept, *fit.coef], [-3.6302914394, 1.16636235034], rtol=1e-10)
    assert len(fit.history) == 1501
    assert fit.history[0] == pytest.approx(32.0727338775)


@pytest.mark.parametrize("logistic", [False, True])
def test_steps_are_the_textbooks(logistic):
    X, y = data(logistic)
    Z, theta, costs = np.column_stack([np.ones(50), X]), np.zeros(3), []
    for _ in range(21):
        last, scores = theta, Z @ theta
        losses = ref.log_losses(scores[:, None], y) if logistic else (scores - y) ** 2 / 2
        costs.append(losses.mean() + 3 * theta[1:] @ theta[1:] / 100)
        predicted = 1 / (1 + np.exp(-scores)) if logistic else scores
        theta = theta * (1 - 0.1 * 3 / 50 * np.array([0, 1, 1])) - 0.1 * Z.T @ (predicted - y) / 50
    solver = sf.GradientDescent(rate=0.1, steps=20)
    fit = sf.fit(X, y, degree=1, penalty=sf.Ridge(3), standardize=False, solver=solver)
    assert_allclose([fit.intercept, *fit.coef], last, rtol=1e-11)
    assert_allclose(fit.history, costs, rtol=1e-11)


@pytest.mark.parametrize("logistic", [False, True])
@pytest.mark.parametrize("degree", [1, 2, [1, 2]])
def test_the_automatic_rate_descends_to_the_exact_fit(logistic, degree):
    X, y = data(logistic)
    settings = {"degree": degree, "penalty": sf.Ridge(2), "cv": 5, "weights": np.linspace(1, 2, 50)}
    fit, exact = sf.fit(X, y, solver=sf.GradientDescent(), **settings), sf.fit(X, y, **settings)
    assert_allclose(fit.coef, exact.coef, rtol=1e-5)
    assert fit.cv_error == pytest.approx(exact.cv_error)
    assert (np.diff(fit.history) <= 1e-14).all()
    assert not any("stopped short" in note for note in fit.notes)


def test_a_rate_that_diverges_is_refused_with_a_safe_one():
    X, y = data(logistic=False)
    settings = {"degree": 1, "penalty": None, "standardize": False}
    with pytest.raises(sf.SnugfitError, match="J rose") as refusal:
        sf.fit(X, y, solver=sf.GradientDescent(rate=1.0, steps=100), **settings)
    safe = float(str(refusal.value).split("A rate of ")[1].split()[0])
    history = sf.fit(X, y, solver=sf.GradientDescent(rate=safe, steps=100), **settings).history
    assert history[-1] < history[0] / 2


def test_a_penalty_with_corners_is_refused():
    with pytest.raises(sf.SnugfitError, match="smooth cost"):
        sf.fit(*data(logistic=False), penalty="lasso", solver=sf.GradientDescent())
