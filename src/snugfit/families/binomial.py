"""The log loss of two classes."""

import numpy as np

from snugfit.families.links import LogitLink
from snugfit.families.log_loss import LogLoss
from snugfit.spec.arrays import Floats

# Past this the loss is linear to rounding, and float32's exp would soon overflow.
MAX_LOG_ODDS = 80.0


class Binomial(LogLoss, LogitLink):
    """The score is the log odds of the second class."""

    name = "binomial"

    def value_and_mean(self, scores: Floats, y: Floats) -> tuple[Floats, Floats]:
        against = scores[..., 0, :] * (1 - 2 * y)
        beyond = None
        if against.size and against.max() > MAX_LOG_ODDS:
            beyond = np.maximum(against - MAX_LOG_ODDS, 0)
            np.minimum(against, MAX_LOG_ODDS, out=against)
        odds = np.exp(against, out=against)
        value = np.log1p(odds)
        # This gives the probability of the wrong class. |that − y| is that of the second class.
        odds /= odds + 1
        odds -= y
        mean = np.abs(odds, out=odds)[..., None, :]
        return value if beyond is None else value + beyond, mean
