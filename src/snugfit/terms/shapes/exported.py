"""A shape as an expression: a table to look up, or a slope if it is a straight line."""

from collections.abc import Sequence

import numpy as np

from snugfit.spec.arrays import Floats
from snugfit.spec.expressions import Call, Clamp, Dimension, Lookup, Modulo, Step, plus, times
from snugfit.terms.scores import ExportedScores
from snugfit.terms.shapes.axis import Axis


def export_table(name: str, axes: Sequence[Axis], tables: Floats, scores: ExportedScores) -> None:
    """Add a shape to the scores. `tables` has a table of values for each output."""
    dimensions = tuple(_dimension(axis, scores) for axis in axes)
    first, *others = dimensions
    if len(first.knots) == 2 and not (others or first.discrete or first.gap):
        low, high = first.knots
        clamped = scores.step("clamped", first.name, Clamp(first.value, low, high))
        scores.add(tables[:, 0])
        scores.add((tables[:, 1] - tables[:, 0]) / (high - low), plus(clamped, -low))
        return
    for output, values in zip(np.eye(len(tables)), tables, strict=True):
        if values.any():
            label = name if len(tables) == 1 else f"{name} for class {output.argmax() + 1}"
            scores.add(output, Step("shape", label, Lookup(label, dimensions, values)))


def _dimension(axis: Axis, scores: ExportedScores) -> Dimension:
    name, value = axis.name(scores.encoding), scores.inputs[axis.input]
    if axis.period is not None:
        cycle = Modulo(plus(times(value, axis.scale), axis.phase), axis.period)
        value = scores.step("cycle", name, Call("floor", cycle) if axis.discrete else cycle)
    gap = None if axis.gap is None else scores.inputs[axis.gap]
    knots, labels = tuple(axis.knots.tolist()), tuple(axis.labels(scores.encoding))
    return Dimension(name, value, knots, labels, axis.discrete, gap)
