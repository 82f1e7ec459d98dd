"""Components: the groups of modes that enter a model together and share one penalty.

A curve is the sum of up to a few components, from its straight line to its finest detail. A pair
or a triple is made of products of its columns' modes. The data sets each component's variance, so
each shape is as smooth or as rough as its own evidence allows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Literal, NamedTuple

import numpy as np

from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.caching import cached_property
from snugfit.terms.shapes.axis import Axis
from snugfit.terms.shapes.predictor import Grid, Modes, Predictor

Kind = Literal["line", "gap", "levels", "log", "tail", "smooth", "rough", "detail", "product"]

SMOOTH_MODES, ROUGH_MODES = 8, 32
# The linear component is clipped at fences, as in a box plot, so that an outlier cannot tilt it.
# They lie FENCE times the width of the middle 96% outside it. The "tail" component carries the line
# on beyond them, if the rows there agree.
FENCE, OUTER_SHARE = 0.25, 0.02
# A number may get a line in its logarithm if it is non-negative and this skewed.
SKEWED = 0.75


class Band(NamedTuple):
    """The products of modes that rank from `first` to `end` by their prior variance.

    flatness : the prior variances are raised to this power, so that below 1 finer ones count more.
    """

    grid: Grid
    first: int
    end: int
    flatness: float


# The components of a pair and of a triple, from the broadest. Each is offered after the last.
BANDS = {
    2: (Band("coarse", 0, 32, 0.65), Band("fine", 0, 160, 0.3)),
    3: (Band("coarse", 0, 40, 0.65), Band("coarse", 40, 140, 0.4)),
}


@dataclass(frozen=True, eq=False)
class Component:
    """A group of terms under one ridge prior. Each is a product of one mode of each predictor.

    picks : (predictors, width), the modes in each term.
    scale : (width,), what multiplies each term: the root of its share of the prior variance.
    band : for a product, its place in `BANDS`.
    """

    kind: Kind
    predictors: tuple[Predictor, ...]
    modes: tuple[Modes, ...]
    picks: Ints
    scale: Floats
    band: int = 0
    _restated: dict[Axis, Floats] = field(default_factory=dict)

    @property
    def width(self) -> int:
        return len(self.scale)

    @property
    def key(self) -> tuple[object, ...]:
        """A key that is equal for the same component, however often it is built."""
        return self.kind, self.predictors, self.band

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(modes.axis for modes in self.modes) or (self.predictors[0].axis,)

    @property
    def is_diagonal(self) -> bool:
        """Whether its terms are a large category's indicators, whose Hessian is diagonal."""
        return not self.modes

    @cached_property
    def _vectors(self) -> list[Floats]:
        """For each predictor, as many of its modes as the terms use."""
        return [m.vectors[: at.max() + 1] for m, at in zip(self.modes, self.picks, strict=True)]

    def terms_on(self, axis: Axis) -> Floats:
        """(width, cells): the terms of a component of one predictor, on an axis with its knots."""
        if axis not in self._restated:
            (own, vectors, _), (picks,) = self.modes[0], self.picks
            terms = vectors[picks] * self.scale[:, None]
            self._restated[axis] = terms if own.cells == axis.cells else terms @ own.onto(axis).T
        return self._restated[axis]

    def table(self, coef: Floats) -> Floats:
        """Restate coefficients (count, width) as tables (count, *cells of each axis)."""
        if self.is_diagonal:
            return coef
        table = np.zeros((len(coef), *map(len, self._vectors)))
        table[:, *self.picks] = coef * self.scale
        return reduce(
            lambda core, vectors: np.tensordot(core, vectors, (1, 0)), self._vectors, table
        )

    def project(self, table: Floats) -> Floats:
        """The transpose of `table`, which takes a gradient in the cells to one in the terms."""
        if self.is_diagonal:
            return table
        core = reduce(
            lambda core, vectors: np.tensordot(core, vectors, (1, 1)), self._vectors, table
        )
        return core[:, *self.picks] * self.scale


def _alone(kind: Kind, predictor: Predictor, modes: Modes, first: int = 0) -> Component:
    """Return a component of one predictor: its modes from `first` on, with this kind's prior."""
    end = {"smooth": SMOOTH_MODES, "rough": ROUGH_MODES}.get(kind, len(modes.spectrum))
    picks = np.arange(first, min(end, len(modes.spectrum)))
    # Variances that fall with the square of the frequency are those of a random walk.
    spectrum = (picks + 3.0) ** -2 if kind in ("rough", "detail") else modes.spectrum[picks]
    return Component(kind, (predictor,), (modes,), picks[None], np.sqrt(spectrum / spectrum.sum()))


