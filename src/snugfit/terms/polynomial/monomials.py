"""Which terms a degree has, and what they are called."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from snugfit.spec.arrays import Bools, Ints
from snugfit.spec.caching import cached_property
from snugfit.terms.polynomial.variables import Term


@dataclass(frozen=True)
class Monomials:
    """The rules for multiplying inputs.

    two_valued : (inputs,). These have no powers, which would only repeat them.
    column_of : (inputs,). Inputs from one column, such as a category's levels, never multiply.
    mixes : (inputs,). Only these take part in interactions.
    """

    two_valued: Bools
    column_of: Ints
    mixes: Bools

    def count(self, degree: int) -> int:
        """How many terms there are up to `degree`, found without listing them."""
        # Coefficient d of `mixed` counts the products of total degree d.
        mixed = np.zeros(degree + 1)
        mixed[0] = 1
        columns = np.max(self.column_of, initial=-1) + 1
        linear = np.bincount(self.column_of[self.mixes], minlength=columns)
        curved = np.bincount(self.column_of[self.mixes & ~self.two_valued], minlength=columns)
        with np.errstate(over="ignore", invalid="ignore"):
            for first, higher in zip(linear[linear > 0], curved[linear > 0], strict=True):
                mixed = np.convolve(mixed, [1, first] + [higher] * (degree - 1))[: degree + 1]
            alone = np.where(self.two_valued, min(degree, 1), degree)[~self.mixes].sum()
            return int(np.fmin(mixed[1:].sum() + alone, 1e18))

    def up_to(self, degree: int) -> tuple[Term, ...]:
        """By ascending total degree, so that a lower degree's terms come first."""
        return tuple(term for total in range(1, degree + 1) for term in self._of(total, 0, ()))

    @cached_property
    def _inputs(self) -> list[tuple[int, bool, int, bool]]:
        arrays = np.arange(len(self.mixes)), self.two_valued, self.column_of, self.mixes
        return list(zip(*(array.tolist() for array in arrays), strict=True))

    def _of(self, total: int, start: int, stem: Term) -> Iterator[Term]:
        """The terms that extend `stem` by `total` degrees, with inputs from `start` on."""
        used = {self._inputs[index][2] for index, _ in stem}
        for index, two_valued, column, mixes in self._inputs[start:]:
            if column in used or (stem and not mixes):
                continue
            if total == 1 or not two_valued:
                yield (*stem, (index, total))
            if mixes:
                for power in range(min(total - 1, 1 if two_valued else total), 0, -1):
                    yield from self._of(total - power, index + 1, (*stem, (index, power)))


def term_name(term: Term, names: Sequence[str]) -> str:
    return "*".join(names[index] + (f"^{power}" if power > 1 else "") for index, power in term)
