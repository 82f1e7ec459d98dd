"""The posterior variance of a sum of shapes at any rows, and not only those in its sample."""

from typing import NamedTuple

import numpy as np

from snugfit.rows.source import Block, block_rows, linear_predictor
from snugfit.solvers.shapes.evidence import Posterior
from snugfit.solvers.shapes.hessian import Covariance
from snugfit.solvers.shapes.sample import Sample
from snugfit.solvers.shapes.sums import curvature_of, left_out_slopes
from snugfit.spec.arrays import Floats, Ints, Matrix
from snugfit.terms.block import TermBlock
from snugfit.terms.shapes.axis import Axis
from snugfit.terms.shapes.layout import Layout
from snugfit.terms.shapes.table import Table
from snugfit.validation.path import Problem
from snugfit.validation.scoring import HeldOut

# The search saw no need for the modes that a curve leaves out, so they get this share of their
# prior variance. With none, a 90% band covers 85% of a steep bend, and with all of it 96%.
OMITTED_SHARE = 0.2
# A penalty counts as learned from at least this many degrees of freedom.
MIN_DOF = 0.5


class ScoreVariances(NamedTuple):
    """What the variance of a score needs, for a dispersion of 1. It holds no rows.

    unseen : for each large category, the variance of a level that has no rows.
    """

    layout: Layout
    covariance: Covariance
    unseen: list[float]

    @classmethod
    def of(cls, fit: Posterior) -> "ScoreVariances":
        layout = fit.objective.layout
        large = layout.components[len(layout.dense) :]
        return cls(
            layout, fit.covariance, [1 / fit.penalties[layout.places[c].start] for c in large]
        )

    def by_group(self, X: Matrix) -> Floats:
        """(groups, outputs, rows): from the dense terms, and then from each large category."""
        rows = Block(X, np.zeros(X.shape[0])).cut(4 * block_rows(self.layout.dense_width))
        return np.concatenate([self._of_block(block) for block in rows], axis=-1)

    def _of_block(self, block: Block) -> Floats:
        layout, roots, diagonal = self.layout, self.covariance.roots, self.covariance.diagonal
        sample = Sample(block, block.numbers, np.ones(len(block.y)))
        sample.type = np.float64
        terms = sample.terms(layout.dense, after=sample.constant)
        groups = [np.array([np.square(root @ terms).sum(axis=0) for root in roots])]
        for large, unseen in zip(layout.components[len(layout.dense) :], self.unseen, strict=True):
            levels, known = sample.corners(large.axes[0])[0]
            own = diagonal[:, layout.places[large].start - layout.dense_width + levels]
            groups.append(np.where(known > 0, own, unseen))
        return np.array(groups)


def _by_penalties(fit: Posterior, penalties: Floats) -> Floats:
    """Return how far the coefficients move if each learned penalty is one standard error off.

    This is Kass and Steffey's first-order correction, in units of the noise, with shape
    (components, dense width).

    The logarithm of a variance that is learned from k degrees of freedom has a variance of 2 / k.
    """
    layout, (root,) = fit.objective.layout, fit.covariance.roots
    pulls, dof = penalties * fit.point.coef[0], layout.totals(fit.term_dof)
    forces = np.zeros((len(layout.dense), layout.dense_width))
    for force, component, own in zip(forces, layout.dense, dof, strict=False):
        place = layout.places[component]
        force[place] = pulls[place] * (2 / max(own, MIN_DOF) / fit.dispersion) ** 0.5
    return forces @ root.T @ root


class BandVariances(NamedTuple):
    """The variance of a single score, for confidence bands.

    It allows for the fine modes that its curves omit, and for the penalties having been learned.

    omitted : for each smooth curve, its axis and that variance at each cell.
    """

    fitted: ScoreVariances
    omitted: list[tuple[Axis, Floats]]

    @classmethod
    def of(cls, fit: Posterior, learned: Floats | None = None) -> "BandVariances":
        """`learned` is each term's penalty, if the fit was made under lighter ones."""
        learned = fit.penalties if learned is None else learned
        layout, information, omitted = fit.objective.layout, fit.hessian.grams[0][0, 0], []
        for components in layout.shapes.values():
            kinds = {component.kind: component for component in components}
            if (smooth := kinds.get("smooth")) and "rough" not in kinds:
                (axis, vectors, spectrum), last = smooth.modes[0], smooth.picks[0, -1]
                # The further modes follow the same prior, and are nearly orthogonal over the rows.
                priors = spectrum[last + 1 :] / spectrum[last] * smooth.scale[-1] ** 2
                priors *= OMITTED_SHARE / learned[layout.places[smooth].start]
                omitted.append(
                    (axis, priors / (1 + priors * information) @ vectors[last + 1 :] ** 2)
                )
        fitted, (root,) = ScoreVariances.of(fit), fit.covariance.roots
        # A lighter penalty causes less bias than the posterior variance allows for.
        lighter = fit.penalties < learned
        biasing = fit.penalties * np.divide(
            fit.penalties, learned, np.ones(len(learned)), where=lighter
        )
        if (spared := (fit.penalties - biasing)[: len(root)]).any():
            values, vectors = np.linalg.eigh(root * spared @ root.T)
            root = (vectors * np.sqrt(np.maximum(1 - values, 0))).T @ root
        roots = [np.vstack([root, _by_penalties(fit, biasing)])]
        covariance = Covariance(roots, fit.covariance.diagonal)
        return cls(fitted._replace(covariance=covariance), omitted)

    def total(self, X: Matrix) -> Floats:
        """Return each row's variance, for a dispersion of 1."""
        if not X.shape[0]:
            return np.empty(0)
        total = self.fitted.by_group(X)[:, 0].sum(axis=0)
        for axis, variances in self.omitted:
            total += Table((axis,)).combine(X, variances[None])[0]
        return total


def left_out(
    problem: Problem, fit: Posterior, basis: TermBlock, coef: Floats, numbers: Ints
) -> HeldOut:
    """As `Posterior.left_out_scores`, for the training rows with these numbers.

    coef : the fit's coefficients on the columns of `basis`.
    """
    family, numbers = fit.objective.family, np.setdiff1d(numbers, problem.validation.unscored)
    block = problem.rows.pick(numbers)
    parts = [basis.combine(part.X, coef) for part in block.cut(block_rows(basis.cells_per_row))]
    scores = linear_predictor(np.hstack(parts), block.offset)
    mean, variances = family.mean(scores), ScoreVariances.of(fit.restricted).by_group(block.X)
    leverages = variances * curvature_of(family, mean, block.y) * block.counts
    odds = (variances / np.maximum(1 - leverages, 1e-6)).sum(axis=0)
    scores += odds * left_out_slopes(family, mean, block.y) * block.counts
    return HeldOut(numbers, block.y, block.counts, scores, family)
