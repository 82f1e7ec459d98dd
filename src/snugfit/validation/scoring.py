"""Turn held-out losses into a mean error and its standard error."""

from typing import NamedTuple

import numpy as np

from snugfit.families.family import Family
from snugfit.rows.source import Block, Rows, block_rows, linear_predictor
from snugfit.spec.arrays import Floats, Ints
from snugfit.terms.block import TermBlock
from snugfit.validation.splits import Validation


class Scores(NamedTuple):
    """Each candidate's weighted mean held-out error, and the standard error of that mean."""

    error: Floats
    se: Floats


def unscored(candidates: int) -> Scores:
    return Scores(np.full(candidates, np.nan), np.full(candidates, np.nan))


def tally(errors: Floats, weights: Floats | None) -> Floats:
    """Return the sums for `scores_of`, (6, candidates), from errors (candidates, units).

    A unit is what was left out together: a row or a fold.
    """
    sums = np.empty((6, len(errors)))
    units = errors.shape[-1]
    if weights is None:
        sums[:3] = units
        sums[3:5] = errors @ np.ones(units)
    else:
        errors = errors * weights
        sums[0], sums[1] = np.add.reduce(weights != 0, axis=-1), np.add.reduce(weights, axis=-1)
        sums[2], sums[3] = np.vecdot(weights, weights), np.add.reduce(errors, axis=-1)
        sums[4] = np.vecdot(errors, weights)
    with np.errstate(over="ignore"):
        sums[5] = np.vecdot(errors, errors)
    return sums


def scores_of(sums: Floats) -> Scores:
    """The mean errors and their standard errors, from the sums that `tally` gives."""
    units, weight, squared_weight, total, cross, squares = sums
    with np.errstate(all="ignore"):
        mean = total / weight
        scatter = np.maximum(squares - mean * (2 * cross - mean * squared_weight), 0)
        return Scores(mean, np.sqrt(scatter * units / np.maximum(units - 1, 1)) / weight)


def fold_scores(totals: Floats, weights: Floats) -> Scores:
    """Scores from each fold's weighted error sum, (candidates, folds), and weight, (folds,)."""
    return scores_of(tally(totals / np.where(weights > 0, weights, 1), weights))


def score_rows(rows: Rows, family: Family, validation: Validation, coefs: Floats) -> Scores:
    """Score coefs (candidates, splits, outputs, width) on rows of terms, split by split."""
    candidates, splits, outputs, width = coefs.shape
    if validation.kind == "none":
        return unscored(candidates)
    folds = None if validation.holdout else validation.folds
    by_split = np.ascontiguousarray(coefs.swapaxes(0, 1)).reshape(splits, -1, width)

    def of_block(block: Block) -> Floats:
        weights = block.counts[None] if folds is None else folds.test_weights(block)
        sums = np.zeros((splits, 6, candidates))
        for split in np.flatnonzero(weights.any(axis=1)):
            tested = np.flatnonzero(weights[split])
            scores = block.take(tested).scores(by_split[split]).reshape(candidates, outputs, -1)
            sums[split] = tally(family.errors(scores, block.y[tested]), weights[split, tested])
        return sums

    sums = rows.reduce(of_block, block_rows(width + candidates * outputs // splits))
    return scores_of(sums[0]) if splits == 1 else fold_scores(sums[:, 3].T, sums[:, 1, 0])


def mean_errors(rows: Rows, family: Family, coefs: Floats) -> Floats:
    """The weighted mean error of each of coefs (candidates, outputs, width) on rows of terms."""

    def of_block(block: Block) -> Floats:
        return family.errors(block.scores(coefs), block.y) @ block.counts

    size = block_rows(rows.width + len(coefs) * family.outputs)
    return rows.reduce(of_block, size) / rows.weight


class HeldOut(NamedTuple):
    """Out-of-sample predictions for some rows, in ascending order of their `numbers`.

    scores : (outputs, rows), the linear predictor, offsets included.
    family : the one whose link turns these scores into predictions.
    """

    numbers: Ints
    y: Floats
    weights: Floats
    scores: Floats
    family: Family

    @property
    def errors(self) -> Floats:
        return self.family.errors(self.scores, self.y)

    @property
    def mean(self) -> Floats:
        """(outputs, rows): the predicted values, or probabilities."""
        return self.family.mean(self.scores)

    def among(self, numbers: Ints) -> "HeldOut":
        kept = np.isin(self.numbers, numbers)
        numbers, y, weights = self.numbers[kept], self.y[kept], self.weights[kept]
        return HeldOut(numbers, y, weights, self.scores[:, kept], self.family)


def held_out_scores(
    rows: Rows,
    numbers: Ints,
    basis: TermBlock,
    validation: Validation,
    coefs: Floats,
    family: Family,
) -> HeldOut:
    """Predict each of these rows from the first split that tests it. Others are left out."""
    block = rows.pick(numbers)
    split_of = np.zeros(len(numbers), dtype=np.intp)
    if not validation.holdout:
        test = validation.folds.test
        first = np.where(test.any(axis=0), test.argmax(axis=0), -1)
        split_of = first[validation.folds.cell_of(numbers)]
    scores: Floats = np.zeros((coefs.shape[1], len(numbers)))
    for split in np.unique(split_of[split_of >= 0]):
        members = np.flatnonzero(split_of == split)
        for part in np.array_split(members, -(-len(members) // block_rows(basis.width))):
            scores[:, part] = basis.combine(block.X[part], coefs[split])
    tested = split_of >= 0
    scores = linear_predictor(scores, block.offset)[:, tested]
    return HeldOut(numbers[tested], block.y[tested], block.counts[tested], scores, family)
