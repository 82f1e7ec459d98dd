"""Models side by side: an underfit, a good and an overfit one, or any that the user names."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np

from snugfit.diagnosis.study import Study
from snugfit.pictures.scenes.checks import accuracy_chart
from snugfit.pictures.scenes.errors import error_words, own_word
from snugfit.pictures.scenes.panels import Panel, PlotData
from snugfit.pictures.scenes.records import Colour, Scene
from snugfit.pictures.scenes.sequences import ModelSequence, candidate_values, model_name
from snugfit.search.outcome import Outcome
from snugfit.spec.arrays import dense
from snugfit.spec.errors import SnugfitError, listed
from snugfit.spec.numbers import checked, values_of
from snugfit.spec.spelling import spelled
from snugfit.validation.choice import Choice

# A fit is called under- or overfit only if its validation error is this many times the good one's.
WORSE = 1.05
# An overfit example has about this many times the error: plain to see, yet still on the chart.
OVERFIT_RATIO = 10
# The good example comes from another kind of model only if that is better by this factor.
FAR_BETTER = 1.25
# A model with more degrees of freedom than this share of the rows swings too wildly to draw.
LEGIBLE_SHARE = 0.75
MOST_PANELS = 60
COLOURS: tuple[Colour, ...] = (1, "model", 3, 2, 4, 6, 7, 5, 0)


def _lies_beyond(choice: Choice, good: Choice, direction: int) -> bool:
    """Whether `choice` is more complex (1) or simpler (−1) than `good`.

    Its training error must say so, and its degree too if both have one.
    """
    designs = choice.path.design, good.path.design
    comparable = all(design.kind != "shapes" for design in designs)
    degrees = (designs[0].degree - designs[1].degree) * comparable
    closer = good.train_error - choice.train_error
    return direction * closer > 0 and direction * degrees >= 0 and choice.cv_error < np.inf


def _example(good: Choice, pools: Sequence[Sequence[Choice]], richer: bool) -> Choice:
    """An overfit or an underfit model to show beside `good`.

    It comes from the first pool with a clearly worse model on that side. If none has one, it is the
    most extreme model there is.
    """
    for pool in pools:
        side = [choice for choice in pool if _lies_beyond(choice, good, 1 if richer else -1)]
        if worse := [choice for choice in side if choice.cv_error > WORSE * good.cv_error]:
            most_dof = LEGIBLE_SHARE * good.path.problem.rows.count
            worse = [c for c in worse if not c.path.candidates.dof[c.at] > most_dof] or worse
            excess = np.log(candidate_values(worse, "cv_error") / max(good.cv_error, 1e-300))
            # The very simplest is a flat line, which shows less than one that tries and fails.
            aim = np.log(OVERFIT_RATIO) if richer else 0.7 * excess.max()
            return worse[int(np.abs(excess - aim).argmin())]
    return (min if richer else max)(side, key=lambda choice: choice.train_error, default=good)


def _rivals(study: Study) -> list[Choice]:
    """Every candidate of the search, and those that the verdict compared with."""
    paths = [*study.validated.paths, *study.alternative_paths]
    return [Choice(path, at) for path in paths for at in range(len(path.candidates.lam))]


def stop_verdicts(study: Study, sequence: ModelSequence) -> list[str]:
    """Whether each model "underfits", "fits" or "overfits". It agrees with the fit's verdict."""
    own, verdict = sequence.models[sequence.own], study.verdict
    pool = [*sequence.models, *(_rivals(study) if verdict in ("underfit", "overfit") else ())]
    best = pool[int(np.nan_to_num(candidate_values(pool, "cv_error"), nan=np.inf).argmin())]

    def word(choice: Choice) -> str:
        fine = not _is_worse(choice, best)
        if verdict == "good":
            fine = fine or choice.cv_error <= own.cv_error
        elif verdict != "no signal":
            if choice == own:
                return f"{verdict}s"
            fine = fine and choice.cv_error < own.cv_error - (own.cv_error - best.cv_error) / 2
        if fine:
            return "finds no signal" if verdict == "no signal" else "fits"
        return "underfits" if choice.train_error > best.train_error else "overfits"

    return list(map(word, sequence.models))


def _examples(study: Study, sequence: ModelSequence) -> list[Choice]:
    """An underfit, a good and an overfit model, the fitted one among them."""
    own, verdict = sequence.models[sequence.own], study.verdict
    # Shapes read a category by its index and polynomials by indicators, so one cannot be drawn on
    # the other's rows.
    every = [each for each in _rivals(study) if each.path.problem.encoding == study.data.encoding]
    pools, good = [sequence.models, [*sequence.models, *every]], own
    if verdict in ("underfit", "overfit"):
        near, far = (pool[int(np.nanargmin(candidate_values(pool, "cv_error")))] for pool in pools)
        good = near if near.cv_error <= FAR_BETTER * far.cv_error else far
        # A fixed fit is the example of its own fault, so it needs a better one beside it.
        good = far if good == own and study.request.fixed else good
    under, over = (own != good and verdict == word for word in ("underfit", "overfit"))
    return [
        own if under else _example(good, pools, richer=False),
        good,
        own if over else _example(good, pools, richer=True),
    ]


