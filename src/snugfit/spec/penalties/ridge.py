"""Ridge: a penalty on the squares of the coefficients."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

from snugfit.spec.arrays import Floats
from snugfit.spec.errors import SnugfitError
from snugfit.spec.numbers import Setting, checked, values_of
from snugfit.spec.penalties.penalty import Factors, Penalty, Settings, checked_factors
from snugfit.spec.spelling import setting, setting_as


@dataclass(frozen=True, repr=False)
class Ridge(Penalty):
    """Add lam/2 · Σ fⱼβⱼ² to the loss or, with `budget`, require Σ fⱼβⱼ² ≤ budget.

    `factors` gives the fⱼ: by term or column name (0 leaves a term free, and "intercept" may
    be named), or one number per term.
    """

    lam: Setting = None
    _: KW_ONLY
    budget: Setting = None
    factors: Factors = None

    quadratic = True

    def __post_init__(self) -> None:
        if self.lam is not None and self.budget is not None:
            raise SnugfitError("Ridge takes lam or budget, not both: each implies the other.")
        self._store(
            lam=checked(setting("lam"), self.lam),
            budget=checked(setting("budget"), self.budget),
            factors=checked_factors(self.factors),
        )
        if self.budget is not None and not values_of(self.budget).all():
            raise SnugfitError(
                f"{setting('budget')} must be above 0. "
                f"For a model with no terms, use {setting_as('degree', 0)}."
            )

    @property
    def name(self) -> str:
        return "none" if self.lam == 0 else "ridge"

    @property
    def settings(self) -> Mapping[str, Any]:
        return {"lam": self.lam} if self.budget is None else {"budget": self.budget}

    @property
    def absent(self) -> bool:
        return self.lam == 0 and self.factors is None

    @property
    def unbound(self) -> Self:
        return replace(self, lam=None, budget=None)

    def fixed_at(self, settings: Mapping[str, Floats], weight_share: float = 1.0) -> Self:
        # A squared penalty is a prior on the coefficients, which fewer rows do not change.
        return replace(self, lam=settings["lam"], budget=None)

    def describe(self, settings: Settings, digits: int = 3) -> str:
        return "no penalty" if self.lam == 0 else super().describe(settings, digits)
