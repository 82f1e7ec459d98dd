"""The grid's jobs for shapes, families, constraints, explanations and comparisons."""

from typing import Any

import numpy as np
import statsmodels.api as sm
from sklearn import linear_model as lm
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

import snugfit as sf
from benchmarks.grid_jobs import ALPHAS, Extras, Job, linear, plainly, predict, scaled

KNOTS = 12
CURVES = {"shapes": "curve", "interactions": False}
_forests: dict[tuple[int, ...], Any] = {}


def curved(Z: Any, rng: Any) -> Any:
    """It rises with the first column."""
    signal = np.tanh(2 * Z[:, 0]) + np.sin(2 * Z[:, 1]) + Z[:, 2] * Z[:, 3] / 2 + Z[:, 4] / 2
    return signal + rng.normal(0, 0.5, len(Z))


def mean_of(Z: Any) -> Any:
    return np.exp(Z[:, :5] @ [0.4, -0.3, 0.2, 0.2, -0.1])


def counts(Z: Any, rng: Any) -> Any:
    return rng.poisson(mean_of(Z)).astype(float)


def amounts(Z: Any, rng: Any) -> Any:
    return rng.gamma(3, mean_of(Z) / 3)


def claims(Z: Any, rng: Any) -> Any:
    return rng.gamma(2 * counts(Z, rng))


def shares(Z: Any, rng: Any) -> Any:
    return rng.beta(4 * mean_of(Z), 4)


def with_outliers(Z: Any, rng: Any) -> Any:
    return np.log(mean_of(Z)) + rng.standard_t(2, len(Z))


def splines(X: Any, y: Any, _: Extras) -> Any:
    return make_pipeline(SplineTransformer(KNOTS), lm.RidgeCV(ALPHAS)).fit(X, y)


def glm_search(kind: Any, **settings: Any) -> Any:
    model = kind(solver="newton-cholesky", **settings)
    return plainly(lambda: GridSearchCV(model, {"alpha": np.geomspace(1e-5, 1, 6)}, cv=5))


def by_statsmodels(X: Any, y: Any, _: Extras, quantile: float | None = None) -> Any:
    terms = sm.add_constant(np.asarray(X))
    if quantile:
        return sm.QuantReg(y, terms).fit(quantile)
    return sm.GLM(y, terms, family=sm.families.Binomial()).fit()


def monotone_trees(X: Any, y: Any, _: Extras) -> Any:
    return HistGradientBoostingRegressor(monotonic_cst=np.eye(X.shape[1], dtype=int)[0]).fit(X, y)


def catboost(X: Any, y: Any, _: Extras) -> Any:
    """Only its predictions are timed, so every interface shares one fit."""
    import pandas as pd
    from catboost import CatBoostRegressor

    if X.shape not in _forests:
        frame = pd.DataFrame(np.asarray(X)).add_prefix("c")
        _forests[X.shape] = CatBoostRegressor(verbose=0, allow_writing_files=False).fit(frame, y)
    return _forests[X.shape]


def spline_effects(peer: Any, X: Any, _: Any) -> Any:
    return (peer[0].transform(X) * peer[1].coef_).reshape(len(X), X.shape[1], -1).sum(axis=2)


def our_comparison(fit: Any, X: Any, y: Any) -> Any:
    """It includes the second fit, as the peer's does."""
    other = sf.fit(X, y if hasattr(X, "shape") else "y", degree=1, penalty=sf.Ridge(100.0))
    return sf.compare({"light": fit, "heavy": other})


def paired_folds(_: Any, X: Any, y: Any) -> Any:
    light, heavy = (cross_val_score(scaled(X, lm.Ridge(lam)), X, y, cv=10) for lam in (1, 100))
    return np.mean(light - heavy), np.std(light - heavy)


MODEL_JOBS = {
    "additive search": Job(lambda _: CURVES, splines, target=curved),
    "Poisson search": Job(linear(family="poisson"), glm_search(lm.PoissonRegressor), target=counts),
    "gamma search": Job(linear(family="gamma"), glm_search(lm.GammaRegressor), target=amounts),
    "Tweedie search": Job(
        linear(family=sf.Tweedie(1.5)), glm_search(lm.TweedieRegressor, power=1.5), target=claims
    ),
    "fixed share": Job(linear(family="share", penalty=None), by_statsmodels, target=shares),
    "fixed Huber": Job(
        linear(family="huber", penalty=None),
        plainly(lambda: lm.HuberRegressor(alpha=0)),
        target=with_outliers,
    ),
    "fixed quantile": Job(
        linear(family=sf.Quantile(0.9), penalty=None),
        lambda X, y, extras: by_statsmodels(X, y, extras, 0.9),
        target=with_outliers,
    ),
    "monotone search": Job(
        lambda extras: CURVES | {"monotone": {extras.names[0]: "rising"}},
        monotone_trees,
        target=curved,
    ),
    "fixed signs": Job(
        lambda e: {"degree": 1, "penalty": None, "monotone": dict.fromkeys(e.names, "rising")},
        lambda X, y, _: lm.LinearRegression(positive=True).fit(X, y),
    ),
    "prediction from shapes": Job(
        lambda _: {}, catboost, target=curved, after=(predict, predict), cached=False
    ),
    "explain": Job(
        lambda _: CURVES,
        splines,
        target=curved,
        after=(lambda fit, X, _: fit.explain(X), spline_effects),
        cached=False,
    ),
    "compare": Job(
        linear(penalty=sf.Ridge(1.0)), lambda *_: None, after=(our_comparison, paired_folds)
    ),
}
