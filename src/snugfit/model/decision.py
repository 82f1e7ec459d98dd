"""The threshold: the probability above which a model of two classes predicts the second."""

import math
from numbers import Real
from typing import Any

from snugfit.spec.errors import SnugfitError
from snugfit.spec.spelling import setting


def checked_threshold(threshold: Any) -> float:
    if not (isinstance(threshold, Real) and 0 < float(threshold) < 1):
        raise SnugfitError(
            f"A threshold is a probability between 0 and 1, such as 0.2, not {threshold!r:.60}."
        )
    return float(threshold)


def require_two_classes(target: str, classes: Any, purpose: str = "") -> None:
    if classes is None or len(classes) != 2:
        found = "was read as a number" if classes is None else f"has {len(classes):,}"
        raise SnugfitError(
            f"{purpose or setting('threshold')} needs a target of two classes, and {target} "
            f"{found}. Fit a column that says whether the event happened."
        )


def cutoff_of(threshold: float | None) -> float:
    """The threshold as log odds. None stands for even odds."""
    return 0.0 if threshold is None else math.log(threshold / (1 - threshold))
