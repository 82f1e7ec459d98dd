"""A shape as an expression: a table to look up."""

from collections.abc import Sequence

from snugfit.spec.arrays import Floats
from snugfit.spec.expressions import Call, Dimension, Modulo, plus, times
from snugfit.terms.scores import ExportedScores
from snugfit.terms.shapes.axis import Axis


def export_table(name: str, axes: Sequence[Axis], tables: Floats, scores: ExportedScores) -> None:
    """Add a shape to the scores. `tables` has a table of values for each output."""
    first, *others = (_dimension(axis, scores) for axis in axes)
    if others or first.discrete:
        scores.add_table(name, [first, *others], tables)
    else:
        scores.add_curve(first, tables)


def _dimension(axis: Axis, scores: ExportedScores) -> Dimension:
    name, value = axis.name(scores.encoding), scores.inputs[axis.input]
    if axis.period is not None:
        cycle = Modulo(plus(times(value, axis.scale), axis.phase), axis.period)
        value = scores.step("cycle", name, Call("floor", cycle) if axis.discrete else cycle)
    gap = None if axis.gap is None else scores.inputs[axis.gap]
    knots, labels = tuple(axis.knots.tolist()), tuple(axis.labels(scores.encoding))
    return Dimension(name, value, knots, labels, axis.discrete, gap)
