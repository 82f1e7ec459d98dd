"""Rank held-out rows so that those which the model cannot tell apart stay tied.

Leaving an event out lowers its own score. So among rows with the same prediction, the held-out
scores put every event last, which no new row suffers. Such a row is ranked only against the other
rows, and is then spread evenly over as many places as its ties take.
"""

from typing import NamedTuple

import numpy as np

from snugfit.diagnosis.held_out import VALUES_AT_ONCE
from snugfit.rows.source import scramble
from snugfit.search.outcome import Outcome
from snugfit.spec.arrays import Floats, Ints
from snugfit.validation.scoring import HeldOut

# Scores and places that agree to this many decimals differ only by rounding.
DECIMALS = 12


def ties_of(outcome: Outcome, held: HeldOut) -> Ints:
    """Label the rows, so that those to which the model gives one prediction share a label."""
    rows, numbers = outcome.problem.validation.holdout or outcome.problem.rows, held.numbers
    # Few and large parts, since each may take a reading of a file.
    size = max(VALUES_AT_ONCE // max(rows.width, 1), len(outcome.problem.sample))
    parts = np.split(numbers, np.arange(size, len(numbers), size))
    scores = np.hstack([outcome.formula.linear_predictor(rows.pick(part)) for part in parts])
    # Unequal factors, since the scores of several classes may add up to a constant.
    blend = np.sqrt(np.arange(1, len(scores) + 1)) @ scores
    return np.unique(blend.round(DECIMALS), return_inverse=True)[1]


def _before_and_at(labels: Ints, shares: Floats) -> tuple[Floats, Floats]:
    """For each row, the total share of the rows with a lower label, and of those with its own."""
    totals = np.bincount(labels, shares).astype(float)
    return np.append(0, totals.cumsum())[labels], totals[labels]


class Places(NamedTuple):
    """Where each row ranks, from 0 for the highest score to 1, as a share of the weight.

    pooled : the mean held-out score of the row and its ties.
    first, last : the ends of the stretch over which it is spread.
    """

    pooled: Floats
    first: Floats
    last: Floats

    @classmethod
    def of(cls, scores: Floats, weights: Floats, ties: Ints) -> "Places":
        shares = weights / weights.sum()
        # Averaging differences leaves a lone row's score exactly as it is.
        one = scores[np.unique(ties, return_index=True)[1]][ties]
        pooled = (
            one + (np.bincount(ties, shares * (scores - one)) / np.bincount(ties, shares))[ties]
        )
        rank = np.unique(-scores, return_inverse=True)[1]
        higher, level = _before_and_at(rank, shares)
        # In this order a row comes after the earlier ties, and then the higher rows of its own.
        within = np.unique(ties * len(rank) + rank, return_inverse=True)[1]
        earlier, own_level = _before_and_at(within, shares)
        before, own = _before_and_at(ties, shares)
        first = higher - (earlier - before)
        last = first + own + (level - own_level)
        return cls(pooled, first.round(DECIMALS), last.round(DECIMALS))

    def running_totals(self, amounts: Floats) -> Floats:
        """Add up amounts, (kinds, rows), by place: (kinds, steps + 1), starting at 0."""
        knots, at = np.unique(np.append(self.first, self.last), return_inverse=True)
        rates = amounts / np.maximum(self.last - self.first, 10.0**-DECIMALS)
        slopes = np.array([np.bincount(at, np.append(each, -each)).cumsum() for each in rates])
        steps = np.maximum(slopes[:, :-1].round(DECIMALS), 0) * np.diff(knots)
        return np.pad(steps[:, steps.any(axis=0)], ((0, 0), (1, 0))).cumsum(axis=1)


def tied_scores(scores: Floats, weights: Floats, ties: Ints) -> Floats:
    """Scores to sort the rows into bins by: the pooled one at a random point of each stretch."""
    pooled, first, last = Places.of(scores, weights, ties)
    drawn = first + (last - first) * (scramble(np.arange(len(scores))) / 2.0**63)
    order = np.argsort(-pooled, kind="stable")
    passed = weights[order].cumsum() / weights.sum()
    return np.where(pooled == scores, scores, pooled[order[passed[:-1].searchsorted(drawn)]])
