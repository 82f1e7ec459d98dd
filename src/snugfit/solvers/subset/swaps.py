"""A good subset of each size for least squares, by forward selection, deletion and swaps.

Each size has a record, its best subset so far. A new record is grown by its best addition and
shrunk by its best deletion, and each result swaps one term for another until no swap helps.
The search ends when no record improves. It reads only the cross-products of terms that enter.
"""

from typing import NamedTuple

import numpy as np

from snugfit.rows.threads import check_interrupt
from snugfit.solvers.compiled import kernel
from snugfit.solvers.subset.fits import Squares
from snugfit.spec.arrays import Bools, Floats, Ints

# Added to each unit column's square. It outweighs rounding, so a dependent column gains nothing
# and needs no test of its own.
RIDGE = 1e-11
# Dropping a term with a larger variance inflation cancels so many digits that the sweep restarts.
MAX_INFLATION = 1e6
# A gain counts if it passes this share of the residual squares, plus this share of the target's.
RELATIVE_GAIN, LEAST_GAIN = 1e-9, 1e-13
# Rounding could make swaps cycle. Honest runs of them are far shorter.
MAX_SWAPS = 100
# Cells visited between looks for Ctrl-C: a few hundredths of a second.
SLICE = 2**26
# Reading the data once for this many rows of cross-products costs little more than for one.
ROWS_PER_FETCH = 16
# With no more columns than this, every row is read at the start.
FEW_COLUMNS = 256

FINISHED, PAUSED = -1, -2


class GramRows(NamedTuple):
    """The known rows of [X y]'[X y]: that of column j is `rows[slot[j]]`, unless slot[j] < 0.

    scale : (columns + 1,), 1 / norm, or 0 for a column that must stay out.
    """

    rows: Floats
    slot: Ints
    scale: Floats


class Records(NamedTuple):
    """`members[k, :k]` is the best subset of size k so far, and `squares[k]` its residual.

    untried : (sizes, 2), whether the record has still to be grown, and to be shrunk.
    """

    members: Ints
    squares: Floats
    untried: Bools


class Sweep(NamedTuple):
    """The sweep operator's state: every column, scaled to unit norm and with the target last,
    regressed on the subset `members[:size[0]]`.

    coef : (most, columns + 1). inverse : (most, most), of the members' cross-products.
    squares, with_target : (columns + 1,), each residual's products with itself and the target's.
    closed : (columns + 1,), infinity for a column that cannot enter, else 0.
    """

    size: Ints
    members: Ints
    coef: Floats
    inverse: Floats
    squares: Floats
    with_target: Floats
    closed: Floats


@kernel
def _clear(gram: GramRows, sweep: Sweep) -> None:
    sweep.size[0] = 0
    for j in range(len(gram.scale)):
        sweep.squares[j] = 1 + RIDGE
        sweep.with_target[j] = gram.rows[gram.slot[-1], j] * gram.scale[j] * gram.scale[-1]
        sweep.closed[j] = 0 if gram.scale[j] else np.inf
    sweep.closed[-1] = np.inf


@kernel
def _subtract(row: Floats, times: float, other: Floats) -> None:
    for j in range(len(row)):
        row[j] -= times * other[j]


@kernel
def _add(gram: GramRows, sweep: Sweep, column: int) -> None:
    """Sweep a column into the subset."""
    size, coef, inverse, scale = sweep.size[0], sweep.coef, sweep.inverse, gram.scale
    products, new = gram.rows[gram.slot[column]], coef[size]
    for j in range(len(new)):
        new[j] = products[j] * scale[j] * scale[column]
    for i in range(size):
        member = sweep.members[i]
        _subtract(new, products[member] * scale[member] * scale[column], coef[i])
    new[column] = pivot = max(new[column] + RIDGE, RIDGE)
    _shift_residuals(sweep, new, -1 / pivot)
    for j in range(len(new)):
        new[j] /= pivot
    for i in range(size):
        inverse[i, size] = inverse[size, i] = -coef[i, column] / pivot
    inverse[size, size] = 1 / pivot
    for i in range(size):
        _subtract(inverse[i, :size], coef[i, column], inverse[size, :size])
        _subtract(coef[i], coef[i, column], new)
    sweep.members[size], sweep.closed[column] = column, np.inf
    sweep.size[0] += 1


