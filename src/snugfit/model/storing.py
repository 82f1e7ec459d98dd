"""A model as the records of its file."""

import math
from typing import Any

from msgspec import structs

from snugfit.model.drift import Drift
from snugfit.model.formula import Part
from snugfit.model.intervals import Intervals
from snugfit.model.labels import stored_labels
from snugfit.model.predictor import Predictor
from snugfit.model.schema import (
    FORMAT,
    VERSION,
    StoredDrift,
    StoredFamily,
    StoredIntervals,
    StoredModel,
    StoredSigma,
)
from snugfit.terms.kinds import record_of
from snugfit.terms.stored import StoredBlock, stored_array, stored_ends


def stored(model: Predictor) -> StoredModel[StoredBlock]:
    """The model's record."""
    penalty: Any = model.penalty
    return StoredModel(
        format=FORMAT,
        version=VERSION,
        target=model.target,
        classes=None if model.classes is None else stored_labels(model.classes),
        family=StoredFamily(model.family.name, model.family.settings),
        exposure=model.exposure,
        degree=None if model.degree is None else int(model.degree),
        penalty=penalty,
        lam=None if model.lam is None or math.isnan(model.lam) else float(model.lam),
        encoding=model.encoding,
        ranges=stored_ends(model.ranges),
        parts=[_part(part) for part in model.formula.parts],
        intervals=None if model.intervals is None else _intervals(model.intervals),
        sigma=None if model.sigma is None else StoredSigma(**vars(model.sigma)),
        threshold=model.threshold,
    )


def _part(part: Part) -> StoredBlock:
    coef, remainder, means = map(stored_array, (part.coef, part.remainder, part.means))
    return structs.replace(record_of(part.basis), coef=coef, remainder=remainder, means=means)


def _intervals(intervals: Intervals) -> StoredIntervals:
    noise = intervals.noise
    arrays = noise.knots, noise.heights, intervals.shares, intervals.quantiles, intervals.ends
    knots, heights, shares, quantiles, ends = map(stored_array, arrays)
    inputs, drift = list(noise.inputs), None if intervals.drift is None else _drift(intervals.drift)
    return StoredIntervals(inputs, knots, heights, shares, quantiles, ends, intervals.whole, drift)


def _drift(drift: Drift) -> StoredDrift:
    ends, slope, bend, swing = map(stored_array, (drift.ends, drift.slope, drift.bend, drift.swing))
    return StoredDrift(drift.inputs.tolist(), ends, slope, bend, swing, drift.power)
