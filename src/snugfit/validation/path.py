"""A path: one design, fitted and scored at each of several penalties or sizes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from snugfit.columns.encoding import Encoding
from snugfit.families.family import Baseline, Family
from snugfit.rows.samples import Drawn, class_sample
from snugfit.rows.source import SAMPLE_ROWS, MappedRows, Rows, sample_numbers
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import Note
from snugfit.spec.penalties import Penalty
from snugfit.spec.weights import Weighting
from snugfit.terms.design import Design
from snugfit.validation.scoring import HeldOut, Scores, held_out_scores, mean_errors, score_rows
from snugfit.validation.splits import Validation


@dataclass(frozen=True, eq=False)
class Problem:
    """What every candidate of a search shares.

    rows : the inputs, before terms are made of them.
    y_mean : the weighted mean of a numeric target.
    rule : paths that find their own range must cover the choice of this rule.
    signs : (inputs,), 1 where the prediction must rise with an input, -1 where it must fall, and
        otherwise 0. None if nothing is constrained.
    """

    rows: Rows
    family: Family
    penalty: Penalty
    validation: Validation
    y_mean: float = 0.0
    rule: str = "auto"
    encoding: Encoding | None = None
    weighting: Weighting = "precision"
    signs: Floats | None = None

    @property
    def names(self) -> Sequence[str]:
        """The inputs' names, for notes."""
        return (self.encoding or Encoding(self.rows.width)).names

    def term_rows(self, design: Design) -> MappedRows:
        """The rows with the design's columns in place of the inputs."""
        return MappedRows(self.rows, design.basis.evaluate, design.width)

    def slope_signs(self, design: Design) -> Floats | None:
        """(width,): the `signs` that bound the coefficients of a linear design, if any do."""
        if self.signs is None or design.kind == "shapes" or design.degree == 0:
            return None
        assert design.kind == "linear", "No solver keeps a polynomial monotone."
        return np.append(0, self.signs)

    def y_shift(self, design: Design) -> float:
        """Return the mean that least squares subtracts from y, and adds back to the intercept."""
        return self.y_mean if design.intercept == "free" else 0.0

    def baseline(self, design: Design) -> Baseline:
        """The model with none of the design's terms."""
        return self._with_intercept if design.intercept == "free" else self._without_intercept

    @cached_property
    def _with_intercept(self) -> Baseline:
        return self.family.baseline(self.rows, intercept=True)

    @cached_property
    def _without_intercept(self) -> Baseline:
        return self.family.baseline(self.rows, intercept=False)

    @property
    def weight(self) -> float:
        return self.rows.weight

    @property
    def has_mild_weights(self) -> bool:
        """Whether weighted sums stay well within float32's range."""
        return 1e-9 < self.weight / self.rows.count < 1e9

    @property
    def observations(self) -> float:
        """The sample size for inference."""
        return self.weight if self.weighting == "counts" else self.rows.count

    @property
    def counted_rows(self) -> float:
        """How many rows the data stands for, if its weights are counts."""
        return max(self.rows.count, self.weight)

    @cached_property
    def negligible_error(self) -> float:
        """The size of a difference in errors that rounding alone could cause."""
        y = self.rows.pick(sample_numbers(self.rows.count, 256)).y
        if self.family.is_bounded and not (self.family.has_classes or self.family.reports_squares):
            # A deviance is a difference of terms of about this size, and has their rounding.
            size = self.family.information(np.array([[self.y_mean]]), y[:1])
            return 1e-12 * float(size[0, 0])
        if not self.family.is_likelihood:
            return 1e-10 * self.family.ordinary_error(np.inf)
        return float(1e-20 * y.var() + 1e-28 * self.y_mean**2)

    @property
    def classes(self) -> int:
        """The number of classes, or 0 for a numeric target."""
        return max(self.family.outputs, 2) if self.family.has_classes else 0

    @property
    def _drawn(self) -> Drawn:
        return class_sample(self.validation.holdout or self.rows, self.classes)

    @property
    def sample(self) -> Ints:
        """The numbers of the rows whose held-out predictions are kept, for paired comparisons."""
        return self._drawn.numbers

    @property
    def favours_rare_classes(self) -> bool:
        """Whether `sample` oversamples rare classes."""
        return bool(self.classes) and len(self.sample) > SAMPLE_ROWS

    def in_proportion(self, held: HeldOut) -> HeldOut:
        """Reweight the rows of `sample` to undo its oversampling of rare classes."""
        if not self.favours_rare_classes:
            return held
        numbers, chances = self._drawn
        own = chances[numbers.searchsorted(held.numbers)]
        return held._replace(weights=held.weights * (chances.min() / own))

    def even_part(self, held: HeldOut) -> HeldOut:
        """Undo `in_proportion`: keep only the evenly sampled rows, with their own weights."""
        if not self.favours_rare_classes:
            return held
        numbers, chances = self._drawn
        held = held.among(sample_numbers((self.validation.holdout or self.rows).count, SAMPLE_ROWS))
        own = chances[numbers.searchsorted(held.numbers)]
        return held._replace(weights=held.weights * (own / chances.min()))

    def train_errors(self, design: Design, losses: Floats, coefs: Callable[[], Floats]) -> Floats:
        """Return the mean training errors, from the summed `losses` where the family allows.

        Otherwise they take a pass over the rows, with `coefs()` of shape (candidates, outputs,
        width).
        """
        if self.family.reports_loss:
            return self.family.error_scale * np.maximum(losses, 0) / self.weight
        return mean_errors(self.term_rows(design), self.family, coefs())

    def score_by_rows(self, design: Design, coefs: Floats) -> Scores:
        """Validate in a pass over the rows, which any path may do in place of a shortcut.

        coefs : (candidates, splits, outputs, width). With a holdout set there is one split,
            the fit on every row. With no validation it is not looked at beyond its length.
        """
        source = self.validation.holdout or self.rows
        rows = MappedRows(source, design.basis.evaluate, design.width)
        return score_rows(rows, self.family, self.validation, coefs)


