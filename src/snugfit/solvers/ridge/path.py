"""Ridge and plain least squares: every degree and penalty from one or two passes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from snugfit.rows.threads import in_order
from snugfit.solvers.dependence import dependence_notes, spare_terms
from snugfit.solvers.ridge.canonical import Canonical, is_wide, live_terms, wide_canonical
from snugfit.solvers.ridge.float32 import Excess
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
# Factorisations of fewer columns than this are too quick to be worth a thread.
MIN_THREADED_WIDTH = 48


@dataclass(frozen=True, eq=False)
class _Factorised:
    """A design factorised on every row, which gives its ridge fit at any lam.

    design : the design itself or, if that is `wide`, its square stand-in in the canonical basis.
    least_lam : the smallest lam at which factorisations must be accurate, if that is known.
    """

    squares: LeastSquares
    design: Design
    spectrum: Spectrum
    weight: float
    least_lam: float | None
    wide: Canonical | None = None

    @cached_property
    def split_spectra(self) -> list[Spectrum]:
        return _factorise_splits(self.squares, self.design, self.least_lam)

    def formula(self, lams: Floats) -> LeaveOneOut:
        return LeaveOneOut(self.spectrum, lams, self.squares.rows.count, bool(self.wide))

    def excess(self, lams: Floats) -> Excess | None:
        grams = None if self.wide else self.squares.grams
        if grams is None or grams.weighted:
            return None
        norms = np.sqrt(grams.whole.diagonal()[: self.design.width])
        return Excess.of(self.spectrum, lams, self.squares.rows.count, norms)

    def can_refit(self, numbers: Ints) -> bool:
        return len(numbers) <= min(MAX_REFITTED_ROWS, MAX_REFIT_WORK / self.design.width**3)

    def lift(self, coefs: Floats) -> Floats:
        """Convert coefficients to those of the original design, and of the unshifted target."""
        lifted = coefs.copy() if self.wide is None else self.wide.lift(coefs[..., 1:])
        lifted[..., 0] += self.squares.shift
        return lifted


class _Validated(NamedTuple):
    """The scores at each lam, and what leave-one-out keeps for `held_out`.

    refits : for each row of leverage 1, by its number, the factorisation without it.
    sampled : as in `Tally`.
    """

    scores: Scores
    refits: Mapping[int, Spectrum]
    sampled: Floats | None = None


class RidgePath(Path):
    """Ridge fits at `lams`, whose coefficients are read from one factorisation on demand."""

    def __init__(
        self,
        problem: Problem,
        design: Design,
        source: _Factorised,
        lams: Floats,
        validated: _Validated,
    ) -> None:
        super().__init__(problem, design)
        self.source, self.lams = source, lams
        scores, self.refits, self.sampled = validated
        terms = source.wide.terms if source.wide else live_terms(source.squares.l2[: design.width])
        self.candidates = Candidates(
            lams,
            np.full(len(lams), terms),
            source.spectrum.kept(lams).sum(axis=1),
            source.spectrum.residual_squares(lams) / source.weight,
            *scores,
        )

    def coef(self, index: int) -> Floats:
        return self.source.lift(self.source.spectrum.coef(self.lams[[index]]))

    def coefs(self) -> Floats:
        return self.source.lift(self.source.spectrum.coef(self.lams))[:, None]

    def split_coefs(self, index: int) -> Floats:
        source = self.source
        return source.lift(np.array([s.coef(self.lams[[index]]) for s in source.split_spectra]))

    def remainder(self, index: int) -> Floats | None:
        rows, basis = self.problem.rows, self.design.polynomial
        small = rows.count * max(basis.width, rows.width) <= MAX_REFINED_CELLS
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
        return self._factor(index, 1.0)

    def posterior_factor(self, index: int) -> Floats | None:
        return self._factor(index, 0.5)

    def _factor(self, index: int, power: float) -> Floats | None:
        if self._spare_terms(index):
            return None
        spectrum, wide = self.source.spectrum, self.source.wide
        steps = (spectrum.directions * spectrum.kept(self.lams[[index]]) ** power).T
        return (wide.lift(steps[:, 1:]) if wide else steps)[:, None]

    def _spare_terms(self, index: int) -> int:
        return spare_terms(self, index, len(self.source.spectrum.roughness))

    def held_out_scorer(self, index: int) -> Callable[[Ints], HeldOut]:
        if self.problem.validation.kind != "loo":
            return super().held_out_scorer(index)
        return lambda numbers: self._left_out(index, numbers)

    def _left_out(self, index: int, numbers: Ints) -> HeldOut:
        squares, basis, lam = self.source.squares, self.source.design.basis, self.lams[[index]]
        block = squares.rows.pick(numbers)
        if self.sampled is None or not np.array_equal(numbers, self.problem.sample):
            formula = self.source.formula(lam)
            matrices = (augmented(basis, part, squares.shift) for part in block.cut(2048))
            residuals = np.hstack([formula.residuals(each.T)[0] for each in matrices])
        else:
            residuals = self.sampled[[index]]
        scores = block.y - residuals / np.sqrt(block.counts)
        for number, spectrum in self.refits.items():
            at = np.flatnonzero(numbers == number)
            scores[:, at] = spectrum.coef(lam) @ basis.evaluate(block.X[at]).T + squares.shift
        return HeldOut(numbers, block.y, block.counts, scores, self.problem.family)

    def notes(self, index: int) -> Sequence[Note]:
        if self.lams[index]:
            return ()
        notes = dependence_notes(self._spare_terms(index))
        if self.refits:
            text = "so its leave-one-out error comes from a refit without it"
            rows = "a row" if len(self.refits) == 1 else f"each of {len(self.refits):,} rows"
            notes.append(
                Note(f"The fit passes through {rows} whatever its target (leverage 1), {text}.")
            )
        return notes


def _factorise_wide(problem: Problem, design: Design, least_lam: float | None) -> _Factorised:
    """Restate a wide design in its canonical basis, where it is square and already diagonal."""
    wide = wide_canonical(problem, design, least_lam)
    rank, block, shift = len(wide.roughness), wide.rows.whole(), problem.y_shift(design)
    factors = np.append(np.nan, wide.roughness)
    stand_in = Design(Polynomial(Variables(np.zeros(rank))), 1, factors, "none", standardize=False)
    target = (block.counts * (block.y - shift)) @ block.X
    unexplained = float(block.counts @ (block.y - shift - block.X @ target) ** 2)
    directions = np.eye(rank + 1, rank, k=-1)
    spectrum = Spectrum(directions, wide.roughness, target, unexplained, wide.least_lam)
    squares = LeastSquares(wide.rows, stand_in, shift, problem.validation.given_folds)
    return _Factorised(squares, stand_in, spectrum, float(block.counts.sum()), least_lam, wide)


def _factorise_splits(
    squares: LeastSquares, design: Design, least_lam: float | None
) -> list[Spectrum]:
    splits = range(squares.folds.count)
    if splits:
        _ = squares.l2  # Its pass should run on every thread, not inside one split's task.
    run = in_order if design.width >= MIN_THREADED_WIDTH and splits else map
    return list(run(lambda split: squares.spectrum(design, least_lam, split), splits))


def _lams_to_try(problem: Problem, source: _Factorised) -> tuple[Floats, float]:
    """Return the lams, and the floor below which an automatic range would be inaccurate."""
    penalty, spectrum = problem.penalty, source.spectrum
    if penalty.budget is not None:
        return budget_lams(spectrum, values_of(penalty.budget)), 0.0
    if penalty.lam is not None:
        return values_of(penalty.lam), 0.0
    floor = max(each.least_lam for each in [spectrum, *source.split_spectra])
    return ridge_range(spectrum, max(problem.rows.count, source.weight), floor), floor


def _validate_splits(problem: Problem, design: Design, source: _Factorised, lams: Floats) -> Scores:
    if problem.validation.kind == "none":
        return unscored(len(lams))
    coefs = [each.coef(lams) for each in source.split_spectra or [source.spectrum]]
    if len(coefs) == 1:
        return problem.score_by_rows(design, source.lift(coefs[0])[:, None, None])
    totals, weights = zip(*map(source.squares.test_squares, range(len(coefs)), coefs), strict=True)
    return fold_scores(np.array(totals).T, np.array(weights))


def _tally(
    problem: Problem, searches: Sequence[tuple[_Factorised, Floats]], float32: bool
) -> list[Tally]:
    """Apply the leave-one-out formula of each design, at its own lams, in one pass."""
    widest = max((source for source, _ in searches), key=lambda source: source.design.width)
    squares, basis = widest.squares, widest.design.basis
    formulas = [(s.formula(lams), s.excess(lams) if float32 else None) for s, lams in searches]
    # Residuals are kept for `held_out` where they are few beside the work of finding them.
    few = 3 * sum(len(lams) for _, lams in searches) <= basis.width
    return tally_rows(squares.rows, basis, squares.shift, formulas, problem.sample if few else None)


def _with_refits(source: _Factorised, lams: Floats, left_out: Tally) -> _Validated:
    """Finish leave-one-out by refitting without each row that the formula could not serve."""
    (sums, numbers, sampled), design = left_out, source.design
    if len(numbers) == 0:
        return _Validated(scores_of(sums), {}, sampled)
    if not source.can_refit(numbers):
        raise ShortcutUnreliable(f"the fit passes through {counted(len(numbers), 'row')}")
    squares = replace(source.squares, top=design, folds=each_left_out(numbers))
    spectra, block = _factorise_splits(squares, design, 0.0), squares.rows.pick(numbers)
    columns = design.basis.evaluate(block.X)
    fitted = [each.coef(lams) @ row for each, row in zip(spectra, columns, strict=True)]
    errors = (np.array(fitted).T - (block.y - squares.shift)) ** 2
    sums[3:] += tally(errors, block.weights)[3:]
    return _Validated(scores_of(sums), dict(zip(numbers.tolist(), spectra, strict=True)), sampled)


def _solve(
    problem: Problem,
    designs: Sequence[Design],
    squares: LeastSquares | None,
    least_lam: float | None,
    float32: bool,
) -> list[RidgePath]:
    """Factorise, choose lams and validate. Without `squares`, the designs are wide."""
    sources = [
        _Factorised(squares, each, squares.spectrum(each, least_lam), squares.weight, least_lam)
        if squares
        else _factorise_wide(problem, each, least_lam)
        for each in designs
    ]
    ranges = [_lams_to_try(problem, source) for source in sources]
    searches = [(source, lams) for source, (lams, _) in zip(sources, ranges, strict=True)]
    tallies = _tally(problem, searches, float32) if problem.validation.kind == "loo" else []
    paths = []
    for at, (design, source, (lams, floor)) in enumerate(
        zip(designs, sources, ranges, strict=True)
    ):
        if not tallies:
            validated = _Validated(_validate_splits(problem, design, source, lams), {})
        elif least_lam_of(problem.penalty) is None and not source.can_refit(tallies[at].refit):
            # Cut the automatic range where a leverage could come too near 1, and tally again.
            if extremes := eigenvalue_range(source.spectrum.roughness):
                lams, floor = lams[lams > 10 * MIN_LEVERAGE_GAP * extremes[1]], 0.0
            validated = _with_refits(source, lams, _tally(problem, [(source, lams)], False)[0])
        else:
            validated = _with_refits(source, lams, tallies[at])
        errors = validated.scores.error
        if floor > 0 and errors[-1] == errors.min() < (1 - 1e-6) * errors[-2]:
            # The error was still falling at the floor, so factorise again with every digit.
            paths += _solve(problem, [design], squares, 0.0, float32)
        else:
            paths.append(RidgePath(problem, design, source, lams, validated))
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
