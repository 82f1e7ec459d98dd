"""What flagging the rows above each probability would catch and cost, on held-out rows."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from snugfit.diagnosis.ties import Places
from snugfit.model.decision import checked_threshold, cutoff_of
from snugfit.model.model import Model
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import SnugfitError
from snugfit.spec.results import ResultTable
from snugfit.spec.spelling import spelled
from snugfit.validation.scoring import HeldOut

# The usual table has thresholds that flag about these shares of the rows.
FLAGGED = 0.005, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9


class Flagged(NamedTuple):
    """An ROC curve: the shares of the rows' weight flagged as the threshold falls.

    scores : in descending order.
    passed : (scores + 1,), the share that is flagged as the threshold passes each. It starts at 0.
    hits, alarms : the flagged rows with and without the event, at each corner. They start at 0.
    """

    scores: Floats
    passed: Floats
    hits: Floats
    alarms: Floats

    @classmethod
    def of(cls, scores: Floats, events: Floats, weights: Floats, ties: Ints) -> "Flagged":
        places = Places.of(scores, weights, ties)
        distinct, rank = np.unique(-places.pooled, return_inverse=True)
        amounts = np.array([events, 1 - events]) * weights / weights.sum()
        hits, alarms = (np.append(0, np.bincount(rank, each).cumsum()) for each in amounts)
        passed = hits + alarms
        if (places.pooled != scores).any():
            hits, alarms = places.running_totals(amounts)
        return cls(-distinct, passed, hits, alarms)

    @classmethod
    def of_event(cls, held: HeldOut, ties: Ints, event: str) -> "Flagged":
        if held.y.min() == held.y.max():
            raise SnugfitError(
                f"The held-out rows {'all' if held.y[0] else 'never'} have {event}, so no "
                "threshold can be judged on them. Validate on rows of both classes."
            )
        return cls.of(held.scores[0], held.y, held.weights, ties)

    def above(self, thresholds: Any) -> tuple[Floats, Floats]:
        """The hits and the false alarms at each of these probabilities."""
        at = np.searchsorted(-self.scores, [-cutoff_of(each) for each in thresholds])
        return self.among_highest(self.passed[at])

    def among_highest(self, shares: Any) -> tuple[Floats, Floats]:
        """The hits and the false alarms when these shares of the rows are flagged."""
        corners = self.hits + self.alarms
        return np.interp(shares, corners, self.hits), np.interp(shares, corners, self.alarms)

    @property
    def area(self) -> float:
        """The area under the curve."""
        return float(np.trapezoid(self.hits, self.alarms) / (self.hits[-1] * self.alarms[-1]))

    @property
    def average_precision(self) -> float:
        precision = self.hits[1:] / (self.hits + self.alarms)[1:]
        return float(precision @ np.diff(self.hits) / self.hits[-1])


def _round_thresholds() -> Floats:
    """Probabilities with two significant digits in themselves or in their complement."""
    low = np.outer(10.0 ** np.arange(-7, -1), np.arange(10, 100)).ravel()
    return np.unique(np.round([low[low <= 0.5], 1 - low[low <= 0.5]], 9))


def _checked_cost(cost: Any, name: str) -> float:
    if not (isinstance(cost, Real) and 0 < float(cost) < 1e100):
        name = spelled(name, f"--{name.replace('_', '-')}")
        raise SnugfitError(f"{name} must be a number above 0, not {cost!r:.60}.")
    return float(cost)


def threshold_table(
    held: HeldOut, ties: Ints, model: Model, at: Any, miss_cost: Any, alarm_cost: Any
) -> ResultTable:
    """A row for each threshold `at`, or else for a range of them with the cheapest among them."""
    miss, alarm = _checked_cost(miss_cost, "miss_cost"), _checked_cost(alarm_cost, "alarm_cost")
    flagged = Flagged.of_event(held, ties, model.event)
    events, others = flagged.hits[-1], flagged.alarms[-1]

    def costs(hits: Floats, alarms: Floats) -> Floats:
        return miss * (events - hits) + alarm * alarms

    if at is None:
        every = _round_thresholds()
        hits, alarms = flagged.above(every)
        odd = np.abs(every - events)  # Of thresholds that flag alike, show the least extreme.
        near = [np.lexsort((odd, np.abs(hits + alarms - share)))[0] for share in FLAGGED]
        # Of thresholds that cost the same, the nearest to the one in theory is safest.
        best = np.lexsort((np.abs(every - alarm / (alarm + miss)), costs(hits, alarms)))[0]
        thresholds = np.unique([*every[[*near, best]], 0.5, model.threshold or 0.5])[::-1]
    else:
        thresholds = np.array([checked_threshold(each) for each in np.ravel(at).tolist()])
        if not len(thresholds):
            raise SnugfitError("The list of thresholds is empty. Give some, or leave it out.")
    hits, alarms = flagged.above(thresholds)
    with np.errstate(invalid="ignore"):
        precision = hits / (hits + alarms)
    cost = costs(hits, alarms)
    columns = {
        "threshold": thresholds,
        "flagged": hits + alarms,
        "precision": precision,
        "recall": hits / events,
        "specificity": 1 - alarms / others,
        "lift": precision / events,
        "cost": cost,
    }
    caption = (
        f"The event is {model.event}, in {100 * events:.3g}% of {len(held.y):,} held-out rows. A "
        f"row is flagged if its probability is above the threshold. The cost is per row, at "
        f"{miss:g} for a missed event and {alarm:g} for a false alarm, and is least at "
        f"{thresholds[cost.argmin()]:g}. With exact probabilities it would be least at "
        f"{alarm / (alarm + miss):.2g}."
    )
    return ResultTable(columns, caption)
