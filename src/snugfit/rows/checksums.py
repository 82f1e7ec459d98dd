"""Detect a Dask collection whose values change from one pass to the next."""

import functools
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from snugfit.rows.arrays import spread
from snugfit.rows.streamed import Partition, Stream, changed_while_read
from snugfit.rows.table import Chunk, Labels, Values
from snugfit.spec.errors import SnugfitError

# Odd, with its bits well mixed: 2**64 over the golden ratio.
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
# Stands for a column of the rows' positions, which is watched where validation goes by them.
ORDER = "\0order"


def checksums(chunk: Chunk, names: Sequence[str]) -> Any:
    """Return a checksum for each column, of its values paired with those of the first column.

    The order of the rows does not count, since Dask's joins promise none, unless the first name
    is `ORDER`.
    """
    columns = {**chunk.values, ORDER: np.arange(chunk.count, dtype=float)}
    keys = _folded(_bits(columns[names[0]])) * _MIXER
    sums = np.empty(len(names), np.uint64)
    for at, name in enumerate(names):
        mixed = _folded(_bits(columns[name]) + keys)
        mixed *= _MIXER
        sums[at] = _folded(mixed).sum()
    return sums


def _bits(values: Values) -> Any:
    if isinstance(values, Labels):
        codes = [zlib.crc32(ascii(level).encode()) for level in values.levels]
        values = spread(values, np.array(codes, float), np.nan)
    return np.asarray(values, np.float64).view(np.uint64)


def _folded(bits: Any) -> Any:
    """XOR the high 32 bits into the low ones, since multiplication mixes bits only upward."""
    return bits ^ (bits >> _HALF)


class FirstPass(NamedTuple):
    """The `checksums` of the columns with these `names`, for each chunk of each partition."""

    names: Sequence[str]
    sums: Sequence[Sequence[Any]]

    def guard(self, stream: Stream, names: Sequence[str]) -> Stream:
        """Return the stream, made to raise if these columns differ from the first pass."""
        position = {name: at for at, name in enumerate(self.names)}
        names = [name for name in (ORDER, *names) if name in position]
        chosen = [position[name] for name in names]
        partitions = [
            Partition(
                functools.partial(_read_checked, read, names, [s[chosen] for s in own]), needs
            )
            for (read, needs), own in zip(stream.partitions, self.sums, strict=True)
        ]
        return stream._replace(partitions=partitions)


def _read_checked(
    read: Callable[..., Iterator[Chunk]], names: Sequence[str], sums: Sequence[Any], *needs: Any
) -> Iterator[Chunk]:
    for at, chunk in enumerate(read(*needs)):
        if at == len(sums):
            raise changed_while_read("a part has grown")
        if (changed := checksums(chunk, names) != sums[at]).any():
            name = names[changed.argmax()].lstrip("\0")
            if names[0] == ORDER:
                raise SnugfitError(
                    f"In a part, {name} came in another order, or with other values, than it did. "
                    "This validation needs the rows to stay in place. Use persist() on the Dask "
                    "frame, or leave shuffle_method out of its merges and shuffles."
                )
            raise changed_while_read(f"in a part, {name} holds other values than it did")
        yield chunk
