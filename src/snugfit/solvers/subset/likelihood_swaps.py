"""A good subset of each size for a likelihood, by forward selection, deletion and swaps.

The search is that of `swaps`. The loss's quadratic model at the current fit proposes each move,
and a refit on the true loss accepts or rejects it.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from snugfit.solvers.subset.best import OVERSHOOT, Pool, SubsetFits
from snugfit.solvers.subset.swaps import RIDGE
from snugfit.spec.arrays import Floats, Ints

# A column that keeps less than this share of its curvature depends on those in the subset.
DEPENDENT = 10 * RIDGE
# The model may misjudge a gain by this share, so moves this near the best are refitted too.
DOUBT = 0.25
MAX_REFITS = 3
# A gain counts if it passes this share of the loss.
RELATIVE_GAIN = 1e-8
# Classes fitted to this share of the first loss are separated, and can only be more so.
SEPARATED = 1e-6


class Fit(NamedTuple):
    """The fit of one subset, with the kept columns first.

    `coef` has shape (outputs, columns), and is for columns scaled to unit norm.
    """

    columns: Ints
    coef: Floats
    loss: float


class Quadratic(NamedTuple):
    """The loss near a fit. Its Hessian is taken as a Kronecker product, between ⊗ within.

    gradient : (outputs, width). between : (outputs, outputs).
    cross : (subset, width), the subset's rows of `within`. diagonal : (width,), its diagonal.
    """

    gradient: Floats
    between: Floats
    cross: Floats
    diagonal: Floats


class Objective(ABC):
    """The loss that the search minimises, on the training rows of one split."""

    @property
    @abstractmethod
    def outputs(self) -> int: ...

    @abstractmethod
    def refit(self, columns: Ints, start: Floats) -> Fit: ...

    @abstractmethod
    def quadratic_model(self, fit: Fit) -> Quadratic: ...


class Moves(NamedTuple):
    """What the quadratic model expects at a fit.

    losses : (subset,), the rise in loss if each member leaves.
    gains : (subset + 1, width), the fall that follows as each column enters. In the last row no
        member has left.
    inverse : (subset, subset), of the members' own `cross`.
    """

    losses: Floats
    gains: Floats
    inverse: Floats


class Examined(NamedTuple):
    """A fit, and the (place leaving, column entering) moves of each kind that deserve a refit."""

    fit: Fit
    inverse: Floats
    shortlists: dict[str, list[tuple[int, int]]]


def expected_moves(fit: Fit, model: Quadratic, free: Ints) -> Moves:
    """Predict the change in loss from every deletion, addition and swap, without refitting."""
    values, vectors = np.linalg.eigh(model.between)
    real = values > DEPENDENT * values[-1]
    roots, vectors = np.sqrt(values[real, None]), vectors[:, real].T
    slope, coef = vectors @ model.gradient / roots, roots * (vectors @ fit.coef)
    own = model.cross[:, fit.columns]
    inverse = np.linalg.inv(own + np.diag(RIDGE * own.diagonal() + RIDGE**2))
    shares = inverse @ model.cross
    left = model.diagonal - np.einsum("ij,ij->j", model.cross, shares)
    # A member that leaves gives back its part of each column's curvature and slope.
    freed = np.append(1 / inverse.diagonal(), 0)[:, None]
    shares = np.vstack([shares, np.zeros(len(left))])
    pulls = freed.T * np.pad(coef, [(0, 0), (0, 1)])
    squares = sum(
        (pull[:, None] * shares - row) ** 2 for pull, row in zip(pulls, slope, strict=True)
    )
    curvature = left + freed * shares**2
    may_enter = np.zeros(len(left), dtype=bool)
    may_enter[free], may_enter[fit.columns] = True, False
    usable = may_enter & (curvature > DEPENDENT * model.diagonal)
    gains = np.divide(squares, 2 * curvature, out=np.full(usable.shape, -np.inf), where=usable)
    return Moves((pulls[:, :-1] * coef).sum(axis=0) / 2, gains, inverse)


def _shortlist(values: Floats, least: float) -> Ints:
    """Return the places of the few largest values above `least`, largest first."""
    passing = np.flatnonzero(values > least)
    return passing[np.argsort(-values[passing], kind="stable")[:MAX_REFITS]]


class _Search:
    """Moves between subsets, and remembers their fits so that none is refitted."""

    def __init__(self, objective: Objective, pool: Pool) -> None:
        self.objective, self.pool, self.fixed = objective, pool, len(pool.kept)
        self.first = objective.refit(pool.kept, np.zeros((objective.outputs, self.fixed)))
        self.fits: dict[frozenset[int], Fit] = {}
        self.examined: dict[frozenset[int], Examined] = {}

    def _separates(self, fit: Fit) -> bool:
        return fit.loss <= SEPARATED * self.first.loss

    def _moved(self, origin: Examined, leaving: int, entering: int) -> Fit:
        """Refit after one member leaves and one column enters. Either may be −1, for none."""
        columns, start = origin.fit.columns, origin.fit.coef
        if leaving >= 0:
            # The other members take over as much of its effect as they can.
            shares = origin.inverse[leaving] / origin.inverse[leaving, leaving]
            start = np.delete(start - start[:, [leaving]] * shares, leaving, axis=1)
            columns = np.delete(columns, leaving)
        if entering >= 0:
            columns, start = np.append(columns, entering), np.pad(start, [(0, 0), (0, 1)])
        key = frozenset(columns.tolist())
        if key not in self.fits:
            # Coefficients that ran off to infinity are no place to start from.
            start = start * (not self._separates(origin.fit))
            self.fits[key] = self.objective.refit(columns, start)
        return self.fits[key]

    def _examine(self, fit: Fit) -> Examined:
        moves, fixed = (
            expected_moves(fit, self.objective.quadratic_model(fit), self.pool.free),
            self.fixed,
        )
        losses, additions = moves.losses[fixed:], moves.gains[-1]
        margins = (moves.gains[fixed:-1] - (1 - DOUBT) * losses[:, None]).ravel()
        swaps = zip(*np.divmod(_shortlist(margins, 0), len(additions)), strict=True)
        cheap = _shortlist(-losses, -(1 + DOUBT) * losses.min(initial=np.inf) - RIDGE)
        shortlists = {
            "grow": [(-1, j) for j in _shortlist(additions, max((1 - DOUBT) * additions.max(), 0))],
            "shrink": [(fixed + at, -1) for at in cheap],
            "swap": [(fixed + at, j) for at, j in swaps],
        }
        return Examined(fit, moves.inverse, shortlists)

    def _best(self, fit: Fit, kind: str) -> Fit | None:
        """Refit the shortlisted moves of this kind, and return the best fit among them."""
        key = frozenset(fit.columns.tolist())
        if key not in self.examined:
            self.examined[key] = self._examine(fit)
        origin = self.examined[key]
        tried = (self._moved(origin, *move) for move in origin.shortlists[kind])
        return min(tried, key=lambda each: each.loss, default=None)

    def step(self, fit: Fit, kind: str) -> Fit | None:
        """Grow or shrink, then swap until nothing gains."""
        if kind == "grow" and self._separates(fit):
            return None
        current = self._best(fit, kind)
        while current and not self._separates(current):
            swapped = self._best(current, "swap")
            if not swapped or swapped.loss >= (1 - RELATIVE_GAIN) * current.loss:
                break
            current = swapped
        return current


def search_by_refits(objective: Objective, pool: Pool, most: int) -> SubsetFits:
    """Return the best fit found with at most each number of free columns, up to `most`."""
    search = _Search(objective, pool)
    records, untried = {0: search.first}, {(0, "grow")}
    while untried:
        # The smallest record to grow or, failing that, the largest to shrink.
        size, kind = trial = min(untried, key=lambda t: (t[1], t[0] if t[1] == "grow" else -t[0]))
        untried.remove(trial)
        size, found = size + (1 if kind == "grow" else -1), None
        if 0 < size <= most + OVERSHOOT // 2:
            found = search.step(records[trial[0]], kind)
        if found and (size not in records or found.loss < (1 - RELATIVE_GAIN) * records[size].loss):
            records[size] = found
            untried |= {(size, "grow"), (size, "shrink")}
    fits = [search.first]
    for size in range(1, most + 1):
        fits.append(min(fits[-1], records.get(size, fits[-1]), key=lambda fit: fit.loss))
    columns = np.unique(np.concatenate([fit.columns for fit in fits]))
    coefs = np.zeros((len(fits), objective.outputs, len(columns)))
    for row, fit in zip(coefs, fits, strict=True):
        row[:, np.searchsorted(columns, fit.columns)] = fit.coef
    return SubsetFits(columns, coefs, np.array([fit.loss for fit in fits]))
