"""A model from the records of its file, checked so that it cannot fail later."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import structs

from snugfit.families import family_for, stored_family
from snugfit.families.family import Family
from snugfit.model.formula import Formula, Part
from snugfit.model.intervals import Intervals, KnownSigma, NoiseModel
from snugfit.model.labels import restored_labels
from snugfit.model.predictor import Predictor
from snugfit.model.schema import Ends, StoredIntervals, StoredModel, StoredPart
from snugfit.spec.arrays import Floats
from snugfit.terms.polynomial.basis import Polynomial
from snugfit.terms.polynomial.designer import MAX_POLYNOMIAL_TERMS
from snugfit.terms.polynomial.variables import Term, Variables

# Predicting holds a weight for each output, stem of a term and power of an input: 8 GB of them.
MAX_WEIGHTS = 2**30


class InvalidField(ValueError):
    """A fault at some place in a model file, worded as msgspec words those that it finds."""

    def __init__(self, fault: str, place: str) -> None:
        super().__init__(f"{fault} - at `{place}`")


def require_same_fields(found: Any, decoded: Any, place: str = "$") -> None:
    """Refuse a field that is absent or unknown, which decoding passes over in silence."""
    if isinstance(found, dict) and not isinstance(decoded, dict):
        names = type(decoded).__match_args__
        if "indexed" in names:
            found.setdefault("indexed", False)  # Version 1 has no indexed categories.
        for name in sorted(found.keys() ^ names):
            raise InvalidField(
                f"{'Unknown' if name in found else 'Missing'} field {name!r:.60}", place
            )
        for name in names:
            require_same_fields(found[name], getattr(decoded, name), f"{place}.{name}")
    elif isinstance(found, list) and found and isinstance(found[0], dict):
        for at, pair in enumerate(zip(found, decoded, strict=True)):
            require_same_fields(*pair, f"{place}[{at}]")


def restored(stored: StoredModel) -> Predictor:
    encoding = stored.encoding
    inputs = encoding.width if encoding.sources is None else len(encoding.inputs)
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
    parts = [_part(part, inputs, outputs, f"$.parts[{at}]") for at, part in enumerate(stored.parts)]
    return Predictor(
        encoding,
        Formula(tuple(parts)),
        stored.target,
        classes,
        stored.degree,
        stored.penalty,
        math.nan if stored.lam is None else stored.lam,
        _ends(stored.ranges, inputs, "$.ranges"),
        None if stored.intervals is None else _intervals(stored.intervals, inputs),
        family=family,
        exposure=stored.exposure,
        sigma=None if stored.sigma is None else KnownSigma(*structs.astuple(stored.sigma)),
    )


def _family(stored: StoredModel, classes: int) -> Family:
    name, settings = stored.family.name, stored.family.settings
    try:
        family = family_for(classes) if classes else stored_family(name, settings)
    except (TypeError, ValueError):
        raise InvalidField(
            f"Expected a known family and its settings, got {name!r:.60}", "$.family"
        ) from None
    if (family.name, family.settings) != (name, settings):
        raise InvalidField(f"Expected the {family.name} family with all its settings", "$.family")
    if stored.exposure and not (family.takes_exposure and stored.exposure.kind == "number"):
        raise InvalidField("Expected null, or a column of numbers under a log link", "$.exposure")
    if stored.sigma and not (family.quadratic and stored.sigma.column.kind == "number"):
        raise InvalidField("Expected null, or a column of numbers under squared error", "$.sigma")
    if stored.intervals and stored.intervals.ends and not np.isfinite(family.support[0]):
        raise InvalidField("Expected null in a family whose range has no end", "$.intervals.ends")
    return family


def _part(stored: StoredPart, inputs: int, outputs: int, place: str) -> Part:
    variables = _variables(stored, inputs, place)
    origin = _vector(stored.origin, inputs, f"{place}.origin")
    basis = Polynomial(variables, None if stored.terms is None else tuple(stored.terms), origin)
    if basis.terms is not None:
        _check_terms(basis.terms, inputs, f"{place}.terms")
        stems = len({term[:-1] for term in basis.terms})
        if outputs * stems * inputs * basis.highest_power > MAX_WEIGHTS:
            raise InvalidField("The terms are too many to fit in memory", f"{place}.terms")
    if stored.remainder is not None and outputs > 1:
        raise InvalidField("Expected null in a model of many classes", f"{place}.remainder")
    return Part(
        basis,
        _matrix(stored.coef, outputs, basis.width, f"{place}.coef"),
        _matrix(stored.remainder, outputs, basis.width, f"{place}.remainder"),
    )


def _variables(stored: StoredPart, inputs: int, place: str) -> Variables:
    centre = _vector(stored.centre, inputs, f"{place}.centre")
    gain = _vector(stored.gain, inputs, f"{place}.gain")
    bounds = _ends(stored.bounds, inputs, f"{place}.bounds")
    shift = _vector(stored.log_shift, inputs, f"{place}.log_shift")
    if shift is not None:
        low = -np.inf if bounds is None else bounds[0]
        for at in np.flatnonzero(shift <= -low):
            raise InvalidField("The bounds let a logarithm fail", f"{place}.log_shift[{at}]")
    return Variables(centre, gain, bounds, shift, stored.chebyshev)


def _check_terms(terms: Sequence[Term], inputs: int, place: str) -> None:
    seen: set[Term] = set()
    for at, term in enumerate(terms):
        indices = [index for index, _ in term]
        if not term or indices != sorted(set(indices)) or indices[-1] >= inputs:
            raise InvalidField(f"Expected ascending inputs below {inputs}", f"{place}[{at}]")
        # Multiplying a term out makes every term that divides it.
        if math.prod(power + 1 for _, power in term[:64]) > MAX_POLYNOMIAL_TERMS:
            raise InvalidField("The term has too many factors", f"{place}[{at}]")
        if term in seen:
            raise InvalidField("The term is repeated", f"{place}[{at}]")
        seen.add(term)


def _intervals(stored: StoredIntervals, inputs: int) -> Intervals:
    place, features = "$.intervals", 1 + len(stored.inputs)
    if max(stored.inputs, default=0) >= inputs:
        raise InvalidField(f"Expected inputs below {inputs}", f"{place}.inputs")
    knots = _matrix(stored.knots, features, len(stored.knots[0]), f"{place}.knots")
    heights = _matrix(stored.heights, features, knots.shape[1], f"{place}.heights")
    shares = np.array(stored.shares)
    quantiles = _vector(stored.quantiles, len(shares), f"{place}.quantiles")
    if len(shares) < 2 or (shares[1:] <= shares[:-1]).any():
        raise InvalidField("Expected two or more numbers that ascend", f"{place}.shares")
    for name, values in (("knots", knots), ("quantiles", quantiles)):
        # Interpolated values may fall by a rounding error.
        if (np.diff(values) < -1e-12 * np.abs(values).max()).any():
            raise InvalidField("Expected numbers that never fall", f"{place}.{name}")
    noise, ends = (
        NoiseModel(tuple(stored.inputs), knots, heights),
        _matrix(stored.ends, 2, 2, f"{place}.ends"),
    )
    return Intervals(noise, shares, quantiles, ends, stored.whole)


def _ends(stored: Ends | None, count: int, place: str) -> Any:
    if stored is None:
        return None
    low = _vector(stored.low, count, f"{place}.low")
    high = _vector(stored.high, count, f"{place}.high")
    for at in np.flatnonzero(low > high):
        raise InvalidField("The low end is above the high one", f"{place}.low[{at}]")
    return np.stack([np.fmax(low, -np.inf), np.fmin(high, np.inf)])


def _vector(values: Sequence[float | None] | None, count: int, place: str) -> Any:
    """None within it becomes NaN."""
    if values is not None and len(values) != count:
        raise InvalidField(f"Expected a length of {count:,}, got {len(values):,}", place)
    return None if values is None else np.array(values, dtype=float)


def _matrix(rows: Sequence[list[float]] | None, count: int, width: int, place: str) -> Any:
    if rows is None:
        return None
    if len(rows) != count:
        raise InvalidField(f"Expected a length of {count:,}, got {len(rows):,}", place)
    matrix: Floats = np.array([_vector(v, width, f"{place}[{at}]") for at, v in enumerate(rows)])
    return matrix
