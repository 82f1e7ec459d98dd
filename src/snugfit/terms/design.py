"""A design: the columns that a candidate is fitted on, and how each is penalised."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, cast

import numpy as np

from snugfit.columns.encoding import Encoding
from snugfit.spec.arrays import Floats
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import SnugfitError, unknown
from snugfit.spec.penalties import Factors
from snugfit.spec.spelling import setting, setting_as
from snugfit.terms.block import TermBlock
from snugfit.terms.polynomial.basis import Polynomial
from snugfit.terms.polynomial.monomials import term_name
from snugfit.terms.ranges import is_rounding
from snugfit.terms.shapes.tabulation import Prior

Kind = Literal["linear", "polynomial", "shapes"]
Intercept = Literal["free", "penalised", "none"]

# The squared penalty of a standardised term grows by this for each degree.
GROWTH = 10.0


class Strengths(NamedTuple):
    """The penalty on coefficients b is lam · Σ [(1 − mix)/2 · l2·b² + mix · l1·|b|].

    Both have shape (width,). They are 0 for a free column, and infinite for one that must stay
    out: a constant term, or the constant itself in a model with no intercept.
    """

    l1: Floats
    l2: Floats


@dataclass(frozen=True, eq=False)
class Design:
    """Coefficients have shape (outputs, width) and multiply the columns of `basis`.

    basis : a `Polynomial`, which holds the constant, or that `Joined` with other blocks.
    degree : that of the polynomial.
    factors : (width,), the user's multipliers, NaN for a term that was given none. The terms
        that a subset must keep have 0.
    penalised_terms : (width, width), upper triangular. Where the basis is only a stable
        stand-in, column j expresses in it the term that the penalty sees as j. Only ridge
        penalties meet such designs.
    prior : the learned penalties of a sum of shapes, which take the place of `factors`.
    """

    basis: TermBlock
    degree: int
    factors: Floats
    intercept: Intercept = "free"
    standardize: bool = True
    penalised_terms: Floats | None = None
    prior: Prior | None = None

    @property
    def width(self) -> int:
        return self.basis.width

    @property
    def kind(self) -> Kind:
        if self.prior is not None:
            return "shapes"
        curved = self.degree > 1 or self.polynomial.variables.log_shift is not None
        return "polynomial" if curved else "linear"

    @property
    def polynomial(self) -> Polynomial:
        """The first block."""
        return cast(Polynomial, self.basis.blocks[0])

    @property
    def is_plain_polynomial(self) -> bool:
        """Whether the columns are just powers and products of the inputs, with no clamp."""
        return len(self.basis.blocks) == 1 and self.polynomial.variables.bounds is None

    @cached_property
    def offsets(self) -> Floats:
        """(width,): the centre subtracted from each linear column, which bounds its rounding."""
        offsets, variables = np.zeros(self.width), self.polynomial.variables
        if self.polynomial.terms is None:
            offsets[1 : self.polynomial.width] = variables.centre * (
                1 if variables.gain is None else variables.gain
            )
        return offsets

    def of_degree(self, degree: int) -> "Design":
        """The design of a degree no higher than this one's: its leading columns."""
        if degree == self.degree:
            return self
        width = 1 + int(np.count_nonzero(self.basis.degrees[1:] <= degree))
        terms = None if self.penalised_terms is None else self.penalised_terms[:width, :width]
        basis, factors = self.basis.only(np.arange(width)), self.factors[:width]
        return replace(self, basis=basis, degree=degree, factors=factors, penalised_terms=terms)

    def strengths(self, mean: Floats, spread: Floats, at: slice = slice(0, None)) -> Strengths:
        """The penalty's weights, from each term's weighted mean and standard deviation.

        Standardising a column is the same as scaling its penalty, so the data is never scaled.
        All arrays are of the columns `at`.
        """
        unset = np.isnan(self.factors[at])
        factors = np.where(unset, 1.0, self.factors[at])
        constant = is_rounding(spread, np.abs(mean) + np.abs(self.offsets[at]))
        if self.intercept != "free":
            # Without a free intercept, a constant column is not redundant, and is fitted as any
            # other.
            spread = np.where(constant, np.abs(mean), spread)
            constant = spread == 0
        if self.standardize:
            l1, l2 = factors * spread, factors * spread**2
            if self.degree > 1:
                l2 *= np.where(unset, GROWTH ** (self.basis.degrees[at] - 1), 1)
        else:
            l1, l2 = factors, factors.copy()
        l1[constant] = l2[constant] = np.inf
        if at.start == 0:
            l1[0] = l2[0] = {"free": 0, "penalised": factors[0], "none": np.inf}[self.intercept]
        return Strengths(l1, l2)


def intercept_kind(intercept: bool, factors: Factors) -> Intercept:
    penalised = isinstance(factors, Mapping) and factors.get("intercept", 0) > 0
    if penalised and not intercept:
        raise SnugfitError(
            f"{setting('factors')} names the intercept, but {setting_as('intercept', False)}. "
            "Drop one of the two."
        )
    return "penalised" if penalised else "free" if intercept else "none"


def resolve_factors(
    factors: Factors, basis: Polynomial, encoding: Encoding, strict: bool
) -> Floats:
    """One multiplier per column of `basis`, NaN where the user gave none.

    A name is a term's if there is such a term. Otherwise it is a column's, and covers every
    term that the column is part of. Unless `strict`, it may be a term of another degree.
    """
    resolved = np.full(basis.width, np.nan)
    if factors is None:
        return resolved
    if not isinstance(factors, Mapping):
        listed = list(factors)
        if len(listed) != basis.width - 1:
            raise SnugfitError(
                f"factors lists {len(listed)} numbers, but the model has {basis.width - 1} terms. "
                "Give one for each term, or name them, as in {'x0^2': 10}."
            )
        resolved[1:] = listed
        return resolved
    terms = basis.listed_terms
    position = {term_name(term, encoding.names): 1 + at for at, term in enumerate(terms)}
    position["intercept"] = 0
    columns = list(encoding.columns)
    for name, factor in sorted(factors.items(), key=lambda item: item[0] in position):
        # `terms` shows a centred power as (age-41.2)^3, so accept that for age^3.
        plain = name if name in position else re.sub(r"\((.+?)[-+][\d.e+-]+\)", r"\1", name)
        if plain in position:
            resolved[position[plain]] = factor
        elif name in columns:
            inputs = set(np.flatnonzero(encoding.column_of == columns.index(name)).tolist())
            resolved[1:][[any(index in inputs for index, _ in term) for term in terms]] = factor
        elif strict or not set(re.sub(r"\^\d+", "", plain).split("*")) <= set(encoding.names):
            raise unknown("term or column", name, [*position, *columns])
    return resolved
