"""Find a family's own settings, such as Huber's scale, by fitting until they settle."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from snugfit.columns.dataset import Dataset
from snugfit.families.family import Family, Fitted
from snugfit.rows.source import SAMPLE_ROWS, Block, MemoryRows, linear_predictor, sample_numbers
from snugfit.search.outcome import Outcome
from snugfit.spec.arrays import Floats
from snugfit.spec.penalties import NO_PENALTY
from snugfit.spec.request import Request
from snugfit.validation.splits import NOT_VALIDATED, Validation

Search = Callable[[Dataset, Request, Validation], Outcome]

# Cheap linear fits on a sample come first, where it has this many rows for each input.
PILOT_ROWS, PILOT_ROWS_PER_INPUT, MAX_PILOT_INPUTS = 2_000, 5, 300
# The settings have settled when a fit moves them by less than this share, or after so many fits.
PILOT_TOLERANCE, PILOT_FITS = 0.01, 10
TOLERANCE, SEARCHES = 0.15, 5


def _with_family(data: Dataset, family: Family) -> Dataset:
    return replace(data, target=replace(data.target, named_family=family))


def tuned_search(
    search: Search, data: Dataset, request: Request, validation: Validation
) -> Outcome:
    """Alternate between running `search` and tuning the family to its fit, until that settles."""
    family, rows = data.target.family, data.rows
    sample = rows.pick(sample_numbers(rows.count, PILOT_ROWS))
    centre = (
        family.link(np.array(data.target.mean)) if family.takes_exposure else np.median(sample.y)
    )
    scores = linear_predictor(np.full((1, len(sample.y)), centre), _centred(sample.offset))
    current = family.tuned(_fitted(data, sample, family.mean(scores)[0], dof=1))
    inputs = len((data.indicators or data).rough_centre)
    if inputs <= min(len(sample.y) / PILOT_ROWS_PER_INPUT, MAX_PILOT_INPUTS):
        pilot, line = replace(data, rows=MemoryRows(sample)), Request((1,), NO_PENALTY)
        for _ in range(PILOT_FITS):
            outcome = search(_with_family(pilot, current), line, NOT_VALIDATED)
            before, current = current, family.tuned(_fitted_by(data, outcome))
            if current.is_near(before, PILOT_TOLERANCE):
                break
    for _ in range(SEARCHES):
        outcome = search(_with_family(data, current), request, validation)
        before, current = current, family.tuned(_fitted_by(data, outcome))
        if current.is_near(before, TOLERANCE):
            break
    return outcome


def _centred(offset: Floats | None) -> Floats | None:
    """Shift the offsets so that the exposures average 1."""
    return None if offset is None else offset - np.log(np.exp(offset).mean())


def _fitted(data: Dataset, block: Block, mean: Floats, dof: float) -> Fitted:
    repeated = data.target.weighting == "counts"
    return Fitted(block.y, mean, block.counts, repeated, False, data.rows.count, dof)


def _fitted_by(data: Dataset, outcome: Outcome) -> Fitted:
    """Return a fit's predictions for tuning: held-out ones if the fit has many parameters."""
    problem, rows = outcome.problem, outcome.problem.rows
    dof = float(np.nan_to_num(outcome.choice.path.candidates.dof[outcome.choice.at], nan=-1))
    if dof < 0:
        width = outcome.choice.path.design.width
        dof = width if 10 * width < rows.count else outcome.dof
    block = rows.pick(sample_numbers(rows.count, SAMPLE_ROWS))
    mean = problem.family.mean(outcome.formula.linear_predictor(block))[0]
    fitted = _fitted(data, block, mean, dof)
    if 10 * dof < rows.count or problem.validation.kind == "none":
        return fitted
    held = outcome.held_out
    return fitted._replace(y=held.y, mean=held.mean[0], weights=held.weights, held_out=True)
