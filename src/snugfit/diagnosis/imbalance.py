"""Describe how well classes are predicted. If one class dominates, accuracy comes last."""

import numpy as np

from snugfit.diagnosis.metrics import Score
from snugfit.diagnosis.thresholds import Flagged
from snugfit.model.model import Model
from snugfit.rows.reading.cells import text_of
from snugfit.spec.arrays import Floats, Ints
from snugfit.validation.scoring import HeldOut

# A class dominates if it has more than this share of the rows' weight.
DOMINANT = 0.75


def _shares(held: HeldOut) -> Floats:
    weights = np.bincount(held.y.astype(np.intp), held.weights, max(len(held.scores), 2))
    return weights / weights.sum()


def _is_dominated(held: HeldOut) -> bool:
    return bool(DOMINANT < _shares(held).max() < 1)


def class_headline(model: Model, held: HeldOut, ties: Ints, score: Score) -> str:
    """The first sentence about how well the classes are predicted."""
    shares, classes = _shares(held), model.classes
    assert classes is not None
    if not _is_dominated(held):
        return (
            f"It predicts {model.target} correctly for {score.accuracy:.1%} of new rows, where "
            f"always naming the commonest class gives {shares.max():.1%}."
        )
    if len(classes) > 2:
        right = held.weights * (held.scores.argmax(axis=0) == held.y) / held.weights.sum()
        found = np.bincount(held.y.astype(np.intp), right, len(shares))[shares > 0]
        return (
            f"It finds {np.mean(found / shares[shares > 0]):.0%} of each class's new rows on "
            f"average, where guessing finds {1 / len(found):.0%}."
        )
    rare = int(shares.argmin())
    scores, events = held.scores[0] * (2 * rare - 1), 1.0 * (held.y == rare)
    flagged = Flagged.of(scores, events, held.weights, ties)
    top = 0.1 if shares[rare] < 0.1 else 0.25
    caught = flagged.among_highest(top)[0] / shares[rare]
    rarity = f"{100 * shares[rare]:.3g}% of rows have {model.target} = {text_of(classes[rare])}."
    # With no signal, leaving an event out lowers its own score, so `caught` is far below chance.
    if round(caught, 2) <= top:
        return f"{rarity} The rows that it ranks highest hold no more of them than chance would."
    return f"{rarity} The {top:.0%} of new rows that it ranks highest hold {caught:.0%} of them."


def class_facts(model: Model, held: HeldOut, ties: Ints, score: Score) -> list[tuple[str, str]]:
    """The event and what its threshold catches, and the accuracy, all on held-out rows."""
    auc = "" if score.auc is None else f", AUC {score.auc:.3f}"
    accuracy = "Accuracy", f"{score.accuracy:.1%}{auc}, on held-out rows"
    if score.auc is None:
        return [accuracy]
    flagged, threshold = Flagged.of_event(held, ties, model.event), model.threshold or 0.5
    (hits,), (alarms,) = flagged.above([threshold])
    effect = "which no held-out row reaches"
    if hits + alarms:
        effect = f"precision {hits / (hits + alarms):.0%}, recall {hits / flagged.hits[-1]:.0%}"
    event = "Event", f"{model.event}, above a threshold of {threshold:g}: {effect}"
    if not _is_dominated(held):
        return [event, accuracy]
    rest = f"average precision {flagged.average_precision:.3f}, accuracy {score.accuracy:.1%}"
    return [("AUC", f"{score.auc:.3f}, {rest}, on held-out rows"), event]
