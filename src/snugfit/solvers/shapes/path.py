"""A sum of shapes at each of several values of `lam`, which multiplies every learned penalty."""

from collections.abc import Callable, Sequence

import numpy as np

from snugfit.solvers.shapes.evidence import Posterior, solve
from snugfit.solvers.shapes.monotone import Constraint, MonotonePosterior
from snugfit.solvers.shapes.new_rows import left_out
from snugfit.solvers.shapes.objective import objective_of
from snugfit.solvers.shapes.sample import draw_sample
from snugfit.solvers.shapes.validating import Scored, leaves_one_out, refit_split, score
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import Note
from snugfit.spec.numbers import values_of
from snugfit.terms.design import Design
from snugfit.terms.shapes.monotone import drop_flat, make_monotone
from snugfit.terms.shapes.tabulation import Prior, Tabulation
from snugfit.terms.tails import damped
from snugfit.validation.path import Candidates, Path, Problem
from snugfit.validation.scoring import HeldOut

# The values of lam that show the way from underfitting to overfitting.
DIAL = 10.0 ** np.arange(5, -3.1, -0.5)
# A fit that may be chosen ends this near its minimum, in log likelihood, plus this for each dof.
TOLERANCE, DOF_TOLERANCE = 1e-4, 2e-3
# Tables are rounded to this share of the scores' spread or, if less, this share of the noise.
SPREAD_KEPT, NOISE_KEPT = 1e-6, 1e-4
# A monotone shape is flat if its size is below this share of the overall mean's standard error.
FLAT = 0.1
# Standard errors are summed over this many directions at a time.
DIRECTIONS = 128

STOPPED_SHORT = Note(
    "The monotone fit stopped short of its optimum. The constraint holds, but the error, and so "
    "the constraint's cost, may be overstated."
)


def at_lam(fit: Posterior, prior: Prior, lam: float) -> Posterior:
    """Fit the same components under `lam` times their learned penalties, starting from `fit`."""
    variances, objective = prior.variances / max(lam, 1e-30), fit.objective
    tolerance = TOLERANCE + (DOF_TOLERANCE * fit.dof if objective.passes else 0)
    hessian = fit.hessian if objective.family.quadratic else None
    point = objective.at(fit.point.coef) if objective.passes else fit.point
    return fit.constrain(solve(objective, point, variances, prior.dispersion, tolerance, hessian))


def design_of(problem: Problem, fit: Posterior) -> Design:
    """The design that holds this fit's components, and its penalties as those of a `lam` of 1."""
    objective = fit.objective
    bounded = objective.family.support[0] == 0 and objective.family.support[1] == np.inf
    tabulation = Tabulation.of(objective.layout, objective.sample.mass, problem.rows.width, bounded)
    prior, basis = (
        Prior(tabulation, fit.variances, fit.dispersion, fit.point.coef),
        tabulation.basis,
    )
    return Design(basis, 1, np.full(basis.width, np.nan), prior=prior)


def shapes_path(problem: Problem, design: Design) -> "ShapesPath":
    """Fit a design's shapes at the problem's values of lam, or else along the whole `DIAL`."""
    prior = design.prior
    assert prior is not None
    lams = DIAL if problem.penalty.lam is None else values_of(problem.penalty.lam)
    objective = objective_of(problem, draw_sample(problem), prior.tabulation.layout)
    middle = solve(objective, objective.at(prior.coef), prior.variances, prior.dispersion, 1.0)
    constraint = None if problem.signs is None else Constraint.of(prior.tabulation, problem.signs)
    found: dict[float, Scored] = {}
    for side in np.sort(lams[lams >= 1]), np.sort(lams[lams < 1])[::-1]:
        fit = middle
        for lam in side.tolist():
            fit = at_lam(fit, prior, lam)
            found[lam] = score(problem, constraint.imposed_on(fit) if constraint else fit)
    return ShapesPath(problem, design, lams, [found[lam] for lam in lams.tolist()])


