"""Least squares on a few of many columns, from cross-products or from rows."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from snugfit.rows.threads import check_interrupt
from snugfit.solvers.compiled import kernel
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.caching import cached_property

# Cross-products cannot tell a residual from 0 below this share of its column's squares.
GRAM_NOISE = 1e-10
# Subsets fitted between looks for Ctrl-C.
FITS_PER_SLICE = 32


class Squares(ABC):
    """The matrix A = √weights · [X y], held either as its rows or as its cross-products A'A."""

    @property
    @abstractmethod
    def diagonal(self) -> Floats:
        """The diagonal of A'A."""

    @abstractmethod
    def products(self, columns: Ints) -> Floats:
        """Return these rows of A'A."""

    @abstractmethod
    def factor(self, columns: Ints) -> Floats:
        """Return the square, upper triangular factor of these columns and then the target."""


@dataclass(frozen=True, eq=False)
class GramSquares(Squares):
    """A as its cross-products. They are accurate only if no columns are nearly dependent."""

    gram: Floats

    @property
    def diagonal(self) -> Floats:
        return self.gram.diagonal()

    def products(self, columns: Ints) -> Floats:
        return self.gram[columns]

    def factor(self, columns: Ints) -> Floats:
        order = np.append(columns, -1)
        factor = np.triu(self.gram[order].take(order, axis=1))
        _cholesky(factor, GRAM_NOISE * np.append(self.diagonal[columns], 0))
        return factor


@dataclass(frozen=True, eq=False)
class RowSquares(Squares):
    """A as its rows, or the rows of a factor of it. Row i counts `times[i]` times."""

    rows: Floats
    times: Floats

    @cached_property
    def diagonal(self) -> Floats:
        return np.einsum("i,ij,ij->j", self.times, self.rows, self.rows)

    def products(self, columns: Ints) -> Floats:
        return (self.rows[:, columns].T * self.times) @ self.rows

    def factor(self, columns: Ints) -> Floats:
        picked = self.rows[:, np.append(columns, -1)] * np.sqrt(self.times)[:, None]
        factor = np.zeros((len(columns) + 1, len(columns) + 1))
        upper = np.linalg.qr(picked[self.times > 0], mode="r")
        factor[: len(upper)] = upper
        return factor


@kernel
def _cholesky(upper: Floats, noise: Floats) -> None:
    """Factorise in place. Unlike LAPACK's, this gives a dependent column a row of zeros."""
    size = len(upper)
    for i in range(size):
        row = upper[i]
        for above in range(i):
            other, times = upper[above], upper[above, i]
            for j in range(np.uint64(i), np.uint64(size)):
                row[j] -= times * other[j]
        gain = 1 / math.sqrt(row[i]) if row[i] > noise[i] else 0.0
        for j in range(i, size):
            row[j] *= gain


@kernel
def _orthogonalise(column: Floats, basis: Floats, shares: Floats, residual: Floats) -> float:
    """Take each row of `basis` off the column in turn. Return the squares that are left."""
    for j in range(len(column)):
        residual[j] = column[j]
    for i in range(len(basis)):
        share, unit = 0.0, basis[i]
        for j in range(len(column)):
            share += unit[j] * residual[j]
        for j in range(len(column)):
            residual[j] -= share * unit[j]
        shares[i] = share
    squares = 0.0
    for value in residual:
        squares += value * value
    return squares


@kernel
def _fit_each(
    columns: Floats, noise: Floats, subsets: Ints, coefs: Floats, squares: Floats
) -> None:
    """Fit each subset by modified Gram-Schmidt, reusing what it shares with the one before."""
    most = subsets.shape[1]
    basis, shares = np.empty((most + 1, columns.shape[1])), np.empty((most + 1, most + 1))
    for at in range(len(subsets)):
        subset, size, alike = subsets[at], 0, at > 0
        while size < most and subset[size] >= 0:
            column = subset[size]
            alike = alike and column == subsets[at - 1, size]
            if not alike:
                left = _orthogonalise(columns[column], basis[:size], shares[size], basis[size])
                shares[size, size] = gain = 1 / math.sqrt(left) if left > noise[column] else 0.0
                for j in range(basis.shape[1]):
                    basis[size, j] *= gain
            size += 1
        target = shares[most]
        squares[at] = _orthogonalise(columns[-1], basis[:size], target, basis[most])
        for i in range(size - 1, -1, -1):
            coefs[at, subset[i]] = coef = target[i] * shares[i, i]
            for before in range(i):
                target[before] -= coef * shares[i, before]


def fit_subsets(squares: Squares, noise: Floats, subsets: Ints) -> tuple[Ints, Floats, Floats]:
    """Return the columns used, the coefficients of each subset on them, and its residual squares.

    noise : (columns + 1,). A column that leaves no more squares than this depends on those before
        it in its subset, and gets no coefficient.
    subsets : (count, most), padded with −1.
    """
    used = np.unique(subsets[subsets >= 0])
    places = np.where(subsets >= 0, np.searchsorted(used, subsets), -1)
    columns = np.ascontiguousarray(squares.factor(used).T)
    coefs, residuals = np.zeros((len(subsets), len(used))), np.empty(len(subsets))
    for start in range(0, len(subsets), FITS_PER_SLICE):
        check_interrupt()
        part = slice(start, start + FITS_PER_SLICE)
        _fit_each(columns, noise[used], places[part], coefs[part], residuals[part])
    return used, coefs, residuals
