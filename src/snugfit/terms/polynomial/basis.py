"""The block of a polynomial: the constant, and powers and products of the variables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from snugfit.columns.encoding import Encoding
from snugfit.rows.source import Block, Rows, block_rows
from snugfit.spec.arrays import Floats, Ints, Matrix, is_column_major, is_sparse
from snugfit.spec.caching import cached_property
from snugfit.terms.block import CONSTANT, INTERCEPT, Piece, TermBlock
from snugfit.terms.polynomial.expansion import expand
from snugfit.terms.polynomial.extended import Extended
from snugfit.terms.polynomial.monomials import term_name
from snugfit.terms.polynomial.sharing import share_out
from snugfit.terms.polynomial.variables import Term, Variables, degree_of, powers
from snugfit.terms.side import Side

if TYPE_CHECKING:
    from snugfit.terms.scores import ExportedScores

# With fewer inputs than this, NumPy's loops are only fast along columns.
NARROW = 16


@dataclass(frozen=True, eq=False)
class Polynomial(TermBlock):
    """The constant, then `terms`. None means one term per input.

    origin : (inputs,), the point about which powers are shown. None means 0.
    """

    variables: Variables
    terms: tuple[Term, ...] | None = None
    origin: Floats | None = None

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

    @property
    def inputs(self) -> Sequence[int]:
        return sorted({index for term in self.listed_terms for index, _ in term})

    @cached_property
    def degrees(self) -> Floats:
        """Each column's total degree. The constant is given degree 1."""
        if self.terms is None:
            return np.ones(self.width)
        return np.array([1.0, *map(degree_of, self.terms)])

    @property
    def centres(self) -> Floats | None:
        variables = self.variables
        changes = self.terms, variables.bounds, variables.log_shift, variables.gain
        return variables.centre if all(change is None for change in changes) else None

    @property
    def has_constant(self) -> bool:
        return True

    @property
    def outer_power(self) -> int:
        return self.highest_power if self.variables.bounds is None else 1

    @property
    def swings(self) -> bool:
        return self.variables.bounds is None and bool(self.degrees.max() > 1)

    @property
    def cells_per_row(self) -> int:
        return len(self.variables.centre) * (
            1 if self.highest_power == 1 else 4 * self.highest_power
        )

    def only(self, kept: Ints) -> "Polynomial":
        """The constant, which is column 0, must be among them."""
        if len(kept) == self.width:
            return self
        return replace(self, terms=tuple(self.listed_terms[at - 1] for at in kept[1:].tolist()))

    def names(self, encoding: Encoding) -> list[str]:
        plain = centred = self.variables.names(encoding.names)
        if self.terms is None:
            return [INTERCEPT, *plain]
        if self.origin is not None:
            pairs = zip(plain, self.origin.tolist(), strict=True)
            centred = [f"({name}{-origin:+.12g})" if origin else name for name, origin in pairs]
        terms = (term_name(term, plain if degree_of(term) == 1 else centred) for term in self.terms)
        return [INTERCEPT, *terms]

    def export(self, coef: Floats, scores: "ExportedScores") -> None:
        from snugfit.terms.polynomial.exported import export_polynomial

        export_polynomial(self.variables, self.listed_terms, self.origin, coef, scores)

    def in_user_units(self, coef: Floats, remainder: Floats | None = None) -> Floats:
        variables = self.variables
        if self.terms is None and remainder is None:
            slopes = coef[:, 1:] * (1 if variables.gain is None else variables.gain)
            return np.column_stack([coef[:, 0] - slopes @ variables.centre, slopes])
        origin = np.zeros_like(variables.centre) if self.origin is None else self.origin
        by_term: Any = coef.T
        if remainder is not None:
            by_term = Extended(coef[0], remainder[0]).fractions()[:, None]
        expanded = expand(variables, self.listed_terms, by_term, origin)
        return np.array([expanded[term] for term in [(), *self.listed_terms]], dtype=float).T

    def recentred(self) -> "Polynomial":
        """Return the polynomial with its powers shown about a round number near each centre."""
        centre, gain = self.variables.centre, self.variables.gain
        if self.terms is None or gain is None:
            return self
        scales = 10 ** np.ceil(1 + np.log10(np.where(gain > 0, gain, 1)))
        rounded = [float(f"{value:.12g}") for value in np.round(centre * scales) / scales]
        return replace(self, origin=np.array(rounded))

    def named_columns(self, X: Matrix) -> Floats:
        """Return the columns as they are shown: powers about the origin, linear terms about 0."""
        origin = np.zeros_like(self.variables.centre) if self.origin is None else self.origin
        variables = replace(self.variables, centre=origin, gain=None, chebyshev=False)
        shifts = [origin[term[0][0]] if degree_of(term) == 1 else 0 for term in self.listed_terms]
        return Polynomial(variables, self.terms).columns(X) + np.append(0, shifts)

    def means(self, rows: Rows) -> Floats | None:
        if self.width == 1:
            return None
        if self.centres is None:
            return super().means(rows)

        def sums(block: Block) -> Floats:
            return block.X.T @ block.counts.astype(np.float64)

        return np.append(1, rows.reduce(sums, block_rows(rows.width)) / rows.weight - self.centres)

    def pieces(self, encoding: Encoding, coef: Floats, means: Floats | None) -> Iterator[Piece]:
        for columns, own in share_out(self.listed_terms, coef, means, encoding.column_of).items():
            values = np.array(list(own.values())).T
            if columns:
                yield Piece(tuple(map(Side, columns)), *self._excerpt(list(own)[1:]), values)
            else:
                yield Piece((), np.arange(0), CONSTANT, values)

    def _excerpt(self, terms: Sequence[Term]) -> tuple[Ints, "Polynomial"]:
        """The inputs that these terms use, and the terms as a polynomial in those alone."""
        inputs = np.unique([index for term in terms for index, _ in term])
        place = {index: at for at, index in enumerate(inputs.tolist())}
        arrays: dict[str, Any] = {
            name: value[..., inputs]
            for name, value in vars(self.variables).items()
            if np.ndim(value)
        }
        renumbered = tuple(tuple((place[index], power) for index, power in term) for term in terms)
        return inputs, Polynomial(replace(self.variables, **arrays), renumbered)

    def columns(self, X: Matrix) -> Floats:
        return self.evaluate(X)

    def evaluate(self, X: Matrix, spare: int = 0) -> Floats:
        count, inputs = X.shape
        by_rows = self.terms is None and inputs >= NARROW and not is_column_major(X)
        columns = np.empty((count, self.width + spare), order="C" if by_rows else "F")
        columns[:, 0] = 1
        if self.terms is None:
            self.variables.evaluate(X, columns[:, 1 : self.width])
        elif self.terms:
            _multiply(self._table(X), self._slots, out=columns.T[1 : self.width])
        return columns

    def combine(self, X: Matrix, coef: Floats) -> Floats:
        """Return `coef @ evaluate(X).T`, shape (outputs, rows), without forming the columns."""
        if self.terms is None and is_sparse(X) and self.variables.bounds is None:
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
        """Return every factor's values: a row of ones, then one for each power of each variable."""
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
        """The distinct stems (terms less their last factor), each term's stem, and that factor."""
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
