"""A search's results as tables."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from snugfit.search.designs import family_name
from snugfit.search.outcome import Outcome
from snugfit.solvers.shapes.path import DIAL, ShapesPath, shapes_path
from snugfit.spec.penalties import Ridge
from snugfit.spec.request import Request
from snugfit.spec.results import ResultTable
from snugfit.terms.design import Design
from snugfit.validation.choice import Choice


def on_dial(choice: Choice, stride: int = 1) -> Choice:
    """Refit a sum of shapes along a range of `lam`, and return the choice on that new path.

    With a `stride`, only every so many of its values are fitted, counting from 1. Several values
    that the user listed are left as they are.
    """
    path, own = choice.path, choice.lam
    if len(path.candidates.lam) > 1:
        return choice
    lams = DIAL[np.abs(np.log(DIAL)).argmin() % stride :: stride].tolist()
    others = [lam for lam in lams if not np.isclose(lam, own, rtol=0.1, atol=0)]
    refits = shapes_path(replace(path.problem, penalty=Ridge(others)), path.design)
    assert isinstance(path, ShapesPath)
    at = sum(lam > own for lam in others)
    fits = [*refits.fits[:at], *path.fits, *refits.fits[at:]]
    return Choice(ShapesPath(path.problem, path.design, np.insert(others, at, own), fits), at)


def degree_column(designs: Sequence[Design]) -> list[float]:
    """Each design's degree, and NaN for a sum of shapes, which has none."""
    return [np.nan if design.kind == "shapes" else design.degree for design in designs]


def curve_of(outcome: Outcome, request: Request, dial: Choice | None) -> ResultTable:
    """A row per candidate, in the order given. A setting that a penalty lacks is NaN.

    dial : from `on_dial`, whose path stands in for that of the chosen sum of shapes.
    """
    outcomes = outcome.by_penalty or [outcome]
    paths = [path for each in outcomes for path in each.paths]
    paths = [dial.path if dial and path is outcome.choice.path else path for path in paths]
    found, counts = [path.candidates for path in paths], [len(p.candidates.lam) for p in paths]
    columns = {}
    if outcome.by_penalty:
        pairs = zip(request.penalties, outcomes, strict=True)
        penalties = [penalty.name for penalty, each in pairs for _ in each.paths]
        columns["penalty"] = np.repeat(penalties, counts)
    names = ["lam", "size", "train_error", "cv_error", "cv_se", "dof"]
    columns["degree"] = np.repeat(degree_column([path.design for path in paths]), counts)
    columns |= {name: np.concatenate([getattr(each, name) for each in found]) for name in names}
    for name in dict.fromkeys(name for each in found for name in each.others):
        values = [each.others.get(name, np.full(len(each.lam), np.nan)) for each in found]
        columns[name] = np.concatenate(values)
    if request.degrees is None:
        columns["family"] = np.repeat([family_name(path.design) for path in paths], counts)
    return ResultTable(columns)
