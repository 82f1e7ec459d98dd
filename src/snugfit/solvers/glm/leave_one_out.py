"""Approximate leave-one-out: one Newton step for each row, in closed form, and its check."""

import numpy as np

from snugfit.rows.source import Block, block_rows, linear_predictor
from snugfit.solvers.glm.curvature import (
    leave_one_out_shifts,
    pair_forms,
    quadratic_forms,
    separate_shifts,
)
from snugfit.solvers.glm.fits import Fits, GlmSolver
from snugfit.solvers.ridge.spectrum import ridge_terms
from snugfit.spec.arrays import Floats, Ints
from snugfit.validation.scoring import HeldOut, Scores, scores_of, tally
from snugfit.validation.splits import each_left_out

# How many of the rows that the approximation moves most are refitted to check it.
CHECKED_ROWS = 16
# A leverage within this of 1 counts as 1, and a ridge below this share of the curvature as none.
ROUNDING = 1e-8


class Approximation:
    """Predicts each row as if it were left out, from fits with exact inverse Hessians.

    Where those are only a block for each class, the result is a rougher estimate.
    """

    def __init__(self, solver: GlmSolver, fits: Fits) -> None:
        self.family = solver.likelihood.family
        self.coef = solver.by_class(fits.coef)
        self.by_class = solver.likelihood.has_blocks
        forms = fits.inverse if self.by_class else pair_forms(fits.inverse, solver.outputs)
        self.forms: Floats = forms.astype(solver.likelihood.curvature_type)

    def scores(self, block: Block) -> tuple[Floats, Floats]:
        """(fits, outputs, rows): the rows' scores as fitted, and as if each were left out."""
        fits, pairs, rank, _ = self.forms.shape
        fitted = block.scores(self.coef)
        mean = self.family.mean(fitted)
        forms = quadratic_forms(
            block.X.astype(self.forms.dtype), self.forms.reshape(-1, rank, rank)
        )
        shifts = separate_shifts if self.by_class else leave_one_out_shifts
        return fitted, fitted + shifts(self.family, forms.reshape(fits, pairs, -1), mean, block)


def approximate(solver: GlmSolver, fits: Fits, unscored: tuple[int, ...]) -> Scores:
    """Return each fit's approximate leave-one-out error over all but the `unscored` rows."""
    approximation, family = Approximation(solver, fits), solver.likelihood.family

    def of_block(block: Block) -> Floats:
        weights = block.counts * ~np.isin(block.numbers, unscored) if unscored else block.weights
        return tally(family.errors(approximation.scores(block)[1], block.y), weights)

    rows = solver.likelihood.rows
    forms = family.outputs if approximation.by_class else family.outputs**2
    size = block_rows(rows.width + 4 * len(fits.lam) * forms)
    return scores_of(rows.reduce(of_block, size))


def approximate_rows(solver: GlmSolver, fit: Fits, numbers: Ints) -> tuple[Floats, HeldOut]:
    """For a single fit: these rows' fitted scores, and their approximate held-out ones."""
    block, approximation = solver.likelihood.rows.pick(numbers), Approximation(solver, fit)
    fitted, left_out = np.concatenate([approximation.scores(b) for b in block.cut(2048)], axis=-1)
    return fitted[0], HeldOut(numbers, block.y, block.counts, left_out[0], approximation.family)


def lone_rows(solver: GlmSolver, lam: float) -> int:
    """Count the rows that have an unpenalised direction to themselves, and so a leverage of 1.

    Their step is 0 / 0, so the approximation would leave them as well predicted as in training.
    """
    ridge = ridge_terms(np.array([lam]), solver.roughness)[0]
    free, rows = ridge <= ROUNDING * solver.baseline.curvature, solver.likelihood.rows
    if free.sum() < 2:
        return 0

    def of_block(block: Block) -> int:
        return int(np.sum(block.counts * (block.X**2 @ free) > 1 - ROUNDING))

    return rows.reduce(of_block, block_rows(rows.width))


def relative_error(solver: GlmSolver, fit: Fits, numbers: Ints) -> float:
    """Estimate how far the approximate error is from the true one, by a few true refits."""
    family = solver.likelihood.family
    fitted, held = approximate_rows(solver, fit, numbers)
    errors = held.errors * held.weights
    # The approximation is of second order in a row's shift, which moves its loss by `moved`.
    moved = errors - family.errors(fitted, held.y) * held.weights
    worst = np.sort(np.argsort(-moved)[:CHECKED_ROWS])
    coef = solver.by_class(solver.refit(fit, each_left_out(numbers[worst]), 1e-7).coef[0])
    block = solver.likelihood.rows.pick(numbers[worst])
    scores = linear_predictor(np.einsum("mkr,mr->km", coef, block.X), block.offset)
    missed = family.errors(scores, held.y[worst]) * held.weights[worst] - errors[worst]
    share = max(float(moved[worst].sum() / max(moved.sum(), 1e-300)), 1e-3)
    return float(abs(missed.sum()) / share**0.5 / max(errors.sum(), 1e-300))
