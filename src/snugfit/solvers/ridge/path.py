"""Ridge and plain least squares: every degree and penalty from one or two passes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from snugfit.rows.threads import in_order
from snugfit.solvers.dependence import dependence_notes, spare_terms
from snugfit.solvers.ridge.canonical import Canonical, WideColumns, is_wide, live_terms
from snugfit.solvers.ridge.excess import Excess
from snugfit.solvers.ridge.lam_range import budget_lams, eigenvalue_range, least_lam_of, ridge_range
from snugfit.solvers.ridge.least_squares import LeastSquares
from snugfit.solvers.ridge.leave_one_out import MIN_LEVERAGE_GAP, LeaveOneOut, Tally, tally_rows
from snugfit.solvers.ridge.refinement import MAX_REFINED_CELLS, NOISY, correction
from snugfit.solvers.ridge.spectrum import Spectrum
from snugfit.solvers.summaries import augmented
from snugfit.spec.arrays import Floats, Ints, dense
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import Note
from snugfit.spec.numbers import values_of
from snugfit.spec.words import counted
from snugfit.terms.design import Design
from snugfit.terms.polynomial.basis import Polynomial
from snugfit.terms.polynomial.variables import Variables
from snugfit.validation.path import Candidates, Path, Problem
from snugfit.validation.scoring import HeldOut, Scores, fold_scores, scores_of, tally, unscored
from snugfit.validation.splits import ShortcutUnreliable, each_left_out

# Rows of leverage 1 are refitted one by one, up to this many rows times terms cubed.
MAX_REFIT_WORK = 3e9
MAX_REFITTED_ROWS = 500
# Factorisations of fewer columns are over before a thread could take them.
MIN_THREADED_WIDTH = 48


@dataclass(frozen=True, eq=False)
class _Factorised:
    """A design, or its canonical stand-in, factorised on every row."""

    squares: LeastSquares
    design: Design
    spectrum: Spectrum
    weight: float
    wide: Canonical | None = None

    def lift(self, coefs: Floats) -> Floats:
        """From this design's coefficients to those of the one it may stand in for."""
        lifted = coefs.copy() if self.wide is None else self.wide.lift(coefs[..., 1:])
        lifted[..., 0] += self.squares.shift
        return lifted


