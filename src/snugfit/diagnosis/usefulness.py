"""How useful a model is, as opposed to how well it is tuned: its error, and what it explains."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from snugfit.diagnosis.imbalance import class_headline
from snugfit.diagnosis.metrics import Score
from snugfit.diagnosis.verdict import Verdict, no_signal
from snugfit.families.family import Family
from snugfit.model.model import Model
from snugfit.search.outcome import Outcome
from snugfit.spec.arrays import Ints
from snugfit.spec.words import rounded

GRADES = "very low", "low", "moderate", "high"
# The shares of a constant's error that a model must remove to reach each grade above the first.
# Much of a log loss is chance that no model can remove, so the steps for classes are lower.
OF_NUMBERS, OF_CLASSES = (0.1, 0.3, 0.7), (0.03, 0.12, 0.35)
# A smaller share than this would be printed as 0%.
LEAST_SHOWN = 0.005


class Usefulness(NamedTuple):
    """How much a model explains.

    error : its error on new rows.
    share : the share of a constant's error that it removes.
    rank : the place of that share among `GRADES`.
    is_proven : false if the gain over the constant could be chance.
    """

    error: float
    share: float
    rank: int
    is_proven: bool = True

    @classmethod
    def of(cls, family: Family, error: float, constant_error: float) -> "Usefulness":
        # Gross outliers add alike to both errors of a robust fit, and would drown its gain.
        gain = constant_error - error
        share = gain / (gain + family.ordinary_error(error)) if gain > 0 else 0.0
        steps = OF_CLASSES if family.has_classes else OF_NUMBERS
        return cls(error, share, sum(share >= step for step in steps))

    @property
    def grade(self) -> str:
        return GRADES[self.rank] if self.is_proven or self.rank == 0 else "unproven"

    @property
    def is_weak(self) -> bool:
        return self.rank < 2

    @property
    def percent(self) -> str:
        """The share in words, which never round it up to 100%."""
        share = self.share
        return "over 99.9%" if share > 0.999 else f"{share:.1%}" if share > 0.99 else f"{share:.0%}"


def allowing_for_search(
    good: Verdict, outcome: Outcome, useful: Usefulness, doubted: bool
) -> Verdict:
    """Revise a "good" verdict if the model explains little on new rows.

    That verdict rests on validation errors, which are too low for the winner of a search. `useful`
    allows for that, so it can show that the search itself has overfitted.
    """
    if not useful.is_weak:
        return good
    repeated = "When the whole search is repeated without some rows, its error on them is"
    if useful.error > 2 * outcome.cv_error:
        evidence = (
            f"{repeated} {rounded(useful.error / max(outcome.cv_error, 1e-300), 2)} times the "
            "validation error: its choice rests on a few rows (high variance)."
        )
        advice = (
            "Do not rely on this model. Collect more rows, or give a degree or a family that you "
            "know to suit the data."
        )
        return Verdict("overfit", evidence, advice)
    if useful.share == 0 and useful.error > outcome.cv_error:
        return no_signal(f"{repeated} no smaller than a constant's.")
    use = "" if doubted else ", so use it for trends across many rows, not for single ones"
    return good.advising_first(f"It explains little{use}.")


def headline(
    model: Model, outcome: Outcome, score: Score, useful: Usefulness, ties: Callable[[], Ints]
) -> str:
    """The first thing said of a fit: how far off it is on new rows, and how much it explains.

    ties : labels the held-out rows that share a prediction. Only classes need them.
    """
    held, family, target = outcome.held_out, outcome.family, model.target
    share, doubt = useful.percent, "" if useful.is_proven else ", but that could be chance"
    if useful.share < LEAST_SHOWN:
        share, doubt = "under 1%" if useful.share else "none", ""
    if family.has_classes:
        removed = f"Its probabilities remove {share} of the uncertainty{doubt}."
        return f"{class_headline(model, held, ties(), score)} {removed}"
    if useful.error <= outcome.problem.negligible_error and useful.share > 0.999:
        return f"Predictions of {target} are exact, but for rounding: the inputs determine it."
    typical, explains = useful.error**0.5, f"explains {share} of the variation"
    if not family.reports_squares:
        misses = np.abs(held.y - held.mean[0])
        # A robust loss expects outliers, which would dominate a root mean square.
        typical = float(
            np.sqrt(np.average(misses**2, weights=held.weights))
            if family.is_likelihood
            else np.quantile(misses, 0.5, weights=held.weights, method="inverted_cdf")
        )
        explains += f", measured by its {family.error_name}"
    miss = f"Predictions of {target} are typically off by about {rounded(typical)}."
    return f"{miss} It {explains}{doubt}."
