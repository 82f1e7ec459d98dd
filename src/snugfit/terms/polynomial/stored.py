"""A polynomial's record in the model file."""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta

from snugfit.columns.encoding import Encoding
from snugfit.spec.request import MAX_DEGREE
from snugfit.terms.polynomial.basis import Polynomial
from snugfit.terms.polynomial.designer import MAX_POLYNOMIAL_TERMS
from snugfit.terms.polynomial.variables import Term, Variables
from snugfit.terms.stored import (
    Ends,
    Index,
    InvalidField,
    Numbers,
    StoredBlock,
    input_count,
    restored_ends,
    restored_vector,
    stored_array,
    stored_ends,
)

Exponent = Annotated[int, Meta(ge=1, le=MAX_DEGREE)]
# Predicting holds a weight for each output, stem of a term and power of an input: 8 GB of them.
MAX_WEIGHTS = 2**30


class StoredPolynomial(StoredBlock, tag="polynomial"):
    bounds: Ends | None
    log_shift: list[float | None] | None
    centre: Numbers
    gain: Numbers | None
    chebyshev: bool
    terms: list[tuple[tuple[Index, Exponent], ...]] | None
    origin: Numbers | None

    @classmethod
    def of(cls, basis: Polynomial) -> "StoredPolynomial":
        """Return a polynomial's record. A `log_shift` of NaN is written as null."""
        variables = basis.variables
        return cls(
            bounds=stored_ends(variables.bounds),
            log_shift=stored_array(variables.log_shift),
            centre=stored_array(variables.centre),
            gain=stored_array(variables.gain),
            chebyshev=variables.chebyshev,
            terms=None if basis.terms is None else list(basis.terms),
            origin=stored_array(basis.origin),
        )

    def restored(self, encoding: Encoding, place: str) -> Polynomial:
        inputs = input_count(encoding)
        variables = self._variables(inputs, place)
        origin = restored_vector(self.origin, inputs, f"{place}.origin")
        basis = Polynomial(variables, None if self.terms is None else tuple(self.terms), origin)
        if basis.terms is not None:
            _check_terms(basis.terms, inputs, f"{place}.terms")
            stems = len({term[:-1] for term in basis.terms})
            if len(self.coef) * stems * inputs * basis.highest_power > MAX_WEIGHTS:
                raise InvalidField("The terms are too many to fit in memory", f"{place}.terms")
        return basis

    def _variables(self, inputs: int, place: str) -> Variables:
        centre = restored_vector(self.centre, inputs, f"{place}.centre")
        gain = restored_vector(self.gain, inputs, f"{place}.gain")
        bounds = restored_ends(self.bounds, inputs, f"{place}.bounds")
        shift = restored_vector(self.log_shift, inputs, f"{place}.log_shift")
        if shift is not None:
            low = -np.inf if bounds is None else bounds[0]
            for at in np.flatnonzero(shift <= -low):
                raise InvalidField("The bounds let a logarithm fail", f"{place}.log_shift[{at}]")
        return Variables(centre, gain, bounds, shift, self.chebyshev)


def _check_terms(terms: Sequence[Term], inputs: int, place: str) -> None:
    seen: set[Term] = set()
    for at, term in enumerate(terms):
        indices = [index for index, _ in term]
        if not term or indices != sorted(set(indices)) or indices[-1] >= inputs:
            raise InvalidField(f"Expected ascending inputs below {inputs}", f"{place}[{at}]")
        # Multiplying a term out makes every term that divides it.
        if math.prod(power + 1 for _, power in term[:64]) > MAX_POLYNOMIAL_TERMS:
            raise InvalidField("The term has too many factors", f"{place}[{at}]")
        if term in seen:
            raise InvalidField("The term is repeated", f"{place}[{at}]")
        seen.add(term)
