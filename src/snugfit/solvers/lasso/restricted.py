"""Solve the elastic net on a working set of coefficients, by the method that suits its size."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from snugfit.families.family import Family
from snugfit.rows.source import linear_predictor
from snugfit.solvers.lasso.active_set import ActiveSet
from snugfit.solvers.lasso.block_descent import Factor
from snugfit.solvers.lasso.columns import Columns, Curvature
from snugfit.solvers.lasso.coordinate_descent import LocalModel
from snugfit.solvers.lasso.optimality import Tolerance
from snugfit.solvers.lasso.proximal_newton import (
    Evaluation,
    Method,
    Points,
    SharedHessians,
    extrapolate,
    minimise,
)
from snugfit.solvers.lasso.quadratic import quadratic_solver
from snugfit.spec.arrays import Bools, Floats, Ints, is_sparse
from snugfit.spec.penalties.weighted import WeightedPenalty

# Conjugate gradients get this many iterations at a fit's first slow step, then twice as many.
FIRST_PATIENCE = 10
# Cross-products have room for half as many terms again, and this many more.
SPARE_ROOM = 120
# Groups are solved with no Hessian if there are fewer rows than this for each term.
ROWS_PER_TERM = 4
# That is done in float32, so the columns, weights and target must be within this factor of 1.
SINGLE_RANGE = 1e10
# A path on a quadratic model aims at this share of the tolerance, which shrinks along it.
AIM = 0.8


class Training(NamedTuple):
    """The target and weights that one split fits. The rows that it holds out have weight 0."""

    family: Family
    y: Floats
    weights: Floats
    offset: Floats | None = None


class Solved(NamedTuple):
    """Fits on a working set.

    coefs : (fits, working set). errors : (fits, rows), each row's unweighted loss.
    residuals : (fits, outputs, rows), weighted. converged : (fits,).
    """

    coefs: Floats
    errors: Floats
    residuals: Floats
    converged: Bools


class Fitted(NamedTuple):
    """Each row's loss, its mean, and its weighted residual."""

    errors: Floats
    means: Floats
    residuals: Floats


@dataclass(frozen=True)
class Restricted:
    """One split's problem, with every coefficient outside the working set held at zero."""

    columns: Columns
    training: Training
    penalty: WeightedPenalty
    tolerance: Tolerance

    def fitted(self, coefs: Floats) -> Fitted:
        family, y, weights, offset = self.training
        errors, means = family.value_and_mean(
            linear_predictor(self.columns.scores(coefs), offset), y
        )
        return Fitted(errors, means, -weights * family.gradient(means, y))

    def solved(self, coefs: Floats, converged: Bools) -> Solved:
        errors, _, residuals = self.fitted(coefs)
        return Solved(coefs, errors, residuals, converged)

    def by_hessians(self, starts: Floats, lams: Floats) -> Solved:
        """Fit all the lams together by proximal Newton, sharing a Hessian while it serves."""
        latest = _Latest(self)

        def hessians(fits: Ints, coefs: Floats, _: Ints) -> list[Floats]:
            return [self._hessian(latest.curvature(*v)) for v in zip(fits, coefs, strict=True)]

        clusters = np.arange(len(lams)) // np.array([[len(lams)], [2], [1]])
        propose = SharedHessians(
            hessians, clusters, lams, self.penalty, self.training.family.outputs
        )
        found = minimise(Method(latest.evaluate, propose), starts, lams, self.penalty)
        errors, _, residuals = zip(*(latest.at(*v) for v in enumerate(found.coef)), strict=True)
        return Solved(found.coef, np.array(errors), np.array(residuals), found.converged)

    def _hessian(self, curvature: Curvature) -> Any:
        """The Hessian or, where groups are quicker to solve without it, its `Factor`."""
        matrix, norms, l1 = self.columns.matrix, self.tolerance.norms, self.penalty.l1
        plain = len(curvature.diagonal) == 1 and not is_sparse(matrix)
        if plain and not self.penalty.separable and matrix.shape[1] < ROWS_PER_TERM * len(matrix):
            grouped = np.isfinite(norms) & (l1 > 0)
            sizes = np.append(norms[grouped] / l1[grouped], self.tolerance.weight)
            sizes = np.append(sizes, self.tolerance.null_loss**0.5)
            if sizes.min() > 1 / SINGLE_RANGE and sizes.max() < SINGLE_RANGE:
                return Factor(matrix, curvature.diagonal[0])
        return curvature.hessian(self.columns)

    def along_model(
        self, known_lams: Floats, known: Floats, lams: Floats, guesses: Floats
    ) -> Floats:
        """Follow a least-squares path to `lams`, for `by_hessians` to check and finish.

        Each starts from its guess or else the two fits before it, which saves most of the sweeps.
        """
        family, y, weights, _ = self.training
        given, count = np.vstack([known, guesses[: len(lams)]]), len(known)
        errors, means, residuals = self.fitted(given)
        coefs, slopes = np.full((2, count + len(lams), known.shape[1]), np.nan)
        coefs[: len(given)], slopes[: len(given)] = given, self.columns.gather(residuals)
        allowed = np.tile(AIM * self.tolerance.allowed(errors[-1] @ weights), (len(coefs), 1))
        hessian = self._hessian(Curvature(family, means[-1], y, weights))
        solve = quadratic_solver(self.penalty, hessian, np.isfinite(allowed[0]))
        allowed[:count] = np.inf  # The known fits only give a direction.
        before = np.where(np.isfinite(known_lams), known_lams, lams[0])
        solve(coefs, slopes, np.append(before, lams), allowed)
        return coefs[count:]

    def by_descent(
        self, known_lams: Floats, known: Floats, lams: Floats, guesses: Floats, steps: int
    ) -> Solved:
        """Fit one lam after another by coordinate descent, with no Hessian.

        Each starts from its guess, or else from the fits before it. The result ends early at a fit
        that has not converged after `steps`.
        """
        results = []
        for index, lam in enumerate(lams[:, None]):
            guess = guesses[index : index + 1].copy()
            start = guess if len(guess) else extrapolate(known_lams, known, lam)
            results.append(self._descend(start, lam, steps))
            if not results[-1].converged[0]:
                break
            known_lams = np.append(known_lams[-1:], lam)
            known = np.vstack([known[-1], results[-1].coefs])
        return Solved(*map(np.concatenate, zip(*results, strict=True)))

    def _descend(self, coefs: Floats, lam: Floats, steps: int) -> Solved:
        latest, patience = _Latest(self), 0
        penalty = self.penalty.times(lam[0])

        def propose(points: Points) -> Floats:
            nonlocal patience
            if points.slow[0]:
                patience = max(2 * patience, FIRST_PATIENCE)
            curvature = latest.curvature(0, points.coefs[0])
            model = LocalModel(self.columns, curvature, points.coefs[0], points.slopes[0], penalty)
            return model.minimise(points.allowed[0], patience)[None]

        found = minimise(Method(latest.evaluate, propose, steps), coefs, lam, self.penalty)
        errors, _, residuals = latest.at(0, found.coef[0])
        return Solved(found.coef, errors[None], residuals[None], found.converged)


