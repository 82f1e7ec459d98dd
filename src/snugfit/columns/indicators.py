"""Expand each category's index into indicators, for the models that are made of those.

A table is first encoded with one input for each category, its level's index, so that its size does
not grow with the levels. A sum of shapes is fitted on that. Lines and polynomials need indicators.
"""

from dataclasses import replace

import numpy as np

from snugfit.columns.dataset import Dataset
from snugfit.columns.encoder import GAP, UNSEEN, indicate
from snugfit.columns.encoding import Encoding
from snugfit.rows.source import Block, MappedRows, MemoryRows, Rows, block_rows, stack
from snugfit.spec.arrays import Floats, Matrix
from snugfit.spec.caching import cached_property

# Indicators that would pass this many values (1 GiB), and several times the table's own size, are
# made afresh at each pass.
MAX_HELD_VALUES, MAX_GROWTH = 2**27, 4
# Least squares makes few passes, so it keeps indicators in memory only up to this many (128 MiB).
MAX_HELD_FOR_SQUARES = 2**24


class Expansion:
    """One-hot encodes the level indices among a block's inputs, and copies its other inputs."""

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

    def of(self, rows: Rows, most: int = MAX_HELD_VALUES) -> Rows:
        small = rows.count * self.width <= most or self.width <= MAX_GROWTH * rows.width
        if small and isinstance(rows, MemoryRows):
            return MemoryRows(rows.block._replace(X=self(rows.block.X)))
        return MappedRows(rows, self, self.width)

    def sparse(self, rows: Rows) -> MemoryRows:
        """Return the expanded rows as a sparse matrix, whose size does not grow with the levels."""

        def of_block(block: Block) -> list[Block]:
            return [block._replace(X=self._as_sparse(block.X))]

        return MemoryRows(stack(rows.reduce(of_block, block_rows(rows.width))))

    def _as_sparse(self, X: Matrix) -> Matrix:
        from scipy.sparse import csr_array, hstack

        parts, read = [], 0
        for (given, _), table in zip(self.sources, self._sparse_rows, strict=True):
            own = X[:, read : read + given.width]
            parts.append(table[own[:, 0].astype(np.intp)] if given.indexed else csr_array(own))
            read += given.width
        return hstack(parts, format="csr")

    @cached_property
    def _sparse_rows(self) -> list[Matrix]:
        """For each category, the indicators of each of its codes."""
        from scipy.sparse import csr_array

        tables = []
        for (given, made), levels in zip(self.sources, self.levels, strict=True):
            table = np.empty((len(levels) * given.indexed, made.width))
            if given.indexed:
                indicate(made, levels, table)
            tables.append(csr_array(table))
        return tables


def with_indicators(data: Dataset, sparse: bool = False) -> Dataset:
    """The same rows, with indicators in place of any category's index."""
    view = data.indicators
    if view is None:
        return data
    notes = [*data.notes, *view.notes]
    block_encoder = data.held_out.block_encoder
    assert block_encoder is not None
    block_encoder = block_encoder.with_sources(view.encoding.used)
    expansion = Expansion(data.encoding, view.encoding)
    most = MAX_HELD_FOR_SQUARES if data.target.family.quadratic else MAX_HELD_VALUES
    return replace(
        data,
        rows=expansion.sparse(data.rows) if sparse else expansion.of(data.rows, most),
        encoding=view.encoding,
        notes=notes,
        held_out=replace(
            data.held_out, encoding=view.encoding, notes=notes, block_encoder=block_encoder
        ),
        rough_centre=view.rough_centre,
        uses=view.uses,
        ends=view.ends,
        indicators=None,
        indexed=data,
    )
