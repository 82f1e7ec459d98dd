"""Find rows that are copies or replicates of others, which validation must keep together.

Otherwise every held-out row has its twin in training, and the model that memorises most wins.
Rows that agree by chance, as rows of a few categories do, are not copies: new rows will too.
"""

from typing import NamedTuple

import numpy as np

from snugfit.rows.samples import class_sample
from snugfit.rows.source import SAMPLE_ROWS, Block, MemoryRows, Rows, block_rows, scramble
from snugfit.spec.arrays import Bools, Floats, Ints, Matrix, is_sparse

# Copies matter if they are this share of the rows or of a class, at least this many rows are
# different, and there are at least this many copies.
MIN_SHARE, MIN_DIFFERENT, MIN_COPIES = 0.05, 20, 3
# A row is too unusual to recur by chance if the expected number of rows like it is below this.
BY_CHANCE = 0.02
# Copies agree in the target: those that differ are at most this share of what chance would give.
MAX_DIFFERING = 0.1
# Replicates share only their inputs. They must be this share of the rows, in groups of at most
# this mean size. Larger groups, such as a shop's days, are likely to recur in new rows.
REPLICATED_SHARE, MAX_REPLICATES = 0.25, 12
# An evenly spread sample never has neighbouring rows, so this many first rows are checked too.
HEAD_ROWS = 2_000
# Rows are first compared on at most this many inputs.
COMPARED_INPUTS = 64


class Copies(NamedTuple):
    """A group label for each row, shared by its copies. If `exact`, they share the target too."""

    groups: Ints
    exact: bool


def _cell_hashes(X: Matrix) -> Ints:
    bits = np.add(X, 0.0, dtype=np.float64).view(np.uint64)
    bits ^= bits >> np.uint64(32)
    bits *= scramble(np.arange(X.shape[1])).astype(np.uint64) | np.uint64(1)
    bits ^= bits >> np.uint64(29)
    return bits.view(np.int64)


def _hashes(X: Matrix) -> Ints:
    """A hash of each row."""
    if is_sparse(X):
        return (X @ (1 + scramble(np.arange(X.shape[1])) / 2.0**63) + 0.0).view(np.int64)
    return _cell_hashes(X).sum(axis=1)


def _repeats(values: Floats | Ints) -> int:
    ordered = np.sort(values)
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def _plainly_distinct(rows: Rows, numbers: Ints | slice) -> bool:
    """Return whether the first or last input hardly repeats, which rules out copies cheaply."""
    if not isinstance(rows, MemoryRows) or is_sparse(X := rows.block.X):
        return False
    return _repeats(X[numbers, 0]) < MIN_COPIES or _repeats(X[numbers, -1]) < MIN_COPIES


def _sizes(values: Floats | Ints) -> Ints:
    """Return, for each value, how many times it occurs."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[which]


def _particular(X: Matrix) -> tuple[Bools, Bools]:
    """Mark the distinct rows too unusual to recur by chance, and those with a unique value.

    Correlated categories recur far more often than their shares suggest, but then so do rows that
    differ from them in just one column.
    """
    count = X.shape[0]
    if is_sparse(X):
        present = X != 0
        logs = present @ np.log(np.maximum(present.sum(axis=0), 1) / count)
        return logs < np.log(BY_CHANCE / count), np.zeros(count, bool)
    sizes = np.array([_sizes(column) for column in X.T])
    unlikely = np.log(sizes / count).sum(axis=0) < np.log(BY_CHANCE / count)
    unique, cells = (sizes == 1).any(axis=0), _cell_hashes(X)
    whole, apart = cells.sum(axis=1), ~unique
    for column in cells.T:
        if apart.any():
            apart &= _sizes(whole - column) == 1
    return unlikely & (unique | apart), unique


def _kind_of_copies(block: Block, chances: Floats, has_classes: bool) -> bool | None:
    """Whether these rows hold exact copies (True) or replicates (False). None if neither.

    chances : the chance that a row's twin is among these rows too.
    """
    X = block.X if is_sparse(block.X) else block.X[:, :: -(-block.X.shape[1] // COMPARED_INPUTS)]
    hashes = _hashes(X)
    if _repeats(hashes) < MIN_COPIES:
        return None
    if X.shape != block.X.shape:
        hashes = np.concatenate([_hashes(part.X) for part in block.cut(256)])
    _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
    repeated = first[group] != np.arange(len(group))
    kinds = block.y.astype(np.intp) if has_classes else np.zeros(len(group), np.intp)

    def are_many(copies: Bools, least: float) -> bool:
        enough = np.bincount(kinds, copies / chances) > least * np.bincount(kinds)
        return bool((enough & (np.bincount(kinds, copies) >= MIN_COPIES)).any())

    if len(first) < MIN_DIFFERENT or not are_many(repeated, MIN_SHARE):
        return None
    differing = np.count_nonzero(block.y != block.y[first][group])
    by_chance = repeated @ (1 - _sizes(block.y)[first][group] / len(group))
    exact = differing <= MAX_DIFFERING * by_chance
    if not exact and (repeated / chances).sum() > (MAX_REPLICATES - 1) * len(first):
        return None
    particular, unique = _particular(X[first])
    if exact and are_many(repeated & (particular | unique)[group], MIN_SHARE):
        return True
    return False if are_many(repeated & particular[group], REPLICATED_SHARE) else None


def find_copies(rows: Rows, classes: int) -> Copies | None:
    """The copies among the rows, or None if too few to matter. `classes` is 0 for numbers."""
    if rows.count <= MIN_DIFFERENT or not rows.width:
        return None
    if rows.count <= 4 * SAMPLE_ROWS and _plainly_distinct(rows, slice(None)):
        return None
    sample = class_sample(rows, classes)
    looks = [(sample.numbers, sample.chances)]
    if len(sample.numbers) < rows.count:
        looks.append((np.arange(HEAD_ROWS), np.ones(HEAD_ROWS)))
    for numbers, chances in looks:
        if _plainly_distinct(rows, numbers):
            continue
        exact = _kind_of_copies(rows.pick(numbers), chances, bool(classes))
        if exact is not None:
            hashes = rows.reduce(lambda block: [_hashes(block.X)], block_rows(rows.width))
            return Copies(np.unique(np.concatenate(hashes), return_inverse=True)[1], exact)
    return None
