"""Inputs become the variables that a polynomial raises to powers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from snugfit.spec.arrays import Floats, Matrix, dense

# The factors of a term, as (input, power), by ascending input.
Term: TypeAlias = tuple[tuple[int, int], ...]


def degree_of(term: Term) -> int:
    return sum(power for _, power in term)


@dataclass(frozen=True, eq=False)
class Variables:
    """Each input is clamped, logged, centred and multiplied by its gain, in that order.

    centre, gain : (inputs,). No gain means 1, and a gain of 0 marks a constant input.
    bounds : (2, inputs), the lowest and highest values let through, which may be infinite.
    log_shift : (inputs,). An input becomes log(input + shift), unless its shift is NaN.
    chebyshev : whether "power d" of a variable means the Chebyshev polynomial of degree d.
        These span the same functions as plain powers, and stay distinct at high degree.
    """

    centre: Floats
    gain: Floats | None = None
    bounds: Floats | None = None
    log_shift: Floats | None = None
    chebyshev: bool = False

    @property
    def signature(self) -> bytes:
        """A key that is equal for two `Variables` with the same fields."""
        return b"|".join(np.asarray(field, dtype=float).tobytes() for field in vars(self).values())

    def unclamped(self) -> "Variables":
        """Return these variables without bounds, except the floor that a logarithm needs."""
        if self.log_shift is None or self.bounds is None:
            return self if self.bounds is None else replace(self, bounds=None)
        low = np.where(np.isnan(self.log_shift), -np.inf, self.bounds[0])
        return replace(self, bounds=np.stack([low, np.full_like(low, np.inf)]))

    def names(self, inputs: Sequence[str]) -> list[str]:
        """What each input is called once it has been logged and clamped."""
        shown = list(inputs)
        if self.log_shift is not None:
            for at in np.flatnonzero(~np.isnan(self.log_shift)):
                shift = float(self.log_shift[at])
                shown[at] = f"log({shown[at]}{f'{shift:+.15g}' if shift else ''})"
        if self.bounds is not None:
            for at in np.flatnonzero(np.isfinite(self.bounds[1])):
                shown[at] = f"clip({shown[at]})"
        return shown

    def evaluate(self, X: Matrix, out: Floats) -> Floats:
        """Write the variables into `out`, which has the shape of X."""
        X = dense(X)
        if self.bounds is not None:
            X = np.minimum(np.maximum(X, self.bounds[0], out=out), self.bounds[1], out=out)
        if self.log_shift is not None:
            logged = ~np.isnan(self.log_shift)
            logs = np.log(X[:, logged] + self.log_shift[logged])
            out[:] = X
            out[:, logged] = logs
            X = out
        np.subtract(X, self.centre, out=out)
        if self.gain is not None:
            out *= self.gain
        return out


def powers(variable: Any, highest: int, chebyshev: bool) -> Iterator[Any]:
    """Yield powers 1 to `highest` of anything that has arithmetic."""
    before, current = 1, variable
    twice = variable + variable if chebyshev and highest > 1 else None
    for _ in range(highest - 1):
        yield current
        before, current = current, twice * current - before if chebyshev else current * variable
    yield current
