"""Find the model that neither underfits nor overfits, and see why."""

from snugfit.spec.errors import FitWarning, SnugfitError

__all__ = ["FitWarning", "SnugfitError"]
