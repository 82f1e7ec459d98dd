"""What the likelihoods of two classes and of many have in common."""

import numpy as np

from snugfit.families.family import Baseline, Family
from snugfit.rows.source import Rows
from snugfit.spec.arrays import Floats


class LogLoss(Family):
    """Minus the logarithm of the probability given to a row's own class."""

    error_name = "mean log loss"
    has_classes = True
    unit_dispersion = True
    error_scale = 1.0

    @property
    def settings(self) -> dict[str, float]:
        """There are none to save, since the model's classes determine the family."""
        return {}

    def curvature(self, mean: Floats, y: Floats) -> Floats:
        return mean * (1 - mean)

    def baseline(self, rows: Rows, intercept: bool) -> Baseline:
        """Start from equal probabilities, which needs no pass over the rows."""
        return Baseline(0.0, float(np.log(max(self.outputs, 2))), self.max_curvature, 0.25)

    def noise(self, error: float) -> float:
        return 1.0

    def separation(self, names: str) -> str:
        return f"The classes are separated by {names}"
