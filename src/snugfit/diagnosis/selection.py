"""What a sparse model selected: its columns, how stable that choice is, and which are copies."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from snugfit.diagnosis.resampling import fixed_problem
from snugfit.rows.source import Block, block_rows, sample_numbers, scramble
from snugfit.search.outcome import Outcome
from snugfit.solvers.routes import fit_paths
from snugfit.spec.arrays import Bools, Floats, Ints, is_sparse
from snugfit.spec.errors import Note, listed
from snugfit.spec.words import counted
from snugfit.validation.choice import Choice
from snugfit.validation.splits import Folds, Validation, shuffled_fold

# The rows are divided into this many cells. Each of this many pairs of half-samples splits the
# cells in two.
CELLS, PAIRS = 20, 20
# A term is stable if this share of the half-samples keep it.
STABLE = 0.8
# Columns are compared on this many rows, before any that agree there are compared on all.
FIRST_ROWS = 32


class Stability(NamedTuple):
    """Stability selection: how often a fit on half of the rows selects each term.

    shares : (terms,), the share of the half-samples whose fit has the term.
    optional : (terms,), which the penalty could have dropped.
    samples : how many half-samples there were. It is 0 if the rows were too few to halve.
    """

    shares: Floats
    optional: Bools
    samples: int

    @property
    def words(self) -> str:
        if not self.samples:
            return "The rows are too few to test how stable the choice of terms is."
        shares = self.shares[self.optional]
        # Meinshausen and Bühlmann's bound on the expected number of false selections.
        by_luck = shares.sum() ** 2 / (2 * STABLE - 1) / max(len(shares), 1)
        stable = int(np.sum(shares >= STABLE))
        luck = f"by luck alone, at most {by_luck:.2g} would on average"
        if 0 < stable <= by_luck:
            luck = "the halves keep so many terms that luck cannot be ruled out"
        return (
            f"`kept` is the share of {self.samples} half-samples that kept each term. "
            f"{counted(stable, 'term')} reached {STABLE:.0%}; {luck}."
        )


def stability(choice: Choice, validation: Validation) -> Stability:
    """Fit the chosen candidate again on random halves of the rows.

    Folds would not do: they share most of their rows, and so most of their noise.
    """
    path, rows = choice.path, choice.path.problem.rows
    optional, halves = path.design.factors[1:] != 0, _halves(validation, rows.count)
    if halves is None:
        return Stability(np.array(path.coef(choice.at)[:, 1:].any(axis=0), float), optional, 0)
    # A split halves lam with the rows, but the noise in a slope shrinks only by √2. Raising lam to
    # match keeps it as many standard errors high as it is in the fit itself.
    problem = fixed_problem([choice], rows, lam_scale=2**0.5)
    problem = replace(problem, validation=Validation("folds", "", rows.count, halves))
    kept = fit_paths(problem, [path.design])[0].split_coefs(0)[..., 1:].any(axis=1)
    return Stability(np.asarray(kept.mean(axis=0)), optional, halves.count)


def _halves(validation: Validation, count: int) -> Folds | None:
    """Return complementary pairs of halves, which keep groups and stretches of time whole."""
    labels = validation.groups if validation.groups is not None else validation.times
    units = None if labels is None else np.unique(labels, return_inverse=True)[1]
    total = count if units is None else int(units.max()) + 1
    cells = min(CELLS, total - total % 2)
    if cells < 4:
        return None

    def cell_of(numbers: Ints) -> Ints:
        own = numbers if units is None else units[numbers]
        in_time = validation.groups is None and units is not None
        return own * cells // total if in_time else shuffled_fold(own, cells)

    first = scramble(np.arange(PAIRS * cells)).reshape(PAIRS, cells).argsort(axis=1) < cells // 2
    train = np.vstack([first, ~first]).astype(np.uint8)
    return Folds(cell_of, train, 1 - train)


def kept_columns(outcome: Outcome) -> Bools:
    """Mark the user's columns that are part of some non-zero term."""
    (path, at), encoding = outcome.choice, outcome.problem.encoding
    assert encoding
    terms = np.flatnonzero(path.coef(at)[:, 1:].any(axis=0)) + 1
    inputs = list(path.design.basis.only(np.append(0, terms)).inputs)
    return np.isin(np.arange(len(encoding.columns)), encoding.column_of[inputs])


def copy_notes(outcome: Outcome) -> list[Note]:
    """Name the exact copies of any kept column, since the choice among copies is arbitrary."""
    rows, encoding = outcome.problem.rows, outcome.problem.encoding
    if not (encoding and outcome.problem.penalty.selects):
        return []

    def sets_of_copies(sums: Floats) -> list[Ints]:
        hashes = np.zeros(len(encoding.columns), np.int64)
        np.add.at(hashes, encoding.column_of, scramble((sums + 0.0).view(np.int64)))
        _, labels, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
        if sizes.max() == 1:
            return []
        shared = np.unique(labels[kept_columns(outcome) & (sizes[labels] > 1)])
        return [np.flatnonzero(labels == label) for label in shared]

    if not sets_of_copies(_fingerprints(rows.pick(sample_numbers(rows.count, FIRST_ROWS)))):
        return []
    copies = sets_of_copies(rows.reduce(_fingerprints, block_rows(rows.width)))
    names = [" = ".join(repr(encoding.columns[at]) for at in each[:8]) for each in copies]
    text = f"Some columns are exact copies, so which is kept means nothing: {listed(names)}."
    return [Note(text)] if copies else []


def _fingerprints(block: Block) -> Floats:
    """Return a pseudo-random weighted sum of each input, which copies share to the last bit."""
    weights = 1 + scramble(block.numbers) / 2.0**63
    if is_sparse(block.X):
        return block.X.T @ weights
    # BLAS would round columns differently, according to their place.
    return np.add.reduce(block.X * weights[:, None], axis=0)
