"""Axes whose scale and limits keep what matters in view."""

from collections.abc import Sequence

import numpy as np

from snugfit.pictures.scenes.records import Axis
from snugfit.spec.arrays import Floats

# Errors that reach this many times the best validation error go on a log scale.
LOG_RATIO = 12
# Errors further than these factors from the best validation error run off the chart.
ABOVE_BEST, BELOW_BEST = 1e3, 30
# Values that span this many times their core would leave no room to see it.
LONG_TAIL = 8
OFF_CHART = "The most extreme rows lie off the chart."


def padded(values: Floats, share: float = 0.05) -> tuple[float, float]:
    """The range of the values with a margin, which is never empty."""
    low, high = float(values.min()), float(values.max())
    margin = share * (high - low if high - low > 1e-12 * abs(high) else abs(high) or 1)
    return low - margin, high + margin


def without_tails(values: Floats, kept: Floats) -> Floats:
    """Drop the values so extreme that an axis through them would flatten the rest.

    The rest is the middle half of `values`, and those `kept`.
    """
    core = np.append(np.quantile(values, [0.25, 0.75]), kept)
    if not 0 < LONG_TAIL * np.ptp(core) < np.ptp(values):
        return values
    low, high = padded(core, 1.5)
    return values[(low <= values) & (values <= high)]


def log_padded(values: Floats, share: float = 0.05) -> tuple[float, float]:
    low, high = padded(np.log(values), share)
    return float(np.exp(low)), float(np.exp(high))


def error_axis(label: str, training: Floats, validation: Floats, *kept: float) -> Axis:
    """A y axis for errors, which a vanishing or an exploding one does not flatten.

    The `kept` values stay on the chart, however large.
    """
    errors = np.concatenate([training, validation, kept])
    errors = errors[np.isfinite(errors)]
    scored = validation[np.isfinite(validation) & (validation > 0)]
    if len(scored) == 0:
        return Axis(label)
    best = scored.min()
    # However far apart the two are, some of each stays in view.
    highest_training = max(np.nanmax(training), best * 1e-12)
    floor = min(best, highest_training) / BELOW_BEST
    errors = np.clip(errors, floor, max(best * ABOVE_BEST, highest_training, *kept))
    # A training error near 0 is no reason for a log scale, which would flatten the rest.
    if errors.max() > LOG_RATIO * best:
        return Axis(label, "log", log_padded(errors, 0.07))
    low, high = padded(errors, 0.08)
    return Axis(label, limits=(max(low, 0), high))


def lam_axis(lams: Floats) -> tuple[Axis, Floats]:
    """The axis, on which models grow richer to the right, and the place of each penalty on it."""
    positive = lams[lams > 0]
    low, high = (positive.min(), positive.max()) if len(positive) else (1.0, 1.0)
    # A log scale has no 0, so that gets a place of its own past the weakest penalty.
    zero = float(low / max(10, (high / low) ** 0.12))
    places = np.where(lams > 0, lams, zero)
    names = {} if len(positive) == len(lams) else {zero: "0"}
    return Axis("penalty lam (weaker →)", "log", log_padded(places, 0.04)[::-1], names), places


def whole_axis(label: str, values: Sequence[int] | Floats) -> Axis:
    return Axis(label, "whole", padded(np.array([min(values) - 0.2, max(values) + 0.2]), 0.025))
