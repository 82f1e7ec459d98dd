"""Predict from a fitted formula: encode the new rows, apply it, and warn of extrapolation."""

import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from snugfit.columns.encoding import Encoding
from snugfit.columns.extra_columns import ExtraValues, wanted_exposure, wanted_sigma
from snugfit.columns.target import class_index
from snugfit.families.family import Family
from snugfit.model.decision import checked_threshold, cutoff_of, require_two_classes
from snugfit.model.explanation import Decomposition, decompose
from snugfit.model.formula import Coefficients, Formula
from snugfit.model.intervals import Intervals, KnownSigma
from snugfit.rows.cluster import is_dask
from snugfit.rows.opening import as_table
from snugfit.rows.reading import is_table
from snugfit.rows.reading.cells import text_of
from snugfit.rows.reading.indexes import check_indexes
from snugfit.rows.source import linear_predictor
from snugfit.rows.table import Column
from snugfit.rows.threads import Result, in_order, own_threads
from snugfit.spec.arrays import Bools, Floats, Ints, Matrix, is_sparse
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import Note, SnugfitError, listed, warn_of
from snugfit.spec.names import made_unique
from snugfit.spec.penalties import PENALTIES
from snugfit.spec.results import ResultTable
from snugfit.spec.spelling import spelled
from snugfit.spec.words import counted

# How many terms a model's repr spells out.
SHOWN_TERMS = 6
# BLAS keeps to one thread for fewer values than this, so holding it would only cost time.
SMALL_VALUES = 10_000


class Given(NamedTuple):
    """The values passed along with new rows. A sigma is read only `for_intervals`."""

    exposure: Any = None
    sigma: Any = None
    for_intervals: bool = False


class Encoded(NamedTuple):
    """Consecutive new rows: their inputs, and their log exposure and sigma if they have any."""

    inputs: Matrix
    offset: Floats | None = None
    sigma: Floats | None = None


