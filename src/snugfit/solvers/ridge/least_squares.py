"""Factorise least-squares problems, from cross-products if those are accurate and else by QR."""

from dataclasses import dataclass

import numpy as np

from snugfit.rows.source import MemoryRows, Rows
from snugfit.solvers.ridge.spectrum import (
    RANK_TOLERANCE,
    Spectrum,
    from_factor,
    from_gram,
    well_conditioned_factor,
)
from snugfit.solvers.summaries import Summaries, moments, summarise, triangular
from snugfit.spec.arrays import EPSILON, Floats
from snugfit.spec.caching import cached_property
from snugfit.terms.design import Design
from snugfit.validation.splits import NO_FOLDS, WHOLE, Folds

# A sum of squares found from cross-products must keep this much relative accuracy.
SQUARES_ACCURACY = 1e-8
# On so few rows a QR costs little, so an unpenalised fit keeps every digit that a table prints.
FEW_ROWS, FULL_ACCURACY = 2_000, 1e-12
# Rotated cross-products replace a QR if there are this many more rows for each column, and their
# scaled eigenvalues span no more than this.
MIN_ROTATED_ROWS_PER_COLUMN, MIN_ROTATED_RATIO = 10, 1e-3


def keeps_digits(
    gram: Floats, coefs: Floats, squares: Floats, accuracy: float = SQUARES_ACCURACY
) -> bool:
    """Whether residual `squares`, computed from `gram` for coefs (fits, width), are accurate.

    They are a difference of large sums, so a close fit loses digits to cancellation.
    """
    norms = np.sqrt(gram.diagonal())
    size = (np.abs(coefs) @ norms[:-1] + norms[-1]) ** 2
    return bool((EPSILON * size <= accuracy * squares).all())


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """The least-squares problem of the design `top` and of its lower degrees, in every split.

    Cross-products are tried first. The rows are read again, for a QR, only if those lose digits.

    shift : what is subtracted from the target, for accuracy.
    """

    rows: Rows
    top: Design
    shift: float
    folds: Folds = NO_FOLDS

    @cached_property
    def grams(self) -> Summaries:
        return summarise(self.rows, self.top.basis, self.shift, self.folds)

    @cached_property
    def factors(self) -> Summaries:
        return summarise(self.rows, self.top.basis, self.shift, self.folds, factored=True)

    @property
    def weight(self) -> float:
        return float(self.grams.whole[0, 0])

    @property
    def _is_small(self) -> bool:
        return self.rows.count <= FEW_ROWS and self.top.width <= 64

    @cached_property
    def l2(self) -> Floats:
        """Each column's weight in the penalty. It comes from all the rows, in every split."""
        terms = self.top.penalised_terms
        if terms is None:
            gram = self.grams.whole
            return self.top.strengths(*moments(gram[0, :-1], gram.diagonal()[:-1])).l2
        factor = self._factor(WHOLE)
        # The constant comes first, so the first row holds the means and the rest the spreads.
        columns = factor[:, :-1] @ terms / factor[0, 0]
        return self.top.strengths(columns[0], np.linalg.norm(columns[1:], axis=0)).l2

    def spectrum(self, design: Design, least_lam: float | None, split: int = WHOLE) -> Spectrum:
        """Factorise a split's training rows, accurately for every lam from `least_lam` up.

        With None, cross-products are accepted whatever their accuracy at small lams.
        """
        width = design.width
        l2 = self.l2[:width]
        if design.penalised_terms is None:
            gram = self._leading(self.grams.train(split), width)
            fast = from_gram(gram, l2)
            if fast is not None and (least_lam is None or least_lam >= fast.least_lam):
                lam = np.array([max(least_lam or 0.0, fast.least_lam)])
                wanted = FULL_ACCURACY if self._is_small and least_lam == 0 else SQUARES_ACCURACY
                if split != WHOLE or keeps_digits(
                    gram, fast.coef(lam), fast.residual_squares(lam), wanted
                ):
                    return fast
        factor = self._factor(split)
        if width < self.top.width:
            rest = np.linalg.norm(factor[width:, -1])
            factor = np.vstack([factor[:width, [*range(width), -1]], [0] * width + [rest]])
        return from_factor(factor, l2, design.offsets * self.weight**0.5, design.penalised_terms)

    def test_squares(self, split: int, coefs: Floats) -> tuple[Floats, float]:
        """Return the test rows' residual squares for coefs (fits, width), and their weight."""
        width = coefs.shape[1]
        gram = self._leading(self.grams.test(split), width)
        signed = np.hstack([coefs, np.full((len(coefs), 1), -1.0)])
        squares = np.vecdot(signed @ gram, signed)
        if not keeps_digits(gram, coefs, squares):
            residuals = signed @ self.factors.test(split)[:, [*range(width), -1]].T
            squares = np.vecdot(residuals, residuals)
        return squares, float(gram[0, 0])

    def _leading(self, gram: Floats, width: int) -> Floats:
        if width == self.top.width:
            return gram
        columns = [*range(width), -1]
        return gram[columns][:, columns]

    @cached_property
    def _rotated(self) -> tuple[Summaries, Floats]:
        """Cross-products of the columns rotated to their principal axes, and the way back.

        A rotation loses nothing, and leaves columns that differ in size but are nearly orthogonal.
        Their cross-products then keep about as many digits as a QR, at a third of its cost.
        """
        gram = self.grams.whole
        norms = np.sqrt(gram.diagonal()[:-1])
        norms[norms == 0] = 1
        values, axes = np.linalg.eigh(gram[:-1, :-1] / norms / norms[:, None])
        rotation, back = np.eye(len(gram)), np.eye(len(gram))
        rotation[:-1, :-1], back[:-1, :-1] = axes / norms[:, None], axes.T * norms
        # The target is not rotated, which would blur the columns. It only has a rough fit
        # subtracted.
        resolved = values > RANK_TOLERANCE * values[-1]
        back[:-1, -1] = gram[-1, :-1] @ rotation[:-1, :-1] / np.where(resolved, values, np.inf)
        rotation[:-1, -1] = -rotation[:-1, :-1] @ back[:-1, -1]
        return summarise(self.rows, self.top.basis, self.shift, self.folds, rotation=rotation), back

    @cached_property
    def _whole_factor(self) -> Floats:
        return self.factors.whole if self._is_small else self._best_factor(WHOLE)

    def _factor(self, split: int) -> Floats:
        return self._whole_factor if split == WHOLE else self._best_factor(split)

    def _best_factor(self, split: int) -> Floats:
        """Return a triangular factor of a split's rows, by the quickest accurate method."""
        factor = well_conditioned_factor(self.grams.train(split))
        tall = self.rows.count > MIN_ROTATED_ROWS_PER_COLUMN * self.top.width + FEW_ROWS
        # The rotation may not help, and a wasted pass over a file costs more than a QR does.
        if factor is None and tall and isinstance(self.rows, MemoryRows):
            rotated, back = self._rotated
            factor = well_conditioned_factor(rotated.train(split), MIN_ROTATED_RATIO)
            factor = None if factor is None else triangular([factor @ back])
        return self.factors.train(split) if factor is None else factor
