"""Restate a polynomial in other powers: from the fitted basis to the user's units, and back."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from itertools import product
from math import prod
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebmulx

from snugfit.spec.arrays import Floats
from snugfit.terms.polynomial.variables import Term, Variables


def _highest_power(terms: Sequence[Term]) -> int:
    return max((power for term in terms for _, power in term), default=1)


def powers_in_chebyshev(plain: Variables, stable: Variables, terms: Sequence[Term]) -> Floats:
    """(width, width): column j is term j of `plain` powers, in the Chebyshev ones of `stable`."""
    width, size = 1 + len(terms), _highest_power(terms) + 1
    assert plain.gain is not None
    assert stable.gain is not None
    exponents = np.zeros((len(plain.centre), width), dtype=np.intp)
    for column, term in enumerate(terms, start=1):
        for index, power in term:
            exponents[index, column] = power
    times_variable = np.zeros((size + 1, size))
    for power in range(size):
        times_variable[: power + 2, power] = chebmulx(np.eye(power + 1)[power])
    # Each plain variable is start + slope · the stable one.
    starts = (stable.centre - plain.centre) * plain.gain
    slopes = plain.gain / np.where(stable.gain == 0, np.inf, stable.gain)
    change = np.ones((width, width))
    for start, slope, exponent in zip(starts, slopes, exponents, strict=True):
        table = np.eye(size)
        for power in range(1, size):
            lower = table[:, power - 1]
            table[:, power] = start * lower + slope * (times_variable[:size] @ lower)
        change *= table[np.ix_(exponent, exponent)]
    return change


def _power_tables(
    variables: Variables, highest: int, origin: Floats, number: Any
) -> list[list[list[Any]]]:
    """tables[input][d][j] is the coefficient of (input − origin)^j in its variable's power d."""
    gains = np.ones_like(origin) if variables.gain is None else variables.gain
    tables = []
    for centre, gain, shown in zip(variables.centre, gains, origin, strict=True):
        slope = number(gain)
        start = (number(shown) - number(centre)) * slope
        table = [[number(1)], [start, slope]]
        while len(table) <= highest:
            before, last = table[-2:]
            row = [start * a + slope * b for a, b in zip([*last, 0], [0, *last], strict=True)]
            if variables.chebyshev:
                row = [2 * a - b for a, b in zip(row, [*before, 0, 0], strict=True)]
            table.append(row)
        tables.append(table)
    return tables


def expand(
    variables: Variables, terms: Sequence[Term], coef: Any, origin: Floats
) -> dict[Term, Any]:
    """Rewrite `coef`, shape (width, ...), in powers of each input's distance from `origin`.

    The empty term is the constant. Linear terms are always about 0, which changes only the
    constant. Coefficients that are Fractions are rewritten exactly.
    """
    number = Fraction if coef.dtype == object else float
    tables = _power_tables(variables, _highest_power(terms), origin, number)
    expanded: dict[Term, Any] = defaultdict(lambda: 0 * coef[0])
    for term, value in zip([(), *terms], coef, strict=True):
        expanded[term] += 0
        choices = [
            [(index, j, share) for j, share in enumerate(tables[index][power]) if share]
            for index, power in term
        ]
        for choice in product(*choices):
            lower = tuple((index, j) for index, j, _ in choice if j)
            expanded[lower] = expanded[lower] + value * prod(share for _, _, share in choice)
    for index, shown in enumerate(origin):
        if ((index, 1),) in expanded:
            expanded[()] = expanded[()] - expanded[((index, 1),)] * number(shown)
    return dict(expanded)
