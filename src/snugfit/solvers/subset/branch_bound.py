"""Prove the best subset of each size for least squares, by branch and bound.

A node has taken some columns and ruled others out. It holds the triangular factor of the open
columns and the target, with the taken columns projected out. No subset below it can beat the fit
on all its open columns, whose residual is the factor's last entry. Plane rotations make its
children, one taking and one ruling out the open column that would gain most.
"""

import math
from typing import NamedTuple

import numpy as np

from snugfit.rows.threads import check_interrupt
from snugfit.solvers.compiled import kernel
from snugfit.spec.arrays import Floats, Ints

# Work is counted in cells of the factors visited, and a node costs this many more.
NODE_WORK = 200
# The work between looks for Ctrl-C: a few hundredths of a second.
SLICE = 2**25
# A quarter of a gigabyte of factors. No proof with more has a chance.
MAX_CELLS = 2**25
# Subsets whose residual squares differ by less than this share are tied.
TIE = 1e-12
# On Gaussian designs the true work is 4 to 300 times what `likely_work` counts.
UNDERCOUNT = 16


class Incumbents(NamedTuple):
    """The best known subset of at most k columns is `members[k]`, padded with −1.

    squares : (sizes,), their residual squares, which never rise with k.
    """

    members: Ints
    squares: Floats


class Tree(NamedTuple):
    """The nodes on the current branch, one at each depth, which is the number of columns taken.

    factors : (depths, columns + 1, columns + 1). columns : (depths, columns), those open.
    counts : (depths,), how many are open. taken : (depths,).
    next_size : (depths + 2,), the least size to be proven that is at least this, or −1.
    noise : (columns + 1,), the squares below which a residual is only rounding.
    """

    factors: Floats
    columns: Ints
    counts: Ints
    taken: Ints
    next_size: Ints
    noise: Floats


@kernel
def _beats(tree: Tree, squares: float, incumbent: float) -> bool:
    return squares < incumbent * (1 - TIE) - tree.noise[-1]


@kernel
def _promising(tree: Tree, best: Incumbents, depth: int, least_size: int) -> bool:
    """Whether this node may hold a better subset of `least_size` columns or more."""
    size, count = tree.next_size[least_size], tree.counts[depth]
    bound = tree.factors[depth, count, count] ** 2
    return size >= 0 and _beats(tree, bound, best.squares[size])


@kernel
def _strongest(tree: Tree, depth: int, sums: Floats) -> int:
    """The place of the open column that would gain most, or −1 if all depend on those taken."""
    factor, count = tree.factors[depth], tree.counts[depth]
    squares, with_target = sums[0], sums[1]
    for j in range(count):
        squares[j] = with_target[j] = 0
    for i in range(count):
        row, target = factor[i], factor[i, count]
        for j in range(np.uint64(i), np.uint64(count)):
            squares[j] += row[j] * row[j]
            with_target[j] += row[j] * target
    strongest, most = -1, -1.0
    for j in range(count):
        if (
            with_target[j] ** 2 > most * squares[j]
            and squares[j] > tree.noise[tree.columns[depth, j]]
        ):
            strongest, most = j, with_target[j] ** 2 / squares[j]
    return strongest


@kernel
def _rotate(
    upper: Floats, lower: Floats, pair: tuple[float, float], span: tuple[int, int]
) -> float:
    """Apply to two rows the Givens rotation that takes `pair` to (length, 0). Return length."""
    length = math.sqrt(pair[0] ** 2 + pair[1] ** 2)
    if length > 0:
        cos, sin = pair[0] / length, pair[1] / length
        # Unsigned indices cannot wrap around, which lets the loop be vectorised.
        for j in range(np.uint64(span[0]), np.uint64(span[1])):
            upper[j], lower[j] = cos * upper[j] + sin * lower[j], cos * lower[j] - sin * upper[j]
    return length


@kernel
def _copy_without(tree: Tree, source: int, target: int, place: int) -> None:
    """Copy a node, less the row and column at `place`."""
    count = tree.counts[source] - 1
    for i in range(count + 1):
        old, new = tree.factors[source, i + (i >= place)], tree.factors[target, i]
        for j in range(i, place):
            new[j] = old[j]
        for j in range(max(i, place), count + 1):
            new[j] = old[j + 1]
    for j in range(count):
        tree.columns[target, j] = tree.columns[source, j + (j >= place)]
    tree.counts[target] = count


