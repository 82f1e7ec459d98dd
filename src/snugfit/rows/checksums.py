"""Notice that Dask has computed other values than it did in the first pass."""

import functools
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from snugfit.rows.arrays import spread
from snugfit.rows.streamed import Stream, Stretch, changed_while_read
from snugfit.rows.table import Chunk, Labels

# Odd, with its bits well mixed: 2**64 over the golden ratio.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def checksum(chunk: Chunk, names: Sequence[str]) -> int:
    """Of the rows of these columns in any order, since Dask's joins promise none."""
    mixed: Any = np.zeros(chunk.count, np.uint64)
    for values in map(chunk.values.__getitem__, names):
        if isinstance(values, Labels):
            codes = [zlib.crc32(ascii(level).encode()) for level in values.levels]
            values = spread(values, np.array(codes, float), np.nan)
        mixed ^= np.asarray(values, np.float64).view(np.uint64)
        mixed ^= mixed >> np.uint64(32)
        mixed *= _MIXER
    return int((mixed ^ mixed >> np.uint64(32)).sum())


def checked(stream: Stream, names: Sequence[str], sums: Sequence[Sequence[int]]) -> Stream:
    """The stream, refusing any chunk whose `checksum` is not the one in its stretch's `sums`."""
    stretches = [
        Stretch(functools.partial(_read_checked, stretch.read, names, own), stretch.needs)
        for stretch, own in zip(stream.stretches, sums, strict=True)
    ]
    return replace(stream, stretches=stretches)


def _read_checked(
    read: Callable[..., Iterator[Chunk]], names: Sequence[str], sums: Sequence[int], *needs: Any
) -> Iterator[Chunk]:
    expected = iter(sums)
    for chunk in read(*needs):
        if checksum(chunk, names) != next(expected, None):
            raise changed_while_read("a part holds other values than it did")
        yield chunk
