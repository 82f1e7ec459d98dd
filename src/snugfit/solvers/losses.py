"""The losses, row by row.

Scores have shape (..., outputs, rows): one output for numbers and for two classes, and one
for each class where there are more. `y` has shape (rows,) and holds numbers or class indices.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from snugfit.spec.arrays import Floats

# Past this the loss is linear to rounding, and float32's exp would soon overflow.
MAX_LOG_ODDS = 80.0


class Loss(ABC):
    # How many scores a row has, and a bound on the loss's curvature in them.
    outputs: int = 1
    max_curvature: float
    # The reported error is this times the loss: squared error has no half.
    error_scale: float = 1.0

    @abstractmethod
    def mean(self, scores: Floats) -> Floats:
        """The prediction: the value itself, or the probabilities. Shaped as `scores`."""

    @abstractmethod
    def value_and_mean(self, scores: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Each row's loss, shape (..., rows), and `mean(scores)`."""

    def targets(self, y: Floats) -> Floats:
        """(outputs, rows). The loss's gradient in the scores is `mean - targets`."""
        return y[None, :]

    def errors(self, scores: Floats, y: Floats) -> Floats:
        """Each row's squared error or log loss."""
        return self.error_scale * self.value_and_mean(scores, y)[0]


class Squared(Loss):
    max_curvature = 1.0
    error_scale = 2.0

    def mean(self, scores: Floats) -> Floats:
        return scores

    def value_and_mean(self, scores: Floats, y: Floats) -> tuple[Floats, Floats]:
        return 0.5 * (scores[..., 0, :] - y) ** 2, scores


class Binary(Loss):
    """The score is the log odds of the second class."""

    max_curvature = 0.25

    def mean(self, scores: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(-scores))

    def value_and_mean(self, scores: Floats, y: Floats) -> tuple[Floats, Floats]:
        against = scores[..., 0, :] * (1 - 2 * y)
        beyond = None
        if against.size and against.max() > MAX_LOG_ODDS:
            beyond = np.maximum(against - MAX_LOG_ODDS, 0)
            np.minimum(against, MAX_LOG_ODDS, out=against)
        odds = np.exp(against, out=against)
        value = np.log1p(odds)
        # The chance of the other class, then of the second one.
        odds /= odds + 1
        odds -= y
        mean = np.abs(odds, out=odds)[..., None, :]
        return value if beyond is None else value + beyond, mean


@dataclass
class Multinomial(Loss):
    """Softmax over a score for each class."""

    outputs: int
    max_curvature = 0.5

    def mean(self, scores: Floats) -> Floats:
        odds = np.exp(scores - scores.max(axis=-2, keepdims=True))
        return odds / odds.sum(axis=-2, keepdims=True)

    def value_and_mean(self, scores: Floats, y: Floats) -> tuple[Floats, Floats]:
        odds = scores - scores.max(axis=-2, keepdims=True)
        own = odds[..., y.astype(np.intp), np.arange(len(y))]
        total = np.exp(odds, out=odds).sum(axis=-2)
        odds /= total[..., None, :]
        return np.log(total) - own, odds

    def targets(self, y: Floats) -> Floats:
        return (y == np.arange(self.outputs)[:, None]).astype(y.dtype)


def loss_for(classes: int) -> Loss:
    """The loss for a target with this many classes, where 0 means a number."""
    return Squared() if classes == 0 else Binary() if classes == 2 else Multinomial(classes)
