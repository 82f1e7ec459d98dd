"""The interface of a penalty. Code outside a penalty reads these properties, never its type."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from math import prod
from typing import Any, ClassVar, Self, TypeAlias

from snugfit.spec.arrays import Floats
from snugfit.spec.errors import SnugfitError
from snugfit.spec.numbers import Setting, checked, is_fixed

Factors: TypeAlias = Mapping[str, float] | Iterable[float] | None
# The settings of one candidate by name: "lam", "size", and any that the penalty adds.
Settings: TypeAlias = Mapping[str, float]


# What an L1 penalty may keep or drop at a time.
UNITS = "term", "column"


class Penalty(ABC):
    """A penalty as the user asks for it. Each subclass is a frozen dataclass of settings.

    For each setting, a number fixes it, a list searches it and None finds it.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]

    # The "dial": the one setting, "lam" or "size", that runs from underfit to overfit.
    dial: ClassVar[str] = "lam"
    # Whether it is a weighted sum of squares, which leaves the objective smooth.
    quadratic: ClassVar[bool] = False
    # Whether it limits the number of terms, and leaves those that it keeps unshrunk.
    counts_terms: ClassVar[bool] = False

    # The settings that solvers read. A penalty that lacks one has this neutral value.
    lam: Setting = None
    budget: Setting = None
    size: int | Iterable[int] | None = None
    keep: str | Iterable[str] = ()
    factors: Factors = None
    by: str = "term"

    @property
    @abstractmethod
    def name(self) -> str:
        """Its name in `fit`, at the command line and in the model file."""

    @property
    @abstractmethod
    def settings(self) -> Mapping[str, Any]:
        """The settings that a search may vary, by name."""

    @abstractmethod
    def fixed_at(self, settings: Mapping[str, Floats], weight_share: float = 1.0) -> Self:
        """Return the penalty that gives these candidates again, and no others.

        settings : an array for each setting. The candidates differ only in the dial.
        weight_share : the weight of the rows to be fitted, over that of the original rows.
        """

    @property
    def selects(self) -> bool:
        """Whether it sets some coefficients to exactly zero."""
        return not self.quadratic

    @property
    def absent(self) -> bool:
        """Whether this is no penalty at all, as `Ridge(0)` is."""
        return False

    @property
    def shrinks(self) -> bool:
        """Whether it pulls coefficients toward zero, and so has a `lam` worth showing."""
        return not (self.absent or self.counts_terms)

    @property
    def fixed(self) -> bool:
        """Whether its settings leave nothing to choose."""
        return all(map(is_fixed, self.settings.values()))

    @property
    def listed_candidates(self) -> int:
        """How many combinations of settings it lists. A range to be found counts as one."""
        return prod(len(each) for each in self.settings.values() if isinstance(each, tuple))

    @property
    def unbound(self: Any) -> Any:
        """The same penalty with its `dial` setting cleared, so that a search finds it."""
        return replace(self, **{self.dial: None})

    def describe(self, settings: Settings, digits: int = 3) -> str:
        """Name one candidate in a sentence, as in "lasso with lam 0.25"."""
        by = "" if self.by == "term" else f" by {self.by}"
        return f"{self.name}{by} with lam {settings['lam']:.{digits}g}"

    def _store(self, **values: Any) -> None:
        """Replace fields of the frozen dataclass by their checked values."""
        for name, value in values.items():
            object.__setattr__(self, name, value)

    def __repr__(self: Any) -> str:
        given = ((f.name, getattr(self, f.name), f.default) for f in fields(self))
        shown = ", ".join(f"{name}={value!r}" for name, value, usual in given if value != usual)
        return f"{type(self).__name__}({shown})"


def checked_unit(by: object) -> str:
    if not (isinstance(by, str) and by in UNITS):
        raise SnugfitError(f"by must be {' or '.join(map(repr, UNITS))}, not {by!r:.60}.")
    return by


def checked_factors(factors: Any) -> Factors:
    """Return the user's `factors` as a dict of numbers, a tuple of numbers, or None."""
    if hasattr(factors, "items"):
        named = {str(key): checked(f"The factor of {key!r}", f) for key, f in factors.items()}
        if all(isinstance(factor, float) for factor in named.values()):
            return named
    elif isinstance(numbers := checked("factors", factors), tuple | None):
        return numbers
    raise SnugfitError(
        "factors must map term or column names to one number each, as in {'age': 0}, "
        f"or list one number per term, not {factors!r:.60}."
    )
