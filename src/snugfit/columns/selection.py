"""What the user asked of the columns: which are inputs, weights or used for validation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from snugfit.families.family import Family
from snugfit.families.gaussian import Gaussian
from snugfit.spec.errors import SnugfitError
from snugfit.spec.reading import Reading
from snugfit.spec.spelling import setting, setting_as
from snugfit.spec.weights import Weighting


@dataclass(frozen=True)
class Selection:
    """The keywords of `fit` that say how each of the user's columns is used.

    weights : one for each row, or a column's name. `weighting` says what they stand for.
    columns : the only columns to use as inputs. None offers all that have no other use.
    aside : columns that serve validation (groups, time), and are not inputs.
    all_levels : give each of three or more levels an indicator, as suits a penalised fit.
        Otherwise the first in sorted order has none.
    indexed : leave each category as its level's index, for a search that may need no indicators.
    scheduler : the address or `Client` of a Dask cluster, whose workers then read the files.
    family : the one that the user named. None leaves it to the target.
    exposure : one for each row, or a column's name.
    positive : which of two classes is the event.
    reference : a mapping from a category to the level that gets no indicator.
    ordered : whether validation ties groups, times or given splits to the rows' positions.
    """

    weights: Any = None
    task: str = "auto"
    columns: Sequence[str] | None = None
    drop: Sequence[str] = ()
    aside: Sequence[str] = ()
    reading: Reading = field(default_factory=Reading)
    all_levels: bool = True
    scheduler: Any = None
    family: Family | None = None
    exposure: Any = None
    weighting: Weighting = "precision"
    indexed: bool = False
    positive: Any = None
    reference: Any = None
    ordered: bool = False

    def __post_init__(self) -> None:
        """Refuse contradictory settings, infer the task, and make each list of names a tuple."""
        if self.positive is not None:
            if self.family or self.task == "regression":
                raise SnugfitError(
                    f"{setting('positive')} chooses one of two classes, so it does not go with a "
                    f"family or {setting_as('task', 'regression')}. Leave one of them out."
                )
            object.__setattr__(self, "task", "classification")
        if self.family and self.task == "classification":
            raise SnugfitError(
                f"{setting_as('family', self.family.name)} fits numbers, so it does not go with "
                f"{setting_as('task', 'classification')}. Leave one of them out."
            )
        sigma = self.weighting == "sigma"
        if sigma and (self.task == "classification" or not (self.family or Gaussian).quadratic):
            raise SnugfitError(
                "Known standard deviations need a numeric target and squared error. Leave out the "
                "family or the task, or give 1 / sigma² as plain weights."
            )
        if sigma and self.weights is None:
            raise SnugfitError("sf.Sigma needs a value for each row, or a column's name.")
        if (self.family or sigma) and self.task == "auto":
            object.__setattr__(self, "task", "regression")
        if self.exposure is not None and not (self.family and self.family.takes_exposure):
            raise SnugfitError(
                "An exposure multiplies the mean, which needs a family with a log link. "
                f"For counts, use {setting_as('family', 'poisson')}."
            )
        for key in ("columns", "drop", "aside"):
            names = getattr(self, key)
            if isinstance(names, str | int):
                object.__setattr__(self, key, (names,))
            elif type(names) is not tuple and (names is not None or key != "columns"):
                object.__setattr__(self, key, () if names is None else tuple(names))
