"""The route for a search on many columns: fit and estimate every penalty without a Hessian.

In the canonical basis the Hessian would be diagonal if all rows had the same curvature, so its
diagonal is a good preconditioner. Leave-one-out errors are estimated from a diagonal too. The
best penalty is then validated on its true Hessian, and the estimates are scaled to agree with it.
Full Hessians take over from the first penalty that is too weak for all this.
"""

from dataclasses import dataclass, replace

import numpy as np

from snugfit.rows.source import MAX_CACHED_CELLS, Block
from snugfit.solvers.glm.fits import TOLERANCE, Fits, GlmSolver
from snugfit.solvers.glm.interpolated import SHORT_LIST, hermite_spline, solve_list
from snugfit.solvers.glm.lam_range import (
    STEP,
    given_lams,
    next_in_range,
    remaining,
    sparse_subset,
)
from snugfit.solvers.glm.path import GlmPath
from snugfit.solvers.glm.search import solve_range
from snugfit.solvers.glm.tall import for_tall_rows, sample_size
from snugfit.solvers.glm.task import Results, Task, estimated, prepare
from snugfit.spec import progress
from snugfit.spec.arrays import Floats
from snugfit.spec.numbers import values_of
from snugfit.terms.design import Design
from snugfit.validation.path import Problem
from snugfit.validation.scoring import scores_of, tally

# With fewer coefficients, or rows times their square, Hessians are cheap enough for every penalty.
MIN_UNKNOWNS, MIN_WORK = 48, 2e6
# With fewer than this, so are Hessians that start from a sample of very many rows.
MIN_TALL_UNKNOWNS = 150
ESTIMATE_TOLERANCE = 1e-8
# Hessians are the quicker way for fits that need more steps than this.
MAX_STEPS = 30
# Penalties are fitted this many at a time from a cold start. From warm starts, as many as have this
# number of scores in all.
BATCH, MAX_BATCH_SCORES = 7, 2**19
# The common curvature is refined so many times.
ROUNDS = 4
# A leverage within this of 1 marks a row with a term to itself, whose error cannot be estimated.
MIN_LEVERAGE_GAP = 0.01
# Keeps the curvature of a row that is fitted perfectly within float32's range.
MIN_CURVATURE = 1e-12
# Estimates are trusted this far below the best penalty, if they missed there by under this share.
TRUSTED_RATIO, MAX_MISFIT = 30, 0.005


def diagonal_pays(problem: Problem, design: Design) -> bool:
    """Return whether Hessians would be the main cost of a search with `cv="auto"`."""
    lam, rows = problem.penalty.lam, problem.rows.count
    unknowns = min(design.width, rows)
    many = lam is None or len(values_of(lam)) > SHORT_LIST
    automatic = problem.validation.automatic and problem.rule in ("auto", "min")
    costly = unknowns >= max(MIN_UNKNOWNS, (MIN_WORK / rows) ** 0.5)
    held = rows * unknowns <= MAX_CACHED_CELLS
    tall = unknowns < MIN_TALL_UNKNOWNS and sample_size(rows, unknowns) > 0
    return many and automatic and costly and held and not tall


def diagonal_path(problem: Problem, design: Design) -> GlmPath:
    task = prepare(problem, design)
    given = given_lams(task)
    estimates: Results = {}
    complete = False
    if task.is_well_scaled:
        estimator = _estimator_for(task.solver)
        if given is None:
            estimates, complete = _estimate_range(task, estimator)
        else:
            estimates, complete = _estimate_list(estimator, given)
    if complete:
        # The diagonal served every fit, which shows that the Hessians are well-conditioned.
        task, results = task.with_float32_hessians(), estimates
    else:
        task = for_tall_rows(task)
        results = estimates
        if estimates:
            results = rescaled(validated(task, estimates, min(estimates)), estimates)
        results = solve_range(task, results) if given is None else solve_list(task, given, results)
    lams = np.array(list(results)) if given is None else given
    # Estimates are erratic near the point at which they fail, and may misplace the minimum.
    neighbours = 0 if complete else 1
    while (lam := _next_to_validate(task, lams, results, estimates, neighbours)) is not None:
        if lam in estimates:
            results = rescaled(validated(task, results, lam), estimates)
        else:
            results = results | task.results_of(task.exact_fit(results, lam))
    return GlmPath(task, lams, results)


