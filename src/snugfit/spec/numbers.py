"""Check numeric settings: a number fixes one, a list searches it, and None has it found."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from snugfit.spec.arrays import Floats
from snugfit.spec.errors import SnugfitError

Setting: TypeAlias = float | Iterable[float] | None

# Far more than any grid needs: degrees times the values listed for the penalty.
MAX_CANDIDATES = 100_000
# A list of factors has a number for each term, and a polynomial may have this many terms.
MAX_LISTED = 1_000_000


def checked(name: str, value: Any, *, whole: bool = False, most: float = np.inf) -> Any:
    """Return a non-negative setting as a number or a tuple of them, or None if left out."""
    if value is None or (
        type(value) is (int if whole else float) and 0 <= value <= min(most, 1e18)
    ):
        return value
    kind = "whole number" if whole else "number"
    try:
        if isinstance(value, str | bytes | bool | dict):
            raise TypeError
        if isinstance(value, Iterable) and not isinstance(value, np.ndarray):
            value = list(islice(value, MAX_LISTED + 1))
        numbers = np.asarray(value, dtype=float)
        if numbers.ndim > 1:
            raise TypeError
    except (TypeError, ValueError):
        raise SnugfitError(
            f"{name} must be a {kind} or a list of them, not {value!r:.60}."
        ) from None
    if not 0 < numbers.size <= MAX_LISTED:
        amount = "no" if numbers.size == 0 else f"more than {MAX_LISTED:,}"
        raise SnugfitError(f"{name} lists {amount} values. Give a few, or leave it out.")
    valid = (numbers >= 0) & (numbers <= min(most, 1e300))
    if whole:
        valid &= (numbers == np.floor(numbers)) & (numbers < 2**62)
    if not valid.all():
        allowed = f"from 0 to {most:g}" if np.isfinite(most) else "that is finite and 0 or more"
        raise SnugfitError(f"{name} must be a {kind} {allowed}, not {numbers[~valid].flat[0]:g}.")
    plain = (numbers.astype(int) if whole else numbers).tolist()
    return tuple(plain) if numbers.ndim else plain


def values_of(setting: Any) -> Floats:
    """The values of a checked setting that was given, in the order given."""
    return np.array(setting, dtype=float, ndmin=1)


def is_fixed(setting: Any) -> bool:
    """Whether a checked setting leaves nothing to choose."""
    return setting is not None and (not isinstance(setting, tuple) or len(setting) == 1)
