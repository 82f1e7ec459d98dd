"""Restate a design in a basis where its columns are orthonormal and ridge is diagonal.

There, dependent columns are gone, units do not matter, and a problem with more columns than
rows has only as many as rows.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from snugfit.rows.source import MappedRows, MemoryRows, Rows
from snugfit.solvers.ridge.dual import from_kernel
from snugfit.solvers.ridge.least_squares import LeastSquares
from snugfit.solvers.ridge.spectrum import Spectrum, from_factor
from snugfit.solvers.ridge.wide import WideColumns, read_columns
from snugfit.solvers.summaries import augmented
from snugfit.spec.arrays import Floats
from snugfit.terms.design import Design
from snugfit.validation.path import Problem


@dataclass(frozen=True, eq=False)
class Canonical:
    """A design in its canonical basis.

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
    """The rows of a design's `terms`, each multiplied by the matrix `directions`."""

    def __init__(self, terms: MappedRows, directions: Floats) -> None:
        columns = terms.columns
        super().__init__(terms.rows, lambda X: (directions.T @ columns(X).T).T, directions.shape[1])
        self.terms, self.directions = terms, directions


def is_wide(problem: Problem, design: Design) -> bool:
    """Whether to solve the dual problem, because there are more terms than rows."""
    return design.width > problem.rows.count and design.penalised_terms is None


def live_terms(l2: Floats) -> int:
    """Count the terms that may be non-zero, leaving out the intercept."""
    return int(np.count_nonzero(l2[1:] < np.inf))


def _some_directions(spectrum: Spectrum) -> tuple[Floats, Floats]:
    """Return the directions and their roughness. If there are none, return one of zeros, so that no
    solver needs a special case.
    """
    if len(spectrum.roughness) == 0:
        return np.zeros((len(spectrum.directions), 1)), np.ones(1)
    return spectrum.directions, spectrum.roughness


def canonical(problem: Problem, design: Design, least_lam: float | None) -> Canonical:
    """Find the canonical basis of a design. `least_lam` is as in `LeastSquares.spectrum`."""
    if is_wide(problem, design):
        return wide_canonical(problem, design, least_lam)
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


def wide_canonical(problem: Problem, design: Design, least_lam: float | None) -> Canonical:
    """Find the canonical basis of a wide design from its kernel or, for tiny lams, from an SVD."""
    wide, kernel = read_columns(problem, design)
    units, roughness, accurate_from = from_kernel(kernel, wide.free_units)
    if len(roughness) == 0 or (least_lam is not None and least_lam < accurate_from):
        # This is slow, but keeps the digits that the kernel loses.
        matrix = augmented(design.basis, wide.block, 0.0)
        directions, roughness = _some_directions(from_factor(matrix, wide.l2, wide.offsets))
        rows = _unweighted(wide, matrix[:, :-1] @ directions)
        return Canonical(rows, roughness, lambda c: c @ directions.T, live_terms(wide.l2))

    def lift(coordinates: Floats) -> Floats:
        flat = coordinates.reshape(-1, len(roughness))
        coef = wide.coefs(flat[:, : wide.free_units.shape[1]], (flat * roughness) @ units.T)
        return coef.reshape(*coordinates.shape[:-1], -1)

    return Canonical(_unweighted(wide, units), roughness, lift, live_terms(wide.l2), accurate_from)


def _unweighted(wide: WideColumns, units: Floats) -> Rows:
    """Return the rows whose inputs, once weighted, are `units`."""
    inputs = units if wide.block.weights is None else units / wide.root[:, None]
    return MemoryRows(wide.block._replace(X=inputs))
