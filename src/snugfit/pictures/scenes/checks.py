"""Charts that test a model on rows it did not see: its residuals, and its probabilities."""

import numpy as np

from snugfit.diagnosis.study import Study
from snugfit.diagnosis.ties import tied_scores
from snugfit.model.formula import Formula
from snugfit.pictures.scenes.panels import MOST_POINTS, sample_note, thinned
from snugfit.pictures.scenes.records import Axis, Chart, Layer, Line, Points
from snugfit.pictures.scenes.scales import OFF_CHART, padded, without_tails
from snugfit.rows.source import sample_numbers
from snugfit.spec.arrays import Floats, Ints
from snugfit.validation.scoring import HeldOut

# Two overlapping clouds can be told apart only while they are thin.
COMPARED_POINTS = 400
MOST_BINS, ROWS_PER_BIN = 12, 25
# Nine in ten normal values lie within this many standard deviations of their mean.
NINE_IN_TEN = 1.645


def _bins(values: Floats) -> list[Ints]:
    """Group the rows by value, halfway between bins of equal count and of equal width.

    That way a thin tail still gets a bin.
    """
    order, count = np.argsort(values, kind="stable"), len(values)
    ascending = values[order]
    ranks = np.searchsorted(ascending, ascending) / count
    key = (ranks + (ascending - ascending[0]) / (np.ptp(values) or 1)) / 2
    bins = int(np.clip(count // ROWS_PER_BIN, 3, MOST_BINS))
    cuts, least = [0], min(ROWS_PER_BIN // 2, max(count // 5, 1))
    for cut in np.searchsorted(key, np.arange(1, bins) / bins).tolist():
        if cuts[-1] + least <= cut <= count - least:
            cuts.append(cut)
    return np.split(order, cuts[1:])


def _means(values: Floats, weights: Floats, bins: list[Ints]) -> Floats:
    return np.array([np.average(values[rows], weights=weights[rows]) for rows in bins])


def residual_chart(study: Study) -> Chart:
    """Held-out residuals against predictions, with their mean and spread in bins."""
    held, target = study.validated.held_out, study.model.target
    predicted, shown = held.mean[0], sample_numbers(len(held.y), MOST_POINTS)
    label, residuals = held.family.residuals(held.mean, held.y)
    x = Axis(f"predicted {target}", limits=padded(predicted[shown]))
    layers: list[Layer] = [
        Line(np.array(x.limits), np.zeros(2), "guide", style="dashed"),
        Points(predicted[shown], residuals[shown], "training"),
    ]
    kept: Floats = np.zeros(1)
    if len(predicted) >= 3 * ROWS_PER_BIN:
        bins = _bins(tied_scores(predicted, held.weights, study.sample_ties))
        band = np.array([np.quantile(residuals[rows], [0.1, 0.9]) for rows in bins]).T
        middles, means = (_means(each, held.weights, bins) for each in (predicted, residuals))
        name = "mean"
        if (level := held.family.level) is not None:
            name = "median" if level == 0.5 else f"{level:g} quantile"
            means = np.array([np.quantile(residuals[rows], level) for rows in bins])
        layers.append(Line(middles, means, "validation", f"{name}, and middle 80%", "marked", band))
        kept = np.concatenate([kept, means, np.median(band, axis=1)])
    rows = (study.validation.holdout or study.data.rows).count
    note = "On held-out rows. A bend shows a missed pattern, and a funnel shows uneven noise."
    if len(shown) < len(held.y):
        note += f" {sample_note(len(shown), rows)}"
    heights = residuals[shown]
    if not held.family.reports_squares:
        heights = without_tails(heights, kept)
        note += f" {OFF_CHART}" * (len(heights) < len(shown))
    y = Axis(label, limits=padded(np.append(heights, 0)))
    return Chart(x, y, layers, "Residuals", note)


def accuracy_chart(study: Study, formula: Formula, held: HeldOut) -> Chart:
    """Predicted against actual. An overfit model has only its training rows on the diagonal."""
    block, target = thinned(study.sample, COMPARED_POINTS), study.model.target
    shown = sample_numbers(len(held.y), COMPARED_POINTS)
    limits = padded(np.concatenate([block.y, held.y[shown]]), 0.12)
    layers: list[Layer] = [
        Line(np.array(limits), np.array(limits), "guide", style="dashed"),
        Points(
            block.y, held.family.mean(formula.linear_predictor(block))[0], "training", "in training"
        ),
        Points(held.y[shown], held.mean[0, shown], "validation", "held out", held_out=True),
    ]
    x, y = (Axis(f"{word} {target}", limits=limits) for word in ("actual", "predicted"))
    return Chart(x, y, layers)


def _wilson(shares: Floats, counts: Floats) -> Floats:
    """Wilson's score interval for each share, (2, bins). It stays sensible at 0 and at 1."""
    slack = NINE_IN_TEN**2 / counts
    reach = np.sqrt(slack * shares * np.maximum(1 - shares, 0) + slack**2 / 4)
    return (shares + slack / 2 + np.array([[-1], [1]]) * reach) / (1 + slack)


def calibration_chart(study: Study, event: str) -> Chart:
    """A reliability diagram: the observed share against the predicted probability.

    Of two classes, `event` names the second. Of more, the likeliest is the one tested.
    """
    held = study.validated.held_out
    chances = held.mean
    happened = held.y == (1 if len(chances) == 1 else chances.argmax(axis=0))
    event = event if len(chances) == 1 else "the likeliest class"
    chance, weights = chances.max(axis=0), held.weights
    bins = _bins(tied_scores(chance, weights, study.sample_ties))
    stated, seen = _means(chance, weights, bins), _means(1.0 * happened, weights, bins)
    counts = np.array([weights[rows].sum() ** 2 / (weights[rows] ** 2).sum() for rows in bins])
    band = _wilson(seen, counts)
    top = min(1.3 * max(stated.max(), band.max()), 1)
    ends = np.array([0 if len(chances) == 1 else 0.9 * min(stated.min(), band.min()), top])
    limits = padded(ends, 0.03)
    layers = [
        Line(ends, ends, "guide", "perfect", "dashed"),
        Line(stated, seen, "validation", "held-out rows, with a 90% interval", "marked", band),
    ]
    return Chart(
        Axis(f"predicted probability of {event}", limits=limits),
        Axis("observed share", limits=limits),
        layers,
        "Calibration",
        "Predicted probabilities are right on average where the line follows the diagonal.",
    )
