"""A shape's record in the model file."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from snugfit.columns.encoding import Encoding
from snugfit.spec.shapes import MAX_ORDER
from snugfit.terms.shapes.axis import WEEKDAYS, Axis, DatePart
from snugfit.terms.shapes.table import Table
from snugfit.terms.stored import Index, InvalidField, StoredBlock, require_input

MAX_CELLS = 2**24
# Sums and products of a few numbers within this size stay finite, and so do their quotients.
Moderate = Annotated[float, Meta(ge=-1e151, le=1e151)]
LEAST_SPACING = 1e-300
# A cycle's value is at most this many times its column's, so that it cannot overflow.
MAX_STRETCH = 1e100


class StoredAxis(Struct):
    input: Index
    knots: Annotated[list[Moderate], Meta(min_length=1)]
    discrete: bool
    gap: Index | None
    period: Annotated[float, Meta(gt=0)] | None
    scale: Moderate
    phase: Moderate
    part: DatePart | None

    @classmethod
    def of(cls, axis: Axis) -> "StoredAxis":
        knots = axis.knots.tolist()
        place = axis.gap, axis.period, axis.scale, axis.phase, axis.part
        return cls(axis.input, knots, axis.discrete, *place)

    def restored(self, encoding: Encoding, place: str) -> Axis:
        require_input(self.input, encoding, f"{place}.input")
        source, knots = encoding.used[encoding.column_of[self.input]], np.array(self.knots)
        if (np.diff(knots) < LEAST_SPACING).any():
            raise InvalidField("Expected numbers that ascend", f"{place}.knots")
        kind = encoding.inputs[self.input].kind
        if kind not in ("number", "index"):
            raise InvalidField("Expected a number or an indexed category", f"{place}.input")
        flagged = kind == "number" and source.gap_label is not None
        if self.gap is not None and not (flagged and self.gap == self.input + 1):
            raise InvalidField("Expected null, or the input that flags its gaps", f"{place}.gap")
        if kind == "index":
            if not self.discrete or self.period is not None or self.part is not None:
                raise InvalidField("Expected plain levels for a category", place)
            if not np.isin(knots, np.arange(-1, len(source.levels))).all():
                raise InvalidField("Expected the indices of levels, or -1", f"{place}.knots")
        if self.part == "weekday" and not np.isin(knots, np.arange(len(WEEKDAYS))).all():
            raise InvalidField("Expected weekdays, from 0 to 6", f"{place}.knots")
        stretch = max(abs(self.scale), 1) * max(abs(source.origin), 1) / source.unit
        if self.period is not None and stretch > MAX_STRETCH:
            raise InvalidField("The cycle's values would overflow", f"{place}.scale")
        cycle = self.period, self.scale, self.phase, self.part
        return Axis(self.input, knots, self.discrete, self.gap, *cycle)


class StoredTable(StoredBlock, tag="table"):
    axes: Annotated[list[StoredAxis], Meta(min_length=1, max_length=MAX_ORDER)]

    @classmethod
    def of(cls, block: Table) -> "StoredTable":
        return cls([StoredAxis.of(axis) for axis in block.axes])

    def restored(self, encoding: Encoding, place: str) -> Table:
        axes = (v.restored(encoding, f"{place}.axes[{at}]") for at, v in enumerate(self.axes))
        table = Table(tuple(axes))
        if table.width > MAX_CELLS:
            raise InvalidField(f"Expected at most {MAX_CELLS:,} cells", f"{place}.axes")
        return table
