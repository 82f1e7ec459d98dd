"""An underfit, a good and an overfit model, side by side."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from snugfit.diagnosis.scenes.ladders import Ladder, described, formula_at, found
from snugfit.diagnosis.scenes.records import Ink, Scene
from snugfit.diagnosis.scenes.stage import Panel
from snugfit.diagnosis.study import Study
from snugfit.search.rules import Choice
from snugfit.spec.errors import SnugfitError, listed
from snugfit.spec.numbers import checked

# A fit is called under- or overfit only if its validation error is this many times the good one's.
WORSE = 1.05
# An overfit example has about this many times the error: plain to see, yet still on the chart.
VIVID = 10
INKS: tuple[Ink, ...] = (1, "model", 3)


def _train_error(choice: Choice) -> float:
    return float(choice.path.candidates.train_error[choice.at])


def _example(good: Choice, pools: Sequence[Sequence[Choice]], richer: bool) -> Choice:
    """From the first pool with a fit that is worse on that side, or else the furthest there is."""
    for pool in pools:
        side = [c for c in pool if (_train_error(c) < _train_error(good)) == richer and c != good]
        side = [choice for choice in side if np.isfinite(choice.cv_error)]
        if worse := [choice for choice in side if choice.cv_error > WORSE * good.cv_error]:
            excess = np.log(found(worse, "cv_error") / max(good.cv_error, 1e-300))
            # The very simplest is a flat line, which shows less than one that tries and fails.
            aim = np.log(VIVID) if richer else 0.7 * excess.max()
            return worse[int(np.abs(excess - aim).argmin())]
    return (min if richer else max)(side, key=_train_error, default=good)


def _trio(study: Study, ladder: Ladder) -> list[Choice]:
    own, verdict = ladder.rungs[ladder.own], study.verdict
    paths = [*study.validated.paths, *study.surroundings]
    every = [Choice(path, at) for path in paths for at in range(len(path.candidates.lam))]
    pools, good = [ladder.rungs, [*ladder.rungs, *every]], own
    if verdict in ("underfit", "overfit"):
        near, far = (pool[int(np.nanargmin(found(pool, "cv_error")))] for pool in pools)
        good = near if near != own and near.cv_error <= WORSE * far.cv_error else far
    return [
        own if verdict == "underfit" else _example(good, pools, richer=False),
        good,
        own if verdict == "overfit" else _example(good, pools, richer=True),
    ]


def _named_trio(ladder: Ladder, values: Any) -> list[Choice]:
    values = np.atleast_1d(checked("at", values))
    matches = np.isclose(
        values[:, None], ladder.values, rtol=1e-2 * (ladder.setting == "lam"), atol=0
    )
    if len(values) != 3 or not matches.any(axis=1).all():
        tried = listed(f"{value:.3g}" for value in ladder.values)
        raise SnugfitError(
            f"at must list three values of {ladder.setting} that were tried: {tried}."
        )
    nearest = np.abs(values[:, None] - ladder.values).argmin(axis=1)
    return [ladder.rungs[at] for at in sorted(nearest.tolist())]


def _titles(study: Study, trio: Sequence[Choice], own: Choice) -> list[str]:
    """Nothing is called what the errors do not bear out."""
    simple, good, rich = trio
    limit = WORSE * good.cv_error + good.path.problem.negligible_error
    beaten = min(simple.cv_error, rich.cv_error) * WORSE < good.cv_error
    middle = "In between" if beaten else "No signal" if study.verdict == "no signal" else "Good"
    under = simple.cv_error > limit or (simple == own and study.verdict == "underfit")
    over = rich.cv_error > limit or (rich == own and study.verdict == "overfit")
    return [
        "Underfit" if under else "Simpler, no worse",
        middle,
        "Overfit" if over else "Richer, no worse",
    ]


def comparison(panel: Panel, ladder: Ladder, values: Any = None) -> Scene:
    study, own = panel.stage.study, ladder.rungs[ladder.own]
    trio = _trio(study, ladder) if values is None else _named_trio(ladder, values)
    charts, overlay = [], []
    for at, (choice, title) in enumerate(zip(trio, _titles(study, trio, own), strict=True)):
        if at != 1 and choice == trio[1]:
            continue
        formula, name = formula_at(choice), described(choice)
        errors = _train_error(choice), choice.cv_error
        if choice == own:
            outcome = study.validated
            formula, errors = outcome.formula, (outcome.train_error, outcome.cv_error)
            name = (
                name if len(outcome.members) == 1 else f"an average of {len(outcome.members)} fits"
            )
            name += " (this fit)" if study.request.fixed else " (chosen)"
        note = f"{name}\ntraining error {errors[0]:.3g}, validation {errors[1]:.3g}"
        charts.append(replace(panel.chart.plus(*panel.layers(formula)), title=title, note=note))
        overlay += panel.layers(formula, f"{title.lower()}: {name}", INKS[at])
    return Scene(charts, alone=panel.chart.plus(*overlay))
