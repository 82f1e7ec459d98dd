"""Ridge with more columns than rows, through the rows' inner products."""

import numpy as np

from snugfit.rows.threads import MIN_LENT_WIDTH, lent_blas
from snugfit.solvers.ridge.spectrum import MIN_GRAM_RATIO, RANK_TOLERANCE
from snugfit.spec.arrays import Floats


def project_out(kernel: Floats, free_units: Floats, eigenvalue: float = 0.0) -> None:
    """Project the free columns out of `kernel`, in place, and give them this eigenvalue."""
    along = kernel @ free_units
    along -= (free_units @ (free_units.T @ along) + eigenvalue * free_units) / 2
    kernel -= np.hstack([along, free_units]) @ np.hstack([free_units, along]).T


def from_kernel(kernel: Floats, free_units: Floats) -> tuple[Floats, Floats, float]:
    """Find an orthonormal basis of what the columns can fit, in which ridge is diagonal.

    kernel : (rows, rows), Z diag(1 / l2) Z' over the penalised columns. It is overwritten.
    free_units : (rows, count), an orthonormal basis of the free columns.

    Returns the basis (rows, rank), free directions first, and its roughness and least accurate
    penalty, as in `Spectrum`.
    """
    count, largest = free_units.shape[1], float(kernel.diagonal().max())
    project_out(kernel, free_units)
    # In a run of wide fits, BLAS's spinning threads would slow the next kernel's long pass.
    with lent_blas(len(kernel) >= 2 * MIN_LENT_WIDTH):
        eigenvalues, vectors = np.linalg.eigh(kernel)
    largest = max(largest, float(eigenvalues[-1]))
    # The smallest `count` belong to the free directions that were just projected out.
    first = max(count, int(np.searchsorted(eigenvalues, RANK_TOLERANCE * largest, side="right")))
    accurate = count == len(kernel) or eigenvalues[count] >= MIN_GRAM_RATIO * largest
    units = np.hstack([free_units, vectors[:, first:]])
    roughness = np.concatenate([np.zeros(count), 1 / eigenvalues[first:]])
    return units, roughness, 0.0 if accurate else MIN_GRAM_RATIO * largest
