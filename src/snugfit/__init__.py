"""Find the model that neither underfits nor overfits, and see why."""

from snugfit.spec.errors import FitWarning, SnugfitError
from snugfit.spec.reading import Reading

__all__ = ["FitWarning", "Reading", "SnugfitError"]
