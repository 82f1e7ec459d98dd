"""A formula as a base plus one shape for each set of columns, and the table of those by row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from snugfit.columns.encoding import Encoding
from snugfit.model.formula import Formula
from snugfit.rows.source import block_rows
from snugfit.spec.arrays import Floats, Matrix, dense, is_sparse
from snugfit.spec.errors import SnugfitError
from snugfit.spec.names import made_unique
from snugfit.terms.block import Piece
from snugfit.terms.side import Side

# The values of every shape in a run of rows may take 4 GiB.
MAX_VALUES = 2**29


@dataclass(frozen=True, eq=False)
class Shape:
    """A model's whole effect of one column, or of one interaction of columns.

    parts : the position in the formula of each of the `pieces`.
    """

    name: str
    sides: tuple[Side, ...]
    pieces: Sequence[Piece]
    parts: Sequence[int]

    def values(self, X: Matrix) -> Floats:
        """(outputs, rows): what it adds to the scores. A sparse X is best stored by column."""
        total = np.zeros((len(self.pieces[0].coef), X.shape[0]))
        for piece in self.pieces:
            own, size = X[:, piece.inputs], block_rows(piece.block.cells_per_row)
            own = dense(own) if len(piece.inputs) == 1 or not is_sparse(own) else own.tocsr()
            for first in range(0, X.shape[0], size):
                rows = slice(first, first + size)
                total[:, rows] += piece.block.combine(dense(own[rows]), piece.coef)
        return total


class Decomposition(NamedTuple):
    """The scores are `base`, (outputs,), plus every shape. Single columns come first."""

    base: Floats
    shapes: Sequence[Shape]

    def values(self, X: Matrix) -> Floats:
        """(shapes, outputs, rows)."""
        size = len(self.shapes), len(self.base), X.shape[0]
        if np.prod(size, dtype=float) > MAX_VALUES:
            raise SnugfitError(
                f"{size[0]:,} shapes in {size[2]:,} rows are over the limit of {MAX_VALUES:,} "
                "values. Explain fewer rows at a time."
            )
        X, values = X.tocsc() if is_sparse(X) else X, np.empty(size)
        for own, shape in zip(values, self.shapes, strict=True):
            own[:] = shape.values(X)
        return values


def decompose(formula: Formula, encoding: Encoding) -> Decomposition:
    """Split a formula into its base and its shapes. Columns whose terms are all 0 get none."""
    base, found = np.zeros(len(formula.parts[0].coef)), dict[tuple[Side, ...], list[Piece]]()
    parts: dict[tuple[Side, ...], list[int]] = {}
    for at, part in enumerate(formula.parts):
        for piece in part.basis.pieces(encoding, part.coef, part.means):
            if piece.sides:
                found.setdefault(piece.sides, []).append(piece)
                parts.setdefault(piece.sides, []).append(at)
            else:
                base = base + piece.coef[:, 0]
    used = [sides for sides, pieces in found.items() if any(piece.coef.any() for piece in pieces)]
    used.sort(key=lambda sides: (len(sides), [side.column for side in sides]))
    joined = ("*".join(side.name(encoding) for side in sides) for sides in used)
    pairs = zip(made_unique(joined, ["base", "class"]), used, strict=True)
    return Decomposition(base, [Shape(name, key, found[key], parts[key]) for name, key in pairs])
