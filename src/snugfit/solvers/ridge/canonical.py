"""Restate a design in a basis where its columns are orthonormal and ridge is diagonal.

There, dependent columns are gone, units do not matter, and a problem with more columns than
rows has only as many as rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from snugfit.rows.source import MappedRows, MemoryRows, Rows, add
from snugfit.rows.threads import held_blas, in_order
from snugfit.solvers.ridge.dual import from_kernel
from snugfit.solvers.ridge.least_squares import LeastSquares
from snugfit.solvers.ridge.spectrum import Spectrum, from_factor, whiten_columns
from snugfit.solvers.summaries import augmented, moments
from snugfit.spec.arrays import Floats, Matrix, dense, is_sparse
from snugfit.spec.caching import cached_property
from snugfit.terms.design import Design
from snugfit.validation.path import Problem

# Wide data is taken at most this many columns at a time.
CHUNK = 4096
# Fewer cells than this are done before a second thread could help.
MIN_SHARED_CELLS = 2**18
# A column is far from 0 if its centre is this many times its spread.
FAR = 100


@dataclass(frozen=True, eq=False)
class Canonical:
    """
    rows : with inputs U, for which U' diag(weights) U is the identity.
    roughness : (rank,), as in `Spectrum`.
    lift : takes coordinates (..., rank) to the design's coefficients (..., width).
    terms : how many of the design's terms can be non-zero.
    least_lam : the smallest penalty at which all this is accurate.
    """

    rows: Rows
    roughness: Floats
    lift: Callable[[Floats], Floats]
    terms: int
    least_lam: float = 0.0


class RotatedRows(MappedRows):
    """A design's `terms`, multiplied by `directions`."""

    def __init__(self, terms: MappedRows, directions: Floats) -> None:
        columns = terms.columns
        super().__init__(terms.rows, lambda X: (directions.T @ columns(X).T).T, directions.shape[1])
        self.terms, self.directions = terms, directions


def is_wide(problem: Problem, design: Design) -> bool:
    return design.width > problem.rows.count and design.penalised_terms is None


def live_terms(l2: Floats) -> int:
    return int(np.count_nonzero(l2[1:] < np.inf))


def _some_directions(spectrum: Spectrum) -> tuple[Floats, Floats]:
    """With nothing to fit, one idle direction spares every solver a special case."""
    if len(spectrum.roughness) == 0:
        return np.zeros((len(spectrum.directions), 1)), np.ones(1)
    return spectrum.directions, spectrum.roughness


def canonical(problem: Problem, design: Design, least_lam: float | None) -> Canonical:
    """`least_lam` is as in `LeastSquares.spectrum`."""
    if is_wide(problem, design):
        return WideColumns(problem, design).canonical(least_lam)
    squares = LeastSquares(problem.rows, design, 0.0)
    spectrum = squares.spectrum(design, least_lam)
    directions, roughness = _some_directions(spectrum)
    rows = RotatedRows(problem.term_rows(design), directions)
    return Canonical(
        rows.cached(),
        roughness,
        lambda coordinates: coordinates @ directions.T,
        live_terms(squares.l2),
        spectrum.least_lam,
    )


