"""The likelihoods, one to a file, and the table of their names."""

from pkgutil import resolve_name
from typing import Any

from snugfit.families.binomial import Binomial
from snugfit.families.family import Family
from snugfit.families.gaussian import Gaussian
from snugfit.families.multinomial import Multinomial
from snugfit.spec.errors import SnugfitError, unknown

# The families of numeric targets, by the name that `family=` and the model file use.
FAMILIES = {
    "gaussian": "snugfit.families.gaussian:Gaussian",
    "poisson": "snugfit.families.poisson:Poisson",
    "gamma": "snugfit.families.gamma:Gamma",
    "tweedie": "snugfit.families.tweedie:Tweedie",
    "share": "snugfit.families.share:Share",
    "huber": "snugfit.families.huber:Huber",
    "quantile": "snugfit.families.quantile:Quantile",
}
# The families that only the default search chooses. Users cannot name them, but model files do.
CHOSEN_FAMILIES = {
    "log link": "snugfit.families.chosen:Positive",
    "logit link": "snugfit.families.chosen:Proportion",
    "floor at 0": "snugfit.families.chosen:Floored",
    "limits at 0 and 1": "snugfit.families.chosen:Clipped",
}


def family_for(classes: int) -> Family:
    """The usual family for a target with this many classes, where 0 means a number."""
    return Gaussian() if classes == 0 else Binomial() if classes == 2 else Multinomial(classes)


def as_family(given: Any) -> Family | None:
    """Read the `family` keyword of `fit`. None stands for "auto"."""
    if isinstance(given, Family):
        return given
    if not isinstance(given, str):
        raise SnugfitError(
            f"family must be a name such as 'poisson', sf.Tweedie(power) or sf.Quantile(q), not "
            f"{given!r:.60}."
        )
    name = given.lower()
    if name != "auto" and name not in FAMILIES:
        raise unknown("family", given, ["auto", *FAMILIES])
    return None if name == "auto" else resolve_name(FAMILIES[name])()


def stored_family(name: str, settings: dict[str, float]) -> Family:
    """The family of a numeric target that a model file describes."""
    known = FAMILIES | CHOSEN_FAMILIES
    if name not in known:
        raise unknown("family", name, known)
    return resolve_name(known[name])(**settings)
