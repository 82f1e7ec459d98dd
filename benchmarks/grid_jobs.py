"""The jobs of the grid: what snugfit is asked, and what a user would otherwise run."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn import linear_model as lm
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict, validation_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
)

import snugfit as sf
from benchmarks.report_peer import report_by_displays

ALPHAS = np.geomspace(1e-2, 1e4, 20)


class Extras(NamedTuple):
    """What some jobs need beside X and y."""

    weights: Any
    groups: Any
    factors: Any
    names: list[Any]


class Job(NamedTuple):
    """`settings` are snugfit's keywords, and `peer` fits the same with scikit-learn.

    after : where the fit is not what is timed, the work on ours and on the peer's, given (X, y).
    cached : whether a fit keeps the result of that work, so that each run needs a new fit.
    target : makes y from the standardised columns and a generator, if it is not a noisy line.
    """

    settings: Callable[[Extras], dict[str, Any]]
    peer: Callable[[Any, Any, Extras], Any]
    classes: bool = False
    categories: bool = False
    after: tuple[Callable[..., Any], Callable[..., Any]] | None = None
    cached: bool = True
    target: Callable[[Any, Any], Any] | None = None


def predict(model: Any, X: Any, _: Any) -> Any:
    return model.predict(X)


def scaled(X: Any, *steps: Any) -> Any:
    return make_pipeline(StandardScaler(with_mean=not hasattr(X, "tocsr")), *steps)


def linear(**settings: Any) -> Callable[[Extras], dict[str, Any]]:
    return lambda _: {"degree": 1, **settings}


def plainly(make: Callable[[], Any]) -> Callable[[Any, Any, Extras], Any]:
    return lambda X, y, _: scaled(X, make()).fit(X, y)


def with_factors(X: Any, y: Any, extras: Extras) -> Any:
    stretch = FunctionTransformer(lambda Z: Z @ np.diag(extras.factors**-0.5))
    return scaled(X, stretch, lm.RidgeCV(ALPHAS)).fit(X, y)


def by_group(X: Any, y: Any, extras: Extras) -> Any:
    splits = list(GroupKFold(5).split(y, y, extras.groups))
    return scaled(X, lm.RidgeCV(ALPHAS[::2], cv=splits)).fit(X, y)


def with_categories(X: Any, y: Any, _: Extras) -> Any:
    levels = OneHotEncoder(sparse_output=False), ["shop", "kind"]
    encode = make_column_transformer(levels, remainder=StandardScaler())
    return make_pipeline(encode, lm.RidgeCV(ALPHAS)).fit(X, y)


def over_degrees(X: Any, y: Any, _: Extras) -> Any:
    pipeline = scaled(X, PolynomialFeatures(), lm.RidgeCV(ALPHAS))
    degrees = [1, 2, 3] if X.shape[1] < 10 else [1, 2]
    return GridSearchCV(pipeline, {"polynomialfeatures__degree": degrees}, cv=3).fit(X, y)


def classical_intervals(_: Any, X: Any, y: Any) -> Any:
    from statsmodels.api import OLS, add_constant

    terms = add_constant(np.asarray(X))
    return OLS(y, terms).fit().get_prediction(terms).conf_int(obs=True, alpha=0.1)


def intervals_from_folds(peer: Any, X: Any, y: Any) -> Any:
    residuals = y - cross_val_predict(peer, X, y)
    return peer.predict(X)[:, None] + np.quantile(residuals, [0.05, 0.95])


def into_file(write: Callable[[Any, Any, Any, Path], None]) -> Callable[[Any, Any, Any], None]:
    def work(fitted: Any, X: Any, y: Any) -> None:
        with tempfile.TemporaryDirectory() as folder:
            write(fitted, X, y, Path(folder) / "report.html")

    return work


def our_intervals(fit: Any, X: Any, _: Any) -> Any:
    return fit.predict_interval(X)


def curve_to_judge_by(peer: Any, X: Any, y: Any) -> Any:
    return validation_curve(peer, X, y, param_name="ridge__alpha", param_range=ALPHAS[::2])


RIDGE = linear(penalty=sf.Ridge(1.0)), plainly(lm.Ridge)

LINEAR_JOBS = {
    "ridge search": Job(linear(), plainly(lambda: lm.RidgeCV(ALPHAS))),
    "with weights": Job(
        lambda extras: {"degree": 1, "weights": extras.weights},
        lambda X, y, e: scaled(X, lm.RidgeCV(ALPHAS)).fit(X, y, ridgecv__sample_weight=e.weights),
    ),
    "with factors": Job(
        lambda e: {"degree": 1, "penalty": sf.Ridge(factors=e.factors)}, with_factors
    ),
    "with groups": Job(lambda e: {"degree": 1, "cv": sf.Groups(e.groups, 5)}, by_group),
    "with categories": Job(linear(), with_categories, categories=True),
    "default search": Job(lambda _: {}, over_degrees),
    "lasso search": Job(linear(penalty="lasso"), plainly(lambda: lm.LassoCV(cv=10))),
    "logistic search": Job(
        linear(), plainly(lambda: lm.LogisticRegressionCV(scoring="neg_log_loss")), classes=True
    ),
    "fixed least squares": Job(
        linear(penalty=None), lambda X, y, _: lm.LinearRegression().fit(X, y)
    ),
    "fixed ridge": Job(*RIDGE),
    "fixed lasso": Job(
        linear(penalty=sf.Lasso(10.0)),
        lambda X, y, _: scaled(X, lm.Lasso(10 / len(y), tol=1e-8)).fit(X, y),
    ),
    "fixed logistic": Job(
        linear(penalty=sf.Ridge(1.0)),
        plainly(lambda: lm.LogisticRegression(tol=1e-8)),
        classes=True,
    ),
    "prediction": Job(*RIDGE, after=(predict, predict), cached=False),
    "intervals beside the formula": Job(*RIDGE, after=(our_intervals, classical_intervals)),
    "intervals beside folds": Job(*RIDGE, after=(our_intervals, intervals_from_folds)),
    "verdict": Job(*RIDGE, after=(lambda m, *_: m.verdict, curve_to_judge_by)),
    "report": Job(
        *RIDGE,
        after=(into_file(lambda m, X, y, path: m.report(path)), into_file(report_by_displays)),
    ),
}
