"""What weights stand for. Plain ones are relative precisions, and these say otherwise.

The fit is the same whichever they are. Standard errors, criteria and intervals are not.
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
    """The values or column behind the `weights` keyword, and what they stand for."""
    if isinstance(weights, Counts | Sigma):
        return weights.values, "counts" if isinstance(weights, Counts) else "sigma"
    return weights, "precision"
