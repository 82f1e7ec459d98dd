"""The verdict's advice: it agrees with itself, and following it helps."""

import re

import numpy as np
import pytest

import snugfit as sf


def wave(seed, rows=60, inputs=1):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, inputs))
    return X, rng.normal(np.sin(5 * X[:, 0]) + X[:, -1] ** 2, 0.3)


def followed(advice, settings):
    """The settings of a user who does what the first sentence says."""
    step = advice.removeprefix("First see to the warnings, which may change this. ").split(". ")[0]
    if step.startswith("Leave the degree and the penalty out"):
        return {}
    if step in ("Lower the penalty", "Raise the penalty"):
        penalty = settings["penalty"]
        return settings | {"penalty": type(penalty)(penalty.lam * 30 ** (-1) ** ("Lower" in step))}
    if step == "Add a penalty":
        return settings | {"penalty": "ridge"}
    degree = int(re.match(r"(?:Raise|Lower) the degree to (\d+)", step)[1])
    kept = {} if "penalty='ridge'" in step else settings
    return kept | {"degree": degree, "interactions": "interactions=False" not in step}


@pytest.mark.parametrize(
    ("inputs", "settings"),
    [
        (1, {"degree": 1, "penalty": None}),
        (1, {"degree": 25, "penalty": None}),
        (1, {"degree": 7, "penalty": sf.Ridge(100)}),
        (1, {"degree": 7, "penalty": sf.Lasso(15)}),
        (3, {"degree": 1, "penalty": "lasso"}),
        (3, {"degree": 6, "penalty": None}),
    ],
    ids=str,
)
def test_following_the_advice_lowers_the_error_on_new_rows(inputs, settings):
    for seed in range(3):
        rows, new = wave(seed, 60 * inputs, inputs), wave(99, 2000, inputs)
        fit = sf.fit(*rows, **settings)
        assert fit.verdict in ("underfit", "overfit")
        better = sf.fit(*rows, **followed(fit.verdict.advice, settings))
        assert better.score(*new).error < fit.score(*new).error


@pytest.mark.parametrize("seed", [0, 3])
def test_degrees_that_are_called_equally_good_are_good(seed):
    evidence = sf.fit(*wave(seed), degree=range(1, 16), penalty=None).verdict.evidence
    low, high = map(int, re.search(r"Degrees (\d+) \w+ (\d+)", evidence).groups())
    assert sf.fit(*wave(seed), degree=low, penalty=None).verdict == "good"
    assert sf.fit(*wave(seed), degree=high, penalty=None).verdict != "underfit"
    assert "equally" not in sf.fit(*wave(seed), degree=low, penalty=None).verdict.evidence


@pytest.mark.parametrize(("rows", "degree"), [(30, 1), (30, 14), (2000, 1), (2000, 7)])
def test_the_advice_and_the_learning_curve_agree_on_more_rows(rows, degree):
    fit = sf.fit(*wave(0, rows), degree=degree, penalty=None)
    assert ("change little" in fit.verdict.advice) == ("little" in fit.learning_curve().caption)


def test_a_lasso_is_not_told_to_lower_its_penalty_because_ridge_is_better():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 200))
    verdict = sf.fit(X, X.mean(axis=1), degree=1, penalty="lasso").verdict
    assert verdict == "underfit"
    assert verdict.advice.startswith("Leave the degree and the penalty out")


def test_a_true_line_is_not_called_underfit_beside_lucky_shapes():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.uniform(-2, 2, (100, 100))
        assert (
            sf.fit(X, rng.normal(X[:, :5].sum(axis=1)), degree=1, penalty="lasso").verdict == "good"
        )


def test_a_missed_curve_in_sorted_rows_is_not_blamed_on_time_but_drift_is():
    x, noise = np.linspace(-3, 3, 300), np.random.default_rng(0).normal(size=319)
    drift = np.convolve(noise, np.ones(20) / 4, "valid")
    for errors, blamed in (noise[:300], False), (drift, True):
        fit = sf.fit(x, x + x**2 + errors, degree=1)
        assert any("TimeOrder" in note for note in fit.notes) == blamed
    assert "an underfit model could be the whole cause" in fit.notes[-1]


def test_the_advice_names_the_settings_that_were_given():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (600, 3))
    y = rng.normal(np.sin(3 * X[:, 0]) * X[:, 1] + np.sin(4 * X[:, 2]), 0.2)
    additive = sf.fit(X, y, shapes="curve", interactions=False)
    assert additive.verdict.advice.startswith("Leave the shapes and the interactions out")
    assert sf.fit(X, y, degree=1).verdict.advice.startswith("Leave the degree out")
    assert sf.fit(X, y).cv_error < additive.cv_error / 2


def test_no_limit_is_put_on_what_more_rows_would_do_for_a_wild_overfit():
    def fitted(rows):
        x = np.linspace(-1, 1, rows)
        noise = np.random.default_rng(1).normal(0, 0.2, rows)
        return sf.fit(x, np.sin(3 * x) + noise, degree=16, penalty=None)

    few, many = fitted(25), fitted(2_000)
    assert many.cv_error < 0.1 * few.cv_error
    for said in (few.verdict.advice, few.learning_curve().caption):
        assert "More rows would help" in said
        assert "up to" not in said


def test_an_additive_search_is_told_of_the_interaction_that_it_may_not_use():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 3))
    y = 0.6 * X[:, 0] * X[:, 1] + 0.4 * rng.normal(size=150)
    additive = sf.fit(X, y, interactions=False)
    assert additive.verdict == "underfit"
    assert "leave the interactions out" in additive.verdict.advice.lower()
    assert sf.fit(X, y).cv_error < 0.5 * additive.cv_error
    assert "with interactions=True" in sf.fit(X, y, degree=1, interactions=False).verdict.advice
