"""The columns with which a user requires the prediction to rise or to fall."""

from typing import Any, TypeAlias

from snugfit.spec.errors import SnugfitError, unknown
from snugfit.spec.shapes import column_name
from snugfit.spec.spelling import spelled

SIGNS = {"rising": 1.0, "falling": -1.0}

# Pairs of a column's name and its direction, which is a key of `SIGNS`.
Monotone: TypeAlias = tuple[tuple[str, str], ...]


def monotone_of(given: Any) -> Monotone:
    """Check the `monotone` keyword of `fit`, and return it as (column, direction) pairs."""
    if given is None:
        return ()
    if not hasattr(given, "items"):
        example = spelled("{'income': 'falling'}", "--monotone income=falling")
        raise SnugfitError(
            f"monotone must map columns to 'rising' or 'falling', as in {example}, "
            f"not {given!r:.60}."
        )
    pairs = tuple((column_name(name), direction) for name, direction in given.items())
    for name, direction in pairs:
        if not isinstance(direction, str):
            raise SnugfitError(
                f"The direction of {name} must be 'rising' or 'falling', not {direction!r:.60}."
            )
        if direction not in SIGNS:
            raise unknown("direction", direction, SIGNS)
    return pairs
