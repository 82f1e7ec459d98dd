"""Held-out predictions of every row, where a search looks only at a sample of them."""

import numpy as np

from snugfit.columns.dataset import Dataset
from snugfit.spec.arrays import Floats
from snugfit.validation.choice import Choice
from snugfit.validation.scoring import HeldOut

# Rows are brought into memory about this many values at a time (256 MiB).
VALUES_AT_ONCE = 2**25


def every_held_out(choice: Choice) -> HeldOut:
    """The candidate's out-of-sample scores for each row that its validation tests."""
    path, problem = choice.path, choice.path.problem
    rows = problem.validation.holdout or problem.rows
    if len(problem.sample) == rows.count:
        return choice.held_out
    scorer, size = (
        path.held_out_scorer(choice.at),
        VALUES_AT_ONCE // path.design.basis.cells_per_row,
    )
    size = max(min(size, VALUES_AT_ONCE // rows.width), len(problem.sample))
    parts = [scorer(np.arange(at, min(at + size, rows.count))) for at in range(0, rows.count, size)]
    numbers, y, weights, scores = (
        np.concatenate([part[field] for part in parts], axis=-1) for field in range(4)
    )
    return HeldOut(numbers, y, weights, scores, problem.family)


def by_given_row(held: HeldOut, data: Dataset, holdout_rows: int | None) -> Floats:
    """The predictions in the order of the user's rows, with NaN for a row that was never tested.

    The shape is (rows,), or (rows, classes) for more than two classes.
    """
    places = held.numbers if holdout_rows else data.kept()[held.numbers]
    predictions = np.full((holdout_rows or data.given, len(held.scores)), np.nan)
    predictions[places] = held.mean.T
    return predictions[:, 0] if len(held.scores) == 1 else predictions
