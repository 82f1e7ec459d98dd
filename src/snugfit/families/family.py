"""The interface of a likelihood, row by row.

A row's scores are its linear predictor, offset included. They have shape (..., outputs, rows):
one output for numbers and for two classes, and one for each class where there are more. `y` has
shape (rows,) and holds numbers or class indices.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from snugfit.rows.source import Block, Rows, linear_predictor
from snugfit.spec.arrays import Floats

# Sums over the target alone are taken this many rows at a time.
TARGET_ROWS = 2**16


class Baseline(NamedTuple):
    """A model with no terms. Solvers start from it, and take from it the scale of the loss.

    score : its intercept.
    loss, curvature : their means over the rows.
    steepness : the mean squared gradient for each unit of twice the loss; 1 in least squares.
    """

    score: float
    loss: float
    curvature: float
    steepness: float


class Family(ABC):
    """A loss that is convex and smooth in the scores, and is never negative."""

    # How many scores a row has.
    outputs: int = 1
    # Whether `y` holds the indices of classes, whose probabilities `mean` gives.
    has_classes: bool = False
    # Whether the loss is half a squared residual, so that one linear solve minimises it.
    quadratic: bool = False
    # A bound on `curvature`, where there is one.
    max_curvature: float = np.inf
    # The reported error is this times the loss: a squared error or a deviance has no half.
    error_scale: float = 2.0
    # False where `errors` is some other measure, which solvers cannot get from their loss.
    reports_loss: bool = True

    @abstractmethod
    def mean(self, scores: Floats) -> Floats:
        """The inverse link: the predicted value, or the probabilities. Shaped as `scores`."""

    @abstractmethod
    def link(self, mean: Floats) -> Floats:
        """The scores that give this `mean`."""

    @abstractmethod
    def value_and_mean(self, scores: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Each row's loss, shape (..., rows), and `mean(scores)`."""

    def gradient(self, mean: Floats, y: Floats) -> Floats:
        """The loss's first derivative in each score: a new array, shaped as `mean`."""
        return mean - self.targets(y)

    @abstractmethod
    def curvature(self, mean: Floats, y: Floats) -> Floats:
        """The loss's second derivative in each score: a new array, shaped as `mean`."""

    def pair_curvature(self, mean: Floats, y: Floats) -> Floats:
        """(..., pairs, rows): the curvature along the difference of each pair of scores.

        A single score counts as one pair.
        """
        return self.curvature(mean, y)

    def targets(self, y: Floats) -> Floats:
        """(outputs, rows): the `mean` that would predict each row perfectly."""
        return y[None, :]

    def errors(self, scores: Floats, y: Floats) -> Floats:
        """(..., rows): each row's error, as it is reported and as validation compares it."""
        return self.error_scale * self.value_and_mean(scores, y)[0]

    def start(self, rows: Rows) -> float:
        """An intercept at or near the best for a model with no terms."""
        total = rows.reduce(lambda block: float(block.counts @ block.y), TARGET_ROWS)
        return float(self.link(np.array(total / rows.weight)))

    def baseline(self, rows: Rows, intercept: bool) -> Baseline:
        """Measure the model with no terms, and with or without a free `intercept`."""
        score = self.start(rows) if intercept else 0.0

        def sums(block: Block) -> Floats:
            scores = linear_predictor(np.full((1, len(block.y)), score), block.offset)
            loss, mean = self.value_and_mean(scores, block.y)
            gradient, curvature = self.gradient(mean, block.y), self.curvature(mean, block.y)
            return np.vstack([loss, curvature, gradient**2]) @ block.counts

        loss, curvature, squares = (rows.reduce(sums, TARGET_ROWS) / rows.weight).tolist()
        if self.max_curvature < np.inf:
            curvature = self.max_curvature
        return Baseline(score, loss, curvature, squares / (2 * loss) if loss > 0 else curvature)

    def noise(self, error: float) -> float:
        """What one row's chance variation adds to a total of errors whose mean is `error`."""
        return error

    def information_fit(self, error: Floats) -> Floats:
        """Minus twice a row's log likelihood, up to a constant, from the mean training error.

        AIC and BIC use it. By default the dispersion is unknown, and is profiled out.
        """
        return np.log(np.maximum(error, 1e-300))

    def margins(self, change: Floats, y: Floats) -> Floats:
        """How far a `change` in scores, (outputs, rows), takes each row the way that its loss
        falls for ever. It is negative where the loss would rise in the end.
        """
        return -np.abs(change)

    def separation(self, names: str) -> str:
        """Words for a fit that has no finite optimum, because of the terms with these names."""
        return f"The rows where the target is at its limit are separated by {names}"
