"""Split the held-out error into variance, and bias with noise, by refitting on resamples."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from snugfit.diagnosis.learning import MAX_WORK, refit_work
from snugfit.diagnosis.resampling import refitted_scores
from snugfit.diagnosis.training import Training
from snugfit.diagnosis.verdict import best_of
from snugfit.rows.source import sample_numbers
from snugfit.rows.threads import in_order
from snugfit.search.curve import degree_column
from snugfit.search.designs import family_name
from snugfit.search.outcome import Outcome
from snugfit.spec.arrays import Bools, Floats, Ints
from snugfit.spec.results import ResultTable
from snugfit.validation.choice import Choice
from snugfit.validation.comparison import independent_units
from snugfit.validation.path import Path

MAX_ROWS = 5_000
MAX_STEPS = 15
RESAMPLES = (10, 40)
# Each refit sees this share of the rows, as many as a bootstrap sample holds.
TRAINING_SHARE = 0.632

CAPTION = (
    "Variance is how far refits on different rows disagree. What remains is bias and noise "
    "together: without a known truth they cannot be told apart, but noise is the same for every "
    "model, so any change in their sum is bias. Refits see 63% of the rows, so variance is larger "
    "than the full fit's. Where variance swamps the rest, the least error measured stands in."
)


def complexity_steps(chosen: Choice, *searches: Sequence[Path]) -> list[Choice]:
    """Candidates from simple to rich: by degree if that was searched, and else by penalty.

    They come from the first of the searches that has enough.
    """
    own = chosen.path
    for paths in searches:
        related = [p for p in paths if is_related(p, own)]
        by_degree = {path.design.degree: best_of(path) for path in reversed(related)}
        if len(by_degree) > 3:
            return [choice for _, choice in sorted(by_degree.items()) if choice]
        alike = [
            p for p in paths if p.design.width == own.design.width and len(p.candidates.lam) > 2
        ]
        if alike:
            path = own if own in alike else alike[0]
            found = path.candidates
            order = found.simplest_first(like=int(found.cv_error.argmin()))
            return [Choice(path, at) for at in order]
    return [chosen]


def steps_to_refit(training: Training, dial: Choice | None) -> list[Choice]:
    """The steps of the `dial` of a sum of shapes, of the search, or of one around a fixed model."""
    request, outcome = training.request, training.validated
    if dial:
        return complexity_steps(dial, [dial.path])
    if not request.fixed:
        return complexity_steps(outcome.choice, outcome.paths)
    if outcome.degree and outcome.degree > 1 and request.penalty.quadratic:
        varied = replace(request, degrees=tuple(range(outcome.degree + 1)))
    else:
        varied = replace(request, penalty=request.penalty.unbound)
    others = training.search(replace(varied, solver=None)).paths
    return complexity_steps(outcome.choice, outcome.paths, others)


def is_related(path: Path, own: Path) -> bool:
    """Whether a path differs from `own` only in degree. Plain powers extend a linear model."""
    mine, theirs = own.design, path.design
    if "shapes" in (mine.kind, theirs.kind):
        return False
    family = family_name(mine) if mine.degree > 1 else "powers"
    return theirs.degree <= 1 or family_name(theirs) == family


def _bias_and_noise(
    errors: Floats, variances: Floats, weights: Floats, refits: Ints, best: float
) -> Floats:
    """Return each model's error minus its variance, from each row's `variances`, (models, rows).

    A large variance swamps that difference, which may even come out negative. Such a model has
    next to no bias, and the noise is at most the `best` validation error. So within two standard
    errors, its estimate moves toward the least error that could be measured.
    """
    estimates = errors - variances @ weights
    # A row's mean prediction is off by about variance / refits, which is chi-squared.
    shares = np.maximum(variances, 0) * weights / refits
    with np.errstate(over="ignore"):
        margins = 2 * np.sqrt(2 * np.vecdot(shares, shares) + 4 * best * shares @ weights)
    measured = estimates > 2 * margins
    noise = estimates[measured].min(initial=best)
    guesses = np.clip(noise, None, np.maximum(estimates + margins, 0))
    guesses = np.where(guesses > 0, np.maximum(guesses, estimates - margins), noise)
    return np.minimum(np.where(measured, estimates, guesses), errors)


def bias_variance(outcome: Outcome, steps: Sequence[Choice]) -> ResultTable:
    problem = outcome.problem
    steps = [steps[at] for at in np.unique(np.linspace(0, len(steps) - 1, MAX_STEPS).astype(int))]
    numbers = sample_numbers(problem.rows.count, MAX_ROWS)
    block, together = problem.rows.pick(numbers), independent_units(problem.validation, numbers)
    units = np.unique(numbers if together is None else together, return_inverse=True)[1]
    work = refit_work(outcome, len(numbers)) * (1 if problem.family.quadratic else len(steps))
    rng, count = np.random.default_rng(0), units.max() + 1
    draws = range(int(np.clip(3 * MAX_WORK / work, *RESAMPLES)))
    drawn = np.array([rng.permutation(count)[units] < TRAINING_SHARE * count - 0.5 for _ in draws])

    def refit(trains: Bools) -> Floats:
        train = block.take(np.flatnonzero(trains))
        by_path = groupby(steps, key=lambda choice: choice.path)
        return np.concatenate([refitted_scores(list(same), train, block) for _, same in by_path])

    total, mean_scores = 0.0, 0.0
    for trains, scores in zip(drawn, in_order(refit, list(drawn)), strict=True):
        total = total + problem.family.errors(scores, block.y) * ~trains
        mean_scores = mean_scores + scores * ~trains
    # A row's mean error is the error of its mean score plus the variance, for either loss.
    times = np.maximum((~drawn).sum(axis=0), 1)
    error = total / times
    spread = error - problem.family.errors(np.asarray(mean_scores) / times, block.y)
    weights = block.counts * (times > 1) / (block.counts @ (times > 1))
    variances = spread * times / np.maximum(times - 1, 1)
    best = min(choice.cv_error for choice in steps)
    remainder = _bias_and_noise(error @ weights, variances, weights, times, best)
    columns = {
        "degree": degree_column([choice.path.design for choice in steps]),
        "lam": [choice.lam for choice in steps],
        "size": [choice.path.candidates.size[choice.at] for choice in steps],
        "bias_and_noise": remainder,
        "variance": error @ weights - remainder,
        "error": error @ weights,
    }
    return ResultTable(columns, CAPTION)
