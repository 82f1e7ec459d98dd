"""Take several splits along an elastic-net path in step, so that they share matrix products.

One product checks all their fits. Once many terms are non-zero they also take gradient steps
together, for as long as that works; otherwise each solves on its own working set.
"""

from collections.abc import Iterator

import numpy as np

from snugfit.rows.threads import check_interrupt
from snugfit.solvers.lasso.restricted import Solved
from snugfit.solvers.lasso.spectral import MIN_TOLERANCE, Batch, descend
from snugfit.solvers.lasso.working_set import WAVE, Chain, Wave
from snugfit.spec.arrays import Bools, Floats, is_sparse

# Steps together pay from this many non-zero terms, for least squares and then for classes.
MANY_TERMS = 200, 40
# Wide data with fewer rows than this, under an L1 penalty alone, is cheaper by factors.
MANY_ROWS = 1000
# Steps together are given up when a wave finishes less than this share of its fits.
MIN_FINISHED = 0.5
# Chains with more terms than this take turns when apart, or their factors would fill the memory.
LARGE_FACTOR = 1000


class Team:
    """`chains` share their columns, penalties and targets."""

    def __init__(self, chains: list[Chain]) -> None:
        self.chains, self.wide = chains, chains[0].wide
        terms, penalties, _ = self.wide
        by_factors = terms.shape[1] < min(MANY_ROWS, terms.shape[0]) and not penalties.l2.any()
        suited = not (is_sparse(terms) or by_factors)
        self.willing = [each for each in chains if suited and each.wide.test.share >= MIN_TOLERANCE]

    def waves(self) -> Iterator[tuple[Chain, Wave]]:
        """Each chain's waves in order, until all are finished. A wave may hold no fit."""
        while busy := [chain for chain in self.chains if len(chain.lams)]:
            check_interrupt()
            together = [chain for chain in busy if chain in self.willing]
            size = max((np.count_nonzero(chain.known[-1]) for chain in together), default=0)
            if size >= MANY_TERMS[not self.wide.test.squared]:
                yield from self._together(together)
            else:
                yield from self._apart(busy)

    def _slopes(self, solved: list[Solved]) -> list[Floats]:
        slopes = self.wide.slopes(np.concatenate([fits.residuals for fits in solved]))
        return np.split(slopes, np.cumsum([len(fits.met) for fits in solved[:-1]], dtype=int))

    def _apart(self, chains: list[Chain]) -> Iterator[tuple[Chain, Wave]]:
        waiting = [chain for chain in chains if len(chain.working) > LARGE_FACTOR][1:]
        chains = [chain for chain in chains if chain not in waiting]
        solved = [chain.solve() for chain in chains]
        for chain, fits, slopes in zip(chains, solved, self._slopes(solved), strict=True):
            yield chain, chain.review(fits, slopes, np.ones_like(fits.met))

    def _together(self, chains: list[Chain]) -> Iterator[tuple[Chain, Wave]]:
        solved = self._descend(chains)
        crawling = np.concatenate([fits.met for fits in solved]).mean() < MIN_FINISHED
        for chain, fits, slopes in zip(chains, solved, self._slopes(solved), strict=True):
            finished = fits.met & _optimal(chain, fits, slopes)
            yield chain, chain.review(fits, slopes, finished)
            if crawling or not finished[0]:
                self.willing.remove(chain)
                chain.restart()

    def _descend(self, chains: list[Chain]) -> list[Solved]:
        """Fit each chain's next few penalties, on the terms of all their working sets."""
        (columns, penalties, test), training = self.wide, chains[0].training
        terms = np.unique(np.concatenate([chain.working for chain in chains]) % len(columns))
        working = (len(columns) * np.arange(training.family.outputs)[:, None] + terms).ravel()
        for chain in chains:
            chain.adopt(working)
        lams = [chain.next_lams(WAVE) for chain in chains]
        counts = [len(each) for each in lams]
        firsts = np.cumsum([0, *counts[:-1]])
        weights = np.repeat([chain.training.weights for chain in chains], counts, axis=0)
        shares = np.repeat([chain.wide.test.share for chain in chains], counts)
        batch = Batch(
            training._replace(weights=weights),
            np.concatenate(lams),
            penalties.take(working),
            test.take(working)._replace(share=shares),
            needed=firsts,
        )
        found = descend(columns, terms, batch, np.vstack(list(map(Chain.starts, chains, lams))))
        return list(map(Solved, *(np.split(part, firsts[1:]) for part in found)))


def _optimal(chain: Chain, fits: Solved, slopes: Floats) -> Bools:
    """Whether each fit meets its test on the working set, by slopes in full precision."""
    wide, working, lams = chain.wide, chain.working, chain.lams[: len(slopes)]
    violations = wide.penalties.take(working).violations(fits.coefs, slopes[:, working], lams)
    allowed = wide.test.take(working).allowed(fits.errors @ chain.training.weights)
    return np.all(violations <= allowed, axis=1)
