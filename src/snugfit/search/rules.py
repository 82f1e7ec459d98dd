"""The rules that choose among candidates."""

from collections.abc import Sequence

import numpy as np

from snugfit.rows.threads import in_order
from snugfit.validation.choice import Choice, criterion
from snugfit.validation.comparison import Gap, compare
from snugfit.validation.path import Path, Problem
from snugfit.validation.scoring import HeldOut

# Scores this close tie, and the simpler candidate wins. The tolerance between designs is wider,
# since they round differently, partly in float32.
TIE, TIE_OF_DESIGNS = 1e-12, 1e-7
# The best of many candidates can gain this many rows' worth of error by luck alone.
LUCKY_ROWS = 6


def _complexity(path: Path) -> tuple[bool, int, int]:
    return path.design.kind == "shapes", path.design.degree, path.design.width


def choose(problem: Problem, paths: Sequence[Path]) -> Choice:
    """Return the candidate that the problem's rule selects, the simplest of any that tie."""
    values = [criterion(problem, path.candidates) for path in paths]
    leasts = [each.min() for each in values]
    margin = (
        0.0
        if problem.rule in ("aic", "bic")
        else TIE_OF_DESIGNS * problem.family.ordinary_error(min(leasts))
    )
    tied = [at for at, each in enumerate(leasts) if each <= min(leasts) + margin]
    best = min(tied, key=lambda at: (*_complexity(paths[at]), leasts[at]))
    least = leasts[best]
    limit = least + TIE * abs(least)
    if problem.rule == "one-se":
        limit += np.nan_to_num(paths[best].candidates.cv_se[values[best].argmin()])
    admitted = [(path, (v <= limit).nonzero()[0]) for path, v in zip(paths, values, strict=True)]
    path, indices = min(
        (entry for entry in admitted if len(entry[1])),
        key=lambda entry: _complexity(entry[0]),
    )
    found = path.candidates
    return Choice(path, int(indices[np.lexsort((found.size[indices], -found.lam[indices]))[0]]))


def owed_to_luck(problem: Problem, error: float, selection_bias: float) -> float:
    """Return how much of a held-out error `Path.selection_bias` may have removed."""
    holdout = problem.validation.holdout
    rows = holdout.count if holdout else problem.observations
    return float(problem.family.noise(error) * np.expm1(min(selection_bias / rows, 10)))


def is_as_good(
    problem: Problem,
    simple: HeldOut,
    rich: HeldOut,
    selection_bias: float,
    excess: float | None = None,
) -> bool:
    """Return whether a simple model's error is within a paired standard error of a rich one's.

    The margin also allows for the luck of picking the best of many.

    selection_bias : that of the rich one's `Path`.
    excess : the difference of their errors on every row, where these two are the whole sample.
    """
    gap, rows, validation = compare(problem, simple, rich), 0.0, problem.validation
    even = not (validation.structured or validation.holdout or problem.favours_rare_classes)
    if even and excess is not None and len(problem.sample) < problem.rows.count:
        # The sample gives the variance of the differences, and the full errors give their mean.
        rows = problem.rows.count
        gap = Gap(
            gap.other_error + excess, gap.other_error, gap.se * (len(problem.sample) / rows) ** 0.5
        )
    counted = problem.observations if problem.weighting == "counts" else 0
    rows = max(rows, counted, len(rich.y))
    if problem.favours_rare_classes:  # Those make the error, and few of their rows are left out.
        rows = max(rows, (problem.validation.holdout or problem.rows).count)
    row = problem.family.noise(gap.other_error) / rows
    # A sparse model is meant to be read, so a curve must win by more.
    allowance = 1 if problem.penalty.quadratic else 2
    margin = min(max(allowance * gap.se, LUCKY_ROWS * row), max(gap.other_error, row))
    margin += owed_to_luck(problem, gap.other_error, selection_bias)
    return bool(gap.excess <= margin + problem.negligible_error)


def simplest_as_good(problem: Problem, simpler: Sequence[Choice], best: Choice) -> Choice:
    """Return the smallest of `simpler` that `is_as_good` as `best`, or else `best`."""
    target, *held = in_order(lambda choice: choice.held_out, [best, *simpler])
    for choice, own in sorted(
        zip(simpler, held, strict=True), key=lambda pair: pair[0].path.design.width
    ):
        excess = choice.cv_error - best.cv_error
        if is_as_good(problem, own, target, best.path.selection_bias, excess):
            return choice
    return best