class _Latest:
    """Evaluates fits, and remembers each one's last evaluation, which its next step needs."""

    def __init__(self, problem: Restricted) -> None:
        self.problem = problem
        self.seen: dict[int, tuple[Floats, ...]] = {}

    def evaluate(self, fits: Ints, coefs: Floats) -> Evaluation:
        problem = self.problem
        errors, means, residuals = problem.fitted(coefs)
        self.seen |= zip(
            fits.tolist(), zip(coefs.copy(), errors, means, residuals, strict=True), strict=True
        )
        losses = errors @ problem.training.weights
        return Evaluation(
            losses, problem.columns.gather(residuals), problem.tolerance.allowed(losses)
        )

    def at(self, fit: int, coef: Floats) -> Fitted:
        where, *fitted = self.seen[fit]
        return Fitted(*fitted) if np.array_equal(where, coef) else self.problem.fitted(coef)

    def curvature(self, fit: int, coef: Floats) -> Curvature:
        loss, y, weights, _ = self.problem.training
        return Curvature(loss, loss.damped(self.at(fit, coef).means, y), y, weights)


class GrowingGram:
    """The cross-products of a dense working set, which are extended as terms join it."""

    def __init__(self, rows: int) -> None:
        self.gram, self.matrix = np.zeros((0, 0)), np.empty((0, rows))
        self.active_set, self.count = ActiveSet(self.gram), 0

    def extend(self, columns: Floats, weights: Floats) -> Floats:
        """Add these columns, (terms, rows), and return all that there now are."""
        old, self.count = self.count, self.count + len(columns)
        if self.count > len(self.gram):
            room = self.count * 3 // 2 + SPARE_ROOM
            gram, matrix = np.zeros((room, room)), np.empty((room, len(weights)))
            gram[:old, :old], matrix[:old] = self.gram[:old, :old], self.matrix[:old]
            self.gram, self.matrix, self.active_set = gram, matrix, ActiveSet(gram)
        self.matrix[old : self.count] = columns
        new, scaled = slice(old, self.count), columns * np.sqrt(weights)
        self.gram[new, new] = scaled @ scaled.T
        self.gram[:old, new] = self.matrix[:old] @ (columns * weights).T
        self.gram[new, :old] = self.gram[:old, new].T
        return self.matrix[: self.count]