class RidgePath(Path):
    def __init__(
        self, problem: Problem, design: Design, source: _Factorised, least_lam: float | None
    ) -> None:
        super().__init__(problem, design)
        self.source, self.least_lam = source, least_lam
        self.refitted: Ints = np.empty(0, dtype=np.intp)
        self.refit_spectra: list[Spectrum] = []
        self.sampled: Floats | None = None
        penalty, spectrum = problem.penalty, source.spectrum
        self.floor, self.finds_range = 0.0, least_lam_of(penalty) is None
        if penalty.budget is not None:
            self.lams = budget_lams(spectrum, values_of(penalty.budget))
        elif penalty.lam is not None:
            self.lams = values_of(penalty.lam)
        else:
            self.floor = max(each.least_lam for each in [spectrum, *self._split_spectra])
            self.lams = ridge_range(spectrum, max(problem.rows.count, source.weight), self.floor)

    @cached_property
    def _split_spectra(self) -> list[Spectrum]:
        return self._spectra(self.source.squares, self.least_lam)

    def _spectra(self, squares: LeastSquares, least_lam: float | None) -> list[Spectrum]:
        design = self.source.design
        if squares.folds.count:
            _ = squares.l2  # Its pass runs on every thread, not inside one split's task.
        run = in_order if design.width >= MIN_THREADED_WIDTH and squares.folds.count else map
        return list(
            run(lambda s: squares.spectrum(design, least_lam, s), range(squares.folds.count))
        )

    def formula(self, lams: Floats) -> LeaveOneOut:
        source = self.source
        return LeaveOneOut(source.spectrum, lams, self.problem.rows.count, bool(source.wide))

    def excess(self) -> Excess | None:
        source, count = self.source, self.problem.rows.count
        if source.wide or source.squares.grams.weighted:
            return None
        norms = np.sqrt(source.squares.grams.whole.diagonal()[: self.design.width])
        return Excess.of(source.spectrum, self.lams, count, norms)

    def _can_refit(self, numbers: Ints) -> bool:
        return len(numbers) <= min(MAX_REFITTED_ROWS, MAX_REFIT_WORK / self.source.design.width**3)

    def _with_servable_range(self) -> Tally:
        """Cut an automatic range where a leverage could come too near 1, and tally again."""
        if extremes := eigenvalue_range(self.source.spectrum.roughness):
            self.lams, self.floor = self.lams[self.lams > 10 * MIN_LEVERAGE_GAP * extremes[1]], 0.0
        return _tally([self], float32=False)[0]

    def score(self, left_out: Tally | None) -> None:
        if left_out and self.finds_range and not self._can_refit(left_out.refit):
            left_out = self._with_servable_range()
        source, lams = self.source, self.lams
        scores = self._finish(left_out) if left_out else self._score_splits()
        terms = (
            source.wide.terms if source.wide else live_terms(source.squares.l2[: self.design.width])
        )
        self.candidates = Candidates(
            lams,
            np.full(len(lams), terms),
            source.spectrum.kept(lams).sum(axis=1),
            source.spectrum.residual_squares(lams) / source.weight,
            *scores,
        )

    @property
    def wants_lower_lams(self) -> bool:
        """Whether an automatic range was cut short where its error was still falling."""
        errors = self.candidates.cv_error
        return self.floor > 0 and errors[-1] == errors.min() < (1 - 1e-6) * errors[-2]

    def _score_splits(self) -> Scores:
        validation, squares = self.problem.validation, self.source.squares
        if validation.kind == "none":
            return unscored(len(self.lams))
        coefs = [each.coef(self.lams) for each in self._split_spectra or [self.source.spectrum]]
        if len(coefs) == 1:
            return self.score_by_rows(self.source.lift(coefs[0])[:, None, None])
        totals, weights = zip(*map(squares.test_squares, range(len(coefs)), coefs), strict=True)
        return fold_scores(np.array(totals).T, np.array(weights))

    def _finish(self, left_out: Tally) -> Scores:
        """Add the errors of the rows that the leave-one-out formula could not serve."""
        sums, numbers, self.sampled = left_out
        if len(numbers) == 0:
            return scores_of(sums)
        design = self.source.design
        if not self._can_refit(numbers):
            raise ShortcutUnreliable(f"the fit passes through {counted(len(numbers), 'row')}")
        squares = replace(self.source.squares, top=design, folds=each_left_out(numbers))
        self.refitted, self.refit_spectra = numbers, self._spectra(squares, 0.0)
        block = squares.rows.pick(numbers)
        columns = design.basis.evaluate(block.X)
        fitted = [s.coef(self.lams) @ z for s, z in zip(self.refit_spectra, columns, strict=True)]
        errors = (np.array(fitted).T - (block.y - squares.shift)) ** 2
        sums[3:] += tally(errors, block.weights)[3:]
        return scores_of(sums)

    def coef(self, index: int) -> Floats:
        return self.source.lift(self.source.spectrum.coef(self.lams[[index]]))

    def coefs(self) -> Floats:
        return self.source.lift(self.source.spectrum.coef(self.lams))[:, None]

    def split_coefs(self, index: int) -> Floats:
        return self.source.lift(np.array([s.coef(self.lams[[index]]) for s in self._split_spectra]))

    def remainder(self, index: int) -> Floats | None:
        rows, basis = self.problem.rows, self.design.polynomial
        small = rows.count * basis.width <= MAX_REFINED_CELLS
        if self.lams[index] or self.source.wide or not self.design.is_plain_polynomial or not small:
            return None
        spectrum = self.source.spectrum
        extremes = eigenvalue_range(spectrum.roughness) or (1.0, 1.0)
        noisy = spectrum.unexplained > NOISY * spectrum.target @ spectrum.target
        if basis.terms is None and noisy and extremes[1] < 100 * extremes[0]:
            return None
        block = rows.whole()
        block = block._replace(X=dense(block.X))
        return correction(basis, block, self.coef(index)[0], self.source.spectrum.directions)[None]

    def covariance_factor(self, index: int) -> Floats | None:
        if self._spare_terms(index):
            return None
        spectrum, wide = self.source.spectrum, self.source.wide
        steps = (spectrum.directions * spectrum.kept(self.lams[[index]])).T
        return (wide.lift(steps[:, 1:]) if wide else steps)[:, None]

    def _spare_terms(self, index: int) -> int:
        return spare_terms(self, index, len(self.source.spectrum.roughness))

    def held_out(self, index: int) -> HeldOut:
        if self.problem.validation.kind != "loo":
            return super().held_out(index)
        squares, basis, lam = self.source.squares, self.source.design.basis, self.lams[[index]]
        numbers = self.problem.sample
        block = squares.rows.pick(numbers)
        if self.sampled is None:
            formula = self.formula(lam)
            matrices = (augmented(basis, part, squares.shift) for part in block.cut(2048))
            residuals = np.hstack([formula.residuals(each.T[None])[0][0] for each in matrices])
        else:
            residuals = self.sampled[[index]]
        scores = block.y - residuals / np.sqrt(block.counts)
        for number, spectrum in zip(self.refitted, self.refit_spectra, strict=True):
            at = np.flatnonzero(numbers == number)
            scores[:, at] = spectrum.coef(lam) @ basis.evaluate(block.X[at]).T + squares.shift
        return HeldOut(numbers, block.y, block.counts, scores, self.problem.family)

    def notes(self, index: int) -> Sequence[Note]:
        if self.lams[index]:
            return ()
        notes = dependence_notes(self._spare_terms(index))
        if len(self.refitted):
            text = "so its leave-one-out error comes from a refit without it"
            rows = "a row" if len(self.refitted) == 1 else f"each of {len(self.refitted):,} rows"
            notes.append(
                Note(f"The fit passes through {rows} whatever its target (leverage 1), {text}.")
            )
        return notes


