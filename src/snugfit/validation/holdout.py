"""Warn when a holdout set is only the training rows again."""

import numpy as np

from snugfit.rows.source import Block, Rows, block_rows, sample_numbers
from snugfit.spec.arrays import Floats, dense
from snugfit.spec.errors import Note
from snugfit.spec.spelling import spelled

# Fingerprints of the same rows differ only by rounding: by less than this for each row.
TOLERANCE = 1e-9


def _fingerprint(rows: Rows, scale: Floats) -> float:
    """Return a checksum of the rows that ignores their order: a sum of sines of projections."""

    def of_block(block: Block) -> float:
        return float(np.sin(block.X @ scale[1:] + block.y * scale[0]).sum())

    return rows.reduce(of_block, block_rows(rows.width))


def _spreads(sample: Block) -> Floats:
    """Return a scale for the target and each input: its range, or more if that is only rounding."""
    X = sample.X.astype(float)
    low = np.append(sample.y.min(), dense(X.min(axis=0)))
    high = np.append(sample.y.max(), dense(X.max(axis=0)))
    spreads = np.maximum(high - low, 1e-5 * np.abs(high))
    return np.where(spreads > 0, spreads, 1)


def notes_on_holdout(training: Rows, held: Rows) -> list[Note]:
    if training.count != held.count:
        return []
    sample = held.pick(sample_numbers(held.count, 256))
    scale = np.random.default_rng(0).uniform(1, 2, held.width + 1) / _spreads(sample)
    difference = _fingerprint(training, scale) - _fingerprint(held, scale)
    if not abs(difference) <= TOLERANCE * held.count:
        return []
    text = (
        f"The rows given to {spelled('sf.Holdout', '--validate')} are the training rows, so the "
        "validation error is only the training error, and favours the most overfit model. Give "
        f"other rows, or leave {spelled('cv', 'that option')} out to cross-validate."
    )
    return [Note(text, doubt=True)]
