"""A path of one fit that was found by a shortcut, and is not being validated."""

from collections.abc import Callable

import numpy as np

from snugfit.search.path import Candidates, Path, Problem
from snugfit.search.scoring import unscored
from snugfit.spec.arrays import Floats
from snugfit.spec.caching import cached_property
from snugfit.terms.design import Design


class SingleFit(Path):
    """
    summary : the fit's lam, size, dof and training error. A dof of NaN is found on first use.
    usual : makes the path of the usual route, for what the shortcut cannot tell.
    """

    def __init__(
        self,
        problem: Problem,
        design: Design,
        coef: Floats,
        summary: tuple[float, int, float, float],
        usual: Callable[[Problem, Design], Path],
    ) -> None:
        super().__init__(problem, design)
        self._coef, self._make_usual = coef, usual
        lam, size, dof, error = (np.array([value]) for value in summary)
        self.candidates = Candidates(lam, size, dof, error, *unscored(1))

    @cached_property
    def _usual(self) -> Path:
        return self._make_usual(self.problem, self.design)

    def coef(self, index: int) -> Floats:
        return self._coef.copy()

    def split_coefs(self, index: int) -> Floats:
        return self._coef[:0, None]

    def dof(self, index: int) -> float:
        known = super().dof(index)
        return self._usual.dof(index) if np.isnan(known) else known

    def wobble(self, index: int) -> Floats | None:
        return self._usual.wobble(index)
