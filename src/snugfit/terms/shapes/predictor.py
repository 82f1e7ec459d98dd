"""One column, or one part of a date, with the Gaussian priors that its shapes are drawn from.

A prior is a covariance between the cells of an axis. Its eigenvectors, weighted by where the rows
lie and centred, are the `Modes`: the first ones are broad, and the later ones ever finer. Written
in them, with each scaled by the root of its eigenvalue, the prior is a plain ridge penalty.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.shapes import Shape
from snugfit.terms.shapes.axis import Axis
from snugfit.terms.shapes.knots import thinned

# Curves that may be rough get every knot. Other shapes get fewer, each set within the one before.
Grid = Literal["full", "fine", "coarse"]
GRID_KNOTS = {"fine": 32, "coarse": 10}
# The length scale of the Matérn covariance, in a number's coordinate from 0 to 1.
LENGTH = 0.3
# A category with more levels than this has modes for only that many, the most frequent.
MAX_DENSE_LEVELS = 64
# The cells' weights are mixed with this share of uniform ones, so that rare cells count too.
EVENNESS = 0.2


class Modes(NamedTuple):
    """Functions on an axis, each of mean 0 and of mean square about 1 over the rows.

    vectors : (modes, cells).
    spectrum : (modes,), the prior variance of each, in descending order and summing to 1.
    """

    axis: Axis
    vectors: Floats
    spectrum: Floats


@dataclass(frozen=True, eq=False)
class Predictor:
    """One column, or one part of a date, that shapes can be fitted in.

    column : its position among the encoding's columns.
    axis : with every knot.
    mass : (cells,), the share of the rows' weight at each cell of that axis.
    coordinates : (knots,), as in `Knots`. Levels have none.
    asked : the shape that the user asked for, if any.
    has_many_levels : whether its levels are too many to be given a dense term each.
    """

    column: int
    axis: Axis
    mass: Floats
    coordinates: Floats
    asked: Shape | None = None
    has_many_levels: bool = False
    _known: dict[Grid, Modes] = field(default_factory=dict)

    @property
    def straight(self) -> bool:
        return self.asked == "line"

    def modes(self, grid: Grid) -> Modes:
        """The eigenvectors of the prior on this grid. Grids with the same knots share them."""
        count = 0 if self.axis.discrete or self.straight else len(self.axis.knots)
        grid = grid if count > GRID_KNOTS.get(grid, 0) else "full"
        if grid not in self._known:
            self._known[grid] = self._level_modes() if self.axis.discrete else self._modes(grid)
        return self._known[grid]

    def single(self, axis: Axis, values: Floats) -> Modes:
        """Return one standardised mode with these values at the knots of `axis`, and 0 at a gap."""
        mass = self.mass_on(axis)[: len(values)]
        vector = np.zeros(axis.cells)
        vector[: len(values)] = values - mass @ values / mass.sum()
        vector /= np.abs(vector).max()
        return Modes(axis, vector[None] / np.sqrt(mass @ vector[: len(values)] ** 2), np.ones(1))

    def gap_mode(self) -> Modes:
        """Return the centred indicator of a missing value, as a mode."""
        axis = self.axis.with_knots(self.axis.knots[[0, -1][: len(self.axis.knots)]])
        vector = (np.arange(axis.cells) == len(axis.knots)) - self.mass[-1]
        return Modes(axis, 2 * vector[None], np.ones(1))

    def mass_on(self, axis: Axis) -> Floats:
        return self.mass if axis is self.axis else self.mass @ axis.onto(self.axis)

    def _modes(self, grid: Grid) -> Modes:
        kept: Ints = np.arange(len(self.coordinates))
        if self.straight:
            kept = kept[[0, -1][: len(kept)]]
        elif grid != "full":
            kept = thinned(self.coordinates, GRID_KNOTS["fine"])
            kept = kept[thinned(self.coordinates[kept], GRID_KNOTS[grid])]
        axis, places = self.axis.with_knots(self.axis.knots[kept]), self.coordinates[kept]
        distance = np.abs(places[:, None] - places)
        if axis.period is not None:
            distance = np.sin(np.pi * distance) / 2  # The chord of a circle.
        # Matérn's covariance of order 3/2. A gap is independent of every value.
        scaled, covariance = distance * (3**0.5 / LENGTH), np.eye(axis.cells)
        covariance[: len(kept), : len(kept)] = (1 + scaled) * np.exp(-scaled)
        vectors, spectrum = _eigenvectors(covariance, self.mass_on(axis))
        if axis.period is not None:
            vectors[:, len(kept) - 1] = vectors[:, 0]
        return Modes(axis, vectors, spectrum)

    def _level_modes(self) -> Modes:
        """Return the modes of independent levels, for only the commonest of very many."""
        common = np.sort(np.argsort(-self.mass, kind="stable")[:MAX_DENSE_LEVELS])
        mass = self.mass[common]
        own, spectrum = _eigenvectors(np.eye(len(common)), mass / mass.sum())
        vectors = np.zeros((len(own), self.axis.cells))
        vectors[:, common] = own / mass.sum() ** 0.5
        return Modes(self.axis, vectors, spectrum)


def _eigenvectors(covariance: Floats, mass: Floats) -> tuple[Floats, Floats]:
    """The modes of a prior once its mean over the rows is taken out, and their variances."""
    means = covariance @ mass
    centred = covariance - means - means[:, None] + mass @ means
    root = np.sqrt((1 - EVENNESS) * mass + EVENNESS / len(mass))
    values, vectors = np.linalg.eigh(centred * root * root[:, None])
    kept = np.flatnonzero(values > 1e-13)[::-1]
    modes = vectors.T[kept] / root
    return modes - (modes @ mass)[:, None], values[kept] / values[kept].sum()
