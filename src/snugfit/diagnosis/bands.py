"""Confidence bands: how unsure a model is of the mean at each row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from snugfit.diagnosis.chords import Chords
from snugfit.diagnosis.dispersion import dispersion
from snugfit.diagnosis.rivals import Rivals, rivals_of
from snugfit.diagnosis.undersmoothing import Undersmoothed
from snugfit.model.drift import Drift
from snugfit.model.intervals import normal_scores, require_level
from snugfit.model.model import Model
from snugfit.model.predictor import Encoded, Given
from snugfit.rows.source import block_rows
from snugfit.rows.threads import own_threads
from snugfit.search.outcome import Outcome
from snugfit.solvers.descent.path import DescentPath
from snugfit.solvers.shapes.new_rows import BandVariances
from snugfit.solvers.shapes.path import ShapesPath
from snugfit.spec.arrays import Floats, Matrix, dense
from snugfit.spec.errors import Note, SnugfitError, warn_of
from snugfit.spec.spelling import setting_as, spelled
from snugfit.terms.block import TermBlock

# A band that lies to one side of the prediction is stretched past it, by this share of its reach.
MARGIN = 0.1


class _FactorVariances(NamedTuple):
    """The variance of a score, from a factor (directions, width) of the covariance."""

    basis: TermBlock
    factor: Floats

    def total(self, X: Matrix) -> Floats:
        size = block_rows(self.basis.cells_per_row + len(self.factor))
        parts = (X[first : first + size] for first in range(0, max(X.shape[0], 1), size))
        return np.concatenate([np.square(self.basis.combine(v, self.factor)).sum(0) for v in parts])


@dataclass(frozen=True, eq=False)
class Band:
    """The uncertainty of a model's scores. It holds no training rows.

    unit_variance : each row's variance, which `scale` multiplies.
    dof : the degrees of freedom of the estimate of the noise; infinite where that is known.
    further : what adds to that: bends between knots, drift along tails, and the search's rivals.
    notes : what whoever uses the band should know.
    guide : within the training range, this gives the band its middle and its variance instead.
    """

    unit_variance: Callable[[Matrix], Floats]
    scale: float
    dof: float
    further: Sequence[Chords | Drift | Rivals]
    notes: tuple[Note, ...]
    guide: Undersmoothed | None = None

    def _own_variance(self, X: Matrix) -> Floats:
        return self.scale * self.unit_variance(X) + sum(v.variance(X) for v in self.further)

    def spread(self, X: Matrix) -> tuple[Floats, Floats]:
        """For each row: how far the band's middle is above its score, and the variance there."""
        if self.guide is None or not X.shape[0]:
            return np.zeros(X.shape[0]), self._own_variance(X)
        shift, variance = self.guide.spread(within := self.guide.within(X))
        if (beyond := (within != dense(X)).any(axis=1)).any():
            growth = self._own_variance(X[beyond]) - self._own_variance(within[beyond])
            variance[beyond] += np.maximum(growth, 0)
        return shift, variance

    def multiplier(self, level: float) -> float:
        """How many standard errors reach to each end of an interval."""
        require_level(level, "--level")
        if np.isinf(self.dof):
            return float(normal_scores(np.array((1 + level) / 2)))
        from scipy.special import stdtrit

        return float(stdtrit(self.dof, (1 + level) / 2))

    def around(self, model: Model, rows: Encoded, level: float) -> Floats:
        """(rows, 2). The band is made on the link's scale, so it keeps to the range."""
        (shift, variance), scores = self.spread(rows.inputs), model.scores(rows)
        reach = self.multiplier(level) * np.sqrt(variance)
        ends = (
            scores + side * np.maximum(reach + side * shift, MARGIN * reach) for side in (-1, 1)
        )
        return np.vstack([model.family.mean(end) for end in ends]).T

    def at(self, model: Model, X: Any, level: float, exposure: Any) -> Floats:
        """As `around`, for rows as the user gives them."""
        notes = list(self.notes)
        with own_threads():
            given = Given(exposure)
            ends = list(model.answers(X, lambda v: self.around(model, v, level), notes, given))
        warn_of(notes)
        return np.concatenate([np.empty((0, 2)), *ends])


def _no_band(cause: str, remedy: str) -> SnugfitError:
    return SnugfitError(f"This fit has no confidence band, because {cause}. {remedy}")


def band_of(
    outcome: Outcome, curves: Callable[[], Outcome] | None, drift: Callable[[], Drift | None]
) -> Band:
    """The band is Bayesian where there is a penalty, which allows for the penalty's bias.

    curves : fits a curve of every number. It is given if the default search chose the model.
    """
    (path, at), problem = outcome.choice, outcome.problem
    path, at = path.exact if isinstance(path, DescentPath) else (path, at)
    if problem.family.outputs > 1:
        raise _no_band("it has more than two classes", "Fit one class against the rest.")
    if problem.penalty.selects:
        raise _no_band(
            "choosing terms on the same rows makes the usual one too narrow",
            f"Use {setting_as('penalty', 'ridge')}, or no penalty.",
        )
    is_wide = path.design.prior is None and path.design.width > problem.rows.count
    if is_wide or problem.observations - outcome.dof < 0.5:
        raise _no_band("it has no rows to spare for the noise", "Use fewer terms, or more rows.")
    variance: Callable[[Matrix], Floats]
    if isinstance(path, ShapesPath):
        fit = path.fits[at].fit
        variance, found = BandVariances.of(fit).total, dispersion(outcome)
        scale = found.value if problem.family.is_likelihood else fit.dispersion
    elif (factor := path.posterior_factor(at)) is not None:
        variance, found = (
            _FactorVariances(path.design.basis, factor[:, 0]).total,
            dispersion(outcome),
        )
        scale = found.value
    else:
        raise _no_band(
            "it is not a unique, finite optimum, or has too many terms",
            "Use a ridge penalty, or fewer terms.",
        )
    text = (
        f"The {spelled('confidence band', 'band')} assumes independent rows, so with groups or "
        "time it may be too narrow."
    )
    notes = (Note(text, doubt=True),) * problem.validation.follows_dependence
    has_tails = len(outcome.formula.parts) > 1
    guide = None
    tried_shapes = any(each.design.kind == "shapes" for each in outcome.paths)
    if isinstance(outcome.choice.path, ShapesPath):
        guide = Undersmoothed.of(outcome, outcome)
    elif curves and tried_shapes:
        guide = Undersmoothed.of(outcome, curves())
    rivals = rivals_of(outcome) if curves and not guide else None
    further = [Chords.of(outcome.formula, path.design), drift() if has_tails else None, rivals]
    return Band(variance, scale, found.dof, [each for each in further if each], notes, guide)
