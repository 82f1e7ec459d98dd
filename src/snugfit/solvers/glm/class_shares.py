"""The route for a constant among many classes, which is just each class's share of the rows."""

import numpy as np

from snugfit.rows.source import Block, block_rows
from snugfit.spec.arrays import Floats
from snugfit.spec.numbers import values_of
from snugfit.terms.design import Design
from snugfit.validation.path import Candidates, Path, Problem


class ClassShares(Path):
    """One pass counts the classes in every split. No penalty has anything to act on."""

    def __init__(self, problem: Problem, design: Design) -> None:
        super().__init__(problem, design)
        folds, classes = problem.validation.folds, problem.family.outputs

        def of_block(block: Block) -> Floats:
            cells = folds.cell_of(block.numbers).astype(np.intp)
            places = cells * classes + block.y.astype(np.intp)
            return np.bincount(places, block.counts, folds.cells * classes).astype(float)

        by_cell = problem.rows.reduce(of_block, block_rows(problem.rows.width)).reshape(-1, classes)
        counts = np.vstack([folds.train @ by_cell, by_cell.sum(axis=0)])
        shares = counts / counts.sum(axis=1, keepdims=True)
        logs = problem.family.link(shares)
        self._coefs: Floats = (logs - logs.mean(axis=1, keepdims=True))[..., None]
        (error,), (se,) = problem.score_by_rows(design, self._coefs[None, :-1])
        lams = values_of(0.0 if problem.penalty.lam is None else problem.penalty.lam)
        row = 0, classes - 1.0, -shares[-1] @ logs[-1], error, se
        self.candidates = Candidates._make([lams, *(np.full(len(lams), each) for each in row), {}])

    def coef(self, index: int) -> Floats:
        return self._coefs[-1]

    def split_coefs(self, index: int) -> Floats:
        return self._coefs[:-1]
