"""Build a polynomial's design, in the basis that fits it most accurately."""

from dataclasses import dataclass, replace

import numpy as np

from snugfit.columns.encoding import Encoding
from snugfit.rows.source import Rows
from snugfit.spec.arrays import Bools, Floats
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import SnugfitError
from snugfit.spec.request import Request
from snugfit.spec.spelling import setting_as
from snugfit.terms.design import Design, Intercept, intercept_kind, resolve_factors
from snugfit.terms.polynomial.basis import Polynomial
from snugfit.terms.polynomial.expansion import powers_in_chebyshev
from snugfit.terms.polynomial.monomials import Monomials
from snugfit.terms.polynomial.variables import Variables
from snugfit.terms.ranges import Ranges, measure_ranges

# A fit holds a square matrix of the terms or, with fewer rows than terms, the terms themselves.
MAX_CELLS = 20_000**2
MAX_POLYNOMIAL_TERMS = 1_000_000
# From this degree on, plain powers are too collinear to be fitted to full accuracy.
CHEBYSHEV_DEGREE = 4
# Changing basis takes dense algebra on the terms, which pays only for this many.
MAX_CHEBYSHEV_TERMS = 500


def _readable_origin(ranges: Ranges, degree: int) -> Floats:
    """Return 0 for each input, or a round mid-range value where raw powers would cancel."""
    middle, half = (ranges.high + ranges.low) / 2, (ranges.high - ranges.low) / 2
    half = np.where(ranges.constant, np.abs(middle) + 1, half)
    unit = 10 ** np.floor(np.log10(half))
    far = degree * np.log10(1 + np.abs(middle) / half) > 5
    return np.where(far, np.round(middle / unit) * unit, 0)


@dataclass(frozen=True)
class Designer:
    """Makes the designs of one request on one set of rows.

    rough_centre : (inputs,), near the middle of the rows. It spares linear designs a pass.
    log_shift : as in `Variables`.
    bounds : (2, inputs). Where given, powers and products see inputs clamped to these.
    measured : the ranges under this `log_shift`, if they are known already.
    """

    rows: Rows
    encoding: Encoding
    rough_centre: Floats
    request: Request
    log_shift: Floats | None = None
    bounds: Floats | None = None
    measured: Ranges | None = None

    @cached_property
    def ranges(self) -> Ranges:
        return self.measured or measure_ranges(self.rows, self.log_shift)

    @cached_property
    def intercept(self) -> Intercept:
        return intercept_kind(self.request.intercept, self.request.penalty.factors)

    def clamped(self, bounds: Floats) -> "Designer":
        """Return this designer with `bounds`, keeping the ranges that it has already measured."""
        return replace(self, bounds=bounds, measured=self.ranges)

    def monomials(self, mixes: Bools | bool) -> Monomials:
        two_valued = self.encoding.indicator
        if self.bounds is not None:
            two_valued = two_valued | self.ranges.two_valued
        mixing = np.broadcast_to(mixes, two_valued.shape)
        return Monomials(two_valued, self.encoding.column_of, mixing)

    def design(self, degree: int, mixes: Bools | bool = True) -> Design:
        """The design of one degree, in which the inputs marked by `mixes` interact."""
        request = self.request
        if degree > 1:
            design = self._polynomial(degree, self.monomials(mixes))
        else:
            design = self._design(Polynomial(self._linear_variables()), 1).of_degree(degree)
        if request.penalty.factors is None:
            return design
        # A search of its own may well try designs that lack a term the user named.
        strict = request.degrees is not None
        factors = resolve_factors(request.penalty.factors, design.polynomial, self.encoding, strict)
        return replace(design, factors=factors)

    def _design(self, basis: Polynomial, degree: int) -> Design:
        # With no penalty, scaling only breaks ties among equal fits. Standardise, so that units do
        # not.
        standardize = self.request.standardize or self._unpenalised
        return Design(basis, degree, np.full(basis.width, np.nan), self.intercept, standardize)

    @property
    def _unpenalised(self) -> bool:
        return self.request.penalty.lam == 0 and not self.request.solver

    @property
    def _centres_freely(self) -> bool:
        """Whether moving a linear input's origin leaves the requested fit as it is."""
        textbook = self.request.solver and not self.request.standardize
        return self.intercept == "free" and not textbook

    def _linear_variables(self) -> Variables:
        centre = self.rough_centre if self.log_shift is None else self.ranges.mean
        centre = centre if self._centres_freely else np.zeros_like(centre)
        return Variables(centre, None, self.bounds, self.log_shift).unclamped()

    def _polynomial(self, degree: int, monomials: Monomials) -> Design:
        count = monomials.count(degree)
        if count > MAX_POLYNOMIAL_TERMS or count * min(count, self.rows.count) > MAX_CELLS:
            raise SnugfitError(
                f"Degree {degree} in {self.rows.width:,} inputs makes {count:.3g} terms, too many "
                f"to fit in memory on {self.rows.count:,} rows. Lower the degree, use fewer "
                f"columns, or pass {setting_as('interactions', False)}."
            )
        request, ranges = self.request, self.ranges
        seen = self._penalised_variables(degree)
        terms, origin = monomials.up_to(degree), None
        smooth = request.penalty.quadratic
        # Multiplying out would hide which terms were kept, or were given a factor.
        keeps_form = request.penalty.factors is not None or not smooth
        if keeps_form and not self._unpenalised:
            origin = seen.centre
        elif self.bounds is not None:
            origin = _readable_origin(ranges, degree)
        design = self._design(Polynomial(seen, terms, origin), degree)
        # Raw powers are nearly collinear at any degree when an input lies far from 0.
        alike = degree >= CHEBYSHEV_DEGREE or not seen.centre.any()
        possible = smooth and not request.solver and self.intercept != "none"
        if keeps_form and self.bounds is not None:
            possible = False  # Its linear terms must be told from the others, to be unclamped.
        if not (alike and possible and count <= MAX_CHEBYSHEV_TERMS):
            return design
        half = np.where(ranges.constant, np.inf, (ranges.high - ranges.low) / 2)
        stable = replace(seen, centre=(ranges.high + ranges.low) / 2, gain=1 / half, chebyshev=True)
        basis = Polynomial(stable, terms, origin)
        return replace(
            design, basis=basis, penalised_terms=powers_in_chebyshev(seen, stable, terms)
        )

    def _penalised_variables(self, degree: int) -> Variables:
        """The variables whose plain powers the penalty applies to."""
        ranges = self.ranges
        centre, gain = np.zeros_like(ranges.mean), np.ones_like(ranges.mean)
        if self.request.standardize or self._unpenalised:
            if self.intercept == "free":
                centre = ranges.mean
            reach = np.maximum(np.abs(ranges.high - centre), np.abs(ranges.low - centre))
            gain = 1 / np.where(reach > 0, reach, 1)
        else:
            reach = np.maximum(np.abs(ranges.high), np.abs(ranges.low))
            extreme = degree * np.abs(np.log10(np.where(reach > 0, reach, 1)))
            if extreme.max() > 140:
                raise SnugfitError(
                    f"Raw powers of {self.encoding.names[extreme.argmax()]!r} at degree {degree} "
                    f"are beyond the range of float64. Leave {setting_as('standardize', True)}, "
                    "or lower the degree."
                )
        if self.intercept == "free":
            gain[ranges.constant] = 0
        return Variables(centre, gain, self.bounds, self.log_shift)
