"""Find the rows whose targets make most of the error, and what a robust fit would change."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from snugfit.columns.dataset import Dataset
from snugfit.diagnosis.verdict import Verdict
from snugfit.families.huber import Huber
from snugfit.rows.source import Block, MemoryRows, block_rows, sample_numbers
from snugfit.search.outcome import Outcome
from snugfit.search.run import run_search
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import Note, SnugfitError, listed
from snugfit.spec.penalties import Ridge
from snugfit.spec.request import Request
from snugfit.spec.shapes import Shapes
from snugfit.spec.spelling import setting_as
from snugfit.spec.words import counted, plainly
from snugfit.validation.scoring import HeldOut

NAMED_ROWS = 5
# A residual is wild if it is this many times the quantile of the residuals' sizes at this share.
WILD, ORDINARY_SHARE = 8, 0.8
# More wild rows than can be named get a warning if they make this share of the error.
DOMINANT_SHARE = 0.7
# Squared normal residuals have a variance of 2 times their squared mean. Above this ratio, the rows
# are checked one by one.
UNEVEN = 4.5
# The fit bends to reach rows whose training error is under this share of their held-out error.
BENT_SHARE = 0.05
ROBUST_ROWS = 3_000
# With more indicators than this, the robust fit is a sum of shapes. Newton's method crawls on a
# line where whole levels are outliers.
MAX_ROBUST_INDICATORS = 40


class Worst(NamedTuple):
    """The rows with the largest errors.

    numbers, errors : a few rows, the worst first, and their weighted errors.
    wild, wild_error : how many rows have wild residuals, and their weighted error.
    total : the weighted error of all the rows.
    """

    numbers: Ints
    errors: Floats
    wild: int
    wild_error: float
    total: float

    def merged(self, later: "Worst") -> "Worst":
        numbers, errors = (
            np.append(self.numbers, later.numbers),
            np.append(self.errors, later.errors),
        )
        kept = np.argsort(-errors, kind="stable")[:NAMED_ROWS]
        return Worst(
            numbers[kept],
            errors[kept],
            self.wild + later.wild,
            self.wild_error + later.wild_error,
            self.total + later.total,
        )


class RobustFit(NamedTuple):
    """Mean squared errors on the held-out rows that are not wild."""

    error: float
    own_error: float
    constant_error: float
    beats_constant: bool

    @property
    def comparison(self) -> str:
        return (
            f"Apart from the wild rows, a robust fit is off by {plainly(self.error**0.5)} where "
            f"this one is off by {plainly(self.own_error**0.5)} (root mean square), but it "
            "predicts a typical value, not the mean."
        )


def _ordinary_range(residuals: Floats) -> tuple[float, float]:
    centre = np.median(residuals)
    reach = WILD * np.quantile(np.abs(residuals - centre), ORDINARY_SHARE)
    return centre - reach, centre + reach


def _worst_rows(outcome: Outcome) -> Worst:
    """Find the worst rows in the held-out sample, or in all rows if the sample missed them."""
    held, rows, formula = outcome.held_out, outcome.problem.rows, outcome.formula
    family, (low, high) = held.family, _ordinary_range(held.y - held.mean[0])

    def worst_of(numbers: Ints, y: Floats, weights: Floats, scores: Floats) -> Worst:
        errors, residuals = family.errors(scores, y) * weights, y - family.mean(scores)[0]
        wild = errors[(residuals < low) | (residuals > high)]
        kept = np.argpartition(-errors, min(NAMED_ROWS, len(y) - 1))[:NAMED_ROWS]
        kept = kept[np.argsort(-errors[kept], kind="stable")]
        return Worst(numbers[kept], errors[kept], len(wild), wild.sum(), errors.sum())

    def of_block(block: Block) -> Worst:
        return worst_of(block.numbers, block.y, block.counts, formula.linear_predictor(block))

    found = worst_of(held.numbers, held.y, held.weights, held.scores)
    tame_error = (found.total - found.wild_error) / held.weights.sum()
    if len(outcome.problem.sample) == rows.count or outcome.cv_error < 1.8 * tame_error:
        return found
    # With this many rows, a training residual is nearly the held-out one.
    return rows.reduce(of_block, block_rows(rows.width), Worst.merged)


def _looks_uneven(outcome: Outcome) -> bool:
    """Return whether the errors vary enough to justify the cost of checking each row."""
    problem, (path, at) = outcome.problem, outcome.choice
    spread = path.candidates.cv_se[at] / max(outcome.cv_error, 1e-300)
    if at in path.known_held_out or spread > 0.15:
        return True
    return bool(problem.family.reports_squares and spread**2 * problem.rows.count > UNEVEN)


def _robust_fit(data: Dataset, request: Request, outcome: Outcome) -> RobustFit | None:
    """Search again under Huber's loss, on a sample. None where that loss does not apply."""
    problem, data = outcome.problem, data.indexed or data
    if not data.target.family.quadratic or data.target.sigma:
        return None
    numbers = sample_numbers(data.rows.count, ROBUST_ROWS)
    target = replace(data.target, named_family=Huber())
    some = replace(data, rows=MemoryRows(data.rows.pick(numbers)), target=target)
    degrees = request.degrees and (max(outcome.degree or 1, 1),)
    asked = Request(degrees, Ridge(), intercept=request.intercept, monotone=request.monotone)
    if request.intercept and data.extra_indicators > MAX_ROBUST_INDICATORS:
        shapes = Shapes("line", interactions=()) if degrees == (1,) else Shapes()
        asked = replace(asked, degrees=None, shapes=shapes)
    try:
        held = run_search(some, asked, problem.validation.restricted(numbers)).held_out
    except SnugfitError:
        return None
    own = outcome.held_out.among(numbers[held.numbers])
    held = held._replace(numbers=numbers[held.numbers]).among(own.numbers)
    low, high = _ordinary_range(held.y - held.mean[0])
    tame = (low <= held.y - held.mean[0]) & (held.y - held.mean[0] <= high)
    y, weights = held.y[tame], held.weights[tame] / held.weights[tame].sum()
    robust, usual, constant = (
        (y - mean) ** 2 for mean in (held.mean[0, tame], own.mean[0, tame], weights @ y)
    )
    gains = (constant - robust) * weights
    certain = gains.sum() > 3 * gains.std() * len(gains) ** 0.5
    return RobustFit(weights @ robust, weights @ usual, weights @ constant, bool(certain))


