"""One ridge fit with nothing to validate, for which a Cholesky factor is the quickest route."""

import numpy as np

from snugfit.search.canonical import live_terms
from snugfit.search.least_squares import LeastSquares, keeps_digits
from snugfit.search.path import Candidates, Path, Problem
from snugfit.search.ridge_path import ridge_paths
from snugfit.search.scoring import unscored
from snugfit.solvers.cholesky import inverse_root
from snugfit.solvers.ridge import MIN_GRAM_RATIO, ridge_terms
from snugfit.spec.arrays import Floats
from snugfit.spec.caching import cached_property
from snugfit.terms.design import Design

# On fewer columns the eigenvalues cost next to nothing, and they serve every case.
MIN_WIDTH = 100


class SingleRidge(Path):
    def __init__(self, problem: Problem, design: Design, coef: Floats, found: Candidates) -> None:
        super().__init__(problem, design)
        self._coef, self.candidates = coef, found

    def coef(self, index: int) -> Floats:
        return self._coef.copy()

    def split_coefs(self, index: int) -> Floats:
        return self._coef[:0, None]

    @cached_property
    def _factorised(self) -> Path:
        return ridge_paths(self.problem, [self.design])[0]

    def wobble(self, index: int) -> Floats | None:
        return self._factorised.wobble(index)


def single_ridge(problem: Problem, design: Design, lam: float) -> Path:
    """Solve (Z'Z + lam·l2)b = Z'y directly if that is accurate, and otherwise in the usual way."""
    squares = LeastSquares(problem.rows, design, problem.y_shift(design))
    gram, live = squares.grams.whole, np.flatnonzero(squares.l2 < np.inf)
    ridge = ridge_terms(np.array([lam]), squares.l2[live])[0]
    scale = np.maximum(gram.diagonal()[live] + ridge, 1e-300) ** -0.5
    system = gram[live][:, live] * scale * scale[:, None]
    np.fill_diagonal(system, 1)
    root = inverse_root(system)
    # The system's largest eigenvalue is at most its norm, and its inverse's at most its trace.
    if root is not None and MIN_GRAM_RATIO * np.vdot(root, root) * np.linalg.norm(system) < 10:
        coef = np.zeros((1, design.width))
        coef[0, live] = scale * (root @ (scale * gram[-1, live]) @ root)
        signed = np.append(coef, -1)
        residual = np.array([signed @ gram @ signed])
        if keeps_digits(gram, coef, residual):
            dof = len(live) - np.einsum("ij,ij->j", root, root) @ (ridge * scale**2)
            coef[0, 0] += squares.shift
            values = np.array([lam]), np.array([live_terms(squares.l2)]), np.array([dof])
            found = Candidates(*values, residual / squares.weight, *unscored(1))
            return SingleRidge(problem, design, coef, found)
    return ridge_paths(problem, [design], squares)[0]