def _chunk_size(rows: int, width: int) -> int:
    """Columns at a time: as many like chunks for each thread, whose rows fill whole cache lines."""
    with held_blas() as workers:
        # Each chunk makes a kernel, so few chunks should be narrower than that is.
        sharing = min(workers, 2 * width // rows) if rows * width > MIN_SHARED_CELLS else 1
    chunks = sharing * -(-width // (sharing * CHUNK))
    return 64 * -(-width // (64 * chunks))


class WideColumns:
    """A design with more columns than rows, which is in memory and is read by columns.

    kernel, free_units : as `from_kernel` takes them, of √weights · Z.
    """

    def __init__(self, problem: Problem, design: Design) -> None:
        self.design, self.block = design, problem.rows.whole()
        self.root = np.sqrt(self.block.counts)
        size = _chunk_size(len(self.root), design.width)
        starts = range(1, design.width, size)
        self.chunks = [slice(0, 1), *(slice(at, min(at + size, design.width)) for at in starts)]
        self.each: Any = in_order if len(starts) > 1 else map
        self.far: set[int] = set()  # The starts of the chunks that lie far from 0.
        _ = self._source
        self.kernel, weights, free = reduce(add, self.each(self._kernel_of, self.chunks))
        self.l2, self.offsets = np.concatenate(weights), design.offsets * np.linalg.norm(self.root)
        self.free_units, self.free_whiten, _ = whiten_columns(
            np.hstack(free), self.offsets[self.l2 == 0]
        )

    @cached_property
    def _source(self) -> tuple[Matrix, Floats]:
        """The terms without the constant, and what is still to be taken off each."""
        basis, X = self.design.basis, self.block.X
        if basis.centres is not None:
            return X.tocsc() if is_sparse(X) else X, basis.centres
        return basis.evaluate(X)[:, 1:], np.zeros(basis.width - 1)

    def _columns(self, at: slice) -> Floats:
        """These columns of √weights · Z, as a new array."""
        if at.start == 0:
            return self.root[:, None].copy()
        terms, centre = self._source
        own = slice(at.start - 1, at.stop - 1)
        columns = dense(terms[:, own]) - centre[own]
        if self.block.weights is not None:
            columns *= self.root[:, None]
        return columns

    def _kernel_of(self, at: slice) -> tuple[Floats, list[Floats], list[Floats]]:
        """These columns' share of the kernel, their penalty weights, and those that are free."""
        columns, weight = self._columns(at), self.root @ self.root
        sums = np.append(weight, self.root @ columns)
        mean, spread = moments(sums, np.append(weight, np.einsum("ij,ij->j", columns, columns)))
        l2 = self.design.strengths(mean[1:], spread[1:], at).l2
        free = columns[:, l2 == 0]
        if (np.abs(self._source[1][at.start - 1 : at.stop - 1]) > FAR * spread[1:]).any():
            self.far.add(at.start)
        if (l2 != 1).any():
            columns *= np.where(l2 == 0, np.inf, l2) ** -0.5
        return columns @ columns.T, [l2], [free]

    def _times(self, probes: Floats, at: slice) -> Floats:
        """`probes @ _columns(at)`, without making the columns if little of them would cancel."""
        (terms, centre), own = self._source, slice(at.start - 1, at.stop - 1)
        if at.start == 0 or terms.dtype != np.float64 or at.start in self.far:
            return probes @ self._columns(at)
        probes = probes * self.root
        return probes @ terms[:, own] - np.outer(probes.sum(axis=1), centre[own])

    def coefs(self, free: Floats, duals: Floats) -> Floats:
        """(fits, width), from coordinates along `free_units` and weights on the rows."""
        probes, count = np.vstack([self.free_units.T, duals]), free.shape[1]
        products = np.hstack(list(self.each(lambda at: self._times(probes, at), self.chunks)))
        coef = products[count:] / np.where(self.l2 == 0, np.inf, self.l2)
        coef[:, self.l2 == 0] = (free - coef @ products[:count].T) @ self.free_whiten.T
        return coef

    def canonical(self, least_lam: float | None) -> Canonical:
        """This uses up the kernel."""
        units, roughness, accurate_from = from_kernel(vars(self).pop("kernel"), self.free_units)
        if len(roughness) == 0 or (least_lam is not None and least_lam < accurate_from):
            return self._from_rows()

        def lift(coordinates: Floats) -> Floats:
            flat = coordinates.reshape(-1, len(roughness))
            coef = self.coefs(flat[:, : self.free_units.shape[1]], (flat * roughness) @ units.T)
            return coef.reshape(*coordinates.shape[:-1], -1)

        return Canonical(self._as_rows(units), roughness, lift, live_terms(self.l2), accurate_from)

    def _from_rows(self) -> Canonical:
        """The slow route, which keeps the digits that the kernel would lose."""
        matrix = augmented(self.design.basis, self.block, 0.0)
        directions, roughness = _some_directions(from_factor(matrix, self.l2, self.offsets))
        rows = self._as_rows(matrix[:, :-1] @ directions)
        return Canonical(rows, roughness, lambda c: c @ directions.T, live_terms(self.l2))

    def _as_rows(self, units: Floats) -> Rows:
        block = self.block
        unweighted = units if block.weights is None else units / self.root[:, None]
        return MemoryRows(block._replace(X=unweighted))