def _applies(outcome: Outcome) -> bool:
    problem = outcome.problem
    numeric = problem.family.is_likelihood and not problem.family.has_classes
    if not numeric or problem.validation.holdout:
        return False
    return bool(outcome.cv_error > problem.negligible_error)


def _suspects(outcome: Outcome) -> Worst | None:
    """The worst rows, if the errors are uneven enough to look for them."""
    if not (_looks_uneven(outcome) and _applies(outcome)) or len(outcome.held_out.y) < 20:
        return None
    return _worst_rows(outcome)


def _are_many(worst: Worst, held: HeldOut) -> bool:
    """Whether more wild rows than can be named make most of the error."""
    many = worst.wild > NAMED_ROWS and worst.wild_error > DOMINANT_SHARE * worst.total
    # Where most targets are one value, as claims are 0, every other one would pass for wild.
    return bool(many and held.family.reports_squares and np.mean(held.y == np.median(held.y)) < 0.5)


def wild_target_notes(data: Dataset, outcome: Outcome) -> list[Note]:
    """Warn if a few rows, or many with wild targets, make most of the validation error."""
    if (worst := _suspects(outcome)) is None:
        return []
    if _are_many(worst, held := outcome.held_out):
        return [_many_rows(data, worst)]
    errors = worst.errors[: max(len(held.y) // 50, 1)]
    if not errors.sum() > 0.5 * worst.total:
        return []
    errors = errors[errors > 0.1 * errors[0]]
    one, places = len(errors) == 1, (data.place(int(row)) for row in worst.numbers[: len(errors)])
    text = (
        f"{'One row makes' if one else f'{len(errors)} rows make'} "
        f"{errors.sum() / worst.total:.0%} of the validation error: {listed(places)}. "
        f"The estimate and the choice rest on {'it' if one else 'them'}, so check for a mistake."
    )
    if _training_error(outcome, worst.numbers[: len(errors)]) < BENT_SHARE * errors.sum():
        text += (
            " If there is none, the model is too flexible there: it comes close only when trained "
            f"on {'that row' if one else 'those rows'}."
        )
    return [Note(text, doubt=True)]


def _training_error(outcome: Outcome, numbers: Ints) -> float:
    """The total weighted error of these rows, under the fit to all the rows."""
    block = outcome.problem.rows.pick(np.sort(numbers))
    scores = outcome.formula.linear_predictor(block)
    return float(outcome.held_out.family.errors(scores, block.y) @ block.counts)


def _many_rows(data: Dataset, worst: Worst) -> Note:
    huber, share = setting_as("family", "huber"), worst.wild_error / worst.total
    places = listed(data.place(int(row)) for row in worst.numbers)
    text = (
        f"{worst.wild:,} wild values of {data.target.name} make {share:.0%} of the validation "
        f"error. The worst are in {places}. They may be typos or real."
    )
    return Note(f"{text} To limit their pull, use {huber}.", doubt=True)


def with_robust_fit(verdict: Verdict, data: Dataset, request: Request, outcome: Outcome) -> Verdict:
    """Add to the evidence how a robust fit does, if many wild targets make most of the error."""
    worst = _suspects(outcome) if data.rows.width else None
    if not (worst and _are_many(worst, outcome.held_out)):
        return verdict
    if (robust := _robust_fit(data, request, outcome)) is None:
        return verdict
    return Verdict(verdict, f"{verdict.evidence} {robust.comparison}", verdict.advice)


def drowned_signal(data: Dataset, request: Request, outcome: Outcome) -> Verdict | None:
    """Return a verdict for a model with no signal, if a robust fit shows that outliers hide one."""
    if not _applies(outcome):
        return None
    worst = _worst_rows(outcome)
    if not worst.wild_error > 0.5 * worst.total:
        return None
    robust = _robust_fit(data, request, outcome)
    if robust is None or not robust.beats_constant:
        return None
    evidence = (
        f"The error is drowned by {counted(worst.wild, 'wild target')}, but there is a signal: "
        f"the inputs explain {min(1 - robust.error / robust.constant_error, 0.999):.1%} of the "
        f"other rows' variation. {robust.comparison}"
    )
    advice = f"Correct those rows if they are mistakes, or use {setting_as('family', 'huber')}."
    return Verdict("underfit", evidence, advice)