@dataclass(frozen=True, eq=False)
class _Estimator:
    """A solver on diagonal Hessians, all its rows, and the squares of their columns."""

    solver: GlmSolver
    block: Block
    squares: Floats

    def extend(self, estimates: Results, lams: Floats, batch: int) -> tuple[Results, bool]:
        """Add descending penalties until one is too hard, and say whether all were added."""
        for start in range(0, len(lams), batch):
            progress.report("Fitting penalties", len(estimates), len(estimates) + len(lams) - start)
            some = lams[start : start + batch]
            fits = _fit(self.solver, some, self._starts(estimates, some), ESTIMATE_TOLERANCE)
            rows = self._scores(fits)
            good = int(np.cumprod(fits.converged & np.isfinite(rows).all(axis=1)).sum())
            estimates = estimates | estimated(some[:good], fits.coef[:good], rows[:good])
            if good < len(some):
                return estimates, False
        return estimates, True

    def _starts(self, estimates: Results, lams: Floats) -> Floats:
        """Return warm starts: interpolated between the fits so far, or else the last of them."""
        if not estimates:
            return np.tile(self.solver.start, (len(lams), 1))
        known = sparse_subset(np.array(sorted(estimates, reverse=True)))[::-1]
        if len(known) < 2 or lams[0] < known[0]:
            return np.tile(estimates[known[0]].coef, (len(lams), 1))
        coefs = np.array([estimates[lam].coef for lam in known])
        return hermite_spline(np.log(known), coefs, np.log(lams))

    def _scores(self, fits: Fits) -> Floats:
        """Estimate each fit's dof, train_error, cv_error and cv_se, or give NaN: (fits, 4).

        Leverages need x'H⁻¹x. To make H diagonal, the rows' curvatures are replaced by the one
        common value that leaves the sum of the leverages unchanged when any row's own is put
        back. This is the coherent potential approximation.
        """
        block, family = self.block, self.solver.likelihood.family
        ridge, counts = self.solver.ridge(fits.lam), block.counts.astype(np.float32)
        scores = block.scores(fits.coef[:, None])
        mean = family.mean(scores)
        own = np.maximum(family.curvature(mean, block.y)[:, 0], MIN_CURVATURE).astype(np.float32)
        common = own.mean(axis=1, keepdims=True)
        for _ in range(ROUNDS):
            forms = (1 / (common + ridge)).astype(np.float32) @ self.squares.T * counts
            leverage_gaps = 1 - common * forms
            # Each row's x'H⁻¹x, under the Hessian of the other rows.
            loo_forms = forms / np.maximum(leverage_gaps, MIN_LEVERAGE_GAP)
            shares = forms / (1 + own * loo_forms)
            common = (np.vecdot(shares, own) / shares.sum(axis=1))[:, None]
        dof = np.sum(1 - 1 / (1 + own * loo_forms), axis=1, dtype=float)
        left_out = scores + loo_forms[:, None] * family.gradient(mean, block.y)
        validation = scores_of(tally(family.errors(left_out, block.y), block.weights))
        rows = np.array([dof, self.solver.train_errors(fits), *validation]).T
        return np.where(leverage_gaps.min(axis=1, keepdims=True) < MIN_LEVERAGE_GAP, np.nan, rows)


def on_diagonal(solver: GlmSolver) -> GlmSolver:
    likelihood = replace(solver.likelihood, diagonal=True, curvature_type=np.float32)
    return replace(solver, likelihood=likelihood, max_steps=MAX_STEPS)


