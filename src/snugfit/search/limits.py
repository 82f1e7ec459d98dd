"""The natural limits of a target: a floor at 0, or 0 and 1 for a share."""

from dataclasses import replace

import numpy as np

from snugfit.columns.dataset import Dataset
from snugfit.families.chosen import Clipped, Floored
from snugfit.families.family import TARGET_ROWS
from snugfit.rows.source import Block, Rows
from snugfit.search.outcome import Outcome, mean_error
from snugfit.spec.arrays import Floats
from snugfit.spec.errors import Note

# A limit is applied if this many held-out predictions cross it, or if this many would when given
# another row's residual.
MIN_CROSSING, MIN_CARRIED = 2, 4
# A prediction is past a limit once it is so by this share of the target's range, not by rounding.
SLIGHT = 1e-6


def may_have_limits(data: Dataset) -> bool:
    """Return whether the target is a number with no family or sigma given by the user."""
    target = data.target
    return not (target.named_family or target.classes is not None or target.weighting == "sigma")


def target_range(rows: Rows) -> tuple[float, float, bool]:
    """The target's least and greatest value, and whether every value is a whole number."""

    def of_block(block: Block) -> list[tuple[float, float, bool]]:
        return [(block.y.min(), block.y.max(), bool((block.y == np.floor(block.y)).all()))]

    lows, highs, wholes = zip(*rows.reduce(of_block, TARGET_ROWS), strict=True)
    return min(lows), max(highs), all(wholes)


def seeming_limits(rows: Rows) -> tuple[float, float] | None:
    """The limits that every value of the target keeps to, if any."""
    low, high, _ = target_range(rows)
    return None if low < 0 else (0.0, 1.0 if 0.5 < high <= 1 else np.inf)


def within_limits(data: Dataset, outcome: Outcome) -> Outcome:
    """Stop a least squares fit at any limit that the data shows. That only lowers its errors."""
    if not (may_have_limits(data) and outcome.problem.family.quadratic):
        return outcome
    held = outcome.held_out
    if held.y.min() < 0 or not (limits := seeming_limits(data.rows)):
        return outcome
    family, scores = Floored() if limits[1] == np.inf else Clipped(), held.scores[0]

    def crossing(values: Floats) -> int:
        return int((np.abs(family.mean(values) - values) > SLIGHT * np.ptp(held.y)).sum())

    # If there were no limit, residuals would be exchangeable and symmetric. Count the crossings
    # that swapped ones give.
    errors = np.roll(held.y - scores, len(scores) // 2)
    carried = (crossing(scores + errors) + crossing(scores - errors)) / 2
    if crossing(scores) < MIN_CROSSING and carried < MIN_CARRIED:
        return outcome

    saved = np.average(held.errors - held._replace(family=family).errors, weights=held.weights)
    ends = "0" if limits[1] == np.inf else "0 and 1"
    note = Note(f"Predictions and intervals stop at {ends}, as {data.target.name} does.")
    return replace(
        outcome,
        limited=family,
        train_error=mean_error(outcome.formula, family, data.rows),
        cv_error=max(outcome.cv_error - float(saved), 0.0),
        notes=[*outcome.notes, note],
    )
