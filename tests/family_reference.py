"""Each family's loss, written out plainly, with seeded data to fit. None of it uses snugfit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import statsmodels.api as sm
from scipy.special import xlogy


class Reference(NamedTuple):
    """draw : targets from the true scores. loss : each row's, from its score and the settings.
    glm : the same family in statsmodels, if it has one.
    """

    family: object
    draw: Callable
    loss: Callable
    mean: Callable = np.exp
    glm: object = None
    exposed: bool = False
    error_scale: float = 2


def _poisson(scores, y):
    return xlogy(y, y) - y * scores - y + np.exp(scores)


REFERENCES = {
    "poisson": Reference(
        "poisson",
        lambda rng, scores: rng.poisson(np.exp(scores)) * 1.0,
        _poisson,
        glm=sm.families.Poisson(),
        exposed=True,
    ),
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
