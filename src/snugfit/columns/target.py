"""Decide whether the target is numbers or classes, and turn it into numbers."""

import itertools
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugfit.columns.sources import canonical_key
from snugfit.families import family_for
from snugfit.families.family import Family
from snugfit.rows.arrays import as_labels, fault_of, spread, surely_usable, unusable
from snugfit.rows.table import Column, Labels, Values
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import Note, SnugfitError, listed
from snugfit.spec.spelling import setting, spelled
from snugfit.spec.weights import Weighting

TASKS = ("auto", "regression", "classification")
# Each class has its own coefficients and its own column of probabilities.
MAX_CLASSES = 1000
# Whole numbers look like labels when there are this few of them, each on several rows.
FEW_VALUES = 10
ROWS_PER_LABEL = 3
# A weight is 1 / sigma², and sums of squared weights must not overflow.
MIN_SIGMA = 1e-60

# Says where the user finds the row with this number.
Place = Callable[[int], str]


def row_place(row: int) -> str:
    return f"row {row}"


def onwards(first: int, place: Place) -> Place:
    """A function that says where the user finds the i-th row after `first`."""
    return lambda row: place(first + row)


@dataclass(frozen=True)
class Target:
    """What is predicted.

    classes : the labels as the user gave them, or None for a numeric target. They are sorted,
        except that one named as the event comes second.
    class_counts : how many rows each class has.
    mean : the weighted mean of a numeric target.
    named_family : the family that the user asked for, if any.
    exposure : the column that multiplies the mean. Values given beside X are named "exposure".
    weighting : what the weights stand for.
    sigma : the column of known standard deviations, named as `exposure` is.
    """

    name: str
    classes: NDArray[Any] | None = None
    class_counts: Ints | None = None
    mean: float = 0.0
    named_family: Family | None = None
    exposure: Column | None = None
    weighting: Weighting = "precision"
    sigma: Column | None = None

    @property
    def family(self) -> Family:
        return self.named_family or family_for(0 if self.classes is None else len(self.classes))


def numeric_target(name: str, mean: float, family: Family | None) -> Target:
    """Refuse a target for which the family has no finite fit."""
    if family and mean in family.support:
        raise SnugfitError(
            f"{name} is {mean:g} in every row, so the {family.name} family has no finite fit. "
            "Check the target, or collect rows on which it varies."
        )
    if family and not family.magnitudes[0] <= abs(mean) <= family.magnitudes[1]:
        low, high = family.magnitudes
        raise SnugfitError(
            f"{name} averages {mean:.3g}, and the {family.name} family needs an average from "
            f"{low:g} to {high:g}. Rescale it."
        )
    return Target(name, mean=mean, named_family=family)


def given_column(keyword: str, names: Collection[str] = ()) -> Column:
    """What values that were given under this keyword are called, beside columns with `names`."""
    spellings = (f"{keyword}_{number}" for number in itertools.count(2))
    name = next(v for v in itertools.chain([keyword], spellings) if v not in names)
    return Column(name, "number")


def count_labels(values: Values, task: str) -> Counter[Any] | None:
    """The rows with each value, or None where the values are plainly not classes."""
    if task == "regression":
        return None
    if isinstance(values, Labels):
        counts = np.bincount(values.codes, minlength=len(values.levels)).tolist()
        found: Counter[Any] = Counter()
        for level, count in zip(values.levels, counts, strict=True):
            found[level] += count
        return +found
    if task == "auto" and len(values) and (values[0] % 1 or _varied(values)):
        return None
    distinct, repeats = np.unique(values, return_counts=True)
    if task == "auto" and len(distinct) > FEW_VALUES:
        return None
    return Counter(dict(zip(distinct.tolist(), repeats.tolist(), strict=True)))


def _varied(values: Floats) -> bool:
    """Whether the first few rows already rule out labels, which saves a sort."""
    return len(set(values[: 4 * FEW_VALUES].tolist())) > FEW_VALUES


