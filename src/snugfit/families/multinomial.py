"""The log loss of three or more classes."""

from dataclasses import dataclass

import numpy as np

from snugfit.families.log_loss import LogLoss
from snugfit.spec.arrays import EPSILON, Floats


@dataclass
class Multinomial(LogLoss):
    """Softmax over a score for each class."""

    outputs: int
    name = "multinomial"
    support = 0.0, 1.0
    max_curvature = 0.5
    score_words = "log odds of {}"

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

    def gradient(self, mean: Floats, y: Floats) -> Floats:
        gradient = mean.copy()
        gradient[..., y.astype(np.intp), np.arange(len(y))] -= 1
        return gradient

    def pair_curvature(self, mean: Floats, y: Floats) -> Floats:
        classes, end = self.outputs, 0
        pairs = np.empty((*mean.shape[:-2], classes * (classes - 1) // 2, len(y)), mean.dtype)
        for first in range(classes - 1):
            own = pairs[..., end : (end := end + classes - 1 - first), :]
            np.multiply(mean[..., first, None, :], mean[..., first + 1 :, :], out=own)
        return pairs

    def margins(self, change: Floats, y: Floats) -> Floats:
        return change[y.astype(np.intp), np.arange(len(y))] - change

    def link(self, mean: Floats) -> Floats:
        """Return log probabilities, kept finite where a class has no rows."""
        mean = np.clip(mean, EPSILON, 1 - EPSILON)
        return np.log(mean)
