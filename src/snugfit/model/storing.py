"""A model as the records of its file."""

import math
from typing import Any

from snugfit.model.formula import Part
from snugfit.model.intervals import Intervals
from snugfit.model.labels import stored_labels
from snugfit.model.predictor import Predictor
from snugfit.model.schema import (
    FORMAT,
    VERSION,
    Ends,
    StoredFamily,
    StoredIntervals,
    StoredModel,
    StoredPart,
    StoredSigma,
)
from snugfit.spec.arrays import Floats


def stored(model: Predictor) -> StoredModel:
    """The model's record. The encoder writes an infinite bound or a NaN shift as null."""
    penalty: Any = model.penalty
    return StoredModel(
        format=FORMAT,
        version=VERSION,
        target=model.target,
        classes=None if model.classes is None else stored_labels(model.classes),
        family=StoredFamily(model.family.name, model.family.settings),
        exposure=model.exposure,
        degree=int(model.degree),
        penalty=penalty,
        lam=None if model.lam is None or math.isnan(model.lam) else float(model.lam),
        encoding=model.encoding,
        ranges=_ends(model.ranges),
        parts=[_part(part) for part in model.formula.parts],
        intervals=None if model.intervals is None else _intervals(model.intervals),
        sigma=None if model.sigma is None else StoredSigma(**vars(model.sigma)),
    )


def _part(part: Part) -> StoredPart:
    basis: Any = part.basis
    variables, terms = basis.variables, basis.terms
    return StoredPart(
        bounds=_ends(variables.bounds),
        log_shift=_listed(variables.log_shift),
        centre=_listed(variables.centre),
        gain=_listed(variables.gain),
        chebyshev=variables.chebyshev,
        terms=None if terms is None else list(terms),
        coef=_listed(part.coef),
        origin=_listed(basis.origin),
        remainder=_listed(part.remainder),
    )


def _intervals(intervals: Intervals) -> StoredIntervals:
    noise = intervals.noise
    arrays = noise.knots, noise.heights, intervals.shares, intervals.quantiles, intervals.ends
    knots, heights, shares, quantiles, ends = map(_listed, arrays)
    inputs = list(noise.inputs)
    return StoredIntervals(inputs, knots, heights, shares, quantiles, ends, intervals.whole)


def _ends(ends: Floats | None) -> Ends | None:
    return None if ends is None else Ends(*ends.tolist())


def _listed(values: Floats | None) -> Any:
    return None if values is None else values.tolist()
