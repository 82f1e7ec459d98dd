"""A model from the records of its file, checked so that it cannot fail later."""

import math
from typing import Any

import numpy as np
from msgspec import Struct, structs

from snugfit.columns.encoding import Encoding
from snugfit.families import family_for, stored_family
from snugfit.families.family import Family
from snugfit.model.drift import Drift
from snugfit.model.formula import Formula, Part
from snugfit.model.intervals import Intervals, KnownSigma, NoiseModel
from snugfit.model.labels import restored_labels
from snugfit.model.predictor import Predictor
from snugfit.model.schema import StoredDrift, StoredIntervals, StoredModel
from snugfit.terms.stored import (
    InvalidField,
    StoredBlock,
    input_count,
    restored_ends,
    restored_matrix,
    restored_vector,
)


def require_same_fields(found: Any, decoded: Any, place: str = "$") -> None:
    """Refuse a field that is absent or unknown, which decoding passes over in silence."""
    if isinstance(found, dict) and not isinstance(decoded, dict):
        struct = isinstance(decoded, Struct)
        names = decoded.__struct_fields__ if struct else type(decoded).__match_args__
        tag = decoded.__struct_config__.tag_field if struct else None
        for name in sorted((found.keys() - {tag}) ^ set(names)):
            raise InvalidField(
                f"{'Unknown' if name in found else 'Missing'} field {name!r:.60}", place
            )
        for name in names:
            require_same_fields(found[name], getattr(decoded, name), f"{place}.{name}")
    elif isinstance(found, list) and found and isinstance(found[0], dict):
        for at, pair in enumerate(zip(found, decoded, strict=True)):
            require_same_fields(*pair, f"{place}[{at}]")


def restored(stored: StoredModel[StoredBlock]) -> Predictor:
    encoding = stored.encoding
    inputs = input_count(encoding)
    if not inputs:
        raise InvalidField("Expected at least one input", "$.encoding")
    try:
        classes = None if stored.classes is None else restored_labels(stored.classes)
    except (ValueError, TypeError, ArithmeticError) as error:
        raise InvalidField(f"Expected class labels, but {error}", "$.classes") from None
    if classes is not None and stored.intervals is not None:
        raise InvalidField("Expected null in a model of classes", "$.intervals")
    family = _family(stored, 0 if classes is None else len(classes))
    outputs = family.outputs
    parts = [_part(v, encoding, outputs, f"$.parts[{at}]") for at, v in enumerate(stored.parts)]
    if not any(part.basis.has_constant for part in parts):
        raise InvalidField("Expected a polynomial, which holds the constant", "$.parts")
    return Predictor(
        encoding,
        Formula(tuple(parts)),
        stored.target,
        classes,
        stored.degree,
        stored.penalty,
        math.nan if stored.lam is None else stored.lam,
        restored_ends(stored.ranges, inputs, "$.ranges"),
        None if stored.intervals is None else _intervals(stored.intervals, inputs),
        family=family,
        exposure=stored.exposure,
        sigma=None if stored.sigma is None else KnownSigma(*structs.astuple(stored.sigma)),
        threshold=stored.threshold,
    )


def _family(stored: StoredModel[StoredBlock], classes: int) -> Family:
    name, settings = stored.family.name, stored.family.settings
    try:
        family = family_for(classes) if classes else stored_family(name, settings)
    except (TypeError, ValueError):
        raise InvalidField(
            f"Expected a known family and its settings, got {name!r:.60}", "$.family"
        ) from None
    if (family.name, family.settings) != (name, settings):
        raise InvalidField(f"Expected the {family.name} family with all its settings", "$.family")
    if stored.threshold and classes != 2:
        raise InvalidField("Expected null unless there are two classes", "$.threshold")
    if stored.exposure and not (family.takes_exposure and stored.exposure.kind == "number"):
        raise InvalidField("Expected null, or a column of numbers under a log link", "$.exposure")
    if stored.sigma and not (family.quadratic and stored.sigma.column.kind == "number"):
        raise InvalidField("Expected null, or a column of numbers under squared error", "$.sigma")
    if stored.intervals and stored.intervals.ends and not family.is_bounded:
        raise InvalidField("Expected null in a family whose range has no end", "$.intervals.ends")
    return family


def _part(stored: StoredBlock, encoding: Encoding, outputs: int, place: str) -> Part:
    basis = stored.restored(encoding, place)
    if stored.remainder is not None and outputs > 1:
        raise InvalidField("Expected null in a model of many classes", f"{place}.remainder")
    return Part(
        basis,
        restored_matrix(stored.coef, outputs, basis.width, f"{place}.coef"),
        restored_matrix(stored.remainder, outputs, basis.width, f"{place}.remainder"),
        restored_vector(stored.means, basis.width, f"{place}.means"),
    )


def _intervals(stored: StoredIntervals, inputs: int) -> Intervals:
    place, features = "$.intervals", 1 + len(stored.inputs)
    if max(stored.inputs, default=0) >= inputs:
        raise InvalidField(f"Expected inputs below {inputs}", f"{place}.inputs")
    knots = restored_matrix(stored.knots, features, len(stored.knots[0]), f"{place}.knots")
    heights = restored_matrix(stored.heights, features, knots.shape[1], f"{place}.heights")
    shares = np.array(stored.shares)
    quantiles = restored_vector(stored.quantiles, len(shares), f"{place}.quantiles")
    if len(shares) < 2 or (shares[1:] <= shares[:-1]).any():
        raise InvalidField("Expected two or more numbers that ascend", f"{place}.shares")
    for name, values in (("knots", knots), ("quantiles", quantiles)):
        # Interpolated values may fall by a rounding error.
        if (np.diff(values) < -1e-12 * np.abs(values).max()).any():
            raise InvalidField("Expected numbers that never fall", f"{place}.{name}")
    noise, ends = (
        NoiseModel(tuple(stored.inputs), knots, heights),
        restored_matrix(stored.ends, 2, 2, f"{place}.ends"),
    )
    drift = None if stored.drift is None else _drift(stored.drift, inputs, f"{place}.drift")
    return Intervals(noise, shares, quantiles, ends, stored.whole, drift)


def _drift(stored: StoredDrift, inputs: int, place: str) -> Drift:
    if max(stored.inputs, default=0) >= inputs:
        raise InvalidField(f"Expected inputs below {inputs}", f"{place}.inputs")
    ends, slope, bend, swing = (
        restored_matrix(getattr(stored, name), 2, len(stored.inputs), f"{place}.{name}")
        for name in ("ends", "slope", "bend", "swing")
    )
    if (ends[0] >= ends[1]).any():
        raise InvalidField("Expected each low end to be below its high one", f"{place}.ends")
    return Drift(np.array(stored.inputs, dtype=np.intp), ends, slope, bend, swing, stored.power)
