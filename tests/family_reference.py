"""Each family's loss, written out plainly, with seeded data to fit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import statsmodels.api as sm
from scipy.special import expit, huber, xlogy

import snugfit as sf


class Reference(NamedTuple):
    """draw : targets from the true scores. loss : each row's, from its score and the settings.
    glm : the same family in statsmodels, if it has one.
    """

    family: object
    draw: Callable
    loss: Callable
    glm: object = None
    exposed: bool = False
    error_scale: float = 2


def _poisson(scores, y):
    return xlogy(y, y) - y * scores - y + np.exp(scores)


def _gamma(scores, y):
    return y * np.exp(-scores) - 1 - np.log(y) + scores


def _tweedie(scores, y, power):
    mean, a, b = np.exp(scores), 1 - power, 2 - power
    return y**b / (a * b) - y * mean**a / a + mean**b / b


def draw_tweedie(rng, scores, power=1.5, dispersion=1.0):
    """A Poisson number of gamma amounts."""
    mean = np.exp(scores)
    amounts = rng.poisson(mean ** (2 - power) / (dispersion * (2 - power)))
    size = dispersion * (power - 1) * mean ** (power - 1)
    return rng.gamma(amounts * (2 - power) / (power - 1), size)


def _share(scores, y):
    return xlogy(y, y / expit(scores)) + xlogy(1 - y, (1 - y) / expit(-scores))


def _huber(scores, y, scale):
    return huber(1.345 * scale, y - scores)


def _pinball(scores, y, q, **_):
    return (y - scores) * (q - (y < scores))


def _heavy_tailed(rng, scores):
    return scores + 0.3 * rng.standard_t(3, len(scores))


REFERENCES = {
    "poisson": Reference(
        "poisson",
        lambda rng, scores: rng.poisson(np.exp(scores)) * 1.0,
        _poisson,
        glm=sm.families.Poisson(),
        exposed=True,
    ),
    "gamma": Reference(
        "gamma",
        lambda rng, scores: rng.gamma(3, np.exp(scores) / 3),
        _gamma,
        glm=sm.families.Gamma(sm.families.links.Log()),
        exposed=True,
    ),
    "tweedie": Reference(
        sf.Tweedie(1.5),
        draw_tweedie,
        _tweedie,
        glm=sm.families.Tweedie(var_power=1.5),
        exposed=True,
    ),
    "share": Reference(
        "share",
        lambda rng, scores: rng.beta(20 * expit(scores), 20 * expit(-scores)).round(3),
        _share,
        glm=sm.families.Binomial(),
    ),
    "huber": Reference("huber", _heavy_tailed, _huber, error_scale=1),
    "quantile": Reference(sf.Quantile(0.7), _heavy_tailed, _pinball, error_scale=1),
}


class Sample(NamedTuple):
    """`options` and `beside` are the keywords for `fit` and for `predict`."""

    X: np.ndarray
    y: np.ndarray
    offset: np.ndarray
    options: dict
    beside: dict


def sample(name, rows=200, inputs=5, seed=0, intercept=1.0):
    """Off-centre inputs in different units, of which three matter."""
    reference, rng = REFERENCES[name], np.random.default_rng(seed)
    plain = rng.normal(size=(rows, inputs))
    exposure = rng.uniform(0.2, 3, rows) if reference.exposed else np.ones(rows)
    scores = intercept + plain[:, :3] @ [0.6, -0.4, 0.3] + np.log(exposure)
    X, y = 1 + plain * rng.uniform(0.5, 4, inputs), reference.draw(rng, scores)
    beside = {"exposure": exposure} if reference.exposed else {}
    return Sample(X, y, np.log(exposure), {"family": reference.family, **beside}, beside)


def losses(name, fit, data):
    """Each row's loss under a linear fit."""
    scores = fit.intercept + data.X @ fit.coef + data.offset
    return REFERENCES[name].loss(scores, data.y, **fit.family.settings)


def gradient(name, fit, data, weights=1):
    """Of the summed loss in the intercept and then each slope, by central differences."""
    up, down = (data._replace(offset=data.offset + step) for step in (1e-6, -1e-6))
    slopes = weights * (losses(name, fit, up) - losses(name, fit, down)) / 2e-6
    return np.append(slopes.sum(), slopes @ data.X)
