"""Encode a table's chunks as blocks of numeric rows, ready for the solvers."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import Struct, structs

from snugfit.columns.checks import Place, onwards
from snugfit.columns.encoder import Encoder, UnseenCounts, write_all
from snugfit.columns.roles import Roles, RowsInUse
from snugfit.columns.sources import Source, canonical_key
from snugfit.columns.table_reader import changed_place
from snugfit.columns.target import Target, code_target
from snugfit.rows import arrays
from snugfit.rows.source import Block, part
from snugfit.rows.streamed import changed_while_read
from snugfit.rows.table import Chunk, Labels
from snugfit.spec.arrays import Floats


class BlockEncoder(Struct, frozen=True):
    """Turns a table's chunks into blocks. It holds no rows, and so can be sent to a worker.

    spellings : for a text target in a table, each class by its `canonical_key`.
    """

    roles: Roles
    sources: Sequence[Source]
    target: Target
    spellings: dict[str, Any] | None = None

    def with_sources(self, sources: Sequence[Source]) -> "BlockEncoder":
        return structs.replace(self, sources=sources)

    def targets(self, used: RowsInUse) -> Floats:
        y = used.y
        if self.spellings is not None:
            y = arrays.as_labels(y)
            y = Labels(y.codes, [self.spellings.get(canonical_key(v), v) for v in y.levels])
        return code_target(self.target, y, used.place)

    def __call__(self, chunk: Chunk) -> Iterator[Block]:
        """The chunk's rows in use, in blocks of bounded size."""
        used, unseen_counts = self.roles.in_use(chunk, changed_place), UnseenCounts()
        encoder = Encoder(self.sources, used.chunk, used.place, unseen_counts)
        if name := next(iter(unseen_counts.gaps + unseen_counts.unseen), None):
            raise changed_while_read(f"{name} has new levels or gaps")
        y, first = self.targets(used), 0
        for X in encoder.blocks():
            rows = slice(first, first := first + len(X))
            yield Block(X, y[rows], part(used.weights, rows), offset=part(used.offset, rows))

    def whole(self, chunks: Sequence[Chunk], place: Place, unseen_counts: UnseenCounts) -> Block:
        """The rows in use of a table's chunks, as one private block."""
        encoders, targets, weights, offsets, first = [], [], [], [], 0
        for chunk in chunks:
            used = self.roles.in_use(chunk, onwards(first, place))
            encoders.append(Encoder(self.sources, used.chunk, used.place, unseen_counts))
            targets.append(self.targets(used))
            weights += [] if used.weights is None else [used.weights]
            offsets += [] if used.offset is None else [used.offset]
            first += chunk.count
        X = write_all(encoders, encoders[0].width)
        weight, offset = (np.concatenate(each) if each else None for each in (weights, offsets))
        return Block(X, np.concatenate(targets), weight, offset=offset)
