"""How far a line or polynomial that the search chose lies from the models that it passed over.

The search takes the simplest model that is about as good as the best, so a slight bend may be left
out. A band that took the choice as given would then miss the truth far too often. This serves
where there is no undersmoothed sum of curves to take the band from.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from snugfit.columns.encoder import GAP, UNSEEN
from snugfit.columns.encoding import Encoding
from snugfit.diagnosis.chords import Chords
from snugfit.diagnosis.grids import level_indices
from snugfit.families.family import Family
from snugfit.model.formula import Formula
from snugfit.search.outcome import Outcome, formula_of
from snugfit.spec.arrays import Floats, Matrix, dense
from snugfit.validation.choice import Choice

# The share of its squared distance that a rival adds to the variance.
PASSED_OVER = 0.5


class _Rival(NamedTuple):
    """A model that was passed over."""

    formula: Formula
    family: Family
    encoding: Encoding
    chords: Chords


def as_indexed(X: Floats, indicators: Encoding, indexed: Encoding) -> Floats:
    """The same rows in the other encoding. A pooled level counts as unseen."""
    if indicators == indexed:
        return X
    columns = []
    for at, (made, own) in enumerate(zip(indicators.used, indexed.used, strict=True)):
        inputs = X[:, indicators.column_of == at]
        if own.indexed:
            known = made.levels[: -1 if made.pooled else None]
            codes = [*(own.level_of[level.keys[0]] for level in known), *[UNSEEN] * made.pooled]
            inputs = np.array([*codes, UNSEEN, GAP], float)[level_indices(made, inputs), None]
        columns.append(inputs)
    return np.hstack(columns)


@dataclass(frozen=True, eq=False)
class Rivals:
    """The chosen formula and its rivals. They are compared within `ranges`, (2, inputs)."""

    formula: Formula
    family: Family
    encoding: Encoding
    ranges: Floats
    others: Sequence[_Rival]

    def variance(self, X: Matrix) -> Floats:
        """Return each row's expected squared bias, judging by the farthest rival."""
        X = np.clip(dense(X), *self.ranges)
        own, gaps = self.formula.scores(X), []
        for formula, family, encoding, chords in self.others:
            inputs = as_indexed(X, self.encoding, encoding)
            scores, sag = formula.scores(inputs), np.sqrt(chords.variance(inputs))
            if family.name != self.family.name:
                scores, lifted = (self.family.link(family.mean(v)) for v in (scores, scores + sag))
                sag = (lifted - scores)[0]
            # A rival's straight stretches between knots are no evidence against a smooth curve.
            gaps.append(PASSED_OVER * np.maximum(np.abs(scores - own)[0] - sag, 0) ** 2)
        return np.max(gaps, axis=0)


def rivals_of(outcome: Outcome) -> Rivals | None:
    """The sum of shapes, and the best polynomial if that validated better."""
    encoding, chosen = outcome.problem.encoding, outcome.choice
    if outcome.degree is None or outcome.ranges is None or encoding is None:
        return None
    paths = [path for path in outcome.paths if path is not chosen.path]
    each = [
        Choice(p, int(np.nan_to_num(p.candidates.cv_error, nan=np.inf).argmin())) for p in paths
    ]
    shapes = [choice for choice in each if choice.path.design.kind == "shapes"]
    better = [v for v in each if v not in shapes and v.cv_error < chosen.cv_error]
    others = []
    for choice in [*shapes, *sorted(better, key=lambda v: v.cv_error)[:1]]:
        problem, formula = choice.path.problem, formula_of(choice)
        chords = Chords.of(formula, choice.path.design)
        others.append(_Rival(formula, problem.family, problem.encoding or encoding, chords))
    if not others:
        return None
    return Rivals(outcome.formula, outcome.problem.family, encoding, outcome.ranges, others)
