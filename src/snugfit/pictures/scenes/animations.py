"""Animations with a frame for each model: its fit, and its place on the error curve."""

from collections.abc import Sequence

import numpy as np

from snugfit.model.formula import Formula
from snugfit.pictures.scenes.comparison import stop_verdicts
from snugfit.pictures.scenes.descent import cost_chart, step_places
from snugfit.pictures.scenes.errors import SETTING_NAMES, error_curve, error_words, own_word
from snugfit.pictures.scenes.panels import Panel
from snugfit.pictures.scenes.records import Animation, Frame, Marker
from snugfit.pictures.scenes.sequences import ModelSequence, candidate_values, described
from snugfit.solvers.descent.path import DescentPath
from snugfit.spec.words import counted

MOST_STEP_FRAMES = 48


def _frame(
    panels: Sequence[Panel], formula: Formula, marker: Marker, name: str, detail: str
) -> Frame:
    return Frame(name, detail, [*(panel.layers(formula) for panel in panels), [marker]])


def sequence_animation(panels: Sequence[Panel], sequence: ModelSequence, most: int) -> Animation:
    """A frame for each model of the sequence, thinned to at most `most`."""
    study, places = panels[0].plot_data.study, sequence.thinned(most)
    training, validation = (
        candidate_values(sequence.models, name) for name in ("train_error", "cv_error")
    )
    own, verdicts = own_word(study), stop_verdicts(study, sequence)
    frames = []
    for at, formula in zip(places, sequence.formulas(places), strict=True):
        name = described(sequence.models[at]) + f" ({own})" * (at == sequence.own)
        detail = error_words(study, training[at], validation[at], 4)
        marker = Marker(sequence.scale[1][at], [training[at], validation[at]], moving=True)
        frames.append(_frame(panels, formula, marker, name, detail)._replace(verdict=verdicts[at]))
    charts = [*(panel.chart for panel in panels), error_curve(study, sequence)]
    return Animation(charts, frames, places.index(sequence.own), SETTING_NAMES[sequence.setting])


def descent_animation(panels: Sequence[Panel], path: DescentPath) -> Animation:
    """Frames of the fit as gradient descent improves it, beside its cost."""
    history, snapshots = path.descent.history, path.snapshots()
    picked = np.unique(np.linspace(0, len(snapshots) - 1, MOST_STEP_FRAMES).round().astype(int))
    steps = np.array(list(snapshots))[picked]
    frames = []
    for step, x in zip(steps.tolist(), step_places(steps, len(history) - 1), strict=True):
        formula, cost = Formula.of(path.design.basis, snapshots[step]), history[step]
        marker = Marker(x, [cost], moving=True)
        frames.append(
            _frame(panels, formula, marker, f"after {counted(step, 'step')}", f"cost J {cost:.6g}")
        )
    charts = [*(panel.chart for panel in panels), cost_chart(history)]
    return Animation(charts, frames, len(frames) - 1, "step")
