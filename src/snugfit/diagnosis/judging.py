"""Gather the evidence on a fit into one verdict: rivals, residuals, warnings and constraints."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from snugfit.diagnosis.importance import (
    Sizes,
)
from snugfit.diagnosis.impossible import family_advice
from snugfit.diagnosis.monotone import Cost, constraint_cost
from snugfit.diagnosis.probe import Structure, missed_structure
from snugfit.diagnosis.training import Training
from snugfit.diagnosis.usefulness import Usefulness, allowing_for_search
from snugfit.diagnosis.verdict import SEE_WARNINGS, Alternatives, Verdict, judge
from snugfit.diagnosis.wild_targets import drowned_signal, with_robust_fit
from snugfit.model.model import Model
from snugfit.spec.results import ResultTable


class Findings(Protocol):
    """What the verdict may need to know of the model. Each is worked out only if it is read."""

    @property
    def column_sizes(self) -> Sizes: ...

    @property
    def importance(self) -> ResultTable: ...

    @property
    def usefulness(self) -> Usefulness: ...


def verdict_of(training: Training, model: Model, findings: Findings) -> Verdict:
    if not (monotone := training.request.monotone):
        return _verdict(training, model, findings, None)
    free = training.search(replace(training.request, monotone=()))
    cost = constraint_cost(monotone, training.validated, free, findings.column_sizes.net, model)
    return cost.added_to(_verdict(training, model, findings, cost))


def _verdict(training: Training, model: Model, findings: Findings, cost: Cost | None) -> Verdict:
    constant, outcome, request = training.constant, training.validated, training.request
    doubted = any(note.doubt for note in training.notes)

    def probe() -> Structure | None:
        if cost and cost.is_clear:
            return None  # The constraint itself leaves a pattern in the residuals.
        place = {name: at for at, name in enumerate(model.encoding.columns)}
        ranked = np.array([place[name] for name in findings.importance["column"].tolist()], int)
        return missed_structure(outcome, model.encoding, ranked)

    verdict = judge(outcome, request, Alternatives(constant, training.alternative_paths, probe))
    if verdict == "good":
        verdict = allowing_for_search(verdict, outcome, findings.usefulness, doubted)
    if verdict == "no signal" and (drowned := drowned_signal(training.data, request, outcome)):
        verdict, doubted = drowned, False  # Its advice already answers the warning.
    elif doubted:
        verdict = with_robust_fit(verdict, training.data, request, outcome)
    if advice := family_advice(training.outcome, training.sample, model.target):
        verdict = verdict.advising_first(advice)
    return verdict.advising_first(SEE_WARNINGS) if doubted else verdict
