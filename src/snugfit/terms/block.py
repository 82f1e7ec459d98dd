"""The interface of a block of terms, and several blocks joined side by side."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from snugfit.columns.encoding import Encoding
from snugfit.rows.source import Rows, block_rows
from snugfit.spec.arrays import Floats, Ints, Matrix
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import SnugfitError
from snugfit.terms.side import Side

if TYPE_CHECKING:
    from snugfit.terms.scores import ExportedScores
    from snugfit.terms.shapes.axis import Axis

# The name of the constant column, with which the first block of every design begins.
INTERCEPT = "intercept"


class Piece(NamedTuple):
    """One block's contribution to one shape, which is `block.combine(X[:, inputs], coef)`.

    sides : those of the shape. The constant has none, and its `coef` is (outputs, 1).
    axes : set if `coef` is a table of the piece's values on these axes.
    """

    sides: tuple[Side, ...]
    inputs: Ints
    block: "TermBlock"
    coef: Floats
    axes: "tuple[Axis, ...] | None" = None


class TermBlock(ABC):
    """Some columns of a model, each a function of the encoded inputs X, (rows, inputs).

    Coefficients have shape (outputs, width). A new kind of term needs the abstract members to be
    fitted, a record and a line in `kinds` to be saved, and `export` to be exported.
    The others have plain defaults, which a block may replace by something quicker.
    """

    @property
    @abstractmethod
    def width(self) -> int:
        """How many columns there are."""

    @property
    @abstractmethod
    def inputs(self) -> Sequence[int]:
        """The inputs that the columns depend on."""

    @abstractmethod
    def columns(self, X: Matrix) -> Floats:
        """The value of each column in each row, (rows, width)."""

    @abstractmethod
    def names(self, encoding: Encoding) -> list[str]:
        """The name of each column, as `terms` shows it."""

    def export(self, coef: Floats, scores: "ExportedScores") -> None:
        """Add what `combine` computes to `scores`, as expressions that any language can print."""
        raise SnugfitError(f"A model with {type(self).__name__} terms cannot be exported.")

    def in_user_units(self, coef: Floats, remainder: Floats | None = None) -> Floats:
        """The coefficients that go with `names`. `remainder` holds further digits of `coef`."""
        return coef

    def recentred(self) -> "TermBlock":
        """Return the same columns, written about an origin at which they cancel least."""
        return self

    def named_columns(self, X: Matrix) -> Floats:
        """The columns that `names` describe, which `in_user_units` multiplies."""
        return self.columns(X)

    @property
    def degrees(self) -> Floats:
        """(width,): each column's degree. A standardised ridge penalty grows tenfold with it."""
        return np.ones(self.width)

    @property
    def centres(self) -> Floats | None:
        """Each input's centre, if the columns are just the constant and the centred inputs.

        Solvers can then work on X itself, which may be sparse.
        """
        return None

    @property
    def has_constant(self) -> bool:
        """Whether the first column is the model's constant."""
        return False

    @property
    def outer_power(self) -> int:
        """The highest power of an input by which the columns grow beyond the training range."""
        return 1

    @property
    def swings(self) -> bool:
        """Whether the columns can grow faster than linearly beyond the training range."""
        return False

    @property
    def blocks(self) -> Sequence["TermBlock"]:
        """The blocks that this one is made of."""
        return (self,)

    @property
    def cells_per_row(self) -> int:
        """About how many numbers `combine` holds for each row, which sizes its batches."""
        return self.width

    def evaluate(self, X: Matrix, spare: int = 0) -> Floats:
        """`columns`, followed by `spare` columns that are left unset for the caller."""
        matrix = np.empty((X.shape[0], self.width + spare), order="F")
        matrix[:, : self.width] = self.columns(X)
        return matrix

    def combine(self, X: Matrix, coef: Floats) -> Floats:
        """The weighted sum of the columns, (outputs, rows)."""
        return coef @ self.columns(X).T

    def split(self, coef: Floats) -> list[tuple["TermBlock", Floats]]:
        """Each of `blocks`, with its share of the coefficients (..., width)."""
        ends = pairwise(np.cumsum([0, *(block.width for block in self.blocks)]).tolist())
        return [
            (b, coef[..., first:end]) for b, (first, end) in zip(self.blocks, ends, strict=True)
        ]

    def parts(self, coef: Floats) -> list[tuple["TermBlock", Floats]]:
        """Return the same sum as a list of (block, coefficients), none joined or selected."""
        return [(self, coef)]

    def only(self, kept: Ints) -> "TermBlock":
        """The block of just these columns."""
        return Selected(self, kept)

    def means(self, rows: Rows) -> Floats | None:
        """(width,): each column's mean over the rows. None if `pieces` needs no centring."""
        sums = rows.reduce(
            lambda block: block.counts @ self.columns(block.X), block_rows(self.width)
        )
        return sums / rows.weight

    def pieces(self, encoding: Encoding, coef: Floats, means: Floats | None) -> Iterator[Piece]:
        """Split `combine` among the shapes that it adds to. Each piece is linear in `coef`."""
        columns = np.unique(encoding.column_of[list(self.inputs)]).tolist()
        sides, inputs = tuple(map(Side, columns)), np.arange(len(encoding.column_of))
        yield Piece(sides, inputs, self, coef)
        if means is not None:
            mean = coef @ means[:, None]
            yield Piece(sides, inputs[:0], CONSTANT, -mean)
            yield Piece((), inputs[:0], CONSTANT, mean)


