"""A path of one fit that was found by a shortcut, and is not being validated."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from snugfit.spec.arrays import Floats
from snugfit.spec.caching import cached_property
from snugfit.terms.design import Design
from snugfit.validation.path import Candidates, Path, Problem


class Single(NamedTuple):
    """One fit and its row of `Candidates`. `dof`, if given, computes its degrees of freedom."""

    coef: Floats
    lam: float
    size: int
    train_error: float
    dof: Callable[[], float] | None = None


class SingleFit(Path):
    """A path of one `Single`. For covariances it falls back on the path that `usual` fits."""

    def __init__(
        self,
        problem: Problem,
        design: Design,
        fit: Single,
        usual: Callable[[Problem, Design], Path],
    ) -> None:
        super().__init__(problem, design)
        self._fit, self._make_usual = fit, usual
        lam, size, error, unknown = (
            np.array([each]) for each in (fit.lam, fit.size, fit.train_error, np.nan)
        )
        self.candidates = Candidates(lam, size, unknown, error, unknown, unknown)

    @cached_property
    def _usual(self) -> Path:
        return self._make_usual(self.problem, self.design)

    def coef(self, index: int) -> Floats:
        return self._fit.coef.copy()

    def split_coefs(self, index: int) -> Floats:
        return self._fit.coef[:0, None]

    def dof(self, index: int) -> float:
        return self._fit.dof() if self._fit.dof else self._usual.dof(index)

    def covariance_factor(self, index: int) -> Floats | None:
        return self._usual.covariance_factor(index)

    def posterior_factor(self, index: int) -> Floats | None:
        return self._usual.posterior_factor(index)
