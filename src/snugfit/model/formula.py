"""A fitted formula: a sum of polynomials in the encoded inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from snugfit.rows.source import block_rows
from snugfit.rows.threads import in_order
from snugfit.spec.arrays import Floats, Matrix
from snugfit.terms.polynomial.basis import Basis, Term, Variables, degree_of
from snugfit.terms.polynomial.expansion import expand
from snugfit.terms.polynomial.extended import Extended
from snugfit.terms.polynomial.monomials import term_name

# Sorts after every degree.
LAST = 2**31


@dataclass(frozen=True, eq=False)
class Part:
    """One polynomial, in the stable basis in which it was fitted.

    coef : (outputs, width).
    origin : (inputs,), the point about which its powers are shown. None means 0.
    remainder : further digits of `coef`, which only the coefficients shown need.
    """

    basis: Basis
    coef: Floats
    origin: Floats | None = None
    remainder: Floats | None = None

    def __post_init__(self) -> None:
        # Memory order decides the order of sums, and a loaded model must round as this one does.
        object.__setattr__(self, "coef", np.array(self.coef, dtype=np.float64, order="C"))


class Coefficients(NamedTuple):
    """A formula in the user's units: intercept (outputs,) and coef (outputs, terms)."""

    terms: list[str]
    coef: Floats
    intercept: Floats


def variable_names(variables: Variables, names: Sequence[str]) -> list[str]:
    """What each input is called once it has been logged and clamped."""
    shown = list(names)
    if variables.log_shift is not None:
        for at in np.flatnonzero(~np.isnan(variables.log_shift)):
            shift = float(variables.log_shift[at])
            shown[at] = f"log({shown[at]}{f'{shift:+.15g}' if shift else ''})"
    if variables.bounds is not None:
        for at in np.flatnonzero(np.isfinite(variables.bounds[1])):
            shown[at] = f"clip({shown[at]})"
    return shown


def shown_terms(part: Part, names: Sequence[str]) -> list[str]:
    """The names of a part's own terms, in its order."""
    plain = variable_names(part.basis.variables, names)
    if part.basis.terms is None:
        return plain
    centred = plain
    if part.origin is not None:
        pairs = zip(plain, part.origin.tolist(), strict=True)
        centred = [f"({name}{-origin:+.12g})" if origin else name for name, origin in pairs]
    return [term_name(t, plain if degree_of(t) == 1 else centred) for t in part.basis.terms]


def in_user_units(part: Part) -> Floats:
    """(outputs, width): the intercept, then the coefficients of `shown_terms`."""
    basis, variables = part.basis, part.basis.variables
    if basis.terms is None and part.remainder is None:
        slopes = part.coef[:, 1:] * (1 if variables.gain is None else variables.gain)
        return np.column_stack([part.coef[:, 0] - slopes @ variables.centre, slopes])
    origin = np.zeros_like(variables.centre) if part.origin is None else part.origin
    coef: Any = part.coef.T
    if part.remainder is not None:
        coef = Extended(part.coef[0], part.remainder[0]).fractions()[:, None]
    expanded = expand(basis, coef, origin)
    terms: list[Term] = [(), *basis.listed_terms]
    return np.array([expanded[term] for term in terms], dtype=float).T


@dataclass(frozen=True, eq=False)
class Formula:
    parts: tuple[Part, ...]

    def scores(self, X: Matrix) -> Floats:
        """(outputs, rows): the prediction, or the log odds, from encoded inputs."""
        highest = max(part.basis.highest_power for part in self.parts)
        size = block_rows(X.shape[1] * (1 if highest == 1 else 4 * highest))
        if X.shape[0] <= size or all(part.basis.keeps_sparse(X) for part in self.parts):
            return self._scores(X)
        scores = np.empty((len(self.parts[0].coef), X.shape[0]))

        def fill(start: int) -> None:
            for first in range(start, min(start + 8 * size, X.shape[0]), size):
                scores[:, first : first + size] = self._scores(X[first : first + size])

        for _ in in_order(fill, range(0, X.shape[0], 8 * size)):
            pass
        return scores

    def _scores(self, X: Matrix) -> Floats:
        first, *others = self.parts
        scores = first.basis.combine(X, first.coef)
        for part in others:
            scores += part.basis.combine(X, part.coef)
        return scores

    def coefficients(self, names: Sequence[str]) -> Coefficients:
        """Multiply out, and add up the terms that the parts share. Powers ascend."""
        values = [in_user_units(part) for part in self.parts]
        intercept = np.sum([value[:, 0] for value in values], axis=0)
        if len(values) == 1:
            return Coefficients(shown_terms(self.parts[0], names), values[0][:, 1:], intercept)
        totals: dict[tuple[int, str], Any] = {}
        for part, value in zip(self.parts, values, strict=True):
            keys = zip(
                map(degree_of, part.basis.listed_terms), shown_terms(part, names), strict=True
            )
            for key, column in zip(keys, value.T[1:], strict=True):
                totals[key] = totals.get(key, 0) + column
        for degree, name in list(totals):
            if degree == 1 and (clamped := totals.pop((1, f"clip({name})"), None)) is not None:
                # So that an input's own coefficient is its slope within the training range.
                totals[1, name] = totals[1, name] + clamped
                totals[LAST, f"({name}-clip({name}))"] = -clamped
        ordered = sorted(totals, key=lambda key: key[0])
        coef = np.array([totals[key] for key in ordered]).T
        return Coefficients([name for _, name in ordered], coef, intercept)
