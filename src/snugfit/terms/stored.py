"""What the records of all blocks in a model file share, and the checks of their arrays."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from snugfit.columns.encoding import Encoding
from snugfit.spec.arrays import Floats
from snugfit.terms.block import TermBlock

Index = Annotated[int, Meta(ge=0)]
Numbers = list[float]


class InvalidField(ValueError):
    """A fault at some place in a model file, worded as msgspec words those that it finds."""

    def __init__(self, fault: str, place: str) -> None:
        super().__init__(f"{fault} - at `{place}`")


class StoredBlock(Struct, tag_field="kind", kw_only=True):
    """A block's record in the model file. A subclass gives its `tag` and its own fields.

    `coef`, `remainder` and `means` are those of its `Part`. The model writes and checks them.
    """

    coef: list[Numbers] = []
    remainder: list[Numbers] | None = None
    means: Numbers | None = None

    @classmethod
    def of(cls, block: Any) -> "StoredBlock":
        """The record of a block. By default, each of its own fields is the block's attribute."""
        shared = StoredBlock.__struct_fields__
        return cls(**{n: getattr(block, n) for n in cls.__struct_fields__ if n not in shared})

    def restored(self, encoding: Encoding, place: str) -> TermBlock:
        """The block. Raise `InvalidField` for anything that could make it fail later.

        place : where this record is in the file, such as "$.parts[2]".
        """
        raise NotImplementedError


class Ends(Struct):
    """Each input's lowest and highest value. None stands for no limit."""

    low: list[float | None]
    high: list[float | None]


def stored_ends(ends: Floats | None) -> Ends | None:
    """Return the record of (2, inputs) limits. An infinite one is written as null."""
    return None if ends is None else Ends(*ends.tolist())


def stored_array(values: Floats | None) -> Any:
    return None if values is None else values.tolist()


def input_count(encoding: Encoding) -> int:
    return encoding.width if encoding.sources is None else len(encoding.inputs)


def require_input(index: int, encoding: Encoding, place: str) -> None:
    if not 0 <= index < input_count(encoding):
        raise InvalidField(f"Expected an input below {input_count(encoding)}", place)


def restored_ends(stored: Ends | None, count: int, place: str) -> Any:
    if stored is None:
        return None
    low = restored_vector(stored.low, count, f"{place}.low")
    high = restored_vector(stored.high, count, f"{place}.high")
    for at in np.flatnonzero(low > high):
        raise InvalidField("The low end is above the high one", f"{place}.low[{at}]")
    return np.stack([np.fmax(low, -np.inf), np.fmin(high, np.inf)])


def restored_vector(values: Sequence[float | None] | None, count: int, place: str) -> Any:
    """Return the values as an array of length `count`, with NaN for each None."""
    if values is not None and len(values) != count:
        raise InvalidField(f"Expected a length of {count:,}, got {len(values):,}", place)
    return None if values is None else np.array(values, dtype=float)


def restored_matrix(rows: Sequence[Numbers] | None, count: int, width: int, place: str) -> Any:
    if rows is None:
        return None
    if len(rows) != count:
        raise InvalidField(f"Expected a length of {count:,}, got {len(rows):,}", place)
    return np.array([restored_vector(v, width, f"{place}[{at}]") for at, v in enumerate(rows)])