class Constant(TermBlock):
    """A column of ones."""

    width, inputs = 1, ()

    def columns(self, X: Matrix) -> Floats:
        return np.ones((X.shape[0], 1))

    def names(self, encoding: Encoding) -> list[str]:
        return [INTERCEPT]


CONSTANT = Constant()


@dataclass(frozen=True, eq=False)
class Selected(TermBlock):
    """The columns `kept` of another block."""

    source: TermBlock
    kept: Ints

    @property
    def width(self) -> int:
        return len(self.kept)

    @property
    def inputs(self) -> Sequence[int]:
        return self.source.inputs

    def columns(self, X: Matrix) -> Floats:
        return self.source.columns(X)[:, self.kept]

    def names(self, encoding: Encoding) -> list[str]:
        names = self.source.names(encoding)
        return [names[at] for at in self.kept]

    @property
    def degrees(self) -> Floats:
        return self.source.degrees[self.kept]

    def in_user_units(self, coef: Floats, remainder: Floats | None = None) -> Floats:
        return self.source.in_user_units(self._whole(coef))[:, self.kept]

    def parts(self, coef: Floats) -> list[tuple[TermBlock, Floats]]:
        return self.source.parts(self._whole(coef))

    def _whole(self, coef: Floats) -> Floats:
        """The source's coefficients, with 0 for the columns that were left out."""
        whole = np.zeros((*coef.shape[:-1], self.source.width))
        whole[..., self.kept] = coef
        return whole


@dataclass(frozen=True, eq=False)
class Joined(TermBlock):
    """A list of blocks, whose columns follow one another."""

    members: tuple[TermBlock, ...]

    @property
    def blocks(self) -> Sequence[TermBlock]:
        return self.members

    @cached_property
    def width(self) -> int:
        return sum(block.width for block in self.members)

    @property
    def inputs(self) -> Sequence[int]:
        return sorted({index for block in self.members for index in block.inputs})

    @property
    def degrees(self) -> Floats:
        return np.concatenate([block.degrees for block in self.members])

    def columns(self, X: Matrix) -> Floats:
        return np.hstack([block.columns(X) for block in self.members])

    def names(self, encoding: Encoding) -> list[str]:
        return [name for block in self.members for name in block.names(encoding)]

    def in_user_units(self, coef: Floats, remainder: Floats | None = None) -> Floats:
        return np.hstack([block.in_user_units(own) for block, own in self.split(coef)])

    def combine(self, X: Matrix, coef: Floats) -> Floats:
        return sum((block.combine(X, own) for block, own in self.split(coef)), np.zeros(1))

    def parts(self, coef: Floats) -> list[tuple[TermBlock, Floats]]:
        return [part for block, own in self.split(coef) for part in block.parts(own)]

    def only(self, kept: Ints) -> TermBlock:
        """Each member keeps its own share of the ascending columns."""
        members = []
        for block, own in self.split(np.isin(np.arange(self.width), kept).astype(float)):
            if own.any():
                members.append(block if own.all() else block.only(np.flatnonzero(own)))
        return Joined(tuple(members))
