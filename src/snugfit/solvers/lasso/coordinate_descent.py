"""Proximal Newton's step where there are too many non-zero terms for a Hessian to be formed.

Coordinate descent on the columns settles which terms are non-zero. Where it stalls, conjugate
gradients take over on those terms. Dense and sparse columns go through the same loops.
"""

from dataclasses import dataclass

import numpy as np

from snugfit.rows.threads import check_interrupt
from snugfit.solvers.compiled import kernel
from snugfit.solvers.lasso.columns import Columns, Curvature
from snugfit.spec.arrays import Floats, Ints, is_sparse
from snugfit.spec.penalties.weighted import WeightedPenalty

# Descent that has not done its job in this many sweeps has stalled.
SWEEPS = 6
# Conjugate gradients aim to leave this share of the slopes, and start again after MAX_ITERATIONS.
REDUCTION = 0.03
MAX_ITERATIONS = 1000
# With an L1 penalty the non-zero terms may be dependent, and this share of curvature is added.
DAMPING = 1e-5
# The shares of their step that are tried, each with any change of sign cut off at zero.
SHARES = 0.25 ** np.arange(8)


@dataclass(frozen=True)
class LocalModel:
    """The loss's quadratic model about `origin`, plus a `penalty` that includes lam."""

    columns: Columns
    curvature: Curvature
    origin: Floats
    slope: Floats
    penalty: WeightedPenalty

    def minimise(self, allowed: Floats, patience: int) -> Floats:
        """Return a point near the minimum. `patience` bounds conjugate gradients' iterations."""
        coef = self.origin.copy()
        if not self.penalty.l1.any():
            return self._conjugate(coef, np.flatnonzero(allowed < np.inf), MAX_ITERATIONS)
        if self._descend(coef, allowed) or not patience:
            return coef
        return self._conjugate(coef, np.flatnonzero(coef), min(patience, MAX_ITERATIONS))

    def _gradient_change(self, coef: Floats) -> Floats:
        """The change in the gradient by row, (outputs, rows), between `origin` and `coef`."""
        move = coef - self.origin
        if not move.any():
            return np.zeros(self.curvature.diagonal.shape)
        return self.curvature.times(self.columns.scores(move))

    def _descend(self, coef: Floats, allowed: Floats) -> bool:
        """Sweep over each output's coefficients in turn, and return whether all converged."""
        stored = _stored(self.columns)
        promising = (coef != 0) | (np.abs(self.slope) > self.penalty.l1 + allowed)
        at_rest, weights = True, (self.penalty.l1, self.penalty.l2)
        for output, own in enumerate(self.columns.feeds):
            terms, change = (
                np.flatnonzero(own & promising).astype(np.uint64),
                self._gradient_change(coef)[output],
            )
            diagonal = self.curvature.diagonal[output]
            at_rest &= _sweep(stored, terms, diagonal, change, coef, self.slope, weights, allowed)
        return at_rest and len(self.columns.feeds) == 1

    def _conjugate(self, coef: Floats, terms: Ints, iterations: int) -> Floats:
        """Improve these terms' coefficients, keeping the sign of any that has an L1 penalty."""
        columns, penalty = self.columns.take(terms), self.penalty.take(terms)
        start, l1, l2 = coef[terms], penalty.l1, penalty.l2
        slope = self.slope[terms] - columns.gather(self._gradient_change(coef))

        def curve(step: Floats) -> Floats:
            check_interrupt()
            return columns.gather(self.curvature.times(columns.scores(step)))

        from scipy.sparse.linalg import LinearOperator, cg

        scales = _preconditioner(columns, self.curvature, l2)
        damping = DAMPING * (l1 > 0)
        system = LinearOperator(
            (len(terms), len(terms)),
            lambda scaled: (
                scales * (curve(scales * scaled) + l2 * scales * scaled) + damping * scaled
            ),
            dtype=float,
        )
        pulls = slope - l1 * np.sign(start) - l2 * start
        step = scales * cg(system, scales * pulls, rtol=REDUCTION, maxiter=iterations)[0]
        for share in SHARES:
            trial = start + share * step
            trial[(trial * start < 0) & (l1 > 0)] = 0
            move = trial - start
            rise = l1 @ (np.abs(trial) - np.abs(start)) + (l2 * move) @ (trial + start) / 2
            if rise + move @ (curve(move) / 2 - slope) <= 0:
                coef[terms] = trial
                break
        return coef


def _preconditioner(columns: Columns, curvature: Curvature, l2: Floats) -> Floats:
    """Scales for the coefficients that bring the system's eigenvalues together."""
    squares = Columns(columns.matrix**2, columns.feeds).gather(curvature.diagonal)
    sizes, penalised = squares + l2, l2 > 0
    if penalised.sum() > np.count_nonzero(curvature.diagonal):
        # Most directions then feel only the penalty, and on its scale they share one eigenvalue.
        sizes[penalised] = l2[penalised] * np.mean(sizes[penalised] / l2[penalised])
    return 1 / np.sqrt(np.where(sizes > 0, sizes, np.inf))


def _stored(columns: Columns) -> tuple[Ints, Ints, Floats]:
    """Where each column starts, its entries' rows (none if it is dense), and their values.

    Indices are unsigned, which spares the compiled loops a test for negative ones.
    """
    matrix = columns.matrix
    if is_sparse(matrix):
        return matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data
    starts = np.arange(0, matrix.size + 1, matrix.shape[1], dtype=np.uint64)
    return starts, np.empty(0, np.uint32), matrix.ravel()


@kernel
def _sweep(
    stored: tuple[Ints, Ints, Floats],
    terms: Ints,
    diagonal: Floats,
    change: Floats,
    coef: Floats,
    slope: Floats,
    weights: tuple[Floats, Floats],
    allowed: Floats,
) -> bool:
    """Minimise over each of `terms` in turn, until all converge or the sweeps run out.

    `change`, the gradient by row less its value at the origin, is kept up to date.
    """
    (starts, rows, values), (l1, l2) = stored, weights
    ends, dense = starts[1:], len(rows) == 0
    curved, curvatures = np.empty(len(values)), np.empty(len(coef))
    for term in terms:
        first, total = starts[term], 0.0
        for i in range(first, ends[term]):
            curved[i] = values[i] * diagonal[i - first if dense else rows[i]]
            total += curved[i] * values[i]
        curvatures[term] = total
    for _ in range(SWEEPS):
        at_rest = True
        for term in terms:
            first, last = starts[term], ends[term]
            pull = slope[term] + curvatures[term] * coef[term]
            for i in range(first, last):
                pull -= values[i] * change[i - first if dense else rows[i]]
            curvature = curvatures[term] + l2[term]
            shrunk = pull - min(max(pull, -l1[term]), l1[term])
            move = (shrunk / curvature if curvature > 0 else 0.0) - coef[term]
            if move != 0:
                at_rest &= abs(move) * curvature <= allowed[term]
                coef[term] += move
                for i in range(first, last):
                    change[i - first if dense else rows[i]] += move * curved[i]
        if at_rest:
            return True
    return False
