"""What every candidate of a search shares, for one encoding of the rows."""

from dataclasses import replace

from snugfit.columns.dataset import Dataset
from snugfit.columns.indicators import Expansion
from snugfit.search.monotone import input_signs
from snugfit.spec.request import Request
from snugfit.validation.path import Problem
from snugfit.validation.splits import Validation


def problem_of(data: Dataset, request: Request, validation: Validation) -> Problem:
    """Build the `Problem`, encoding any holdout set's categories as `data` encodes its own."""
    if holdout := validation.indexed_holdout:
        if data.indexed:
            holdout = Expansion(data.indexed.encoding, data.encoding).of(holdout)
        validation = replace(validation, holdout=holdout)
    target = data.target
    return Problem(
        data.rows,
        target.family,
        request.penalty,
        validation,
        target.mean,
        request.rule,
        data.encoding,
        target.weighting,
        input_signs(request.monotone, data),
    )
