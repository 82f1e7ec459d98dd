"""How useful a model is, as opposed to how well it is tuned: its error, and what it explains."""

from typing import NamedTuple

import numpy as np

from snugfit.diagnosis.imbalance import class_headline
from snugfit.diagnosis.metrics import Score
from snugfit.families.family import Family
from snugfit.model.model import Model
from snugfit.spec.words import rounded
from snugfit.validation.scoring import HeldOut

GRADES = "very low", "low", "moderate", "high"
# The shares of a constant's error that a model must remove to reach each grade above the first.
# Log loss keeps a floor of chance that is higher, so less of it can be removed.
OF_NUMBERS, OF_CLASSES = (0.1, 0.3, 0.7), (0.03, 0.12, 0.35)


class Usefulness(NamedTuple):
    """`share` of a constant's error that the model removes, and its `grade` among `GRADES`."""

    share: float
    grade: str

    @classmethod
    def of(cls, family: Family, error: float, constant_error: float) -> "Usefulness":
        # Gross outliers add alike to both errors of a robust fit, and would drown its gain.
        gain = constant_error - error
        share = gain / (gain + family.ordinary_error(error)) if gain > 0 else 0.0
        steps = OF_CLASSES if family.has_classes else OF_NUMBERS
        return cls(share, GRADES[sum(share >= step for step in steps)])

    @property
    def is_weak(self) -> bool:
        return self.grade in GRADES[:2]

    @property
    def percent(self) -> str:
        """It never rounds up to 100%."""
        share = self.share
        return "over 99.9%" if share > 0.999 else f"{share:.1%}" if share > 0.99 else f"{share:.0%}"


def headline(model: Model, held: HeldOut, score: Score, error: float, useful: Usefulness) -> str:
    """The first thing said of a fit. `error` is the one to expect on new rows."""
    family, target = held.family, model.target
    if family.has_classes:
        removed = f"Its probabilities remove {useful.percent} of the uncertainty."
        return f"{class_headline(model, held, score)} {removed}"
    typical, explains = error**0.5, f"explains {useful.percent} of the variation"
    if not family.reports_squares:
        misses = np.abs(held.y - held.mean[0])
        # A robust loss expects outliers, which would rule a root mean square.
        typical = float(
            np.sqrt(np.average(misses**2, weights=held.weights))
            if family.is_likelihood
            else np.quantile(misses, 0.5, weights=held.weights, method="inverted_cdf")
        )
        explains += f", measured by its {family.error_name}"
    return f"Predictions of {target} are typically off by about {rounded(typical)}. It {explains}."
