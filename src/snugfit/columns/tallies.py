"""Summary statistics of one column. Those of consecutive rows add up with `+`."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import Struct

from snugfit.columns.missing_codes import CODE_TEXTS, CodeTally
from snugfit.columns.sources import level_label
from snugfit.rows.table import Labels
from snugfit.spec.arrays import Floats

# A column with more different values than this is not a category, and counting them stops.
MAX_DISTINCT = 20_000
# Whether numbers are identifiers is judged on this many, from the first rows.
HEAD_ROWS = 1000
NO_HEAD = np.empty(0)


class NumberTally(Struct, frozen=True):
    """The count, weight, weighted sum, range and first values of a column's present numbers.

    code_tally : set if an end of the range looks like a code for a missing value.
    """

    present: int
    weight: float
    total: float
    low: float
    high: float
    head: Floats = NO_HEAD
    code_tally: CodeTally | None = None

    @classmethod
    def of(cls, numbers: Floats, weights: Floats | None, head: int = 0) -> "NumberTally":
        if not len(numbers):
            return cls(0, 0.0, 0.0, np.inf, -np.inf)
        low, high = float(np.minimum.reduce(numbers)), float(np.maximum.reduce(numbers))
        return cls(
            len(numbers),
            len(numbers) if weights is None else float(np.add.reduce(weights)),
            float(np.add.reduce(numbers) if weights is None else weights @ numbers),
            low,
            high,
            numbers[:head].copy() if head else NO_HEAD,
            CodeTally.of(numbers, weights) if low in CODE_TEXTS or high in CODE_TEXTS else None,
        )

    def __add__(self, later: Any) -> "NumberTally":
        return NumberTally(
            self.present + later.present,
            self.weight + later.weight,
            self.total + later.total,
            min(self.low, later.low),
            max(self.high, later.high),
            np.concatenate([self.head, later.head])[:HEAD_ROWS] if len(later.head) else self.head,
            self._code_tally.merged(later._code_tally)
            if self.code_tally or later.code_tally
            else None,
        )

    @property
    def _code_tally(self) -> CodeTally:
        plain = self.present, self.weight, self.total, self.low, self.high
        return self.code_tally or CodeTally(Counter(), *plain)

    @property
    def mean(self) -> float:
        """The mean, held within the range so that a constant's gaps are filled with itself."""
        mean = self.total / self.weight
        return self.low if mean < self.low else self.high if mean > self.high else mean


@dataclass(frozen=True)
class LevelTally:
    """The count and weight of each spelling of a level, up to `MAX_DISTINCT` spellings.

    Past that limit it is `overflowing`.
    """

    present: int
    rows: Counter[str]
    weights: Counter[str]
    overflowing: bool = False

    @classmethod
    def of(cls, labels: Labels, weights: Floats | None) -> "LevelTally":
        shifted, size = labels.codes.astype(np.intp) + 1, len(labels.levels) + 1
        counts = np.bincount(shifted, minlength=size)[1:]
        found = np.flatnonzero(counts)
        if len(found) > MAX_DISTINCT:
            return cls(int(counts.sum()), Counter(), Counter(), overflowing=True)
        sums = counts if weights is None else np.bincount(shifted, weights, size)[1:]
        rows, weight = Counter[str](), Counter[str]()
        for code, count, total in zip(
            found.tolist(), counts[found].tolist(), sums[found].tolist(), strict=True
        ):
            if label := level_label(labels.levels[code]):
                rows[label] += count
                weight[label] += total
        return cls(rows.total(), rows, weight)

    def __add__(self, later: Any) -> "LevelTally":
        present, rows = self.present + later.present, self.rows + later.rows
        if self.overflowing or later.overflowing or len(rows) > MAX_DISTINCT:
            return LevelTally(present, Counter(), Counter(), overflowing=True)
        return LevelTally(present, rows, self.weights + later.weights)


Tally = NumberTally | LevelTally
