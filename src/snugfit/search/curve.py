"""A search's results as tables."""

import numpy as np

from snugfit.search.designs import family_name
from snugfit.search.outcome import Outcome
from snugfit.spec.results import ResultTable


def curve_of(outcome: Outcome, with_family: bool) -> ResultTable:
    """A row per candidate, in the order given."""
    paths = outcome.paths
    found, counts = [path.candidates for path in paths], [len(p.candidates.lam) for p in paths]
    names = ["lam", "size", "train_error", "cv_error", "cv_se", "dof"]
    columns = {"degree": np.repeat([path.design.degree for path in paths], counts)}
    columns |= {name: np.concatenate([getattr(each, name) for each in found]) for name in names}
    for name in found[0].others:
        columns[name] = np.concatenate([each.others[name] for each in found])
    if with_family:
        columns["family"] = np.repeat([family_name(path.design) for path in paths], counts)
    return ResultTable(columns)
