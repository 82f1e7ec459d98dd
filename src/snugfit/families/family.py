"""The interface of a likelihood, row by row.

A row's scores are its linear predictor, offset included. They have shape (..., outputs, rows):
one output for numbers and for two classes, and one for each class where there are more. `y` has
shape (rows,) and holds numbers or class indices.

A new family needs a `name`, an `error_name`, `value_and_mean` and `curvature`. The rest has
defaults for an identity link, and `links` has bases with those for a log and a logit link.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from snugfit.rows.source import Block, Rows, linear_predictor
from snugfit.spec.arrays import Bools, Floats
from snugfit.spec.expressions import Expression, Step

# Sums over the target alone are taken this many rows at a time.
TARGET_ROWS = 2**16
# The share of the way to its target that `damped` moves a mean.
DAMPING = 0.01


class Baseline(NamedTuple):
    """The null model, with no terms. It gives solvers their start and the scale of the loss.

    score : its intercept.
    loss, curvature : their means over the rows.
    steepness : the mean squared gradient for each unit of twice the loss; 1 in least squares.
    """

    score: float
    loss: float
    curvature: float
    steepness: float


class Fitted(NamedTuple):
    """Some rows of a numeric target and a fit's predictions of them, each of shape (rows,).

    repeated : whether the weights count rows, and are not precisions.
    held_out : whether the predictions were made without the rows themselves.
    rows, dof : how many rows the fit had, and its effective degrees of freedom.
    """

    y: Floats
    mean: Floats
    weights: Floats
    repeated: bool
    held_out: bool
    rows: int
    dof: float

    @property
    def residuals(self) -> Floats:
        """The residuals. Training ones are divided by √(1 − dof/rows), to undo their shrinkage."""
        left = 1.0 if self.held_out else max(1 - self.dof / self.rows, 0.01)
        return (self.y - self.mean) / left**0.5


class Family(ABC):
    """A loss that is convex and smooth in the scores, and is never negative."""

    # What `family=` and the model file call it.
    name: str
    # How many scores a row has.
    outputs: int = 1
    # Whether `y` holds the indices of classes, whose probabilities `mean` gives.
    has_classes: bool = False
    # The ends of the range of `targets`, and the limits on their average's size.
    support: tuple[float, float] = -np.inf, np.inf
    magnitudes: tuple[float, float] = 0.0, np.inf

    # Whether the loss is half a squared residual, so that one linear solve minimises it.
    quadratic: bool = False
    # A bound on `curvature`, where there is one.
    max_curvature: float = np.inf

    # The reported error is this times the loss, which is half a squared error or half a deviance.
    error_scale: float = 2.0
    # False where `errors` is some other measure, which solvers cannot get from their loss.
    reports_loss: bool = True
    # Whether `errors` are squared errors in the target's units, so that their root means something.
    reports_squares: bool = False
    # Whether the dispersion is fixed at 1, as in the Poisson and binomial likelihoods.
    unit_dispersion: bool = False
    # False for a loss that is not a likelihood. Its standard errors are then sandwich estimates,
    # from the observed gradients.
    is_likelihood: bool = True

    # Whether an offset is the logarithm of an exposure, which multiplies the mean.
    takes_exposure: bool = False
    # What exp(coefficient) is called, where it means something.
    ratio_name: str | None = None

    @property
    @abstractmethod
    def error_name(self) -> str:
        """What the mean of its errors is called."""

    @property
    def score_words(self) -> str:
        """What the score is called, with {} for the target's name."""
        return "{}"

    @property
    def settings(self) -> dict[str, float]:
        """The keywords that build this family again, for the model file."""
        return dict(vars(self))

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in vars(self).items() if value is not None)
        return f"{type(self).__name__}({', '.join(given)})"

    # Settings that are found from the data.

    @property
    def needs_tuning(self) -> bool:
        """Whether a setting must still be estimated, by `tuned`, before this can be fitted."""
        return False

    def tuned(self, fitted: Fitted) -> "Family":
        """Return this family with its settings estimated from a fit. A search iterates this."""
        return self

    def is_near(self, other: "Family", tolerance: float) -> bool:
        """Whether every setting is within a relative `tolerance` of the other's."""
        return all(abs(v / other.settings[k] - 1) <= tolerance for k, v in self.settings.items())

    # The link.

    def mean(self, scores: Floats) -> Floats:
        """The inverse link: the predicted value, or the probabilities. Shaped as `scores`."""
        return scores

    def link(self, mean: Floats) -> Floats:
        """The scores that give this `mean`."""
        return mean

    def mean_expression(self, score: Step) -> Expression:
        """`mean` as an expression, for the exports."""
        return score

    @property
    def level(self) -> float | None:
        """The quantile that the family predicts, at least roughly. None if it predicts the mean."""
        return None

    # The loss.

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

    @property
    def kink(self) -> tuple[float, float] | None:
        """The slopes of the piecewise linear loss that this one smooths, or None if there is none.

        They are for rows above the fit and below it. The chosen model is solved again on that exact
        loss.
        """
        return None

    def targets(self, y: Floats) -> Floats:
        """Return the `mean` that would predict each row perfectly, (outputs, rows)."""
        return y[None, :]

    def damped(self, mean: Floats, y: Floats) -> Floats:
        """Return a `mean` whose curvature keeps Newton's step within bounds.

        A row that is confidently wrong has a full gradient and almost no curvature, so the exact
        step can overshoot by many decades. Moving its mean a little toward its target cures that.
        """
        if self.quadratic or not self.is_likelihood:
            return mean
        return mean + DAMPING * (self.targets(y) - mean)

    def errors(self, scores: Floats, y: Floats) -> Floats:
        """(..., rows): each row's error, as it is reported and as validation compares it."""
        errors = self.error_scale * self.value_and_mean(scores, y)[0]
        # A perfect fit's deviance may round to just below 0.
        return errors if self.quadratic else np.maximum(errors, 0, out=errors)

    # Where a solver starts.

    def start(self, rows: Rows) -> float:
        """An intercept at or near the best for a model with no terms."""

        def sums(block: Block) -> Floats:
            exposure = np.ones(len(block.y)) if block.offset is None else np.exp(block.offset)
            return np.array([block.y, exposure]) @ block.counts

        total, exposure = rows.reduce(sums, TARGET_ROWS)
        return float(self.link(total / exposure))

    def baseline(self, rows: Rows, intercept: bool) -> Baseline:
        """Measure the null model, with or without a free `intercept`."""
        score = self.start(rows) if intercept else 0.0

        def sums(block: Block) -> Floats:
            scores = linear_predictor(np.full((1, len(block.y)), score), block.offset)
            loss, mean = self.value_and_mean(scores, block.y)
            gradient, curvature = self.gradient(mean, block.y), self.curvature(mean, block.y)
            return np.vstack([loss, curvature, gradient**2]) @ block.counts

        loss, curvature, squares = (rows.reduce(sums, TARGET_ROWS) / rows.weight).tolist()
        loss = max(loss, 0.0)
        if self.max_curvature < np.inf:
            curvature = self.max_curvature
        return Baseline(score, loss, curvature, squares / (2 * loss) if loss > 0 else curvature)

    # The target's range.

    @property
    def is_bounded(self) -> bool:
        """Whether the range has an end, which the link reaches only at an infinite score."""
        return bool(np.isfinite(self.support).any())

    def outside(self, y: Floats) -> Bools:
        """Which values the family cannot fit."""
        return (y < self.support[0]) | (y > self.support[1])

    @property
    def range_words(self) -> str:
        """What the target must be, to follow "needs a target that is"."""
        low, high = self.support
        return f"{low:g} or more" if high == np.inf else f"from {low:g} to {high:g}"

    def margins(self, change: Floats, y: Floats) -> Floats:
        """Return each row's margin along a `change` in scores, (outputs, rows), to test separation.

        It is positive where the row's loss keeps falling in that direction, and negative where the
        loss would in the end rise.
        """
        return -np.abs(change)

    def separation(self, names: str) -> str:
        """Return the message for a fit that has no finite optimum, because of the named terms."""
        return f"Some rows are separated from the rest by {names}"

    # Uncertainty.

    def information(self, mean: Floats, y: Floats) -> Floats:
        """Return Fisher's information, the expected curvature at this `mean`."""
        return self.curvature(mean, y)

    def scatter(self, mean: Floats, y: Floats) -> Floats:
        """Return each row's numerator and denominator, (2, rows), of the dispersion estimate.

        The dispersion is the ratio of their weighted sums: the gradient's variance for each unit of
        information. By default that is Pearson's estimate. There must be one output.
        """
        squares = self.gradient(mean, y) ** 2 / np.maximum(self.information(mean, y), 1e-100)
        return np.vstack([squares, np.ones(len(y))])

    def residuals(self, mean: Floats, y: Floats) -> tuple[str, Floats]:
        """What a residual plot shows for each row, for one output, and its name."""
        return "actual − predicted", y - mean[0]

    def with_residual(self, other: Floats, mean: Floats, y: Floats) -> Floats:
        """Return partial residuals for a plot: the `other` means, each plus its row's residual."""
        return np.clip(y - mean + other, *self.support)

    def ordinary_error(self, error: float) -> float:
        """Return the typical error, by which to judge whether two mean errors differ much."""
        return error

    def noise(self, error: float) -> float:
        """Return how much one row's chance variation adds to a sum of errors with this mean."""
        return self.ordinary_error(error)

    def information_fit(self, error: Floats) -> Floats:
        """Minus twice a row's log likelihood, up to a constant, from the mean training error.

        AIC and BIC use it. A dispersion that is unknown is profiled out.
        """
        if self.unit_dispersion:
            return 2 / self.error_scale * error
        return np.log(np.maximum(error, 1e-300))

    def stabilised(self, y: Floats) -> Floats:
        """Apply the variance-stabilising transform, on whose scale intervals are built."""
        return y

    def unstabilised(self, values: Floats) -> Floats:
        """The inverse of `stabilised`. It brings any value into the target's range."""
        return values
