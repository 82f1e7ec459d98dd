"""Ridge regression for every penalty at once, from one factorisation.

The problem is to minimise ‖y − Zb‖² + lam · Σ l2ⱼ bⱼ². Each factorisation finds directions D for
which U = ZD is orthonormal and the penalty is diagonal. In that basis the solution is the
projection U'y with entry k shrunk by 1 / (1 + lam · roughnessₖ).

`l2` is 0 for a free column, and infinite for one that must stay out.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from snugfit.rows.threads import MIN_LENT_WIDTH, lent_blas
from snugfit.spec.arrays import EPSILON, Floats, Ints

# Cross-products lose twice the digits that the columns would. They serve while the ratio of
# their smallest eigenvalue, penalty included, to their largest is above this.
MIN_GRAM_RATIO = 1e-7
# A singular value within this many roundings of its columns is taken for 0.
RANK_TOLERANCE = 64 * EPSILON
# A plain SVD is accurate relative to the largest column, so columns may differ only this much.
MAX_PLAIN_GRADING = 1e4


def ridge_terms(lams: Floats, roughness: Floats) -> Floats:
    """Return lam · roughness, shape (lams, rank), capped so that it cannot overflow."""
    with np.errstate(over="ignore"):
        return np.minimum(lams[:, None] * roughness, 1e200)


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A factorised ridge problem.

    directions : (width, rank).
    roughness : (rank,), the penalty of a unit step along each: 1 / eigenvalue, or 0 if free.
    target : (rank,), U'y.
    unexplained : the residual sum of squares with no penalty.
    least_lam : the smallest penalty at which this factorisation is accurate.
    """

    directions: Floats
    roughness: Floats
    target: Floats
    unexplained: float
    least_lam: float = 0.0

    def kept(self, lams: Floats) -> Floats:
        """Return the shrinkage factor of each direction, shape (lams, rank)."""
        return 1 / (1 + ridge_terms(lams, self.roughness))

    def lost(self, lams: Floats) -> Floats:
        """Return 1 − `kept`, computed without cancellation."""
        pull = ridge_terms(lams, self.roughness)
        return pull / (1 + pull)

    def coef(self, lams: Floats) -> Floats:
        """Return the ridge solution at each lam, shape (lams, width)."""
        return (self.kept(lams) * self.target) @ self.directions.T

    def residual_squares(self, lams: Floats) -> Floats:
        return self.unexplained + self.lost(lams) ** 2 @ self.target**2

    def penalty_size(self, lams: Floats) -> Floats:
        """Return Σ l2·b² of the solution at each lam."""
        return (self.kept(lams) * self.target) ** 2 @ self.roughness


def _least_lam(eigenvalues: Floats, largest: float) -> float:
    """Return the smallest lam at which cross-products with these eigenvalues are accurate."""
    floor = MIN_GRAM_RATIO * largest
    return floor if len(eigenvalues) and eigenvalues[0] < floor else 0.0


def well_conditioned_factor(gram: Floats, least_ratio: float = MIN_GRAM_RATIO) -> Floats | None:
    """The triangular R with R'R = gram, or None if only the rows can give it accurately."""
    norms = np.sqrt(gram.diagonal())
    if not norms.all():
        return None
    scaled = gram / norms / norms[:, None]
    eigenvalues = np.linalg.eigvalsh(scaled)
    if eigenvalues[0] < least_ratio * eigenvalues[-1]:
        return None
    return np.linalg.cholesky(scaled).T * norms


def _as_slice(indices: Ints) -> Any:
    """Return ascending indices as a slice if they have no gaps, which spares a copy."""
    unbroken = len(indices) and indices[-1] - indices[0] == len(indices) - 1
    return slice(indices[0], indices[-1] + 1) if unbroken else indices


def from_gram(gram: Floats, l2: Floats) -> Spectrum | None:
    """Factorise [Z y]'[Z y], or return None if its free columns are too nearly dependent."""
    free, penalised = (
        _as_slice((l2 == 0).nonzero()[0]),
        _as_slice(((l2 > 0) & (l2 < np.inf)).nonzero()[0]),
    )
    corner, gain = gram[free][:, free], l2[penalised] ** -0.5
    count = len(corner)
    if count == 0 or (count == 1 and corner[0, 0] > 0):
        whiten = corner**-0.5
    elif (factor := well_conditioned_factor(corner)) is not None:
        whiten = np.linalg.inv(factor)
    else:
        return None
    shared = whiten.T @ gram[free][:, penalised] * gain
    left = gram[penalised][:, penalised] * gain
    left *= gain[:, None]
    largest = float(left.diagonal().max(initial=0))
    # The copy keeps NumPy from its symmetric product, which is slow on so few rows.
    left -= np.dot(shared.T, shared.copy())
    with lent_blas(len(gain) >= MIN_LENT_WIDTH):
        eigenvalues, vectors = np.linalg.eigh(left)
    largest = max(largest, float(eigenvalues[-1])) if len(gain) else 0.0
    least_lam = _least_lam(eigenvalues, largest)
    if least_lam:
        real = eigenvalues > RANK_TOLERANCE * largest
        eigenvalues, vectors = eigenvalues[real], vectors[:, real]
    vectors *= eigenvalues**-0.5
    directions = np.zeros((len(l2), count + len(eigenvalues)))
    directions[free, :count], directions[free, count:] = whiten, -whiten @ shared @ vectors
    directions[penalised, count:] = vectors * gain[:, None]
    target = gram[-1, :-1] @ directions
    roughness = np.concatenate([np.zeros(count), 1 / eigenvalues])
    unexplained = max(float(gram[-1, -1] - target @ target), 0.0)
    return Spectrum(directions, roughness, target, unexplained, least_lam)