def _titled_examples(study: Study, sequence: ModelSequence) -> dict[Choice, str]:
    """Title the three examples, claiming only what their errors or their verdict show."""
    simple, good, rich = _examples(study, sequence)
    verdicts = {sequence.models[sequence.own]: str(study.verdict)}
    middle = "Good" if verdicts.get(good, "good") == "good" else "Best of these"
    if study.verdict != "good" and _is_worse(good, min(_rivals(study), key=lambda c: c.cv_error)):
        middle = "Best of these"
    if min(simple.cv_error, rich.cv_error) * WORSE < good.cv_error:
        middle = "In between"
    under = _is_worse(simple, good) or verdicts.get(simple) == "underfit"
    over = _is_worse(rich, good) or verdicts.get(rich) == "overfit"
    titles = {
        simple: "Underfit" if under else "Simpler, no worse",
        good: middle,
        rich: "Overfit" if over else "Richer, no worse",
    }
    # Where there is no simpler or no richer model, the good one has taken its place.
    return titles | {good: middle}


def _is_worse(choice: Choice, good: Choice) -> bool:
    return choice.cv_error > WORSE * good.cv_error + good.path.problem.negligible_error


def _titled_models(sequence: ModelSequence, given: Any) -> dict[Choice, str]:
    """The models at the given values, each titled by how it compares with the sequence's best."""
    name = spelled("at", "--plot-at")
    values = values_of(checked(name, given))
    if len(values) > MOST_PANELS:
        raise SnugfitError(f"{name} lists {len(values):,} values, and the limit is {MOST_PANELS}.")
    matches = np.isclose(
        values[:, None], sequence.values, rtol=1e-2 * (sequence.setting == "lam"), atol=0
    )
    if not matches.any(axis=1).all():
        tried = listed(f"{value:.3g}" for value in sequence.values)
        raise SnugfitError(
            f"{name} must list values of {sequence.setting} that were tried: {tried}."
        )
    models, titles = sequence.models, {}
    best = int(np.nan_to_num(candidate_values(models, "cv_error"), nan=np.inf).argmin())
    for at in np.unique(np.abs(values[:, None] - sequence.values).argmin(axis=1)).tolist():
        fault = "Underfit" if at < best else "Overfit"
        titles[models[at]] = fault if _is_worse(models[at], models[best]) else "Good"
    return titles


def _shares_training_x(plot_data: PlotData) -> bool:
    """Whether a holdout set tests a curve only at the places where it was fitted."""
    if len(plot_data.blocks) == 1 or not (plot_data.one_column and plot_data.numeric):
        return False
    training, held = (dense(block.X[:, :1]) for block in plot_data.blocks)
    return bool(np.isin(held, training).all())


def comparison(panel: Panel, sequence: ModelSequence, values: Any = None) -> Scene:
    """The models side by side.

    No single column shows a numeric fit of many columns, so that gets predicted against actual.
    """
    study, own = panel.plot_data.study, sequence.models[sequence.own]
    titles = (
        _titled_examples(study, sequence) if values is None else _titled_models(sequence, values)
    )
    by_rows = study.model.classes is None and not panel.plot_data.one_column
    charts, overlay = [], []
    for (choice, title), colour in zip(titles.items(), cycle(COLOURS)):
        outcome = study.validated if choice == own else Outcome.of([], choice)
        name, penalty = model_name(outcome), choice.path.problem.penalty
        if choice == own:
            name += f" ({own_word(study)})"
        elif study.request.penalty.selects and penalty.quadratic and choice.lam:
            name += f" ({penalty.name})"  # Its lam cannot be compared with the fit's own.
        errors = error_words(study, outcome.train_error, outcome.cv_error, 3)
        if by_rows:
            chart = accuracy_chart(study, outcome.formula, outcome.held_out)
        else:
            chart = panel.chart.plus(*panel.layers(outcome.formula))
        charts.append(replace(chart, title=title, note=f"{name}\n{errors}"))
        overlay += panel.layers(outcome.formula, f"{title.lower()}: {name}", colour)
    scene = Scene(charts, alone=panel.chart.plus(*overlay))
    if not _shares_training_x(panel.plot_data):
        return scene
    note = (
        "The held-out rows have the same x as the training rows, so their error does not count "
        "how a fit swings between them."
    )
    return replace(scene, title="Side by side", note=note)
