"""Expand each category's index into indicators, for the models that are made of those.

A table is first encoded with one input for each category, its level's index, so that its size does
not grow with the levels. A sum of shapes is fitted on that. Lines and polynomials need indicators.
"""

from dataclasses import replace

import numpy as np

from snugfit.columns.dataset import Dataset
from snugfit.columns.encoder import GAP, UNSEEN, indicate
from snugfit.columns.encoding import Encoding
from snugfit.rows.source import MappedRows, MemoryRows, Rows
from snugfit.spec.arrays import Floats, Matrix

# Indicators that would pass this many values (1 GiB), and several times the table's own size, are
# made afresh at each pass.
MAX_HELD_VALUES, MAX_GROWTH = 2**27, 4


class Expansion:
    """The function from the inputs of an `indexed` encoding to those of one with `indicators`."""

    def __init__(self, indexed: Encoding, indicators: Encoding) -> None:
        self.width = len(indicators.column_of)
        self.sources = list(zip(indexed.used, indicators.used, strict=True))
        # Rare levels may share a pooled one. The negative codes, at the end, stay as they are.
        self.levels = [
            np.array([*(made.level_of[level.keys[0]] for level in given.levels), UNSEEN, GAP])
            for given, made in self.sources
        ]

    def __call__(self, X: Matrix) -> Floats:
        out, read, written = np.empty((len(X), self.width), order="F"), 0, 0
        for (given, made), levels in zip(self.sources, self.levels, strict=True):
            inputs = out[:, written : written + made.width]
            if given.indexed:
                indicate(made, levels[X[:, read].astype(np.intp)], inputs)
            else:
                inputs[:] = X[:, read : read + given.width]
            read, written = read + given.width, written + made.width
        return out

    def of(self, rows: Rows) -> Rows:
        small = rows.count * self.width <= MAX_HELD_VALUES or self.width <= MAX_GROWTH * rows.width
        if small and isinstance(rows, MemoryRows):
            return MemoryRows(rows.block._replace(X=self(rows.block.X)))
        return MappedRows(rows, self, self.width)


def with_indicators(data: Dataset) -> Dataset:
    """The same rows, with indicators in place of any category's index."""
    view = data.indicators
    if view is None:
        return data
    notes = [*data.notes, *view.notes]
    maker = data.held_out.maker
    assert maker is not None
    maker = maker.with_sources(view.encoding.used)
    return replace(
        data,
        rows=Expansion(data.encoding, view.encoding).of(data.rows),
        encoding=view.encoding,
        notes=notes,
        held_out=replace(data.held_out, encoding=view.encoding, notes=notes, maker=maker),
        rough_centre=view.rough_centre,
        uses=view.uses,
        ends=view.ends,
        indicators=None,
        indexed=data,
    )
