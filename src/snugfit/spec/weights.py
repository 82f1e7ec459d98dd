"""The kinds of weight besides plain ones, which are relative precisions.

The kind does not change the fit. It changes standard errors, AIC, BIC and intervals.
"""

from dataclasses import dataclass
from typing import Any, Literal

Weighting = Literal["precision", "counts", "sigma"]


@dataclass(frozen=True, eq=False)
class Counts:
    """Each row stands for this many identical rows. `values` may name the column that has them."""

    values: Any


@dataclass(frozen=True, eq=False)
class Sigma:
    """Each row's known standard deviation, in the target's units. Its weight is 1 / sigma².

    `values` may name the column that has them.
    """

    values: Any


def weighting_of(weights: Any) -> tuple[Any, Weighting]:
    """Split the `weights` keyword into its values or column, and its kind."""
    if isinstance(weights, Counts | Sigma):
        return weights.values, "counts" if isinstance(weights, Counts) else "sigma"
    return weights, "precision"
