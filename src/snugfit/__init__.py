"""Find the model that neither underfits nor overfits, and see why."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from snugfit.comparing import compare as compare
    from snugfit.estimators import Classifier as Classifier
    from snugfit.estimators import Regressor as Regressor
    from snugfit.families.quantile import Quantile as Quantile
    from snugfit.families.tweedie import Tweedie as Tweedie
    from snugfit.fitting import fit as fit
    from snugfit.model.model import Model as Model
    from snugfit.model.model import load as load
    from snugfit.result import Fit as Fit
    from snugfit.spec.errors import FitWarning as FitWarning
    from snugfit.spec.errors import SnugfitError as SnugfitError
    from snugfit.spec.penalties import ElasticNet as ElasticNet
    from snugfit.spec.penalties import Lasso as Lasso
    from snugfit.spec.penalties import Ridge as Ridge
    from snugfit.spec.penalties import Subset as Subset
    from snugfit.spec.progress import on_progress as on_progress
    from snugfit.spec.reading import Reading as Reading
    from snugfit.spec.request import GradientDescent as GradientDescent
    from snugfit.spec.shapes import Cycle as Cycle
    from snugfit.spec.validation import Groups as Groups
    from snugfit.spec.validation import Holdout as Holdout
    from snugfit.spec.validation import TimeOrder as TimeOrder
    from snugfit.spec.weights import Counts as Counts
    from snugfit.spec.weights import Sigma as Sigma

# Names load on first use: scikit-learn is optional, and the command line starts before NumPy.
_NAMES = {
    "comparing": ["compare"],
    "families.quantile": ["Quantile"],
    "families.tweedie": ["Tweedie"],
    "fitting": ["fit"],
    "model.model": ["Model", "load"],
    "result": ["Fit"],
    "spec.errors": ["FitWarning", "SnugfitError"],
    "spec.penalties": ["ElasticNet", "Lasso", "Ridge", "Subset"],
    "spec.progress": ["on_progress"],
    "spec.reading": ["Reading"],
    "spec.request": ["GradientDescent"],
    "spec.shapes": ["Cycle"],
    "spec.validation": ["Groups", "Holdout", "TimeOrder"],
    "spec.weights": ["Counts", "Sigma"],
}
_OPTIONAL_NAMES = {"estimators": ["Classifier", "Regressor"]}

if not TYPE_CHECKING:
    __all__ = [name for names in _NAMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in (_NAMES | _OPTIONAL_NAMES).items():
        if name in names:
            globals()[name] = getattr(importlib.import_module(f"snugfit.{module}"), name)
            return globals()[name]
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("snugfit")
    raise AttributeError(f"module 'snugfit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [name for names in _NAMES.values() for name in names]
