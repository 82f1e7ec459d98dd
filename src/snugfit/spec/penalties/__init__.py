"""The penalties, one to a file. `penalty.py` has the interface that they share."""

from snugfit.spec.errors import SnugfitError, unknown
from snugfit.spec.penalties.elastic_net import ElasticNet
from snugfit.spec.penalties.lasso import Lasso
from snugfit.spec.penalties.penalty import Factors, Penalty
from snugfit.spec.penalties.ridge import Ridge
from snugfit.spec.penalties.subset import Subset

__all__ = [
    "NO_PENALTY",
    "PENALTIES",
    "ElasticNet",
    "Factors",
    "Lasso",
    "Penalty",
    "Ridge",
    "Subset",
    "as_penalties",
]

# Each listed penalty costs a full search, so their number is limited.
MAX_PENALTIES = 100

NO_PENALTY = Ridge(0.0)
# Each penalty under its name, with its settings left to be found.
PENALTIES: dict[str, Penalty] = {
    penalty.name: penalty for penalty in [Ridge(), Lasso(), ElasticNet(), Subset(), NO_PENALTY]
}


def as_penalties(given: object) -> list[Penalty]:
    """Read the `penalty` argument of a fit: one penalty, or a list of them to compare."""
    if not isinstance(given, list | tuple):
        return [_as_penalty(given)]
    if not 0 < len(given) <= MAX_PENALTIES:
        raise SnugfitError(
            f"penalty must list from 1 to {MAX_PENALTIES} penalties, not {len(given):,}. To search "
            "strengths, list them in one penalty, as in sf.Ridge([0.1, 1])."
        )
    return [_as_penalty(each) for each in given]


def _as_penalty(given: object) -> Penalty:
    if given is None:
        return NO_PENALTY
    if isinstance(given, Penalty):
        return given
    if not isinstance(given, str):
        raise SnugfitError(
            f"penalty must be None, a name such as 'ridge', or settings such as sf.Ridge(0.1), "
            f"not {given!r:.60}."
        )
    if given not in PENALTIES:
        raise unknown("penalty", given, PENALTIES)
    return PENALTIES[given]
