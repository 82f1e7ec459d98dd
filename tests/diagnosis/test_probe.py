"""The verdict's probe of the residuals, and the error that allows for the search."""

import numpy as np
import pytest

import snugfit as sf


def uniform(rows, inputs, seed=0):
    rng = np.random.default_rng(seed)
    return rng.uniform(-1, 1, (rows, inputs)), rng.normal(size=rows)


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("slope", [0, 2])
def test_an_interaction_of_four_columns_is_not_called_good_or_no_signal(slope, classes):
    X, noise = uniform(3000, 6)
    y = slope * X[:, 0] + 3 * np.sign(X[:, :4]).prod(axis=1) + noise
    verdict = sf.fit(X, y > 0 if classes else y).verdict
    assert verdict == "underfit"
    assert "alike errors" in verdict.evidence


def test_a_model_that_leaves_only_noise_is_good_whatever_the_noise():
    for seed in range(9):
        X, noise = uniform([150, 600, 2500][seed % 3], 4, seed)
        noise = [noise, noise * np.exp(X[:, 0]), np.sign(noise) * noise**2][seed // 3]
        verdict = sf.fit(X, 3 * np.sin(3 * X[:, 0]) + 2 * X[:, 1] + noise).verdict
        assert verdict == "good"
        assert "no clear pattern" in verdict.evidence
        assert "new columns" not in verdict.advice


def test_neighbours_of_the_same_group_are_no_evidence():
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(100), 10)
    X = rng.normal(size=(100, 3))[subject] + rng.normal(0, 0.01, (1000, 3))
    y = 3 * X[:, 0] + rng.normal(size=100)[subject] + rng.normal(0, 0.3, 1000)
    assert sf.fit(X, y, cv=sf.Groups(subject)).verdict == "good"


def test_the_expected_error_is_nearer_the_truth_than_the_winners_score():
    ratios = []
    for seed in range(6):
        X, noise = uniform(3200, 6, seed)
        y = np.sin(3 * X).sum(axis=1) + (X[:, :-1] * X[:, 1:]).sum(axis=1) + noise
        fit = sf.fit(X[:200], y[:200])
        ratios.append(
            np.array([fit.cv_error, fit.expected_error]) / fit.score(X[200:], y[200:]).error
        )
    flattered, honest = np.exp(np.log(ratios).mean(axis=0))
    assert flattered < 0.95 < honest < 1.12


def test_the_adjusted_error_is_near_the_truth_without_a_second_search(monkeypatch):
    monkeypatch.setattr("snugfit.diagnosis.study.expected_error", pytest.fail)
    ratios = []
    for seed in range(8):
        X, noise = uniform(3200, 6, seed)
        y = np.sin(3 * X).sum(axis=1) + (X[:, :-1] * X[:, 1:]).sum(axis=1) + noise
        fit = sf.fit(X[:200], y[:200])
        assert f"{fit.adjusted_error:.4g}" in fit.details()
        ratios.append(
            np.array([fit.cv_error, fit.adjusted_error]) / fit.score(X[200:], y[200:]).error
        )
    flattered, adjusted = np.exp(np.log(ratios).mean(axis=0))
    assert flattered < 0.9 < adjusted < 1.15
    assert abs(adjusted - 1) < abs(flattered - 1)
