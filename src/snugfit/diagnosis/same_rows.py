"""Tell from the columns that two fits share whether they were fitted on different rows.

A column may have been rescaled, binned, relabelled or cleaned for one of the fits. So the test is
whether its two versions are closely associated row by row, and not whether they are equal.
"""

import numpy as np

from snugfit.columns.encoder import GAP
from snugfit.diagnosis.grids import level_indices
from snugfit.diagnosis.study import Study
from snugfit.spec.arrays import Floats, dense

# Two versions of a column are of the same rows if their association, from 0 to 1, reaches this.
ASSOCIATED = 0.8
# At most so many columns are examined, and each row is paired with so many others.
MAX_COLUMNS, PARTNERS = 25, 8


def _values(study: Study, name: str) -> tuple[Floats, bool]:
    """A column in the sampled rows, with NaN at its gaps, and whether it is a category."""
    encoding = study.data.encoding
    at = encoding.columns.index(name)
    source, first = encoding.used[at], encoding.first_inputs[at]
    inputs = dense(study.sample.X[:, first : first + source.width]).astype(float)
    if source.levels:
        levels = level_indices(source, inputs)
        return np.where(levels == GAP, np.nan, levels), True
    return np.where(inputs[:, 1:].any(axis=1), np.nan, inputs[:, 0]), False


def _of_order(one: Floats, other: Floats) -> float:
    """The size of Goodman and Kruskal's gamma, on a sample of pairs. NaN if they all tie."""
    partners = np.random.default_rng(0).integers(len(one), size=(PARTNERS, len(one)))
    signs = np.sign(one - one[partners]) * np.sign(other - other[partners])
    return float(abs(signs.sum()) / np.count_nonzero(signs)) if signs.any() else np.nan


def _of_levels(known: Floats, guessed: Floats) -> float:
    """Goodman and Kruskal's lambda: the share of wrong guesses that knowing a level prevents."""
    (levels, _), counts = np.unique([known, guessed], axis=1, return_counts=True)
    right = np.maximum.reduceat(counts, np.unique(levels, return_index=True)[1]).sum()
    blind = np.unique(guessed, return_counts=True)[1].max()
    return float((right - blind) / (len(known) - blind)) if blind < len(known) else np.nan


def _association(name: str, one: Study, other: Study) -> float:
    (mine, has_levels), (theirs, also_has_levels) = _values(one, name), _values(other, name)
    if not (known := ~np.isnan(mine + theirs)).any():
        return np.nan
    mine, theirs = mine[known], theirs[known]
    if has_levels or also_has_levels:
        return float(np.maximum(_of_levels(mine, theirs), _of_levels(theirs, mine)))
    return _of_order(mine, theirs)


def unrelated_columns(one: Study, other: Study) -> list[str]:
    """The shared columns that hold unrelated values, if most of them do, and otherwise none.

    Both fits have as many rows. An array's columns have no names, so it shares none.
    """
    if not (one.data.uses and other.data.uses):
        return []
    theirs = set(other.data.encoding.columns)
    shared = [name for name in one.data.encoding.columns if name in theirs][:MAX_COLUMNS]
    found = {name: _association(name, one, other) for name in shared}
    unrelated = [name for name in shared if found[name] < ASSOCIATED]
    return unrelated if len(unrelated) > sum(v >= ASSOCIATED for v in found.values()) else []
