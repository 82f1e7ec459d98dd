"""Iterative refinement of an unpenalised fit: one Newton step, taken in extra precision.

Multiplying a polynomial out into the user's units cancels many digits, so the coefficients
that go in must be right to more than float64 holds.
"""

from functools import reduce
from operator import mul

import numpy as np

from snugfit.rows.source import Block
from snugfit.spec.arrays import Floats
from snugfit.terms.polynomial.basis import Polynomial
from snugfit.terms.polynomial.extended import Extended
from snugfit.terms.polynomial.variables import powers

# Extra precision costs some fifty operations a cell, so it is for small problems.
MAX_REFINED_CELLS = 100_000
# A plain, well-conditioned line that leaves this share unexplained has no digits to regain.
NOISY = 0.01


def _columns(basis: Polynomial, X: Floats) -> Extended:
    """(width, rows): `basis.evaluate(X).T`, in extra precision."""
    variables = basis.variables
    values = Extended(X.T) - variables.centre[:, None]
    if variables.gain is not None:
        values = values * variables.gain[:, None]
    table = list(powers(values, basis.highest_power, variables.chebyshev))
    columns = [Extended(np.ones(len(X)))]
    columns += [reduce(mul, (table[p - 1][at] for at, p in term)) for term in basis.listed_terms]
    return Extended(np.array([c.high for c in columns]), np.array([c.low for c in columns]))


def correction(basis: Polynomial, block: Block, coef: Floats, directions: Floats) -> Floats:
    """Return what to add to `coef`, shape (width,). `directions` is as in `Spectrum`."""
    columns = _columns(basis, block.X)
    residuals = Extended(block.y) - (columns * coef[:, None]).sum(axis=0)
    if block.weights is not None:
        residuals = residuals * block.weights
    return directions @ ((columns * residuals).sum(axis=1).high @ directions)