def _estimator_for(solver: GlmSolver) -> _Estimator:
    block = solver.likelihood.rows.whole()
    return _Estimator(on_diagonal(solver), block, np.square(block.X, dtype=np.float32))


def _fit(solver: GlmSolver, lams: Floats, starts: Floats, tolerance: float) -> Fits:
    return Fits.of(lams, solver.solve_from(lams[:, None], starts[:, None], None, tolerance))


def _estimate_range(task: Task, estimator: _Estimator) -> tuple[Results, bool]:
    """Estimate the automatic range as far as can be, and say whether that was all of it."""
    estimates: Results = {}
    complete = True
    while complete and len(lams := next_in_range(task, estimates, BATCH, 2)):
        estimates, complete = estimator.extend(estimates, lams, BATCH)
    return estimates, complete


def _estimate_list(estimator: _Estimator, lams: Floats) -> tuple[Results, bool]:
    """Estimate a list as far as can be: a few penalties first, and from them those between."""
    estimates, complete = estimator.extend({}, sparse_subset(remaining(lams, {})), BATCH)
    between = remaining(lams[lams > min(estimates, default=np.inf)], estimates)
    batch = max(MAX_BATCH_SCORES // len(estimator.block.y), BATCH)
    estimates, filled = estimator.extend(estimates, between, batch)
    return estimates, complete and filled


def validated(task: Task, results: Results, lam: float) -> Results:
    """Return `results` with this penalty solved in full, and validated on its true Hessian."""
    solver = task.solver
    fit = _fit(on_diagonal(solver), np.array([lam]), results[lam].coef[None], TOLERANCE)
    fit = solver.with_exact_inverse(fit)[0]
    if not fit.converged[0]:
        fit = solver.with_exact_inverse(solver.finish(fit))[0]
    return results | task.results_of(fit)


def _next_to_validate(
    task: Task, lams: Floats, results: Results, estimates: Results, neighbours: int
) -> float | None:
    """Return the best penalty, or one of so many `neighbours` on each side, if it is an estimate.

    Next, if the estimates were off or run far below the best, return the weakest estimated
    penalty, so that the others lie between two that are validated.
    """
    best, ordered = task.best(results, lams), sorted(results)
    at = ordered.index(best)
    for lam in (best, *ordered[max(at - neighbours, 0) : at + neighbours + 1]):
        if results[lam].is_estimate:
            return lam
    weakest, ratios = min(estimates, default=best), _optimism_ratios(results, estimates).values()
    doubted = weakest < best / TRUSTED_RATIO or any(abs(r - 1) > MAX_MISFIT for r in ratios)
    return weakest if doubted and results[weakest].is_estimate else None


def _optimism_ratios(results: Results, estimates: Results) -> dict[float, float]:
    """Return the true optimism over its estimate, at each penalty where both are known."""
    return {
        lam: max(results[lam].cv_error - estimate.train_error, 1e-12)
        / max(estimate.optimism, 1e-12)
        for lam, estimate in estimates.items()
        if not results[lam].is_estimate
    }


def rescaled(results: Results, estimates: Results, exact_at_top: bool = True) -> Results:
    """Scale the optimism of the remaining estimates to agree with the validated penalties.

    exact_at_top : whether the estimates need no scaling where the penalty leaves only a constant.
    """
    top = {max(results) * STEP: 1.0} if exact_at_top else {}
    ratios = top | _optimism_ratios(results, estimates)
    known, values = np.transpose(sorted(ratios.items()))
    scales = np.interp(np.log(list(estimates)), np.log(known), values)
    return results | {
        lam: estimate._replace(cv_error=estimate.train_error + scale * estimate.optimism)
        for (lam, estimate), scale in zip(estimates.items(), scales, strict=True)
        if results[lam].is_estimate
    }
