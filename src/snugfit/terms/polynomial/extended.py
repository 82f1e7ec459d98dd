"""Double-double arithmetic: arrays with twice float64's digits, each the sum of two floats.

Knuth's and Dekker's error-free sums and products give this on every platform, whereas
`numpy.longdouble` is plain float64 on some.
"""

from fractions import Fraction
from typing import Any

import numpy as np

from snugfit.spec.arrays import Floats


def _halves(value: Any) -> tuple[Any, Any]:
    """Split into two floats of 26 bits, whose products are exact."""
    scaled = value * (2.0**27 + 1)
    upper = scaled - (scaled - value)
    return upper, value - upper


class Extended:
    """An array whose values are `high + low`, with `low` holding the rounding error of `high`."""

    def __init__(self, high: Any, low: Any = None) -> None:
        self.high: Floats = np.asarray(high, dtype=float)
        self.low: Floats = np.zeros_like(self.high) if low is None else low

    @classmethod
    def _normalised(cls, large: Floats, small: Floats) -> "Extended":
        high = large + small
        return cls(high, small - (high - large))

    def __getitem__(self, index: Any) -> "Extended":
        return Extended(self.high[index], self.low[index])

    def __add__(self, other: Any) -> "Extended":
        other = other if isinstance(other, Extended) else Extended(other)
        total = self.high + other.high
        taken = total - self.high
        error = (self.high - (total - taken)) + (other.high - taken)
        return self._normalised(total, error + self.low + other.low)

    def __neg__(self) -> "Extended":
        return Extended(-self.high, -self.low)

    def __sub__(self, other: Any) -> "Extended":
        return self + -other

    def __mul__(self, other: Any) -> "Extended":
        other = other if isinstance(other, Extended) else Extended(other)
        (a, b), (c, d) = _halves(self.high), _halves(other.high)
        rounded = self.high * other.high
        error = ((a * c - rounded) + a * d + b * c) + b * d
        return self._normalised(rounded, error + self.high * other.low + self.low * other.high)

    def sum(self, axis: int) -> "Extended":
        """Sum along an axis, splitting each value into a part that adds exactly and a rest."""
        bound = np.abs(self.high).sum(axis=axis, keepdims=True)
        large = np.ldexp(2.0, np.frexp(bound)[1])
        coarse = (self.high + large) - large
        return Extended(coarse.sum(axis=axis)) + ((self.high - coarse) + self.low).sum(axis=axis)

    def fractions(self) -> Any:
        """The exact values of a 1-D array, as an array of Fractions."""
        pairs = zip(self.high.tolist(), self.low.tolist(), strict=True)
        return np.array([Fraction(high) + Fraction(low) for high, low in pairs], dtype=object)
