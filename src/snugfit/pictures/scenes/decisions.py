"""Charts of what each threshold would catch: the ROC and precision-recall curves."""

import numpy as np

from snugfit.diagnosis.study import Study
from snugfit.diagnosis.thresholds import Flagged
from snugfit.pictures.scenes.records import Axis, Chart, Layer, Line
from snugfit.spec.arrays import Floats

# A curve is drawn through about this many points along each axis.
POINTS = 500
LIMITS = -0.02, 1.02


def _curve(x: Floats, y: Floats, label: str) -> Line:
    """Points that fall in the same small cell as the one before are left out."""
    moved = np.flatnonzero(np.diff(np.floor(POINTS * np.array([x, y]))).any(axis=0))
    moved = np.union1d(moved + 1, [0, len(x) - 1])
    return Line(x[moved], y[moved], "validation", label)


def _chosen(x: Floats, y: Floats, threshold: float) -> Line:
    return Line(x, y, "model", f"threshold {threshold:g}", "levels")


def roc_chart(study: Study) -> Chart:
    event, threshold = study.model.event, study.model.threshold or 0.5
    flagged = Flagged.of_event(study.held_out, study.ties, event)
    events, others = flagged.hits[-1], flagged.alarms[-1]
    hits, alarms = flagged.above([threshold])
    auc = flagged.area
    layers = [
        Line(np.array([0, 1]), np.array([0.0, 1]), "guide", "guessing", "dashed"),
        _curve(flagged.alarms / others, flagged.hits / events, f"held-out rows: AUC {auc:.3f}"),
        _chosen(alarms / others, hits / events, threshold),
    ]
    return Chart(
        Axis("false positive rate", limits=LIMITS),
        Axis("recall (true positive rate)", limits=LIMITS),
        layers,
        f"ROC curve for {event}",
        "A lower threshold moves up and to the right: more events found, more false alarms.",
    )


def precision_recall_chart(study: Study) -> Chart:
    event, threshold = study.model.event, study.model.threshold or 0.5
    flagged = Flagged.of_event(study.held_out, study.ties, event)
    events, (hits, alarms) = flagged.hits[-1], flagged.above([threshold])
    precision = flagged.hits[1:] / (flagged.hits + flagged.alarms)[1:]
    label = f"held-out rows: average precision {flagged.average_precision:.3f}"
    layers: list[Layer] = [
        Line(np.array([0, 1]), np.full(2, events), "guide", "guessing", "dashed"),
        _curve(flagged.hits[1:] / events, precision, label),
    ]
    if (hits + alarms).any():
        layers.append(_chosen(hits / events, hits / (hits + alarms), threshold))
    return Chart(
        Axis("recall: the share of events that are flagged", limits=LIMITS),
        Axis("precision: the share of flags that are right", limits=LIMITS),
        layers,
        f"Precision and recall for {event}",
        "A lower threshold moves to the right: more events are found, but more flags are wrong.",
    )
