"""What a user would otherwise run for the pictures of snugfit's report."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibrationDisplay
from sklearn.inspection import PartialDependenceDisplay
from sklearn.metrics import PredictionErrorDisplay
from sklearn.model_selection import (
    LearningCurveDisplay,
    ValidationCurveDisplay,
    cross_val_predict,
)


def report_by_displays(fitted: Any, X: Any, y: Any, path: Path) -> None:
    """`fitted` is a pipeline that ends in `Ridge` or `LogisticRegression`.

    One figure of 13 charts, where ours has 16 or 17: it has no slider, verdict or split into bias
    and variance. As in ours, effects average over 24 rows, and a chart shows at most 4,000.
    """
    X, y, classes = np.asarray(X), np.asarray(y), is_classifier(fitted)
    step, model = fitted.steps[-1]
    setting, values = f"{step}__{'C' if classes else 'alpha'}", np.geomspace(1e-3, 1e3, 10)
    scoring = "neg_log_loss" if classes else "neg_mean_squared_error"
    errors = {"scoring": scoring, "negate_score": True}
    figure = Figure(figsize=(13, 16), layout="tight")
    axes = [figure.add_subplot(5, 3, 1 + at) for at in range(13)]
    shown, coef = slice(None, None, -(-len(y) // 4000)), model.coef_.ravel()

    strongest = np.argsort(-np.abs(coef))[:6].tolist()
    PartialDependenceDisplay.from_estimator(
        fitted, X[:: len(y) // 24], strongest, grid_resolution=48, ax=axes[:6]
    )
    for ax, column in zip(axes, strongest, strict=False):
        ax.plot(X[shown, column], y[shown], ".", alpha=0.3, rasterized=True)
    ValidationCurveDisplay.from_estimator(
        fitted, X, y, param_name=setting, param_range=values, ax=axes[6], **errors
    )
    LearningCurveDisplay.from_estimator(fitted, X, y, ax=axes[7], **errors)
    refits = [clone(fitted).set_params(**{setting: value}).fit(X, y) for value in values]
    axes[8].semilogx(values, [refit[-1].coef_.ravel() for refit in refits])
    look = {"scatter_kwargs": {"rasterized": True}, "subsample": 4000}
    if classes:
        held = cross_val_predict(fitted, X, y, method="predict_proba")[:, 1]
        CalibrationDisplay.from_predictions(y, held, n_bins=12, ax=axes[9])
    else:
        held = cross_val_predict(fitted, X, y)
        PredictionErrorDisplay.from_predictions(y, held, ax=axes[9], **look)
    for ax, refit in zip(axes[10:], (refits[0], fitted, refits[-1]), strict=True):
        if classes:
            PartialDependenceDisplay.from_estimator(
                refit, X[:: len(y) // 24], strongest[:1], grid_resolution=48, ax=[ax]
            )
        else:
            PredictionErrorDisplay.from_estimator(
                refit, X[shown][:400], y[shown][:400], kind="actual_vs_predicted", ax=ax, **look
            )

    drawn = io.StringIO()
    figure.savefig(drawn, format="svg")
    svg = drawn.getvalue()
    table = pd.DataFrame({"coefficient": coef}).to_html()
    Path(path).write_text(f"<!DOCTYPE html>{svg[svg.index('<svg') :]}{table}", encoding="utf-8")
