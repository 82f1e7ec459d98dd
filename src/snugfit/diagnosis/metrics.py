"""The error, accuracy and AUC of some predictions."""

from typing import NamedTuple

import numpy as np

from snugfit.families.family import Family
from snugfit.spec.arrays import Floats


class Score(NamedTuple):
    """`error` is the mean of the family's errors. Only two classes have an `auc`."""

    rows: int
    error: float
    accuracy: float | None = None
    auc: float | None = None


def _auc(scores: Floats, y: Floats, weights: Floats) -> float | None:
    """The chance that a row of the second class outscores one of the first. Ties count half."""
    rank = np.unique(scores, return_inverse=True)[1]
    first, second = np.bincount(rank, weights * (1 - y)), np.bincount(rank, weights * y)
    pairs = first.sum() * second.sum()
    return float(second @ (np.cumsum(first) - first / 2) / pairs) if pairs else None


def score_of(
    family: Family, scores: Floats, y: Floats, weights: Floats, cutoff: float = 0.0
) -> Score:
    """The second of two classes is predicted where the score is above `cutoff`."""
    error = float(np.average(family.errors(scores, y), weights=weights))
    if not family.has_classes:
        return Score(len(y), error)
    binary = len(scores) == 1
    right = (scores[0] > cutoff if binary else scores.argmax(axis=0)) == y
    auc = _auc(scores[0], y, weights) if binary else None
    return Score(len(y), error, float(np.average(right, weights=weights)), auc)
