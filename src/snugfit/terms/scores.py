"""Gather a model's scores as expressions, one block at a time, for the exports."""

from collections.abc import Sequence

import numpy as np
from msgspec import structs

from snugfit.columns.encoding import Encoding
from snugfit.spec.arrays import Floats
from snugfit.spec.expressions import Clamp, Dimension, Expression, Lookup, Step, plus


class ExportedScores:
    """A sum of products for each output, to which `TermBlock.export` adds.

    inputs : the value of each of the encoding's inputs.
    single : whether the export computes in float32, and so has few digits to lose.
    terms : the coefficients, (outputs,), of each product of factors. The constant has no factors.
    curves : for each value that has a curve, its dimension and its table for each output.
    """

    def __init__(
        self, encoding: Encoding, inputs: Sequence[Step], outputs: int, single: bool = False
    ) -> None:
        self.encoding, self.inputs, self.single = encoding, inputs, single
        self.terms: dict[tuple[Expression, ...], Floats] = {(): np.zeros(outputs)}
        self.curves: dict[Step, tuple[Dimension, Floats]] = {}
        self._steps: dict[Expression, Step] = {}

    def add(self, coef: Floats, *factors: Expression) -> None:
        """Add the product of the factors, times a coefficient for each output."""
        self.terms[factors] = self.terms.get(factors, 0) + coef

    def step(self, role: str, label: str, value: Expression) -> Step:
        """Name a value, so that it is computed once however many terms or blocks use it."""
        if isinstance(value, Step):
            return value
        return self._steps.setdefault(value, Step(role, label, value))

    def add_table(self, name: str, dimensions: Sequence[Dimension], tables: Floats) -> None:
        """Add a shape to look up. `tables` has a table of values for each output."""
        for output, values in zip(np.eye(len(tables)), tables, strict=True):
            if values.any():
                label = name if len(tables) == 1 else f"{name} for class {output.argmax() + 1}"
                self.add(output, Step("shape", label, Lookup(label, tuple(dimensions), values)))

    def add_curve(self, dimension: Dimension, tables: Floats) -> None:
        """As `add_table`, but merge curves of the same value and missing flag into one table."""
        if dimension.value not in self.curves:
            self.curves[dimension.value] = dimension, tables
        elif self.curves[dimension.value][0].gap is dimension.gap:
            self.curves[dimension.value] = _summed(
                self.curves[dimension.value], (dimension, tables)
            )
        else:
            self.add_table(dimension.name, [dimension], tables)

    def finish(self) -> None:
        """Put the curves among the terms, after the constant. A straight one needs no table."""
        others, self.terms = self.terms, {(): self.terms.pop(())}
        for curve, tables in self.curves.values():
            if len(curve.knots) == 2 and curve.gap is None:
                low, high = curve.knots
                clamped = self.step("clamped", curve.name, Clamp(curve.value, low, high))
                self.add(tables[:, 0])
                self.add((tables[:, 1] - tables[:, 0]) / (high - low), plus(clamped, -low))
            else:
                self.add_table(curve.name, [curve], tables)
        for factors, coef in others.items():
            self.add(coef, *factors)


def _summed(*curves: tuple[Dimension, Floats]) -> tuple[Dimension, Floats]:
    """The curves' sum, which has a knot wherever any of them has one."""
    first = curves[0][0]
    knots = tuple(sorted({knot for curve, _ in curves for knot in curve.knots}))
    total = np.zeros((len(curves[0][1]), len(knots) + (first.gap is not None)))
    for curve, tables in curves:
        for row, values in zip(total, tables, strict=True):
            row[: len(knots)] += np.interp(knots, curve.knots, values[: len(curve.knots)])
            row[len(knots) :] += values[len(curve.knots) :]
    labels = *map(repr, knots), *first.labels[len(first.knots) :]
    return structs.replace(first, knots=knots, labels=labels), total
