"""The penalties. For each setting, a number fixes it, a list searches it and None finds it."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, fields, replace
from math import prod
from typing import Any, TypeAlias

from snugfit.spec.errors import SnugfitError, unknown
from snugfit.spec.numbers import Setting, checked, is_fixed, values_of

Factors: TypeAlias = Mapping[str, float] | Iterable[float] | None


def _checked_factors(factors: Any) -> Factors:
    if hasattr(factors, "items"):
        named = {str(key): checked(f"The factor of {key!r}", f) for key, f in factors.items()}
        if all(isinstance(factor, float) for factor in named.values()):
            return named
    elif isinstance(listed := checked("factors", factors), tuple | None):
        return listed
    raise SnugfitError(
        "factors must map term or column names to one number each, as in {'age': 0}, "
        f"or list one number per term, not {factors!r:.60}."
    )


class _Settings:
    def _set(self, **values: Any) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)

    @property
    def unbound(self: Any) -> Any:
        """The same kind of penalty, with its strength left to be found."""
        strengths = {f.name: None for f in fields(self) if f.name in ("lam", "budget", "size")}
        return replace(self, **strengths)

    def __repr__(self: Any) -> str:
        given = ((f.name, getattr(self, f.name), f.default) for f in fields(self))
        shown = ", ".join(f"{name}={value!r}" for name, value, usual in given if value != usual)
        return f"{type(self).__name__}({shown})"


@dataclass(frozen=True, repr=False)
class Ridge(_Settings):
    """Add lam/2 · Σ fⱼβⱼ² to the loss or, with `budget`, require Σ fⱼβⱼ² ≤ budget.

    `factors` gives the fⱼ: by term or column name (0 leaves a term free, and "intercept" may
    be named), or one number per term.
    """

    lam: Setting = None
    _: KW_ONLY
    budget: Setting = None
    factors: Factors = None

    def __post_init__(self) -> None:
        if self.lam is not None and self.budget is not None:
            raise SnugfitError("Ridge takes lam or budget, not both: each implies the other.")
        self._set(
            lam=checked("lam", self.lam),
            budget=checked("budget", self.budget),
            factors=_checked_factors(self.factors),
        )
        if self.budget is not None and not values_of(self.budget).all():
            raise SnugfitError("budget must be above 0. For a model with no terms, use degree=0.")

    @property
    def fixed(self) -> bool:
        return is_fixed(self.lam) or is_fixed(self.budget)


@dataclass(frozen=True, repr=False)
class ElasticNet(_Settings):
    """Add lam · Σ fⱼ[(1 − mix)/2 · βⱼ² + mix · |βⱼ|] to the loss. `factors` is as in `Ridge`."""

    lam: Setting = None
    mix: float | Iterable[float] = 0.5
    _: KW_ONLY
    factors: Factors = None

    def __post_init__(self) -> None:
        if self.mix is None:
            raise SnugfitError("mix must be a number from 0 to 1 or a list of them, not None.")
        self._set(
            lam=checked("lam", self.lam),
            mix=checked("mix", self.mix, most=1),
            factors=_checked_factors(self.factors),
        )

    @property
    def fixed(self) -> bool:
        return is_fixed(self.lam) and is_fixed(self.mix)


@dataclass(frozen=True, repr=False)
class Lasso(_Settings):
    """Add lam · Σ fⱼ|βⱼ| to the loss. `factors` is as in `Ridge`."""

    lam: Setting = None
    _: KW_ONLY
    factors: Factors = None
    mix = 1.0

    def __post_init__(self) -> None:
        self._set(lam=checked("lam", self.lam), factors=_checked_factors(self.factors))

    @property
    def fixed(self) -> bool:
        return is_fixed(self.lam)


@dataclass(frozen=True, repr=False)
class Subset(_Settings):
    """Fit the best `size` terms, counting those that `keep` names, which always stay in."""

    size: int | Iterable[int] | None = None
    _: KW_ONLY
    keep: str | Iterable[str] = ()

    def __post_init__(self) -> None:
        single = isinstance(self.keep, str) or not isinstance(self.keep, Iterable)
        names = [self.keep] if single else self.keep
        self._set(size=checked("size", self.size, whole=True), keep=tuple(map(str, names)))

    @property
    def fixed(self) -> bool:
        return is_fixed(self.size)

    @property
    def factors(self) -> Factors:
        """A kept term is free of the limit, as a term of factor 0 is free of a penalty."""
        return dict.fromkeys(self.keep, 0.0) or None


Penalty: TypeAlias = Ridge | Lasso | ElasticNet | Subset

NO_PENALTY = Ridge(0.0)
PENALTIES: dict[str, Penalty] = {
    "ridge": Ridge(),
    "lasso": Lasso(),
    "elastic-net": ElasticNet(),
    "subset": Subset(),
    "none": NO_PENALTY,
}


def listed_candidates(penalty: Penalty) -> int:
    """How many combinations of settings a penalty lists. A range to be found counts as one."""
    settings = (getattr(penalty, name, None) for name in ("lam", "budget", "mix", "size"))
    return prod(len(setting) for setting in settings if isinstance(setting, tuple))


def as_penalty(given: object) -> Penalty:
    if given is None:
        return NO_PENALTY
    if isinstance(given, Ridge | Lasso | ElasticNet | Subset):
        return given
    if not isinstance(given, str):
        raise SnugfitError(
            f"penalty must be None, a name such as 'ridge', or settings such as sf.Ridge(0.1), "
            f"not {given!r:.60}."
        )
    if given not in PENALTIES:
        raise unknown("penalty", given, PENALTIES)
    return PENALTIES[given]


def penalty_name(penalty: Penalty) -> str:
    """One of the keys of `PENALTIES`."""
    if isinstance(penalty, Ridge):
        return "none" if penalty.lam == 0 else "ridge"
    return next(name for name, usual in PENALTIES.items() if type(usual) is type(penalty))
