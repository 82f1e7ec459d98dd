"""The lasso: a penalty on the sizes of the coefficients, which sets some to zero."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

from snugfit.spec.arrays import Floats
from snugfit.spec.numbers import Setting, checked
from snugfit.spec.penalties.penalty import Factors, Penalty, checked_factors, checked_unit
from snugfit.spec.spelling import setting


@dataclass(frozen=True, repr=False)
class Lasso(Penalty):
    """Add lam · Σ fⱼ|βⱼ| to the loss. `factors` is as in `Ridge`.

    `by="column"` is the group lasso, which keeps or drops all the terms of a column together. Each
    column of k coefficients then adds lam · √k · ‖fβ‖₂.
    """

    lam: Setting = None
    _: KW_ONLY
    factors: Factors = None
    by: str = "term"

    name = "lasso"
    mix = 1.0

    def __post_init__(self) -> None:
        self._store(
            lam=checked(setting("lam"), self.lam),
            factors=checked_factors(self.factors),
            by=checked_unit(self.by),
        )

    @property
    def settings(self) -> Mapping[str, Any]:
        return {"lam": self.lam, "mix": self.mix}

    def fixed_at(self, settings: Mapping[str, Floats], weight_share: float = 1.0) -> Self:
        # An L1 penalty is scaled by the rows' share of the total weight, as it is inside a fold.
        return replace(self, lam=settings["lam"] * weight_share)
