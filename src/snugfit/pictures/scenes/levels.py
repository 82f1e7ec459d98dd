"""Choose which of a category's levels a chart shows, and in what order."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from snugfit.columns.times import time_keys
from snugfit.pictures.scenes.records import Axis
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import SnugfitError
from snugfit.terms.shapes.axis import WEEKDAYS

# A chart shows this many levels, or more if they are in a natural order and so need fewer labels.
MOST_LEVELS, MOST_IN_ORDER = 30, 60
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)


def _natural_order(labels: Sequence[str]) -> list[int] | None:
    """The order of numbers, times, weekdays or months, or None for other labels."""
    for names in WEEKDAYS, MONTHS:
        starts = [label.casefold().rstrip(".") for label in labels]
        found = [[name.casefold().startswith(start) for name in names] for start in starts]
        if min(map(len, starts)) >= 3 and all(map(any, found)):
            return np.argsort(np.argmax(found, axis=1), kind="stable").tolist()
    with suppress(SnugfitError):
        return sorted(range(len(labels)), key=time_keys(labels, (), "").__getitem__)
    return None


def shown_levels(
    name: str, labels: Sequence[str], effects: Floats, gap: int | None
) -> tuple[Axis, Ints]:
    """The axis, and the level at each of its places 0, 1, 2 and so on.

    Levels are in their natural order or else by effect. Any left out have the smallest effects.

    effects : (outputs, levels), centred.
    gap : which of the labels stands for missing values.
    """
    present = [at for at in range(len(labels)) if at != gap]
    natural = (
        _natural_order([labels[at] for at in present])
        if 0 < len(present) <= MOST_IN_ORDER
        else None
    )
    if natural is not None:
        shown = np.array([*(present[at] for at in natural), *([] if gap is None else [gap])])
    else:
        shown = np.sort(np.argsort(-np.abs(effects).max(axis=0), kind="stable")[:MOST_LEVELS])
        leading = effects[np.ptp(effects, axis=1).argmax()]
        shown = shown[np.argsort(leading[shown], kind="stable")]
    if len(shown) < len(labels):
        name += f" (the {len(shown)} largest effects of {len(labels):,} levels)"
    stride = -(-len(shown) // MOST_LEVELS)
    names = {float(place): labels[at] for place, at in enumerate(shown) if not place % stride}
    return Axis(name, "names", (-0.6, len(shown) - 0.4), names), shown
