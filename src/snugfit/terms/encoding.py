"""How the user's columns become numeric inputs. This is plain data, kept in the model file."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from snugfit.rows.arrays import as_matrix, check_matrix
from snugfit.rows.table import Column
from snugfit.spec.arrays import Bools, Ints, Matrix
from snugfit.spec.errors import Note, SnugfitError
from snugfit.terms.sources import Input, Source


@dataclass(frozen=True)
class Encoding:
    """The columns that a model reads, and the inputs that it makes of them.

    width : how many columns were on offer as inputs in training.
    sources : those in use. None stands for a plain array's, which are all used as they are.
    """

    width: int
    sources: tuple[Source, ...] | None = None

    @cached_property
    def used(self) -> tuple[Source, ...]:
        """The columns in use, spelled out for a plain array too."""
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
    def column_of(self) -> Ints:
        """Each input's index into `columns`."""
        if self.sources is None:
            return np.arange(self.width)
        sizes = np.array([len(source.inputs) for source in self.sources], int)
        return np.repeat(np.arange(len(sizes)), sizes)

    @cached_property
    def indicator(self) -> Bools:
        """Which inputs are 0/1 dummies."""
        if self.sources is None:
            return np.zeros(self.width, bool)
        return np.array([made.kind != "number" for made in self.inputs], bool)

    def encode(self, X: Any) -> tuple[Matrix, list[Note]]:
        """The inputs for each row of X, and what the user should know about them."""
        X = as_matrix(X)
        if X.shape[1] != self.width:
            raise SnugfitError(f"X has {X.shape[1]} columns, but the model reads {self.width}.")
        check_matrix(X)
        return X, []

    def encode_chunks(self, X: Any, notes: list[Note]) -> Iterator[Matrix]:
        """Yield the inputs a stretch of rows at a time, and at the end add to `notes`."""
        matrix, found = self.encode(X)
        yield matrix
        notes += found
