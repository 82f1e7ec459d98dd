"""How the user's columns become numeric inputs. This is plain data, kept in the model file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from snugfit.columns.encoder import BLOCK_VALUES, Encoder, write_all
from snugfit.columns.new_rows import NewRows, wrong_width
from snugfit.columns.sources import Input, Source
from snugfit.rows.arrays import as_matrix
from snugfit.rows.cluster import is_dask
from snugfit.rows.reading import is_table
from snugfit.rows.scanning import check_matrix
from snugfit.rows.table import Column
from snugfit.spec.arrays import Bools, Ints, Matrix, is_sparse
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import Note

# SciPy's usual index type ends here.
MAX_WIDTH = 2**31


@dataclass(frozen=True)
class Encoding:
    """The columns that a model reads, and the inputs that it makes of them.

    width : how many columns the training data had, besides its target and weights.
    sources : those in use. None stands for a plain array's, which are all used as they are.
    """

    width: int
    sources: tuple[Source, ...] | None = None

    def __post_init__(self) -> None:
        """Refuse what only a damaged model file can hold."""
        if self.sources is None and 0 < self.width <= MAX_WIDTH:
            return
        sources = self.sources or ()
        positions = {source.position for source in sources}
        if not sources or not len(sources) == len(positions) == len(set(self.columns)):
            raise ValueError("The model's columns are absent or repeated")
        if min(positions) < 0 or max(positions) >= self.width:
            raise ValueError("A column's position is out of range")

    @cached_property
    def used(self) -> tuple[Source, ...]:
        """The columns in use. For a plain array they are made up here, as x0, x1, ..."""
        if self.sources is not None:
            return self.sources
        return tuple(Source(Column(name, "number"), at) for at, name in enumerate(self.columns))

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        return tuple(made for source in self.used for made in source.inputs)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        if self.sources is None:
            return tuple(f"x{at}" for at in range(self.width))
        return tuple(source.column.name for source in self.sources)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.columns if self.sources is None else tuple(made.name for made in self.inputs)

    @cached_property
    def first_inputs(self) -> list[int]:
        """Each column's first input."""
        return list(np.searchsorted(self.column_of, np.arange(len(self.columns))).tolist())

    @cached_property
    def column_of(self) -> Ints:
        """Each input's index into `columns`."""
        if self.sources is None:
            return np.arange(self.width)
        return np.array([at for at, v in enumerate(self.sources) for _ in range(v.width)], int)

    @cached_property
    def indicator(self) -> Bools:
        """Which inputs are 0/1 dummies."""
        if self.sources is None:
            return np.zeros(self.width, bool)
        dummies: list[bool] = []
        for source in self.sources:
            indicated = source.levels and not source.indexed
            dummies += [True] * source.width if indicated else [False, True][: source.width]
        return np.array(dummies)

    @cached_property
    def _plain(self) -> bool:
        return all(source.plain for source in self.used)

    def only(self, positions: Sequence[int]) -> "Encoding":
        """The encoding that reads just these columns of a plain array."""
        if list(positions) == list(range(self.width)):
            return self
        return Encoding(self.width, tuple(self.used[at] for at in positions))

    def encode(self, X: Any) -> tuple[Matrix, list[Note]]:
        """The inputs for each row of X, and what the user should know about them.

        The inputs may be X's own memory, of any real type and order: never write to them.
        """
        notes: list[Note] = []
        pieces = list(self._pieces(X, notes))
        if len(pieces) == 1 and not isinstance(pieces[0], Encoder):
            return pieces[0], notes
        return write_all(pieces, len(self.column_of)), notes

    def encode_chunks(self, X: Any, notes: list[Note]) -> Iterator[Matrix]:
        """Yield the inputs a bounded stretch of rows at a time, and at the end add to `notes`.

        X may be anything that `encode` takes, or a `Table` that is already open. A table with no
        rows gives one empty stretch.
        """
        chunks = self._chunks(X, notes)
        yield next(chunks, np.empty((0, len(self.column_of))))
        yield from chunks

    def _chunks(self, X: Any, notes: list[Note]) -> Iterator[Matrix]:
        for piece in self._pieces(X, notes):
            if isinstance(piece, Encoder):
                yield from piece.blocks()
            elif is_sparse(piece) or piece.size <= BLOCK_VALUES:
                yield piece
            else:
                yield from np.array_split(piece, min(-(-piece.size // BLOCK_VALUES), len(piece)))

    def _pieces(self, X: Any, notes: list[Note]) -> Iterator[Any]:
        if self.sources is None and not (is_table(X) or is_dask(X)):
            X = as_matrix(X)
            if X.shape[1] != self.width:
                raise wrong_width(X.shape[1], self.columns)
            check_matrix(X)
            return iter([X])
        return NewRows(self.used, self.width, notes, self._plain).read(X)
