"""A search's outcome, and everything that can be learned from it, each on first use."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from snugfit.columns.dataset import Dataset
from snugfit.diagnosis import coefficients
from snugfit.diagnosis.bias_variance import bias_variance
from snugfit.diagnosis.calibration import calibrate
from snugfit.diagnosis.importance import importance
from snugfit.diagnosis.learning import learning_curve
from snugfit.diagnosis.metrics import Score, score_of
from snugfit.diagnosis.overview import Overview, overview
from snugfit.diagnosis.resampling import expected_error
from snugfit.diagnosis.trust import trust_notes
from snugfit.diagnosis.verdict import Rivals, Verdict, judge
from snugfit.model.model import Model
from snugfit.rows.source import SAMPLE_ROWS, Block, sample_numbers
from snugfit.rows.threads import own_threads
from snugfit.search.curve import curve_of
from snugfit.search.outcome import Outcome
from snugfit.search.run import has_shortcut, run_search
from snugfit.spec.arrays import Floats
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import Note, SnugfitError, warn_of
from snugfit.spec.penalties import NO_PENALTY, Ridge, penalty_name
from snugfit.spec.request import Request
from snugfit.spec.results import ResultTable
from snugfit.validation.path import Path
from snugfit.validation.schemes import make_validation
from snugfit.validation.splits import NOT_VALIDATED

Result = TypeVar("Result")


def _from_rows(compute: Callable[["Study"], Result]) -> "cached_property[Result]":
    """Compute on first use, provided that the caller has not changed the rows meanwhile."""

    @wraps(compute)
    def checked(study: "Study") -> Result:
        study.data.check_unchanged()
        with own_threads():
            return compute(study)

    return cached_property(checked)


class Study:
    """`outcome` has no validation errors if the model is a fixed one. `validated` always has."""

    def __init__(self, data: Dataset, request: Request, cv: Any) -> None:
        self.data, self.request, self.encode_held = data, request, data.held_out
        lone = request.fixed and data.rows.count == 1 and isinstance(cv, str)
        shortcut = has_shortcut(data, request)
        self.validation, notes = (
            (NOT_VALIDATED, []) if lone else make_validation(cv, data, shortcut)
        )
        outcome = run_search(data, request, NOT_VALIDATED if request.fixed else self.validation)
        self.outcome = outcome
        self.model = Model(
            data.encoding,
            outcome.formula,
            data.target.name,
            data.target.classes,
            outcome.degree,
            penalty_name(request.penalty),
            outcome.choice.lam,
            outcome.ranges,
        )
        self.notes = [*data.notes, *notes, *outcome.notes]
        if not request.fixed:
            self.notes += trust_notes(data, outcome)
            vars(self)["validated"] = outcome
        warn_of(self.notes)

    def add_notes(self, notes: Sequence[Note]) -> None:
        fresh = [note for note in notes if note not in self.notes]
        self.notes += fresh
        warn_of(fresh)

    @_from_rows
    def validated(self) -> Outcome:
        if self.validation is NOT_VALIDATED:
            raise SnugfitError("A fit on one row cannot be validated. Give it more rows.")
        outcome = run_search(self.data, self.request, self.validation)
        self.add_notes([*outcome.notes, *trust_notes(self.data, outcome)])
        return outcome

    def search(self, request: Request) -> Outcome:
        """Another search on the same rows and splits."""
        with own_threads():
            return run_search(self.data, request, self.validated.problem.validation)

    @_from_rows
    def sample(self) -> Block:
        return self.data.rows.pick(sample_numbers(self.data.rows.count, SAMPLE_ROWS))

    @cached_property
    def dof(self) -> float:
        unknown = np.isnan(self.outcome.choice.path.candidates.dof).any()
        if unknown and self.model.classes is not None:  # Its Hessian needs the rows.
            self.data.check_unchanged()
        with own_threads():
            return self.outcome.dof

    @cached_property
    def curve(self) -> ResultTable:
        return curve_of(self.validated, with_family=self.request.degrees is None)

    @_from_rows
    def surroundings(self) -> Sequence[Path]:
        """Simpler and richer models: the default search, and this design at every penalty."""
        request, found = self.request, self.request.penalty.unbound
        if request.degrees is None and request.penalty == found:
            return self.validated.paths
        paths = self.search(Request(None, Ridge(), intercept=request.intercept)).paths
        if request.degrees is None or request.penalty == found:
            return paths
        standardize = request.standardize or request.penalty == NO_PENALTY
        own = replace(request, degrees=(self.outcome.degree,), penalty=found, rule="min")
        return [*self.search(replace(own, standardize=standardize, solver=None)).paths, *paths]

    @_from_rows
    def verdict(self) -> Verdict:
        constant = self.search(Request((0,), NO_PENALTY)).choice
        doubted = any(note.doubt for note in self.notes if note not in self.outcome.notes)
        return judge(self.validated, Rivals(constant, self.surroundings), doubted)

    @_from_rows
    def expected_error(self) -> float:
        return expected_error(self.data, self.request, self.validated)

    @_from_rows
    def held_score(self) -> Score:
        held = self.validated.held_out
        return score_of(self.model.family, held.scores, held.y, held.weights)

    def score(self, X: Any, y: Any) -> Score:
        block, model = self.encode_held(X, y), self.model
        self.add_notes(self.encode_held.notes)
        return score_of(model.family, model.formula.scores(block.X), block.y, block.counts)

    @_from_rows
    def calibrated(self) -> Model:
        """The model, with prediction intervals if it can have any."""
        if self.model.classes is not None or self.validation is NOT_VALIDATED:
            return self.model
        held = self.validated.held_out
        block = (self.validation.holdout or self.data.rows).pick(held.numbers)
        return replace(self.model, intervals=calibrate(held, block))

    @_from_rows
    def learning_curve(self) -> ResultTable:
        self._require_rows(6, "A learning curve")
        return learning_curve(self.data, self.validated)

    @_from_rows
    def bias_variance(self) -> ResultTable:
        self._require_rows(6, "Splitting the error into bias and variance")
        request, outcome = self.request, self.validated
        if not request.fixed:
            return bias_variance(outcome, ())
        if outcome.degree > 1 and isinstance(request.penalty, Ridge):
            varied = replace(request, degrees=tuple(range(outcome.degree + 1)))
        else:
            varied = replace(request, penalty=request.penalty.unbound)
        return bias_variance(outcome, self.search(replace(varied, solver=None)).paths)

    @_from_rows
    def importance(self) -> ResultTable:
        return importance(self.model, self.sample)

    @_from_rows
    def coef_path(self) -> ResultTable:
        return coefficients.coef_path(self.outcome, self.model)

    @_from_rows
    def kept_shares(self) -> Floats:
        return coefficients.kept_shares(self.validated, self.model)

    @_from_rows
    def summary(self) -> ResultTable:
        return self.summary_at(0.95)

    def summary_at(self, level: float) -> ResultTable:
        self.data.check_unchanged()
        sparse = not isinstance(self.request.penalty, Ridge)
        kept = self.kept_shares if sparse else None
        return coefficients.summary(self.outcome, self.model, level, kept, self.importance)

    @_from_rows
    def overview(self) -> Overview:
        return overview(self)

    def _require_rows(self, least: int, purpose: str) -> None:
        if self.data.rows.count < least:
            raise SnugfitError(
                f"{purpose} needs at least {least} rows, not {self.data.rows.count}."
            )
