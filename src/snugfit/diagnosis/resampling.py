"""Fit candidates again on other rows, and repeat a whole search in outer folds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from snugfit.columns.dataset import Dataset
from snugfit.columns.indicators import with_indicators
from snugfit.rows.source import SAMPLE_ROWS, Block, MemoryRows, Rows, linear_predictor
from snugfit.rows.threads import in_order
from snugfit.search.outcome import Outcome
from snugfit.search.run import has_shortcut, run_search
from snugfit.solvers.routes import fit_paths
from snugfit.spec import progress
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import SnugfitError
from snugfit.spec.request import Request
from snugfit.spec.validation import Groups, TimeOrder
from snugfit.validation.choice import Choice
from snugfit.validation.path import Problem
from snugfit.validation.schemes import default_folds, make_validation
from snugfit.validation.splits import NOT_VALIDATED, ShortcutUnreliable, Validation, shuffled_fold

# Up to this many rows, the whole search is repeated in every outer fold.
FEW_ROWS = 100
# With more rows, the search is repeated without one of this many folds at a time, until this many
# rows have been tested.
PAIRED_FOLDS, PAIRED_ROWS = 5, 600
# One row can move the estimate by at most this share, which limits the pull of an outlier.
MAX_ROW_SHARE = 0.04


def fixed_problem(choices: Sequence[Choice], rows: Rows, lam_scale: float = 1.0) -> Problem:
    """The problem of fitting just these candidates of one path on `rows`, unvalidated.

    An L1 penalty follows the weight of the rows, and is then multiplied by `lam_scale`.
    """
    path, at = choices[0].path, [choice.at for choice in choices]
    problem = replace(path.problem, rows=rows, validation=NOT_VALIDATED, rule="min")
    settings = {name: values[at] for name, values in path.candidates.settings.items()}
    kept = np.count_nonzero(path.design.factors[1:] == 0)
    settings["size"] = np.maximum(np.minimum(settings["size"], rows.count - 1), kept)
    settings["lam"] = np.minimum(settings["lam"], 1e290)  # Once scaled, it must still be valid.
    penalty = problem.penalty.fixed_at(settings, lam_scale * problem.weight / path.problem.weight)
    return replace(problem, penalty=penalty)


def refitted_scores(choices: Sequence[Choice], train: Block, at: Block) -> Floats:
    """(choices, outputs, rows of `at`): candidates of one path, fitted on `train`."""
    design = choices[0].path.design
    coefs = fit_paths(fixed_problem(choices, MemoryRows(train)), [design])[0].coefs()
    return linear_predictor(np.array([design.basis.combine(at.X, c) for c in coefs]), at.offset)


def outer_splits(data: Dataset, validation: Validation, numbers: Ints) -> list[tuple[Ints, Ints]]:
    """(train, test) positions among `numbers`, which respect groups, time and given splits."""
    folds = (validation if validation.structured else default_folds(data)[0]).folds
    cells = folds.cell_of(numbers)
    sides = zip(folds.train[:, cells], folds.test[:, cells], strict=True)
    splits = [(np.flatnonzero(train), np.flatnonzero(test)) for train, test in sides]
    return [(train, test) for train, test in splits if len(train) and len(test)]


def _inner_search(data: Dataset, request: Request, validation: Validation, rows: Ints) -> Outcome:
    """The search on only these rows, validated in the same manner."""
    block, target = data.rows.pick(rows), data.target
    if target.classes is None:
        target = replace(target, mean=float(np.average(block.y, weights=block.weights)))
    else:
        counts = np.bincount(block.y.astype(np.intp), minlength=len(target.classes))
        target = replace(target, class_counts=counts)
    inner = replace(
        data, rows=MemoryRows(block), target=target, side=np.asarray, times=np.asarray, ends=None
    )
    if validation.holdout:
        return run_search(inner, request, replace(validation, rows=len(rows)))
    cv: Any = "loo" if validation.kind == "loo" else min(max(validation.folds.count, 2), len(rows))
    if validation.groups is not None:
        cv = Groups(validation.groups[rows], max(validation.folds.count, 2))
    elif validation.times is not None:
        cv = TimeOrder(validation.times[rows], min(validation.folds.count, max(len(rows) - 1, 1)))
    elif validation.structured and (given := validation.restricted(rows)).folds.count:
        return run_search(inner, request, given)
    elif validation.automatic or validation.structured:
        cv = "auto"
    return run_search(inner, request, make_validation(cv, inner, has_shortcut(inner, request))[0])


def is_default_search(request: Request, outcome: Outcome) -> bool:
    """Whether it chose among lines, polynomials and shapes, and was validated on the same rows."""
    problem = outcome.problem
    usual = request.degrees is None and problem.penalty.quadratic and not request.solver
    return usual and not problem.validation.holdout


def _selection_bias(
    data: Dataset, request: Request, outcome: Outcome, splits: Sequence[tuple[Ints, Ints]]
) -> float:
    """Return the optimism of the validation error, as a factor, from choosing on the same rows.

    The search is repeated without some rows. What it chose is then validated on every row, as the
    model itself was, so that for the rows left out only the choosing differs. Hard rows are hard
    for both, which makes a few rounds as sure as many outer folds would be.
    """
    validation, count = outcome.problem.validation, data.rows.count
    if not validation.structured:
        parts = shuffled_fold(np.arange(count), PAIRED_FOLDS) == np.arange(PAIRED_FOLDS)[:, None]
        splits = [(np.flatnonzero(~part), np.flatnonzero(part)) for part in parts]
    needed = -(-PAIRED_ROWS // len(splits[-1][1]))
    splits = splits[-min(needed, PAIRED_FOLDS) :]

    def paired(split: tuple[Ints, Ints]) -> Floats:
        try:
            found = _inner_search(data, request, validation, split[0])
        except SnugfitError:
            return np.zeros((2, 0))  # An early stretch of time may be too short to search on.
        view = with_indicators(data) if found.data and found.data.indexed else data
        again = replace(fixed_problem([found.choice], view.rows), validation=validation)
        try:
            honest = fit_paths(again, [found.choice.path.design])[0].held_out(0).among(split[1])
        except ShortcutUnreliable:
            return np.zeros((2, 0))
        own = outcome.choice.held_out.among(honest.numbers)
        return np.array([honest.among(own.numbers).errors, own.errors]) * own.weights

    honest, flattered = np.hstack(list(in_order(paired, splits)))
    if not (total := flattered.sum()) > 0:
        return 1.0
    excess = np.clip((honest - flattered) / total, -MAX_ROW_SHARE, MAX_ROW_SHARE)
    return 1 + max(float(excess.sum()), 0)


def expected_error(data: Dataset, request: Request, outcome: Outcome) -> float:
    """The error of the whole search on rows that took no part in it.

    With nothing to choose, or so many rows that choosing flatters by less than the estimate's
    own noise, that is the validation error.
    """
    if request.fixed or data.rows.count > SAMPLE_ROWS:
        return outcome.cv_error
    validation = outcome.problem.validation
    # A search starts from the rows as they were before any category became indicators.
    data = data.indexed or data
    data = replace(data, rows=MemoryRows(data.rows.whole()))
    splits = outer_splits(data, validation, np.arange(data.rows.count))
    if is_default_search(request, outcome) and data.rows.count > FEW_ROWS:
        return outcome.cv_error * _selection_bias(data, request, outcome, splits)

    def tested(split: tuple[Ints, Ints]) -> tuple[float, float]:
        try:
            found = _inner_search(data, request, validation, split[0])
        except SnugfitError:
            return 0.0, 0.0  # An early stretch of time may be too short to search on.
        test = data.rows.pick(split[1])
        if found.data and found.data.indexed:
            test = with_indicators(replace(data, rows=MemoryRows(test))).rows.whole()
        errors = found.family.errors(found.formula.linear_predictor(test), test.y)
        return float(errors @ test.counts), test.counts.sum()

    totals = np.zeros(2)
    for done, result in enumerate(in_order(tested, splits), start=1):
        progress.report("Repeating the search in outer folds", done, len(splits))
        totals += result
    if not totals[1]:
        raise SnugfitError(
            f"{data.rows.count:,} rows are too few to repeat the search on a part of them. "
            "Use cv_error, or collect more rows."
        )
    return float(totals[0] / totals[1])
