"""Decide whether the target is numbers or classes, and turn it into numbers."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugfit.columns.checks import Place, as_numbers, within_family
from snugfit.columns.sources import canonical_key
from snugfit.families import family_for
from snugfit.families.family import Family
from snugfit.rows.arrays import as_labels, spread
from snugfit.rows.table import Column, Labels, Values
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import Note, SnugfitError, listed
from snugfit.spec.names import made_unique
from snugfit.spec.spelling import setting, spelled
from snugfit.spec.weights import Weighting

TASKS = ("auto", "regression", "classification")
# Each class has its own coefficients and its own column of probabilities.
MAX_CLASSES = 1000
# Whole numbers look like labels when there are this few of them, each on several rows.
FEW_VALUES = 10
ROWS_PER_LABEL = 3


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
    """Return a column for values passed under this keyword, named unlike any in `names`."""
    return Column(made_unique([keyword], names)[0], "number")


def count_labels(values: Values, task: str) -> Counter[Any] | None:
    """Count the rows with each value. Return None if the values clearly are not classes."""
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


def class_index(wanted: Any, labels: list[Any]) -> int | None:
    """Return the position of the class that a user means, by its value or else by its text."""
    for keyed in (lambda label: label, canonical_key):
        if np.ndim(wanted) == 0 and keyed(wanted) in (keys := list(map(keyed, labels))):
            return keys.index(keyed(wanted))
    return None


def _is_first(positive: Any, labels: list[Any], name: str) -> bool:
    """Return whether `positive` names the first of two labels. Refuse it if it names neither."""
    known = listed(map(repr, labels))
    if len(labels) != 2:
        raise SnugfitError(
            f"{setting('positive')} chooses one of two classes, but {name} has {len(labels):,}: "
            f"{known}. Leave it out, or fit a column that says whether the event happened."
        )
    if (at := class_index(positive, labels)) is not None:
        return at == 0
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
