"""A family is one class: a new one works everywhere, and each is consistent with itself."""

import numpy as np
import pytest
from family_reference import REFERENCES, sample
from scipy.optimize import minimize
from scipy.special import spence

import snugfit as sf
from snugfit import families
from snugfit.families.family import Family
from snugfit.spec.expressions import Call, plus


class Softplus(Family):
    """A toy: the mean is log(1 + exp(score)), with the loss whose gradient is mean − y."""

    name = "softplus"
    error_name = "mean softplus loss"

    def mean(self, scores):
        return np.logaddexp(0, scores)

    def link(self, mean):
        return mean + np.log(-np.expm1(-mean))

    def mean_expression(self, score):
        return Call("log", plus(Call("exp", score), 1))

    def value_and_mean(self, scores, y):
        best = self.link(y)
        return _area(scores[..., 0, :]) - _area(best) - y * (scores[..., 0, :] - best), self.mean(
            scores
        )

    def curvature(self, mean, y):
        return -np.expm1(-mean)


def _area(scores):
    """The integral of softplus, which is a dilogarithm."""
    tail = spence(1 + np.exp(-np.abs(scores)))
    return np.where(scores > 0, scores**2 / 2 + np.pi**2 / 6 + tail, -tail)


def test_a_toy_family_needs_only_its_class_and_a_line_in_the_table(monkeypatch, tmp_path):
    monkeypatch.setattr(families, "Softplus", Softplus, raising=False)
    monkeypatch.setitem(families.FAMILIES, "softplus", "snugfit.families:Softplus")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 4))
    y = np.logaddexp(0, 1 + X[:, 0] - X[:, 1] + 0.3 * rng.normal(size=200))

    def loss(coef):
        return Softplus().value_and_mean((coef[0] + X @ coef[1:])[None], y)[0].sum()

    fit = sf.fit(X, y, degree=1, penalty=None, family="softplus")
    np.testing.assert_allclose([fit.intercept, *fit.coef], minimize(loss, np.zeros(5)).x, atol=1e-5)
    for penalty in "ridge", "lasso", "subset":
        fit = sf.fit(X, y, degree=1, penalty=penalty, family="softplus")
        np.testing.assert_allclose(fit.coef, [1, -1, 0, 0], atol=0.1)
    assert "mean softplus loss" in str(fit)
    assert sf.fit(X, y, degree=0, family="softplus").verdict == "underfit"
    expected = np.logaddexp(0, fit.intercept + X @ fit.coef)
    fit.save(tmp_path / "model.json")
    np.testing.assert_allclose(sf.load(tmp_path / "model.json").predict(X), expected)
    exec(fit.export("python"), module := {})
    np.testing.assert_allclose(list(map(module["predict"], X)), expected)
    assert fit.plot("residuals").axes


@pytest.mark.parametrize("name", REFERENCES)
def test_the_derivatives_and_the_link_agree_with_the_loss(name):
    data = sample(name)
    family, y = sf.fit(data.X, data.y, degree=1, **data.options).family, data.y
    scores, step = np.random.default_rng(0).normal(size=(2, 1, len(y))), 1e-6
    (below, low), (above, high) = (family.value_and_mean(scores + v, y) for v in (-step, step))
    mean = family.mean(scores)
    np.testing.assert_allclose(family.link(mean), scores, atol=1e-12)
    slopes = (above - below) / (2 * step)
    np.testing.assert_allclose(family.gradient(mean, y)[:, 0], slopes, atol=1e-6)
    change = (family.gradient(high, y) - family.gradient(low, y)) / (2 * step)
    # A robust loss keeps a little curvature where it has none.
    np.testing.assert_allclose(
        family.curvature(mean, y), change, atol=1e-6 if family.is_likelihood else 0.01
    )
    inner = np.clip(y, 0.01, 0.99)
    np.testing.assert_allclose(family.unstabilised(family.stabilised(inner)), inner)


@pytest.mark.parametrize("name", REFERENCES)
def test_wild_scores_give_a_large_loss_and_no_overflow(name):
    data = sample(name)
    family, y = sf.fit(data.X, data.y, degree=1, **data.options).family, data.y
    for score in -1e9, -1e3, 1e3, 1e9:
        loss, mean = family.value_and_mean(np.full((1, len(y)), score), y)
        assert np.isfinite([loss, *family.gradient(mean, y), *family.curvature(mean, y)]).all()
        assert loss.mean() > 10


@pytest.mark.parametrize(
    ("draw", "remedy"),
    [
        (lambda rng, x: rng.poisson(np.exp(x)), "poisson"),
        (lambda rng, x: rng.gamma(3, np.exp(x)), "gamma"),
        (lambda rng, x: rng.gamma(3, np.exp(x)) * (rng.random(len(x)) < 0.7), "tweedie"),
        (lambda rng, x: 1 / (1 + np.exp(-3 * x)), "share"),
        (lambda rng, x: 9 + x + rng.normal(size=len(x)), None),
        (lambda rng, x: x + rng.normal(size=len(x)), None),
    ],
)
def test_advice_names_the_family_for_a_fixed_model_that_predicts_the_impossible(draw, remedy):
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    y = draw(rng, x)
    fit = sf.fit(x, y, degree=1, penalty=None)
    np.testing.assert_allclose([fit.coef[0], fit.intercept], np.polyfit(x, y, 1))
    assert ("family" in fit.verdict.advice) == (remedy is not None)
    if remedy:
        assert f"use family='{remedy}'" in fit.verdict.advice
        assert "family" not in sf.fit(x, y, degree=1, family=remedy).verdict.advice


def test_a_quantile_below_zero_is_not_told_to_become_a_mean():
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    fit = sf.fit(x, rng.gamma(3, np.exp(x)), degree=1, penalty=None, family=sf.Quantile(0.9))
    assert fit.predict(x).min() < 0
    assert "clip those predictions" in fit.verdict.advice
    assert "family" not in fit.verdict.advice
