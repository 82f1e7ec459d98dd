"""Encode further rows, for validation, as the training rows were."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from snugfit.columns.block_encoder import BlockEncoder
from snugfit.columns.encoder import UnseenCounts
from snugfit.columns.encoding import Encoding
from snugfit.columns.extra_columns import ExtraValues, wanted_exposure
from snugfit.columns.new_rows import NewRows
from snugfit.columns.roles import GIVEN_TARGET, assign_roles
from snugfit.columns.selection import Selection
from snugfit.columns.table_reader import TableReader
from snugfit.columns.target import Target, code_target
from snugfit.rows import arrays
from snugfit.rows.cluster import computed_together, is_dask
from snugfit.rows.holding import private_copy
from snugfit.rows.opening import as_table
from snugfit.rows.reading import is_table
from snugfit.rows.reading.indexes import check_indexes
from snugfit.rows.source import Block
from snugfit.rows.streamed import run_here
from snugfit.rows.table import Values
from snugfit.spec.errors import Note, SnugfitError
from snugfit.spec.reading import Reading

_NO_ROWS = "The held-out X has no rows."


def given_values(given: Any, name: str, count: int) -> Values:
    if isinstance(given, str):
        raise SnugfitError(
            f"{name} names the column {given!r}, but X is an array, whose columns have no names. "
            "Pass the values themselves, or pass X as a table."
        )
    return arrays.as_values(given, name, count)


@dataclass
class HeldOutEncoder:
    """Turns further rows (X, y) into a block of numbers, and adds to `notes` what it finds.

    It holds no training rows. `block_encoder` is None if those were an array and not a table.
    """

    encoding: Encoding
    target: Target
    notes: list[Note]
    block_encoder: BlockEncoder | None = None
    reading: Reading | None = None

    def __call__(self, X: Any, y: Any, exposure: Any = None) -> Block:
        paired = check_indexes({"X": X, "y": y, "the exposure": exposure})
        if self.block_encoder and (is_table(X) or is_dask(X)):
            block, found = self._of_table(X, y, exposure, self.block_encoder)
        else:
            block, found = self._of_values(X, y, exposure)
        for note in [*paired, *found]:
            marked = note._replace(text=f"Among the held-out rows: {note.text}")
            if marked not in self.notes:
                self.notes.append(marked)
        return block

    def _of_values(self, X: Any, y: Any, exposure: Any) -> tuple[Block, list[Note]]:
        matrix, notes = self.encoding.encode(X)
        if not matrix.shape[0]:
            raise SnugfitError(_NO_ROWS)
        values = given_values(y, "the held-out y", matrix.shape[0])
        numbers = code_target(self.target, values, lambda row: f"held-out row {row}")
        offset = None
        if wanted := wanted_exposure(self.target.exposure, exposure):
            table = as_table(X, self.reading) if is_table(X) or is_dask(X) else None
            exposures = ExtraValues(wanted, wanted.require(exposure, table), table)
            offset = np.log(exposures.take(len(numbers)))
            exposures.finish()
        return Block(private_copy(matrix), numbers, offset=offset), notes

    def _of_table(
        self, X: Any, y: Any, exposure: Any, block_encoder: BlockEncoder
    ) -> tuple[Block, list[Note]]:
        """Encode a table's rows, with weights if it has the training table's weights column."""
        X, (y, exposure) = computed_together(X, [y, exposure])
        table = as_table(X, self.reading)
        if y is None and block_encoder.roles.target != GIVEN_TARGET:
            y = block_encoder.roles.target
        weights = (
            block_encoder.roles.weights if block_encoder.roles.weights in table.names else None
        )
        if wanted := wanted_exposure(self.target.exposure, exposure):
            exposure = wanted.require(exposure, table)
        weighting = self.target.weighting if weights else "precision"
        family = self.target.named_family
        selection = Selection(weights, family=family, exposure=exposure, weighting=weighting)
        roles = assign_roles(table.names, y, selection)
        roles = roles._replace(target_codes=block_encoder.roles.target_codes)
        new_rows = NewRows(block_encoder.sources, self.encoding.width, [])
        sources = new_rows.renamed(new_rows.match(roles.inputs))
        reader = TableReader(
            table, roles, y, weights, run_here, self.target.classes is None, exposure=exposure
        )
        chunks = reader.stream([source.column for source in sources]).chunks()
        if not chunks:
            raise SnugfitError(_NO_ROWS)
        unseen_counts = UnseenCounts()
        block_encoder = BlockEncoder(roles, sources, block_encoder.target, block_encoder.spellings)
        block = block_encoder.whole(chunks, table.place, unseen_counts)
        if not len(block.y):
            raise SnugfitError(f"No held-out row has a {roles.target_name} and a positive weight.")
        notes = unseen_counts.notes(sources)
        given = sum(chunk.count for chunk in chunks)
        if lost := given - len(block.y):
            notes.append(Note(f"{lost:,} of {given:,} were left out, having no target or weight."))
        return block, [*table.notes, *notes]
