"""A frame for each candidate: its fit over the rows, and its place on the error curve."""

from collections.abc import Sequence

import numpy as np

from snugfit.model.formula import Formula
from snugfit.pictures.scenes.errors import (
    SETTING_NAMES,
    cost_chart,
    error_curve,
    own_word,
    step_places,
)
from snugfit.pictures.scenes.ladders import Ladder, described, found
from snugfit.pictures.scenes.records import Film, Frame, Mark
from snugfit.pictures.scenes.scales import rounded
from snugfit.pictures.scenes.stage import Panel
from snugfit.solvers.descent.path import DescentPath
from snugfit.spec.words import counted

MOST_STEP_FRAMES = 48


def _frame(panels: Sequence[Panel], formula: Formula, mark: Mark, name: str, detail: str) -> Frame:
    return Frame(name, detail, [*(panel.layers(formula) for panel in panels), [mark]])


def ladder_film(panels: Sequence[Panel], ladder: Ladder, most: int) -> Film:
    study, places = panels[0].stage.study, ladder.thinned(most)
    training, validation = (found(ladder.rungs, name) for name in ("train_error", "cv_error"))
    own = own_word(study) if len(study.validated.members) == 1 else "leads the chosen average"
    frames = []
    for at, formula in zip(places, ladder.formulas(places), strict=True):
        name = described(ladder.rungs[at]) + f" ({own})" * (at == ladder.own)
        detail = (
            f"training error {rounded(training[at], 4)}, validation {rounded(validation[at], 4)}"
        )
        mark = Mark(ladder.scale[1][at], [training[at], validation[at]], moving=True)
        frames.append(_frame(panels, formula, mark, name, detail))
    charts = [*(panel.chart for panel in panels), error_curve(study, ladder)]
    return Film(charts, frames, places.index(ladder.own), SETTING_NAMES[ladder.setting])


def descent_film(panels: Sequence[Panel], path: DescentPath) -> Film:
    history, snapshots = path.descent.history, path.snapshots()
    picked = np.unique(np.linspace(0, len(snapshots) - 1, MOST_STEP_FRAMES).round().astype(int))
    steps = np.array(list(snapshots))[picked]
    frames = []
    for step, x in zip(steps.tolist(), step_places(steps, len(history) - 1), strict=True):
        formula, cost = Formula.of(path.design.basis, snapshots[step]), history[step]
        mark = Mark(x, [cost], moving=True)
        frames.append(
            _frame(panels, formula, mark, f"after {counted(step, 'step')}", f"cost J {cost:.6g}")
        )
    charts = [*(panel.chart for panel in panels), cost_chart(history)]
    return Film(charts, frames, len(frames) - 1, "step")