@kernel
def _shift_residuals(sweep: Sweep, row: Floats, times: float) -> None:
    """Add times · row'row to the residuals' cross-products."""
    squares, with_target = sweep.squares, sweep.with_target
    for j in range(len(row)):
        squares[j] += times * row[j] * row[j]
    _subtract(with_target, -times * row[-1], row)


@kernel
def _drop(gram: GramRows, sweep: Sweep, at: int) -> None:
    """Sweep the member at this place out of the subset."""
    last, coef, inverse, members = sweep.size[0] - 1, sweep.coef, sweep.inverse, sweep.members
    inflation = inverse[at, at]
    sweep.closed[members[at]] = 0
    members[at] = members[last]
    if not 0 < inflation < MAX_INFLATION:
        _clear(gram, sweep)
        for i in range(last):
            _add(gram, sweep, members[i])
        return
    _shift_residuals(sweep, coef[at], 1 / inflation)
    for i in range(last + 1):
        if i != at:
            share = inverse[i, at] / inflation
            _subtract(coef[i], share, coef[at])
            _subtract(inverse[i, : last + 1], share, inverse[at, : last + 1])
    for j in range(coef.shape[1]):
        coef[at, j] = coef[last, j]
    for i in range(last + 1):
        inverse[at, i] = inverse[last, i]
    for i in range(last):
        inverse[i, at] = inverse[i, last]
    sweep.size[0] = last


@kernel
def _load(gram: GramRows, sweep: Sweep, subset: Ints, fixed: int) -> None:
    """Bring the sweep to `subset`, by dropping and adding the terms in which it differs."""
    for at in range(sweep.size[0] - 1, fixed - 1, -1):
        stays = False
        for column in subset:
            stays |= column == sweep.members[at]
        if not stays:
            _drop(gram, sweep, at)
    for column in subset:
        if not sweep.closed[column]:
            _add(gram, sweep, column)


@kernel
def _best_entering(sweep: Sweep, leaving: int, beyond: float) -> tuple[int, float]:
    """The column that gains most if the member at `leaving` goes (none if −1), and the net gain.

    The column is −1 unless the gain is above `beyond`.
    """
    row, squares, with_target = sweep.coef[max(leaving, 0)], sweep.squares, sweep.with_target
    freed = 1 / sweep.inverse[leaving, leaving] if leaving >= 0 else 0.0
    pull, closed = freed * row[-1], sweep.closed
    needed, best, passing = beyond + pull * row[-1], -1, 0
    # Counting vectorises, and nearly always shows that there is nothing to look for.
    for j in range(len(row)):
        residual = max(squares[j] + freed * row[j] ** 2, RIDGE)
        passing += (with_target[j] + pull * row[j]) ** 2 > needed * residual + closed[j]
    for j in range(len(row) if passing else 0):
        residual = max(squares[j] + freed * row[j] ** 2, RIDGE)
        if (with_target[j] + pull * row[j]) ** 2 > needed * residual + closed[j]:
            needed, best = (with_target[j] + pull * row[j]) ** 2 / residual, j
    return best, needed - pull * row[-1]


@kernel
def _weakest(sweep: Sweep, fixed: int) -> int:
    """Return the place of the member whose deletion would cost least."""
    weakest, least = fixed, np.inf
    for at in range(fixed, sweep.size[0]):
        loss = sweep.coef[at, -1] ** 2 / sweep.inverse[at, at]
        if loss < least:
            weakest, least = at, loss
    return weakest


@kernel
def _least_gain(squares: float) -> float:
    return RELATIVE_GAIN * abs(squares) + LEAST_GAIN


@kernel
def _swap(gram: GramRows, sweep: Sweep, fixed: int) -> int:
    """Swap until nothing gains. Return FINISHED, or a column whose row is not known."""
    for _ in range(MAX_SWAPS):
        leaving, entering, most = -1, -1, _least_gain(sweep.squares[-1])
        for at in range(fixed, sweep.size[0]):
            column, gain = _best_entering(sweep, at, most)
            if column >= 0:
                leaving, entering, most = at, column, gain
        if entering < 0:
            break
        if gram.slot[entering] < 0:
            return entering
        _drop(gram, sweep, leaving)
        _add(gram, sweep, entering)
    return FINISHED


