"""A search's results as tables."""

import numpy as np

from snugfit.search.outcome import Outcome
from snugfit.search.polynomials import family_name
from snugfit.spec.results import ResultTable


def curve_of(outcome: Outcome, with_family: bool) -> ResultTable:
    """A row per candidate, in the order given."""
    paths = outcome.paths
    found, counts = [path.candidates for path in paths], [len(p.candidates.lam) for p in paths]
    names = ["lam", "size", "train_error", "cv_error", "cv_se", "dof"]
    names += ["mix"] if found[0].mix is not None else []
    columns = {"degree": np.repeat([path.design.degree for path in paths], counts)}
    columns |= {name: np.concatenate([getattr(each, name) for each in found]) for name in names}
    if with_family:
        columns["family"] = np.repeat([family_name(path.design) for path in paths], counts)
    return ResultTable(columns)
