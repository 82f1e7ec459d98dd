"""The columns that a Hive-partitioned folder keeps in its names, as in region=North/part0."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from snugfit.rows.reading.batches import Batch, Fragment, Source
from snugfit.rows.reading.cells import CellKind, Cells, DecimalMark, PlainNumbers
from snugfit.rows.table import Labels, LevelOrder

_KEY_AND_VALUE = re.compile(r"([^=]+)=(.*)")
_MISSING = "__HIVE_DEFAULT_PARTITION__"


def is_partition(folder: str) -> bool:
    """Return whether a folder's name has the form key=value."""
    return _KEY_AND_VALUE.fullmatch(os.path.basename(folder)) is not None


def partition_values(files: Sequence[tuple[str, str]]) -> list[dict[str, str]]:
    """Return each file's partition columns, given its name and the pattern that found it.

    A key counts if the pattern leaves its folder open, or if the files differ in it. So a folder
    such as seed=1 above all the data is no column.
    """
    found, keys = [], set[str]()
    for name, pattern in files:
        fixed = len([*takewhile(lambda part: not re.search(r"[*?]", part), Path(pattern).parts)])
        values = {}
        for depth, folder in enumerate(Path(name).parts[:-1]):
            if named := _KEY_AND_VALUE.fullmatch(folder):
                key = unquote(named[1]).strip()
                values[key] = "" if named[2] == _MISSING else unquote(named[2])
                keys.update([key] * (depth >= fixed))
        found.append(values)
    shared = [key for key in found[0] if all(key in values for values in found)]
    keys.update(key for key in shared if len({values[key] for values in found}) > 1)
    return [{key: value for key, value in values.items() if key in keys} for values in found]


def with_constants(source: Source, constants: dict[str, str]) -> Source:
    """Add columns that have one text in every row, unless the source has them already."""
    constants = {name: text for name, text in constants.items() if name not in source.names}
    if not constants:
        return source
    fragments = [
        _WiderBatch(part, constants) if isinstance(part, Batch) else _WiderFragment(part, constants)
        for part in source.fragments
    ]
    return source._replace(
        names=[*source.names, *constants],
        fragments=fragments,
        head=source.head and _WiderBatch(source.head, constants),
        schema=source.schema and _WiderBatch(source.schema, constants),
    )


@dataclass(frozen=True)
class _WiderFragment:
    fragment: Fragment
    constants: dict[str, str]

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        own = [name for name in names if name not in self.constants]
        return (_WiderBatch(batch, self.constants) for batch in self.fragment.batches(own))


class _WiderBatch(Batch):
    """A batch, and beside it columns of one text each."""

    def __init__(self, batch: Batch, constants: dict[str, str]) -> None:
        self.batch, self.constants, self.count = batch, constants, batch.count

    def _holder(self, name: str) -> Batch:
        return _Constant(self.constants[name], self.count) if name in self.constants else self.batch

    def cells(self, name: str) -> Cells:
        return self._holder(name).cells(name)

    def kind(self, name: str) -> CellKind:
        return self._holder(name).kind(name)

    def declared_order(self, name: str) -> LevelOrder:
        return self._holder(name).declared_order(name)

    def parsed_mark(self, name: str) -> DecimalMark | None:
        return self._holder(name).parsed_mark(name)

    def text_cells(self, name: str) -> Cells:
        return self._holder(name).text_cells(name)

    def exact_cells(self, name: str) -> Cells:
        return self._holder(name).exact_cells(name)

    def written(self, name: str) -> Iterator[list[str]]:
        return self._holder(name).written(name)

    def plain_numbers(self, name: str) -> PlainNumbers | None:
        return self._holder(name).plain_numbers(name)

    def place(self, row: int) -> str:
        return self.batch.place(row)


class _Constant(Batch):
    def __init__(self, text: str, count: int) -> None:
        self.text, self.count = text, count

    def cells(self, name: str) -> Cells:
        return Cells("written", Labels(np.zeros(self.count, np.intp), [self.text]))
