"""The elastic net: a mix of the lasso and ridge."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

from snugfit.spec.arrays import Floats
from snugfit.spec.errors import SnugfitError
from snugfit.spec.numbers import Setting, checked
from snugfit.spec.penalties.penalty import Factors, Penalty, Settings, checked_factors, checked_unit
from snugfit.spec.spelling import setting


@dataclass(frozen=True, repr=False)
class ElasticNet(Penalty):
    """Add lam · Σ fⱼ[(1 − mix)/2 · βⱼ² + mix · |βⱼ|] to the loss.

    `factors` is as in `Ridge`, and `by` as in `Lasso`.
    """

    lam: Setting = None
    mix: float | Iterable[float] = 0.5
    _: KW_ONLY
    factors: Factors = None
    by: str = "term"

    name = "elastic-net"

    def __post_init__(self) -> None:
        if self.mix is None:
            raise SnugfitError(
                f"{setting('mix')} must be a number from 0 to 1 or a list of them, not None."
            )
        self._store(
            lam=checked(setting("lam"), self.lam),
            mix=checked(setting("mix"), self.mix, most=1),
            factors=checked_factors(self.factors),
            by=checked_unit(self.by),
        )

    @property
    def settings(self) -> Mapping[str, Any]:
        return {"lam": self.lam, "mix": self.mix}

    def fixed_at(self, settings: Mapping[str, Floats], weight_share: float = 1.0) -> Self:
        # An L1 penalty is scaled by the rows' share of the total weight, as it is inside a fold.
        return replace(self, lam=settings["lam"] * weight_share, mix=float(settings["mix"][0]))

    def describe(self, settings: Settings, digits: int = 3) -> str:
        mix = f" and mix {settings['mix']:g}" if "mix" in settings else ""
        return super().describe(settings, digits) + mix
