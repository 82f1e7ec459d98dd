"""Which rows train and which test. Splits depend on row numbers, never on how rows are cut."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

import numpy as np

from snugfit.rows.source import Block, Rows, scramble
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import SnugfitError
from snugfit.spec.spelling import setting_as

# In a list of splits, the fit on every row.
WHOLE = -1
# Without a shortcut, leave-one-out refits once for each row.
MAX_REFITS = 5_000
# Up to this many splits cost a modest multiple of one fit, and are allowed at any size.
USUAL_SPLITS = 100
# How many orders `dealt_fold` draws from.
ORDERS = 1_024


@dataclass(frozen=True, eq=False)
class Folds:
    """Cross-validation splits, each of which needs a refit.

    A cell is a set of rows that every split treats alike. In plain k-fold validation it is a fold.

    cell_of : the cell of each row, given the rows' numbers.
    train, test : (splits, cells), how many times a split uses each cell on that side.
    """

    cell_of: Callable[[Ints], Ints]
    train: Ints
    test: Ints

    @property
    def count(self) -> int:
        return len(self.train)

    @property
    def cells(self) -> int:
        return self.train.shape[1]

    @cached_property
    def sides(self) -> Ints:
        """(2 · splits + 1, cells): the training sides, the test sides, then all the rows."""
        return np.vstack([self.train, self.test, np.ones((1, self.cells), dtype=self.train.dtype)])

    def train_weights(self, block: Block, splits: Ints) -> Floats:
        """(splits, rows): each row's weight in the training of each split, or of WHOLE."""
        return self.sides[splits][:, self.cell_of(block.numbers)] * block.counts

    def test_weights(self, block: Block) -> Floats:
        """(all splits, rows)."""
        return self.test[:, self.cell_of(block.numbers)] * block.counts


def partition(cell_of: Callable[[Ints], Ints], count: int) -> Folds:
    """Plain k-fold splits: each of `count` cells is predicted from all the others."""
    test = np.eye(count, dtype=np.uint8)
    return Folds(cell_of, 1 - test, test)


def each_left_out(numbers: Ints) -> Folds:
    """A split for each of these ascending row numbers, which trains on all other rows."""

    def cell_of(rows: Ints) -> Ints:
        at = np.searchsorted(numbers, rows)
        return np.where(numbers[np.minimum(at, len(numbers) - 1)] == rows, at, len(numbers))

    test = np.eye(len(numbers), len(numbers) + 1, dtype=np.uint8)
    return Folds(cell_of, 1 - test, test)


def shuffled_fold(numbers: Ints, folds: int) -> Ints:
    """Return each row's fold: every run of `folds` rows gets a random permutation of them."""
    if len(numbers) == 0:
        return numbers
    first, last = int(numbers.min()) // folds, int(numbers.max()) // folds
    keys = scramble(np.arange(first * folds, (last + 1) * folds))
    return np.argsort(keys.reshape(-1, folds), axis=1).ravel()[numbers - first * folds]


def dealt_fold(numbers: Ints, folds: int) -> Ints:
    """As `shuffled_fold`, but several times as fast: each run draws a stored permutation."""
    if len(numbers) == 0:
        return numbers
    first, last = int(numbers.min()) // folds, int(numbers.max()) // folds
    orders = _orders(folds).take(scramble(np.arange(first, last + 1)) % ORDERS, axis=0)
    return orders.ravel().take(numbers - first * folds)


@lru_cache(maxsize=4)
def _orders(folds: int) -> Ints:
    return shuffled_fold(np.arange(ORDERS * folds), folds).astype(np.int16).reshape(ORDERS, folds)


NO_FOLDS = Folds(np.zeros_like, np.zeros((0, 1), dtype=np.uint8), np.zeros((0, 1), dtype=np.uint8))


@dataclass(frozen=True, eq=False)
class Validation:
    """How candidates are scored.

    kind : "none" for a fit that is not being validated, "loo" for leave-one-out, "folds" or
        "holdout".
    label : what to call it, as in "10-fold cross-validation".
    rows : how many rows are in use.
    given_folds : the splits of the kind "folds".
    indexed_holdout : `holdout` as it was before any category became indicators.
    holdout : the rows of the kind "holdout", which the fit on every row predicts.
    automatic : whether the user left the choice to snugfit.
    groups, times : each row's, where whole groups or later times are left out.
    structured : whether the splits follow groups, time or the user's own plan, not chance.
    shortcut : whether leave-one-out may be approximated, where it has no exact formula.
    unscored : the numbers of rows that leave-one-out cannot score, being alone in their class.
    """

    kind: Literal["none", "loo", "folds", "holdout"]
    label: str = ""
    rows: int = 0
    given_folds: Folds = NO_FOLDS
    holdout: Rows | None = None
    automatic: bool = False
    groups: Ints | None = None
    times: Floats | None = None
    structured: bool = False
    shortcut: bool = True
    unscored: tuple[int, ...] = ()
    indexed_holdout: Rows | None = None

    @cached_property
    def folds(self) -> Folds:
        """The refits that validation needs where there is no shortcut. There may be none."""
        if self.kind != "loo":
            return self.given_folds
        if self.rows > MAX_REFITS:
            raise SnugfitError(
                f"Leave-one-out would refit this model {self.rows:,} times, and the limit is "
                f"{MAX_REFITS:,}. Use {setting_as('cv', 10)}."
            )
        return each_left_out(np.setdiff1d(np.arange(self.rows), self.unscored))

    @property
    def follows_dependence(self) -> bool:
        """Whether the user has said that rows come in groups or in time order."""
        return self.groups is not None or self.times is not None

    def restricted(self, numbers: Ints) -> "Validation":
        """The same splits on only these rows, renumbered, less any with an empty side."""
        train, test = self.given_folds.train, self.given_folds.test
        cells = self.given_folds.cell_of(numbers)
        present = np.unique(cells)
        usable = train[:, present].any(axis=1) & test[:, present].any(axis=1)
        return replace(
            self,
            rows=len(numbers),
            given_folds=Folds(cells.take, train[usable], test[usable]),
            groups=None if self.groups is None else self.groups[numbers],
            unscored=tuple(np.flatnonzero(np.isin(numbers, self.unscored)).tolist()),
        )


NOT_VALIDATED = Validation("none")


class ShortcutUnreliable(Exception):
    """Leave-one-out's shortcut cannot be trusted here. The message says why."""
