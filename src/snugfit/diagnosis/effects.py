"""Each shape of a model as a table of its values, with a band of uncertainty."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from snugfit.diagnosis.dispersion import dispersion
from snugfit.diagnosis.grids import Grid, grids_of, on_grids
from snugfit.model.explanation import Shape, decompose
from snugfit.model.formula import Formula
from snugfit.model.intervals import normal_scores, require_level
from snugfit.model.model import Model
from snugfit.rows.source import Block
from snugfit.search.outcome import Outcome
from snugfit.spec.arrays import Floats, Matrix, is_sparse
from snugfit.spec.caching import cached_property
from snugfit.spec.names import made_unique
from snugfit.spec.results import ResultTable
from snugfit.terms.shapes.table import corners, spread
from snugfit.terms.side import Side

LEVEL = 0.95


class Effect(NamedTuple):
    """A shape's values, (outputs, cells), with the last of its grids running fastest."""

    shape: Shape
    grids: Sequence[Grid]
    values: Floats


class Uncertainty(NamedTuple):
    """The covariance of a model's shapes, in the form from which their bands are computed.

    shapes : those of a formula whose coefficients are `directions` for each output. The
        squares of their values sum to the variance.
    dof : of the estimate of the noise, and infinite where that is known.
    """

    shapes: dict[tuple[Side, ...], Shape]
    directions: int
    dof: float


@dataclass(frozen=True, eq=False)
class Effects:
    """The shapes of a centred `model`, each worked out when it is asked for."""

    model: Model
    outcome: Outcome
    sample: Block

    @cached_property
    def _X(self) -> Matrix:
        return self.sample.X.tocsc() if is_sparse(self.sample.X) else self.sample.X

    def of(self, shape: Shape) -> Effect:
        grids = grids_of(shape, self.model.encoding, self._X, self.model.ranges)
        return Effect(shape, grids, on_grids(shape, grids))

    def mass(self, effect: Effect) -> Floats:
        """(cells,): the share of the rows' weight at each cell."""
        positions, counts = [grid.positions(self._X) for grid in effect.grids], self.sample.counts
        around = corners([grid.axis for grid in effect.grids], positions)
        return spread(around, counts / counts.sum(), effect.values.shape[1])

    def dof(self, shape: Shape) -> float:
        """Its effective degrees of freedom, or NaN if they are not known shape by shape."""
        return np.nan if self._block_dof is None else float(self._block_dof[[*shape.parts]].sum())

    @cached_property
    def _block_dof(self) -> Floats | None:
        path, at = self.outcome.choice
        return path.block_dof(at)

    @cached_property
    def _uncertainty(self) -> Uncertainty | None:
        outcome, (path, at), dof = self.outcome, self.outcome.choice, np.inf
        if (errors := path.coef_errors(at)) is not None:
            directions = errors[None]  # A table's values are its coefficients.
        else:
            factor = None if outcome.problem.penalty.selects else path.covariance_factor(at)
            if factor is None or outcome.problem.observations - outcome.dof < 0.5:
                return None
            scale = dispersion(outcome)
            directions, dof = factor * scale.value**0.5, scale.dof
        flat = Formula.of(path.design.basis, directions.reshape(-1, directions.shape[-1]))
        pairs = zip(flat.parts, self.model.formula.parts, strict=False)
        centred = Formula(tuple(replace(part, means=own.means) for part, own in pairs))
        shapes = decompose(centred, self.model.encoding).shapes
        return Uncertainty({shape.sides: shape for shape in shapes}, len(directions), dof)

    def band(self, effect: Effect, level: float = LEVEL) -> Floats | None:
        """(2, outputs, cells): the low and the high end, or None where none would be valid."""
        if (known := self._uncertainty) is None:
            return None
        errors, tail = np.zeros_like(effect.values), np.array([(1 + level) / 2])
        if shape := known.shapes.get(effect.shape.sides):
            directions = on_grids(shape, effect.grids).reshape(known.directions, *errors.shape)
            errors = np.linalg.norm(directions, axis=0)
        if np.isfinite(known.dof):
            from scipy.special import stdtrit

            reach = errors * stdtrit(known.dof, tail)
        else:
            reach = errors * normal_scores(tail)
        return np.array([effect.values - reach, effect.values + reach])

    def band_words(self, level: float = LEVEL) -> str:
        """A sentence on what the bands mean."""
        problem = self.outcome.problem
        if self._uncertainty is None:
            cause = "terms were chosen on the same rows"
            cause = cause if problem.penalty.selects else "the fit is not a unique, finite optimum"
            return f"There is no band, because {cause}."
        words = f"The band is a {level * 100:g}% interval at each value"
        if self.outcome.choice.lam and self._block_dof is None:
            words += ", which leaves out the penalty's bias"
        if problem.validation.follows_dependence:
            words += ". It assumes independent rows, so with groups or time it may be too narrow"
        return f"{words}."

    def tables(self, level: float) -> dict[str, ResultTable]:
        require_level(level)
        return {s.name: self._table(self.of(s), level) for s in self.model.decomposition.shapes}

    def _table(self, effect: Effect, level: float) -> ResultTable:
        (outputs, count), band = effect.values.shape, self.band(effect, level)
        low, high = np.full((2, outputs, count), np.nan) if band is None else band
        cells = np.indices([grid.axis.cells for grid in effect.grids]).reshape(-1, count)
        names = made_unique((g.name for g in effect.grids), ["class", "effect", "low", "high"])
        columns: dict[str, Any] = {
            name: np.tile(grid.values[at], outputs)
            for name, grid, at in zip(names, effect.grids, cells, strict=True)
        }
        if outputs > 1 and self.model.classes is not None:
            columns["class"] = np.repeat(self.model.classes, count)
        columns |= {"effect": effect.values.ravel(), "low": low.ravel(), "high": high.ravel()}
        caption = f"What {effect.shape.name} adds to {score_words(self.model)}."
        return ResultTable(columns, f"{caption} {self.band_words(level)}")


def score_words(model: Model) -> str:
    """What the shapes add up to, for a sentence or an axis."""
    return "each class's score" if model.family.outputs > 1 else model.score_name
