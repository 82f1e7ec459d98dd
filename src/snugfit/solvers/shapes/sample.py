"""The rows that are held in memory, and each component's terms on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from snugfit.columns.sources import Level
from snugfit.rows.samples import Remoteness, Shares, class_shares, draw
from snugfit.rows.source import SAMPLE_ROWS, Block
from snugfit.rows.threads import in_order
from snugfit.spec.arrays import Floats, Ints, dense
from snugfit.terms.shapes.axis import Axis
from snugfit.terms.shapes.components import Component
from snugfit.terms.shapes.predictor import MAX_DENSE_LEVELS, Modes
from snugfit.terms.shapes.table import Corner, Table, corners, spread
from snugfit.validation.path import Problem

# Terms on more rows than this are kept in float32, which halves the cost of their products.
MAX_DOUBLE_ROWS = 1_000
# A sample holds about this many rows of each level.
LEVEL_ROWS = 30
# Remote rows are looked for among at most this many numeric inputs.
MAX_REMOTE_INPUTS = 64


class Sample:
    """Every row or, if they are many, some that are weighted to stand for them all.

    numbers : the ascending numbers of the rows in `block`.
    chances : each one's chance of being taken.
    weights : its own weight over that chance, so that sums over the sample are unbiased.
    """

    def __init__(self, block: Block, numbers: Ints, chances: Floats) -> None:
        X = np.asfortranarray(dense(block.X), dtype=np.float64)
        self.block, self.numbers, self.chances = block._replace(X=X), numbers, chances
        self.weights = block.counts / chances
        self.type: Any = np.float32 if len(numbers) > MAX_DOUBLE_ROWS else np.float64
        self._corners: dict[Axis, list[Corner]] = {}
        self._values: dict[int, tuple[Modes, Floats]] = {}

    def corners(self, axis: Axis) -> list[Corner]:
        if axis not in self._corners:
            self._corners[axis] = corners([axis], [axis.positions(self.block.X)])
        return self._corners[axis]

    def mass(self, axes: tuple[Axis, ...]) -> Floats:
        """The share of the weight in each cell of a table on these axes."""
        table = Table(axes)
        around = self.corners(axes[0]) if len(axes) == 1 else table.corners(self.block.X)
        return spread(around, self.weights / self.weights.sum(), table.width).reshape(table.shape)

    def levels(self, component: Component) -> Ints:
        """Each row's level in a large category."""
        return self.corners(component.axes[0])[0][0]

    def values(self, modes: Modes, count: int) -> Floats:
        """(count, rows): the first modes at each row."""
        known = self._values.get(id(modes))
        if known is None or len(known[1]) < count:
            (cells, weights), *above = self.corners(modes.axis)
            vectors = modes.vectors[:count].astype(self.type)
            values = vectors.take(cells, axis=1, mode="clip")
            if above:
                rises = (
                    vectors.take(np.arange(1, modes.axis.cells + 1), axis=1, mode="clip") - vectors
                ).take(cells, axis=1, mode="clip")
                rises *= above[0][1].astype(self.type)
                values += rises
            elif not weights.all():
                values *= weights.astype(self.type)  # An unknown level has no effect.
            known = self._values[id(modes)] = modes, values
        return known[1][:count]

    def write_terms(self, component: Component, out: Floats) -> Floats:
        """Fill `out`, (width, rows), with a component's terms."""
        pairs = zip(component.modes, component.picks, strict=True)
        first, *others = ((self.values(modes, at.max() + 1), at) for modes, at in pairs)
        np.take(*first, axis=0, out=out, mode="clip")
        for values, at in others:
            out *= values[at]
        out *= component.scale.astype(self.type)[:, None]
        return out

    @property
    def constant(self) -> Floats:
        """(1, rows): the intercept's term."""
        return np.ones((1, len(self.numbers)), self.type)

    def terms(self, components: Sequence[Component], after: Floats) -> Floats:
        """(terms, rows): those of `after`, and then those of these components."""
        ends = np.cumsum([len(after), *(component.width for component in components)])
        terms = np.empty((ends[-1], len(self.numbers)), self.type)
        terms[: len(after)] = after
        run: Any = in_order if terms.size > 2**20 else map
        jobs = range(len(components))
        list(run(lambda at: self.write_terms(components[at], terms[ends[at] : ends[at + 1]]), jobs))
        return terms


def draw_sample(problem: Problem) -> Sample:
    """Take the usual even sample, and further rows that are rare or remote."""
    numbers, chances = draw(problem.rows, _wanted_shares(problem), remoteness=_remoteness(problem))
    return Sample(problem.rows.pick(numbers), numbers, chances)


def _categories(problem: Problem) -> dict[int, Sequence[Level]]:
    """The levels of each input that holds a category's indices."""
    if (encoding := problem.encoding) is None:
        return {}
    sources = enumerate(encoding.sources or ())
    return {encoding.first_inputs[at]: source.levels for at, source in sources if source.indexed}


def _remoteness(problem: Problem) -> Remoteness | None:
    """A remote row alone holds its corner of a table, so a Hessian without it is no guide there."""
    if (rows := problem.rows).count <= SAMPLE_ROWS:
        return None
    numeric = np.delete(np.arange(rows.width), list(_categories(problem)))
    return Remoteness.of(rows, numeric) if 0 < len(numeric) <= MAX_REMOTE_INPUTS else None


def _wanted_shares(problem: Problem) -> Shares:
    wanted = dict(class_shares(problem.rows, problem.classes))
    for at, levels in _categories(problem).items():
        if len(levels) <= MAX_DENSE_LEVELS:
            sizes = problem.rows.count * np.array([*(level.share for level in levels), 1])
            wanted[at] = np.minimum(LEVEL_ROWS / np.maximum(sizes, 1), 1)
    return wanted