def _factorise_wide(problem: Problem, design: Design, least_lam: float | None) -> _Factorised:
    """In its canonical basis a wide design is a square one, whose spectrum is known."""
    wide = WideColumns(problem, design).canonical(least_lam)
    rank, block, shift = len(wide.roughness), wide.rows.whole(), problem.y_shift(design)
    factors = np.append(np.nan, wide.roughness)
    stand_in = Design(Polynomial(Variables(np.zeros(rank))), 1, factors, "none", standardize=False)
    target = (block.counts * (block.y - shift)) @ block.X
    unexplained = float(block.counts @ (block.y - shift - block.X @ target) ** 2)
    directions = np.eye(rank + 1, rank, k=-1)
    spectrum = Spectrum(directions, wide.roughness, target, unexplained, wide.least_lam)
    squares = LeastSquares(wide.rows, stand_in, shift, problem.validation.given_folds)
    return _Factorised(squares, stand_in, spectrum, float(block.counts.sum()), wide)


def _tally(paths: Sequence[RidgePath], float32: bool) -> list[Tally]:
    """Residuals are kept for `held_out` where they are few beside the work of finding them."""
    widest = max(paths, key=lambda path: path.design.width)
    squares, basis = widest.source.squares, widest.source.design.basis
    formulas = [(path.formula(path.lams), path.excess() if float32 else None) for path in paths]
    few = 3 * sum(len(path.lams) for path in paths) <= basis.width
    sample = widest.problem.sample if few else None
    return tally_rows(squares.rows, basis, squares.shift, formulas, sample)


def _solve(
    problem: Problem,
    designs: Sequence[Design],
    squares: LeastSquares | None,
    least: float | None,
    float32: bool,
) -> list[RidgePath]:
    paths = []
    for design in designs:
        if squares is None:
            source = _factorise_wide(problem, design, least)
        else:
            source = _Factorised(squares, design, squares.spectrum(design, least), squares.weight)
        paths.append(RidgePath(problem, design, source, least))
    tallies = _tally(paths, float32) if problem.validation.kind == "loo" else [None] * len(paths)
    for at, (path, left_out) in enumerate(zip(paths, tallies, strict=True)):
        path.score(left_out)
        if path.wants_lower_lams:
            paths[at] = _solve(problem, [path.design], squares, 0.0, float32)[0]
    return paths


def ridge_paths(
    problem: Problem,
    designs: Sequence[Design],
    squares: LeastSquares | None = None,
    float32: bool = False,
) -> list[RidgePath]:
    """Fit designs that are degrees of one another. The tall ones share their passes."""
    least, tall = least_lam_of(problem.penalty), [d for d in designs if not is_wide(problem, d)]
    paths = {}
    if tall:
        top, folds = max(tall, key=lambda each: each.width), problem.validation.given_folds
        squares = squares or LeastSquares(problem.rows, top, problem.y_shift(top), folds)
        paths = dict(zip(tall, _solve(problem, tall, squares, least, float32), strict=True))
    return [paths.get(each) or _solve(problem, [each], None, least, False)[0] for each in designs]


def float32_ridge_paths(problem: Problem, designs: Sequence[Design]) -> list[RidgePath]:
    """The same, with leave-one-out's pass in float32 wherever that loses no accuracy."""
    return ridge_paths(problem, designs, float32=True)
