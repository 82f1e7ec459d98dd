"""Score a fitted sum of shapes on held-out rows, under whichever kind of validation was asked."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from snugfit.rows.source import Block, block_rows, linear_predictor
from snugfit.solvers.shapes.evidence import Posterior, solve
from snugfit.solvers.shapes.hessian import weighted_gram
from snugfit.spec.arrays import Floats
from snugfit.terms.shapes.table import Table
from snugfit.validation.path import Problem
from snugfit.validation.scoring import HeldOut, fold_scores, scores_of, tally
from snugfit.validation.splits import Validation

# A split's fit may stop this far from its minimum, in log likelihood, plus this for each dof.
TOLERANCE, DOF_TOLERANCE = 0.01, 0.002


class Scored(NamedTuple):
    """A fit and its mean errors. `held` is None, and the last two NaN, if it is not validated.

    split_coefs : its coefficients in each split that was refitted.
    """

    fit: Posterior
    train_error: float
    held: HeldOut | None = None
    error: float = np.nan
    se: float = np.nan
    split_coefs: tuple[Floats, ...] = ()


def leaves_one_out(validation: Validation) -> bool:
    """Return whether shapes use leave-one-out, which also replaces automatic shuffled folds."""
    return validation.kind == "loo" or (validation.automatic and not validation.structured)


def score(problem: Problem, fit: Posterior) -> Scored:
    family, validation = fit.objective.family, problem.validation
    total = family.error_scale * fit.point.sums.loss
    if not family.reports_loss:
        total = fit.objective.total(fit.point, lambda b, s: family.errors(s, b.y) @ b.counts)
    scored = Scored(fit, float(total / problem.weight))
    if validation.kind == "none":
        return scored
    if validation.holdout:
        return _on_holdout(problem, scored)
    if leaves_one_out(validation):
        return _leaving_one_out(problem, scored)
    return _in_splits(problem, scored)


def _on_sample(problem: Problem, fit: Posterior, scores: Floats) -> HeldOut:
    """The rows of the problem's own sample that have a held-out score, which is not NaN."""
    sample = fit.objective.sample
    at = sample.numbers.searchsorted(problem.sample)
    at = at[~np.isnan(scores[0, at])]
    y, weights = sample.block.y[at], sample.block.counts[at]
    return HeldOut(sample.numbers[at], y, weights, scores[:, at], fit.objective.family)


def _leaving_one_out(problem: Problem, scored: Scored) -> Scored:
    fit = scored.fit
    family, sample, scores = fit.objective.family, fit.objective.sample, fit.left_out_scores
    unscored = np.isin(sample.numbers, problem.validation.unscored)
    errors, weights = family.errors(scores, sample.block.y), sample.weights * ~unscored
    (error,), (se,) = scores_of(tally(errors[None], weights))
    if fit.objective.passes:
        # The training error is known on every row, so only the small excess is estimated.
        fitted = np.average(family.errors(fit.point.scores, sample.block.y), weights=weights)
        error += scored.train_error - fitted
        se *= (len(errors) / problem.rows.count) ** 0.5
    held = _on_sample(problem, fit, np.where(unscored, np.nan, scores))
    return scored._replace(held=held, error=float(error), se=float(se))


def _on_holdout(problem: Problem, scored: Scored) -> Scored:
    fit, rows = scored.fit, problem.validation.holdout
    assert rows is not None
    family, layout, coef = fit.objective.family, fit.objective.layout, fit.point.coef
    tables = layout.tables(coef, layout.axes).values()

    def scores(block: Block) -> Floats:
        total = np.repeat(coef[:, :1], len(block.y), axis=1)
        for axes, table in tables:
            total += Table(axes).combine(block.X, table.reshape(len(coef), -1))
        return linear_predictor(total, block.offset)

    sums = rows.reduce(
        lambda b: tally(family.errors(scores(b), b.y)[None], b.weights), block_rows(16)
    )
    (error,), (se,) = scores_of(sums)
    block = rows.pick(problem.sample)
    held = HeldOut(problem.sample, block.y, block.counts, scores(block), family)
    return scored._replace(held=held, error=float(error), se=float(se))


def refit_split(problem: Problem, fit: Posterior, split: int) -> Posterior:
    """Fit the training rows of one split, under the same penalties."""
    objective = replace(fit.objective, folds=problem.validation.folds, split=split)
    weights, hessian = objective.curvatures(fit.point), None
    removed = fit.objective.curvatures(fit.point) - weights
    rows = np.flatnonzero(removed.any(axis=0))
    point = objective.at(fit.point.coef)
    if removed.min() >= 0 and 0 < 3 * len(rows) < removed.shape[1]:
        # Taking a few rows out of the Hessian costs less than making it anew.
        kept = fit.hessian.weights * (weights > 0)
        terms, lost = objective.terms[:, rows], (fit.hessian.weights - kept)[:, rows]
        pairs = zip(fit.hessian.grams, lost, strict=True)
        grams = [gram - weighted_gram(terms, own) for gram, own in pairs]
        hessian = fit.hessian._replace(grams=grams, diagonal=point.sums.curvature, weights=kept)
    tolerance = TOLERANCE + DOF_TOLERANCE * fit.dof
    return fit.constrain(solve(objective, point, fit.variances, fit.dispersion, tolerance, hessian))


def _in_splits(problem: Problem, scored: Scored) -> Scored:
    fit, folds = scored.fit, problem.validation.folds
    family, cells = fit.objective.family, folds.cell_of(fit.objective.sample.numbers)
    scores, sums, coefs = np.full_like(fit.point.scores, np.nan), [], []
    for split in range(folds.count):
        own, tests = refit_split(problem, fit, split), folds.test[split]

        def tested(block: Block, scores: Floats, tests: Floats = tests) -> Floats:
            weights = tests[folds.cell_of(block.numbers)] * block.counts
            return tally(np.where(weights > 0, family.errors(scores, block.y), 0)[None], weights)

        sums.append(own.objective.total(own.point, tested))
        first = (tests[cells] > 0) & np.isnan(scores[0])
        scores[:, first] = own.point.scores[:, first]
        coefs.append(own.point.coef)
    each = np.array(sums)
    (error,), (se,) = (
        scores_of(each[0]) if len(each) == 1 else fold_scores(each[:, 3].T, each[:, 1, 0])
    )
    held = _on_sample(problem, fit, scores)
    return scored._replace(held=held, error=float(error), se=float(se), split_coefs=tuple(coefs))
