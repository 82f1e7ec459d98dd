"""Ways to hold rows out, beyond leave-one-out, a number of folds and explicit splits."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

from snugfit.spec.errors import SnugfitError

DEFAULT_FOLDS = 10


def require_folds(folds: object, least: int = 2) -> None:
    if isinstance(folds, bool) or not isinstance(folds, Integral) or int(folds) < least:
        raise SnugfitError(
            f"The number of folds must be a whole number, {least} or more, not {folds!r}."
        )


@dataclass(frozen=True, eq=False)
class Groups:
    """Keep each group's rows together, in at most `folds` folds.

    `ids` has a label for each row, or names the column that does.
    """

    ids: Any
    folds: int = DEFAULT_FOLDS

    def __post_init__(self) -> None:
        require_folds(self.folds)


@dataclass(frozen=True, eq=False)
class TimeOrder:
    """Predict each of `folds` stretches of time from the rows before it.

    `column` has a time for each row, or names the column that does. Without it, the rows are
    taken to be in time order already.
    """

    column: Any = None
    folds: int = 5

    def __post_init__(self) -> None:
        require_folds(self.folds, least=1)


@dataclass(frozen=True, eq=False)
class Holdout:
    """Choose by the error on these rows. Without `y`, `X` is a table that holds the target.

    `exposure` is as in `predict`.
    """

    X: Any
    y: Any = None
    exposure: Any = None
