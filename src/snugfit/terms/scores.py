"""Gather a model's scores as expressions, one block at a time, for the exports."""

from collections.abc import Sequence

import numpy as np

from snugfit.columns.encoding import Encoding
from snugfit.spec.arrays import Floats
from snugfit.spec.expressions import Expression, Step


class ExportedScores:
    """A sum of products for each output, to which `TermBlock.export` adds.

    inputs : the value of each of the encoding's inputs.
    single : whether the export computes in float32, and so has few digits to lose.
    terms : the coefficients, (outputs,), of each product of factors. The constant has no factors.
    """

    def __init__(
        self, encoding: Encoding, inputs: Sequence[Step], outputs: int, single: bool = False
    ) -> None:
        self.encoding, self.inputs, self.single = encoding, inputs, single
        self.terms: dict[tuple[Expression, ...], Floats] = {(): np.zeros(outputs)}
        self._steps: dict[Expression, Step] = {}

    def add(self, coef: Floats, *factors: Expression) -> None:
        """Add the product of the factors, times a coefficient for each output."""
        self.terms[factors] = self.terms.get(factors, 0) + coef

    def step(self, role: str, label: str, value: Expression) -> Step:
        """Name a value, so that it is computed once however many terms or blocks use it."""
        if isinstance(value, Step):
            return value
        return self._steps.setdefault(value, Step(role, label, value))
