"""A path that was found on a smoothed loss, whose chosen fit is solved on the V-shaped one."""

from collections.abc import Callable, Sequence

import numpy as np

from snugfit.rows.source import MAX_CACHED_CELLS, Block
from snugfit.solvers.glm.likelihood import MAX_HESSIAN
from snugfit.solvers.glm.path import GlmPath
from snugfit.solvers.lasso.groups import column_groups
from snugfit.solvers.newton.hessians import invert
from snugfit.solvers.quantile import interior_point
from snugfit.solvers.quantile.groups import grouped_coef
from snugfit.solvers.quantile.interior_point import Programme
from snugfit.solvers.quantile.reduction import exact_coef
from snugfit.solvers.ridge.canonical import canonical
from snugfit.solvers.ridge.spectrum import ridge_terms
from snugfit.spec.arrays import Bools, Floats, Ints
from snugfit.spec.errors import Note
from snugfit.terms.ranges import measure_ranges
from snugfit.validation.path import Path
from snugfit.validation.scoring import HeldOut, mean_errors

# A term stays out of a lasso if its slope exceeds its penalty by no more than this share.
SLACK = 1e-7
# A term that crosses its bound is dropped. More drops than this are taken for a cycle.
MAX_DROPS = 50

SMOOTHED = Note(
    "The problem is too large or too ill-conditioned to solve exactly, so this is the fit of a "
    "slightly smoothed loss."
)


class ExactPath(Path):
    """Solves a chosen candidate exactly. Validation errors and dof stay the `smoothed` path's."""

    def __init__(self, smoothed: Path) -> None:
        super().__init__(smoothed.problem, smoothed.design)
        self.smoothed, self.candidates = smoothed, smoothed.candidates
        self._exact: dict[int, Floats | None] = {}

    def coef(self, index: int) -> Floats:
        if index not in self._exact:
            dense = self.problem.penalty.quadratic and self.problem.signs is None
            solver = _ridge_coef if dense else _sparse_coef
            self._exact[index] = solver(self.smoothed, index)
        found = self._exact[index]
        return self.smoothed.coef(index) if found is None else found[None].copy()

    def confirm(self, index: int) -> None:
        """Also bring the candidate's size and training error to those of its exact fit."""
        self.smoothed.confirm(index)
        self.candidates, coef = self.smoothed.candidates, self.coef(index)
        rows, family = self.problem.term_rows(self.design), self.problem.family
        self.candidates.train_error[index] = mean_errors(rows, family, coef[None])[0]
        if self.problem.penalty.selects:
            self.candidates.size[index] = np.count_nonzero(coef[0, 1:])

    def notes(self, index: int) -> Sequence[Note]:
        self.coef(index)
        notes = self.smoothed.notes(index)
        return [*notes, SMOOTHED] if self._exact[index] is None else notes

    def coefs(self) -> Floats:
        return self.smoothed.coefs()

    def split_coefs(self, index: int) -> Floats:
        return self.smoothed.split_coefs(index)

    def dof(self, index: int) -> float:
        return self.smoothed.dof(index)

    def covariance_factor(self, index: int) -> Floats | None:
        return self.smoothed.covariance_factor(index)

    def posterior_factor(self, index: int) -> Floats | None:
        return self.smoothed.posterior_factor(index)

    def held_out(self, index: int) -> HeldOut:
        return self.smoothed.held_out(index)

    def held_out_scorer(self, index: int) -> Callable[[Ints], HeldOut]:
        return self.smoothed.held_out_scorer(index)


def _optimum(
    path: Path, block: Block, X: Floats, start: Floats, l1: Floats, ridge: Floats
) -> interior_point.Optimum:
    """Solve on a block, with the columns X. An L1 penalty is one more row for each term."""
    kink, penalised = path.problem.family.kink, np.flatnonzero(l1)
    assert kink is not None
    sizes = np.abs(block.y - X @ start)
    # The residuals of a perfect fit are only rounding, to which no tolerance can be relative.
    scale = float(np.median(sizes[sizes > 0])) if sizes.any() else 1e-100
    scale = max(scale, 1e-4 * float(np.median(np.abs(block.y))))
    # A penalty's row is scaled like a row of data, so that their residuals are of similar size.
    lengths = np.sqrt(np.mean(X[:, penalised] ** 2, axis=0)) + (~X[:, penalised].any(axis=0))
    more = np.zeros((len(penalised), len(start)))
    more[np.arange(len(penalised)), penalised] = lengths
    above, below = (np.append(slope * block.counts, l1[penalised] / lengths) for slope in kink)
    y = np.append(block.y, np.zeros(len(penalised)))
    found = interior_point.solve(
        Programme(np.vstack([X, more]), y, above, below, ridge), start, scale
    )
    duals, pulls = np.split(found.duals, [len(block.y)])
    # By complementary slackness a term is 0, or its dual is at a bound. Take whichever is closer.
    room = 1 - np.abs(pulls) * lengths / l1[penalised]
    found.coef[penalised[np.abs(found.coef[penalised]) * lengths / scale < room]] = 0
    return found._replace(duals=duals)


