"""Restate a sum of shapes so that each category's effect is 0 at its reference level.

The model itself keeps each shape centred, so that a level which it has never seen gets the average.
"""

from dataclasses import replace

import numpy as np

from snugfit.model.model import Model
from snugfit.search.outcome import Outcome, formula_of
from snugfit.solvers.shapes.path import ShapesPath
from snugfit.validation.choice import Choice


def against_references(outcome: Outcome, model: Model) -> tuple[Outcome, Model] | None:
    """The same fit, for tables only. None if nothing would change."""
    path, at = outcome.choice
    if not isinstance(path, ShapesPath):
        return None
    tabulation, prior, centres = path.tabulation, path.design.prior, {}
    for key, (axis, *others) in tabulation.axes.items():
        levels = model.encoding.used[key[0].column].levels
        chosen = [index for index, level in enumerate(levels) if not level.indicated]
        if chosen and not others:
            # A shape is centred on its mean under these shares of the rows.
            centres[key] = 1.0 * (np.arange(axis.cells) == axis.knots.searchsorted(chosen[0]))
    if not centres or prior is None:
        return None
    moved = prior._replace(tabulation=replace(tabulation, masses=tabulation.masses | centres))
    design = replace(path.design, prior=moved)
    choice = Choice(ShapesPath(path.problem, design, path.candidates.lam, path.fits), at)
    formula = formula_of(choice)
    return replace(outcome, choice=choice, formula=formula), replace(model, formula=formula)
