"""Find the model that neither underfits nor overfits, and see why."""

from typing import Any

from snugfit.fitting import Fit, fit
from snugfit.model.model import Model, load
from snugfit.spec.errors import FitWarning, SnugfitError
from snugfit.spec.penalties import ElasticNet, Lasso, Ridge, Subset
from snugfit.spec.progress import on_progress
from snugfit.spec.reading import Reading
from snugfit.spec.request import GradientDescent
from snugfit.spec.validation import Groups, Holdout, TimeOrder

__all__ = [
    "ElasticNet",
    "Fit",
    "FitWarning",
    "GradientDescent",
    "Groups",
    "Holdout",
    "Lasso",
    "Model",
    "Reading",
    "Ridge",
    "SnugfitError",
    "Subset",
    "TimeOrder",
    "fit",
    "load",
    "on_progress",
]


def __getattr__(name: str) -> Any:
    # The estimators are loaded on demand, as scikit-learn is optional and slow to import.
    if name in ("Classifier", "Regressor"):
        from snugfit import estimators

        return getattr(estimators, name)
    raise AttributeError(f"module 'snugfit' has no attribute {name!r}")