class ShapesPath(Path):
    """Its coefficients are those of the design's tables, and then the slopes of its tails."""

    def __init__(
        self, problem: Problem, design: Design, lams: Floats, fits: Sequence[Scored]
    ) -> None:
        super().__init__(problem, design)
        assert design.prior is not None
        self.fits, self.tabulation = fits, design.prior.tabulation
        rows = [(each.fit.dof, each.train_error, each.error, each.se) for each in fits]
        size = design.width - 1 - 2 * len(self.tabulation.curves)
        self.candidates = Candidates(lams, np.full(len(lams), size), *np.array(rows).T)

    def coef(self, index: int) -> Floats:
        fit = self.fits[index].fit
        return self._tabulated(fit, fit.point.coef)

    def notes(self, index: int) -> Sequence[Note]:
        fit = self.fits[index].fit
        return [STOPPED_SHORT] if isinstance(fit, MonotonePosterior) and not fit.converged else []

    def split_coefs(self, index: int) -> Floats:
        fit, splits = self.fits[index].fit, range(self.problem.validation.folds.count)
        coefs = self.fits[index].split_coefs or (
            refit_split(self.problem, fit, split).point.coef for split in splits
        )
        return np.array([self._tabulated(fit, coef) for coef in coefs])

    def held_out(self, index: int) -> HeldOut:
        held = self.fits[index].held
        assert held is not None
        return held

    def held_out_scorer(self, index: int) -> Callable[[Ints], HeldOut]:
        if not leaves_one_out(self.problem.validation):
            return super().held_out_scorer(index)
        coef, fit = self.coef(index), self.fits[index].fit
        return lambda numbers: left_out(self.problem, fit, self.design.basis, coef, numbers)

    def _tabulated(self, fit: Posterior, coef: Floats) -> Floats:
        tabulation = self.tabulation
        constant, tables = tabulation.tables(coef - coef.mean(axis=0) * (len(coef) > 1))
        slopes = []
        for curve, variances in zip(tabulation.curves, self._slope_variances(fit), strict=True):
            slope = tables[curve,] @ tabulation.end_slopes[curve].table.T
            slopes.append(slope if curve.straight else damped(slope, variances))
        decimals = _decimals(fit)
        if (signs := self.problem.signs) is not None:
            tables = {key: _rounded(table, decimals) for key, table in tables.items()}
            mean_error = (fit.dispersion / fit.hessian.grams[0][0, 0]) ** 0.5
            drop_flat(tabulation, tables, signs, FLAT * mean_error)
            largest = max([1e-280, *(np.abs(table).max() for table in tables.values())])
            unit = 1e-12 * largest if decimals is None else 10.0**-decimals
            make_monotone(tabulation, tables, signs, unit)
            for curve, ends in zip(tabulation.curves, slopes, strict=True):
                ends[(signs[curve.axis.input] * ends < 0) | ~tables[curve,].any()] = 0
        values = _rounded(np.hstack([coef[:, :0], *tables.values()]), decimals)
        return np.column_stack([constant, values, *slopes])

    def _slope_variances(self, fit: Posterior) -> Floats:
        """(curves, outputs, 2): how unsure each curve's own components are of its end slopes."""
        tabulation, layout = self.tabulation, fit.objective.layout
        rows = np.zeros((len(tabulation.curves), 2, layout.dense_width))
        for own, curve in zip(rows, tabulation.curves, strict=True):
            slopes = tabulation.end_slopes[curve]
            for component in layout.shapes.get((curve,), ()):
                own[:, layout.places[component]] = (
                    slopes.table @ component.terms_on(slopes.axes[0]).T
                )
        variances = [((rows @ root.T) ** 2).sum(axis=-1) for root in fit.covariance.roots]
        return fit.dispersion * np.stack(variances, axis=1)

    def coef_errors(self, index: int) -> Floats:
        """The posterior standard deviations, which allow for the penalty's bias as well."""
        fit, tabulation = self.fits[index].fit, self.tabulation
        layout, variances = fit.objective.layout, []
        for root, diagonal in zip(fit.covariance.roots, fit.covariance.diagonal, strict=True):
            total = np.zeros(self.design.width - 2 * len(tabulation.curves))
            for first in range(0, len(root), DIRECTIONS):
                directions = np.pad(root[first : first + DIRECTIONS], [(0, 0), (0, len(diagonal))])
                constant, tables = tabulation.tables(directions)
                total += (np.column_stack([constant, *tables.values()]) ** 2).sum(axis=0)
            starts = dict(
                zip(tables, np.cumsum([1, *(t.shape[1] for t in tables.values())]), strict=False)
            )
            for component in layout.components[len(layout.dense) :]:
                own = np.append(np.zeros(len(root)), diagonal)[layout.places[component]]
                total[starts[component.predictors] :][: len(own)] += own
            variances.append(fit.dispersion * total)
        return np.sqrt(np.hstack([variances, *self._slope_variances(fit)]))

    def block_dof(self, index: int) -> Floats:
        """A shape that only holds the simpler part of a pair has none of its own."""
        fit, tabulation = self.fits[index].fit, self.tabulation
        layout, dof = fit.objective.layout, fit.term_dof
        shapes = [
            sum(dof[layout.places[component]].sum() for component in layout.shapes.get(key, ()))
            for key in tabulation.axes
        ]
        return np.array([dof[0], *shapes, *[0.0] * len(tabulation.curves)])


def _rounded(values: Floats, decimals: int | None) -> Floats:
    return values if decimals is None else values.round(decimals)


def _decimals(fit: Posterior) -> int | None:
    """How many to keep. Those far below the noise would double a file or an export."""
    noise = (fit.dispersion / max(float(fit.hessian.weights.mean()), 1e-300)) ** 0.5
    unit = min(SPREAD_KEPT * float(fit.point.scores.std()), NOISE_KEPT * noise)
    return int(np.ceil(-np.log10(unit))) if 1e-15 < unit < 1e15 else None
