"""Find the model that neither underfits nor overfits, and see why."""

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
