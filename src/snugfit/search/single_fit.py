"""A path of one fit that was found by a shortcut, and is not being validated."""

from collections.abc import Callable

import numpy as np

from snugfit.search.path import Candidates, Path, Problem
from snugfit.spec.arrays import Floats
from snugfit.spec.caching import cached_property
from snugfit.terms.design import Design


class SingleFit(Path):
    """
    summary : the fit's lam, size and training error.
    usual : makes the path of the usual route, for what the shortcut cannot tell.
    """

    def __init__(
        self,
        problem: Problem,
        design: Design,
        coef: Floats,
        summary: tuple[float, int, float],
        usual: Callable[[Problem, Design], Path],
    ) -> None:
        super().__init__(problem, design)
        self._coef, self._make_usual = coef, usual
        lam, size, error, unknown = (np.array([value]) for value in (*summary, np.nan))
        self.candidates = Candidates(lam, size, unknown, error, unknown, unknown)

    @cached_property
    def _usual(self) -> Path:
        return self._make_usual(self.problem, self.design)

    def coef(self, index: int) -> Floats:
        return self._coef.copy()

    def split_coefs(self, index: int) -> Floats:
        return self._coef[:0, None]

    def dof(self, index: int) -> float:
        return self._usual.dof(index)

    def wobble(self, index: int) -> Floats | None:
        return self._usual.wobble(index)
