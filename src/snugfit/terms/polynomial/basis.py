"""Inputs become variables, and variables become polynomial terms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from snugfit.spec.arrays import Floats, Ints, Matrix, dense, is_column_major, is_sparse
from snugfit.spec.caching import cached_property

# The factors of a term, as (input, power), by ascending input.
Term: TypeAlias = tuple[tuple[int, int], ...]

# With fewer inputs than this, NumPy's loops are only fast along columns.
NARROW = 16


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
        """Equal for variables that are the same."""
        return b"|".join(np.asarray(field, dtype=float).tobytes() for field in vars(self).values())

    def unclamped(self) -> "Variables":
        """A logarithm may run on upwards, but keeps its floor, below which it may have no value."""
        if self.log_shift is None or self.bounds is None:
            return self if self.bounds is None else replace(self, bounds=None)
        low = np.where(np.isnan(self.log_shift), -np.inf, self.bounds[0])
        return replace(self, bounds=np.stack([low, np.full_like(low, np.inf)]))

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


@dataclass(frozen=True, eq=False)
class Basis:
    """The columns of a model: the constant, then `terms`. None means one term per input."""

    variables: Variables
    terms: tuple[Term, ...] | None = None

    @property
    def width(self) -> int:
        return 1 + len(self.variables.centre if self.terms is None else self.terms)

    @cached_property
    def listed_terms(self) -> Sequence[Term]:
        if self.terms is None:
            return [((index, 1),) for index in range(self.width - 1)]
        return self.terms

    @cached_property
    def highest_power(self) -> int:
        return max((power for term in self.terms or () for _, power in term), default=1)

    def leading(self, width: int) -> "Basis":
        """The basis of the first `width` columns."""
        if width == self.width:
            return self
        return replace(self, terms=tuple(self.listed_terms[: width - 1]))

    def evaluate(self, X: Matrix, spare: int = 0) -> Floats:
        """Return (rows, width + spare), the spare columns left unset for the caller."""
        count, inputs = X.shape
        by_rows = self.terms is None and inputs >= NARROW and not is_column_major(X)
        columns = np.empty((count, self.width + spare), order="C" if by_rows else "F")
        columns[:, 0] = 1
        if self.terms is None:
            self.variables.evaluate(X, columns[:, 1 : self.width])
        elif self.terms:
            _multiply(self._table(X), self._slots, out=columns.T[1 : self.width])
        return columns

    def keeps_sparse(self, X: Matrix) -> bool:
        """Whether `combine` makes nothing dense of X, and so needs no blocks."""
        return self.terms is None and is_sparse(X) and self.variables.bounds is None

    def combine(self, X: Matrix, coef: Floats) -> Floats:
        """Return `coef @ evaluate(X).T`, shape (outputs, rows), without forming the columns."""
        if self.keeps_sparse(X):
            gain = self.variables.gain
            slopes = coef[:, 1:] if gain is None else coef[:, 1:] * gain
            return (X @ slopes.T + (coef[:, 0] - slopes @ self.variables.centre)).T
        if self.terms is None:
            order: Any = "F" if is_column_major(X) or X.shape[1] < NARROW else "C"
            variables = self.variables.evaluate(X, np.empty(X.shape, order=order))
            return coef[:, :1] + coef[:, 1:] @ variables.T
        # Terms that differ only in their last factor share one matrix product.
        stems, stem_of, last = self._stems
        table = self._table(X)
        weights = np.zeros((len(coef), stems.shape[1], len(table)))
        weights[:, stem_of, last] = coef[:, 1:]
        products = _multiply(table, stems, np.empty((stems.shape[1], X.shape[0])))
        return coef[:, :1] + np.einsum("ksm,sm->km", weights @ table, products)

    def _table(self, X: Matrix) -> Floats:
        """A row of ones, then a row for each power of each variable."""
        count, inputs = X.shape
        table = np.empty((1 + self.highest_power * inputs, count))
        table[0] = 1
        by_power = table[1:].reshape(self.highest_power, inputs, count)
        variables = self.variables.evaluate(X, by_power[0].T).T
        for index, values in enumerate(powers(variables, len(by_power), self.variables.chebyshev)):
            by_power[index] = values
        return table

    @cached_property
    def _slots(self) -> Ints:
        """(factors, terms): the table's rows that multiply to each term, padded first with 0."""
        inputs, terms = len(self.variables.centre), self.listed_terms
        most = max(map(len, terms), default=1)
        slots = [
            [0] * (most - len(term)) + [1 + (power - 1) * inputs + index for index, power in term]
            for term in terms
        ]
        return np.array(slots, dtype=np.intp).reshape(len(terms), most).T

    @cached_property
    def _stems(self) -> tuple[Ints, Ints, Ints]:
        """The distinct products of all factors but the last, each term's, and its last factor."""
        slots = self._slots
        leading = slots[:-1] if len(slots) > 1 else np.zeros_like(slots)
        stems, stem_of = np.unique(leading, axis=1, return_inverse=True)
        return stems, stem_of.ravel(), slots[-1]


def _multiply(table: Floats, slots: Ints, out: Floats) -> Floats:
    # Any mode but "raise" writes straight into `out`.
    np.take(table, slots[-1], axis=0, out=out, mode="clip")
    for rows in slots[:-1]:
        out *= table[rows]
    return out