def choose_classes(
    name: str, counts: Counter[Any] | None, task: str, labelled: bool, positive: Any = None
) -> tuple[Target | None, list[Note]]:
    """The target if it is classes, else None. `labelled` values were not given as numbers."""
    if counts is None:
        return None, []
    if task == "auto" and not labelled and set(counts) not in ({0, 1}, {-1, 1}):
        return None, _notes_on_numbers(name, counts)
    _require_classes(name, counts)
    labels = in_sorted_order(list(counts))
    if positive is not None and _is_first(positive, labels, name):
        labels.reverse()
    mixed = len({isinstance(label, Real) for label in labels}) > 1
    classes = np.array(labels, object if mixed else None)
    target = Target(name, classes, np.array([counts[label] for label in labels]))
    lone = [repr(label) for label in labels if counts[label] == 1]
    if not lone:
        return target, []
    text = (
        f"In {name}, {'class' if len(lone) == 1 else 'each of the classes'} {listed(lone)} has "
        "a single row, so validation cannot tell how well it is predicted."
    )
    return target, [Note(text, doubt=True)]


def _is_first(positive: Any, labels: list[Any], name: str) -> bool:
    """Which of two labels the user means. Its text will do, as the command line gives it."""
    known = listed(map(repr, labels))
    if len(labels) != 2:
        raise SnugfitError(
            f"{setting('positive')} chooses one of two classes, but {name} has {len(labels):,}: "
            f"{known}. Leave it out, or fit a column that says whether the event happened."
        )
    for keyed in (lambda label: label, canonical_key):
        if np.ndim(positive) == 0 and keyed(positive) in (keys := list(map(keyed, labels))):
            return keys.index(keyed(positive)) == 0
    raise SnugfitError(
        f"{setting('positive')} is {positive!r:.60}, which is no class of {name}. Choose one of "
        f"{known}."
    )


def in_sorted_order(labels: list[Any]) -> list[Any]:
    """Sort labels, by their text where their types do not compare."""
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=str)


def _notes_on_numbers(name: str, counts: Counter[Any]) -> list[Note]:
    if set(counts) in ({0}, {1}):
        text = (
            f"{name} is {next(iter(counts)):g} in every row, so it was fitted as a constant "
            "number. As classes, it has only one class."
        )
        return [Note(text, doubt=True)]
    repeated = counts.total() >= ROWS_PER_LABEL * len(counts)
    if not (1 < len(counts) <= FEW_VALUES and repeated) or any(value % 1 for value in counts):
        return []
    text = (
        f"{name} takes only the values {listed(map(int, sorted(counts)), FEW_VALUES)}, and was "
        f"fitted as a number. If these are labels, use {_task('classification')}."
    )
    return [Note(text)]


def _require_classes(name: str, counts: Counter[Any]) -> None:
    rows = counts.total()
    if len(counts) == 1:
        raise SnugfitError(
            f"{name} has only one class, {next(iter(counts))!r}. "
            "Classification needs rows of at least two."
        )
    lone = sum(count == 1 for count in counts.values())
    if len(counts) > MAX_CLASSES or (lone > rows / 2 and lone > FEW_VALUES) or lone == rows > 2:
        raise too_many_classes(name, counts)


def _task(name: str) -> str:
    return spelled(f'task="{name}"', f"--task {name}")


def too_many_classes(name: str, counts: Counter[Any]) -> SnugfitError:
    if all(isinstance(label, Real) or str(label).isdecimal() for label in counts):
        guess = f"a continuous quantity. Use {_task('regression')}"
    else:
        guess = "an identifier or free text. Choose another target, or group its values"
    return SnugfitError(
        f"{name} has {len(counts):,} different values in {counts.total():,} rows. Classes must "
        f"repeat, and the limit is {MAX_CLASSES:,} of them: this looks like {guess}."
    )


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


def code_target(target: Target, values: Values, place: Place) -> Floats:
    """The target's numbers, or each row's index into its classes."""
    if target.classes is None:
        y = as_numbers(values, target.name, place)
        return within_family(y, target.named_family, target.name, place)
    if not isinstance(values, Labels) and target.classes.dtype.kind in "fiu":
        # Bisection spares numeric labels the sort that finding their levels would take.
        found = target.classes.searchsorted(values)
        if (target.classes.take(found, mode="clip") == values).all():
            return found.astype(np.float64)
    values = as_labels(values)
    known = list(target.classes) if target.classes.dtype.kind in "mM" else target.classes.tolist()
    index = {label: float(at) for at, label in enumerate(known)}
    y = spread(values, np.array([index.get(level, -1.0) for level in values.levels]), -1.0)
    if len(y) and y.min() < 0:
        row = int(y.argmin())
        label = values.levels[values.codes[row]] if values.codes[row] >= 0 else None
        raise SnugfitError(
            f"In {place(row)}, {target.name} is {label!r}, a class that the training rows never "
            f"had. They have {listed(map(repr, known))}. Remove the row, or train on that class."
        )
    return y