@kernel
def _branch(tree: Tree, depth: int, place: int, carry: Floats) -> None:
    """Take the column at `place` in a new node one deeper, and rule it out of this one."""
    factor, child, count = tree.factors[depth], tree.factors[depth + 1], tree.counts[depth]
    tree.taken[depth] = tree.columns[depth, place]
    _copy_without(tree, depth, depth + 1, place)
    # Gather the column into its own row, which is left behind, leaving the child orthogonal to it.
    for j in range(count):
        carry[j] = factor[place, j + 1] if j >= place else 0
    gathered = factor[place, place]
    for i in range(place - 1, -1, -1):
        gathered = _rotate(carry, child[i], (gathered, factor[i, place]), (i, count))
    for i in range(place + 1, count + 1):
        _rotate(factor[i], factor[place], (factor[i, i], factor[place, i]), (i, count + 1))
    _copy_without(tree, depth, depth, place)


@kernel
def _record(tree: Tree, best: Incumbents, size: int) -> None:
    """Let the columns taken at this depth replace every incumbent that they beat."""
    count, squares = tree.counts[size], 0.0
    for i in range(count + 1):
        squares += tree.factors[size, i, count] ** 2
    for larger in range(size, len(best.squares)):
        if not _beats(tree, squares, best.squares[larger]):
            break
        best.squares[larger] = squares
        for at in range(larger):
            best.members[larger, at] = tree.taken[at] if at < size else -1


@kernel
def _explore(tree: Tree, best: Incumbents, depth: int, scratch: Floats) -> tuple[int, int]:
    """Search for a while. Return the depth to resume at, −1 when done, and the work spent."""
    work = 0
    while depth >= 0 and work < SLICE:
        if not _promising(tree, best, depth, depth + 1):
            depth -= 1
            continue
        work += tree.counts[depth] ** 2 + NODE_WORK
        place = _strongest(tree, depth, scratch)
        if place < 0:
            depth -= 1
            continue
        # No other column does better alone, so only larger subsets need the other branch.
        larger = _promising(tree, best, depth, depth + 2)
        _branch(tree, depth, place, scratch[0])
        _record(tree, best, depth + 1)
        depth += 1 if larger else -1
    return depth, work


def prove(factor: Floats, noise: Floats, best: Incumbents, sizes: Ints, budget: float) -> float:
    """Improve `best` in place until it is proven at `sizes`. Return the work spent.

    factor : (columns + 1, columns + 1), triangular, of the columns and then the target.
    The work is infinite if the proof was given up for passing the `budget`.
    """
    width, depths = len(factor), int(sizes.max()) + 1
    wanted = np.append(np.unique(sizes), -1)
    tree = Tree(
        np.empty((depths, width, width)),
        np.tile(np.arange(width - 1), (depths, 1)),
        np.full(depths, width - 1),
        np.zeros(depths, dtype=np.int64),
        wanted[np.searchsorted(wanted[:-1], np.arange(depths + 2))],
        noise,
    )
    tree.factors[0] = factor
    depth, spent, scratch = 0, 0, np.empty((2, width))
    while depth >= 0:
        if spent > budget:
            return math.inf
        check_interrupt()
        depth, work = _explore(tree, best, depth, scratch)
        spent += work
    return spent


def fits_in_memory(columns: int, size: int) -> bool:
    return (size + 1) * (columns + 1) ** 2 <= MAX_CELLS


def likely_work(factor: Floats, squares: Floats) -> float:
    """A guess at the work of proving one size, so that a hopeless proof is never started.

    squares : the residual squares of good subsets, from size 0 up to that size.

    Suppose that ruling a column out costs what it gained, and that the columns beyond these gain
    as much as the last. A branch with r columns still to take, which ends once t more are ruled
    out, then has about C(r + t − 2, r − 1) nodes.
    """
    count, size = len(factor) - 1, len(squares) - 1
    gap = squares[-1] - factor[-1, -1] ** 2
    last_gain = squares[-2] - squares[-1]
    if gap <= TIE * squares[0] or last_gain <= 0:
        return 0.0
    # Ruling out the rest of the subset costs squares − squares[−1], which may cover the gap.
    ends = np.searchsorted(-squares, gap - squares)
    beyond = np.maximum(gap - (squares - squares[-1]), 0) / last_gain
    # While columns outnumber rows, ruling one out costs nothing.
    spare = np.count_nonzero(factor.diagonal()[:-1] == 0) if factor[-1, -1] == 0 else 0
    ruled_out = np.minimum(ends, size) - np.arange(size + 1) + beyond + spare
    logs = []
    for taken, t in enumerate(np.clip(ruled_out, 1, count - size + 1)[:-1].tolist()):
        r = size - taken
        nodes = math.lgamma(r + t - 1) - math.lgamma(r) - math.lgamma(t)
        logs.append(nodes + 2 * math.log(count - taken - t + 1))
    return UNDERCOUNT * math.exp(min(max(logs), 700))