def _ridge_coef(path: Path, index: int) -> Floats | None:
    """Solve in the canonical basis, where the ridge is diagonal and no column is dependent."""
    problem, design, lam = path.problem, path.design, float(path.candidates.lam[index])
    rank = min(design.width, problem.rows.count)
    if rank > MAX_HESSIAN or rank * design.width > MAX_CACHED_CELLS:
        return None
    basis = path.task.basis if isinstance(path, GlmPath) else canonical(problem, design, lam)
    directions, guess = basis.lift(np.eye(len(basis.roughness))), path.coef(index)[0]
    ridge, zeros = ridge_terms(np.array([lam]), basis.roughness)[0], np.zeros(len(directions))

    def solve(block: Block) -> Floats | None:
        X = block.X @ directions.T
        start = invert((X.T @ X)[None], zeros[None])[0] @ (block.X @ guess @ X)
        found = _optimum(path, block, X, start, zeros, ridge)
        return found.coef @ directions if found.converged else None

    return exact_coef(problem.term_rows(design), guess, len(directions), solve)


def _by_column(
    path: Path, guess: Floats, l1: Floats, l2: Floats, groups: Ints, live: Bools, norms: Floats
) -> Floats | None:
    """Solve under a group penalty. `norms` are the root mean squares of the terms."""

    def solve(block: Block) -> Floats | None:
        def fit(working: Bools, l1: Floats, ridge: Floats) -> interior_point.Optimum:
            unit, coef = norms[working], np.zeros(len(guess))
            if len(unit) > MAX_HESSIAN:
                return interior_point.Optimum(coef, coef, converged=False)
            X, start = block.X[:, working] / unit, guess[working] * unit
            best = _optimum(path, block, X, start, l1[working] / unit, ridge[working] / unit**2)
            coef[working] = best.coef / unit
            return best._replace(coef=coef, duals=best.duals @ block.X)

        little = 0.01 * np.median(np.abs(block.y - block.X @ guess)) / norms
        return grouped_coef(fit, guess, l1, l2, groups, live, little)

    rows = path.problem.term_rows(path.design)
    return exact_coef(rows, guess, int(np.count_nonzero(guess)), solve)


def _sparse_coef(path: Path, index: int) -> Floats | None:
    """Solve on the smoothed fit's terms and on any others that a lasso or a bound lets enter."""
    problem, design, guess = path.problem, path.design, path.coef(index)[0]
    rows, found = problem.term_rows(design), path.candidates
    if min(rows.count, 8 * int(np.count_nonzero(guess))) * design.width > MAX_CACHED_CELLS:
        return None
    ranges = measure_ranges(rows)
    strengths = design.strengths(ranges.mean, ranges.spread)
    live = np.isfinite(strengths.l1)
    mix = float(found.others["mix"][index]) if "mix" in found.others else 0.0
    l1, l2 = (found.lam[index] * np.where(live, each, 0) for each in strengths)
    l1, l2 = mix * l1, (1 - mix) * l2
    working = live & ((guess != 0) | (np.arange(design.width) == 0))
    norms = np.where(live, np.hypot(ranges.mean, ranges.spread), 1)

    if problem.penalty.by == "column":
        groups = column_groups(problem, design, live & (strengths.l1 > 0))
        roots = np.sqrt(np.bincount(groups))[groups]
        l1, l2 = roots * l1, roots * l2
        if roots.max() > 1 and l1.any():
            return _by_column(path, guess, l1, l2, groups, live, norms)

    signs = problem.slope_signs(design)
    signs = np.zeros(design.width) if signs is None else signs

    def solve(block: Block) -> Floats | None:
        coef, drops = np.zeros(design.width), 0
        while 0 < working.sum() <= MAX_HESSIAN and drops <= MAX_DROPS:
            unit = norms[working]
            X, start = block.X[:, working] / unit, guess[working] * unit
            best = _optimum(path, block, X, start, l1[working] / unit, l2[working] / unit**2)
            coef[working] = best.coef / unit
            if (signs * coef < 0).any():
                worst = (signs * coef * norms).argmin()
                coef[worst], working[worst], drops = 0, False, drops + 1
                continue
            allowed = (1 + SLACK) * l1 + SLACK * norms * block.counts.mean()
            slopes = best.duals @ block.X
            entering = live & ~working & (np.abs(slopes) > allowed) & (signs * slopes >= 0)
            if problem.penalty.counts_terms or not (best.converged and entering.any()):
                return coef if best.converged else None
            working[entering] = True
        return None if working.any() else coef

    return exact_coef(rows, guess, int(working.sum()), solve)
