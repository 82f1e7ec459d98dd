"""Take a model's confidence band from curves that are smoothed less than it is.

The search leaves out any bend that the rows cannot prove, and so does a curve whose penalty is
learned. A band around either misses such a bend, and one that is widened enough for it is too wide
where there is none. A curve that is smoothed less has little bias either way.
"""

from dataclasses import dataclass

import numpy as np

from snugfit.columns.encoding import Encoding
from snugfit.diagnosis.chords import Chords
from snugfit.diagnosis.dispersion import dispersion
from snugfit.diagnosis.rivals import as_indexed
from snugfit.model.formula import Formula
from snugfit.search.outcome import Outcome, formula_of
from snugfit.solvers.shapes.evidence import Posterior
from snugfit.solvers.shapes.new_rows import BandVariances
from snugfit.solvers.shapes.path import ShapesPath, at_lam
from snugfit.spec.arrays import Floats, Matrix, dense
from snugfit.validation.choice import Choice

# The prior variance of a curve's broadest bend is at least this many times the variance of its
# estimate. Several curves share that allowance, or on few rows they would follow the noise.
FREEDOM = 30.0
# The curves are no guide if their held-out error is this many times the chosen model's.
OUTCLASSED = 1.5


def _freed_variances(fit: Posterior) -> Floats:
    """Each component's prior variance, raised for the line and the smooth part of each curve."""
    layout, information = fit.objective.layout, fit.hessian.grams[0].diagonal()
    curves = {each.predictors for each in layout.dense if each.kind == "smooth"}
    variances, least = fit.variances.copy(), FREEDOM / max(len(curves), 1) * fit.dispersion
    for at, component in enumerate(layout.dense):
        own = information[layout.places[component].start]
        if component.kind in ("line", "smooth") and component.predictors in curves and own > 0:
            variances[at] = max(variances[at], least / own)
    return variances


@dataclass(frozen=True, eq=False)
class Undersmoothed:
    """A sum of lightly smoothed curves, beside the `chosen` model. It holds no training rows.

    encodings : the chosen model's, and the curves'.
    ranges : (2, inputs), within which the two are compared.
    """

    chosen: Formula
    curves: Formula
    encodings: tuple[Encoding, Encoding]
    ranges: Floats
    variances: BandVariances
    scale: float
    chords: Chords

    @classmethod
    def of(cls, outcome: Outcome, curves: Outcome) -> "Undersmoothed | None":
        """Returns None if the `curves`, which may be the outcome itself, have nothing to add."""
        (path, at), own, theirs = curves.choice, outcome.problem.encoding, curves.problem.encoding
        if (
            curves is not outcome
            and not curves.choice.cv_error < OUTCLASSED * outcome.choice.cv_error
        ):
            return None
        assert isinstance(path, ShapesPath)
        assert path.design.prior is not None
        assert own is not None
        assert theirs is not None
        assert outcome.ranges is not None
        scored = path.fits[at]
        prior = path.design.prior._replace(variances=_freed_variances(scored.fit))
        if curves is outcome and np.array_equal(prior.variances, scored.fit.variances):
            return None
        fit = at_lam(scored.fit, prior, 1.0)
        freed = ShapesPath(path.problem, path.design, np.ones(1), [scored._replace(fit=fit)])
        formula = formula_of(Choice(freed, 0))
        noise = dispersion(curves).value if path.problem.family.is_likelihood else fit.dispersion
        spread = BandVariances.of(fit, scored.fit.penalties), noise, Chords.of(formula, path.design)
        return cls(outcome.formula, formula, (own, theirs), outcome.ranges, *spread)

    def within(self, X: Matrix) -> Floats:
        """The nearest rows that are within the ranges."""
        return np.clip(dense(X), *self.ranges)

    def spread(self, X: Floats) -> tuple[Floats, Floats]:
        """How far the curves' score is above the chosen model's in each row, and its variance."""
        inputs = as_indexed(X, *self.encodings)
        variance = self.scale * self.variances.total(inputs) + self.chords.variance(inputs)
        return (self.curves.scores(inputs) - self.chosen.scores(X))[0], variance
