"""A search's results as tables."""

import numpy as np

from snugfit.search.designs import family_name
from snugfit.search.outcome import Outcome
from snugfit.spec.request import Request
from snugfit.spec.results import ResultTable


def curve_of(outcome: Outcome, request: Request) -> ResultTable:
    """A row per candidate, in the order given. A setting that a penalty lacks is NaN."""
    outcomes = outcome.by_penalty or [outcome]
    paths = [path for each in outcomes for path in each.paths]
    found, counts = [path.candidates for path in paths], [len(p.candidates.lam) for p in paths]
    columns = {}
    if outcome.by_penalty:
        pairs = zip(request.penalties, outcomes, strict=True)
        penalties = [penalty.name for penalty, each in pairs for _ in each.paths]
        columns["penalty"] = np.repeat(penalties, counts)
    names = ["lam", "size", "train_error", "cv_error", "cv_se", "dof"]
    columns["degree"] = np.repeat([path.design.degree for path in paths], counts)
    columns |= {name: np.concatenate([getattr(each, name) for each in found]) for name in names}
    for name in dict.fromkeys(name for each in found for name in each.others):
        values = [each.others.get(name, np.full(len(each.lam), np.nan)) for each in found]
        columns[name] = np.concatenate(values)
    if request.degrees is None:
        columns["family"] = np.repeat([family_name(path.design) for path in paths], counts)
    return ResultTable(columns)
