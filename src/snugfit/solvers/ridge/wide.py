"""Read a design with more columns than rows by chunks of columns, for ridge's dual form.

With Z the weighted columns, the fit depends on the penalised ones only through the kernel
Z diag(1 / l2) Z', which has a row and a column for each row of data.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import TypeVar

import numpy as np

from snugfit.rows.source import Block, add
from snugfit.rows.threads import held_blas, in_order
from snugfit.solvers.ridge.spectrum import whiten_columns
from snugfit.solvers.summaries import moments
from snugfit.spec.arrays import Floats, Matrix, dense, is_sparse
from snugfit.terms.design import Design
from snugfit.validation.path import Problem

Result = TypeVar("Result")

# Wide data is taken at most this many columns at a time.
CHUNK = 4096
# With fewer cells than this, a second thread does not pay.
MIN_SHARED_CELLS = 2**18
# A column is far from 0 if its centre is this many times its spread.
FAR = 100


def _chunk_size(rows: int, width: int) -> int:
    """Choose how many columns to take at a time, so that threads get equal shares."""
    with held_blas() as workers:
        # Each chunk makes a kernel, so few chunks should be narrower than that is.
        sharing = min(workers, 2 * width // rows) if rows * width > MIN_SHARED_CELLS else 1
    chunks = sharing * -(-width // (sharing * CHUNK))
    return 64 * -(-width // (64 * chunks))


@dataclass(frozen=True, eq=False)
class _Chunks:
    """Makes the weighted columns, √weights · Z, a chunk at a time.

    terms, centres : Z without its constant is `terms - centres`.
    root : the square roots of the weights.
    """

    design: Design
    block: Block
    terms: Matrix
    centres: Floats
    root: Floats

    def each(self, function: Callable[[slice], Result]) -> Iterator[Result]:
        """Apply `function` to the constant, and then to each chunk of the other columns."""
        width = self.design.width
        size = _chunk_size(len(self.root), width)
        chunks = [slice(0, 1), *(slice(at, min(at + size, width)) for at in range(1, width, size))]
        return in_order(function, chunks) if len(chunks) > 2 else map(function, chunks)

    def columns(self, at: slice) -> Floats:
        """Return these columns as a new array."""
        if at.start == 0:
            return self.root[:, None].copy()
        own = slice(at.start - 1, at.stop - 1)
        columns = dense(self.terms[:, own]) - self.centres[own]
        if self.block.weights is not None:
            columns *= self.root[:, None]
        return columns

    def summary(self, at: slice) -> tuple[Floats, list[Floats], list[Floats], list[Floats]]:
        """Return these columns' part of the kernel, their `l2` and spreads, and the free ones."""
        columns, weight = self.columns(at), self.root @ self.root
        sums = np.append(weight, self.root @ columns)
        mean, spread = moments(sums, np.append(weight, np.einsum("ij,ij->j", columns, columns)))
        l2 = self.design.strengths(mean[1:], spread[1:], at).l2
        free = columns[:, l2 == 0]
        if (l2 != 1).any():
            columns *= np.where(l2 == 0, np.inf, l2) ** -0.5
        return columns @ columns.T, [l2], [spread[1:]], [free]

    def times(self, vectors: Floats, spreads: Floats, at: slice) -> Floats:
        """Return `vectors @ columns(at)`, without making the columns if little would cancel."""
        own = slice(at.start - 1, at.stop - 1)
        exact = at.start > 0 and self.terms.dtype == np.float64
        if not exact or (np.abs(self.centres[own]) > FAR * spreads[at]).any():
            return vectors @ self.columns(at)
        vectors = vectors * self.root
        return vectors @ self.terms[:, own] - np.outer(vectors.sum(axis=1), self.centres[own])


@dataclass(frozen=True, eq=False)
class WideColumns:
    """What it takes to turn a solution of the dual problem into coefficients.

    l2, spreads : (width,), each column's penalty weight and standard deviation.
    offsets : (width,), the norm that centring took off each column.
    free_units : (rows, count), an orthonormal basis of the unpenalised columns.
    free_whiten : the matrix that turns those columns into `free_units`.
    """

    chunks: _Chunks
    l2: Floats
    spreads: Floats
    offsets: Floats
    free_units: Floats
    free_whiten: Floats

    @property
    def block(self) -> Block:
        return self.chunks.block

    @property
    def root(self) -> Floats:
        return self.chunks.root

    def coefs(self, free: Floats, duals: Floats) -> Floats:
        """Return (fits, width), from coordinates along `free_units` and the dual variables."""
        vectors, count = np.vstack([self.free_units.T, duals]), free.shape[1]
        chunks = self.chunks
        products = np.hstack(list(chunks.each(lambda at: chunks.times(vectors, self.spreads, at))))
        coef = products[count:] / np.where(self.l2 == 0, np.inf, self.l2)
        coef[:, self.l2 == 0] = (free - coef @ products[:count].T) @ self.free_whiten.T
        return coef


def read_columns(problem: Problem, design: Design) -> tuple[WideColumns, Floats]:
    """Read every column once. Also returns the kernel, which the caller may overwrite."""
    block, basis = problem.rows.whole(), design.basis
    if basis.centres is not None:
        terms, centres = block.X.tocsc() if is_sparse(block.X) else block.X, basis.centres
    else:
        terms, centres = basis.evaluate(block.X)[:, 1:], np.zeros(basis.width - 1)
    chunks = _Chunks(design, block, terms, centres, np.sqrt(block.counts))
    kernel, weights, spreads, free = reduce(add, chunks.each(chunks.summary))
    l2, offsets = np.concatenate(weights), design.offsets * np.linalg.norm(chunks.root)
    units, whiten, _ = whiten_columns(np.hstack(free), offsets[l2 == 0])
    return WideColumns(chunks, l2, np.concatenate(spreads), offsets, units, whiten), kernel