@kernel
def _improve(gram: GramRows, sweep: Sweep, records: Records, fixed: int) -> int:
    """Try records for a while. Return FINISHED, PAUSED, or a column whose row is needed."""
    work, untried = 0, records.untried
    while work < SLICE:
        size, shrink = _next_trial(untried, fixed)
        if size < 0:
            return FINISHED
        _load(gram, sweep, records.members[size, :size], fixed)
        if shrink:
            _drop(gram, sweep, _weakest(sweep, fixed))
        else:
            column = _best_entering(sweep, -1, -1.0)[0]
            if gram.slot[column] < 0:
                return column
            _add(gram, sweep, column)
        column = _swap(gram, sweep, fixed)
        if column != FINISHED:
            return column
        untried[size, shrink] = False
        size, squares = sweep.size[0], sweep.squares[-1]
        if squares + _least_gain(squares) < records.squares[size]:
            records.squares[size] = squares
            untried[size, 0] = untried[size, 1] = True
            for at in range(size):
                records.members[size, at] = sweep.members[at]
        work += 4 * size * len(gram.scale)
    return PAUSED


@kernel
def _next_trial(untried: Bools, fixed: int) -> tuple[int, int]:
    """The smallest record to grow or, failing that, the largest to shrink, and which it is."""
    for size in range(fixed, len(untried) - 1):
        if untried[size, 0]:
            return size, 0
    for size in range(len(untried) - 1, fixed + 1, -1):
        if untried[size, 1]:
            return size, 1
    return -1, 0


def search_by_swaps(squares: Squares, kept: Ints, free: Ints, most: int) -> Ints:
    """Return (most + 1, most): row k holds up to k of the `free` columns, padded with −1."""
    norms, width = np.sqrt(squares.diagonal), len(squares.diagonal)
    kept, free = kept[norms[kept] > 0], free[norms[free] > 0]
    usable, scale = np.concatenate([kept, free, [-1]]), np.zeros(width)
    scale[usable] = 1 / np.where(norms[usable] > 0, norms[usable], 1)
    fixed, sizes = len(kept), len(kept) + min(most, len(free)) + 1
    first = np.arange(width) if width <= FEW_COLUMNS else np.append(kept, width - 1)
    slot = np.full(width, -1)
    slot[first] = np.arange(len(first))
    gram = GramRows(squares.products(first), slot, scale)
    members = np.full((fixed + most + 1, fixed + most), -1)
    members[:, :fixed] = kept
    records = Records(members, np.full(sizes, np.inf), np.zeros((sizes, 2), dtype=np.bool_))
    records.untried[fixed, 0] = True
    sweep = Sweep(
        np.zeros(1, dtype=np.int64),
        np.zeros(sizes, dtype=np.int64),
        *(np.zeros(shape) for shape in [(sizes, width), (sizes, sizes), width, width, width]),
    )
    _clear(gram, sweep)
    while (status := _improve(gram, sweep, records, fixed)) != FINISHED:
        check_interrupt()
        if status != PAUSED:
            gram = _with_row(gram, squares, sweep, status)
    return members[fixed:, fixed:]


def _with_row(gram: GramRows, squares: Squares, sweep: Sweep, needed: int) -> GramRows:
    """Add the needed row, and those of the columns likeliest to enter next."""
    gains = sweep.with_target**2 / np.maximum(sweep.squares, RIDGE) - sweep.closed
    gains[needed] = np.inf
    unknown = np.flatnonzero(gram.slot < 0)
    count = min(ROWS_PER_FETCH, len(unknown))
    columns = unknown[np.argpartition(-gains[unknown], count - 1)[:count]]
    rows, used = gram.rows, len(gram.slot) - len(unknown)
    if used + count > len(rows):
        rows = np.concatenate([rows, np.empty((used + count, rows.shape[1]))])
    rows[used : used + count] = squares.products(columns)
    gram.slot[columns] = used + np.arange(count)
    return gram._replace(rows=rows)
