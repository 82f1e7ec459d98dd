"""Best subset: a limit on the number of terms, with no shrinkage of those that stay."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

from snugfit.spec.arrays import Floats
from snugfit.spec.numbers import checked
from snugfit.spec.penalties.penalty import Penalty, Settings
from snugfit.spec.spelling import setting


@dataclass(frozen=True, repr=False)
class Subset(Penalty):
    """Fit the best `size` terms, counting those that `keep` names, which always stay in."""

    size: int | Iterable[int] | None = None
    _: KW_ONLY
    keep: str | Iterable[str] = ()

    name = "subset"
    dial = "size"
    counts_terms = True

    def __post_init__(self) -> None:
        single = isinstance(self.keep, str) or not isinstance(self.keep, Iterable)
        names = tuple(map(str, [self.keep] if single else self.keep))
        self._store(
            size=checked(setting("size"), self.size, whole=True),
            keep=names,
            # A kept term is free of the limit, as a term of factor 0 is free of a penalty.
            factors=dict.fromkeys(names, 0.0) or None,
        )

    @property
    def settings(self) -> Mapping[str, Any]:
        return {"size": self.size}

    def fixed_at(self, settings: Mapping[str, Floats], weight_share: float = 1.0) -> Self:
        return replace(self, size=settings["size"])

    def describe(self, settings: Settings, digits: int = 3) -> str:
        return "best subset"