def _graded_svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """U, s and V, with small singular values accurate even if columns differ hugely in size."""
    norms = np.linalg.norm(matrix, axis=0)
    if matrix.size == 0 or norms.max() <= MAX_PLAIN_GRADING * norms.min():
        left, values, right = np.linalg.svd(matrix, full_matrices=False)
        return left, values, right.T
    from scipy.linalg.lapack import dgejsv

    tall = matrix.shape[0] >= matrix.shape[1]
    # Jacobi's method with full pivoting (joba=2), keeping every small value (jobr=0).
    values, left, right, work, _, _ = dgejsv(matrix if tall else matrix.T, joba=2, jobr=0, jobp=1)
    values = values * (work[0] / work[1])
    return (left, values, right) if tall else (right, values, left)


def whiten_columns(factor: Floats, offsets: Floats) -> tuple[Floats, Floats, Floats]:
    """Return an orthonormal basis Q of the columns, W with factor·W = Q, and the norms.

    The rank is cut on scaled columns, at the level of their own rounding.
    """
    norms = np.linalg.norm(factor, axis=0)
    norms[norms == 0] = 1
    left, values, right = np.linalg.svd(factor / norms, full_matrices=False)
    rounding = np.sqrt(right**2 @ (offsets / norms) ** 2) / 16 + values[:1]
    real = values > RANK_TOLERANCE * rounding
    return left[:, real], right[real].T / values[real] / norms[:, None], norms


def from_factor(
    factor: Floats, l2: Floats, offsets: Floats, penalised_terms: Floats | None = None
) -> Spectrum:
    """Factorise from any F with F'F = [Z y]'[Z y], such as the rows themselves or their QR.

    offsets : (width,), the norm that centring took off each column.
    penalised_terms : as in `Design`; the penalty then applies to their coefficients.
    """
    columns, y = factor[:, :-1], factor[:, -1]
    if penalised_terms is None:
        columns = np.where(l2 < np.inf, columns, 0)
    basis, whiten, norms = whiten_columns(columns, offsets)
    terms = columns if penalised_terms is None else columns @ penalised_terms
    free, penalised = np.flatnonzero(l2 == 0), np.flatnonzero((l2 > 0) & (l2 < np.inf))
    free_basis, free_whiten, _ = whiten_columns(terms[:, free], offsets[free])
    # An orthonormal basis of what the free columns leave. If they lead a triangular factor,
    # it is a set of its rows, which keeps their tiny entries exact.
    count = free_basis.shape[1]
    if basis.shape[1] == columns.shape[1] and not np.tril(columns, -1).any():
        basis, whiten = np.eye(*basis.shape), np.linalg.inv(columns[: basis.shape[1]])
    rest = basis @ np.linalg.qr(basis.T @ free_basis, mode="complete")[0][:, count:]
    gain = l2[penalised] ** -0.5
    left, values, right = _graded_svd(rest.T @ terms[:, penalised] * gain)
    real = values > 0
    slopes = right[:, real] / values[real] * gain[:, None]
    directions = np.zeros((len(l2), count + slopes.shape[1]))
    directions[penalised, count:] = slopes
    shared = free_basis.T @ terms[:, penalised]
    directions[free] = free_whiten @ np.concatenate([np.eye(count), -shared @ slopes], axis=1)
    units = np.concatenate([free_basis, rest @ left[:, real]], axis=1)
    if penalised_terms is not None:
        directions = _in_stable_basis(
            directions, penalised_terms, whiten @ (basis.T @ units), norms
        )
        missed = units - columns @ directions
        directions += whiten @ (basis.T @ np.where(np.abs(missed).max(axis=0) > 1e-11, missed, 0))
    target = y @ units
    roughness = np.concatenate([np.zeros(count), values[real] ** -2.0])
    return Spectrum(directions, roughness, target, float(np.sum((y - units @ target) ** 2)))


def _in_stable_basis(directions: Floats, terms: Floats, whitened: Floats, norms: Floats) -> Floats:
    """Carry directions from the penalised terms over to the basis that stands in for them.

    Multiplying out keeps tiny coefficients exact and the choice among equal fits right, but
    may cancel. Where it would swamp the answer, the whitened direction serves.
    """
    size = norms @ (np.abs(terms) @ np.abs(directions))
    return np.where(
        EPSILON * size < 1e-3 * (norms @ np.abs(whitened)), terms @ directions, whitened
    )