@dataclass(frozen=True, eq=False)
class Predictor:
    """What a fitted model consists of, and how it predicts. `Model` adds saving and exporting.

    target : the name of what is predicted.
    classes : the labels, or None for a numeric target. Of two, the second is the event.
    degree, penalty, lam : how it was fitted. The penalty is named as in `fit`.
    ranges : (2, inputs), each input's lowest and highest value in training, where known.
    family : the likelihood, whose link turns the formula's scores into predictions.
    exposure : the column that multiplies the prediction, if there is one.
    threshold : the probability above which the event is predicted, if one was chosen.
    """

    encoding: Encoding
    formula: Formula
    target: str
    classes: NDArray[Any] | None
    degree: int | None
    penalty: str
    lam: float
    ranges: Floats | None = None
    intervals: Intervals | None = None
    family: Family = field(kw_only=True)
    exposure: Column | None = field(default=None, kw_only=True)
    sigma: KnownSigma | None = field(default=None, kw_only=True)
    threshold: float | None = field(default=None, kw_only=True)

    @property
    def event(self) -> str:
        """The second of two classes in words, such as "default = yes"."""
        assert self.classes is not None
        return f"{self.target} = {text_of(self.classes[1])}"

    def with_threshold(self, threshold: float) -> Self:
        """The same model, which predicts the second class where its probability is above this."""
        require_two_classes(self.target, self.classes)
        return replace(self, threshold=checked_threshold(threshold))

    @property
    def score_name(self) -> str:
        """What a formula with one output gives, such as "log(mean claims / years)"."""
        subject = self.target if self.classes is None else str(self.classes[1])
        if self.exposure:
            subject += f" / {self.exposure.name}"
        return self.family.score_words.format(subject)

    @cached_property
    def _coefficients(self) -> Coefficients:
        return self.formula.coefficients(self.encoding)

    @property
    def terms(self) -> list[str]:
        """The name of each term. The intercept is not among them."""
        return list(self._coefficients.terms)

    @property
    def coef(self) -> Floats:
        """Each term's coefficient in the user's units, with a row per class if there are many."""
        coef = self._coefficients.coef
        return (coef if len(coef) > 1 else coef[0]).copy()

    @property
    def intercept(self) -> Any:
        """A number, or one per class if there are more than two."""
        intercept = self._coefficients.intercept
        return intercept.copy() if len(intercept) > 1 else float(intercept[0])

    @property
    def size(self) -> int:
        """How many terms are not zero, besides the tails that act only beyond the range."""
        return int(np.count_nonzero(self._coefficients.coef.any(axis=0) & self.acts_within))

    @property
    def acts_within(self) -> Bools:
        """Which of `terms` act within the training range: all but the tails, which come last."""
        return np.arange(len(self._coefficients.terms)) < self._coefficients.within

    def __repr__(self) -> str:
        penalty = PENALTIES[self.penalty].describe({"lam": self.lam}, digits=4)
        how = f"{'shapes' if self.degree is None else f'degree {self.degree}'}, {penalty}"
        head = f"Model of {self.target!r}: {how}, {counted(self.size, 'term')}"
        if self.classes is not None and len(self.classes) > 2:
            return f"<{head}, classes {listed(map(repr, self.classes.tolist()))}>"
        terms, coef = self._coefficients.terms, self.coef
        kept = np.flatnonzero(coef)
        shown = "".join(
            f" {'-' if coef[at] < 0 else '+'} {abs(coef[at]):.4g}*{terms[at]}"
            for at in kept[:SHOWN_TERMS]
        )
        more = " + ..." if len(kept) > SHOWN_TERMS else ""
        return f"<{head}; {self.score_name} = {self.intercept:.4g}{shown}{more}>"

    def predict(self, X: Any, exposure: Any = None) -> NDArray[Any]:
        """The predicted value or class of each row: the likeliest, unless there is a `threshold`.

        A model with an exposure reads it from the same column of X as in training, unless
        `exposure` gives values, one number for all the rows, or another column's name.
        """
        return self._each_chunk(X, self.predictions, Given(exposure))

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes): the probability of each of `classes`."""
        if self.classes is None:
            raise SnugfitError(
                f"{self.target!r} was fitted as a number, so it has no class probabilities. "
                "Use predict, or fit with task='classification'."
            )
        return self._each_chunk(X, self.probabilities, Given())

    def predict_interval(
        self, X: Any, level: float = 0.9, exposure: Any = None, sigma: Any = None
    ) -> Floats:
        """(rows, 2): the ends of an interval that holds this share of new rows.

        A model fitted with `Sigma` takes each row's own `sigma` as `predict` takes an exposure.
        Where there is none, the interval is for rows as precise as those in training.
        """
        given = Given(exposure, sigma, for_intervals=True)
        return self._each_chunk(X, lambda rows: self.interval(rows, level), given)

    def explain(self, X: Any, exposure: Any = None, of: Any = None) -> ResultTable:
        """A row for each row of X: the `base`, and what each shape adds to it.

        They add up to the prediction on the link's scale. With more than two classes they add up
        to the score of the row's `class`, which is its likeliest unless `of` names one.
        """
        chosen = self.explained_class(of)
        chunks = self._all_answers(X, lambda rows: self.explanation(rows, chosen), Given(exposure))
        columns = (np.concatenate(each) for each in zip(*chunks, strict=True))
        whole = "its class's score" if self.family.outputs > 1 else self.score_name
        if self.exposure:
            whole = self.family.score_words.format(self.target)
        return ResultTable(
            dict(zip(self.explanation_names, columns, strict=True)), f"Each row adds up to {whole}."
        )

    @cached_property
    def decomposition(self) -> Decomposition:
        return decompose(self.formula, self.encoding)

    @property
    def explanation_names(self) -> list[str]:
        """The columns of `explain`."""
        names = [*["class"] * (self.family.outputs > 1), "base"]
        names += [shape.name for shape in self.decomposition.shapes]
        return made_unique([*names, f"log({self.exposure.name})"] if self.exposure else names)

    def explained_class(self, label: Any) -> int | None:
        """The position among `classes` of the one that `explain` was asked about, if any was."""
        if label is None:
            return None
        name = spelled("of", "--explain-class")
        if self.classes is None or len(self.classes) == 2:
            raise SnugfitError(
                f"{name} chooses among three or more classes, but this model has one score, "
                f"{self.score_name}. Leave it out."
            )
        labels = self.classes.tolist()
        if (at := class_index(label, labels)) is not None:
            return at
        raise SnugfitError(f"{name} must be one of {listed(map(repr, labels))}, not {label!r:.60}.")

    def explanation(self, rows: Encoded, chosen: int | None = None) -> list[NDArray[Any]]:
        """The values under each of `explanation_names`, for rows that are already encoded."""
        base, values = self.decomposition.base, self.decomposition.values(rows.inputs)
        count = values.shape[2]
        if len(base) == 1:
            offset = [] if rows.offset is None else [rows.offset]
            return [np.full(count, base[0]), *values[:, 0], *offset]
        assert self.classes is not None
        own = self.scores(rows).argmax(axis=0) if chosen is None else np.full(count, chosen)
        return [self.classes[own], base[own], *values[:, own, np.arange(count)]]

    def scores(self, rows: Encoded) -> Floats:
        """(outputs, rows): the linear predictor."""
        return linear_predictor(self.formula.scores(rows.inputs, may_compile=True), rows.offset)

    def predictions(self, rows: Encoded) -> NDArray[Any]:
        """Return what `predict` does, for rows that are already encoded."""
        scores = self.scores(rows)
        if self.classes is None:
            return self.family.mean(scores)[0]
        return self.classes[self.decisions(scores)]

    def decisions(self, scores: Floats) -> Ints:
        """Each row's predicted class, as an index into `classes`."""
        return (
            scores.argmax(axis=0)
            if len(scores) > 1
            else (scores[0] > cutoff_of(self.threshold)) * 1
        )

    def probabilities(self, rows: Encoded) -> Floats:
        return self.probabilities_of(self.scores(rows))

    def probabilities_of(self, scores: Floats) -> Floats:
        return self.family.mean(scores if len(scores) > 1 else np.vstack([-scores, scores])).T

    def interval(self, rows: Encoded, level: float) -> Floats:
        if self.sigma and rows.sigma is not None:
            drift = self.intervals.drift if self.intervals else None
            beyond = drift.variance(rows.inputs) if drift else 0.0
            return self.sigma.around(self.predictions(rows), rows.sigma, beyond, level)
        if self.intervals is None:
            for_classes = spelled(
                "Use predict_proba.", "Leave out --interval: classes come with probabilities."
            )
            remedy = "Fit it on more rows." if self.classes is None else for_classes
            raise SnugfitError(f"This model of {self.target!r} has no intervals. {remedy}")
        return self.intervals.around(self.family, rows.inputs, self.scores(rows)[0], level)

    def _encoded(self, X: Any, given: Given, notes: list[Note]) -> Iterator[Encoded]:
        exposure = wanted_exposure(self.exposure, given.exposure)
        column = self.sigma.column if self.sigma and given.for_intervals else None
        sigma, table, exposures, sigmas = wanted_sigma(column, given.sigma), None, None, None
        if exposure or sigma:
            notes += check_indexes({"X": X, "the exposure": given.exposure, "sigma": given.sigma})
        if (exposure or sigma) and (is_table(X) or is_dask(X)):
            X = table = as_table(X, None, empty_rows=True)
        if exposure:
            exposures = ExtraValues(exposure, exposure.require(given.exposure, table), table)
        if sigma and (found := sigma.find(given.sigma, table)) is not None:
            sigmas = ExtraValues(sigma, found, table)
        for inputs in self.encoding.encode_chunks(X, notes):
            count = inputs.shape[0]
            offset = np.log(exposures.take(count)) if exposures else None
            yield Encoded(inputs, offset, sigmas.take(count) if sigmas else None)
        for values in filter(None, (exposures, sigmas)):
            values.finish()

    def answers(
        self, X: Any, answer: Callable[[Encoded], Result], notes: list[Note], given: Given
    ) -> Iterator[Result]:
        """Yield `answer(rows)` for each encoded chunk of X, and then add warnings to `notes`."""
        chunks, outside = self._encoded(X, given, notes), 0
        first = list(islice(chunks, 2))
        each: Any = in_order if len(first) > 1 else map
        for result, counts in each(
            lambda rows: (answer(rows), self.count_outside(rows.inputs)), chain(first, chunks)
        ):
            yield result
            outside = outside + counts
        notes += self.outside_notes(outside)

    def _each_chunk(
        self, X: Any, answer: Callable[[Encoded], NDArray[Any]], given: Given
    ) -> NDArray[Any]:
        answers = self._all_answers(X, answer, given)
        return answers[0] if len(answers) == 1 else np.concatenate(answers)

    def _all_answers(
        self, X: Any, answer: Callable[[Encoded], Result], given: Given
    ) -> list[Result]:
        notes: list[Note] = []
        with nullcontext() if _is_small(X) else own_threads():
            answers = list(self.answers(X, answer, notes, given))
        warn_of(notes)
        return answers

    def count_outside(self, inputs: Matrix) -> Any:
        """How many values of each input lie outside its range in training, or just 0."""
        if self.ranges is None:
            return 0
        if is_sparse(inputs):
            return _count_sparse_outside(inputs, *self.ranges)
        outside = (inputs < self.ranges[0]) | (inputs > self.ranges[1])
        if not outside.any():
            return 0
        count, width = inputs.shape
        by_columns = outside.flags.f_contiguous
        found = np.flatnonzero(outside.T if by_columns else outside)
        return np.bincount(found // count if by_columns else found % width, minlength=width)

    def outside_notes(self, counts: Ints | int) -> list[Note]:
        if not isinstance(counts, np.ndarray):
            return []
        names, total = self.encoding.names, int(counts.sum())
        where = [f"{counts[at]:,} in {names[at]!r}" for at in np.argsort(-counts) if counts[at]]
        curved = any(part.basis.swings for part in self.formula.parts)
        effect = (
            "A polynomial can swing wildly there."
            if curved
            else "Predictions there follow the overall trend, which no training row confirms."
        )
        values = "1 value lies" if total == 1 else f"{total:,} values lie"
        text = f"{values} outside the range seen in training ({listed(where, most=4)}). {effect}"
        return [Note(text, doubt=True)]


def _count_sparse_outside(X: Matrix, low: Floats, high: Floats) -> Any:
    """As `Predictor.count_outside`. The zeros that are not stored count too."""
    count, width = X.shape
    outside = (X.data < low[X.indices]) | (X.data > high[X.indices])
    counts = np.bincount(X.indices[outside], minlength=width)
    if (without_zero := (low > 0) | (high < 0)).any():
        counts += without_zero * (count - np.bincount(X.indices, minlength=width))
    return counts if counts.any() else 0


def _is_small(X: Any) -> bool:
    """Whether X is a few rows in memory, as far as that can be told at once."""
    if isinstance(X, dict | list):
        return True
    shape = getattr(X, "shape", None)
    return bool(shape and isinstance(shape[0], int) and math.prod(shape) < SMALL_VALUES)
