"""Inverse prediction on a calibration curve: the x that gives a y, and its interval.

The interval holds every x whose prediction interval holds y. For a line that is Fieller's.
"""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from snugfit.diagnosis.bands import Band
from snugfit.families.family import Family
from snugfit.families.gaussian import Gaussian
from snugfit.model.model import Model
from snugfit.rows.source import Block
from snugfit.search.outcome import Outcome
from snugfit.spec.arrays import Floats, dense
from snugfit.spec.errors import Note, SnugfitError, listed, warn_of
from snugfit.spec.spelling import setting, spelled
from snugfit.spec.words import counted

# The curve is traced at this many even steps and as many quantiles, and each step is then halved
# so many times.
STEPS, HALVINGS = 1_000, 16
# Beyond the training range, an x may lie this share of that range, and an interval's end this many.
BEYOND, FARTHEST = 0.25, 1e3
# A step back is a wiggle, not a turn, within this share of the rise and so many standard errors.
WIGGLE, WIGGLE_ERRORS = 0.15, 3.0
# The share is larger for a cubic or more that the search chose, which curls at an S-curve's ends.
CURLED_WIGGLE = 0.4

Curve = Callable[[Floats], Floats]


def _require_one_number(model: Model) -> None:
    columns = model.encoding.columns
    if len(columns) > 1:
        raise SnugfitError(
            f"{setting('inverse')} needs a model of one input, and this one has {len(columns):,}: "
            f"{listed(columns)}. Fit on one, with {spelled('columns=[...]', '--columns')}."
        )
    if (kind := model.encoding.used[0].column.kind) != "number":
        raise SnugfitError(
            f"{setting('inverse')} needs an input of numbers, and {columns[0]} is a {kind} column. "
            "Give it as numbers."
        )


def _readings(y: Any) -> Floats:
    try:
        values = np.atleast_1d(np.asarray(y, dtype=float))
    except (TypeError, ValueError):
        raise SnugfitError(f"{setting('inverse')} takes numbers, not {y!r:.60}.") from None
    if values.size != len(values):
        raise SnugfitError(f"inverse takes one list of numbers, not the shape {values.shape}.")
    if not (finite := np.isfinite(values.ravel())).all():
        raise SnugfitError(
            f"Value {int(finite.argmin())} given to {setting('inverse')} is missing or infinite. "
            "Remove it."
        )
    return values.ravel()


def _first_reaching(curve: Curve, grid: Floats, heights: Floats, wanted: Floats) -> Floats:
    """The first place along the grid where a curve, with these heights on it, rises to each value.

    It is infinite if that is before the grid's start, or after its end.
    """
    after = np.searchsorted(np.maximum.accumulate(heights), wanted)
    at = after.clip(1, len(grid) - 1)
    low, high = grid[at - 1], grid[at]
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        short = curve(middle) < wanted
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    below, above = curve(low), curve(high)
    share = np.divide(wanted - below, above - below, out=0 * low, where=above > below)
    endless = np.copysign(np.inf, grid[-1] - grid[0])
    found = np.where(wanted < heights[0], -endless, low + share.clip(0, 1) * (high - low))
    return np.where(after == len(grid), endless, found)


def _rising_stretch(heights: Floats, inside: slice) -> slice:
    """The training range, and as far beyond each end as the heights keep rising."""
    stalls = np.flatnonzero(~(np.diff(heights) > 0))
    before, after = stalls[stalls < inside.start], stalls[stalls >= inside.stop - 1]
    return slice(before.max(initial=-1) + 1, after.min(initial=len(heights) - 1) + 1)