class Candidates(NamedTuple):
    """A path's results, each of shape (candidates,), in the order that the user gave.

    size : the non-zero terms of the fit on every row.
    dof : its effective degrees of freedom, intercept included. A ridge fit that is not being
        validated may have NaN, and leave them to `Path.dof`.
    train_error, cv_error : the mean of the family's errors. `cv_error` and `cv_se` are NaN
        when the fit is not being validated.
    others : any further settings of the penalty by name, such as the elastic net's "mix".
    """

    lam: Floats
    size: Ints
    dof: Floats
    train_error: Floats
    cv_error: Floats
    cv_se: Floats
    others: Mapping[str, Floats] = MappingProxyType({})

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting by name, each of shape (candidates,)."""
        return {"lam": self.lam, "size": self.size, **self.others}

    def simplest_first(self, like: int) -> list[int]:
        """The candidates that share their other settings with this one, from simple to rich."""
        order = np.lexsort((self.size, -self.lam))
        for values in self.others.values():
            order = order[values[order] == values[like]]
        return order.tolist()


class Path(ABC):
    """One design, fitted and validated at each of several penalties or sizes.

    Subclasses set `candidates`, and give the coefficients behind each.

    An automatic range runs from the simplest candidate to the richest.
    """

    candidates: Candidates
    # The optimism of its validation error, from choosing its terms on the same rows. It is in units
    # of one row's `Family.noise`.
    selection_bias = 0.0

    def __init__(self, problem: Problem, design: Design) -> None:
        self.problem, self.design = problem, design
        # `held_out`, remembered by `Choice`.
        self.known_held_out: dict[int, HeldOut] = {}

    @abstractmethod
    def coef(self, index: int) -> Floats:
        """(outputs, width): the candidate fitted on every row."""

    @abstractmethod
    def split_coefs(self, index: int) -> Floats:
        """(splits, outputs, width): the candidate fitted on each of `validation.folds`."""

    def coefs(self) -> Floats:
        """(candidates, outputs, width)."""
        return np.stack([self.coef(index) for index in range(len(self.candidates.lam))])

    def dof(self, index: int) -> float:
        return float(self.candidates.dof[index])

    def notes(self, index: int) -> Sequence[Note]:
        """What the user should know if this candidate is chosen."""
        return ()

    def confirm(self, index: int) -> None:  # noqa: B027
        """Raise `ShortcutUnreliable` if this candidate's score cannot be trusted."""

    def remainder(self, index: int) -> Floats | None:
        """Return the low-order digits of `coef`, if it was refined in extended precision."""
        return None

    def covariance_factor(self, index: int) -> Floats | None:
        """Return a square root F of the sampling covariance of `coef`, or None if none is valid.

        F has shape (directions, outputs, width), and the covariance for a noise variance of 1 is
        the sum of each direction's outer product with itself.
        """
        return None

    def posterior_factor(self, index: int) -> Floats | None:
        """As `covariance_factor`, but for the inverse of the penalised Hessian.

        That is the Bayesian covariance, which allows for the penalty's bias too.
        """
        return self.covariance_factor(index)

    def coef_errors(self, index: int) -> Floats | None:
        """Return the standard errors, (outputs, width), where a `covariance_factor` is too big."""
        return None

    def block_dof(self, index: int) -> Floats | None:
        """The effective degrees of freedom of each of the design's blocks, where they are known."""
        return None

    def held_out(self, index: int) -> HeldOut:
        """The candidate's out-of-sample scores, for the rows of `problem.sample`."""
        return self.held_out_scorer(index)(self.problem.sample)

    def held_out_scorer(self, index: int) -> Callable[[Ints], HeldOut]:
        """A function from any ascending row numbers to those rows' out-of-sample scores."""
        validation = self.problem.validation
        coefs = self.coef(index)[None] if validation.holdout else self.split_coefs(index)
        rows = validation.holdout or self.problem.rows
        basis, family = self.design.basis, self.problem.family
        return lambda numbers: held_out_scores(rows, numbers, basis, validation, coefs, family)
