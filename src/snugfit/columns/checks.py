"""Check a numeric target, weights and exposures, and name the row of any value that is refused."""

from collections.abc import Callable
from numbers import Real

import numpy as np

from snugfit.families.family import Family
from snugfit.rows.arrays import spread
from snugfit.rows.scanning import fault_of, surely_usable, unusable
from snugfit.rows.table import Labels, Values
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import SnugfitError
from snugfit.spec.weights import Weighting

# A weight is 1 / sigma², and sums of squared weights must not overflow.
MIN_SIGMA = 1e-60
# Says where the user finds the row with this number.
Place = Callable[[int], str]


def row_place(row: int) -> str:
    return f"row {row}"


def onwards(first: int, place: Place) -> Place:
    """A function that says where the user finds the i-th row after `first`."""
    return lambda row: place(first + row)


def as_numbers(values: Values, name: str, place: Place) -> Floats:
    """A private, checked float64 copy of a numeric target or of weights."""
    if isinstance(values, Labels):
        numeric = [isinstance(level, Real | np.bool_) for level in values.levels]
        if (text := np.flatnonzero(~spread(values, np.array(numeric, bool), True))).size:
            raise SnugfitError(
                f"{name} must be numbers, but in {place(int(text[0]))} it is "
                f"{values.levels[values.codes[text[0]]]!r}."
            )
        numbers = [float(v) if ok else 0.0 for v, ok in zip(values.levels, numeric, strict=True)]
        values = spread(values, np.array(numbers), np.nan)
    floats = np.array(values, np.float64)
    if not surely_usable(floats) and (bad := np.flatnonzero(unusable(floats))).size:
        raise SnugfitError(f"In {name}, {place(int(bad[0]))} is {fault_of(floats[bad[0]])}.")
    return floats


def as_weights(values: Values, name: str, place: Place, weighting: Weighting) -> Floats:
    if weighting == "sigma":
        sigma = as_positive(values, name, "A standard deviation", place)
        if (extreme := (sigma < MIN_SIGMA) | (sigma > 1 / MIN_SIGMA)).any():
            raise SnugfitError(
                f"In {name}, {place(int(extreme.argmax()))} is beyond the limits of {MIN_SIGMA:g} "
                f"and {1 / MIN_SIGMA:g} on a standard deviation. Rescale it, and the target."
            )
        return sigma**-2
    if not isinstance(values, Labels) and (gaps := np.flatnonzero(np.isnan(values))).size:
        raise SnugfitError(
            f"In {name}, {place(int(gaps[0]))} is missing (NaN). Give it a weight; 0 leaves it out."
        )
    weights = as_numbers(values, name, place)
    if len(weights) and weights.min() < 0:
        row = int(np.argmax(weights < 0))
        raise SnugfitError(
            f"In {name}, {place(row)} is negative ({weights[row]:g}). A weight must be 0 or more."
        )
    return weights


def as_positive(values: Values, name: str, noun: str, place: Place) -> Floats:
    """Checked numbers above 0. `noun` says what one of them is, such as "An exposure"."""
    gaps = values.codes < 0 if isinstance(values, Labels) else np.isnan(values)
    if gaps.any():
        raise SnugfitError(
            f"In {name}, {place(int(gaps.argmax()))} is missing. {noun} is needed in every row: "
            "fill it in, or remove the row."
        )
    numbers = as_numbers(values, name, place)
    if len(numbers) and numbers.min() <= 0:
        row = int(np.argmax(numbers <= 0))
        raise SnugfitError(
            f"In {name}, {place(row)} is {numbers[row]:g}. {noun} must be above 0: correct it, or "
            "remove the row."
        )
    return numbers


def as_offset(exposure: Values, name: str, place: Place) -> Floats:
    """What an exposure adds to the linear predictor of a log link."""
    return np.log(as_positive(exposure, name, "An exposure", place))


def within_family(y: Floats, family: Family | None, name: str, place: Place) -> Floats:
    """`y`, unless a value lies outside the family's range."""
    if family and (outside := family.outside(y)).any():
        row = int(outside.argmax())
        raise SnugfitError(
            f"In {name}, {place(row)} is {y[row]:g}, but the {family.name} family needs a target "
            f"that is {family.range_words}. Correct the row, or use another family."
        )
    return y
