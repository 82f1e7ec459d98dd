"""Find rows that are copies of others, which validation must keep together.

Otherwise every held-out row has its twin in training, and the model that memorises most wins.
"""

import numpy as np

from snugfit.rows.source import SAMPLE_ROWS, Block, Rows, block_rows, sample_numbers
from snugfit.spec.arrays import Floats, Ints, is_sparse

# Copies matter once they are this share of the rows, and leave this many different ones.
MIN_SHARE, MIN_DIFFERENT = 0.05, 20
# Rows that merely share their inputs, as rows of a few categories do, often differ in the target.
# Copies are believed if no more than this share of the repeated inputs do.
MAX_DIFFERING = 0.1


def _fingerprints(block: Block) -> Floats:
    """(2, rows): a hash of each row's inputs, and one of its inputs and target."""
    hashed = np.zeros(len(block.y), np.uint64)
    for column in [*block.X.T, None]:
        inputs = hashed.copy() if column is None else hashed
        bits = np.add(block.y if column is None else column, 0.0, dtype=np.float64).view(np.uint64)
        hashed = (hashed ^ bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        hashed ^= hashed >> np.uint64(29)
    return np.stack([inputs, hashed])


def _are_copies(prints: Floats, least: float) -> bool:
    count = prints.shape[1]
    (_, inputs), (_, whole) = (np.unique(each, return_counts=True) for each in prints)
    differing, repeated = len(whole) - len(inputs), int(np.count_nonzero(inputs > 1))
    return (
        len(whole) >= MIN_DIFFERENT
        and count - len(whole) > least
        and differing <= MAX_DIFFERING * repeated
    )


def groups_of_copies(rows: Rows) -> Ints | None:
    """A label for each row that only its copies share, or None if there are too few to matter."""
    block = rows.pick(sample_numbers(rows.count, SAMPLE_ROWS))
    if is_sparse(block.X):
        return None
    prints, share = _fingerprints(block), len(block.y) / rows.count
    # A sample holds both rows of a pair only by chance. Half of what is to be expected will do.
    if not _are_copies(prints, MIN_SHARE * rows.count * (1 if share == 1 else share**2 / 2)):
        return None
    if share < 1:
        prints = np.hstack(rows.reduce(lambda b: [_fingerprints(b)], 8 * block_rows(rows.width)))
        if not _are_copies(prints, MIN_SHARE * rows.count):
            return None
    return np.unique(prints[1], return_inverse=True)[1]
