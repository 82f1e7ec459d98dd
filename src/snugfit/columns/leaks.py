"""Warn of target leakage: an input column that gives the target away."""

import math
from typing import Any

import numpy as np

from snugfit.columns.encoding import Encoding
from snugfit.columns.target import Target
from snugfit.rows.source import Block
from snugfit.spec.arrays import Floats, Ints
from snugfit.spec.errors import Note, listed

# A column is a leak if it leaves at most this share of the target's variance unexplained, or of the
# errors made by always predicting the commonest class.
UNEXPLAINED = 0.002
# A leak is reported only with this many rows: in all, for each level, and outside the largest
# class. Fewer could match by chance.
MIN_ROWS, ROWS_PER_LEVEL, MIN_MINORITY = 20, 5, 10
# Only this many numeric columns, the most related to the target, are looked at closely.
SUSPECTS = 12
# A monotone transform that is close enough to be a leak has far more `_agreement` than this.
ORDERED = 0.8
# The sample has about this many values, within these numbers of rows.
SAMPLE_VALUES, SAMPLE_ROWS = 100_000, (200, 2000)
FIRST_ROWS = 200


def sample_size(width: int) -> int:
    return min(max(SAMPLE_VALUES // width, SAMPLE_ROWS[0]), SAMPLE_ROWS[1])


def notes_on_leaks(sample: Block, encoding: Encoding, target: Target) -> list[Note]:
    """Return a warning of any leaks. A lone input is exempt: a calibration should fit closely."""
    X, y = np.asarray(sample.X, np.float64), sample.y
    if len(encoding.columns) < 2 or len(y) < MIN_ROWS or not np.count_nonzero(y != y[0]):
        return []
    classes = target.classes is not None
    leaks, numbers, first = set(), {}, 0
    for column, source in enumerate(encoding.used):
        end = first + source.width
        if not source.levels:
            numbers[first] = column
            first += 1
        # What is left is a category's index, which is -1 at a gap, or a number's mark of gaps.
        if first < end and _levels_determine(X[:, first].astype(np.intp) + 1, y, classes):
            leaks.add(column)
        first = end
    inputs, determines = list(numbers), _separates if classes else _follows
    for suspect in _most_related(X if len(inputs) == X.shape[1] else X[:, inputs], y, classes):
        at = inputs[suspect]
        rows = X[:, at + 1] == 0 if encoding.used[numbers[at]].gap_label else slice(None)
        if len(y[rows]) >= max(MIN_ROWS, len(y) / 2) and determines(X[rows, at], y[rows]):
            leaks.add(numbers[at])
    if not leaks:
        return []
    names = [encoding.columns[column] for column in sorted(leaks)]
    text = (
        f"{listed(names)} {'gives' if len(names) == 1 else 'each give'} {target.name} away almost "
        f"perfectly. A column that is derived from {target.name}, or known only after it, makes "
        "the model look far better than it is: if so, drop it."
    )
    return [Note(text, doubt=True)]


def _ranks(values: Floats) -> Floats:
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[inverse]


def _standard(values: Floats) -> Floats:
    """Centred columns of length 1, or of zeros where they are constant."""
    centred = values - values[0].astype(np.float64)
    centred -= centred.sum(axis=0) / len(centred)
    length = np.sqrt(np.einsum("i...,i...->...", centred, centred))
    return centred / np.where(length > 0, length, 1)


def _most_related(X: Floats, y: Floats, classes: bool) -> list[int]:
    """Return the few columns most related to y, which are then tested in full."""
    if classes:
        related = np.square(_standard(y[:, None] == np.unique(y)).T @ _standard(X)).sum(axis=0)
        return np.argsort(-related)[:SUSPECTS].tolist()
    agreement = _agreement(X, y).tolist()
    close = [at for at, share in enumerate(agreement) if share > 1 / 3]
    return sorted(close, key=agreement.__getitem__, reverse=True)[:SUSPECTS]


def _agreement(X: Floats, y: Floats) -> Any:
    """Return |Kendall's tau| between each column and y, estimated from disjoint pairs of rows."""
    half = len(y) // 2
    steps, rises = np.sign(X[:half] - X[-half:]), np.sign(y[:half] - y[-half:])
    return np.abs(rises @ steps) / max(np.count_nonzero(rises), 1)


def _unexplained(x: Floats, y: Floats) -> float:
    """Return 1 − r², where r is the correlation of x and y."""
    x, y = x - np.add.reduce(x) / len(x), y - np.add.reduce(y) / len(y)
    lengths = math.sqrt(x @ x) * math.sqrt(y @ y)
    return 1 - (float(x @ y) / lengths) ** 2 if lengths else 1


def _follows(x: Floats, y: Floats) -> bool:
    """Return whether y is nearly a linear or a monotone function of x.

    Ranks are checked in both cases, since one shared outlier can fake a high correlation.
    """
    copy = _unexplained(x, y) < UNEXPLAINED
    if not copy and _agreement(x, y) < ORDERED:
        return False
    return _unexplained(_ranks(x), _ranks(y)) < (0.1 if copy else UNEXPLAINED / 10)


def _separates(x: Floats, y: Floats) -> bool:
    """Return whether thresholds on x separate the classes: sorted by x, they form few runs."""
    counts = np.bincount(y.astype(np.intp))
    minority, runs = len(y) - counts.max(), np.count_nonzero(counts)
    enough = minority >= MIN_MINORITY and len(y) >= ROWS_PER_LEVEL * runs and np.ptp(x) > 0

    def has_few_runs(order: Ints) -> bool:
        return bool(np.count_nonzero(np.diff(y[order])) < runs + 2 * UNEXPLAINED * minority)

    # A part of the rows has no more runs than all of them, and rules most columns out. Both orders
    # of tied rows are tried, so that ties cannot pass for a threshold.
    parts = slice(FIRST_ROWS), slice(None)
    orders = (np.lexsort([sign * y[part], x[part]]) for part in parts for sign in (1, -1))
    if not enough or not all(map(has_few_runs, orders)):
        return False
    # Tied rows of two classes make just one change, however many they are.
    return _errors(np.unique(x, return_inverse=True)[1], y) <= UNEXPLAINED * minority


def _errors(level: Ints, y: Floats) -> int:
    """How many rows are not of their level's commonest class."""
    table: Any = np.zeros((level.max() + 1, int(y.max()) + 1), np.intp)
    np.add.at(table, (level, y.astype(np.intp)), 1)
    return len(y) - int(table.max(axis=1).sum())


def _levels_determine(level: Ints, y: Floats, classes: bool) -> bool:
    """Return whether a row's level predicts its target almost perfectly."""
    sizes = np.bincount(level)
    if len(y) < ROWS_PER_LEVEL * np.count_nonzero(sizes):
        return False
    if not classes:
        centred = _standard(y)
        return bool(1 - (np.bincount(level, centred) ** 2 / sizes.clip(1)).sum() < UNEXPLAINED)
    minority = len(y) - np.bincount(y.astype(np.intp)).max()
    return bool(minority >= MIN_MINORITY and _errors(level, y) <= UNEXPLAINED * minority)
