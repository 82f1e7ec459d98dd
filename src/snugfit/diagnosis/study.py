"""A fitted model with its diagnostics, each of which is computed on first use."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from snugfit.columns.dataset import Dataset
from snugfit.columns.wild_cells import notes_on_cells
from snugfit.diagnosis import coefficients
from snugfit.diagnosis.bands import Band, band_of
from snugfit.diagnosis.bias_variance import bias_variance, steps_to_refit
from snugfit.diagnosis.dispersion import is_excessive
from snugfit.diagnosis.drift import measure_drift
from snugfit.diagnosis.effects import LEVEL, Effects
from snugfit.diagnosis.held_out import by_given_row, every_held_out
from snugfit.diagnosis.importance import (
    Sizes,
    column_sizes,
    importance,
    is_plain_line,
    shape_sizes,
    slope_sizes,
)
from snugfit.diagnosis.intervals import calibrate
from snugfit.diagnosis.inversion import Inversion, inversion_of
from snugfit.diagnosis.judging import verdict_of
from snugfit.diagnosis.learning import learning_curve, refit_work
from snugfit.diagnosis.metrics import Score, score_of
from snugfit.diagnosis.optimism import adjusted_error, is_ruled_by_few_rows, residual_growth
from snugfit.diagnosis.references import against_references
from snugfit.diagnosis.resampling import FEW_ROWS, expected_error, is_default_search
from snugfit.diagnosis.residuals import Closeness, closeness
from snugfit.diagnosis.selection import Stability, stability
from snugfit.diagnosis.thresholds import Flagged
from snugfit.diagnosis.ties import ties_of
from snugfit.diagnosis.training import Training, unchanged_rows
from snugfit.diagnosis.usefulness import Usefulness
from snugfit.diagnosis.verdict import Verdict
from snugfit.model.decision import cutoff_of
from snugfit.model.drift import Drift
from snugfit.model.intervals import KnownSigma
from snugfit.model.model import Model
from snugfit.rows.source import SAMPLE_ROWS, Block, MemoryRows
from snugfit.rows.threads import own_threads
from snugfit.search.curve import curve_of, on_dial
from snugfit.search.outcome import Outcome
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import SnugfitError, add_new_notes
from snugfit.spec.request import Request
from snugfit.spec.results import ResultTable
from snugfit.spec.shapes import Shapes
from snugfit.terms.ranges import measure_ends
from snugfit.validation.choice import Choice
from snugfit.validation.path import Path
from snugfit.validation.scoring import HeldOut
from snugfit.validation.splits import NOT_VALIDATED, Validation

Result = TypeVar("Result")

# A sum of shapes can be refitted along the whole dial in about half a second, up to this work.
QUICK_REFIT = 2e9


def _from_rows(compute: Callable[["Study"], Result]) -> "cached_property[Result]":
    """Compute on first use, provided that the caller has not changed the rows meanwhile."""

    @wraps(compute)
    def checked(study: "Study") -> Result:
        with unchanged_rows(study.data):
            study.inspect_inputs()
            return compute(study)

    return cached_property(checked)


class Study:
    """A fitted model and its diagnostics, each computed on first use.

    Whatever refers to the training rows is kept in one `Training`, which a pickle leaves out.
    So a result that is cached here must hold no rows.
    """

    def __init__(self, model: Model, training: Training) -> None:
        self.model, self.notes = model, training.notes
        self.encode_held = training.data.held_out
        self._training: Training | None = training
        self._inspected = False
        self._effects: Effects | None = None
        self._dials: dict[int, Choice] = {}
        self._kept_curve: ResultTable | None = None
        self.chi_squared: float | None = None
        if training.data.target.sigma:
            self.chi_squared = training.outcome.train_error * training.data.rows.weight

    def __getstate__(self) -> dict[str, Any]:
        by_row = "held_out", "ties", "sample_ties"
        kept = {name: value for name, value in vars(self).items() if name not in by_row}
        return kept | {"_training": None, "_effects": None, "_dials": {}}

    def inspect_inputs(self) -> None:
        """Give the model the range of each input, and warn of wild cells. It acts only once.

        A line on an array would pay a whole pass for the ranges, so it waits until it is used.
        """
        if self._inspected or self._training is None:
            return
        data, ends = self.data, self.model.ranges
        if ends is None:
            try:
                with unchanged_rows(data):
                    ends = measure_ends(data.rows)
            except SnugfitError:
                self._inspected = True
                return  # The caller has changed X since, and the model is none the worse for it.
            self.model = replace(self.model, ranges=ends)
        self._inspected = True
        add_new_notes(self.notes, notes_on_cells(data, ends))

    def with_threshold(self, threshold: float) -> "Study":
        """A study of the same search. Its diagnostics are worked out anew."""
        study = Study(self.inspected.model.with_threshold(threshold), self.training)
        study._inspected = True
        return study

    @property
    def inspected(self) -> "Study":
        self.inspect_inputs()
        return self

    @property
    def has_rows(self) -> bool:
        return self._training is not None

    @property
    def training(self) -> Training:
        if self._training is None:
            raise SnugfitError(
                "This needs the training rows, which a pickled fit does not carry. Ask for it "
                "before pickling, or fit again."
            )
        return self._training

    @property
    def data(self) -> Dataset:
        return self.training.data

    @property
    def request(self) -> Request:
        return self.training.request

    @property
    def validation(self) -> Validation:
        return self.training.validation

    @property
    def outcome(self) -> Outcome:
        """The search's result. For a fixed model it has no validation errors."""
        return self.training.outcome

    @property
    def validated(self) -> Outcome:
        """The search's result, always with validation errors."""
        return self.training.validated

    @property
    def sample(self) -> Block:
        return self.training.sample

    def search(self, request: Request) -> Outcome:
        return self.training.search(request)

    @property
    def alternative_paths(self) -> Sequence[Path]:
        return self.training.alternative_paths

    @cached_property
    def dof(self) -> float:
        unknown = np.isnan(self.outcome.choice.path.candidates.dof).any()
        if unknown and not self.model.family.quadratic:  # Its Hessian needs the rows.
            self.data.check_unchanged()
        with own_threads():
            return self.outcome.dof

    def dial(self, stride: int = 1) -> Choice | None:
        """A sum of shapes among the same shapes at other values of lam. None for other models."""
        if stride not in self._dials and self.outcome.degree is None:
            with unchanged_rows(self.data):
                self._dials[stride] = on_dial(self.validated.choice, stride)
        return self._dials.get(stride)

    @property
    def refit_work(self) -> float:
        """About how many operations it takes to fit and validate the chosen model again."""
        validation = self.validated.problem.validation
        fits = validation.folds.count if validation.structured else 1
        return max(fits, 1) * refit_work(self.outcome, self.data.rows.count)

    @property
    def quick_stride(self) -> int:
        """The stride along the dial that takes about half a second, or that leaves a few stops."""
        if self.outcome.degree is not None:
            return 1
        return next((v for v in (1, 2) if self.refit_work <= v * QUICK_REFIT), 4)

    def keep_curve(self) -> None:
        """Work `curve` out for a pickle, but without the dial if that would take long."""
        if "curve" not in vars(self):
            dial = self.dial() if self.quick_stride == 1 else None
            self._kept_curve = curve_of(self.validated, self.request, dial)

    @cached_property
    def curve(self) -> ResultTable:
        if self._kept_curve is not None and not self.has_rows:
            return self._kept_curve
        return curve_of(self.validated, self.request, self.dial())

    @_from_rows
    def verdict(self) -> Verdict:
        return verdict_of(self.training, self.model, self)

    @cached_property
    def adjusted_error(self) -> float:
        """The validation error, with such allowance for the search as can be had quickly."""
        outcome, count = self.validated, self.data.rows.count
        usual = is_default_search(self.request, outcome)
        if 5 <= count <= FEW_ROWS and (not usual or is_ruled_by_few_rows(outcome)):
            with suppress(SnugfitError):
                return self.expected_error
        return adjusted_error(outcome, self.dof) if usual else outcome.cv_error

    @property
    def usefulness(self) -> Usefulness:
        """How much the model explains, by the best estimate of its error on new rows."""
        return Usefulness.of(
            self.model.family, self.adjusted_error, self.training.constant.cv_error
        )

    @_from_rows
    def expected_error(self) -> float:
        return expected_error(self.data, self.request, self.validated)

    @_from_rows
    def held_score(self) -> Score:
        held = self.validated.held_out
        cutoff = cutoff_of(self.model.threshold)
        score = score_of(held.family, held.scores, held.y, held.weights, cutoff)
        if score.auc is None:
            return score
        flagged = Flagged.of(held.scores[0], held.y, held.weights, self.sample_ties)
        return score._replace(auc=flagged.area)

    @_from_rows
    def sample_ties(self) -> Ints:
        """As `ties`, among only the held-out rows that `validated` keeps."""
        return ties_of(self.validated, self.validated.held_out)

    @_from_rows
    def held_out(self) -> HeldOut:
        """Of every row, where `validated` has only a sample."""
        return every_held_out(self.validated.choice)._replace(family=self.validated.family)

    @_from_rows
    def ties(self) -> Ints:
        """Which rows of `held_out` the model cannot tell apart."""
        return ties_of(self.validated, self.held_out)

    @_from_rows
    def held_out_predictions(self) -> Floats:
        holdout = self.validation.holdout
        return by_given_row(self.held_out, self.data, holdout.count if holdout else None)

    def score(self, X: Any, y: Any, exposure: Any) -> Score:
        block, model = self.encode_held(X, y, exposure), self.model
        add_new_notes(self.notes, self.encode_held.notes)
        return score_of(
            model.family,
            model.formula.linear_predictor(block),
            block.y,
            block.counts,
            cutoff_of(model.threshold),
        )

    @_from_rows
    def centred(self) -> Model:
        """The model with the means of its terms. Rows that are not in memory are sampled."""
        rows = self.data.rows
        rows = rows if isinstance(rows, MemoryRows) else MemoryRows(self.sample)
        return replace(self.model, formula=self.model.formula.centred_on(rows))

    @property
    def effects(self) -> Effects:
        if self._effects is None:
            self._effects = Effects(self.centred, self.outcome, self.sample)
        return self._effects

    def _tabled_effects(self, level: float) -> dict[str, ResultTable]:
        if restated := against_references(self.outcome, self.centred):
            return Effects(restated[1], restated[0], self.sample).tables(level)
        return self.effects.tables(level)

    def effect_tables(self, level: float) -> dict[str, ResultTable]:
        with unchanged_rows(self.data):
            return self._tabled_effects(level)

    @_from_rows
    def usual_effect_tables(self) -> dict[str, ResultTable]:
        return self._tabled_effects(LEVEL)

    @_from_rows
    def calibrated(self) -> Model:
        """The centred model, with prediction intervals if it can have any."""
        if self.model.family.has_classes or self.validation is NOT_VALIDATED:
            return self.centred
        held = self.validated.held_out
        block = (self.validation.holdout or self.data.rows).pick(held.numbers)
        target, fitted = self.data.target, self.model.formula.linear_predictor(block)[0]
        searched = is_default_search(self.request, self.validated)
        growth = residual_growth(self.validated, self.dof) if searched else 1.0
        intervals = calibrate(held, block, fitted, target.weighting == "counts", growth)
        sigma = None
        if intervals:
            intervals = replace(intervals, drift=measure_drift(self.effects, held, block))
        if target.sigma:
            # On average a fitted value has this share of a typical row's variance.
            sigma = KnownSigma(target.sigma, self._sigma_excess(), self.dof / self.data.rows.weight)
        return replace(self.centred, intervals=intervals, sigma=sigma)

    @_from_rows
    def band(self) -> Band:
        def drift() -> Drift | None:
            held = self.validated.held_out
            block = (self.validation.holdout or self.data.rows).pick(held.numbers)
            return measure_drift(self.effects, held, block)

        def curves() -> Outcome:
            return self.search(replace(self.request, shapes=Shapes("curve"), monotone=()))

        return band_of(self.outcome, curves if self.request.degrees is None else None, drift)

    @_from_rows
    def inversion(self) -> Inversion:
        searched = self.request.degrees is None
        return inversion_of(self.model, self.outcome, self.sample, lambda: self.band, searched)

    @_from_rows
    def closeness(self) -> Closeness:
        return closeness(self.outcome)

    @property
    def shows_closeness(self) -> bool:
        """Whether to print it unasked. For a large file it would cost one more reading."""
        rows = self.data.rows
        at_hand = isinstance(rows, MemoryRows) or rows.count <= SAMPLE_ROWS
        return at_hand and self.model.family.reports_squares

    def _sigma_excess(self) -> float:
        """How many times their given variance the rows show, or 1 if chance explains that."""
        total, spare = self.chi_squared or 0.0, self.data.rows.count - self.dof
        return total / spare if spare >= 0.5 and is_excessive(total, spare) else 1.0

    @_from_rows
    def learning_curve(self) -> ResultTable:
        self._require_rows(6, "A learning curve")
        return learning_curve(self.data, self.validated)

    @_from_rows
    def bias_variance(self) -> ResultTable:
        self._require_rows(6, "Splitting the error into bias and variance")
        return bias_variance(
            self.validated, steps_to_refit(self.training, self.dial(self.quick_stride))
        )

    @_from_rows
    def shape_sizes(self) -> Sizes:
        return shape_sizes(self.centred, self.sample)

    @_from_rows
    def column_sizes(self) -> Sizes:
        if is_plain_line(self.model):
            return slope_sizes(self.model, self.sample)
        return column_sizes(self.centred, self.shape_sizes)

    @cached_property
    def importance(self) -> ResultTable:
        return self._naming_event(importance(self.model, self.column_sizes.net))

    @_from_rows
    def coef_path(self) -> ResultTable:
        return self._naming_event(
            coefficients.coef_path((self.dial() or self.outcome.choice).path, self.model)
        )

    @_from_rows
    def stability(self) -> Stability:
        return stability(self.outcome.choice, self.validation)

    @cached_property
    def kept_shares(self) -> Floats:
        if not self.request.penalty.selects:
            return np.array(np.atleast_2d(self.model.coef).any(axis=0), dtype=float)
        return coefficients.kept_shares(self.stability, self.outcome.choice.path, self.model)

    @_from_rows
    def summary(self) -> ResultTable:
        return self.summary_at(0.95)

    def summary_at(self, level: float) -> ResultTable:
        self.data.check_unchanged()
        sparse = self.request.penalty.selects
        kept = self.stability if sparse else None
        outcome, model = against_references(self.outcome, self.model) or (self.outcome, self.model)
        return self._naming_event(
            coefficients.summary(outcome, model, level, kept, self.importance)
        )

    def _naming_event(self, table: ResultTable) -> ResultTable:
        if self.model.classes is not None and len(self.model.classes) == 2:
            table.caption = f"The event is {self.model.event}. {table.caption}".strip()
        return table

    def _require_rows(self, least: int, purpose: str) -> None:
        if self.data.rows.count < least:
            raise SnugfitError(
                f"{purpose} needs at least {least} rows, not {self.data.rows.count}."
            )
