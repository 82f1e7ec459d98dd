"""The learning curve: training and validation error against the number of rows."""

import numpy as np

from snugfit.columns.dataset import Dataset
from snugfit.diagnosis.resampling import outer_splits, refitted_scores
from snugfit.diagnosis.verdict import MAX_STATED_SHARE, WORTH_MORE_ROWS, removable_share
from snugfit.rows.source import SAMPLE_ROWS, sample_numbers, scramble
from snugfit.rows.threads import in_order
from snugfit.search.outcome import Outcome
from snugfit.solvers.shapes.monotone import MonotonePosterior
from snugfit.solvers.shapes.path import ShapesPath
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.results import ResultTable

SIZES = 8
# Refits cost about rows times coefficients squared. Dear ones are repeated on fewer splits.
MAX_WORK = 3e8


def refit_work(outcome: Outcome, rows: int) -> float:
    """A rough count of the operations in one fit on this many rows."""
    loss, (path, at) = outcome.problem.family, outcome.choice
    design, fit = path.design, path.fits[at].fit if isinstance(path, ShapesPath) else None
    projecting = fit.work if isinstance(fit, MonotonePosterior) else 0
    # A sum of shapes is fitted in far fewer terms than its tables have cells.
    width = design.prior.tabulation.layout.dense_width if design.prior else min(design.width, rows)
    return rows * (width * loss.outputs) ** 2 * (1 if loss.quadratic else 5) + projecting


def learning_curve(data: Dataset, outcome: Outcome) -> ResultTable:
    """Refit the chosen model on growing shares of the rows."""
    problem, choice = outcome.problem, outcome.choice
    numbers = sample_numbers(data.rows.count, SAMPLE_ROWS)
    block = data.rows.pick(numbers)
    affordable = max(int(MAX_WORK / refit_work(outcome, len(numbers))), 3)
    splits = outer_splits(data, problem.validation, numbers)[-affordable:]
    if problem.validation.times is not None:
        splits = splits[-1:]
    most = min(len(train) for train, _ in splits)
    least = min(max(most // 20, int(choice.dof) + 2, 4), most // 2 + 1)
    sizes = np.unique(np.geomspace(least, most, SIZES).round().astype(int))

    def errors(job: tuple[int, tuple[Ints, Ints]]) -> Floats:
        size, (train, test) = job
        train = np.sort(train[np.argsort(scramble(train + test[0] * len(numbers)))[:size]])
        both = block.take(np.concatenate([train, test]))
        each = problem.family.errors(refitted_scores([choice], block.take(train), both)[0], both.y)
        sides = zip(np.split(each, [size]), np.split(both.counts, [size]), strict=True)
        return np.array([np.average(side, weights=weights) for side, weights in sides])

    jobs = [(int(size), split) for size in sizes for split in splits]
    train_error, cv_error = np.reshape(list(in_order(errors, jobs)), (len(sizes), -1, 2)).mean(1).T
    if not (problem.validation.holdout or problem.validation.structured):
        # A few splits may test rows that are harder or easier than the rest.
        tested = numbers[np.concatenate([test for _, test in splits])]
        held = problem.even_part(choice.held_out).among(tested)
        there = np.average(held.errors, weights=held.weights)
        cv_error *= outcome.cv_error / there if there > 0 else 1
    share = removable_share(outcome)
    caption = "More rows would change little: training and validation error have nearly met."
    if share > MAX_STATED_SHARE:
        caption = "More rows would help: the gap between training and validation error is wide."
    elif share >= WORTH_MORE_ROWS:
        caption = f"More rows would help: they could cut this error by up to about {share:.0%}."
    return ResultTable({"rows": sizes, "train_error": train_error, "cv_error": cv_error}, caption)