@dataclass(frozen=True, eq=False)
class Inversion:
    """A model of one input that only rises or only falls. It holds no training rows.

    grid : values of the input, in the order in which the model rises, and reaching far beyond the
        training range, which is the part `inside`.
    noise : the dispersion of one reading, in a likelihood.
    misses : otherwise, the sizes of some residuals.
    """

    model: Model
    band: Band
    grid: Floats
    inside: slice
    noise: float
    misses: Floats

    @property
    def family(self) -> Family:
        """A curve is read backwards without any floor, at which it would be flat."""
        return Gaussian() if self.model.family.quadratic else self.model.family

    def inputs(self, x: Floats) -> Floats:
        """The model's inputs, with no gaps marked."""
        return np.pad(x[:, None], [(0, 0), (0, len(self.model.encoding.names) - 1)])

    def scores(self, x: Floats) -> Floats:
        return self.model.formula.scores(self.inputs(x))[0]

    def means(self, x: Floats) -> Floats:
        return self.family.mean(self.scores(x)[None])[0]

    def _limits(self, x: Floats, side: int, level: float, sigma: float | None) -> Floats:
        """One end of the prediction interval of a reading at each x."""
        shift, variance = self.band.spread(self.inputs(x))
        family, scores = self.family, (self.scores(x) + shift)[None]
        mean, multiplier = family.mean(scores), self.band.multiplier(level)
        unsure = multiplier * np.sqrt(variance)
        if sigma is None and family.is_likelihood:
            # On the stabilised scale a reading's scatter is nearly symmetric.
            noise = multiplier * np.sqrt(self.noise / family.information(mean, mean[0]))
            step = 1e-4 if family.is_bounded else np.maximum(np.abs(scores), 1)
            up, down = (family.stabilised(family.mean(scores + v)) for v in (step, -step))
            reach = np.hypot(unsure, noise) * (up - down) / (2 * step)
            return family.unstabilised(family.stabilised(mean) + side * reach)[0]
        if sigma is None:
            own = float(np.quantile(self.misses, level, method="weibull"))
        else:
            own = self.band.multiplier(level) * sigma
        return (mean + side * np.hypot(family.mean(scores + side * unsure) - mean, own))[0]

    def solve(self, y: Any, level: float, sigma: Any) -> Floats:
        """(values, 3): the x that gives each y, and the low and high ends of its interval."""
        wanted, family = _readings(y), self.family
        if not (sigma is None or (isinstance(sigma, Real) and 0 <= float(sigma) < np.inf)):
            name = spelled("sigma", "--inverse-sigma")
            raise SnugfitError(f"{name} must be one number, 0 or more, not {sigma!r:.60}.")
        if sigma is None and (family.has_classes or family.level not in (None, 0.5)):
            sigma = 0.0  # A probability or a quantile is a value of the curve, not a reading.
        with np.errstate(all="ignore"):
            x = self._estimates(wanted)
            ends = [self._end(wanted, side, level, sigma) for side in (1, -1)]
        ordered = np.sort([*ends, x], axis=0)
        return np.column_stack([x, ordered[0], ordered[2]])

    def _estimates(self, wanted: Floats) -> Floats:
        low, high = np.sort(self.grid[self.inside][[0, -1]])
        grid = self.grid[_rising_stretch(self.means(self.grid), self.inside)]
        grid = grid[np.abs(grid - (low + high) / 2) <= (0.5 + BEYOND) * (high - low)]
        heights, name = self.means(grid), self.model.encoding.columns[0]
        rising = slice(min(int(heights.argmin()), len(grid) - 2), None)
        x = _first_reaching(self.means, grid[rising], heights[rising], wanted)
        if (never := np.isinf(x)).any():
            kind = "the probability" if self.family.has_classes else self.model.target
            within = self.means(self.grid[self.inside])
            raise SnugfitError(
                f"The curve never reaches {listed(f'{v:g}' for v in wanted[never][:4])} in or near "
                f"the training range of {name}, {low:g} to {high:g}. Within it, {kind} runs from "
                f"{within.min():.6g} to {within.max():.6g}. Fit on rows that cover the value."
            )
        notes, slack = list(self.band.notes), 1e-9 * (high - low)
        if outside := int(np.count_nonzero((x < low - slack) | (x > high + slack))):
            text = f"For {counted(outside, 'value')}, {name} lies outside its range in training."
            notes.append(Note(text, doubt=True))
        warn_of(notes)
        return x

    def _end(self, wanted: Floats, side: int, level: float, sigma: float | None) -> Floats:
        """The upper limit first reaches y from one end of the grid, the lower from the other."""

        def curve(x: Floats) -> Floats:
            return side * self._limits(x, side, level, sigma)

        heights = curve(self.grid)
        kept = _rising_stretch(side * heights, self.inside)
        return _first_reaching(curve, self.grid[kept][::side], heights[kept][::side], side * wanted)


def inversion_of(
    model: Model, outcome: Outcome, sample: Block, band: Callable[[], Band], searched: bool
) -> Inversion:
    """Refuse a model that has no inverse."""
    _require_one_number(model)
    made, problem, name = dense(sample.X).astype(float), outcome.problem, model.encoding.columns[0]
    values = made[~made[:, 1:].any(axis=1), 0]
    if model.ranges is not None:
        values = np.append(values, model.ranges[:, 0])
    low, high, steps = values.min(), values.max(), np.linspace(0, 1, STEPS)
    within = np.union1d(np.linspace(low, high, STEPS), np.quantile(values, steps))
    beyond = (high - low) * np.append(BEYOND * steps[10::10], np.geomspace(0.26, FARTHEST, 200))
    grid = np.concatenate([low - beyond[::-1], within, high + beyond])
    inside, found = slice(len(beyond), -len(beyond)), band()
    inside = slice(*inside.indices(len(grid))[:2])
    # A reading is as noisy as the training rows are on average.
    noise = found.scale * (1 if problem.weighting == "counts" else np.mean(1 / sample.counts))
    residuals = sample.y - model.family.mean(model.formula.linear_predictor(sample))[0]
    misses = np.abs(residuals) / max(1 - outcome.dof / problem.rows.count, 0.01) ** 0.5
    misses = misses[: 0 if model.family.is_likelihood else None]
    inversion = Inversion(model, found, grid, inside, float(noise), misses)
    scores = inversion.scores(within)
    if not np.ptp(scores) > 1e-12 * np.abs(scores).max():
        raise SnugfitError(f"The fit does not change with {name}, so it has no inverse.")
    if scores[-1] < scores[0]:
        inversion = Inversion(model, found, grid[::-1], inside, float(noise), misses)
        scores, within = scores[::-1], within[::-1]
    shift, variance = found.spread(inversion.inputs(within))
    falls, errors = np.maximum.accumulate(scores) - scores, variance + shift**2
    # The peak before a fall is unsure too. And no one reading could show a fall within its noise.
    peaks = np.maximum.accumulate(np.where(falls > 0, 0, np.arange(len(falls))))
    allowed = WIGGLE_ERRORS * np.sqrt(errors + errors[peaks])
    mean = inversion.family.mean(scores[None])
    if model.family.reports_squares:
        allowed = np.maximum(allowed, np.sqrt(noise / model.family.information(mean, mean[0])[0]))
    share = CURLED_WIGGLE if searched and (outcome.degree or 0) > 2 else WIGGLE
    large = np.maximum.accumulate(mean[0]) - mean[0] > share * np.ptp(mean)
    if (turned := large | (falls > allowed + 1e-9 * np.ptp(scores))).any():
        peak = int(scores[: turned.argmax()].argmax())
        turn = within[peak or int(scores.argmin())]
        raise SnugfitError(
            f"The curve turns at about {name} = {turn:.4g}, so one y may come from several values "
            "of it. Fit only the rows on one side of the turn or, if the truth cannot turn, give "
            f"its direction in {setting('monotone')}."
        )
    return inversion