def _fenced(predictor: Predictor) -> Floats:
    """Return the knots, clipped to the outermost ones that lie within the fences."""
    knots = predictor.axis.knots
    below = np.cumsum(predictor.mass[: len(knots)])
    shares = below[-1] * np.array([OUTER_SHARE, 1 - OUTER_SHARE])
    low, high = knots[np.minimum(below.searchsorted(shares), len(knots) - 1)]
    near = knots[(knots >= low - FENCE * (high - low)) & (knots <= high + FENCE * (high - low))]
    return knots if predictor.straight or len(near) < 2 else knots.clip(near[0], near[-1])


def _broken_line(kind: Kind, predictor: Predictor, fenced: Floats) -> Component:
    """Return the "line" or the "tail": a piecewise linear term that bends only at the fences."""
    knots = predictor.axis.knots
    values = fenced if kind == "line" else knots - fenced
    corners = sorted({0, *knots.searchsorted(fenced[[0, -1]]).tolist(), len(knots) - 1})
    axis = predictor.axis.with_knots(knots[corners])
    return _alone(kind, predictor, predictor.single(axis, values[corners]))


def linear_components(predictor: Predictor) -> Iterator[Component]:
    """What a linear model has: a number's line and its gaps, or a category's levels."""
    axis = predictor.axis
    if predictor.has_many_levels:
        yield Component("levels", (predictor,), (), np.empty((0, 0), int), np.ones(axis.cells))
    elif axis.discrete:
        yield _alone("levels", predictor, predictor.modes("full"))
    else:
        if axis.period is None and len(axis.knots) > 1:
            yield _broken_line("line", predictor, _fenced(predictor))
        if axis.gap is not None and axis.part is None:
            yield _alone("gap", predictor, predictor.gap_mode())


def smooth_components(predictor: Predictor) -> Iterator[Component]:
    """Yield a number's broad departures from a line: a smooth curve, tails and a logarithm."""
    axis, knots = predictor.axis, predictor.axis.knots
    if axis.discrete or predictor.straight or len(knots) < 3:
        return
    modes = predictor.modes("fine")
    yield _alone("smooth", predictor, modes)
    if axis.period is not None:
        return
    if ((fenced := _fenced(predictor)) != knots).any():
        yield _broken_line("tail", predictor, fenced)
    mass = predictor.mass[: len(knots)] / predictor.mass[: len(knots)].sum()
    deviations = (knots - mass @ knots) / (knots[-1] - knots[0])
    if (
        knots[0] >= 0
        and knots[-1] > 2 * knots[0]
        and mass @ deviations**3 > SKEWED * (mass @ deviations**2) ** 1.5
    ):
        logs = np.log(modes.axis.knots + (0 if knots[0] else mass @ knots / 10))
        yield _alone("log", predictor, predictor.single(modes.axis, logs))


def rough_components(predictor: Predictor) -> Iterator[Component]:
    """Steps, spikes and other detail in a number's effect."""
    if not (predictor.axis.discrete or predictor.straight) and len(predictor.axis.knots) > 3:
        modes = predictor.modes("full")
        yield _alone("rough", predictor, modes)
        if len(modes.spectrum) > ROUGH_MODES:
            yield _alone("detail", predictor, modes, ROUGH_MODES)


def product(predictors: Sequence[Predictor], band: int = 0) -> Component | None:
    """One band of the interaction of two or three predictors, unless they have too few modes."""
    predictors = sorted(predictors, key=lambda each: (each.column, each.axis.part or ""))
    if band >= len(BANDS[len(predictors)]):
        return None
    grid, first, end, flatness = BANDS[len(predictors)][band]
    modes = tuple(predictor.modes(grid) for predictor in predictors)
    variances = reduce(np.multiply.outer, (each.spectrum[:end] for each in modes))
    ranked = np.argsort(-variances.ravel(), kind="stable")[first:end]
    if not len(ranked):
        return None
    spectrum = variances.ravel()[ranked] ** flatness
    picks, scale = np.array(np.unravel_index(ranked, variances.shape)), spectrum / spectrum.sum()
    return Component("product", tuple(predictors), modes, picks, np.sqrt(scale), band)
