"""What is counted of one column. Tallies of consecutive rows add up with `+`."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from snugfit.rows.table import Labels
from snugfit.spec.arrays import Floats
from snugfit.terms.sources import level_label

# A column with more different values than this is not a category, and counting them stops.
MAX_DISTINCT = 20_000
# Whether numbers are identifiers is judged on this many, from the first rows.
HEAD_ROWS = 1000


@dataclass(frozen=True, slots=True)
class NumberTally:
    """Of the `present` rows: their weight, their weighted sum, and their first values.

    constant : their one value, or NaN if they vary.
    least : the smallest, which only dates need.
    """

    present: int
    weight: float
    total: float
    head: Floats
    constant: float = np.nan
    least: float = np.inf

    @classmethod
    def of(cls, numbers: Floats, weights: Floats | None, head: int, dated: bool) -> "NumberTally":
        if not len(numbers):
            return cls(0, 0.0, 0.0, np.empty(0))
        first = numbers[0]
        constant = first == numbers[-1] == numbers[len(numbers) // 2] and (numbers == first).all()
        return cls(
            len(numbers),
            len(numbers) if weights is None else float(weights.sum()),
            float(numbers.sum() if weights is None else weights @ numbers),
            numbers[:head].copy(),
            float(first) if constant else np.nan,
            float(numbers.min()) if dated else np.inf,
        )

    def __add__(self, later: Any) -> "NumberTally":
        if not (self.present and later.present):
            return self if self.present else later
        return NumberTally(
            self.present + later.present,
            self.weight + later.weight,
            self.total + later.total,
            np.concatenate([self.head, later.head])[:HEAD_ROWS],
            self.constant if self.constant == later.constant else np.nan,
            min(self.least, later.least),
        )

    @property
    def mean(self) -> float:
        """Exact for a constant, whose gaps must not be filled with a different number."""
        return self.total / self.weight if math.isnan(self.constant) else self.constant


@dataclass(frozen=True)
class LevelTally:
    """The rows and the weight of each spelling. Past `MAX_DISTINCT`, both are `overflowing`."""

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
