"""What the user asked of the columns: which are inputs, weights or used for validation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from snugfit.spec.reading import Reading


@dataclass(frozen=True)
class Selection:
    """Which of the user's columns serve what.

    weights : one for each row, or a column's name.
    columns : the only columns to use as inputs. None offers all that have no other use.
    aside : columns that serve validation (groups, time), and are not inputs.
    all_levels : give each of three or more levels an indicator, as suits a penalised fit.
        Otherwise the first in sorted order has none.
    indexed : leave each category as its level's index, for a search that may need no indicators.
    scheduler : the address or `Client` of a Dask cluster, whose workers then read the files.
    """

    weights: Any = None
    task: str = "auto"
    columns: Sequence[str] | None = None
    drop: Sequence[str] = ()
    aside: Sequence[str] = ()
    reading: Reading = field(default_factory=Reading)
    all_levels: bool = True
    scheduler: Any = None
    indexed: bool = False

    def __post_init__(self) -> None:
        """Take a lone name, or any collection of names."""
        for key in ("columns", "drop", "aside"):
            names = getattr(self, key)
            if isinstance(names, str | int):
                object.__setattr__(self, key, (names,))
            elif type(names) is not tuple and (names is not None or key != "columns"):
                object.__setattr__(self, key, () if names is None else tuple(names))
