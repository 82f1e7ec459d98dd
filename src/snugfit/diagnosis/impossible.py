"""Advice for a model that predicts values which its target never takes, such as negative costs."""

import numpy as np

from snugfit.rows.source import Block
from snugfit.search.limits import SLIGHT, target_range
from snugfit.search.outcome import Outcome
from snugfit.spec.spelling import setting_as


def family_advice(outcome: Outcome, sample: Block, name: str) -> str:
    """Which family would keep to the target's limits, if the model breaks them on these rows."""
    family, y = outcome.family, sample.y
    if family.is_bounded or y.min() < 0 or y.min() == y.max():
        return ""
    predicted, slack = family.mean(outcome.formula.linear_predictor(sample))[0], SLIGHT * np.ptp(y)
    below, above = predicted < -slack, (predicted > 1 + slack) & (y.max() <= 1)
    if not (below | above).any():
        return ""
    low, high, whole = target_range(outcome.problem.rows)
    is_share = high <= 1
    impossible = below | (above & is_share)
    if low < 0 or not impossible.any():
        return ""
    share = f"{100 * impossible.mean():.2g}".replace("1e+02", "100")
    if is_share:
        fault, remedy = "always from 0 to 1, but this model predicts outside that", "share"
    else:
        fault = "never negative, but this model predicts below 0"
        remedy = "poisson" if whole else "gamma" if low > 0 else "tweedie"
    # Those families predict the mean, whereas a quantile is still one once it is clipped.
    action = "clip those predictions" if family.kink else f"use {setting_as('family', remedy)}"
    return f"{name} is {fault} for {share}% of the rows: {action}."
