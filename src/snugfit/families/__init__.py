"""The likelihoods, one to a file."""

from snugfit.families.binomial import Binomial
from snugfit.families.family import Family
from snugfit.families.gaussian import Gaussian
from snugfit.families.multinomial import Multinomial


def family_for(classes: int) -> Family:
    """The family for a target with this many classes, where 0 means a number."""
    return Gaussian() if classes == 0 else Binomial() if classes == 2 else Multinomial(classes)
