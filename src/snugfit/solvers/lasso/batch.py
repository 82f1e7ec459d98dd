"""Advance several splits along an elastic-net path in step, so that they share matrix products.

One product checks the optimality of all their fits. Once many terms are non-zero they also take
proximal gradient steps together, for as long as those converge. Otherwise each split is solved on
its own working set.
"""

from collections.abc import Iterator

import numpy as np

from snugfit.rows.threads import check_interrupt, in_order
from snugfit.solvers.lasso.proximal_gradient import MIN_TOLERANCE, Batch, descend
from snugfit.solvers.lasso.restricted import Solved
from snugfit.solvers.lasso.working_set import LAMS_PER_ROUND, SplitPath, Verified
from snugfit.spec.arrays import Bools, Floats

# Shared gradient steps pay from this many non-zero terms: for least squares, and other losses.
MANY_TERMS = 200, 40
# Wide data with fewer rows than this, under an L1 penalty alone, is cheaper by factors.
MANY_ROWS = 1000
# Shared steps are abandoned when a round finishes less than this share of its fits.
MIN_FINISHED = 0.5
# Separately solved paths with more terms than this take turns, so that their factors fit in memory.
LARGE_FACTOR = 1000


class SplitBatch:
    """Splits whose `paths` share their columns, penalty and target.

    batched : the paths that may still take gradient steps together.
    """

    def __init__(self, paths: list[SplitPath], gradient_steps: bool) -> None:
        self.paths, self.problem = paths, paths[0].problem
        terms, penalty, _ = self.problem
        by_factors = terms.shape[1] < min(MANY_ROWS, terms.shape[0]) and not penalty.l2.any()
        suited = gradient_steps and not by_factors
        self.batched = [
            each for each in paths if suited and each.problem.tolerance.share >= MIN_TOLERANCE
        ]

    def rounds(self) -> Iterator[tuple[SplitPath, Verified]]:
        """Yield each path's verified fits in order, until all are finished. Some hold no fit."""
        while busy := [path for path in self.paths if len(path.lams)]:
            check_interrupt()
            together = [path for path in busy if path in self.batched]
            size = max((np.count_nonzero(path.known[-1]) for path in together), default=0)
            if size >= MANY_TERMS[not self.problem.tolerance.squared]:
                yield from self._together(together)
            else:
                yield from self._apart(busy)

    def _slopes(self, solved: list[Solved]) -> list[Floats]:
        slopes = self.problem.slopes(np.concatenate([fits.residuals for fits in solved]))
        return np.split(slopes, np.cumsum([len(fits.converged) for fits in solved[:-1]], dtype=int))

    def _apart(self, paths: list[SplitPath]) -> Iterator[tuple[SplitPath, Verified]]:
        waiting = [path for path in paths if len(path.working) > LARGE_FACTOR][1:]
        paths = [path for path in paths if path not in waiting]
        solved = list(in_order(SplitPath.solve, paths))
        for path, fits, slopes in zip(paths, solved, self._slopes(solved), strict=True):
            yield path, path.review(fits, slopes, np.ones_like(fits.converged))

    def _together(self, paths: list[SplitPath]) -> Iterator[tuple[SplitPath, Verified]]:
        solved = self._descend(paths)
        stalled = np.concatenate([fits.converged for fits in solved]).mean() < MIN_FINISHED
        for path, fits, slopes in zip(paths, solved, self._slopes(solved), strict=True):
            finished = fits.converged & _optimal(path, fits, slopes)
            yield path, path.review(fits, slopes, finished)
            if stalled or not finished[0]:
                self.batched.remove(path)
                path.restart()

    def _descend(self, paths: list[SplitPath]) -> list[Solved]:
        """Fit each path's next few lams by gradient steps, on the union of their working sets."""
        (columns, penalty, tolerance), training = self.problem, paths[0].training
        terms = np.unique(np.concatenate([path.working for path in paths]) % len(columns))
        working = (len(columns) * np.arange(training.family.outputs)[:, None] + terms).ravel()
        for path in paths:
            path.adopt(working)
        lams = [path.next_lams(LAMS_PER_ROUND) for path in paths]
        counts = [len(each) for each in lams]
        firsts = np.cumsum([0, *counts[:-1]])
        weights = np.repeat([path.training.weights for path in paths], counts, axis=0)
        shares = np.repeat([path.problem.tolerance.share for path in paths], counts)
        batch = Batch(
            training._replace(weights=weights),
            np.concatenate(lams),
            penalty.take(working),
            tolerance.take(working)._replace(share=shares),
            needed=firsts,
        )
        found = descend(columns, terms, batch, np.vstack(list(map(SplitPath.starts, paths, lams))))
        return list(map(Solved, *(np.split(part, firsts[1:]) for part in found)))


def _optimal(path: SplitPath, fits: Solved, slopes: Floats) -> Bools:
    """Whether each fit meets its test on the working set, by slopes in full precision."""
    problem, working, lams = path.problem, path.working, path.lams[: len(slopes)]
    violations = problem.penalty.take(working).violations(fits.coefs, slopes[:, working], lams)
    allowed = problem.tolerance.take(working).allowed(fits.errors @ path.training.weights)
    return np.all(violations <= allowed, axis=1)
