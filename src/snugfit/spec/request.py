"""The settings of one fit, checked."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

from snugfit.spec.errors import SnugfitError, unknown
from snugfit.spec.monotone import Monotone
from snugfit.spec.numbers import MAX_CANDIDATES, checked
from snugfit.spec.penalties import Penalty, as_penalties
from snugfit.spec.shapes import Shapes, is_listed
from snugfit.spec.spelling import setting, setting_as

RULES = ("auto", "min", "one-se", "aic", "bic")
# Higher powers cannot be told apart in float64.
MAX_DEGREE = 200
# Gradient descent records its cost at every step, so the steps are limited to bound memory.
MAX_STEPS = 10_000_000


@dataclass(frozen=True)
class GradientDescent:
    """The textbook iteration, from zeros: β ← β·(1 − rate·lam/m) − rate·(mean gradient).

    `rate="auto"` is a step that cannot diverge. Without `steps` it runs until it converges.
    """

    rate: float | str = "auto"
    steps: int | None = None

    def __post_init__(self) -> None:
        rate: object = self.rate
        if rate != "auto" and not (isinstance(rate, Real) and 0 < float(rate) < float("inf")):
            raise SnugfitError(
                f"{setting('rate')} must be 'auto' or a positive number, not {rate!r}."
            )
        steps: object = self.steps
        if steps is not None and not (isinstance(steps, Integral) and 0 < int(steps) <= MAX_STEPS):
            raise SnugfitError(
                f"{setting('steps')} must be a whole number from 1 to {MAX_STEPS:,}, not {steps!r}."
            )


@dataclass(frozen=True)
class Request:
    """The checked settings of one fit. `degrees` and `interactions` are None if to be found.

    shapes : set if a sum of shapes was asked for.
    penalties : set if several were listed. `penalty` is then the first or, after the search, the
        best.
    """

    degrees: tuple[int, ...] | None
    penalty: Penalty
    interactions: bool | None = None
    rule: str = "auto"
    standardize: bool = True
    intercept: bool = True
    solver: GradientDescent | None = None
    shapes: Shapes | None = None
    penalties: tuple[Penalty, ...] = ()
    monotone: Monotone = ()

    def __post_init__(self) -> None:
        if self.shapes and (obstacle := self.obstacle_to_shapes):
            raise SnugfitError(
                f"{setting('shapes')} or a list of {setting('interactions')} asks for a sum of "
                f"shapes, which does not go with {obstacle}. Leave one of the two out."
            )
        if self.monotone and (obstacle := self._obstacle_to_monotone):
            raise SnugfitError(
                f"{setting('monotone')} holds for a linear fit or a sum of shapes, and does not go "
                f"with {obstacle}. Leave one of the two out."
            )
        if self.rule not in RULES:
            raise unknown("rule", self.rule, RULES)
        for name in ("standardize", "intercept", "interactions"):
            value = getattr(self, name)
            if value not in (True, False) and not (name == "interactions" and value is None):
                raise SnugfitError(f"{name} must be True or False, not {value!r}.")
        if self.solver is not None and not isinstance(self.solver, GradientDescent):
            raise SnugfitError(f"solver must be None or sf.GradientDescent(), not {self.solver!r}.")
        if self.solver and not self.penalty.quadratic:
            raise SnugfitError(
                "Gradient descent needs a smooth cost, and "
                f"{setting_as('penalty', self.penalty.name)} does not give one. "
                "Use ridge or no penalty, or leave the solver out."
            )
        listed = sum(each.penalty.listed_candidates for each in self.singly)
        if (count := len(self.degrees or [1]) * listed) > MAX_CANDIDATES:
            raise SnugfitError(
                f"The degrees and the penalty's values make {count:,} candidates, and the limit is "
                f"{MAX_CANDIDATES:,}. List fewer, or leave a setting out to have it found."
            )

    @property
    def singly(self) -> list["Request"]:
        """One request for each listed penalty."""
        return [replace(self, penalty=each, penalties=()) for each in self.penalties] or [self]

    @property
    def obstacle_to_shapes(self) -> str | None:
        """The first setting that rules out a sum of shapes, worded for a message, or None."""
        penalty = self.penalty
        obstacles = {
            f"a given {setting('degree')}": self.degrees is not None,
            setting_as("penalty", penalty.name): not penalty.quadratic or penalty.absent,
            "factors or a budget": penalty.factors is not None or "budget" in penalty.settings,
            setting_as("intercept", False): not self.intercept,
            setting_as("standardize", False): not self.standardize,
            "gradient descent": self.solver is not None,
        }
        return next((words for words, holds in obstacles.items() if holds), None)

    @property
    def _obstacle_to_monotone(self) -> str | None:
        penalties = self.penalties or (self.penalty,)
        obstacles = {
            f"a {setting('degree')} above 1": max(self.degrees or [1]) > 1,
            setting_as("penalty", "subset"): any(each.counts_terms for each in penalties),
            setting_as("by", "column"): any(each.by == "column" for each in penalties),
            "gradient descent": self.solver is not None,
        }
        return next((words for words, holds in obstacles.items() if holds), None)

    @property
    def fixed(self) -> bool:
        """Whether this is one model, with nothing to choose."""
        one_degree = self.degrees is not None and len(self.degrees) == 1
        return one_degree and self.penalty.fixed and not self.penalties

    @classmethod
    def of(
        cls, degree: Any, penalty: Any, interactions: Any, shapes: Any = None, **others: Any
    ) -> "Request":
        """Build a request from the keywords of `fit`."""
        degrees = None
        if not _is_auto(degree):
            degrees = checked(setting("degree"), degree, whole=True, most=MAX_DEGREE)
            degrees = (degrees,) if isinstance(degrees, int) else degrees
        mixed = None if _is_auto(interactions) or is_listed(interactions) else interactions
        first, *rest = as_penalties(penalty)
        others |= {"shapes": Shapes.of(shapes, interactions)}
        return cls(degrees, first, mixed, penalties=(first, *rest) if rest else (), **others)


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"
